//! Sick Machines: which of them serve nothing, and what no repair waits for.

use jiff::SignedDuration;
use serde_json::json;

use super::fixture::{MINUTE, World, conditions};
use crate::api::keys::{self, capi};
use crate::api::reason::Reason;
use crate::plan::Report;
use crate::view::Kind;

/// A health check asks for it. `why` is the reason of its `NodeReady` condition, or empty if it never had a Node.
fn fail(world: &mut World, machine: &str, why: &str) {
    let status = if why == "NodeReadyUnknown" { "Unknown" } else { "False" };
    let conditions = json!([
        {"type": "NodeReady", "status": status, "reason": why, "lastTransitionTime": world.now},
        {"type": "HealthCheckSucceeded", "status": "False"},
    ]);
    let node = Some(format!("node-{machine}")).filter(|_| !why.is_empty());
    world.edit(Kind::Machine, machine, json!({"status": {"conditions": conditions, "nodeRef": {"name": node}}}));
    world.edit(Kind::Remediation, machine, json!({}));
    world.settle("md");
}

#[test]
fn a_machine_that_serves_nothing_goes_at_once_whatever_its_pool_does_and_the_budgets_hold() {
    let cases = [
        ("", 0, "DeleteFirst"),
        ("NodeDeleted", 0, "DeleteFirst"),
        ("NodeReadyUnknown", 4, "PoolBudget"),
        ("NodeReadyUnknown", 5, "DeleteFirst"),
        ("NodeNotReady", 60, "PoolBudget"),
    ];
    for (why, minutes, expected) in cases {
        let mut world = World::with_pool_of(3);
        world.edit(Kind::Machine, "md-0", json!({"metadata": {"creationTimestamp": world.now}}));
        world.policy(json!({"budget": {"perPool": 0, "perCluster": 0}}));
        world.roll_out();
        fail(&mut world, "md-0", why);
        world.pass(MINUTE * minutes);
        assert_eq!(world.start_of("md-0"), expected, "{why} for {minutes} minutes");
    }
}

#[test]
fn the_brakes_hold_nodes_that_are_unreachable_and_not_those_that_are_deleted() {
    for (why, deleted) in [("NodeReadyUnknown", 0), ("NodeDeleted", 2)] {
        let mut world = World::with_pool_of(3);
        ["md-0", "md-1"].iter().for_each(|machine| fail(&mut world, machine, why));
        world.pass(MINUTE * 60);
        assert_eq!(world.run().iter().filter(|step| step.starts_with("delete")).count(), deleted, "{why}");
    }
}

#[test]
fn a_machine_that_names_no_node_just_after_a_move_is_not_taken_for_one_that_never_joined() {
    let mut world = World::with_pool_of(3);
    world.policy(json!({"budget": {"perPool": 0}}));
    world.edit(Kind::Remediation, "md-0", json!({}));
    world.edit(Kind::Machine, "md-0", json!({"metadata": {"creationTimestamp": world.now}, "status": null}));
    assert_eq!(world.start_of("md-0"), "PoolBudget");
    world.pass(MINUTE);
    assert_eq!(world.start_of("md-0"), "DeleteFirst");
}

#[test]
fn a_node_that_is_not_ready_goes_when_its_first_spare_times_out() {
    let mut world = World::with_pool_of(3);
    world.policy(json!({"strategy": "Detach"}));
    fail(&mut world, "md-0", "NodeNotReady");
    world.pass(MINUTE);
    assert!(world.run().contains(&"detach Machine md-0".to_owned()));
    world.edit(
        Kind::MachineSet,
        "md",
        json!({"status": {"replicas": 3, "conditions": [{"type": "ScalingUp", "status": "True"}]}}),
    );
    world.pass(world.fleet.settings.provision_timeout);
    assert!(world.run().contains(&"delete Machine md-0".to_owned()));
}

#[test]
fn a_drain_of_ours_holds_up_a_repair_and_a_scale_up_for_30_s_and_other_refreshes_until_it_ends() {
    let mut world = World::with_pool_of(4);
    world.annotate(Kind::Machine, "md-0", keys::RETIRING, "replaced-by=md-3");
    world.drain("md-0");
    world.flag("md-1");
    fail(&mut world, "md-2", "NodeNotReady");
    world.pass(SignedDuration::from_secs(29));
    assert_eq!(world.run(), [""; 0]);

    world.pass(SignedDuration::from_secs(1));
    assert_eq!(world.run()[..2], ["detach Machine md-0", "begin Detach on Machine md-2"]);
    assert_eq!(world.reason_of("md-1"), "PoolSettling");
}

#[test]
fn a_surge_that_a_brake_holds_gives_way_to_a_machine_that_is_asked_for_by_name() {
    let mut world = World::with_pool_of(3);
    fail(&mut world, "md-0", "NodeNotReady");
    world.pass(MINUTE);
    let claim = world.claim_for(&[]);
    world.raise(&claim, 4);
    fail(&mut world, "md-1", "NodeNotReady");
    assert_eq!((world.amend().dropped, world.reason_of("md-0")), (None, "ClusterUnhealthy".to_owned()));
    world.flag("md-1");
    assert!(world.amend().dropped.is_some_and(|dropped| !dropped.failed));
}

