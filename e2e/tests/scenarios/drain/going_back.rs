//! Pods that do not run elsewhere.

use bed::prelude::*;

use super::{WORKLOADS_MOVED, evicted, is_cordoned, pool_of_one, said_by};

#[derive(Clone, Copy, Debug)]
enum Need {
    LabelSetByHand,
    EightGpus,
}

#[test]
fn a_pod_that_fits_nowhere_else_keeps_its_machine_and_is_not_evicted() {
    scenario_for_each([Need::LabelSetByHand, Need::EightGpus], async |s, need| {
        s.cloud.fit_gpus(8);
        let (pool, old, node) = pool_of_one(s).await?;
        s.cloud.fit_gpus(4);
        pool.scale(2).await?;
        pool.settles_at(2).await?;
        pool.cluster.workload.patch(NODE, &node, json!({"metadata": {"labels": {"disk": "fast"}}})).await?;
        let (spec, words) = match need {
            Need::LabelSetByHand => (json!({"nodeSelector": {"disk": "fast"}}), "disk=fast"),
            Need::EightGpus => {
                let container =
                    json!({"name": "main", "image": "never-pulled", "resources": {"limits": {keys::GPU: 8}}});
                (json!({"containers": [container]}), "where the Node has 4")
            }
        };
        let pod = pool.cluster.deployment("app").with_pod_spec(spec).create().await?.pods().await?.remove(0);
        s.start_controller().await?;
        let names_both = |text: &str| {
            let text = Vec::from_iter(text.split_whitespace()).join(" ");
            text.contains(pod.name()) && text.contains(words)
        };

        let plan = s.api.kubectl(&["refresh", "machine", &old, "--dry-run"]).await?;
        ensure!(names_both(&plan), "{plan}");
        s.flag(&old).await?;
        let record = s.refresh_waits_on(&old, "PodDoesNotFit").await?;
        ensure!(names_both(record.message()), "{}", record.message());

        s.policy(json!({"paused": true})).await?;
        s.cancel(&old).await?;
        s.refresh_reaches(&old, "Cancelled").await?;
        ensure!(pool.settles_at(2).await?.contains(&old) && evicted(&pool).is_empty());
        Ok(())
    });
}

#[test]
fn an_image_that_new_nodes_cannot_pull_costs_one_replica_for_a_while_and_holds_the_pool() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let pool = s.pool_of(3).await?;
        let web = pool.cluster.deployment("web").replicas(3).one_to_a_node().create().await?;
        let endpoints = web.serve().await?;
        s.policy(json!({"strategy": strategy, "drain": {"podTimeout": "10s"}})).await?;
        let controller = s.start_controller().await?;
        s.cloud.break_pulls_of("web");
        s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH, "all").await?;

        let failed = until_some("a refresh has ended", async || {
            Ok(s.api.list(MACHINE_REFRESH).await?.into_iter().find(|it| it["status"]["endTime"].is_string()))
        })
        .await?;
        ensure!(failed.reason("Succeeded") == "PodsNotReady", "{}", failed.message());
        ensure!(
            failed.message().contains("/web-") && failed.message().contains("ImagePullBackOff"),
            "{}",
            failed.message()
        );
        for other in pool.originals.iter().filter(|it| *it != failed.name()) {
            s.api.wait(MACHINE_REFRESH, other, "is held", |it| it.message().contains(failed.name())).await?;
        }
        until("all three serve again", async || Ok(endpoints.ready() == 3)).await?;
        assert_eq!((pool.is_as_it_was().await?.made.len(), endpoints.least_ready()), (1, 2));
        assert_eq!(controller.metric("machine_refresh_drains_taken_back", &[]).await?, 1.0);
        Ok(())
    });
}

#[test]
fn a_stateful_pod_whose_image_only_the_old_node_has_runs_there_again_and_a_retry_moves_it() {
    scenario(async |s| {
        let (pool, old, node) = pool_of_one(s).await?;
        let db = pool.cluster.stateful_set("db").create().await?;
        s.policy(json!({"drain": {"podTimeout": "10s"}})).await?;
        s.start_controller().await?;
        s.cloud.break_pulls_of("db");
        s.flag(&old).await?;

        let record = s.refresh_reaches(&old, "Failed").await?;
        let pod = db.pods().await?.remove(0);
        ensure!(pod.node() == node && pod.is("Ready") && !is_cordoned(&pool, &node).await?, "{pod:?}");
        let outage = said_by(&record, WORKLOADS_MOVED);
        ensure!(outage.contains("/db had no ready pod for"), "{outage}");
        pool.is_as_it_was().await?;

        s.cloud.mend_pulls();
        s.policy(json!({})).await?;
        s.api.kubectl(&["refresh", "retry", &old, "--wait"]).await?;
        db.runs_away_from(&node).await.map(drop)
    });
}

#[test]
fn a_second_copy_that_is_never_ready_costs_no_outage() {
    scenario(async |s| {
        let (pool, old, _) = pool_of_one(s).await?;
        let web = pool.cluster.deployment("web").create().await?;
        let (first, endpoints) = (web.pods().await?.remove(0), web.serve().await?);
        s.policy(json!({"drain": {"podTimeout": "10s"}, "soleReplicasTimeout": "2s"})).await?;
        s.start_controller().await?;
        s.cloud.break_pulls_of("web");
        s.flag(&old).await?;

        assert_eq!(s.refresh_reaches(&old, "Failed").await?.reason("Succeeded"), "PodsNotReady");
        pool.is_as_it_was().await?;
        until("only the first pod is left", async || Ok(web.pods().await?.iter().map(Object::uid).eq([first.uid()])))
            .await?;
        assert_eq!(endpoints.least_ready(), 1);
        Ok(())
    });
}
