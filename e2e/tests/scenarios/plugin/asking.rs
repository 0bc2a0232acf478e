//! `machine`, `node`, `pool`, `status` and `cancel`.

use super::*;

const WATCH_FILTER: &str = "cluster.x-k8s.io/watch-filter";

#[test]
fn a_node_is_refreshed_by_its_name_and_followed_to_the_end() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        let node = s.node_of(old).await?;
        s.start_controller().await?;
        s.cloud.hold_boots();
        s.cloud.hold_deletions();

        let waiter = start(s, &format!("node {node} --wait --reason=bad\x1b[2JNIC"))?;
        let new = pool.new_machine().await?;
        s.refresh_says(old, &new).await?;
        let second = refresh(s, &format!("machine {old} --reason=slow")).await?;
        assert_says(&second, &["has a refresh already, which is Surging"]);
        let timeline = refresh(s, &format!("status {node}")).await?;
        assert_says(
            &timeline,
            &["Surging", r"slow; bad\u{1b}[2JNIC", "done", "Wait for its turn", "now", &new, "ahead"],
        );

        s.cloud.release_boots();
        s.refresh_reaches(old, "Retiring").await?;
        assert_says(&exits(s, 3, &format!("cancel {old}")).await?, &["Too late to cancel"]);
        s.cloud.release_deletions();
        assert_eq!(waiter.exited().await?.code(), Some(0), "{}", waiter.log());
        assert_says(&waiter.log(), &["Asked to refresh", &node, "Surging", "Retiring", "Succeeded Refreshed"]);
        assert!(!waiter.log().contains(['\x1b', '\r']), "a pipe gets plain lines");

        let timeline = refresh(s, &format!("status {old}")).await?;
        assert_says(
            &timeline,
            &["done", "done", &new, "done", "Move the pods", "done", "done", "Delete", "Succeeded after"],
        );
        assert_says(&refresh(s, "status -A -o wide").await?, &["NAMESPACE", "MESSAGE", s.namespace(), old, &new]);
        assert_says(&refresh(s, "status -o yaml").await?, &["kind: List"]);
        assert_eq!(json_of(s, &format!("status {old}")).await?["status"]["replacement"], new);
        assert_says(&exits(s, 1, &format!("retry {old}")).await?, &["has succeeded"]);
        assert_eq!(pool.tally().await?.made, [new]);
        Ok(())
    });
}

#[test]
fn a_pool_is_refreshed_once_however_often_it_is_asked_meanwhile() {
    scenario(async |s| {
        let pool = s.pool_of(2).await?;
        s.start_controller().await?;
        s.cloud.hold_boots();

        assert_says(&refresh(s, "pool md-0 --reason=CVE").await?, &["2 Machines"]);
        let asked = pool.deployment().await?;
        assert_says(asked.annotation("kubernetes.io/change-cause").unwrap_or_default(), &["CVE"]);
        pool.new_machine().await?;
        for machine in &pool.originals {
            let has_both = |it: &Object| it["spec"]["reason"] == "CVE" && it["spec"]["requestedBy"].is_string();
            s.api.wait(MACHINE_REFRESH, machine, "says who and why", has_both).await?;
        }
        let waiter = start(s, "pool md-0 --wait")?;
        until_it_prints(&waiter, "Surging").await?;
        assert_says(&waiter.log(), &["being refreshed already"]);
        assert_eq!(pool.deployment().await?.annotation(keys::REFRESH), asked.annotation(keys::REFRESH));
        assert_says(&refresh(s, "status pool/md-0").await?, &["QUEUE", "Surging", "Pending", "Queued", " 1 "]);

        s.cloud.release_boots();
        assert_eq!(waiter.exited().await?.code(), Some(0), "{}", waiter.log());
        assert_says(&waiter.log(), &["2 refreshes have ended: 2 succeeded."]);
        assert_eq!(pool.tally().await?.made.len(), 2);
        Ok(())
    });
}

#[test]
fn a_pool_that_was_cancelled_can_be_asked_again_and_a_name_passes_its_window() {
    scenario(async |s| {
        let pool = s.pool_of(2).await?;
        let (hurried, other) = (&pool.originals[0], &pool.originals[1]);
        create_policy(s, "nightly", closed_window()).await?;
        s.start_controller().await?;
        let until_held = async || {
            for machine in &pool.originals {
                s.refresh_says(machine, "No maintenance window").await?;
            }
            anyhow::Ok(())
        };

        refresh(s, "pool md-0").await?;
        until_held().await?;
        assert_says(&refresh(s, "cancel pool/md-0 --wait").await?, &["Removed the request", "2 cancelled"]);
        assert_eq!(pool.deployment().await?.annotation(keys::REFRESH), None);

        let waiter = start(s, "pool md-0 --wait")?;
        until_held().await?;
        bind(s, "machine-refresh-on-call").await?;
        let by_name = refresh(s, &format!("machine {hurried} --wait --reason=NIC --as=on-call")).await?;
        assert_says(&by_name, &["asked for by name", "Succeeded"]);
        let spec = s.api.get(MACHINE_REFRESH, hurried).await?["spec"].clone();
        assert_eq!((&spec["reason"], &spec["requestedBy"]), (&json!("NIC"), &json!("on-call")));
        assert_says(
            &s.api.kubectl(&["describe", "machinerefresh", hurried, "--as=on-call"]).await?,
            &["Events", "NIC"],
        );
        assert!(!may(s, "patch refreshpolicies").await? && !may(s, "patch machines").await?);
        assert_eq!(waiter.exit_status(), None, "the endings of the first request do not count: {}", waiter.log());
        refresh(s, &format!("cancel {other}")).await?;
        assert_eq!(waiter.exited().await?.code(), Some(3));
        assert_says(&waiter.log(), &["1 succeeded, 1 cancelled."]);
        Ok(())
    });
}

#[test]
fn a_selector_asks_for_its_machines_and_their_records_keep_the_watch_filter() {
    scenario(async |s| {
        let pool = s.pool_of(2).await?;
        let chosen = &pool.originals[1];
        s.api.patch(MACHINE, chosen, json!({"metadata": {"labels": {"rack": "7", WATCH_FILTER: "east"}}})).await?;

        assert_says(&exits(s, 1, "machine -l rack=8").await?, &["no Machine", "matches"]);
        pool.cluster
            .workload
            .patch(NODE, &s.node_of(chosen).await?, json!({"metadata": {"labels": {"host": "a"}}}))
            .await?;
        let by_node = json_of(s, "node -l host=a --dry-run").await?;
        assert_eq!((&by_node[0]["machines"][0]["machine"], &by_node[0]["machines"][1]), (&json!(chosen), &Value::Null));
        let asked = json_of(s, "machine -l rack=7").await?;
        assert_eq!(asked["items"][0]["spec"]["machineName"], *chosen);
        let records = s.api.list(MACHINE_REFRESH).await?;
        assert_eq!(
            Vec::from_iter(records.iter().map(|r| (r.name(), r.label(WATCH_FILTER)))),
            [(&**chosen, Some("east"))]
        );

        refresh(s, &format!("cancel -l {WATCH_FILTER}=east")).await?;
        assert_eq!(s.api.get(MACHINE_REFRESH, chosen).await?["spec"]["cancel"], true);
        s.api.delete(MACHINE_REFRESH, chosen).await
    });
}
