//! The way to the API server fails, or shows the past.

use bed::prelude::*;
use futures::future::try_join_all;

#[test]
fn each_fault_on_each_write_changes_nothing() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let cluster = s.cluster("prod").create().await?;
        s.policy(json!({"strategy": strategy, "budget": {"perCluster": 10}})).await?;
        s.start_controller().await?;
        let suffer = async |(name, fault): (&str, Fault)| {
            let pool = cluster.pool(name).create().await?;
            let old = &pool.originals[0];
            // A request that hangs costs its whole deadline.
            let steps =
                if fault == Fault::Hang { vec![strategy.step_to_spare(), Step::Delete] } else { strategy.writes() };
            let mut writes: Vec<Match> = steps.iter().map(|step| step.of(&pool, old)).collect();
            if fault != Fault::Hang {
                writes.push(Match::verb("create").of(MACHINE_REFRESH).containing(old));
                writes.push(Match::verb("patch").of(MACHINE_REFRESH).named(old).except_status());
                writes
                    .push(Match::verb("patch").of(MACHINE_REFRESH).named(old).containing("Refreshed").when(is_status));
            }
            let mut traps: Vec<_> = writes.into_iter().map(|write| s.proxy.inject(write, fault)).collect();
            s.flag(old).await?;
            try_join_all(traps.iter_mut().map(|trap| trap.sprung())).await.context(name.to_owned())?;
            pool.replaces(&[old]).await
        };
        let faults = [
            ("lost-reply", Fault::LoseReply),
            ("conflict", Fault::Refuse(409)),
            ("throttled", Fault::Refuse(429)),
            ("broken", Fault::Refuse(500)),
            ("unavailable", Fault::Refuse(503)),
            ("hung", Fault::Hang),
        ];
        try_join_all(faults.map(suffer)).await.map(drop)
    });
}

fn is_status(request: &bed::proxy::Request) -> bool {
    request.subresource == "status"
}

#[test]
fn an_outage_and_expired_watches_mid_refresh_change_nothing() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_before(&strategy.mid_refresh()).await?;
        s.proxy.cut();
        stage.go_on();
        holds_for(secs(3), "the controller lives", async || Ok(stage.controller.exit_status().is_none())).await?;

        let mut watch = s.proxy.inject(Match::verb("watch").of(MACHINE), Fault::HoldReply);
        s.proxy.restore();
        watch.sprung().await?;
        let mut relist = s.proxy.inject(Match::verb("watch").of(MACHINE), Fault::HoldReply);
        s.proxy.expire_watches();
        watch.release();
        relist.sprung().await?;
        relist.release();
        stage.all_end_cleanly().await
    });
}

#[test]
fn a_stale_cache_hides_neither_a_cancel_nor_a_spare_that_has_failed() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_before(&strategy.at(&[Step::Mark, Step::Delete])).await?;
        let (cancelled, let_down) = (&stage.cases[0], &stage.cases[1]);
        let spare = let_down.spare.as_deref().context("no spare")?;
        s.proxy.freeze_watches(MACHINE);
        s.proxy.freeze_watches(MACHINE_REFRESH);
        s.cancel(&cancelled.old).await?;
        s.cloud.set_health(spare, Health::NotReady)?;
        s.api.wait(MACHINE, spare, "is not ready", |machine| !machine.is_serving()).await?;

        stage.go_on();
        let both_serve = async || stage.each(async |case| serves(s, &case.old).await).await.map(|()| true);
        holds_for(secs(4), "the old Machines serve", both_serve).await?;

        s.proxy.restore();
        s.cloud.set_health(spare, Health::Healthy)?;
        s.refresh_reaches(&cancelled.old, "Cancelled").await?;
        cancelled.pool.is_as_it_was().await?;
        let_down.pool.replaces(&[&let_down.old]).await.map(drop)
    });
}

async fn serves(s: &Scenario, machine: &str) -> Result<()> {
    ensure!(s.api.get(MACHINE, machine).await?.is_serving(), "{machine} does not serve");
    Ok(())
}

#[test]
fn a_write_that_keeps_failing_is_reported_backs_off_and_delays_no_other_pool() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let cluster = s.cluster("prod").create().await?;
        let (stuck, other) = tokio::try_join!(cluster.pool("stuck").create(), cluster.pool("other").create())?;
        let old = &stuck.originals[0];
        s.choose(strategy).await?;
        s.start_controller().await?;
        let refusals = s.proxy.inject(strategy.step_to_spare().of(&stuck, old).always(), Fault::Refuse(500));
        s.flag(old).await?;
        s.flag(&other.originals[0]).await?;

        assert!(s.refresh_waits_on(old, "WriteFailed").await?.message().contains("injected by the test bed"));
        other.replaces(&[&other.originals[0]]).await?;
        until("it has tried six times", async || Ok(refusals.struck().len() >= 6)).await?;
        let tries = refusals.struck();
        assert!(tries[5].at - tries[4].at > secs(1), "it does not back off");

        refusals.release();
        stuck.replaces(&[old]).await.map(drop)
    });
}
