//! The controller, or what it depends on, dies and comes back.

use bed::controller::Controller;
use bed::prelude::*;

/// Lets each life of the controller land one write, until `end` comes. Returns the number of lives.
async fn crash_after_each_write<T>(
    s: &Scenario,
    controller: &Controller,
    end: impl Future<Output = Result<T>>,
) -> Result<usize> {
    let mut end = Box::pin(end);
    let mut lives = 0;
    loop {
        let mut first = s.proxy.inject(Match::write(), Fault::HoldReply);
        let _others = s.proxy.inject(Match::write().always(), Fault::Hang);
        controller.restart().await?;
        lives += 1;
        let has_ended = tokio::select! {
            write = first.sprung() => write.map(|_| false)?,
            ended = &mut end => ended.map(|_| true)?,
        };
        controller.kill();
        if has_ended {
            return Ok(lives);
        }
    }
}

#[test]
fn a_crash_after_each_write_of_a_refresh_changes_nothing() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        s.choose(strategy).await?;
        let pool = s.pool_of(2).await?;
        let old = &pool.originals[1];
        let controller = s.start_controller().await?;
        controller.kill();
        s.flag(old).await?;

        let lives = crash_after_each_write(s, &controller, s.refresh_reaches(old, "Succeeded")).await?;
        assert!(lives > strategy.writes().len(), "only {lives} writes");
        controller.restart().await?;
        pool.replaces(&[old]).await.map(drop)
    });
}

#[test]
fn a_crash_after_each_write_of_a_rollback_changes_nothing() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        s.choose(strategy).await?;
        let pool = s.pool_of(2).await?;
        let old = &pool.originals[1];
        let controller = s.controller().flag("--provision-timeout=5s").flag("--attempts=2").start().await?;
        controller.kill();
        s.cloud.never_boot_in(&pool.name);
        s.flag(old).await?;

        let mut lives = 0;
        for spares in [1, 2] {
            let is_made = until("another spare is made", async || Ok(s.cloud.vms().len() == 2 + spares));
            lives += crash_after_each_write(s, &controller, is_made).await?;
        }
        lives += crash_after_each_write(s, &controller, s.refresh_reaches(old, "Failed")).await?;
        assert_eq!(s.api.get(MACHINE_REFRESH, old).await?.count("/status/attempts"), 2);
        assert!(lives > 2 * strategy.writes().len(), "only {lives} writes");
        controller.restart().await?;
        assert_eq!(pool.is_as_it_was().await?.made.len(), 2, "one spare for each attempt");
        Ok(())
    });
}

#[test]
fn a_refresh_goes_on_with_every_status_of_ours_wiped() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_before(&strategy.mid_refresh()).await?;
        stage.controller.kill();
        let wipe_condition = async |kind, name: &str| {
            until("our condition is gone", async || {
                let Some(object) = s.api.find(kind, name).await? else { return Ok(true) };
                let others = object.items("/status/conditions").iter().filter(|one| one["type"] != "Refreshing");
                let patch = json!({
                    "metadata": {"resourceVersion": object.revision().to_string()},
                    "status": {"conditions": Vec::from_iter(others)},
                });
                s.api.patch(kind, &format!("{name}/status"), patch).await.map(|_| true)
            })
            .await
        };
        stage
            .each(async |case| {
                s.api.patch_status(MACHINE_REFRESH, &case.old, Value::Null).await?;
                wipe_condition(MACHINE, &case.old).await?;
                wipe_condition(MACHINE_DEPLOYMENT, &case.pool.name).await
            })
            .await?;
        stage.go_on();
        stage.controller.restart().await?;
        stage.all_end_cleanly().await
    });
}

#[test]
fn restarting_the_api_server_and_the_manager_mid_refresh_changes_nothing() {
    private_scenario(async |s| {
        let stage = s.stop_before(&Strategy::BOTH.map(Strategy::mid_refresh).concat()).await?;
        let management = s.management();
        management.manager.process.kill();
        stage.go_on();
        // An API server forbids everything until it has read its roles.
        s.promises.allow(Allow::Forbidden);
        management.server.restart().await?;
        let ready_at = Instant::now();
        management.manager.restart().await?;

        stage.each(async |case| case.pool.swaps(&[&case.old]).await.map(drop)).await?;
        ensure!(
            !s.proxy.requests().iter().any(|it| it.at > ready_at && it.code == Some(403)),
            "a permission is missing"
        );
        assert_eq!(stage.controller.exit_status(), None);
        Ok(())
    });
}
