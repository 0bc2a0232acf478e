//! When the new Node counts, and its shield against cluster-autoscaler.

use bed::prelude::*;

use super::{crash, pool_with_old, stays, waits_on};

const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

#[test]
fn nothing_is_drained_while_the_new_node_is_tainted_or_cordoned_or_lacks_a_daemon() {
    scenario(async |s| {
        let (pool, old, _) = pool_with_old(s, 1).await?;
        let workload = &pool.cluster.workload;
        pool.cluster.daemon_set("agent").create().await?;
        s.cloud.join_with_taint(Some("example.test/warming"));
        s.cloud.hold_pods_of("agent");
        s.start_controller().await?;
        s.flag(&old).await?;

        waits_on(s, &old, "NewNodeNotReady", "example.test/warming").await?;
        let node = s.node_of(&pool.new_machine().await?).await?;
        workload.patch(NODE, &node, json!({"spec": {"taints": null, "unschedulable": true}})).await?;
        waits_on(s, &old, "NewNodeNotReady", "cordoned").await?;
        workload.patch(NODE, &node, json!({"spec": {"unschedulable": null}})).await?;
        waits_on(s, &old, "NewNodeNotReady", "/agent-").await?;
        stays(s, &old).await?;

        s.cloud.release_pods_of("agent");
        s.refresh_reaches(&old, "Succeeded").await.map(drop)
    });
}

#[test]
fn a_daemon_that_is_unready_on_every_node_does_not_hold_the_refresh() {
    scenario(async |s| {
        let (pool, old, _) = pool_with_old(s, 2).await?;
        crash(s, &pool, &pool.cluster.daemon_set("agent").create().await?).await?;
        s.start_controller().await?;
        s.flag(&old).await?;
        s.refresh_reaches(&old, "Succeeded").await.map(drop)
    });
}

#[test]
fn nothing_is_drained_until_the_new_node_offers_the_gpu_that_a_pod_uses() {
    scenario(async |s| {
        let (pool, old, old_node) = pool_with_old(s, 1).await?;
        let (workload, gpu) = (&pool.cluster.workload, json!({"example.test/gpu": "1"}));
        let offer = json!({"capacity": gpu, "allocatable": gpu});
        workload.patch_status(NODE, &old_node, offer.clone()).await?;
        let containers = json!([{"name": "main", "image": "never-pulled", "resources": {"limits": gpu}}]);
        let job = pool.cluster.deployment("job").with_pod_spec(json!({"containers": containers})).create().await?;
        s.start_controller().await?;
        s.flag(&old).await?;

        waits_on(s, &old, "NewNodeNotReady", "example.test/gpu").await?;
        stays(s, &old).await?;
        workload.patch_status(NODE, &s.node_of(&pool.new_machine().await?).await?, offer).await?;
        s.refresh_reaches(&old, "Succeeded").await?;
        job.runs_away_from(&old_node).await.map(drop)
    });
}

#[test]
fn the_new_node_is_shielded_until_the_drain_ends_even_if_we_are_down_by_then() {
    scenario(async |s| {
        let (pool, old, _) = pool_with_old(s, 1).await?;
        let workload = &pool.cluster.workload;
        let controller = s.start_controller().await?;
        s.cloud.hold_deletions();
        s.flag(&old).await?;

        waits_on(s, &old, "Draining", "").await?;
        let node = s.node_of(&pool.new_machine().await?).await?;
        let is_shielded = async || Ok(workload.get(NODE, &node).await?.annotation(SCALE_DOWN_DISABLED) == Some("true"));
        holds_for(secs(2), "the new Node is shielded", is_shielded).await?;

        controller.kill();
        s.cloud.release_deletions();
        s.api.wait_gone(MACHINE, &old).await?;
        s.api.delete(MACHINE_REFRESH, &old).await?;
        controller.restart().await?;
        until("the shield is gone", async || Ok(!is_shielded().await?)).await
    });
}

#[test]
fn a_users_own_shield_stays() {
    scenario(async |s| {
        let (pool, old, _) = pool_with_old(s, 1).await?;
        let workload = &pool.cluster.workload;
        let controller = s.start_controller().await?;
        s.cloud.hold_boots();
        s.flag(&old).await?;
        let spare = pool.new_machine().await?;

        controller.kill();
        s.cloud.release_boots();
        let node = s.node_of(&spare).await?;
        workload.annotate(NODE, &node, SCALE_DOWN_DISABLED, "true").await?;
        controller.restart().await?;

        s.refresh_reaches(&old, "Succeeded").await?;
        s.promises.verdict().await?;
        assert_eq!(workload.get(NODE, &node).await?.annotation(SCALE_DOWN_DISABLED), Some("true"));
        Ok(())
    });
}
