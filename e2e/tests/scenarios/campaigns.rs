//! The recipes of `docs/campaigns.md`, run as typed, and what must stop a campaign.

use std::collections::BTreeSet;

use bed::plane::Prometheus;
use bed::prelude::*;

use crate::as_typed::page;
use crate::as_typed::shell::Shell;

const CAMPAIGN_GATE: &str = "gate.refresh.cluster.x-k8s.io/campaign";

fn recipe(heading: &str) -> Result<String> {
    Ok(page::shell_blocks(heading)?.concat())
}

async fn waits_on(s: &Scenario, campaign: &str, reason: &str) -> Result<Object> {
    s.api.wait(CAMPAIGN, campaign, &format!("has the reason {reason}"), |it| it.reason("Succeeded") == reason).await
}

async fn records(s: &Scenario) -> Result<Vec<Object>> {
    s.api.list_labelled(MACHINE_REFRESH, keys::CAMPAIGN).await
}

/// A bed of its own, since its controller looks after every namespace.
#[test]
fn one_command_retires_a_hypervisor() {
    private_scenario(async |s| {
        let other = s.neighbour("team-b").await?;
        let (prod, test) = tokio::try_join!(s.cluster("prod").create(), other.cluster("test").create())?;
        let pools = tokio::try_join!(
            prod.pool("web").of(3).create(),
            prod.pool("db").of(2).create(),
            test.pool("ci").of(3).create()
        )?;
        let pools = [pools.0, pools.1, pools.2];
        let bystander = &pools[0].originals[0];
        let mut on_the_host = BTreeSet::new();
        for (pool, site) in pools.iter().zip([s, s, &other]) {
            for machine in &pool.originals {
                let host = if machine == bystander { "esx-8" } else { "esx-7" };
                let label = json!({"metadata": {"labels": {keys::HOST: host}}});
                pool.cluster.workload.patch(NODE, &site.node_of(machine).await?, label).await?;
                on_the_host.extend((machine != bystander).then(|| machine.clone()));
            }
        }
        assert_eq!(on_the_host.len(), 7);
        s.controller().flag("--namespace=").start().await?;
        let (shell, command) = (Shell::on(&s.api)?, recipe("Retire a hypervisor")?);
        assert_eq!(command.matches("kubectl").count(), 1);

        let listed = shell.run(&format!("{} --dry-run", command.trim_end())).await?;
        assert!(on_the_host.iter().all(|it| listed.contains(it)) && !listed.contains(bystander), "{listed}");
        assert_eq!(s.api.list(CAMPAIGN).await?, []);

        other.cloud.place_next_on("esx-7");
        let ended = shell.run(&command).await?;
        assert!(ended.contains("Completed") && ended.contains("7 of 7 replaced"), "{ended}");

        let misplaced = pools[2].tally().await?.made[0].clone();
        let mut deleted = BTreeSet::new();
        for pool in &pools {
            pool.settles_at(pool.originals.len()).await?;
            let tally = pool.tally().await?;
            assert_eq!(tally.least_ready, pool.originals.len());
            deleted.extend(tally.deleted);
            assert!(pool.cluster.nodes().await?.iter().all(|node| node.label(keys::HOST) != Some("esx-7")));
        }
        assert_eq!(deleted, on_the_host.into_iter().chain([misplaced]).collect());
        assert!(other.api.list(EVENT).await?.iter().any(|event| event["reason"] == "AvoidedNode"));
        let record = &records(s).await?[0];
        assert!(record["spec"]["reason"] == "esx-7 is retired" && record["spec"]["cordon"] == true, "{record:?}");
        assert_eq!(record.text("/spec/requestedBy"), shell.run("kubectl auth whoami -o jsonpath={..username}").await?);
        other.promises.verdict().await
    });
}

