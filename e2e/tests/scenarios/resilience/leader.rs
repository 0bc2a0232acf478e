//! Two replicas, of which one acts.

use bed::prelude::*;

#[test]
fn a_frozen_leader_is_replaced_and_writes_nothing_when_it_wakes() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        s.choose(strategy).await?;
        let pool = s.pool_of(2).await?;
        let old = &pool.originals[1];
        let leader = s.controller().with_leader_election().start().await?;
        s.controller().with_leader_election().start().await?;

        // It wakes to the reply that lets it go on to the delete.
        let mut marked = s.proxy.inject(Step::Mark.of(&pool, old), Fault::HoldReply);
        s.flag(old).await?;
        marked.sprung().await?;
        leader.freeze()?;
        marked.release();
        pool.replaces(&[old]).await?;
        s.promises.verdict().await?;

        let writes = s.proxy.writes().len();
        leader.thaw()?;
        assert_eq!(leader.exited().await?.code(), Some(1));
        assert!(leader.log().contains("lost the Lease"), "{}", leader.log());
        assert_eq!(s.proxy.writes().len(), writes);
        Ok(())
    });
}

#[test]
fn sigterm_hands_over_without_waiting_for_the_lease() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        // Longer than any wait of the test, so the Lease cannot simply run out.
        let replica = || s.controller().with_leader_election().flag("--leader-elect-lease-duration=1h").start();
        let (leader, standby) = (replica().await?, replica().await?);
        s.cloud.hold_boots();
        s.flag(old).await?;
        s.refresh_waits_on(old, "WaitingForReplacement").await?;
        assert!(standby.log().contains("standing by") && !standby.log().contains("Watching"), "{}", standby.log());

        assert!(leader.terminate().await?.success());
        s.cloud.release_boots();
        pool.replaces(&[old]).await.map(drop)
    });
}

#[test]
fn a_leader_that_cannot_renew_stops_before_its_lease_runs_out() {
    scenario(async |s| {
        let leader = s.controller().with_leader_election().flag("--leader-elect-lease-duration=1h").start().await?;
        let _renewals = s.proxy.inject(Match::verb("patch").of(LEASE).always(), Fault::Hang);
        assert_eq!(leader.exited().await?.code(), Some(1));
        assert!(leader.log().contains("could not be renewed in time"), "{}", leader.log());
        Ok(())
    });
}

#[test]
fn it_is_alive_at_once_and_ready_only_with_full_caches() {
    scenario(async |s| {
        let mut machines = s.proxy.inject(Match::any().of(MACHINE).always(), Fault::Hold);
        let controller = s.controller().spawn().await?;
        machines.sprung().await?;
        controller.probe("/healthz").await?;
        holds_for(secs(1), "it is not ready", async || Ok(controller.probe("/readyz").await.is_err())).await?;
        machines.release();
        controller.until_ready().await
    });
}
