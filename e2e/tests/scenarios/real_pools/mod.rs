//! What pools meet in use: vendors' kubelets, upgrades, restores, operators, and people who edit things by hand.

mod cluster_api;
mod edits;
mod pods;

use bed::prelude::*;

/// Waits until the refresh waits for this reason. Fails at once if it ends instead.
async fn waits_on(s: &Scenario, machine: &str, reason: &str) -> Result<Object> {
    let waits = |record: &Object| record.text("/status/waitingOn") == reason;
    let stops = |record: &Object| waits(record) || ["Succeeded", "Failed", "Cancelled"].contains(&record.phase());
    let record = s.api.wait(MACHINE_REFRESH, machine, &format!("waits on {reason}"), stops).await?;
    ensure!(waits(&record), "it is {}, and does not wait on {reason}: {}", record.phase(), record.message());
    Ok(record)
}

/// Flags the pool's first Machine, and returns when its spare is made. Boots are held.
async fn surge(s: &Scenario, pool: &Pool) -> Result<String> {
    let old = &pool.originals[0];
    s.start_controller().await?;
    s.cloud.hold_boots();
    s.flag(old).await?;
    pool.new_machine().await?;
    waits_on(s, old, "WaitingForReplacement").await?;
    Ok(old.clone())
}

/// The pool stays paused, with one Machine more than its owner wants, and none is deleted.
async fn stays_raised(pool: &Pool) -> Result<()> {
    holds_for(secs(2), "the pool is paused and raised, and has lost no Machine", async || {
        Ok(pool.deployment().await?.annotation(keys::PAUSED).is_some()
            && pool.machine_set().await?.count("/spec/replicas") == pool.originals.len() + 1
            && pool.tally().await?.deleted.is_empty())
    })
    .await
}
