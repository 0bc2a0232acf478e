//! A drain of ours that does not end gives up its place.

use bed::prelude::*;
use futures::future::try_join_all;

async fn get_stuck(s: &Scenario, pool: &Pool) -> Result<()> {
    let old = &pool.originals[0];
    s.hold_drain(old).await?;
    s.flag(old).await?;
    s.refresh_waits_on(old, "Draining").await.map(drop)
}

#[test]
fn a_node_that_dies_is_replaced_at_once_while_stuck_drains_fill_the_clusters_budget() {
    scenario(async |s| {
        let cluster = s.cluster("prod").create().await?;
        let pools = try_join_all(["a", "b", "c", "dying"].map(|name| cluster.pool(name).create())).await?;
        let (dying, stuck) = pools.split_last().context("no pools")?;
        s.policy(json!({"deadNode": {"after": "1s"}})).await?;
        tokio::try_join!(dying.health_check().that_refreshes().create(), s.start_controller())?;
        try_join_all(stuck.iter().map(|pool| get_stuck(s, pool))).await?;

        s.cloud.hold_boots();
        s.cloud.set_health(&dying.originals[0], Health::Dead)?;
        s.api.wait_gone(MACHINE, &dying.originals[0]).await?;
        s.cloud.release_boots();
        dying.swaps(&[&dying.originals[0]]).await?;

        let finish = async |pool: &Pool| {
            s.release_drain(&pool.originals[0]).await?;
            pool.replaces(&[&pool.originals[0]]).await
        };
        try_join_all(stuck.iter().map(finish)).await.map(drop)
    });
}

#[test]
fn a_stuck_drain_holds_up_neither_a_scale_up_nor_the_repair_of_a_sick_machine() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let pool = s.pool_of(1).await?;
        s.choose(strategy).await?;
        tokio::try_join!(pool.health_check().that_refreshes().create(), s.start_controller())?;
        get_stuck(s, &pool).await?;
        let sick = pool.new_machine().await?;

        pool.scale(2).await?;
        until("two Machines serve", async || Ok(pool.ready_count().await? == 2)).await?;
        s.cloud.set_health(&sick, Health::Reports("DiskPressure"))?;
        s.refresh_reaches(&sick, "Succeeded").await?;

        s.release_drain(&pool.originals[0]).await?;
        pool.settles_at(2).await?;
        let tally = pool.tally().await?;
        assert_eq!((tally.made.len(), tally.deleted), (3, vec![pool.originals[0].clone(), sick]));
        Ok(())
    });
}
