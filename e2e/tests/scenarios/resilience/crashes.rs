//! The controller, or what it depends on, dies and comes back.

use bed::controller::Controller;
use bed::prelude::*;

/// Lets each life of the controller land one write, until `end` comes. Returns the number of lives.
async fn crash_after_each_write(
    s: &Scenario,
    controller: &Controller,
    end: impl Future<Output = Result<Object>>,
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
    scenario(async |s| {
        let pool = s.pool_of(3).await?;
        let old = &pool.originals[1];
        let controller = s.start_controller().await?;
        controller.kill();
        s.flag(old).await?;

        let lives = crash_after_each_write(s, &controller, s.refresh_reaches(old, "Succeeded")).await?;
        assert!(lives > Step::writes().len(), "only {lives} writes");
        controller.restart().await?;
        pool.replaces(&[old]).await.map(drop)
    });
}

#[test]
fn a_crash_after_each_write_of_a_rollback_changes_nothing() {
    scenario(async |s| {
        let pool = s.pool_of(3).await?;
        let old = &pool.originals[1];
        let controller = s.controller().flag("--provision-timeout=2s").flag("--attempts=2").start().await?;
        controller.kill();
        s.cloud.never_boot_in(&pool.name);
        s.flag(old).await?;

        let second_attempt = s.api.wait(MACHINE_REFRESH, old, "tries again", |it| it.count("/status/attempts") == 2);
        let lives = crash_after_each_write(s, &controller, second_attempt).await?
            + crash_after_each_write(s, &controller, s.refresh_reaches(old, "Failed")).await?;
        assert!(lives > 2 * Step::writes().len(), "only {lives} writes");
        controller.restart().await?;
        assert_eq!(pool.is_as_it_was().await?.made.len(), 2, "one spare for each attempt");
        Ok(())
    });
}

#[test]
fn a_refresh_goes_on_with_every_status_of_ours_wiped() {
    scenario(async |s| {
        let stage = s.stop_before(Step::KEY).await?;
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
        let stage = s.stop_before(Step::KEY).await?;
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
