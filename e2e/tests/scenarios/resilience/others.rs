//! Someone else pauses, unpauses or deletes something during a refresh.

use bed::prelude::*;
use bed::{Case, Stage, Stop};

/// The pool ends at its owner's count, without the flagged Machine and with its siblings.
async fn ends_at_its_count(s: &Scenario, Case { pool, old, .. }: &Case) -> Result<()> {
    s.refresh_reaches(old, "Succeeded").await?;
    let machines = pool.settles_at(pool.originals.len()).await?;
    ensure!(pool.originals.iter().all(|one| machines.contains(one) == (one != old)), "it has {machines:?}");
    Ok(())
}

/// The ordinary health check would have Cluster API delete a Machine as soon as it loses its Node.
async fn stop_with_no_health_check(s: &Scenario, stops: &[Stop]) -> Result<Stage> {
    s.stop_pools_in(s.cluster("prod").without_health_check().create().await?, 1, stops).await
}

#[test]
fn a_paused_cluster_has_nothing_scaled_or_deleted() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_before(&strategy.mid_refresh()).await?;
        stage.cluster.set_paused(true).await?;
        let before = s.proxy.writes().len();
        stage.go_on();
        stage.each(async |case| s.refresh_waits_on(&case.old, "ClusterPaused").await.map(drop)).await?;
        holds_for(secs(2), "it only reports", async || {
            let steps = s.proxy.writes().split_off(before).into_iter().filter(|write| write.landed());
            Ok(steps.filter(|write| !write.is_for(MACHINE_REFRESH)).all(|write| write.subresource == "status"))
        })
        .await?;

        stage.cluster.set_paused(false).await?;
        stage.all_end_cleanly().await
    });
}

#[test]
fn a_pause_of_someone_elses_mid_refresh_stays_and_costs_no_attempt() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_before(&strategy.mid_refresh()).await?;
        let pause = async |case: &Case| s.api.annotate(MACHINE_DEPLOYMENT, &case.pool.name, keys::PAUSED, "mine").await;
        stage.each(async |case| pause(case).await.map(drop)).await?;
        stage.go_on();
        stage
            .each(async |Case { step, pool, old, .. }| {
                let is_waiting = |record: &Object| match step.can_turn_back() {
                    true => record.phase() == "Pending" && record.text("/status/waitingOn") == "PoolPaused",
                    false => record.phase() == "Succeeded",
                };
                s.api.wait(MACHINE_REFRESH, old, "has given way", is_waiting).await?;
                let deployment = pool.deployment().await?;
                let marks = [keys::PAUSED, keys::CLAIM].map(|key| deployment.annotation(key));
                ensure!(marks == [Some("mine"), None], "it has {marks:?}");
                ensure!(pool.machine_set().await?.count("/spec/replicas") == 1, "its set is raised");

                s.api.unannotate(MACHINE_DEPLOYMENT, &pool.name, keys::PAUSED).await?;
                let attempts = s.refresh_reaches(old, "Succeeded").await?.count("/status/attempts");
                pool.settles_at(1).await?;
                let tally = pool.tally().await?;
                ensure!(attempts == 1 && tally.least_ready == 1, "attempt {attempts}: {tally:?}");
                Ok(())
            })
            .await
    });
}

#[test]
fn a_pause_of_someone_elses_on_the_machine_set_stays() {
    scenario(async |s| {
        let stage = s.stop_before(&[(Strategy::Detach, Step::Detach)]).await?;
        let set_of = async |case: &Case| anyhow::Ok(case.pool.machine_set().await?.name().to_owned());
        stage
            .each(async |case| s.api.annotate(MACHINE_SET, &set_of(case).await?, keys::PAUSED, "mine").await.map(drop))
            .await?;
        stage.go_on();
        stage
            .each(async |case| {
                s.refresh_waits_on(&case.old, "PoolPaused").await?;
                ensure!(case.pool.machine_set().await?.annotation(keys::PAUSED) == Some("mine"), "it is lifted");
                s.api.unannotate(MACHINE_SET, &set_of(case).await?, keys::PAUSED).await.map(drop)
            })
            .await?;
        stage.all_end_cleanly().await
    });
}

#[test]
fn our_pause_lifted_mid_refresh_converges() {
    scenario(async |s| {
        let stage = s.stop_before(&Strategy::Surge.at(&[Step::Raise, Step::Boot, Step::Delete, Step::Lower])).await?;
        stage
            .each(async |case| s.api.unannotate(MACHINE_DEPLOYMENT, &case.pool.name, keys::PAUSED).await.map(drop))
            .await?;
        stage.go_on();
        stage
            .each(async |Case { pool, old, .. }| {
                s.refresh_reaches(old, "Succeeded").await?;
                pool.settles_at(1).await?;
                let tally = pool.tally().await?;
                ensure!(tally.deleted.contains(old) && tally.made.len() <= 2, "{tally:?}");
                Ok(())
            })
            .await
    });
}

