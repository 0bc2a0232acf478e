//! One budget for every trigger: per pool, per cluster and for the fleet.

use bed::prelude::*;
use futures::future::try_join_all;

use super::{deletion_order, most_in_flight, set_policy, waits_on};

async fn count_waiting_on(s: &Scenario, reason: &str) -> Result<usize> {
    Ok(s.api.list(MACHINE_REFRESH).await?.iter().filter(|record| record.text("/status/waitingOn") == reason).count())
}

#[test]
fn budgets_hold_exactly_under_concurrent_requests_and_across_restarts() {
    scenario(async |s| {
        let (east, west) = tokio::try_join!(s.cluster("east").create(), s.cluster("west").create())?;
        let wanted = [(&east, "e0"), (&east, "e1"), (&east, "e2"), (&west, "w0"), (&west, "w1"), (&west, "w2")];
        let pools = try_join_all(wanted.map(|(cluster, name)| cluster.pool(name).create())).await?;
        set_policy(s, "two", json!({"budget": {"perCluster": 2}})).await?;
        let controller = s.controller().flag("--max-concurrent-refreshes=3").start().await?;

        s.cloud.hold_boots();
        try_join_all(pools.iter().map(|pool| s.flag(&pool.originals[0]))).await?;
        for _ in 0..2 {
            until("three are in flight, and the rest name their budget", async || {
                let reasons = ["WaitingForReplacement", "ClusterBudget", "FleetBudget"];
                Ok(try_join_all(reasons.map(|reason| count_waiting_on(s, reason))).await? == [3, 1, 2])
            })
            .await?;
            controller.restart().await?;
        }
        // A Machine that is still leaving keeps its share.
        s.cloud.hold_deletions();
        s.cloud.release_boots();
        until("three are draining", async || Ok(count_waiting_on(s, "Draining").await? == 3)).await?;
        controller.restart().await?;
        holds_for(secs(2), "no other starts", async || Ok(s.cloud.vms().len() == 9)).await?;
        s.cloud.release_deletions();

        try_join_all(pools.iter().map(|pool| s.refresh_reaches(&pool.originals[0], "Succeeded"))).await?;
        let pools: Vec<&Pool> = pools.iter().collect();
        assert_eq!(most_in_flight(s, &pools), 3);
        assert!(most_in_flight(s, &pools[..3]) <= 2 && most_in_flight(s, &pools[3..]) <= 2);
        Ok(())
    });
}

#[test]
fn a_pool_budget_above_one_surges_together_and_a_cancel_takes_back_one_spare() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let pool = s.pool_of(4).await?;
        set_policy(s, "most", json!({"strategy": strategy, "budget": {"perPool": "75%"}})).await?;
        s.start_controller().await?;

        s.cloud.hold_boots();
        s.api.annotate(MACHINE_DEPLOYMENT, "md-0", keys::REFRESH, &pool.originals[..3].join(",")).await?;
        until("three spares boot", async || Ok(pool.tally().await?.made.len() == 3)).await?;
        s.api.patch(MACHINE_REFRESH, &pool.originals[1], json!({"spec": {"cancel": true}})).await?;
        until("one spare goes", async || Ok(pool.tally().await?.deleted.len() == 1)).await?;
        s.cloud.release_boots();

        for (index, phase) in ["Succeeded", "Cancelled", "Succeeded"].into_iter().enumerate() {
            s.refresh_reaches(&pool.originals[index], phase).await?;
        }
        let machines = pool.settles_at(4).await?;
        assert!(machines.contains(&pool.originals[1]) && machines.contains(&pool.originals[3]));
        let tally = pool.tally().await?;
        assert_eq!((tally.made.len(), tally.deleted.len(), tally.least_ready), (3, 3, 4));
        Ok(())
    });
}

#[test]
fn the_sick_go_first_then_the_named_then_the_rest_and_the_controllers_own_node_last() {
    scenario(async |s| {
        let pool = super::pool_with_no_other_check(s, 4).await?;
        let [own, routine, named, sick] = &pool.originals[..] else { bail!("the pool has four") };
        pool.health_check().that_refreshes().create().await?;
        set_policy(s, "gate", json!({"paused": true})).await?;
        s.controller().env("NODE_NAME", &s.node_of(own).await?).start().await?;

        // Asked for in the opposite order.
        s.flag(own).await?;
        s.api.annotate(MACHINE_DEPLOYMENT, "md-0", keys::REFRESH, "all").await?;
        s.flag(named).await?;
        s.api.annotate(MACHINE, sick, keys::REMEDIATE_MACHINE, "").await?;
        s.api.wait(MACHINE_REFRESH, sick, "is a remediation", |r| r.text("/status/trigger") == "HealthCheck").await?;
        waits_on(s, routine, "PolicyPaused").await?;
        set_policy(s, "gate", json!({"paused": false})).await?;

        s.refresh_reaches(own, "Succeeded").await?;
        assert_eq!(deletion_order(s), [sick, named, routine, own].map(String::clone));
        Ok(())
    });
}

#[test]
fn a_cluster_with_a_long_queue_does_not_starve_another() {
    scenario(async |s| {
        let (busy, quiet) = tokio::try_join!(s.cluster("busy").create(), s.cluster("quiet").create())?;
        let (b0, b1, q0) =
            tokio::try_join!(busy.pool("b0").create(), busy.pool("b1").create(), quiet.pool("q0").create())?;
        s.controller().flag("--max-concurrent-refreshes=1").start().await?;

        s.cloud.hold_boots();
        s.flag(&b0.originals[0]).await?;
        b0.new_machine().await?;
        for pool in [&b1, &q0] {
            s.flag(&pool.originals[0]).await?;
            waits_on(s, &pool.originals[0], "FleetBudget").await?;
        }
        s.cloud.release_boots();

        s.refresh_reaches(&b1.originals[0], "Succeeded").await?;
        assert_eq!(deletion_order(s), [&b0, &q0, &b1].map(|pool| pool.originals[0].clone()));
        Ok(())
    });
}
