//! The real `clusterctl move`, which drops every status and changes every UID.

use bed::prelude::*;

#[test]
fn a_refresh_that_is_moved_goes_on_at_the_target() {
    // clusterctl refuses to move while a Machine has no Node. It moves one object at a time, so each move is small.
    let moves: [(_, &[_]); 4] = [
        (Strategy::Surge, &[Step::Raise, Step::Mark, Step::Delete]),
        (Strategy::Surge, &[Step::Lower, Step::Release]),
        (Strategy::Detach, &[Step::Detach, Step::Mark]),
        (Strategy::Detach, &[Step::Delete, Step::LetGo]),
    ];
    scenario_for_each(moves, async |s, (strategy, steps)| {
        let target = s.second_management().await?;
        target.start_controller().await?;
        s.cloud.hold_deletions();
        let stage = s.stop_before(&strategy.at(steps)).await?;

        let once_paused = async {
            s.api.wait(CLUSTER, &stage.cluster.name, "is paused", |cluster| cluster["spec"]["paused"] == true).await?;
            stage.go_on();
            Ok(())
        };
        tokio::try_join!(s.move_to(&target), once_paused)?;
        s.cloud.release_deletions();

        stage.each(async |case| case.pool.at(&target).swaps(&[&case.old]).await.map(drop)).await?;
        for kind in [MACHINE, MACHINE_REFRESH] {
            until("the source is empty", async || Ok(s.api.list(kind).await?.is_empty())).await?;
        }
        Ok(())
    });
}

#[test]
fn a_move_during_the_drain_deletes_the_flagged_machine_and_repeats_no_request() {
    let (theirs, ours) = (("ClusterAPI", "Draining"), ("Refresh", "EvictingPods"));
    let cases = [(Strategy::Surge, theirs), (Strategy::Detach, theirs), (Strategy::Surge, ours)];
    scenario_for_each(cases, async |s, (strategy, (by, reason))| {
        s.policy(json!({"strategy": strategy, "drain": {"by": by}})).await?;
        let (target, pool) = tokio::try_join!(s.second_management(), s.pool_of(2))?;
        let old = &pool.originals[1];
        let pod = pool.cluster.pod_that_never_stops(&s.node_of(old).await?).await?;
        tokio::try_join!(s.start_controller(), target.start_controller())?;
        s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH, old).await?;
        s.refresh_waits_on(old, reason).await?;
        s.refresh_says(old, pod.name()).await?;

        s.move_to(&target).await?;
        pool.cluster.let_pod_stop(&pod).await?;
        let new = pool.at(&target).swaps(&[old]).await?.made.remove(0);
        assert_eq!(target.api.get(MACHINE_REFRESH, old).await?["status"]["replacement"], new);
        target.condition_reaches(MACHINE_DEPLOYMENT, &pool.name, "Refreshed").await?;
        assert_eq!(target.api.get(POOL_REFRESH, &pool.name).await?["spec"]["machines"], json!([old]));
        Ok(())
    });
}

#[test]
fn a_detached_machine_that_is_moved_and_then_cancelled_goes_back_to_its_set() {
    scenario(async |s| {
        let target = s.second_management().await?;
        let stage = s.stop_before(&[(Strategy::Detach, Step::Mark)]).await?;
        let bed::Case { pool, old, .. } = &stage.cases[0];
        stage.controller.kill();
        s.move_to(&target).await?;

        target.cancel(old).await?;
        target.start_controller().await?;
        target.refresh_reaches(old, "Cancelled").await?;
        assert_eq!(pool.at(&target).settles_at(1).await?, pool.originals);
        Ok(())
    });
}
