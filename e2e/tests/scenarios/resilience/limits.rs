//! Tenants whose API servers send without end, or whose objects are huge.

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
            let is_free = |pool: &Object| pool.annotation(keys::CLAIM).is_none();
            s.api.wait(MACHINE_DEPLOYMENT, &pool.name, "is released", is_free).await?;
            // A spare that has a Node stays until its pods and volumes can be read.
            trap.release();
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

/// A bed of its own, since it changes a CRD.
#[test]
fn endless_nodes_text_for_a_list_and_huge_records_each_get_a_short_message_within_256_mib() {
    bed::heavy_scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let (old, relay) = (&pool.originals[0], &pool.cluster.relay);
        store_huge_records(s, old).await?;
        let controller = s.controller().spawn().await?;
        controller.cap_memory(256).await?;

        let bears_all_three = async {
            let refused = s.refresh_reaches("huge-0", "Failed").await?;
            ensure!(refused.message().contains("spec.avoid") && refused.message().contains("16 KiB"));
            s.refresh_reaches("huge-29", "Failed").await?;

            let node = json!({"metadata": {"name": "n".repeat(80_000), "labels": {"host": "esx-7"}}});
            let page = json!({"metadata": {"continue": "more"}, "items": vec![node; 100]});
            let endless = relay.inject(Match::verb("list").of(NODE).always(), Fault::Answer(page.to_string().leak()));
            let targets = json!({"namespaces": [s.namespace()], "nodeSelector": {"matchLabels": {"host": "esx-7"}}});
            let campaign = json!({"kind": "RefreshCampaign", "metadata": {"name": "c"}, "spec": {"targets": targets}});
            s.api.create(campaign).await?;
            until("it has been sent 320 MB of Nodes", async || Ok(endless.struck().len() > 40)).await?;
            endless.release();
            s.api.wait(CAMPAIGN, "c", "has no target", |it| it.reason("Succeeded") == "NoTargets").await?;

            let text = json!({"metadata": {}, "items": "x".repeat(5_000_000)});
            let _text = relay.inject(Match::verb("list").always(), Fault::Answer(text.to_string().leak()));
            s.request("plain", old).await?;
            ensure!(s.refresh_waits_on("plain", "WorkloadUnreachable").await?.message().len() < 1000);
            s.cancel("plain").await?;
            s.refresh_reaches("plain", "Cancelled").await?;
            ensure!(controller.log().lines().all(|line| line.len() < 2000));
            Ok(())
        };
        tokio::select! {
            ended = bears_all_three => ended,
            Ok(status) = controller.exited() => anyhow::bail!("the controller ended ({status}): {}", controller.log_tail(3)),
        }
    });
}

/// 30 records with 1.2 MB of `avoid` each. The CRD refuses them, so they are stored as under one that had no limit.
async fn store_huge_records(s: &Scenario, machine: &str) -> Result<()> {
    let hosts = Vec::from_iter((0..20_000).map(|host| format!("{host:057}")));
    let avoid = json!({"matchExpressions": [{"key": "host", "operator": "In", "values": hosts}]});
    let create = async |number: usize| {
        let machine = if number == 0 { machine.to_owned() } else { format!("gone-{number}") };
        let (metadata, spec) =
            (json!({"name": format!("huge-{number}")}), json!({"machineName": machine, "avoid": avoid}));
        s.api.create(json!({"kind": "MachineRefresh", "metadata": metadata, "spec": spec})).await
    };
    ensure!(create(0).await.is_err_and(|error| format!("{error:#}").contains("at most 256")), "the CRD has no limit");
    let lift_limit = |crd: &mut Value| {
        let spec = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
        spec["avoid"]["properties"]["matchExpressions"]["items"]["properties"]["values"]["maxItems"] = Value::Null;
    };
    s.api.update(CRD, "machinerefreshes.refresh.cluster.x-k8s.io", lift_limit).await?;
    until("the CRD has no limit", async || Ok(create(0).await.is_ok())).await?;
    for number in 1..30 {
        create(number).await?;
    }
    Ok(())
}
