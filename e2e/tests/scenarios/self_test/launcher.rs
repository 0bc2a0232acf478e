//! The launcher's hold on the real controller.

use bed::prelude::*;

#[test]
fn a_controller_is_killed_at_a_chosen_write_and_restarted() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let controller = s.start_controller().await?;
        let old = &pool.originals[0];

        let trap = s.proxy.inject(Match::verb("delete").of(MACHINE), Fault::HoldReply);
        s.flag(old).await?;
        let last = controller.kill_at(trap).await?;
        assert!(last.landed() && last.name == *old && controller.exit_status().is_some(), "{last}");

        controller.restart().await?;
        s.refresh_reaches(old, "Succeeded").await.map(drop)
    });
}

#[test]
fn a_leader_is_frozen_thawed_and_terminated() {
    scenario(async |s| {
        let controller = s.controller().with_leader_election().start().await?;
        let renewed_at =
            async || anyhow::Ok(s.api.list(LEASE).await?.pop().context("no Lease")?["spec"]["renewTime"].clone());
        until("it holds the Lease", async || renewed_at().await.map(|_| true)).await?;

        controller.freeze()?;
        assert!(tokio::time::timeout(secs(1), controller.probe("/healthz")).await.is_err());
        let before = renewed_at().await?;
        controller.thaw()?;
        until("it renews", async || Ok(renewed_at().await? != before)).await?;
        assert!(controller.terminate().await?.success());
        Ok(())
    });
}
