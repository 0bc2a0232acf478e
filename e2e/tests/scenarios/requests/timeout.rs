//! A spare that never boots.

use bed::prelude::*;

#[test]
fn a_bad_image_costs_a_bounded_number_of_spares_and_holds_the_pools_other_requests() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        s.choose(strategy).await?;
        let pool = s.pool_of(3).await?;
        let (first, second) = (&pool.originals[1], &pool.originals[2]);
        s.controller().flag("--provision-timeout=3s").flag("--attempts=2").start().await?;
        s.cloud.never_boot_in(&pool.name);
        s.flag(first).await?;
        pool.new_machine().await?;
        s.flag(second).await?;

        let failed = s.refresh_reaches(first, "Failed").await?;
        assert_eq!((failed.reason("Succeeded"), failed.count("/status/attempts")), ("AttemptsExhausted", 2));
        assert!(failed.message().contains("The time of 3s ran out"), "{}", failed.message());
        assert!(s.refresh_waits_on(second, "PoolHeld").await?.message().contains(first));
        assert_eq!(pool.is_as_it_was().await?.made.len(), 2);

        let history = s.promises.history();
        let versions = history.iter().filter(|change| change.kind == MACHINE_DEPLOYMENT);
        let mut paused: Vec<bool> = versions.map(|change| change.object.is("Paused")).collect();
        paused.dedup();
        match strategy {
            Strategy::Surge => assert_eq!(paused[..4], [false, true, false, true], "it is let go between the attempts"),
            Strategy::Detach => assert_eq!(paused, [false]),
        }

        s.cloud.boot_normally();
        let patient = s.policy(json!({"strategy": strategy, "provisionTimeout": "10m"})).await?;
        let is_seen =
            |policy: &Object| policy.condition("Valid")["observedGeneration"] == patient["metadata"]["generation"];
        s.api.wait(REFRESH_POLICY, "default", "is seen", is_seen).await?;
        s.api.annotate(MACHINE_REFRESH, first, keys::RETRY, "").await?;
        for machine in [first, second] {
            s.api.wait_gone(MACHINE, machine).await?;
            s.refresh_reaches(machine, "Succeeded").await?;
        }
        pool.settles_at(3).await?;
        let tally = pool.tally().await?;
        assert_eq!((tally.made.len(), tally.least_ready), (4, 3));
        Ok(())
    });
}

#[test]
fn time_with_the_cluster_paused_does_not_count() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        s.choose(strategy).await?;
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        let controller = s.controller().flag("--provision-timeout=5s").flag("--attempts=1").start().await?;
        s.cloud.hold_boots();
        let raised = s.proxy.inject(strategy.step_to_spare().of(&pool, old).always(), Fault::HoldReply);
        s.flag(old).await?;
        pool.new_machine().await?;
        controller.kill_at(raised).await?;

        pool.cluster.set_paused(true).await?;
        controller.restart().await?;
        s.refresh_waits_on(old, "ClusterPaused").await?;
        holds_for(secs(6), "it goes on", async || Ok(s.api.get(MACHINE_REFRESH, old).await?.phase() == "Surging"))
            .await?;

        let resumed = Instant::now();
        pool.cluster.set_paused(false).await?;
        s.refresh_reaches(old, "Failed").await?;
        let gave_up = s.proxy.writes().into_iter().find(|write| write.body.contains("ProvisionTimeout"));
        let waited = gave_up.context("no write names the timeout")?.at.duration_since(resumed);
        // Conditions keep their times in whole seconds.
        assert!(waited >= secs(4), "it gave up {waited:?} after the Cluster was resumed");
        pool.is_as_it_was().await.map(drop)
    });
}
