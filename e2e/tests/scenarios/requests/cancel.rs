//! The three ways to cancel.

use bed::Case;
use bed::prelude::*;

/// Before the point of no return the pool is as it was. After it, the refresh goes on to its end.
async fn ends_as_it_should(s: &Scenario, case: &Case) -> Result<()> {
    if !case.step.can_turn_back() {
        return case.pool.replaces(&[&case.old]).await.map(drop);
    }
    s.refresh_reaches(&case.old, "Cancelled").await?;
    let tally = case.pool.is_as_it_was().await?;
    ensure!(tally.made == Vec::from_iter(case.spare.clone()), "{tally:?}");
    Ok(())
}

#[test]
fn removing_the_annotation_at_each_step_leaves_the_original_machines() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_pools_before(2, &strategy.at_each(..=Step::Delete)).await?;
        stage.each(async |case| s.unflag(&case.old).await).await?;
        stage.go_on();
        stage.each(async |case| ends_as_it_should(s, case).await).await
    });
}

#[test]
fn spec_cancel_mid_refresh_keeps_the_machine_though_its_annotation_stays() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_before(&strategy.mid_refresh()).await?;
        stage.each(async |case| s.cancel(&case.old).await).await?;
        stage.go_on();
        stage.each(async |case| ends_as_it_should(s, case).await).await?;

        let Case { pool, old, .. } = &stage.cases[0];
        assert_eq!(s.condition_reaches(MACHINE, old, "Cancelled").await?["status"], "False");
        s.api.annotate(MACHINE_REFRESH, old, keys::RETRY, "").await?;
        s.api.wait_gone(MACHINE, old).await?;
        s.refresh_reaches(old, "Succeeded").await?;
        pool.settles_at(1).await?;
        let tally = pool.tally().await?;
        assert_eq!((tally.made.len(), &tally.deleted[1..], tally.least_ready), (2, std::slice::from_ref(old), 1));
        Ok(())
    });
}

#[test]
fn deleting_the_record_mid_refresh_rolls_back_or_finishes_and_starts_nothing() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let steps = [strategy.step_to_spare(), Step::Boot, Step::Delete, strategy.step_after_delete()];
        let stage = s.stop_before(&strategy.at(&steps)).await?;
        stage.each(async |case| s.api.delete(MACHINE_REFRESH, &case.old).await).await?;
        stage.go_on();
        stage
            .each(async |Case { step, pool, old, spare, .. }| {
                if step.can_turn_back() {
                    s.condition_reaches(MACHINE, old, "Dismissed").await?;
                    pool.is_as_it_was().await?;
                } else {
                    ensure!(pool.settles_at(1).await? == Vec::from_iter(spare.clone()), "the spare is gone");
                }
                let tally = pool.tally().await?;
                ensure!(tally.made == Vec::from_iter(spare.clone()) && tally.least_ready == 1, "{tally:?}");
                Ok(())
            })
            .await?;
        holds_for(secs(2), "no record comes back", async || Ok(s.api.list(MACHINE_REFRESH).await?.is_empty())).await
    });
}

#[test]
fn a_machine_that_is_taken_off_the_pools_list_just_before_its_delete_stays() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        s.choose(strategy).await?;
        let pool = s.pool_of(2).await?;
        let (spared, meant) = (&pool.originals[0], &pool.originals[1]);
        // With workloads to look at, a pause between two steps could hide the fault.
        let controller = s.controller().flag("--workload-access=false").start().await?;
        let mut delete = s.proxy.inject(Step::Delete.of(&pool, spared), Fault::Stall);
        s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH, spared).await?;
        delete.sprung().await?;
        controller.kill();
        delete.release();

        s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH, meant).await?;
        controller.restart().await?;
        s.refresh_reaches(spared, "Cancelled").await?;
        s.refresh_reaches(meant, "Succeeded").await?;
        assert!(pool.settles_at(2).await?.contains(spared));
        Ok(())
    });
}
