//! The real `clusterctl move`, which drops every status and changes every UID.

use bed::prelude::*;

#[test]
fn a_refresh_that_is_moved_goes_on_at_the_target() {
    scenario(async |s| {
        let target = s.second_management().await?;
        target.start_controller().await?;
        s.cloud.hold_deletions();
        // clusterctl refuses to move while a Machine has no Node.
        let stage = s.stop_before(&[Step::Raise, Step::Mark, Step::Delete, Step::Lower, Step::Release]).await?;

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
    scenario(async |s| {
        let (target, pool) = tokio::try_join!(s.second_management(), s.pool_of(2))?;
        let old = &pool.originals[1];
        let pod = pool.cluster.pod_that_never_stops(&s.node_of(old).await?).await?;
        tokio::try_join!(s.start_controller(), target.start_controller())?;
        s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH, old).await?;
        s.refresh_waits_on(old, "Draining").await?;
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