#[test]
fn a_tool_that_keeps_replacing_the_whole_pool_object_uses_up_the_attempts() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        s.choose(Strategy::Surge).await?;
        s.controller().flag("--attempts=2").start().await?;
        s.cloud.hold_boots();
        s.flag(old).await?;
        for attempt in 1..=2 {
            let is_booting = |record: &Object| {
                record.text("/status/waitingOn") == "WaitingForReplacement" && record["status"]["attempts"] == attempt
            };
            s.api.wait(MACHINE_REFRESH, old, &format!("is in attempt {attempt}"), is_booting).await?;
            let without_ours = json!({"metadata": {"annotations": {keys::PAUSED: null, keys::CLAIM: null}}});
            s.api.patch(MACHINE_DEPLOYMENT, &pool.name, without_ours).await?;
        }
        assert!(s.refresh_reaches(old, "Failed").await?.message().contains("removed our pause and our claim"));
        assert_eq!(pool.is_as_it_was().await?.made.len(), 2);
        Ok(())
    });
}

#[test]
fn the_flagged_machine_deleted_by_others_at_each_step_leaves_the_owners_count() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_before(&strategy.at_each(..=Step::Delete)).await?;
        // A Machine that vanishes from a raised set is replaced by Cluster API, before anyone can lower it.
        s.cloud.hold_deletions();
        stage.each(async |case| case.pool.delete_machine(&case.old).await).await?;
        stage.go_on();
        stage.each(async |case| s.refresh_waits_on(&case.old, "Draining").await.map(drop)).await?;
        s.cloud.release_deletions();
        stage.each(async |case| case.pool.swaps(&[&case.old]).await.map(drop)).await
    });
}

#[test]
fn a_machine_that_vanishes_while_we_are_down_leaves_the_owners_count() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_pools_before(2, &strategy.at(&[Step::Boot])).await?;
        let case @ Case { pool, old, .. } = &stage.cases[0];
        stage.controller.kill();
        s.promises.allow(Allow::Rollout(pool.name.clone()));
        stage.go_on();
        s.api.wait(MACHINE, case.spare.as_deref().context("no spare")?, "is serving", Object::is_serving).await?;
        s.cloud.never_boot_next(1);
        pool.delete_machine(old).await?;
        s.api.wait_gone(MACHINE, old).await?;
        let made = if strategy == Strategy::Surge { 2 } else { 1 };
        until("only a raised set has made another", async || Ok(pool.tally().await?.made.len() == made)).await?;

        stage.controller.restart().await?;
        ends_at_its_count(s, case).await?;
        assert_eq!(s.api.get(MACHINE_REFRESH, old).await?.reason("Succeeded"), "DeletedByOthers");
        assert_eq!(pool.tally().await?.made.len(), made);
        Ok(())
    });
}

#[test]
fn the_spare_deleted_by_others_at_each_step_leaves_the_owners_count() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_before(&strategy.at_each(Step::Boot..=strategy.step_after_delete())).await?;
        stage.each(async |case| case.pool.delete_machine(case.spare.as_deref().context("no spare")?).await).await?;
        stage.go_on();
        stage.each(async |case| ends_at_its_count(s, case).await).await
    });
}

#[test]
fn the_old_node_deleted_by_others_at_each_step_changes_nothing() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = stop_with_no_health_check(s, &strategy.at_each(..=Step::Delete)).await?;
        stage.each(async |case| stage.cluster.workload.delete(NODE, &s.node_of(&case.old).await?).await).await?;
        stage.go_on();
        stage.each(async |case| case.pool.swaps(&[&case.old]).await.map(drop)).await
    });
}

#[test]
fn a_spare_whose_node_is_deleted_replaces_nothing() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = stop_with_no_health_check(s, &strategy.at(&[Step::Mark, Step::Delete])).await?;
        stage
            .each(async |case| {
                let spare = case.spare.as_deref().context("no spare")?;
                stage.cluster.workload.delete(NODE, &s.node_of(spare).await?).await?;
                s.api.wait(MACHINE, spare, "is not ready", |machine| !machine.is_serving()).await.map(drop)
            })
            .await?;
        stage.go_on();
        stage
            .each(async |Case { pool, old, .. }| {
                s.refresh_says(old, "which is not Ready").await?;
                s.cancel(old).await?;
                s.refresh_reaches(old, "Cancelled").await?;
                pool.is_as_it_was().await.map(drop)
            })
            .await
    });
}
