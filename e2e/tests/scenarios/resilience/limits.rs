//! Workload clusters whose API servers send without end.

use bed::prelude::*;
use futures::future::try_join_all;

#[test]
fn clusters_that_send_without_end_are_unreachable_within_256_mib_while_another_is_refreshed() {
    scenario(async |s| {
        let pool_in = async |cluster: &str| s.cluster(cluster).create().await?.pool(cluster).create().await;
        let cases = [
            ("body", Match::verb("list"), Fault::EndlessBody(200), "a reply is larger than 16 MiB"),
            ("line", Match::verb("watch"), Fault::EndlessBody(200), "a watch event is larger than 4 MiB"),
            ("pages", Match::verb("list"), Fault::EndlessPages(secs(2)), "its lists took more than 30 s"),
        ];
        let (pools, sound) =
            tokio::try_join!(try_join_all(cases.iter().map(|case| pool_in(case.0))), pool_in("sound"))?;
        let controller = s.start_controller().await?;
        controller.cap_memory(256).await?;
        s.cloud.hold_boots();

        let turns_unreachable = async |(pool, (_, wanted, fault, limit)): (&Pool, &(_, Match, Fault, &str))| {
            let trap = pool.cluster.relay.inject(wanted.clone().always(), *fault);
            let old = &pool.originals[0];
            s.flag(old).await?;
            let says_so = |record: &Object| record.to_string().contains(limit);
            let record = s.api.wait(MACHINE_REFRESH, old, &format!("says '{limit}'"), says_so).await?;
            ensure!(record.to_string().contains("WorkloadUnreachable"), "{record:?}");
            if *fault == Fault::EndlessBody(200) {
                let tries = trap.struck().len();
                until("it is tried again", async || Ok(trap.struck().len() > tries)).await?;
                // Each loss is logged, so a second entry would mean that it had counted as reachable in between.
                let is_loss = |line: &&str| line.contains("workload{") && line.contains(limit);
                let is_lost_once = async || Ok(controller.log().lines().filter(is_loss).count() == 1);
                holds_for(secs(5), "it stays unreachable", is_lost_once).await?;
            }
            s.unflag(old).await?;
            s.refresh_reaches(old, "Cancelled").await.map(drop)
        };
        let is_refreshed = async {
            s.flag(&sound.originals[0]).await?;
            // The lists of "line" are sound, so its refresh starts. Its spare must not be ready before its watch fails.
            until("the watch fails", async || Ok(controller.log().contains(cases[1].3))).await?;
            s.cloud.release_boots();
            sound.replaces(&[&sound.originals[0]]).await
        };
        tokio::select! {
            ended = async { tokio::try_join!(try_join_all(pools.iter().zip(&cases).map(turns_unreachable)), is_refreshed) } => {
                ended.map(drop)
            }
            Ok(status) = controller.exited() => anyhow::bail!("the controller ended ({status}): {}", controller.log_tail(3)),
        }
    });
}
