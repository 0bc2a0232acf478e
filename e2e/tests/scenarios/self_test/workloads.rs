//! The simulated kubelets, under the real scheduler and controllers.

use bed::prelude::*;

#[test]
fn a_drain_moves_a_pod_and_its_endpoint_shows_the_gap() {
    scenario(async |s| {
        let pool = s.pool_of(2).await?;
        let (old, cluster) = (&pool.originals[0], &pool.cluster);
        let node = s.node_of(old).await?;
        let agent = cluster.daemon_set("agent").create().await?;
        assert_eq!(agent.pods().await?.len(), 2, "other scenarios' Nodes get none");
        let web = cluster.deployment("web").preferring(&node).create().await?;
        assert_eq!(web.pods().await?[0].node(), node);
        assert!(cluster.workload.kubectl(&["get", "pods", "--selector=app=web"]).await?.contains("1/1"));
        let endpoints = web.serve().await?;

        s.cloud.start_pods_in(secs(4));
        pool.delete_machine(old).await?;
        web.runs_away_from(&node).await?;
        until("it serves again", async || Ok(endpoints.ready() == 1)).await?;
        assert!(endpoints.outage() >= secs(2), "{:?}", endpoints.outage());
        Ok(())
    });
}

#[test]
fn a_disk_follows_its_pod_within_its_zone() {
    scenario(async |s| {
        s.cloud.place_next_in(&["zone-a", "zone-b", "zone-b"]);
        let pool = s.pool_of(3).await?;
        let (cluster, vms) = (&pool.cluster, s.cloud.vms());
        cluster.zonal_volume("data", "zone-b").await?;
        cluster.local_volume("scratch", &vms[0].node).await?;
        let db = cluster.stateful_set("db").mounting("data").preferring(&vms[1].node).create().await?;
        let cache = cluster.deployment("cache").mounting("scratch").create().await?;
        assert_eq!(cache.pods().await?[0].node(), vms[0].node);
        assert_eq!(cluster.attachments_of("data").await?[0].node(), vms[1].node);

        pool.delete_machine(&vms[1].machine).await?;
        assert_eq!(db.runs_away_from(&vms[1].node).await?[0].node(), vms[2].node);
        let attached: Vec<_> = cluster.attachments_of("data").await?.iter().map(|one| one.node().to_owned()).collect();
        assert_eq!(attached, [vms[2].node.clone()]);
        Ok(())
    });
}

#[test]
fn a_dead_node_finishes_no_deletion_until_it_recovers() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let (machine, workload) = (&pool.originals[0], &pool.cluster.workload);
        let db = pool.cluster.stateful_set("db").create().await?;
        let first = db.pods().await?.remove(0);

        s.cloud.set_health(machine, Health::Dead)?;
        workload.delete(POD, "db-0").await?;
        let unreachable =
            |taint: &Value| taint["key"] == "node.kubernetes.io/unreachable" && taint["effect"] == "NoExecute";
        workload
            .wait(NODE, first.node(), "is unreachable", |node| node.items("/spec/taints").iter().any(unreachable))
            .await?;
        s.api.wait(MACHINE, machine, "is not serving", |machine| !machine.is_serving()).await?;
        assert_eq!(workload.get(POD, "db-0").await?.uid(), first.uid());

        s.cloud.set_health(machine, Health::Healthy)?;
        workload.wait(POD, "db-0", "runs anew", |pod| pod.uid() != first.uid() && pod.is("Ready")).await?;
        pool.settles_at(1).await.map(drop)
    });
}

#[test]
fn a_disruption_budget_blocks_the_drain_while_new_pods_are_held() {
    scenario(async |s| {
        let pool = s.pool_of(2).await?;
        let (old, node) = (&pool.originals[0], s.node_of(&pool.originals[0]).await?);
        let web = pool.cluster.deployment("web").replicas(2).preferring(&node).create().await?;
        web.disruption_budget(json!({"minAvailable": 1})).await?;
        let endpoints = web.serve().await?;

        s.cloud.hold_pods_of("web");
        pool.delete_machine(old).await?;
        let blocked =
            |machine: &Object| machine.condition("Deleting")["message"].to_string().contains("disruption budget");
        s.api.wait(MACHINE, old, "is blocked", blocked).await?;
        holds_for(secs(2), "a pod stays", async || Ok(web.pods().await?.iter().any(|pod| pod.node() == node))).await?;
        s.cloud.release_pods_of("web");
        web.runs_away_from(&node).await?;
        assert_eq!(endpoints.least_ready(), 1);
        Ok(())
    });
}
