//! Pools with autoscaler bounds. The test plays cluster-autoscaler.

use bed::controller::Controller;
use bed::prelude::*;

/// Returns when the last Machine by name is flagged, and its spare is made. Boots are held.
async fn with_a_booting_spare(s: &Scenario, replicas: usize) -> Result<(Pool, String, Controller)> {
    let pool = s.cluster("prod").create().await?.pool("md-0").of(replicas).autoscaled().create().await?;
    let (old, controller) = (pool.originals[replicas - 1].clone(), s.start_controller().await?);
    s.cloud.hold_boots();
    s.flag(&old).await?;
    pool.new_machine().await?;
    assert_eq!(s.refresh_waits_on(&old, "WaitingForReplacement").await?["status"]["strategy"], "Detach");
    Ok((pool, old, controller))
}

#[test]
fn an_autoscaled_pool_can_be_scaled_and_deleted_while_we_are_down_mid_refresh() {
    scenario(async |s| {
        let (pool, old, controller) = with_a_booting_spare(s, 1).await?;
        controller.kill();
        s.cloud.release_boots();
        pool.scale(2).await?;
        let has_two = |deployment: &Object| deployment.count("/status/availableReplicas") == 2;
        s.api.wait(MACHINE_DEPLOYMENT, &pool.name, "has two available Machines", has_two).await?;

        s.api.delete(MACHINE_DEPLOYMENT, &pool.name).await?;
        s.api.wait_gone(MACHINE_DEPLOYMENT, &pool.name).await?;
        until("every Machine is gone", async || Ok(s.api.list(MACHINE).await?.is_empty())).await?;
        controller.restart().await?;
        s.refresh_reaches(&old, "Succeeded").await.map(drop)
    });
}

#[test]
fn we_give_up_on_a_spare_before_the_autoscaler_would_and_if_it_is_first_no_unflagged_machine_goes() {
    scenario(async |s| {
        let (pool, old, _controller) = with_a_booting_spare(s, 2).await?;
        s.refresh_says(&old, "may take 12m").await?;

        let spare = pool.new_machine().await?;
        s.api.annotate(MACHINE, &spare, keys::DELETE_MACHINE, "by the autoscaler").await?;
        pool.scale(1).await?;
        s.refresh_reaches(&old, "Succeeded").await?;
        assert_eq!(pool.settles_at(1).await?, pool.originals[..1]);
        assert_eq!(pool.tally().await?.made, [spare]);
        until("an Event tells of the failed attempt", async || {
            Ok(s.api.list(EVENT).await?.iter().any(|event| event["reason"] == "SpareRemoved"))
        })
        .await
    });
}
