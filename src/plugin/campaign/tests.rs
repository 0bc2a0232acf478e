use clap::Parser;
use serde_json::{Value, json};

use super::wait::{Goal, verdict};
use super::{create, dry_run, edit, is_meant};
use crate::plan::tests::fixture::World;
use crate::plugin::Exit;
use crate::plugin::args::campaign::Command as Sub;
use crate::plugin::args::{Cli, Command};
use crate::view::{Campaign, Kind};

/// The spec that `campaign create` sends from a context whose namespace is `here`.
fn spec(line: &[&str]) -> Result<Value, String> {
    let words = ["kubectl-refresh", "campaign", "create", "c"];
    let cli = Cli::try_parse_from(words.iter().chain(line)).map_err(|error| error.to_string())?;
    let Command::Campaign(Sub::Create(args)) = cli.command else { unreachable!() };
    let (namespace, now) = ((!cli.globals.all_namespaces).then_some("here"), "2027-03-31T00:00:00.5Z".parse().unwrap());
    create::spec(&args, namespace, now, None).map(|spec| json!(spec)).map_err(|error| error.to_string())
}

#[test]
fn nothing_selects_a_whole_fleet_or_namespace_by_accident() {
    for line in
        [&[][..], &["-A"], &["-n", "a"], &["-l", ""], &["--node-selector", " "], &["-l", "a=b,"], &["--namespaces="]]
    {
        assert!(spec(line).is_err(), "{line:?}");
    }
    assert_eq!(spec(&["-l", "a"]).unwrap()["targets"]["namespaces"], json!(["here"]));
    assert_eq!(spec(&["-l", "a", "-A"]).unwrap()["targets"]["namespaces"], Value::Null);
    assert_eq!(spec(&["--namespaces", "a, b"]).unwrap()["targets"], json!({"namespaces": ["a", "b"]}));
}

#[test]
fn a_stage_is_read_as_people_type_it() {
    let manual = json!({"count": "25%", "approval": "Manual"});
    for (typed, stage) in [
        ("1,soak=90m", json!({"count": 1, "soak": "1h30m"})),
        ("count=2, Soak: 1H", json!({"count": 2, "soak": "1h"})),
        ("25%,approval=manual", manual.clone()),
        (" 25 % , Approval=MANUAL", manual.clone()),
        ("25%,manual", manual),
    ] {
        assert_eq!(spec(&["-l", "a", "--stage", typed]).unwrap()["stages"], json!([stage]), "{typed}");
    }
    for typed in ["", "0", "0%", "101%", "2.5%", "1,25%", "1,soak=60", "1,approval=yes", "soak=1h", "1 10", "1 5%"] {
        assert!(spec(&["-l", "a", "--stage", typed]).is_err(), "{typed}");
    }
}

#[test]
fn a_time_has_one_meaning_or_is_refused() {
    let before = |line: &[&str]| spec(line).map(|spec| spec["targets"]["createdBefore"].clone());
    for line in
        [["--created-before", "2027-03-01"], ["--created-before", "2027-03-01 01:00+01:00"], ["--older-than", "30d"]]
    {
        assert_eq!(before(&line).unwrap(), "2027-03-01T00:00:00Z", "{line:?}");
    }
    assert!(before(&["--created-before", "03/01/2027"]).unwrap_err().contains("2027-03-01"));
}

