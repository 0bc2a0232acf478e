//! `--dry-run`.

use super::*;

#[test]
fn a_dry_run_gives_the_steps_the_policy_and_the_queue_and_changes_nothing() {
    scenario(async |s| {
        let pool = s.pool_of(2).await?;
        let (first, second) = (&pool.originals[0], &pool.originals[1]);
        let set = pool.machine_set().await?;

        let plan = refresh(s, &format!("machine {first} {second} --dry-run")).await?;
        let raise = format!("Scale MachineSet {} from 2 to 3.", set.name());
        assert_says(&plan, &["the defaults", &raise, first, "At once", second, "Number 2 of 2", "nothing was changed"]);

        create_policy(s, "nightly", closed_window()).await?;
        let plan = json_of(s, "pool md-0 --dry-run").await?;
        assert_eq!(plan[0]["pool"]["policy"], "nightly");
        for (machine, place) in plan[0]["machines"].as_array().context("no machines")?.iter().zip([1, 2]) {
            assert_eq!((&machine["reason"], &machine["place"]), (&json!("OutsideWindow"), &json!(place)));
        }
        assert_eq!(plan[0]["pool"]["queueLength"], 2);

        pool.cluster.lone_machine("lone", json!({})).await?;
        assert_says(&exits(s, 3, "machine lone --dry-run").await?, &["Refused", "no MachineDeployment"]);

        assert_eq!(s.api.list(MACHINE_REFRESH).await?, []);
        assert_eq!(pool.deployment().await?.annotation(keys::REFRESH), None);
        Ok(())
    });
}

#[test]
fn a_dry_run_names_the_budget_the_volume_and_the_sole_replica_in_the_way() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let node = s.node_of(&pool.originals[0]).await?;
        let dry_run = format!("node {node} --dry-run");
        assert_says(&refresh(s, &dry_run).await?, &["At once", "No budget, sole replica or volume"]);

        let web = pool.cluster.deployment("web").create().await?;
        assert_says(&refresh(s, &dry_run).await?, &["evict its pods", "At once", "/web", "started first"]);
        s.policy(json!({"soleReplicas": "Evict"})).await?;
        assert_says(&refresh(s, &dry_run).await?, &["At once", "/web", "outage"]);

        web.disruption_budget(json!({"maxUnavailable": 0})).await?;
        pool.cluster.local_volume("scratch", &node).await?;
        pool.cluster.stateful_set("cache").mounting("scratch").create().await?;
        let plan = exits(s, 3, &dry_run).await?;
        for part in ["PodDisruptionBudget", "/scratch", "outage"] {
            assert_says(&plan, &["Blocked", part]);
        }
        assert_eq!(pool.cluster.relay.writes().len(), 0);
        Ok(())
    });
}
