//! Today's controller takes over from a release that stored format 1, at any point of a refresh.

use bed::prelude::*;
use bed::upgrade::digests;
use futures::future::try_join_all;

use super::restore::{Restored, read, restore};
use super::take_over;

const FORMAT: u8 = 1;

#[test]
fn a_refresh_in_flight_is_finished_with_the_spare_that_it_has() {
    const STEPS: [&str; 7] = ["pending", "claimed", "surging", "marked", "deleted", "lowered", "draining"];
    const OTHERS: [&str; 4] =
        ["whole-pool-surging", "sick-surging", "rolling-back-cancelled", "rolling-back-timed-out"];
    scenario(async |s| {
        let fixtures = [&STEPS[..], &OTHERS].concat();
        upgrade(s, &fixtures, async |Restored { pool, old, spare, .. }| {
            match pool.name.as_str() {
                "rolling-back-cancelled" => {
                    s.refresh_reaches(old, "Cancelled").await?;
                    let tally = pool.is_as_it_was().await?;
                    ensure!(tally.made == spare.as_slice(), "{tally:?}");
                }
                "rolling-back-timed-out" => {
                    let attempts = s.refresh_reaches(old, "Succeeded").await?.count("/status/attempts");
                    pool.settles_at(1).await?;
                    let tally = pool.tally().await?;
                    ensure!((attempts, tally.made.len(), tally.least_ready) == (2, 2, 1), "{attempts}, {tally:?}");
                }
                "sick-surging" => drop(pool.swaps(&[old]).await?),
                _ => {
                    let made = pool.replaces(&[old]).await?.made;
                    let status = &s.api.get(MACHINE_REFRESH, old).await?["status"];
                    ensure!(status["replacement"] == made[0] && status["attempts"] == 1, "{status}");
                }
            }
            Ok(())
        })
        .await
    });
}

#[test]
fn a_refresh_that_has_ended_stays_so_though_its_request_stands() {
    scenario(async |s| {
        let fixtures = ["succeeded", "whole-pool-succeeded", "failed", "cancelled", "dismissed"];
        upgrade(s, &fixtures, async |Restored { pool, old, fixture, .. }| {
            let phase = fixture["machineRefresh"]["status"]["phase"].as_str();
            let of_pool = format!("{}={}", keys::DEPLOYMENT_NAME, pool.name);
            holds_for(secs(3), "its record stays as it is, and no other is made", async || {
                let records = s.api.list_labelled(MACHINE_REFRESH, &of_pool).await?;
                Ok(records.iter().map(Object::phase).eq(phase))
            })
            .await?;
            match phase {
                // Only a controller that can read the ledger can tell the ending again.
                Some(phase) => {
                    s.api.patch_status(MACHINE_REFRESH, old, Value::Null).await?;
                    s.refresh_reaches(old, phase).await?;
                }
                None => drop(s.condition_reaches(MACHINE, old, "Dismissed").await?),
            }
            let tally = pool.is_as_it_was().await?;
            ensure!(tally.made.is_empty(), "{tally:?}");

            if phase == Some("Failed") {
                pool.scale(2).await?;
                let other = pool.new_machine().await?;
                pool.settles_at(2).await?;
                s.flag(&other).await?;
                s.refresh_waits_on(&other, "PoolHeld").await?;
            }
            Ok(())
        })
        .await
    });
}

#[test]
fn a_cancel_gives_a_detached_pod_back_and_lifts_the_cordon() {
    scenario(async |s| {
        s.policy(json!({"soleReplicas": "Surge"})).await?;
        let pool = s.cluster("prod").create().await?.pool("moving-pods").create().await?;
        let web = pool.cluster.deployment("web").create().await?;
        let first = web.pods().await?.remove(0);
        s.cloud.hold_pods_of("web");
        let restored = restore(s, pool.clone(), read(FORMAT, &pool.name)?).await?;
        until("there is a second pod", async || Ok(web.pods().await?.len() == 2)).await?;

        s.start_controller().await?;
        s.refresh_waits_on(&restored.old, "MovingPods").await?;
        s.cancel(&restored.old).await?;
        s.refresh_reaches(&restored.old, "Cancelled").await?;
        assert_eq!(restored.pool.is_as_it_was().await?.made.len(), 1);
        until("only the first pod is left, in its ReplicaSet", async || {
            let is_first = |pod: &Object| pod.uid() == first.uid() && pod.items("/metadata/ownerReferences").len() == 1;
            Ok(matches!(&web.pods().await?[..], [pod] if is_first(pod)))
        })
        .await?;
        restored.loses_its_marks().await
    });
}

#[test]
fn a_fence_is_finished_once_the_vm_is_gone() {
    scenario(async |s| {
        s.policy(json!({"deadNode": {"alsoFence": [SIM_MACHINE.name]}})).await?;
        let pool = s.cluster("prod").create().await?.pool("fenced").create().await?;
        let (old, db) = (&pool.originals[0], pool.cluster.stateful_set("db").create().await?);
        let node = s.node_of(old).await?;
        s.cloud.set_health(old, Health::Dead)?;
        s.api.wait(MACHINE, old, "is not serving", |machine| !machine.is_serving()).await?;
        s.cloud.hold_deletions();
        let restored = restore(s, pool.clone(), read(FORMAT, &pool.name)?).await?;

        s.start_controller().await?;
        s.cloud.release_deletions();
        pool.swaps(&[old]).await?;
        db.runs_away_from(&node).await?;
        let writes = pool.cluster.relay.writes();
        assert!(writes.iter().any(|write| write.verb == "delete" && write.is_for(POD)), "no pod was forced out");
        restored.loses_its_marks().await
    });
}

/// The other tests hold the controller to [`digests`]. With another digest of the spec, an upgrade would roll back every
/// refresh in flight; with another of the template, it would lift every hold.
#[test]
fn the_digests_in_these_tests_are_those_that_the_release_stored() -> Result<()> {
    let stored = Object::from(read(FORMAT, "digests")?);
    let (spec, template) = digests(&stored["spec"]);
    assert_eq!((spec.as_str(), template.as_str()), (stored.text("/specDigest"), stored.text("/templateDigest")));
    Ok(())
}

async fn upgrade(s: &Scenario, fixtures: &[&str], ends_well: impl AsyncFn(&Restored) -> Result<()>) -> Result<()> {
    let cluster = s.cluster("prod").create().await?;
    s.policy(json!({"budget": {"perCluster": fixtures.len()}})).await?;
    let pools = try_join_all(fixtures.iter().map(|name| cluster.pool(name).create())).await?;
    if let Some(sick) = pools.iter().find(|pool| pool.name == "sick-surging") {
        fall_sick(s, sick).await?;
    }
    take_over(s, FORMAT, pools, ends_well).await
}

/// Has a health check ask for the refresh of the pool's one Machine.
async fn fall_sick(s: &Scenario, pool: &Pool) -> Result<()> {
    let machine = &pool.originals[0];
    s.cloud.set_health(machine, Health::Reports("DiskPressure"))?;
    s.api.wait(MACHINE, machine, "is unhealthy", |machine| !machine.is("NodeHealthy")).await?;
    pool.health_check().after(Duration::ZERO).that_refreshes().create().await?;
    s.api.wait(REMEDIATION, machine, "is requested", |_| true).await.map(drop)
}