#[test]
fn a_query_keeps_its_own_equals_signs() {
    let line = ["-l", "a", "--query", r#"pages=ALERTS{a="b"}"#, "--query", r#"up{a="b"}"#, "--query", "up == 0"];
    let expected = [("pages", r#"ALERTS{a="b"}"#), ("query-2", r#"up{a="b"}"#), ("query-3", "up == 0")];
    assert_eq!(
        spec(&line).unwrap()["queries"],
        json!(expected.map(|(name, query)| json!({"name": name, "query": query})))
    );
}

#[test]
fn each_of_kubectls_spellings_names_a_campaign() {
    for typed in ["campaign/a", "Campaigns/a", "RefreshCampaign/a", "refreshcampaign.refresh.cluster.x-k8s.io/a"] {
        assert!(is_meant(&[typed.to_owned()]), "{typed}");
    }
    assert!(!is_meant(&["campaign".to_owned(), "pool/campaign".to_owned()]));
}

fn campaign(reason: &str, generation: i64, mut status: Value) -> Campaign {
    let truth = if ["Completed", "Cancelled"].contains(&reason) { "False" } else { "Unknown" };
    status["conditions"] = json!([{
        "type": "Succeeded", "status": truth, "reason": reason, "message": "",
        "lastTransitionTime": "2027-01-01T00:00:00Z", "observedGeneration": 1,
    }]);
    serde_json::from_value(json!({"metadata": {"name": "c", "generation": generation}, "status": status})).unwrap()
}

#[test]
fn a_second_approve_does_not_approve_a_later_stage() {
    let waiting = campaign("Approval", 1, json!({"stage": 1, "unapprovedStage": 2}));
    assert_eq!(edit::stage_to_approve(&waiting, None), Ok(2));
    let running = campaign("Refreshing", 1, json!({"stage": 2}));
    assert!(edit::stage_to_approve(&running, None).unwrap_err().contains("--stage 3"));
    assert_eq!([2, 3, 4].map(|typed| edit::stage_to_approve(&running, Some(typed)).ok()), [None, Some(3), None]);
}

#[test]
fn approve_typed_twice_gives_the_same_answer_however_far_the_stage_has_come() {
    for (reason, status, typed, answer) in [
        ("Approval", json!({"stage": 1, "unapprovedStage": 2}), None, Some(2)),
        ("Soaking", json!({"stage": 1}), None, Some(2)),
        ("Refreshing", json!({"stage": 2}), None, Some(2)),
        ("Completed", json!({"stage": 2}), None, Some(2)),
        ("Approval", json!({"stage": 2, "unapprovedStage": 3}), Some(2), Some(2)),
        ("Cancelled", json!({"stage": 1}), None, None),
    ] {
        let mut campaign = campaign(reason, 1, status);
        campaign.spec.approved_stage = Some(2);
        assert_eq!(edit::stage_to_approve(&campaign, typed).ok(), answer, "{reason}");
    }
}

#[test]
fn a_dry_run_warns_of_each_pool_whose_rollout_would_go_first() {
    let mut world = World::default();
    for pool in ["rolls", "rolling", "waits"] {
        world.add_pool(pool, vec![format!("{pool}-0")]);
    }
    world.edit(Kind::MachineDeployment, "waits", json!({"spec": {"rollout": {"strategy": {"type": "OnDelete"}}}}));
    let warning = |world: &World, holds_back| {
        let store = &world.fleet.store;
        dry_run::rollouts(store, &Vec::from_iter(store.machines.all().cloned()), holds_back)
    };
    assert_eq!(warning(&world, false), None);
    for machine in ["rolling-0", "waits-0"] {
        world.edit(
            Kind::Machine,
            machine,
            json!({"status": {"conditions": [{"type": "UpToDate", "status": "False"}]}}),
        );
    }
    let (now, later) = ("under way, and goes first, in MachineDeployment ns/rolling.", "MachineDeployment ns/rolls.");
    for holds_back in [false, true] {
        let text = warning(&world, holds_back).unwrap();
        assert!(text.contains(now) && text.contains(later) == holds_back && !text.contains("ns/waits"), "{text}");
    }
}

#[test]
fn a_wait_ends_with_the_campaign_or_on_failures_that_the_present_spec_does_not_tolerate() {
    for (reason, generation, goal, exit) in [
        ("Approval", 1, Goal::Complete, None),
        ("TooManyFailures", 1, Goal::Complete, Some(Exit::BadNews)),
        ("TooManyFailures", 2, Goal::Cancel, None),
        ("Completed", 2, Goal::Complete, Some(Exit::Done)),
        ("Cancelled", 1, Goal::Complete, Some(Exit::BadNews)),
        ("Paused", 1, Goal::Pause, Some(Exit::Done)),
        ("Refreshing", 1, Goal::Pause, None),
        ("Cancelled", 1, Goal::Cancel, Some(Exit::Done)),
    ] {
        assert_eq!(verdict(&campaign(reason, generation, json!({})), goal), exit, "{reason} {generation}");
    }
}
