//! What a refresh does for the pods: the checks, sole replicas, dead Nodes and zones.

mod access;
mod checks;
mod dead_nodes;
mod new_node;
mod sole_replicas;
mod zones;

use bed::fixtures::App;
use bed::prelude::*;

const SKIP_CHECKS: &str = "refresh.cluster.x-k8s.io/skip-workload-checks";
const WORKLOADS_SAFE: &str = "WorkloadsSafe";

/// A pool, with the Machine that is to be refreshed and its Node.
async fn pool_with_old(s: &Scenario, replicas: usize) -> Result<(Pool, String, String)> {
    let pool = s.pool_of(replicas).await?;
    let old = pool.originals[0].clone();
    let node = s.node_of(&old).await?;
    Ok((pool, old, node))
}

/// Replaces the app's pods with as many that run and are never ready.
async fn crash(s: &Scenario, pool: &Pool, app: &App) -> Result<()> {
    s.cloud.hold_pods_of(&app.name);
    let before = app.pods().await?;
    for pod in &before {
        pool.cluster.workload.delete(POD, pod.name()).await?;
    }
    until("its new pods run, and are not ready", async || {
        let pods = app.pods().await?;
        let crashes = |pod: &Object| pod.text("/status/phase") == "Running" && !pod.is("Ready") && !pod.is_deleting();
        Ok(pods.len() == before.len() && pods.iter().all(crashes))
    })
    .await
}

async fn set_policy(s: &Scenario, spec: Value) -> Result<()> {
    s.api.apply("test", json!({"kind": "RefreshPolicy", "metadata": {"name": "all"}, "spec": spec})).await.map(drop)
}

/// Waits until the refresh waits for this reason, with a message that has this text.
async fn waits_on(s: &Scenario, machine: &str, reason: &str, text: &str) -> Result<Object> {
    let waits = |record: &Object| record.text("/status/waitingOn") == reason && record.message().contains(text);
    s.api.wait(MACHINE_REFRESH, machine, &format!("waits on {reason}, for '{text}'"), waits).await
}

async fn stays(s: &Scenario, machine: &str) -> Result<()> {
    holds_for(secs(2), "the Machine stays", async || Ok(!s.api.get(MACHINE, machine).await?.is_deleting())).await
}

async fn has_event(s: &Scenario, reason: &str, text: &str) -> Result<()> {
    until(&format!("a {reason} warning says '{text}'"), async || {
        let says = |e: &Object| e["reason"] == reason && e["type"] == "Warning" && e.text("/message").contains(text);
        Ok(s.api.list(EVENT).await?.iter().any(says))
    })
    .await
}

fn safety(record: &Object) -> (&str, &str) {
    let field = |name| record.condition(WORKLOADS_SAFE)[name].as_str().unwrap_or_default();
    (field("reason"), field("message"))
}

/// A patch that chooses what becomes of a Deployment's sole replica. With `Evict`, no second copy gets it past a budget.
fn wishing(mode: &str) -> Value {
    json!({"metadata": {"annotations": {"refresh.cluster.x-k8s.io/sole-replicas": mode}}})
}
