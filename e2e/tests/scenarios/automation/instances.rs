//! Instances that take a part of the fleet, or only look.

use bed::prelude::*;

use super::nothing_starts;

const WATCH_FILTER: &str = "cluster.x-k8s.io/watch-filter";

#[test]
fn an_instance_touches_only_what_its_watch_filter_selects() {
    scenario(async |s| {
        let labels = json!({"labels": {WATCH_FILTER: "blue"}});
        let (blue, other) =
            tokio::try_join!(s.cluster("blue").labelled(WATCH_FILTER, "blue").create(), s.cluster("other").create())?;
        let (ours, theirs) = tokio::try_join!(
            blue.pool("ours").patched(json!({"metadata": labels, "spec": {"template": {"metadata": labels}}})).create(),
            other.pool("theirs").create(),
        )?;
        s.controller().flag("--watch-filter=blue").start().await?;

        tokio::try_join!(s.flag(&theirs.originals[0]), s.flag(&ours.originals[0]))?;
        s.refresh_reaches(&ours.originals[0], "Succeeded").await?;
        assert_eq!(s.api.list(MACHINE_REFRESH).await?.len(), 1);
        assert!(theirs.tally().await?.made.is_empty());
        s.unflag(&theirs.originals[0]).await
    });
}

#[test]
fn an_observer_says_what_it_would_do_and_writes_nothing() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let observer = s.controller().flag("--observe-only").flag("--logging-format=json").start().await?;
        let old = &pool.originals[0];

        s.flag(old).await?;
        until("it names the step", async || {
            Ok(observer.log().contains("Would pause and claim MachineDeployment md-0"))
        })
        .await?;
        let log = observer.log();
        let line: Value =
            serde_json::from_str(log.lines().find(|line| line.contains("Would report")).context("no report")?)?;
        assert_eq!([&line["cluster"], &line["pool"], &line["machine"]], ["prod", "md-0", old]);
        nothing_starts(&pool).await?;
        assert!(s.proxy.writes().is_empty());
        s.unflag(old).await
    });
}

#[test]
fn the_metrics_follow_a_refresh() {
    scenario(async |s| {
        let pool = s.pool_of(2).await?;
        let controller = s.start_controller().await?;
        let reads = async |name: &str, labels: &[&str], value: f64| {
            let name = format!("machine_refresh_{name}");
            until(&format!("{name} is {value}"), async || Ok(controller.metric(&name, labels).await? == value)).await
        };

        s.cloud.hold_boots();
        s.api.annotate(MACHINE_DEPLOYMENT, "md-0", keys::REFRESH, "all").await?;
        reads("blocked", &[r#"reason="WaitingForReplacement""#], 1.0).await?;
        reads("queue_depth", &[r#"trigger="WholePool""#], 1.0).await?;
        reads("pools_paused", &[], 1.0).await?;
        s.cloud.release_boots();

        reads("refreshes_total", &[r#"trigger="WholePool""#, r#"result="Succeeded""#], 2.0).await?;
        reads("step_duration_seconds_count", &[], 10.0).await?;
        reads("blocked", &[], 0.0).await?;
        reads("api_requests_total", &[r#"verb="delete""#, r#"code="200""#], 2.0).await?;
        assert_eq!(pool.tally().await?.made.len(), 2);
        Ok(())
    });
}
