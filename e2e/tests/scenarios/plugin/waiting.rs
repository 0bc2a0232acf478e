//! `--wait`, `retry`, and the exit codes.

use super::*;

#[test]
fn a_retry_is_not_taken_for_ended_while_the_record_shows_the_last_failure() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        create_policy(s, "hasty", json!({"provisionTimeout": "2s", "attempts": 1})).await?;
        let controller = s.start_controller().await?;
        s.cloud.never_boot_in(&pool.name);
        assert_says(&exits(s, 3, &format!("machine {old} --wait")).await?, &["Failed AttemptsExhausted"]);
        assert_says(
            &refresh(s, &format!("status {old}")).await?,
            &["stopped", "Failed after", "kubectl refresh retry"],
        );
        assert_says(&exits(s, 3, "status --wait").await?, &[old, "Failed"]);
        assert_says(&exits(s, 3, "doctor").await?, &["warning Refreshes", old, "Gave up"]);

        controller.kill();
        s.cloud.boot_normally();
        s.api.delete(REFRESH_POLICY, "hasty").await?;
        assert_says(&exits(s, 4, &format!("retry {old} --wait --timeout=2s")).await?, &["Asked again", "timeout"]);
        let waiter = start(s, &format!("status {old} --wait"))?;
        controller.restart().await?;
        assert_eq!(waiter.exited().await?.code(), Some(0), "{}", waiter.log());
        assert!(!waiter.log().contains("Failed"), "{}", waiter.log());
        Ok(())
    });
}

#[test]
fn ctrl_c_only_stops_watching_and_cancel_keeps_the_machine() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        s.start_controller().await?;
        s.cloud.hold_boots();

        let waiter = start(s, &format!("machine {old} --wait"))?;
        until_it_prints(&waiter, "WaitingForReplacement").await?;
        waiter.signal("INT")?;
        assert_eq!(waiter.exited().await?.code(), Some(130));
        assert_says(&waiter.log(), &["the refresh goes on"]);
        let record = s.api.get(MACHINE_REFRESH, old).await?;
        assert_eq!((record.phase(), &record["spec"]["cancel"]), ("Surging", &Value::Null));

        assert_says(&refresh(s, &format!("cancel {old} --wait")).await?, &["its spare is removed", "Cancelled"]);
        assert_eq!(pool.settles_at(1).await?, pool.originals);

        let waiter = start(s, &format!("machine {old} --wait"))?;
        until_it_prints(&waiter, "WaitingForReplacement").await?;
        s.api.delete(MACHINE_REFRESH, old).await?;
        assert_eq!(waiter.exited().await?.code(), Some(3));
        assert_says(&waiter.log(), &["Asked again", "The record was deleted"]);
        Ok(())
    });
}
