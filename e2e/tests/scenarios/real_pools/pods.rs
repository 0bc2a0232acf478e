//! Budgets that only seem to block a drain, and data that only seems to be gone from a Node.

use bed::prelude::*;

use super::waits_on;

#[test]
fn a_budget_over_a_primary_that_its_operator_moves_on_a_cordon_is_only_a_warning() {
    scenario(async |s| {
        let pool = s.pool_of(2).await?;
        let old = &pool.originals[0];
        let node = s.node_of(old).await?;
        let db = pool.cluster.database_with_primary_on(&node).await?;
        s.start_controller().await?;
        s.flag(old).await?;

        let warns = |record: &Object| record.reason("WorkloadsSafe") == "BudgetMayBlockDrain";
        let record = s.api.wait(MACHINE_REFRESH, old, "warns of the budget", warns).await?;
        let warning = record.condition("WorkloadsSafe")["message"].to_string();
        assert!(warning.contains("/db-primary"), "{warning}");

        db.switch_over_once_cordoned().await?;
        pool.replaces(&[old]).await?;
        assert!(s.api.get(MACHINE_REFRESH, old).await?.is("WorkloadsMoved"));
        db.app.runs_away_from(&node).await.map(drop)
    });
}

#[test]
fn a_local_volume_keeps_a_machine_that_was_drained_by_hand() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let (old, workload) = (&pool.originals[0], &pool.cluster.workload);
        let node = s.node_of(old).await?;
        pool.cluster.local_volume("data", &node).await?;
        pool.cluster.stateful_set("db").mounting("data").create().await?;
        workload.kubectl(&["drain", &node, "--ignore-daemonsets"]).await?;
        workload.wait(POD, "db-0", "has no Node", |pod| pod.reason("PodScheduled") == "Unschedulable").await?;
        s.start_controller().await?;
        s.flag(old).await?;

        let record = waits_on(s, old, "LocalVolume").await?;
        assert!(record.message().contains("/data"), "{}", record.message());
        s.promises.verdict().await?;
        assert!(pool.is_as_it_was().await?.made.is_empty());
        Ok(())
    });
}
