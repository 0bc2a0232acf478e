//! Refreshes that have to wait: each says for what, costs nothing meanwhile, and goes on by itself.

use bed::prelude::*;
use bed::proxy::Request;
use futures::future::try_join_all;

/// Waits until three seconds pass with no request, and shows that it stays so.
async fn falls_silent(s: &Scenario) -> Result<()> {
    // While a Node is looked at, this is read again on a timer: the controller may not watch it.
    let is_timed = |request: &Request| request.is_read() && request.is_for(DRAIN_RULE);
    let counts = |request: &Request| request.verb != "watch" && !is_timed(request);
    let last = || s.proxy.requests().into_iter().rfind(counts).context("no request");
    until("the controller is silent", async || Ok(last()?.at.elapsed() > secs(3))).await?;
    let before = last()?.at;
    holds_for(secs(8), "it makes no request", async || {
        ensure!(last()?.at == before, "it sent {}", last()?);
        Ok(true)
    })
    .await
}

#[test]
fn a_blocked_refresh_says_why_and_writes_nothing_until_something_changes() {
    scenario(async |s| {
        let (prod, frozen) = tokio::try_join!(s.cluster("prod").create(), s.cluster("frozen").create())?;
        let pools = ["annotated", "spec-paused", "machine-paused", "rolling", "booting"].map(|name| prod.pool(name));
        let pools = try_join_all(pools.into_iter().chain([frozen.pool("frozen")]).map(|pool| pool.create())).await?;
        let (paused_machine, rolling) = (&pools[2].originals[0], &pools[3]);
        let set_paused = async |paused: bool| {
            let annotation = json!({"metadata": {"annotations": {keys::PAUSED: paused.then_some("")}}});
            s.api.patch(MACHINE_DEPLOYMENT, "annotated", annotation.clone()).await?;
            s.api.patch(MACHINE_DEPLOYMENT, "spec-paused", json!({"spec": {"paused": paused}})).await?;
            s.api.patch(MACHINE, paused_machine, annotation).await?;
            frozen.set_paused(paused).await
        };
        set_paused(true).await?;
        s.cloud.hold_boots();
        rolling.roll_out().await?;
        rolling.new_machine().await?;
        // Detach would not wait for the rollout.
        s.choose(Strategy::Surge).await?;
        s.start_controller().await?;

        let waits = [
            ("PoolPaused", "paused MachineDeployment annotated"),
            ("PoolPaused", "spec-paused has spec.paused"),
            ("PoolPaused", &format!("paused Machine {paused_machine}")),
            ("RolloutInProgress", "rollout of MachineDeployment rolling"),
            ("WaitingForReplacement", "has no Node"),
            ("ClusterPaused", "Cluster frozen is paused"),
        ];
        for (pool, (reason, message)) in pools.iter().zip(waits) {
            s.flag(&pool.originals[0]).await?;
            let record = s.refresh_waits_on(&pool.originals[0], reason).await?;
            assert!(record.message().contains(message), "{}", record.message());
            s.condition_reaches(MACHINE_DEPLOYMENT, &pool.name, reason).await?;
        }
        falls_silent(s).await?;
        let steps = s.proxy.writes().into_iter().filter(|one| one.verb == "patch" && one.subresource != "status");
        for step in steps.filter(|step| !step.is_for(MACHINE_REFRESH)) {
            assert!(step.name.starts_with("booting"), "{step}");
        }

        set_paused(false).await?;
        s.cloud.release_boots();
        for pool in &pools {
            pool.replaces(&[&pool.originals[0]]).await?;
        }
        assert_eq!(s.api.get(MACHINE_REFRESH, &rolling.originals[0]).await?.reason("Succeeded"), "DeletedByOthers");
        Ok(())
    });
}

#[test]
fn a_drain_that_never_ends_names_its_blocker_and_leaves_the_pool_to_its_owner() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        let pod = pool.cluster.pod_that_never_stops(&s.node_of(old).await?).await?;
        s.policy(json!({"drain": {"by": "ClusterAPI"}})).await?;
        s.start_controller().await?;
        s.flag(old).await?;

        s.refresh_waits_on(old, "Draining").await?;
        assert_eq!(s.refresh_says(old, pod.name()).await?.phase(), "Retiring");
        assert_eq!(pool.deployment().await?.annotation(keys::PAUSED), None);
        falls_silent(s).await?;

        pool.cluster.let_pod_stop(&pod).await?;
        pool.replaces(&[old]).await.map(drop)
    });
}