#[test]
fn only_a_sick_machine_that_waits_for_a_person_counts_as_a_stopped_repair() {
    let mut world = World::with_pool_of(3);
    world.flag("md-0");
    fail(&mut world, "md-1", "NodeNotReady");
    let stops = |world: &mut World| {
        world.settle("md");
        Vec::from_iter(world.fleet.store.records.all().map(|record| world.fleet.store.stop_of_repair(record)))
    };
    assert_eq!(stops(&mut world), [None, None]);
    world.annotate(Kind::MachineSet, "md", capi::PAUSED, "");
    assert_eq!(stops(&mut world), [None, Some(Reason::PoolPaused)]);
}

#[test]
fn a_second_check_that_finds_machines_well_neither_lifts_the_brake_nor_cancels_a_repair() {
    let mut world = World::with_pool_of(3);
    let ask = |world: &mut World, machine| {
        let well = conditions(&[("NodeReady", "True"), ("Available", "True"), ("HealthCheckSucceeded", "True")]);
        world.edit(Kind::Machine, machine, json!({"status": well}));
        world.edit(Kind::Remediation, machine, json!({}));
    };
    world.policy(json!({"strategy": "Detach"}));
    world.health_check(0..3, 2, "True");
    ask(&mut world, "md-0");
    world.settle("md");
    world.pass(MINUTE);
    world.run();
    world.pass(MINUTE / 20);
    // As just after we have removed our `skip-remediation`.
    world.health_check(1..3, 2, "True");
    assert_eq!(world.reason_of("md-0"), "AddingMachine");

    ask(&mut world, "md-1");
    assert_eq!(world.reason_of("md-1"), "ClusterUnhealthy");
}

#[test]
fn the_record_of_a_machine_that_served_nothing_ends_when_that_is_gone() {
    let mut world = World::with_pool_of(3);
    fail(&mut world, "md-0", "NodeDeleted");
    world.run();
    world.delete(Kind::Machine, "md-0");
    assert_eq!(world.reason_of("md-0"), "Refreshed");
}

/// The only attempt for `md-0`, whose Node is not Ready, has failed.
fn out_of_attempts(world: &mut World) {
    world.policy(json!({"attempts": 1}));
    fail(world, "md-0", "NodeNotReady");
    world.pass(MINUTE);
    world.edit_record("md-0", |record| {
        let ledger = record.ledger.as_mut().unwrap();
        (ledger.failures, ledger.last_failure) = (1, Some(Reason::WrongZone.note("")));
    });
}

#[test]
fn a_repair_that_is_out_of_attempts_waits_for_an_invalid_policy_and_says_so() {
    let mut world = World::with_pool_of(3);
    out_of_attempts(&mut world);
    world.edit_record("md-0", |record| record.ledger.as_mut().unwrap().failures = 9);
    world.policy(json!({"provisionTimeout": "a typo"}));
    assert_eq!(world.reason_of("md-0"), "PolicyInvalid");
    world.policy(json!({"provisionTimeout": null}));
    assert_eq!(world.start_of("md-0"), "DeleteFirst");
}

#[test]
fn a_repair_that_has_ended_in_an_outage_of_other_pools_stays_ended_until_that_is_over() {
    let mut world = World::with_pool_of(1);
    world.add_pool("other", vec!["other-0".to_owned()]);
    world.set_ready("other-0", false);
    out_of_attempts(&mut world);
    world.settle("md");
    assert!(world.plan("md").reports.iter().all(|report| !matches!(report, Report::UpdateRecord { .. })));
    assert_eq!(world.reason_of("md-0"), "AttemptsExhausted");
    world.set_ready("other-0", true);
    assert_eq!(world.start_of("md-0"), "DeleteFirst");
}

#[test]
fn a_check_that_fails_a_moved_machine_before_its_node_is_found_does_not_have_it_deleted() {
    let resumed = |kind: &str, at| json!({"type": kind, "status": "False", "lastTransitionTime": at});
    let mut world = World::with_pool_of(3);
    world.policy(json!({"budget": {"perPool": 0}}));
    let contact = json!({"type": "RemoteConnectionProbe", "status": "True"});
    world.edit(Kind::Cluster, "prod", json!({"status": {"conditions": [resumed("Paused", world.now), contact]}}));
    fail(&mut world, "md-0", "");
    assert_eq!(world.start_of("md-0"), "PoolBudget");
    world.pass(MINUTE);
    assert_eq!(world.start_of("md-0"), "DeleteFirst");

    // So it is after a pause on the Machine alone.
    let conditions = [resumed("Paused", world.now), resumed("HealthCheckSucceeded", world.now)];
    world.edit(Kind::Machine, "md-0", json!({"status": {"conditions": conditions}}));
    assert_eq!(world.start_of("md-0"), "PoolBudget");
}

#[test]
fn a_machine_that_a_user_wants_remediated_has_not_recovered_while_the_check_has_yet_to_list_it_again() {
    for (is_forced, expected) in [(false, false), (true, true)] {
        let mut world = World::with_pool_of(3);
        world.health_check(1..3, 2, "True");
        world.edit(Kind::Remediation, "md-0", json!({}));
        world.set_condition("md-0", capi::HEALTH_CHECK_SUCCEEDED, "True", "Succeeded");
        world.annotate(Kind::Machine, "md-0", capi::REMEDIATE_MACHINE, is_forced.then_some(""));
        assert_eq!(world.settle("md").snapshot.records.contains_key("md-0"), expected);
    }
}
