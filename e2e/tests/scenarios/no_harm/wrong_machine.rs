//! Cluster API is never left to choose which Machine goes.

use bed::prelude::*;

#[test]
fn a_pause_that_is_lifted_while_we_are_down_costs_the_spare() {
    scenario(async |s| {
        // Left to itself, this set takes any Machine but the spare.
        let oldest_first = json!({"spec": {"deletion": {"order": "Oldest"}}});
        let pool = s.cluster("prod").create().await?.pool("md-0").of(2).patched(oldest_first).create().await?;
        let (old, controller) = (&pool.originals[1], s.start_controller().await?);
        let mut trap = s.proxy.inject(Step::Mark.of(&pool, old).always(), Fault::Stall);
        s.flag(old).await?;
        trap.sprung().await?;
        controller.kill();

        s.api.unannotate(MACHINE_DEPLOYMENT, &pool.name, keys::PAUSED).await?;
        pool.is_as_it_was().await?;
        s.cancel(old).await?;
        drop(trap);
        controller.restart().await?;
        s.refresh_reaches(old, "Cancelled").await.map(drop)
    });
}

#[test]
fn a_set_that_selects_the_whole_cluster_does_not_adopt_a_detached_machine() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let wide = pool.cluster.stand_alone_set_selecting("wide", 1, json!({keys::CLUSTER_NAME: "prod"})).await?;
        let old = &pool.originals[0];
        s.choose(Strategy::Detach).await?;
        s.start_controller().await?;
        s.cloud.hold_boots();
        s.flag(old).await?;
        pool.new_machine().await?;
        s.api.annotate(MACHINE_SET, &wide.name, keys::NUDGE, "look").await?;
        holds_for(secs(2), "no set has it", async || Ok(s.api.get(MACHINE, old).await?.is_detached())).await?;

        s.cloud.release_boots();
        pool.replaces(&[old]).await?;
        wide.is_as_it_was().await.map(drop)
    });
}

#[test]
fn a_cancel_in_an_autoscaled_on_delete_pool_with_a_newer_template_keeps_the_machine() {
    scenario(async |s| {
        let pool = s.cluster("prod").create().await?.pool("md-0").on_delete().autoscaled().create().await?;
        let old = &pool.originals[0];
        pool.roll_out().await?;
        until("it has a newer set", async || Ok(pool.machine_sets().await?.len() == 2)).await?;
        s.start_controller().await?;
        s.cloud.hold_boots();
        s.flag(old).await?;
        pool.new_machine().await?;

        s.cancel(old).await?;
        s.cloud.release_boots();
        let has_ended = |record: &Object| ["Cancelled", "Succeeded"].contains(&record.phase());
        assert_eq!(s.api.wait(MACHINE_REFRESH, old, "has ended", has_ended).await?.phase(), "Cancelled");
        pool.is_as_it_was().await.map(drop)
    });
}
