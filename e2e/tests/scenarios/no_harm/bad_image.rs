//! An image whose Nodes join, and die soon afterwards.

use bed::prelude::*;

#[test]
fn a_whole_pool_stops_at_the_first_replacement_that_dies_and_goes_on_once_that_is_well() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let pool = s.cluster("prod").without_health_check().create().await?.pool("md-0").of(2).create().await?;
        s.choose(strategy).await?;
        s.start_controller().await?;
        s.cloud.hold_deletions();
        s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH, "all").await?;
        let first = pool.new_machine().await?;
        until("one is deleted", async || Ok(pool.tally().await?.deleted.len() == 1)).await?;
        s.cloud.hold_boots();
        s.cloud.release_deletions();
        until("a second spare boots", async || Ok(pool.tally().await?.made.len() == 2)).await?;

        s.cloud.set_health(&first, Health::NotReady)?;
        s.api.wait(MACHINE, &first, "is not ready", |machine| !machine.is("NodeReady")).await?;
        s.cloud.release_boots();
        let deleted = pool.tally().await?.deleted;
        let next = pool.originals.iter().find(|old| !deleted.contains(old)).context("none is left")?;
        let stops = |it: &Object| it.phase() == "Succeeded" || it.text("/status/waitingOn") == "ReplacementUnhealthy";
        let record = s.api.wait(MACHINE_REFRESH, next, "stops", stops).await?;
        ensure!(record.message().contains(&first), "it is {}: {}", record.phase(), record.message());
        holds_for(secs(2), "the good Machine stays", async || Ok(s.api.get(MACHINE, next).await?.is_serving())).await?;

        s.cloud.set_health(&first, Health::Healthy)?;
        s.refresh_reaches(next, "Succeeded").await?;
        pool.settles_at(2).await.map(drop)
    });
}
