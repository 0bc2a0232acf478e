//! Gates from outside, a campaign's records, and who has asked.

use serde_json::{Value, json};

use super::fixture::{Change, SECOND, World};
use crate::api::keys;
use crate::api::refresh::Trigger;
use crate::api::strategy::StrategyChoice;
use crate::view::{ClosedGate, Kind};

const GATE: &str = "gate.refresh.cluster.x-k8s.io/ceph";

/// `md-0` has a record of a campaign, and nobody else asks for it.
fn in_a_campaign() -> World {
    let mut world = World::with_pool_of(3);
    let metadata = json!({"labels": {keys::CAMPAIGN: "kernel"}});
    world.edit(Kind::MachineRefresh, "kernel.md-0", json!({"metadata": metadata, "spec": {"machineName": "md-0"}}));
    world.settle("md");
    world
}

fn status_of_campaigns_record(world: &mut World) -> (Option<Trigger>, String) {
    let dry_run = world.settle("md");
    let status = &dry_run.snapshot.records["kernel.md-0"].status;
    let reason = status.conditions.last().unwrap().reason.clone();
    (status.trigger, if dry_run.step.is_some() { "starts".to_owned() } else { reason })
}

#[test]
fn a_gate_on_the_machine_its_pool_or_its_cluster_holds_all_but_a_repair() {
    for (kind, name) in [(Kind::Machine, "md-0"), (Kind::MachineDeployment, "md"), (Kind::Cluster, "prod")] {
        let mut world = World::with_pool_of(3);
        assert!(!world.edit(kind, name, json!({"metadata": {"annotations": {GATE: "re\nbalancing"}}})).is_empty());
        world.flag("md-0");
        assert_eq!(world.start_of("md-0"), "GateClosed", "{kind}");
        let message = world.message_of("md-0");
        assert!(
            message.contains(r#""re\nbalancing""#) && message.contains(GATE) && message.contains(name),
            "{message}"
        );
        world.fail_health_check("md-0");
        assert_eq!(world.start_of("md-0"), "Surge", "{kind}");
    }
}

#[test]
fn a_gate_that_closes_mid_surge_holds_the_delete_and_gives_way_to_a_repair_or_after_the_timeout() {
    let sicken = |world: &mut World| {
        world.fail_health_check("md-1");
        world.settle("md");
    };
    let cases: [(Change, bool); 3] =
        [(|world| world.pass(SECOND * 1199), false), (|world| world.pass(SECOND * 1200), true), (sicken, true)];
    for (index, (change, gives_way)) in cases.into_iter().enumerate() {
        let mut world = World::surging(3, true);
        world.annotate(Kind::Cluster, "prod", GATE, "");
        world.amend();
        change(&mut world);
        assert_eq!(world.amend().dropped.map(|dropped| dropped.failed), gives_way.then_some(false), "case {index}");
    }
}

#[test]
fn a_campaigns_record_obeys_windows_until_someone_asks_by_name() {
    let mut world = in_a_campaign();
    world.policy(json!({"windows": [{"schedule": "0 12 * * *", "duration": "1h"}]}));
    assert_eq!(status_of_campaigns_record(&mut world), (Some(Trigger::Campaign), "OutsideWindow".to_owned()));
    world.edit_record("kernel.md-0", |record| (record.retry, record.by_name) = (true, true));
    assert_eq!(status_of_campaigns_record(&mut world), (Some(Trigger::Direct), "starts".to_owned()));
}

#[test]
fn a_campaign_holds_and_withdraws_only_its_own_request() {
    let others: [(Change, bool); 3] =
        [(|_| {}, false), (|world| world.flag("md-0"), true), (|world| world.fail_health_check("md-0"), true)];
    for (is_withdrawn, alone) in [(false, "GateClosed"), (true, "Cancelled")] {
        for (ask, goes_on) in others {
            let mut world = in_a_campaign();
            ask(&mut world);
            world.edit_record("kernel.md-0", |record| {
                record.gates = vec![ClosedGate { name: keys::CAMPAIGN_GATE.into(), why: "paused".into() }];
                record.is_withdrawn = is_withdrawn;
            });
            world.pass(SECOND * 5);
            assert_eq!(status_of_campaigns_record(&mut world).1, if goes_on { "starts" } else { alone });
        }
    }
}

#[test]
fn a_campaigns_delete_first_is_not_for_a_request_that_outlasts_it() {
    for (is_held, is_withdrawn, expected) in [(false, false, false), (true, false, true), (false, true, true)] {
        let mut world = in_a_campaign();
        world.flag("md-0");
        world.edit_record("kernel.md-0", |record| {
            record.spec.strategy = Some(StrategyChoice::DeleteFirst);
            record.gates.extend(is_held.then(|| ClosedGate { name: keys::CAMPAIGN_GATE.into(), why: "paused".into() }));
            record.is_withdrawn = is_withdrawn;
        });
        assert_eq!(world.start_of("md-0") == "Surge", expected, "held: {is_held}, withdrawn: {is_withdrawn}");
    }
}

#[test]
fn who_and_why_reach_the_record_only_beside_the_value_that_they_were_given_for() {
    for (value, expected) in [
        ("all", json!(["on-call", "kernel fix"])),
        ("true", json!([null, "MachineDeployment md is annotated as a whole."])),
    ] {
        let mut world = World::with_pool_of(1);
        let details = json!({"value": "all", "requestedBy": "on-call", "reason": "kernel fix"});
        world.annotate(Kind::MachineDeployment, "md", keys::REQUEST_DETAILS, details.to_string());
        world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, value);
        let spec = world.settle("md").snapshot.records["md-0"].spec.clone();
        assert_eq!(json!([spec.requested_by, spec.reason]), expected);
    }
}

