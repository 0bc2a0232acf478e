//! The main job: one flagged Machine is replaced, new before old.

use bed::prelude::*;

#[test]
fn one_machine_of_three_is_replaced_and_three_stay_ready() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        s.choose(strategy).await?;
        let pool = s.pool_of(3).await?;
        let old = &pool.originals[1];
        let old_node = s.node_of(old).await?;
        let web = pool.cluster.deployment("web").preferring(&old_node).create().await?;
        s.start_controller().await?;

        s.cloud.hold_boots();
        s.api.kubectl(&["annotate", "machine", old, "cluster.x-k8s.io/refresh=bad NIC"]).await?;
        let new = pool.new_machine().await?;
        s.refresh_reaches(old, "Surging").await?;
        holds_for(secs(2), "the old Machine serves", async || Ok(s.api.get(MACHINE, old).await?.is_serving())).await?;

        s.cloud.release_boots();
        let record = format!("machinerefresh/{old}");
        s.api.kubectl(&["wait", "--for=condition=Succeeded", &record, "--timeout=100s"]).await?;
        pool.settles_at(3).await?;
        web.runs_away_from(&old_node).await?;

        let tally = pool.tally().await?;
        assert_eq!((tally.made, tally.deleted, tally.least_ready), (vec![new], vec![old.clone()], 3));
        Ok(())
    });
}

#[test]
fn a_pool_of_one_is_never_empty() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        s.start_controller().await?;
        s.flag(&pool.originals[0]).await?;
        pool.replaces(&[&pool.originals[0]]).await?;
        assert_eq!(s.api.get(MACHINE_REFRESH, &pool.originals[0]).await?["status"]["strategy"], "Surge");
        Ok(())
    });
}

#[test]
fn a_cluster_class_with_fixed_replicas_makes_one_machine_and_deletes_one() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        s.choose(strategy).await?;
        let pool = s.cluster("prod").from_a_cluster_class().create().await?.pool("md-0").of(3).create().await?;
        s.start_controller().await?;
        s.flag(&pool.originals[1]).await?;
        pool.replaces(&[&pool.originals[1]]).await.map(drop)
    });
}

#[test]
fn siblings_that_carry_delete_machine_stay_and_keep_their_mark() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        s.choose(strategy).await?;
        let pool = s.pool_of(3).await?;
        // One on each side, so that no order by name picks the flagged Machine by chance.
        let (old, siblings) = (&pool.originals[1], [&pool.originals[0], &pool.originals[2]]);
        for sibling in siblings {
            s.api.annotate(MACHINE, sibling, keys::DELETE_MACHINE, "yes").await?;
        }
        s.start_controller().await?;
        s.flag(old).await?;

        pool.replaces(&[old]).await?;
        for sibling in siblings {
            assert_eq!(s.api.get(MACHINE, sibling).await?.annotation(keys::DELETE_MACHINE), Some("yes"));
        }
        Ok(())
    });
}

#[test]
fn requests_in_one_pool_queue_while_another_pool_runs_beside_them() {
    scenario(async |s| {
        let cluster = s.cluster("prod").create().await?;
        let (busy, other) = tokio::try_join!(cluster.pool("busy").of(2).create(), cluster.pool("other").create())?;
        let (first, second, beside) = (&busy.originals[1], &busy.originals[0], &other.originals[0]);
        s.start_controller().await?;

        s.cloud.hold_boots();
        for machine in [first, beside] {
            s.flag(machine).await?;
            s.refresh_waits_on(machine, "WaitingForReplacement").await?;
        }
        s.flag(second).await?;
        assert_eq!(s.refresh_waits_on(second, "Queued").await?.phase(), "Pending");
        assert_eq!(busy.machines().await?.len(), 3);

        s.cloud.release_boots();
        assert_eq!(busy.replaces(&[first, second]).await?.deleted, [first.as_str(), second]);
        other.replaces(&[beside]).await.map(drop)
    });
}

#[test]
fn on_delete_pools_refresh_machines_of_the_old_set_and_of_the_new() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        s.choose(strategy).await?;
        let pool = s.cluster("prod").create().await?.pool("md-0").of(2).on_delete().create().await?;
        let (stays, old) = (&pool.originals[0], &pool.originals[1]);
        let old_set = pool.machine_set().await?;
        pool.roll_out().await?;
        until("there is a second MachineSet", async || Ok(pool.machine_sets().await?.len() == 2)).await?;
        s.start_controller().await?;

        s.flag(old).await?;
        let new = pool.replaces(&[old]).await?.made.remove(0);
        assert!(!new.starts_with(old_set.name()), "{new} has the old template");
        s.flag(&new).await?;
        pool.replaces(&[old, &new]).await?;

        s.cloud.hold_boots();
        s.flag(stays).await?;
        s.refresh_waits_on(stays, "WaitingForReplacement").await?;
        s.cancel(stays).await?;
        if strategy == Strategy::Detach {
            // The MachineDeployment has given the Machine's place to the new set.
            s.refresh_waits_on(stays, "CannotGoBack").await?;
            s.cloud.release_boots();
            until("three Machines serve", async || Ok(pool.ready_count().await? == 3)).await?;
            holds_for(secs(2), "the cancel keeps it", async || Ok(pool.ready_count().await? == 3)).await?;
            s.api.annotate(MACHINE_REFRESH, stays, keys::RETRY, "").await?;
            s.api.wait_gone(MACHINE, stays).await?;
            return pool.replaces(&[old, &new, stays]).await.map(drop);
        }
        s.refresh_reaches(stays, "Cancelled").await?;
        assert!(pool.settles_at(2).await?.contains(stays));
        assert!(pool.machine_sets().await?.iter().all(|set| set.count("/spec/replicas") == 1));
        Ok(())
    });
}
