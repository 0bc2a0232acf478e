//! The pool's owner changes it during a refresh, and wins.

use bed::Case;
use bed::prelude::*;
use futures::future::try_join_all;

#[test]
fn a_scale_up_mid_refresh_keeps_the_spare() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_before(&strategy.mid_refresh()).await?;
        stage.each(async |case| case.pool.scale(2).await).await?;
        stage.go_on();
        stage
            .each(async |Case { pool, old, .. }| {
                let attempts = s.refresh_reaches(old, "Succeeded").await?.count("/status/attempts");
                pool.settles_at(2).await?;
                let tally = pool.tally().await?;
                let wasted_none = tally.made.len() == 2 && tally.deleted == [old.as_str()];
                ensure!(wasted_none && tally.least_ready == 1 && attempts == 1, "attempt {attempts}: {tally:?}");
                Ok(())
            })
            .await
    });
}

#[test]
fn a_scale_down_mid_refresh_ends_at_the_owners_count() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_pools_before(2, &strategy.mid_refresh()).await?;
        stage.each(async |case| case.pool.scale(1).await).await?;
        stage.go_on();
        stage
            .each(async |Case { pool, old, .. }| {
                s.refresh_reaches(old, "Succeeded").await?;
                pool.settles_at(1).await?;
                let tally = pool.tally().await?;
                ensure!(tally.deleted.contains(old) && tally.least_ready == 1, "{tally:?}");
                Ok(())
            })
            .await
    });
}

#[test]
fn a_rollout_at_each_step_completes() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_before(&strategy.at_each(..)).await?;
        stage.each(async |case| case.pool.roll_out().await).await?;
        stage.go_on();
        stage
            .each(async |Case { pool, old, spare, .. }| {
                for outdated in pool.originals.iter().chain(spare) {
                    s.api.wait_gone(MACHINE, outdated).await?;
                }
                s.refresh_reaches(old, "Succeeded").await?;
                pool.settles_at(1).await?;
                let tally = pool.tally().await?;
                // Detach does not give way, so its set may make a spare before the rollout has lowered it.
                let spares = if strategy == Strategy::Detach { 0..=1 } else { spare.iter().len()..=spare.iter().len() };
                ensure!(spares.contains(&(tally.made.len() - 1)) && tally.least_ready == 1, "{tally:?}");
                Ok(())
            })
            .await
    });
}

#[test]
fn no_change_of_the_owners_waits_for_a_spare_that_never_boots() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        // Cluster API refuses to upgrade a Cluster whose kubelets report another version than their Machines.
        s.cloud.use_upstream_kubelets();
        let (plain, classy) =
            tokio::try_join!(s.cluster("plain").create(), s.cluster("classy").from_a_cluster_class().create())?;
        let (up, down, template, upgrade) = tokio::try_join!(
            plain.pool("up").create(),
            plain.pool("down").of(2).create(),
            plain.pool("template").create(),
            classy.pool("upgrade").create(),
        )?;
        s.choose(strategy).await?;
        s.start_controller().await?;
        s.cloud.hold_boots();
        for pool in [&up, &down, &template, &upgrade] {
            s.flag(&pool.originals[0]).await?;
            s.refresh_waits_on(&pool.originals[0], "WaitingForReplacement").await?;
        }

        let changed = Instant::now();
        s.promises.allow(Allow::Rollout(upgrade.name.clone()));
        s.api.patch(CLUSTER, "classy", json!({"spec": {"topology": {"version": "v1.34.4"}}})).await?;
        tokio::try_join!(up.scale(3), down.scale(1), template.roll_out())?;
        let takes_effect = async |(pool, has): (&Pool, fn(&[Object]) -> bool)| {
            until(&format!("{} has changed", pool.name), async || Ok(has(&pool.machine_sets().await?))).await?;
            println!("{} changed after {:.1?}", pool.name, changed.elapsed());
            anyhow::Ok(())
        };
        try_join_all([
            takes_effect((&up, |sets| sets[0].count("/spec/replicas") == 3)),
            takes_effect((&down, |sets| sets[0].count("/spec/replicas") == 1)),
            takes_effect((&template, |sets| sets.len() == 2)),
            takes_effect((&upgrade, |sets| sets.len() == 2)),
        ])
        .await?;

        s.cloud.release_boots();
        for (pool, replicas) in [(&up, 3), (&down, 1), (&template, 1), (&upgrade, 1)] {
            s.refresh_reaches(&pool.originals[0], "Succeeded").await?;
            pool.settles_at(replicas).await?;
        }
        assert_eq!(upgrade.machines().await?[0]["spec"]["version"], "v1.34.4");
        Ok(())
    });
}

#[test]
fn gitops_applying_the_same_deployment_mid_surge_causes_no_churn() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_before(&strategy.at(&[Step::Boot, Step::Delete])).await?;
        stage
            .each(async |Case { pool, .. }| {
                let spec = &pool.deployment().await?["spec"];
                let manifest = json!({"kind": "MachineDeployment", "metadata": {"name": pool.name}, "spec": spec});
                s.api.apply("gitops", manifest).await.map(drop)
            })
            .await?;
        stage.go_on();
        stage.all_end_cleanly().await
    });
}

#[test]
fn deleting_the_pool_or_the_cluster_mid_refresh_releases_everything() {
    let cases = Strategy::BOTH.map(|strategy| [(strategy, "pool"), (strategy, "cluster")]).concat();
    scenario_for_each(cases, async |s, (strategy, what)| {
        let stage = s.stop_before(&strategy.mid_refresh()).await?;
        match what {
            "pool" => stage.each(async |case| s.api.delete(MACHINE_DEPLOYMENT, &case.pool.name).await).await?,
            _ => stage.cluster.delete().await?,
        }
        stage.go_on();
        stage.each(async |case| s.api.wait_gone(MACHINE_DEPLOYMENT, &case.pool.name).await).await?;
        until("every Machine is gone", async || Ok(s.api.list(MACHINE).await?.is_empty())).await?;
        if what == "pool" {
            return stage.each(async |case| s.refresh_reaches(&case.old, "Succeeded").await.map(drop)).await;
        }
        // Cluster API leaves the Nodes to go with their API server, which on the bed lives on.
        for node in stage.cluster.nodes().await? {
            stage.cluster.workload.delete(NODE, node.name()).await?;
        }
        until("the records are gone too", async || Ok(s.api.list(MACHINE_REFRESH).await?.is_empty())).await
    });
}
