//! A spare that has served for a while may hold data of its own.

use bed::prelude::*;

#[test]
fn a_cancel_keeps_a_spare_that_has_gained_a_local_volume_and_frees_the_pool() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let pool = s.pool_of(1).await?;
        let (old, gate) = (&pool.originals[0], format!("{}freeze", keys::GATE));
        s.choose(strategy).await?;
        s.start_controller().await?;
        s.cloud.hold_boots();
        s.flag(old).await?;
        let spare = pool.new_machine().await?;
        s.api.annotate(MACHINE, old, &gate, "").await?;
        s.cloud.release_boots();
        s.api.wait(MACHINE, &spare, "is serving", Object::is_serving).await?;
        pool.cluster.local_volume("ledger", &s.node_of(&spare).await?).await?;
        pool.cluster.stateful_set("db").mounting("ledger").create().await?;

        s.cancel(old).await?;
        let is_decided = |record: &Object| record.phase() == "Cancelled" || record.message().contains("/ledger");
        s.api.wait(MACHINE_REFRESH, old, "names the volume", is_decided).await?;
        ensure!(!pool.tally().await?.deleted.contains(&spare), "the spare went with its data");
        until("the pool is free, and has only the two that serve", async || {
            let machines = pool.machines().await?;
            let is_free =
                pool.deployment().await?.annotation(keys::PAUSED).is_none() && !pool.has_work_in_flight().await?;
            Ok(is_free && machines.len() == 2 && machines.iter().all(|it| it.name() == old || it.name() == spare))
        })
        .await?;

        s.api.patch(REFRESH_POLICY, "default", json!({"spec": {"localVolumes": "Discard"}})).await?;
        s.api.wait_gone(MACHINE, &spare).await?;
        s.refresh_reaches(old, "Cancelled").await?;
        pool.is_as_it_was().await.map(drop)
    });
}
