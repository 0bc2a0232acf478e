//! `guardDeletes`.

use super::*;

async fn until_guarded(s: &Scenario, machine: &str) -> Result<()> {
    s.api.wait(MACHINE, machine, "has the guard", |it| it.annotation(keys::GUARD_HOOK).is_some()).await.map(drop)
}

#[test]
fn a_plain_delete_drains_nothing_until_its_replacement_is_usable_and_a_scale_down_is_not_delayed() {
    scenario(async |s| {
        let [turn_on, delete, scale_down] = recipe("Make a plain delete safe")?;
        let pool = s.pool_of(2).await?;
        let old = &pool.originals[0];
        let (node, shell) = (s.node_of(old).await?, shell_for(s, &pool, old).await?);
        s.start_controller().await?;
        shell.run(&turn_on).await?;

        s.cloud.hold_boots();
        shell.run(&delete).await?;
        let new = pool.new_machine().await?;
        s.refresh_waits_on(old, "WaitingForReplacement").await?;
        holds_for(secs(3), "its drain has not begun", async || Ok(!is_cordoned(&pool, &node).await?)).await?;
        s.cloud.release_boots();
        pool.swaps(&[old]).await?;
        let record = s.api.get(MACHINE_REFRESH, old).await?;
        assert_eq!((record.text("/status/trigger"), record.text("/status/replacement")), ("GuardedDelete", &*new));

        // No VM boots, so a Machine that waited for one would outlast the test.
        until_guarded(s, &new).await?;
        s.cloud.hold_boots();
        shell.run(&scale_down).await?;
        pool.settles_at(1).await?;
        assert_eq!((pool.tally().await?.made, s.api.list(MACHINE_REFRESH).await?.len()), (vec![new], 1));
        Ok(())
    });
}

#[test]
fn a_rollout_and_a_remediation_pass_the_guard_at_once_and_release_removes_it() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        s.policy(json!({"guardDeletes": true})).await?;
        let controller = s.start_controller().await?;
        let first = &pool.originals[0];
        until_guarded(s, first).await?;

        pool.roll_out().await?;
        s.api.wait_gone(MACHINE, first).await?;
        let second = pool.settles_at(1).await?.remove(0);
        until_guarded(s, &second).await?;

        s.cloud.hold_boots();
        s.api.annotate(MACHINE, &second, keys::REMEDIATE_MACHINE, "").await?;
        s.api.wait_gone(MACHINE, &second).await?;
        s.cloud.release_boots();
        let third = pool.settles_at(1).await?.remove(0);
        assert_eq!((pool.tally().await?.made.len(), s.api.list(MACHINE_REFRESH).await?), (2, vec![]));

        until_guarded(s, &third).await?;
        s.cloud.hold_boots();
        pool.delete_machine(&third).await?;
        let fourth = pool.new_machine().await?;
        until_guarded(s, &fourth).await?;
        controller.kill();
        release(s).await?;
        s.api.wait_gone(MACHINE, &third).await?;
        assert_eq!(s.api.get(MACHINE, &fourth).await?.annotation(keys::GUARD_HOOK), None);
        s.cloud.release_boots();
        assert_eq!(pool.settles_at(1).await?, [fourth]);
        controller.restart().await
    });
}

#[test]
fn the_watcher_judges_a_guarded_delete_when_its_guard_goes() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        s.api.annotate(MACHINE, old, keys::GUARD_HOOK, "").await?;
        s.api.delete(MACHINE, old).await?;
        assert_eq!(s.promises.violations().await?, []);

        s.api.unannotate(MACHINE, old, keys::GUARD_HOOK).await?;
        let violations = s.promises.violations().await?;
        assert!(violations.iter().any(|violation| violation.promise == 1), "{violations:?}");
        s.promises.expect_broken(violations);
        Ok(())
    });
}
