//! The annotation on a MachineDeployment, in each of its forms.

use bed::prelude::*;
use futures::future::try_join_all;
use jiff::Timestamp;

async fn annotate(s: &Scenario, pool: &Pool, value: &str) -> Result<()> {
    s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH, value).await.map(drop)
}

async fn starts_nothing(pool: &Pool) -> Result<()> {
    holds_for(secs(3), &format!("nothing starts in {}", pool.name), async || Ok(!pool.has_work_in_flight().await?))
        .await
}

#[test]
fn the_whole_pool_is_replaced_once_however_often_the_annotation_is_applied() {
    scenario(async |s| {
        let cluster = s.cluster("prod").create().await?;
        let controller = s.start_controller().await?;
        let replace = async |(name, replicas, value): (&str, usize, &'static str)| {
            let pool = cluster.pool(name).of(replicas).create().await?;
            annotate(s, &pool, value).await?;
            pool.replaces(&Vec::from_iter(&pool.originals)).await?;
            s.condition_reaches(MACHINE_DEPLOYMENT, name, "Refreshed").await?;
            assert_eq!(s.api.get(MACHINE_REFRESH, &pool.originals[0]).await?["status"]["trigger"], "WholePool");
            anyhow::Ok((pool, value))
        };
        let pools = try_join_all([("all", 2, "all"), ("true", 1, "true"), ("empty", 1, "")].map(replace)).await?;

        // Neither the controller's memory nor the records, which expire, may be what holds it back.
        controller.kill();
        s.api.kubectl(&["delete", "machinerefreshes", "--all"]).await?;
        controller.restart().await?;
        let reapply = async |(pool, value): &(Pool, &str)| {
            assert_eq!(pool.deployment().await?.annotation(keys::REFRESH), Some(*value));
            let metadata = json!({"name": pool.name, "annotations": {keys::REFRESH: value}});
            s.api.apply("gitops", json!({"kind": "MachineDeployment", "metadata": metadata})).await?;
            starts_nothing(pool).await?;
            assert_eq!(pool.tally().await?.made.len(), pool.originals.len());

            s.api.unannotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH).await?;
            s.api.wait_gone(POOL_REFRESH, &pool.name).await
        };
        try_join_all(pools.iter().map(reapply)).await?;
        assert_eq!(s.api.list(MACHINE_REFRESH).await?, []);
        Ok(())
    });
}

#[test]
fn names_of_machines_and_nodes_mean_just_those_and_an_unknown_one_is_reported() {
    scenario(async |s| {
        let pool = s.pool_of(3).await?;
        let (by_name, by_node) = (&pool.originals[1], &pool.originals[2]);
        s.start_controller().await?;

        annotate(s, &pool, "no-such-machine").await?;
        let condition = s.condition_reaches(MACHINE_DEPLOYMENT, &pool.name, "NameNotFound").await?;
        assert!(condition["status"] == "False" && condition.text("/message").contains("no-such-machine"));
        assert_eq!(s.api.list(MACHINE_REFRESH).await?, []);

        annotate(s, &pool, &format!("machine/{by_name},\n {}", s.node_of(by_node).await?)).await?;
        pool.replaces(&[by_name, by_node]).await?;
        assert_eq!(s.api.get(MACHINE_REFRESH, by_node).await?["status"]["trigger"], "DeploymentAnnotation");
        s.condition_reaches(MACHINE_DEPLOYMENT, &pool.name, "Refreshed").await.map(drop)
    });
}

#[test]
fn a_time_means_the_machines_made_before_it_and_starts_no_earlier() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        s.start_controller().await?;
        let time_at = |object: &Object, pointer| object.text(pointer).parse::<Timestamp>();

        annotate(s, &pool, &(Timestamp::now() + secs(3600)).to_string()).await?;
        s.condition_reaches(MACHINE_DEPLOYMENT, &pool.name, "Scheduled").await?;
        assert_eq!(s.api.list(MACHINE_REFRESH).await?, []);

        // Creation times are in whole seconds.
        let soon = Timestamp::from_second(Timestamp::now().as_second() + 4)?;
        annotate(s, &pool, &soon.to_string()).await?;
        let new = pool.replaces(&[old]).await?.made.remove(0);
        assert!(time_at(&s.api.get(MACHINE, &new).await?, "/metadata/creationTimestamp")? >= soon);

        annotate(s, &pool, &(soon - secs(1)).to_string()).await?;
        starts_nothing(&pool).await?;
        pool.replaces(&[old]).await.map(drop)
    });
}
