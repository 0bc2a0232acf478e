//! `Detach`: the Machine leaves its MachineSet, which makes another.

use bed::prelude::*;

#[test]
fn nobody_waits_for_the_slowest_spare() {
    scenario(async |s| {
        let pool = s.pool_of(3).await?;
        s.policy(json!({"budget": {"perPool": 2}})).await?;
        s.start_controller().await?;
        s.cloud.never_boot_next(1);
        s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH, "all").await?;

        for replaced in 1..=2 {
            until(&format!("{replaced} refreshes have succeeded"), async || {
                Ok(s.api.list(MACHINE_REFRESH).await?.iter().filter(|it| it.phase() == "Succeeded").count() >= replaced)
            })
            .await?;
        }
        s.api.unannotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH).await?;
        let machines = pool.settles_at(3).await?;
        let tally = pool.tally().await?;
        assert_eq!(pool.originals.iter().filter(|old| machines.contains(old)).count(), 1);
        assert_eq!((tally.made.len(), tally.deleted.len(), tally.least_ready), (3, 3, 3));
        Ok(())
    });
}

#[test]
fn a_surge_that_has_given_way_to_the_owner_goes_on_detached() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        s.start_controller().await?;
        s.cloud.hold_boots();
        s.flag(old).await?;
        assert_eq!(s.refresh_waits_on(old, "WaitingForReplacement").await?["status"]["strategy"], "Surge");

        pool.scale(2).await?;
        s.api.wait(MACHINE, old, "is detached", Object::is_detached).await?;
        s.cloud.release_boots();
        assert_eq!(s.refresh_reaches(old, "Succeeded").await?["status"]["strategy"], "Detach");
        pool.settles_at(2).await?;
        let tally = pool.tally().await?;
        assert_eq!((tally.made.len(), tally.deleted, tally.least_ready), (2, pool.originals, 1));
        Ok(())
    });
}

#[test]
fn a_drain_timeout_that_the_owner_sets_late_ends_the_drain_of_a_detached_machine() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        let pod = pool.cluster.pod_that_never_stops(&s.node_of(old).await?).await?;
        s.policy(json!({"strategy": Strategy::Detach, "drain": {"by": "ClusterAPI"}})).await?;
        s.start_controller().await?;
        s.flag(old).await?;
        s.refresh_says(old, pod.name()).await?;

        let template = json!({"spec": {"deletion": {"nodeDrainTimeoutSeconds": 1}}});
        s.api.patch(pool.kind, &pool.name, json!({"spec": {"template": template}})).await?;
        pool.replaces(&[old]).await?;
        pool.cluster.let_pod_stop(&pod).await
    });
}
