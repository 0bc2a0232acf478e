//! Health checks, policies, budgets and brakes.

mod brakes;
mod budgets;
mod health_checks;
mod instances;
mod policies;
mod reboots;
mod relapses;

use std::collections::BTreeSet;

use bed::prelude::*;

const SICK: Health = Health::Reports("DiskPressure");

/// Every health check obeys `remediate-machine`, and the ordinary one would have the Machine deleted at once.
async fn pool_with_no_other_check(s: &Scenario, replicas: usize) -> Result<Pool> {
    s.cluster("prod").without_health_check().create().await?.pool("md-0").of(replicas).create().await
}

async fn set_policy(s: &Scenario, name: &str, spec: Value) -> Result<Object> {
    s.api.apply("operator", json!({"kind": "RefreshPolicy", "metadata": {"name": name}, "spec": spec})).await
}

async fn waits_on(s: &Scenario, record: &str, reason: &str) -> Result<Object> {
    let what = format!("waits on {reason}");
    s.api.wait(MACHINE_REFRESH, record, &what, |record| record.text("/status/waitingOn") == reason).await
}

async fn nothing_starts(pool: &Pool) -> Result<()> {
    let is_untouched = async || Ok(!pool.has_work_in_flight().await? && pool.tally().await?.made.is_empty());
    holds_for(secs(3), &format!("{} is untouched", pool.name), is_untouched).await
}

/// The most Machines that these pools ever had beyond their originals, deleting ones included.
fn most_in_flight(s: &Scenario, pools: &[&Pool]) -> usize {
    let (mut present, mut most) = (BTreeSet::new(), 0);
    for change in s.promises.history().iter().filter(|change| change.kind == MACHINE) {
        if pools.iter().any(|pool| change.object.label(keys::DEPLOYMENT_NAME) == Some(&pool.name)) {
            match change.gone {
                true => present.remove(change.object.name()),
                false => present.insert(change.object.name().to_owned()),
            };
            most = most.max(present.len());
        }
    }
    most - pools.iter().map(|pool| pool.originals.len()).sum::<usize>()
}

/// The Machines of all pools, in the order in which their deletion began.
fn deletion_order(s: &Scenario) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let deleting =
        s.promises.history().into_iter().filter(|change| change.kind == MACHINE && change.object.is_deleting());
    deleting.map(|change| change.object.name().to_owned()).filter(|name| seen.insert(name.clone())).collect()
}
