//! Deployments whose ready pods are all on the old Node.

use bed::controller::run_to_end;
use bed::fixtures::App;
use bed::prelude::*;
use futures::future::try_join_all;

use super::{has_event, pool_with_old, safety, set_policy, waits_on, wishing};

async fn replica_sets(pool: &Pool, app: &App) -> Result<usize> {
    Ok(pool.cluster.workload.list_labelled(REPLICA_SET, &format!("app={}", app.name)).await?.len())
}

#[test]
fn evict_warns_and_shows_the_gap_while_surge_and_restart_never_lose_the_endpoint() {
    scenario(async |s| {
        let (pool, old, node) = pool_with_old(s, 1).await?;
        let make = |(name, mode)| pool.cluster.deployment(name).patched(wishing(mode)).create();
        let plain = make(("plain", "Evict"));
        let (plain, surged, restarted) =
            tokio::try_join!(plain, make(("surged", "Surge")), make(("restarted", "Restart")))?;
        let (gap, by_surge, by_restart) = tokio::try_join!(plain.serve(), surged.serve(), restarted.serve())?;
        s.cloud.start_pods_in(secs(3));
        s.start_controller().await?;
        s.flag(&old).await?;

        let record = s.refresh_reaches(&old, "Succeeded").await?;
        try_join_all([&plain, &surged, &restarted].map(|app| app.runs_away_from(&node))).await?;
        assert_eq!((gap.least_ready(), by_surge.least_ready(), by_restart.least_ready()), (0, 1, 1));
        assert_eq!((replica_sets(&pool, &surged).await?, replica_sets(&pool, &restarted).await?), (1, 2));
        assert_eq!(pool.cluster.workload.get(DEPLOYMENT, "surged").await?.count("/metadata/generation"), 1);

        let (reason, message) = safety(&record);
        assert!(reason == "SoleReplica" && message.contains("/plain") && !message.contains("/surged"), "{message}");
        has_event(s, "SoleReplica", "/plain").await
    });
}

#[test]
fn surge_gets_past_budgets_that_would_never_allow_the_eviction() {
    scenario(async |s| {
        let (pool, old, node) = pool_with_old(s, 1).await?;
        let budgets = [
            ("one", 1, json!({"minAvailable": 1})),
            ("all", 1, json!({"minAvailable": "100%"})),
            ("pair", 2, json!({"maxUnavailable": 0})),
        ];
        let served = try_join_all(budgets.map(async |(name, replicas, budget)| {
            let app = pool.cluster.deployment(name).replicas(replicas).create().await?;
            app.disruption_budget(budget).await?;
            anyhow::Ok((app.serve().await?, app, replicas))
        }))
        .await?;
        set_policy(s, json!({"soleReplicas": "Surge"})).await?;
        s.cloud.start_pods_in(secs(2));
        s.start_controller().await?;
        s.flag(&old).await?;

        assert_eq!(safety(&s.refresh_reaches(&old, "Succeeded").await?).0, "WorkloadsChecked");
        for (endpoints, app, replicas) in served {
            assert_eq!((app.runs_away_from(&node).await?.len(), endpoints.least_ready()), (replicas, replicas));
        }
        Ok(())
    });
}

#[derive(Clone, Copy, Debug)]
enum Together {
    SurgeInOnePool,
    SurgeInTwoPools,
    RestartInTwoPools,
}

