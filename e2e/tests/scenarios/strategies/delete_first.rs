//! `DeleteFirst`, in a rack that has no room for one more VM.

use bed::prelude::*;

#[test]
fn a_full_rack_is_refreshed_whole_with_never_more_than_one_machine_missing() {
    scenario(async |s| {
        s.cloud.have_room_for(3);
        let pool = s.pool_of(3).await?;
        s.policy(json!({"strategy": "DeleteFirst"})).await?;
        s.start_controller().await?;
        // Long enough for a second delete to show, if it waited only for the first Machine to be gone.
        s.cloud.boot_in(secs(3));
        s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH, "all").await?;

        assert_eq!(pool.swaps(&Vec::from_iter(&pool.originals)).await?.least_ready, 2);
        assert!(s.api.list(MACHINE_REFRESH).await?.iter().all(|record| record["status"]["strategy"] == "DeleteFirst"));
        Ok(())
    });
}

#[test]
fn a_spare_that_finds_no_room_costs_no_machine_and_the_failure_names_the_strategy_that_a_record_can_ask_for() {
    scenario(async |s| {
        s.cloud.have_room_for(1);
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        s.policy(json!({"provisionTimeout": "3s", "attempts": 1})).await?;
        s.start_controller().await?;
        s.flag(old).await?;
        let failed = s.refresh_reaches(old, "Failed").await?;
        assert!(failed.message().contains("DeleteFirst"), "{}", failed.message());
        pool.is_as_it_was().await?;

        s.api.delete(REFRESH_POLICY, "default").await?;
        let retry = json!({"metadata": {"annotations": {keys::RETRY: ""}}, "spec": {"strategy": "DeleteFirst"}});
        s.api.patch(MACHINE_REFRESH, old, retry).await?;
        s.api.wait_gone(MACHINE, old).await?;
        pool.settles_at(1).await.map(drop)
    });
}

#[derive(Clone, Copy, Debug)]
enum Loss {
    NodeDeleted,
    NodeUnreachable,
}

#[test]
fn a_full_rack_whose_node_is_lost_gets_it_back_with_no_policy() {
    scenario_for_each([Loss::NodeDeleted, Loss::NodeUnreachable], async |s, loss| {
        s.cloud.have_room_for(1);
        let pool = s.cluster("prod").without_health_check().create().await?.pool("md-0").create().await?;
        let lost = &pool.originals[0];
        pool.health_check().that_refreshes().create().await?;
        let spares = match loss {
            Loss::NodeDeleted => {
                s.start_controller().await?;
                pool.take_back(lost).await.map(|()| 0)?
            }
            // It may come back, so one spare is tried first.
            Loss::NodeUnreachable => {
                s.controller().flag("--provision-timeout=5s").start().await?;
                s.cloud.set_health(lost, Health::Dead).map(|()| 1)?
            }
        };
        s.api.wait_gone(MACHINE, lost).await?;
        pool.settles_at(1).await?;
        let tally = pool.tally().await?;
        assert!(tally.made.len() <= 1 + spares, "{tally:?}");
        Ok(())
    });
}
