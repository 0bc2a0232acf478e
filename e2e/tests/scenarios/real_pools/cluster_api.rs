//! Conditions of Cluster API's that do not mean what they seem to.

use bed::prelude::*;

use super::{stays_raised, waits_on};

#[test]
fn a_vendors_kubelet_version_is_no_rollout() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        let machine = s.api.get(MACHINE, old).await?;
        let (wanted, running) = (machine.text("/spec/version"), machine.text("/status/nodeInfo/kubeletVersion"));
        assert!(!wanted.is_empty() && running.starts_with(&format!("{wanted}-")), "{running} for {wanted}");

        s.start_controller().await?;
        s.flag(old).await?;
        pool.replaces(&[old]).await.map(drop)
    });
}

#[test]
fn a_second_health_check_that_finds_the_machine_well_does_not_cancel_its_repair() {
    scenario(async |s| {
        const FAULT: &str = "GpuUnhealthy";
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        s.start_controller().await?;
        s.cloud.hold_boots();
        s.cloud.set_health(old, Health::Reports(FAULT))?;
        pool.cluster.workload.wait(NODE, &s.node_of(old).await?, "reports the fault", |node| node.is(FAULT)).await?;
        let checks = json!({"unhealthyNodeConditions": [{"type": FAULT, "status": "True", "timeoutSeconds": 0}]});
        pool.health_check().that_refreshes().patched(json!({"checks": checks})).create().await?;
        pool.new_machine().await?;

        s.api.wait(MACHINE, old, "passes the ordinary check", |machine| machine.is("HealthCheckSucceeded")).await?;
        stays_raised(&pool).await?;
        s.cloud.release_boots();
        pool.swaps(&[old]).await.map(drop)
    });
}

#[test]
fn no_attempt_starts_during_a_control_planes_upgrade() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        s.cloud.hold_upgrades();
        s.api.patch(SIM_CONTROL_PLANE, &pool.cluster.name, json!({"spec": {"version": "v1.34.4"}})).await?;
        s.policy(json!({"attempts": 1})).await?;
        s.start_controller().await?;
        s.flag(old).await?;

        let record = waits_on(s, old, "CreationBlocked").await?;
        assert!(record.message().contains("is upgrading"), "{}", record.message());
        holds_for(secs(2), "no attempt starts", async || {
            Ok(s.proxy.writes().iter().all(|it| it.is_for(MACHINE_REFRESH) || it.subresource == "status"))
        })
        .await?;

        s.cloud.release_upgrades();
        pool.replaces(&[old]).await?;
        assert_eq!(s.api.get(MACHINE_REFRESH, old).await?.count("/status/attempts"), 1);
        Ok(())
    });
}