#[test]
fn two_pods_on_two_nodes_that_leave_together_never_lose_the_endpoint() {
    use Together::*;
    scenario_for_each([SurgeInOnePool, SurgeInTwoPools, RestartInTwoPools], async |s, together| {
        let (pool, ..) = pool_with_old(s, if matches!(together, SurgeInOnePool) { 2 } else { 1 }).await?;
        let mut old = pool.originals.clone();
        if old.len() == 1 {
            old.extend(pool.cluster.pool("md-1").create().await?.originals);
        }
        let apart = json!({"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": keys::HOSTNAME});
        let terms = json!([{"weight": 100, "podAffinityTerm": apart}]);
        let spread =
            json!({"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}});
        let web = pool.cluster.deployment("web").replicas(2).with_pod_spec(spread).create().await?;
        let (pods, endpoints) = (web.pods().await?, web.serve().await?);
        assert_ne!(pods[0].node(), pods[1].node());
        let mode = if matches!(together, RestartInTwoPools) { "Restart" } else { "Surge" };
        set_policy(s, json!({"soleReplicas": mode, "budget": {"perPool": 2}})).await?;
        s.cloud.start_pods_in(secs(3));
        s.cloud.hold_boots();
        try_join_all(old.iter().map(|machine| s.flag(machine))).await?;
        s.start_controller().await?;
        until("both spares boot", async || Ok(s.cloud.vms().len() == 4)).await?;
        s.cloud.release_boots();

        let records = try_join_all(old.iter().map(|machine| s.refresh_reaches(machine, "Succeeded"))).await?;
        assert_ne!(endpoints.least_ready(), 0, "the Service had no ready endpoint");
        assert_eq!(Vec::from_iter(records.iter().map(|record| safety(record).0)), ["WorkloadsChecked"; 2]);
        Ok(())
    });
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stop {
    /// Of a Node that its user had cordoned.
    Cancel,
    CrashAndDeleteTheRecord,
    CrashAndRelease,
}

#[test]
fn a_move_that_is_stopped_leaves_no_stray_pod_and_no_cordon_of_ours() {
    scenario_for_each([Stop::Cancel, Stop::CrashAndDeleteTheRecord, Stop::CrashAndRelease], async |s, stop| {
        let (pool, old, node) = pool_with_old(s, 1).await?;
        let workload = &pool.cluster.workload;
        let web = pool.cluster.deployment("web").patched(wishing("Surge")).create().await?;
        let (first, endpoints) = (web.pods().await?.remove(0), web.serve().await?);
        let users_cordon = stop == Stop::Cancel;
        workload.patch(NODE, &node, json!({"spec": {"unschedulable": users_cordon}})).await?;
        s.cloud.hold_pods_of("web");
        let controller = s.start_controller().await?;
        s.flag(&old).await?;

        waits_on(s, &old, "MovingPods", "/web").await?;
        until("there is a second pod", async || Ok(web.pods().await?.len() == 2)).await?;
        assert_eq!(workload.get(NODE, &node).await?["spec"]["unschedulable"], true);
        match stop {
            Stop::Cancel => s.unflag(&old).await?,
            Stop::CrashAndDeleteTheRecord => {
                controller.kill();
                s.api.delete(MACHINE_REFRESH, &old).await?;
                controller.restart().await?;
            }
            Stop::CrashAndRelease => {
                controller.kill();
                let kubeconfig = format!("--kubeconfig={}", s.controller_kubeconfig().await?.display());
                run_to_end(&["release", &kubeconfig, "--namespace", s.namespace()]).await?.success()?;
            }
        }

        assert_eq!(pool.settles_at(1).await?, [old]);
        until("only the first pod is left, in its ReplicaSet", async || {
            let is_first = |pod: &Object| pod.uid() == first.uid() && pod.items("/metadata/ownerReferences").len() == 1;
            Ok(matches!(&web.pods().await?[..], [pod] if is_first(pod)))
        })
        .await?;
        s.promises.verdict().await?;
        assert_eq!(workload.get(NODE, &node).await?["spec"]["unschedulable"] == true, users_cordon);
        assert_eq!(endpoints.least_ready(), 1);
        Ok(())
    });
}

#[test]
fn a_crash_repeats_no_restart_and_slow_pods_hold_the_drain_only_until_the_timeout() {
    scenario(async |s| {
        let (pool, old, _) = pool_with_old(s, 1).await?;
        let web = pool.cluster.deployment("web").create().await?;
        set_policy(s, json!({"soleReplicas": "Restart"})).await?;
        s.cloud.hold_pods_of("web");
        let controller = s.start_controller().await?;
        let trap = pool.cluster.relay.inject(Match::verb("patch").of(DEPLOYMENT), Fault::HoldReply);
        s.flag(&old).await?;
        controller.kill_at(trap).await?;
        controller.restart().await?;

        waits_on(s, &old, "MovingPods", "/web").await?;
        super::stays(s, &old).await?;
        // Once the pod is gone, a record that has yet to warn reports the outage in place of its cause.
        let eviction = pool.cluster.relay.inject(Match::verb("create").of(POD).always(), Fault::Hold);
        set_policy(s, json!({"soleReplicas": "Restart", "soleReplicasTimeout": "2s"})).await?;
        s.refresh_waits_on(&old, "EvictingPods").await?;
        s.api.wait(MACHINE_REFRESH, &old, "warns of the outage", |it| safety(it).0 == "SoleReplica").await?;
        eviction.release();
        s.cloud.release_pods_of("web");
        let record = s.refresh_reaches(&old, "Succeeded").await?;
        assert!(safety(&record).1.contains("not ready within 2s"), "{:?}", safety(&record));
        assert_eq!(replica_sets(&pool, &web).await?, 2);
        Ok(())
    });
}

#[test]
fn no_second_copy_runs_where_the_deployment_says_not_to() {
    scenario(async |s| {
        let (pool, old, _) = pool_with_old(s, 1).await?;
        let cluster = &pool.cluster;
        cluster.zonal_volume("data", "zone-a").await?;
        let recreated = cluster.deployment("recreated").patched(json!({"spec": {"strategy": {"type": "Recreate"}}}));
        tokio::try_join!(recreated.create(), cluster.deployment("writer").mounting("data").create())?;
        set_policy(s, json!({"soleReplicas": "Surge"})).await?;
        s.start_controller().await?;
        s.flag(&old).await?;

        let record = s.refresh_reaches(&old, "Succeeded").await?;
        let (_, message) = safety(&record);
        assert!(message.contains("is Recreate") && message.contains("data takes one writer"), "{message}");
        assert!(
            !cluster
                .relay
                .writes()
                .iter()
                .any(|write| (write.is_for(POD) && write.verb == "patch") || write.is_for(DEPLOYMENT))
        );
        Ok(())
    });
}
