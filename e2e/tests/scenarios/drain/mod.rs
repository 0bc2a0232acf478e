//! A Machine is deleted only once its pods run elsewhere, and stays if they do not.

mod conditions;
mod disturbed;
mod going_back;
mod going_forward;
mod rules;

use bed::prelude::*;

const WORKLOADS_MOVED: &str = "WorkloadsMoved";

/// A pool of one, with its Machine and that one's Node.
async fn pool_of_one(s: &Scenario) -> Result<(Pool, String, String)> {
    let pool = s.pool_of(1).await?;
    let old = pool.originals[0].clone();
    let node = s.node_of(&old).await?;
    Ok((pool, old, node))
}

/// The pods that the controller has asked to have evicted.
fn evicted(pool: &Pool) -> Vec<String> {
    pool.cluster.relay.writes().into_iter().filter(|it| it.subresource == "eviction").map(|it| it.name).collect()
}

async fn is_cordoned(pool: &Pool, node: &str) -> Result<bool> {
    Ok(pool.cluster.workload.get(NODE, node).await?["spec"]["unschedulable"] == true)
}

fn said_by<'a>(record: &'a Object, condition: &str) -> &'a str {
    record.condition(condition)["message"].as_str().unwrap_or_default()
}