#[test]
fn the_reason_that_comes_with_a_retry_is_not_lost_to_that_of_a_standing_request() {
    let mut world = World::with_pool_of(2);
    world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "all");
    world.settle("md");
    world.cancel("md-0");
    assert_eq!(world.reason_of("md-0"), "Cancelled");
    world.edit_record("md-0", |record| (record.retry, record.spec.reason) = (true, Some("bad NIC".into())));
    let record = world.settle("md").snapshot.records["md-0"].clone();
    assert_eq!((record.is_open(), record.spec.reason.as_deref()), (true, Some("bad NIC")));
}

#[test]
fn avoid_is_refused_for_the_flag_that_turns_workload_access_off_and_not_in_every_dry_run() {
    for workload_access in [true, false] {
        let mut world = World::with_pool_of(2);
        world.fleet.settings.workload_access = workload_access;
        let spec = json!({"machineName": "md-0", "avoid": {"matchLabels": {"host": "a"}}});
        world.edit(Kind::MachineRefresh, "md-0", json!({"spec": spec}));
        assert_eq!(world.reason_of("md-0") == "SpecUnusable", !workload_access);
    }
}

#[test]
fn the_providers_words_on_a_spare_with_no_node_are_kept_with_the_failure() {
    let mut world = World::surging(1, false);
    let condition = json!({"type": "InfrastructureReady", "status": "False", "message": "No available host found"});
    world.edit(Kind::Machine, "spare", json!({"status": {"nodeRef": Value::Null, "conditions": [condition]}}));
    assert!(world.message_of("md-0").contains("No available host found."));
    world.pass(SECOND * 1200);
    assert!(world.amend().dropped.unwrap().why.message.contains("No available host found."));
}

#[test]
fn a_record_that_did_not_wait_for_the_replacement_comes_to_name_it_and_its_node() {
    let mut world = World::with_pool_of(2);
    world.set_condition("md-0", "NodeReady", "False", "NodeDeleted");
    world.flag("md-0");
    world.run();
    world.delete(Kind::Machine, "md-0");
    assert_eq!(world.reason_of("md-0"), "Refreshed");
    world.add_spare("new", true);
    let status = world.settle("md").snapshot.records["md-0"].status.clone();
    assert_eq!(json!([status.replacement, status.replacement_node_name]), json!(["new", "node-new"]));
}

#[test]
fn a_sick_machine_whose_refresh_is_cancelled_counts_as_abandoned() {
    let mut world = World::with_pool_of(3);
    world.fail_health_check("md-0");
    world.settle("md");
    assert_eq!(world.fleet.store.abandoned_repairs().count(), 0);
    world.cancel("md-0");
    world.settle("md");
    assert_eq!(world.fleet.store.abandoned_repairs().count(), 1);
}