#[test]
fn a_fix_soaks_waits_for_approval_and_stops_on_an_alert_through_a_restart_while_repairs_go_on() {
    scenario(async |s| {
        const NAME: &str = "kernel-fix";
        let cluster = s.cluster("prod").labelled("env", "prod").without_health_check().create().await?;
        let (pool, prometheus) = tokio::try_join!(cluster.pool("md-0").of(3).create(), Prometheus::start())?;
        pool.health_check().that_refreshes().create().await?;
        let controller = s.controller().flag(&format!("--prometheus-url={}", prometheus.url)).start().await?;
        let template = json!({"template": {"spec": {"image": "fixed"}}});
        s.api
            .create(json!({"kind": SIM_MACHINE_TEMPLATE.name, "metadata": {"name": "fixed"}, "spec": template}))
            .await?;
        let shell = Shell::on(&s.api)?.with("SOAK", "15s").with("POOL", &pool.name).with("TEMPLATE", "fixed");
        let follow = async |heading| shell.run(&recipe(heading)?).await;
        let with_the_fix = async || -> Result<usize> {
            Ok(s.api.list(SIM_MACHINE).await?.iter().filter(|it| it["spec"]["image"] == "fixed").count())
        };

        follow("Roll out a fix").await?;
        let soaking = waits_on(s, NAME, "Soaking").await?;
        assert_eq!((soaking.count("/status/replaced"), records(s).await?.len()), (1, 1));
        controller.restart().await?;
        let waiting = waits_on(s, NAME, "Approval").await?;
        let soak_began: jiff::Timestamp = soaking.text("/status/stageEndTime").parse()?;
        assert!(jiff::Timestamp::now().duration_since(soak_began).as_secs() >= 15);
        assert_eq!(waiting["status"]["stageEndTime"], soaking["status"]["stageEndTime"]);
        let board = follow("See where it stands").await?;
        assert!(board.contains("1 of 3 replaced") && board.contains("campaign approve kernel-fix"), "{board}");
        assert_eq!(with_the_fix().await?, 1);

        let opening = jiff::Timestamp::now().round(jiff::Unit::Minute)? + jiff::SignedDuration::from_hours(6 * 24);
        let window = json!({"schedule": opening.strftime("%M %H * * %a").to_string(), "duration": "1h"});
        s.policy(json!({"windows": [window]})).await?;
        let ends_after = |it: &Object| it.text("/status/estimatedEndTime").parse().ok().map(|end| opening <= end);
        s.api.wait(CAMPAIGN, NAME, "ends in next week's window", |it| ends_after(it) == Some(true)).await?;
        s.policy(json!({})).await?;
        s.api.wait(CAMPAIGN, NAME, "ends sooner", |it| ends_after(it) == Some(false)).await?;

        let ask = async |query: &Value| {
            s.api.patch(CAMPAIGN, NAME, json!({"spec": {"queries": [{"name": "pages", "query": query}]}})).await
        };
        ask(&json!(r#"shop_errors{store="archive"} > 0"#)).await?;
        let failed = waits_on(s, NAME, "QueryFailed").await?;
        assert!(failed.message().contains("warns") && failed.message().contains("remote_read"), "{failed:?}");
        ask(&waiting["spec"]["queries"][0]["query"]).await?;

        prometheus.set_errors(true);
        assert!(waits_on(s, NAME, "QueryFiring").await?.message().contains("ShopErrors"));
        let approved = follow("Approve the next stage").await?;
        controller.restart().await?;
        until("the new process counts it as stopped", async || {
            Ok(controller.metric("machine_refresh_campaigns", &[r#"reason="QueryFiring""#]).await? == 1.0)
        })
        .await?;
        holds_for(secs(3), "only the canary is asked for", async || Ok(records(s).await?.len() == 1)).await?;

        // No spare is usable before the pause has reached both refreshes of the second stage.
        s.cloud.hold_boots();
        prometheus.set_errors(false);
        until("a spare is on its way", async || Ok(records(s).await?.iter().any(|it| it.phase() == "Surging"))).await?;
        assert_eq!(follow("Approve the next stage").await?, approved);
        follow("Pause").await?;
        let held = until_some("two refreshes are held", async || {
            let held =
                Vec::from_iter(records(s).await?.into_iter().filter(|it| it.annotation(CAMPAIGN_GATE).is_some()));
            Ok((held.len() == 2).then_some(held))
        })
        .await?;
        s.cloud.release_boots();
        let are_held = async || {
            futures::future::try_join_all(held.iter().map(|it| s.refresh_waits_on(it.name(), "GateClosed"))).await
        };
        are_held().await?;

        // The canary's replacement is no target, and the held refresh has the pool's whole budget.
        let sick = pool.tally().await?.made.remove(0);
        s.cloud.set_health(&sick, Health::Reports("DiskPressure"))?;
        assert_eq!(s.refresh_reaches(&sick, "Succeeded").await?["status"]["trigger"], "HealthCheck");
        for record in are_held().await? {
            assert!(!s.api.get(MACHINE, record.text("/spec/machineName")).await?.is_deleting());
        }
        assert_eq!(s.api.get(CAMPAIGN, NAME).await?["status"]["waitingOn"], "Paused");
        assert_eq!(follow("See where it stands").await?.matches("GateClosed").count(), 2);

        follow("Resume").await?;
        assert!(s.api.get(CAMPAIGN, NAME).await?.is("Succeeded"));
        assert!(pool.settles_at(3).await?.iter().all(|machine| !pool.originals.contains(machine)));
        assert_eq!(with_the_fix().await?, 3);
        follow("Hand the pool back").await?;
        assert_eq!(pool.deployment().await?["spec"]["rollout"]["strategy"]["type"], "RollingUpdate");

        let ended = records(s).await?;
        shell.run("kubectl delete machinerefreshes --all").await?;
        let report: Value = serde_json::from_str(&follow("Read the report").await?)?;
        let user = shell.run("kubectl auth whoami -o jsonpath={..username}").await?;
        assert_eq!((ended.len(), report["report"].as_array().map(Vec::len)), (3, Some(3)));
        for line in report["report"].as_array().into_iter().flatten() {
            let record =
                ended.iter().find(|it| it["spec"]["machineName"] == line["machine"]).context("no such target")?;
            for field in ["replacement", "startTime"] {
                assert!(
                    line[field].is_string() && line[field] == record["status"][field],
                    "{field}: {line} {record:?}"
                );
            }
            let time = |field: &str| line[field].as_str().unwrap_or_default().parse::<jiff::Timestamp>();
            assert!(time("endTime")? > time("startTime")?, "{line}");
            assert_eq!(line["approvedBy"], json!((line["stage"] == 2).then_some(&user)), "{line}");
        }
        // The spellings without `campaign` before the verb give the same.
        assert_eq!(shell.run("kubectl refresh approve campaign/kernel-fix").await?, approved);
        assert_eq!(
            shell.run("kubectl refresh status campaign/kernel-fix").await?,
            follow("See where it stands").await?
        );
        until("each step has its Event", async || {
            let events = s.api.within("default").list(EVENT).await?;
            let has =
                |reason: &&str| events.iter().any(|it| it["involvedObject"]["name"] == NAME && it["reason"] == *reason);
            Ok(["TargetsChosen", "Soaking", "Approval", "QueryFiring", "Paused", "Completed"].iter().all(has))
        })
        .await?;
        s.api.delete(CAMPAIGN, NAME).await
    });
}

/// For the Machines of the scenario's namespace, which also gives it its name.
async fn create(s: &Scenario, mut spec: Value) -> Result<Object> {
    spec["targets"] = json!({"namespaces": [s.namespace()]});
    s.api.create(json!({"kind": "RefreshCampaign", "metadata": {"name": s.namespace()}, "spec": spec})).await
}

#[test]
fn a_campaign_whose_canary_dies_in_its_soak_stops_names_it_in_no_event_and_is_not_run_again_by_a_restore() {
    scenario(async |s| {
        let cluster = s.cluster("prod").without_health_check().create().await?;
        // In two pools, so that nothing but the campaign knows that the second should wait.
        let (first, second) = tokio::try_join!(cluster.pool("a").create(), cluster.pool("b").create())?;
        s.start_controller().await?;
        let name = s.namespace();
        create(s, json!({"reason": "a secret", "stages": [{"count": 1, "soak": "1h"}]})).await?;
        waits_on(s, name, "Soaking").await?;

        let canary = first.tally().await?.made.remove(0);
        s.cloud.set_health(&canary, Health::NotReady)?;
        s.api.wait(MACHINE, &canary, "is not ready", |it| !it.is("NodeReady")).await?;
        assert!(waits_on(s, name, "ReplacementUnhealthy").await?.message().contains(&canary));
        let edited = s.api.patch(CAMPAIGN, name, json!({"spec": {"stages": [{"count": 1}]}})).await?;
        let is_seen = |it: &Object| it.condition("Succeeded")["observedGeneration"] == edited["metadata"]["generation"];
        let held = s.api.wait(CAMPAIGN, name, "has seen its soak end", is_seen).await?;
        assert_eq!((held.reason("Succeeded"), records(s).await?.len()), ("ReplacementUnhealthy", 1));
        second.is_as_it_was().await?;

        let events = until_some("the hold has its Event", async || {
            let mut events = s.api.within("default").list(EVENT).await?;
            events.retain(|it| it["involvedObject"]["name"] == name);
            Ok(events.iter().any(|it| it["reason"] == "ReplacementUnhealthy").then_some(events))
        })
        .await?;
        for message in events.iter().map(|event| event.text("/message")) {
            assert!(!message.contains(&canary) && !message.contains("a secret"), "{message}");
        }

        s.cloud.set_health(&canary, Health::Healthy)?;
        let ended = waits_on(s, name, "Completed").await?;

        // A restore brings the annotations, with a new UID and no status.
        s.api.delete(CAMPAIGN, name).await?;
        let metadata = json!({"name": name, "annotations": ended["metadata"]["annotations"]});
        s.api.create(json!({"kind": "RefreshCampaign", "metadata": metadata, "spec": ended["spec"]})).await?;
        let restored = s.api.wait(CAMPAIGN, name, "is taken up", |it| !it.reason("Succeeded").is_empty()).await?;
        assert_eq!(restored.reason("Succeeded"), "TargetsLost");
        s.api.delete(CAMPAIGN, name).await
    });
}

#[test]
fn a_campaign_that_is_stopped_while_the_controller_is_down_deletes_nothing_at_start_up() {
    scenario_for_each(["paused", "cancel", "deleted"], async |s, how| {
        let (pool, name) = (s.pool_of(1).await?, s.namespace());
        let controller = s.start_controller().await?;
        s.cloud.hold_boots();
        create(s, json!({})).await?;
        let spare = pool.new_machine().await?;
        let record = records(s).await?.remove(0);
        controller.kill();
        s.cloud.release_boots();
        s.api.wait(MACHINE, &spare, "serves", Object::is_serving).await?;
        match how {
            "deleted" => s.api.delete(CAMPAIGN, name).await?,
            field => drop(s.api.patch(CAMPAIGN, name, json!({"spec": {field: true}})).await?),
        }

        // The passes over the pool win the race against the list of campaigns.
        let slow_list = s.proxy.inject(Match::verb("list").of(CAMPAIGN).always(), Fault::Hold);
        controller.restart().await?;
        let is_decided = |it: &Object| it["status"]["waitingOn"] == "GateClosed" || it.phase() != "Surging";
        assert_eq!(s.api.wait(MACHINE_REFRESH, record.name(), "is decided", is_decided).await?.phase(), "Surging");
        slow_list.release();
        if how == "paused" {
            s.refresh_says(record.name(), "Paused").await?;
            s.api.patch(CAMPAIGN, name, json!({"spec": {"cancel": true}})).await?;
        }
        s.refresh_reaches(record.name(), "Cancelled").await?;
        pool.is_as_it_was().await?;
        if how == "deleted" { Ok(()) } else { s.api.delete(CAMPAIGN, name).await }
    });
}

#[test]
fn an_instance_for_one_namespace_needs_no_role_for_campaigns_and_runs_them_once_it_has_that() {
    private_scenario(async |s| {
        let shell = Shell::on(&s.api)?;
        let (pool, _) =
            tokio::try_join!(s.pool_of(1), shell.run("kubectl delete clusterrolebinding machine-refresh-campaigns"))?;
        let controller = s.start_controller().await?;
        s.flag(&pool.originals[0]).await?;
        let machine = pool.replaces(&[&pool.originals[0]]).await?.made.remove(0);
        assert_eq!(controller.log().matches("No RefreshCampaign is run").count(), 1);
        shell.run("kubectl apply -f deploy/base/rbac.yaml").await?;
        let create =
            |name: &str| format!("kubectl refresh campaign create {name} --namespaces {} --cordon", s.namespace());

        // A cancel and a delete each leave the Machine as it was.
        s.policy(json!({"paused": true})).await?;
        let node = s.node_of(&machine).await?;
        for end in [recipe("Cancel")?, "kubectl delete refreshcampaign kernel-fix".to_owned()] {
            shell.run(&format!("kubectl delete refreshcampaigns --all; {}", create("kernel-fix"))).await?;
            pool.cluster.workload.wait(NODE, &node, "is cordoned", |it| it["spec"]["unschedulable"] == true).await?;
            shell.run(&end).await?;
            pool.cluster.workload.wait(NODE, &node, "takes pods", |it| it["spec"]["unschedulable"] != true).await?;
        }
        until("both refreshes are cancelled", async || {
            Ok(Vec::from_iter(records(s).await?.iter().map(Object::phase)) == ["Cancelled"; 2])
        })
        .await?;

        let refused = shell.attempt(&format!("{} --node-selector no=such", create("none"))).await?;
        assert!(refused.code == Some(3) && refused.stdout.contains("NoTargets"), "{refused:?}");
        refuses_bad_specs(s).await
    });
}

async fn refuses_bad_specs(s: &Scenario) -> Result<()> {
    let some = json!({"namespaces": ["a"]});
    for (name, spec, words) in [
        ("a", json!({"targets": {}}), "every Machine"),
        ("a", json!({"targets": {"namespaces": [], "nodeSelector": {"matchLabels": {}}}}), "every Machine"),
        ("a", json!({"targets": {"createdBefore": "03/01/2027"}}), "2027-03-01"),
        ("a", json!({"targets": some, "stages": [{"count": "25 %"}]}), "no space"),
        ("a", json!({"targets": some, "stages": [{"count": 0}]}), "from 1"),
        (&"a".repeat(64), json!({"targets": some}), "63 characters"),
    ] {
        let created = s.api.create(json!({"kind": "RefreshCampaign", "metadata": {"name": name}, "spec": spec})).await;
        assert!(created.as_ref().is_err_and(|error| format!("{error:#}").contains(words)), "{spec}: {created:?}");
    }
    s.api.patch(CAMPAIGN, "none", json!({"spec": {"cancel": true}})).await?;
    for (spec, words) in [(json!({"targets": some}), "chosen once"), (json!({"cancel": null}), "taken back")] {
        let patched = s.api.patch(CAMPAIGN, "none", json!({"spec": spec})).await;
        assert!(patched.as_ref().is_err_and(|error| format!("{error:#}").contains(words)), "{spec}: {patched:?}");
    }
    Ok(())
}
