//! What would block or break the drain is found before it begins.

use bed::prelude::*;

use super::{crash, pool_with_old, set_policy, stays, waits_on, wishing};

#[test]
fn a_budget_that_can_never_allow_the_eviction_costs_no_vm_and_holds_up_no_other_machine() {
    scenario(async |s| {
        let (pool, old, node) = pool_with_old(s, 2).await?;
        let web = pool.cluster.deployment("web").preferring(&node).patched(wishing("Evict")).create().await?;
        web.disruption_budget(json!({"maxUnavailable": 0})).await?;
        s.start_controller().await?;
        s.flag(&old).await?;

        let budget = format!("PodDisruptionBudget {}/web", pool.cluster.workload.namespace());
        assert_eq!(waits_on(s, &old, "BudgetBlocksDrain", &budget).await?.phase(), "Pending");
        s.promises.verdict().await?;
        assert_eq!((s.cloud.vms().len(), pool.cluster.relay.writes().len()), (2, 0));

        s.flag(&pool.originals[1]).await?;
        s.refresh_reaches(&pool.originals[1], "Succeeded").await?;
        waits_on(s, &old, "BudgetBlocksDrain", &budget).await?;

        s.cloud.hold_boots();
        pool.cluster.workload.delete(DISRUPTION_BUDGET, "web").await?;
        s.refresh_reaches(&old, "Surging").await?;
        s.unflag(&old).await?;
        s.refresh_reaches(&old, "Cancelled").await.map(drop)
    });
}

#[test]
fn a_budget_that_our_watch_has_missed_is_found_before_the_delete_and_uses_up_no_attempt() {
    scenario(async |s| {
        let (pool, old, node) = pool_with_old(s, 1).await?;
        let web = pool.cluster.deployment("web").preferring(&node).patched(wishing("Evict")).create().await?;
        set_policy(s, json!({"provisionTimeout": "40s", "attempts": 1})).await?;
        s.start_controller().await?;
        s.cloud.hold_boots();
        s.flag(&old).await?;
        pool.new_machine().await?;

        pool.cluster.relay.freeze_watches(DISRUPTION_BUDGET);
        web.disruption_budget(json!({"minAvailable": 1})).await?;
        s.cloud.release_boots();
        assert_eq!(waits_on(s, &old, "BudgetBlocksDrain", "/web").await?.phase(), "Surging");

        let record = s.refresh_reaches(&old, "Pending").await?;
        assert_eq!(record.count("/status/attempts"), 0);
        waits_on(s, &old, "BudgetBlocksDrain", "/web").await?;
        assert_eq!((pool.settles_at(1).await?, s.cloud.vms().len()), (vec![old], 2));
        Ok(())
    });
}

#[test]
fn pods_that_crash_under_a_budget_cost_no_vm_until_the_budget_lets_them_go() {
    scenario(async |s| {
        let (pool, old, _) = pool_with_old(s, 1).await?;
        let workload = &pool.cluster.workload;
        let web = pool.cluster.deployment("web").replicas(2).create().await?;
        web.disruption_budget(json!({"maxUnavailable": 1})).await?;
        crash(s, &pool, &web).await?;
        let counts_none = |budget: &Object| budget.count("/status/currentHealthy") == 0;
        workload.wait(DISRUPTION_BUDGET, "web", "counts no healthy pod", counts_none).await?;
        s.start_controller().await?;
        s.flag(&old).await?;
        waits_on(s, &old, "BudgetBlocksDrain", "/web").await?;
        assert_eq!(s.cloud.vms().len(), 1);

        let remedy = json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}});
        workload.patch(DISRUPTION_BUDGET, "web", remedy).await?;
        s.refresh_reaches(&old, "Succeeded").await.map(drop)
    });
}

#[test]
fn a_budget_over_pods_that_the_drain_skips_blocks_nothing() {
    scenario(async |s| {
        let (pool, old, _) = pool_with_old(s, 1).await?;
        let cluster = &pool.cluster;
        let skip = json!({"spec": {"template": {"metadata": {"labels": {"cluster.x-k8s.io/drain": "skip"}}}}});
        let labelled = cluster.deployment("labelled").patched(skip);
        let (agent, labelled, ruled) = tokio::try_join!(
            cluster.daemon_set("agent").create(),
            labelled.create(),
            cluster.deployment("ruled").patched(wishing("Evict")).create()
        )?;
        for app in [agent, labelled, ruled] {
            app.disruption_budget(json!({"minAvailable": 1})).await?;
        }
        s.start_controller().await?;
        s.flag(&old).await?;
        let record = waits_on(s, &old, "BudgetBlocksDrain", "/ruled").await?;
        assert!(!record.message().contains(" more."), "{}", record.message());

        let selector = |key: &str, value: &str| json!({"matchLabels": {key: value}});
        let namespace = selector("kubernetes.io/metadata.name", cluster.workload.namespace());
        let spec = json!({
            "drain": {"behavior": "Skip"},
            "machines": [{"selector": selector(keys::DEPLOYMENT_NAME, &pool.name)}],
            "pods": [{"selector": selector("app", "ruled"), "namespaceSelector": namespace}],
        });
        s.api.create(json!({"kind": "MachineDrainRule", "metadata": {"name": "ruled"}, "spec": spec})).await?;
        s.refresh_reaches(&old, "Succeeded").await.map(drop)
    });
}

#[test]
fn a_local_volume_keeps_its_machine_until_the_policy_gives_up_the_data() {
    scenario(async |s| {
        let (pool, old, node) = pool_with_old(s, 1).await?;
        pool.cluster.local_volume("scratch", &node).await?;
        pool.cluster.stateful_set("cache").mounting("scratch").create().await?;
        s.start_controller().await?;
        s.flag(&old).await?;
        waits_on(s, &old, "LocalVolume", "/scratch").await?;
        stays(s, &old).await?;
        assert_eq!(s.cloud.vms().len(), 1);

        set_policy(s, json!({"localVolumes": "Discard"})).await?;
        s.refresh_reaches(&old, "Succeeded").await.map(drop)
    });
}

#[test]
fn the_advised_drain_timeout_goes_past_a_budget_and_the_record_relays_what_the_drain_waits_for() {
    scenario(async |s| {
        let (pool, old, node) = pool_with_old(s, 1).await?;
        let web = pool.cluster.deployment("web").preferring(&node).patched(wishing("Evict")).create().await?;
        web.disruption_budget(json!({"minAvailable": 1})).await?;
        s.start_controller().await?;
        s.flag(&old).await?;
        waits_on(s, &old, "BudgetBlocksDrain", "nodeDrainTimeoutSeconds").await?;

        let template = json!({"spec": {"deletion": {"nodeDrainTimeoutSeconds": 5}}});
        s.api.patch(pool.kind, &pool.name, json!({"spec": {"template": template}})).await?;
        waits_on(s, &old, "Draining", "disruption budget web").await?;
        s.refresh_reaches(&old, "Succeeded").await.map(drop)
    });
}
