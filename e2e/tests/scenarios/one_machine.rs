//! The main job: one flagged Machine is replaced, new before old.

use bed::prelude::*;

#[test]
fn one_machine_of_three_is_replaced_and_three_stay_ready() {
    scenario(async |s| {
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
