//! What other tools see on the Node. The watcher checks in every scenario that none of it is left.

use bed::prelude::*;

use super::pool_of_one;

#[test]
fn the_node_has_kubernetes_conditions_for_maintenance_while_they_are_true() {
    scenario(async |s| {
        let (pool, old, node) = pool_of_one(s).await?;
        pool.cluster.stateful_set("db").create().await?;
        s.policy(json!({"drain": {"soak": "10m"}})).await?;
        s.start_controller().await?;
        let has = async |expected: &[&str]| {
            let all = ["MaintenancePlanned", "DrainInProgress", "Drained"];
            let is_so = |it: &Object| it.is("Ready") && all.iter().all(|kind| it.is(kind) == expected.contains(kind));
            pool.cluster.workload.wait(NODE, &node, &format!("has {expected:?}"), is_so).await
        };

        s.cloud.hold_boots();
        s.cloud.hold_pods_of("db");
        s.flag(&old).await?;
        has(&["MaintenancePlanned"]).await?;
        s.cloud.release_boots();
        has(&["MaintenancePlanned", "DrainInProgress"]).await?;
        s.cloud.release_pods_of("db");
        has(&["MaintenancePlanned", "Drained"]).await?;
        s.policy(json!({"drain": {"soak": "0s"}})).await?;
        pool.replaces(&[&old]).await.map(drop)
    });
}

#[test]
fn a_refresh_does_without_the_right_to_write_them() {
    scenario(async |s| {
        let (pool, old, _) = pool_of_one(s).await?;
        pool.cluster.stateful_set("db").create().await?;
        let mut refusal =
            pool.cluster.relay.inject(Match::verb("patch").of(NODE).containing("Planned").always(), Fault::Refuse(403));
        s.promises.allow(Allow::Forbidden);
        s.start_controller().await?;
        s.flag(&old).await?;
        refusal.sprung().await?;
        pool.replaces(&[&old]).await.map(drop)
    });
}
