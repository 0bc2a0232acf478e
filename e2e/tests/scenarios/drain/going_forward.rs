//! What might seem to stand in a drain's way, and does not.

use bed::prelude::*;

use super::{WORKLOADS_MOVED, evicted, is_cordoned, pool_of_one, said_by};

#[test]
fn by_default_a_sole_replica_has_no_outage_and_a_bare_pod_is_named() {
    scenario(async |s| {
        let (pool, old, node) = pool_of_one(s).await?;
        let (web, _) =
            tokio::try_join!(pool.cluster.deployment("web").create(), pool.cluster.bare_pod("bare", json!({})))?;
        let endpoints = web.serve().await?;
        s.cloud.start_pods_in(secs(2));
        s.start_controller().await?;

        let told = s.api.kubectl(&["refresh", "machine", &old, "--wait"]).await?;
        ensure!(told.contains("Draining") && told.contains("/web"), "{told}");
        let record = s.refresh_reaches(&old, "Succeeded").await?;
        web.runs_away_from(&node).await?;
        assert_eq!((endpoints.least_ready(), record.reason("WorkloadsSafe")), (1, "BarePod"));
        ensure!(record.is(WORKLOADS_MOVED) && said_by(&record, "WorkloadsSafe").contains("/bare"), "{record:?}");
        Ok(())
    });
}

#[test]
fn protected_jobs_that_keep_landing_are_kept_off_the_node_and_none_is_killed() {
    scenario(async |s| {
        let (pool, old, node) = pool_of_one(s).await?;
        let (cluster, workload) = (&pool.cluster, &pool.cluster.workload);
        let job = async |name| {
            let metadata = json!({"annotations": {"refresh.cluster.x-k8s.io/do-not-disrupt": "true"}});
            cluster.bare_pod(name, json!({"metadata": metadata, "spec": {"restartPolicy": "Never"}})).await
        };
        job("first").await?;
        s.start_controller().await?;
        s.flag(&old).await?;
        s.refresh_waits_on(&old, "ProtectedPod").await?;
        holds_for(secs(2), "one job costs no VM", async || Ok(s.cloud.vms().len() == 1)).await?;

        ensure!(job("second").await?.node() == node);
        workload.patch_status(POD, "first", json!({"phase": "Succeeded"})).await?;
        until("the Node is cordoned", async || is_cordoned(&pool, &node).await).await?;
        ensure!(job("third").await?.node() != node && evicted(&pool).is_empty());

        workload.patch_status(POD, "second", json!({"phase": "Succeeded"})).await?;
        pool.replaces(&[&old]).await?;
        ensure!(workload.get(POD, "third").await?.is("Ready"));
        Ok(())
    });
}

#[test]
fn a_pod_that_tolerates_every_taint_and_comes_back_holds_up_nothing() {
    scenario(async |s| {
        let (pool, old, node) = pool_of_one(s).await?;
        let anywhere = json!({"tolerations": [{"operator": "Exists"}]});
        let agent = pool.cluster.deployment("agent").preferring(&node).with_pod_spec(anywhere).create().await?;
        s.start_controller().await?;
        s.flag(&old).await?;

        pool.replaces(&[&old]).await?;
        agent.runs_away_from(&node).await.map(drop)
    });
}

/// One Service of this type makes every drain in its cluster soak, so it needs a bed of its own.
#[test]
fn a_node_leaves_its_load_balancers_well_before_its_machine_is_deleted() {
    private_scenario(async |s| {
        let (pool, old, node) = pool_of_one(s).await?;
        let spec = json!({"type": "LoadBalancer", "ports": [{"port": 80}]});
        pool.cluster.workload.create(json!({"kind": "Service", "metadata": {"name": "door"}, "spec": spec})).await?;
        s.start_controller().await?;
        s.flag(&old).await?;

        pool.replaces(&[&old]).await?;
        let out = pool.cluster.relay.last_request(|it| it.name == node && it.body.contains(keys::NO_LOAD_BALANCERS));
        let delete = s.proxy.last_request(|it| it.verb == "delete" && it.name == old);
        let soak = delete.context("no delete")?.at - out.context("the Node stayed in its load balancers")?.at;
        ensure!(soak >= secs(25), "{soak:?}");
        Ok(())
    });
}

#[test]
fn a_pod_that_a_hard_spread_keeps_pending_until_the_node_is_gone_is_no_harm() {
    scenario(async |s| {
        let (pool, old, node) = pool_of_one(s).await?;
        let spread = json!({"topologySpreadConstraints": [{
            "topologyKey": keys::HOSTNAME, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": "db"}},
        }]});
        let db = pool.cluster.stateful_set("db").replicas(2).with_pod_spec(spread).create().await?;
        s.start_controller().await?;
        s.cloud.hold_deletions();
        s.flag(&old).await?;

        s.api.wait(MACHINE, &old, "is deleting", Object::is_deleting).await?;
        ensure!(db.pods().await?.iter().any(|pod| pod.reason("PodScheduled") == "Unschedulable"));
        s.cloud.release_deletions();
        pool.replaces(&[&old]).await?;
        assert_eq!(db.runs_away_from(&node).await?.len(), 2);
        Ok(())
    });
}

#[test]
fn no_pod_is_evicted_ahead_of_someone_elses_pre_drain_hook() {
    scenario(async |s| {
        let (pool, old, node) = pool_of_one(s).await?;
        let db = pool.cluster.stateful_set("db").create().await?;
        s.hold_drain(&old).await?;
        s.start_controller().await?;
        s.flag(&old).await?;

        s.refresh_waits_on(&old, "Draining").await?;
        ensure!(!is_cordoned(&pool, &node).await? && db.pods().await?[0].node() == node);
        s.release_drain(&old).await?;
        let record = s.refresh_reaches(&old, "Succeeded").await?;
        assert_eq!((record.reason(WORKLOADS_MOVED), evicted(&pool)), ("LeftToClusterApi", vec![]));
        Ok(())
    });
}
