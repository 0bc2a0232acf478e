//! What 0.2.0 stored before each step of each [`Flow`]. Only outcomes are judged, since today's steps may be others.

use std::fs;

use bed::host::tools::repository;
use bed::prelude::*;
use bed::upgrade::{Flow, campaign_name, start_controller_for};
use futures::future::try_join_all;

use super::restore::{Restored, read, restore};
use super::take_over;

const FORMAT: u8 = 2;

/// Each flow has about six pools, and all at once would starve the scenarios beside them.
const AT_ONCE: usize = 4;

#[test]
fn a_refresh_of_a_worker_is_finished_or_rolled_back_from_any_step() {
    for flows in Flow::OF_WORKERS.chunks(AT_ONCE) {
        scenario_for_each(flows, async |s, &flow| of_workers(s, flow).await);
    }
}

async fn of_workers(s: &Scenario, flow: Flow) -> Result<()> {
    let (cluster, names) = (s.cluster("prod").create().await?, fixtures_of(flow)?);
    let mut policy = flow.policy();
    policy["budget"] = json!({"perCluster": names.len()});
    s.policy(policy).await?;
    let pools = try_join_all(names.iter().map(|name| flow.pool(&cluster, name))).await?;
    if flow.is_cancelled() {
        s.cloud.hold_boots();
    }
    take_over(s, FORMAT, pools, async |restored| match flow {
        _ if flow.is_cancelled() => is_rolled_back(s, restored).await,
        Flow::Keep => is_kept(s, restored).await,
        Flow::Campaign => completes_its_campaign(s, restored).await,
        Flow::DeleteFirst | Flow::Guard => is_finished(s, restored, false).await,
        _ => is_finished(s, restored, true).await,
    })
    .await
}

#[test]
fn a_refresh_of_a_control_plane_is_finished_or_rolled_back_from_any_step() -> Result<()> {
    for flow in Flow::OF_CONTROL_PLANES {
        provider_scenario_for_each(fixtures_of(flow)?, async |s, name| {
            let plane = s.control_plane_of(1).await?;
            if flow.is_cancelled() {
                s.cloud.hold_boots();
            }
            let restored = restore(s, (*plane).clone(), read(FORMAT, &name)?).await?;
            start_controller_for(s, &plane).await?;
            if flow.is_cancelled() {
                is_rolled_back(s, &restored).await?;
                plane.is_as_it_was().await?;
            } else {
                plane.replaces(&[&restored.old]).await?;
            }
            restored.loses_its_marks().await
        });
    }
    Ok(())
}

fn fixtures_of(flow: Flow) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for file in fs::read_dir(repository().join(format!("e2e/upgrade/format-{FORMAT}")))? {
        let name = file?.file_name().to_string_lossy().replace(".yaml", "");
        names.extend(name.rsplit_once('-').is_some_and(|(of, _)| of == flow.name()).then_some(name));
    }
    ensure!(!names.is_empty(), "{flow:?} has no fixtures");
    Ok(names)
}

/// With the spare that it had, and no other.
async fn is_finished(s: &Scenario, Restored { pool, old, parts, .. }: &Restored, keeps_capacity: bool) -> Result<()> {
    let attempts = s.refresh_reaches(&parts.record, "Succeeded").await?.count("/status/attempts");
    let tally = match pool.originals.contains(old) {
        true => pool.settles_without(&[old]).await?,
        false => pool.is_as_it_was().await?,
    };
    ensure!(attempts == 1 && (tally.least_ready == 1 || !keeps_capacity), "{attempts} attempts, {tally:?}");
    Ok(())
}

async fn is_rolled_back(s: &Scenario, Restored { pool, old, spare, original, .. }: &Restored) -> Result<()> {
    s.refresh_reaches(old, "Cancelled").await?;
    let tally = pool.is_as_it_was().await?;
    ensure!(tally.made == spare.as_slice(), "{tally:?}");
    let machine = s.api.get(MACHINE, old).await?;
    for field in ["/metadata/labels", "/metadata/ownerReferences", "/spec"] {
        let (was, is) = (original.pointer(field), machine.pointer(field));
        ensure!(was == is, "{field} was {was:?}, and is {is:?}");
    }
    Ok(())
}

async fn is_kept(s: &Scenario, restored @ Restored { pool, old, .. }: &Restored) -> Result<()> {
    s.refresh_reaches(old, "Succeeded").await?;
    s.api
        .wait(MACHINE, old, "waits to be discarded", |it| it.reason("Deleting") == "WaitingForPreTerminateHook")
        .await?;
    holds_for(secs(2), "its VM stays, beside a serving Machine", async || {
        Ok(s.cloud.vm(old)?.destroyed_at.is_none() && pool.ready_count().await? == 1)
    })
    .await?;
    s.api.unannotate(MACHINE, old, keys::KEEP_HOOK).await?;
    is_finished(s, restored, true).await
}

async fn completes_its_campaign(s: &Scenario, restored @ Restored { pool, .. }: &Restored) -> Result<()> {
    let name = &campaign_name(s, pool);
    s.api.patch(CAMPAIGN, name, json!({"spec": {"approvedStage": 1, "paused": false}})).await?;
    is_finished(s, restored, true).await?;
    s.api.wait(CAMPAIGN, name, "is complete", |it| it.reason("Succeeded") == "Completed").await?;
    let records = s.api.list_labelled(MACHINE_REFRESH, &format!("{}={name}", keys::CAMPAIGN)).await?;
    ensure!(records.len() == 1, "it has {} MachineRefreshes", records.len());
    // It has no namespace, so it would outlast the scenario.
    s.api.delete(CAMPAIGN, name).await
}
