//! Machines that can have no spare, and are left to their owner's remediation.

use serde_json::{Value, json};

use super::fixture::{Change, SECOND, World};
use crate::api::keys::{self, capi};
use crate::api::strategy::StrategyChoice;
use crate::plan::{Next, Scope, Step, Subject, in_flight};
use crate::view::Kind;

impl World {
    fn run_for(&mut self, seconds: i32) {
        self.run();
        self.pass(SECOND * seconds);
        self.run();
    }
}

#[test]
fn a_health_check_gets_a_surge_where_there_can_be_one_and_the_usual_remediation_elsewhere() {
    let no_surge = |world: &mut World| {
        world.edit_control_plane(json!({"spec": {"rollout": {"strategy": {"rollingUpdate": {"maxSurge": 0}}}}}));
    };
    let cases: [(Change, i32, &str); 8] = [
        (|_| {}, 5, "AddingMachine"),
        (World::drop_the_flag, 0, "HandedBack"),
        (no_surge, 0, "HandedBack"),
        (|world| world.kill("cp-0"), 0, "HandedBack"),
        (|world| world.kill("cp-1"), 29, "ControlPlaneBlocked"),
        (|world| world.kill("cp-1"), 30, "HandedBack"),
        (|world| world.set_condition("cp-1", "UpToDate", "False", "NotUpToDate"), 30, "HandedBack"),
        (|world| world.policy(json!({"paused": true})), 60, "PolicyPaused"),
    ];
    for (index, (change, seconds, expected)) in cases.into_iter().enumerate() {
        let mut world = World::with_control_plane_of(3);
        change(&mut world);
        world.fail_health_check("cp-0");
        world.run_for(seconds);
        assert_eq!(world.reason_of("cp-0"), expected, "case {index}");
        assert_eq!(world.is_left_to_its_owner("cp-0"), expected == "HandedBack", "case {index}");
    }
}

#[test]
fn a_repair_whose_spares_keep_failing_is_handed_back_and_ends_when_the_machine_is_gone() {
    let mut world = World::with_control_plane_of(3);
    world.fail_health_check("cp-0");
    (0..70).for_each(|_| world.run_for(60));
    assert!(world.is_left_to_its_owner("cp-0") && world.message_of("cp-0").contains("keep failing"));
    world.drain("cp-0");
    world.run();
    world.delete(Kind::Machine, "cp-0");
    assert_eq!(world.reason_of("cp-0"), "Refreshed");
}

#[test]
fn a_refresh_that_has_succeeded_stays_so_whatever_is_said_of_a_later_machine_of_that_name() {
    let mut world = World::with_control_plane_of(3);
    world.drop_the_flag();
    world.fail_health_check("cp-0");
    world.run();
    world.drain("cp-0");
    world.run();
    world.delete(Kind::Machine, "cp-0");
    world.delete(Kind::Remediation, "cp-0");
    assert_eq!(world.reason_of("cp-0"), "Refreshed");

    world.add_member("cp-0");
    world.edit(Kind::Cluster, "prod", json!({"spec": {"paused": true}}));
    assert_eq!(world.reason_of("cp-0"), "Refreshed");
}

#[test]
fn another_kind_of_control_plane_is_refused_by_name_and_its_repairs_are_handed_back() {
    let mut world = World::with_control_plane_of(1);
    let owner = json!({"apiVersion": "", "kind": "TalosControlPlane", "name": "cp", "uid": "", "controller": true});
    world.edit(Kind::Machine, "cp-0", json!({"metadata": {"ownerReferences": [owner]}}));
    world.flag("cp-0");
    let subject = Subject { namespace: "ns".into(), scope: Scope::Machine("cp-0".into()) };
    let dry_run = world.fleet.dry_run(&subject, world.now);
    assert!(dry_run.snapshot.records["cp-0"].status.message.as_ref().unwrap().contains("TalosControlPlane"));
    assert!(dry_run.step.is_none());

    world.fail_health_check("cp-0");
    assert!(matches!(world.fleet.dry_run(&subject, world.now).step, Some(Step::NoteHandBack { .. })));
}

#[test]
fn a_dead_machine_that_a_person_has_flagged_is_handed_back_once_it_serves_nothing_or_they_choose_that() {
    for (seconds, strategy, is_handed_back) in
        [(299, None, false), (300, None, true), (0, Some(StrategyChoice::DeleteFirst), true)]
    {
        let mut world = World::with_control_plane_of(3);
        world.kill("cp-0");
        world.flag("cp-0");
        world.run();
        world.edit_record("cp-0", |record| record.spec.strategy = strategy);
        world.run_for(seconds);
        assert_eq!(world.is_left_to_its_owner("cp-0"), is_handed_back, "{seconds} s, {strategy:?}");
    }
}

#[test]
fn a_cancel_takes_back_only_what_we_wrote() {
    for has_health_check in [false, true] {
        let mut world = World::with_control_plane_of(3);
        world.kill("cp-0");
        if has_health_check {
            world.fail_health_check("cp-0")
        } else {
            world.flag("cp-0")
        }
        let before = world.machine("cp-0")["status"].clone();
        world.run_for(300);
        assert_eq!(world.marks_on("cp-0"), [keys::HANDED_BACK]);
        world.cancel("cp-0");
        world.run();
        assert_eq!((&world.machine("cp-0")["status"], world.marks_on("cp-0")), (&before, vec![]));
    }

    let mut world = World::with_control_plane_of(3);
    world.kill("cp-0");
    world.fail_health_check("cp-0");
    world.set_condition("cp-0", capi::OWNER_REMEDIATED, "False", "WaitingForRemediation");
    world.run();
    world.cancel("cp-0");
    assert!(matches!(world.plan(&world.pool.clone()).next, Next::Wait), "another health check has asked");
}

#[test]
fn a_control_plane_that_refuses_to_remediate_is_a_stop_for_a_person() {
    let mut world = World::with_control_plane_of(1);
    world.kill("cp-0");
    world.fail_health_check("cp-0");
    world.run();
    world.set_condition("cp-0", capi::OWNER_REMEDIATED, "False", "CannotBeRemediated");
    assert_eq!(world.reason_of("cp-0"), "ControlPlaneBlocked");
    assert!(world.fleet.store.stop_of_repair(world.fleet.store.records.get("ns", "cp-0").unwrap()).is_some());
}

#[test]
fn a_held_machine_is_not_handed_back_since_its_deletion_would_be_denied() {
    let mut world = World::surging_control_plane();
    world.fail_health_check("cp-0");
    world.set_condition("cp-0", "NodeReady", "False", "NodeNotReady");
    world.run_for(21 * 60);
    world.set_condition("cp-0", "UpToDate", "True", "");
    world.run();
    assert!(world.has("cp-0", keys::HELD) && !world.is_left_to_its_owner("cp-0"));
    world.delete(Kind::Machine, "spare");
    world.run();
    assert!(!world.has("cp-0", keys::HELD) && world.is_left_to_its_owner("cp-0"));
}

#[test]
fn a_machine_that_another_health_check_has_left_to_its_control_plane_is_not_kept_from_it() {
    for has_spare in [false, true] {
        let mut world = World::surging_control_plane();
        match has_spare {
            true => world.cancel("cp-0"),
            false => world.delete(Kind::Machine, "spare"),
        }
        world.set_condition("cp-0", capi::HEALTH_CHECK_SUCCEEDED, "False", "UnhealthyNode");
        world.set_condition("cp-0", capi::OWNER_REMEDIATED, "False", "WaitingForRemediation");
        let mut steps = world.run();
        world.set_condition("cp-0", "UpToDate", "True", "");
        steps.extend(world.run());
        assert!(!world.has("cp-0", keys::HELD), "with a spare: {has_spare}: {steps:?}");
    }
}

#[test]
fn a_control_plane_that_does_not_answer_becomes_a_stop_for_a_person() {
    let mut world = World::with_control_plane_of(3);
    world.kill("cp-0");
    world.fail_health_check("cp-0");
    world.run_for(19 * 60);
    assert_eq!(world.reason_of("cp-0"), "HandedBack");
    world.run_for(60);
    assert_eq!(world.reason_of("cp-0"), "ControlPlaneBlocked");
    assert!(world.message_of("cp-0").contains(capi::REMEDIATING));
}

#[test]
fn the_attempts_run_out_for_a_lost_node_that_is_not_handed_back() {
    let mut world = World::with_control_plane_of(3);
    world.set_condition("cp-0", "NodeReady", "False", "NodeNotReady");
    world.flag("cp-0");
    (0..70).for_each(|_| world.run_for(60));
    assert_eq!((world.reason_of("cp-0").as_str(), world.marks_on("cp-0")), ("AttemptsExhausted", vec![]));
}

#[test]
fn a_repair_that_release_has_ended_starts_again_with_the_controller() {
    let mut world = World::with_control_plane_of(3);
    world.fail_health_check("cp-0");
    world.settle(&world.pool.clone());
    world.fleet.settings.releasing = true;
    assert_eq!(world.reason_of("cp-0"), "Released");
    world.fleet.settings.releasing = false;
    world.run_for(5);
    assert_eq!(world.reason_of("cp-0"), "AddingMachine");
}

#[test]
fn a_new_machine_with_no_record_is_looked_at_again_when_it_counts_as_lost() {
    let mut world = World::surging_control_plane();
    let since_now = |kind, status| json!({"type": kind, "status": status, "lastTransitionTime": world.now});
    let resumed = [since_now("Paused", "False"), since_now("RemoteConnectionProbe", "True")];
    world.edit(Kind::Cluster, "prod", json!({"status": {"conditions": resumed}}));
    world.edit(Kind::Machine, "spare", json!({"status": {"nodeRef": null, "conditions": []}}));
    world.fail_health_check("spare");
    world.run();
    assert!(!world.is_left_to_its_owner("spare"));
    let wake_at = world.plan(&world.pool.clone()).wake_at.unwrap();
    assert!(wake_at <= world.now + SECOND * 60, "{wake_at}");
    world.run_for(60);
    assert!(world.is_left_to_its_owner("spare"));
}

#[test]
fn delete_first_costs_no_member_that_only_cannot_be_inspected() {
    for (status, expected) in [("Unknown", "ControlPlaneMachine"), ("False", "HandedBack")] {
        let mut world = World::with_control_plane_of(3);
        world.set_condition("cp-0", "EtcdMemberHealthy", status, "");
        world.flag("cp-0");
        world.run();
        world.edit_record("cp-0", |record| record.spec.strategy = Some(StrategyChoice::DeleteFirst));
        world.run();
        assert_eq!(world.reason_of("cp-0"), expected);
    }
}

#[test]
fn a_machine_that_recovers_while_its_check_is_past_its_threshold_is_taken_back_also_beside_a_drain() {
    let mut world = World::with_control_plane_of(3);
    world.drain("cp-1");
    world.set_condition("cp-1", capi::HEALTH_CHECK_SUCCEEDED, "True", "");
    world.fail_health_check("cp-0");
    world.run_for(30);
    assert!(world.is_left_to_its_owner("cp-0"));

    world.health_check(0..0, 1, "False");
    world.edit(Kind::HealthCheck, "check", json!({"status": {"targets": ["cp-0", "cp-1", "cp-2"]}}));
    world.set_condition("cp-0", capi::HEALTH_CHECK_SUCCEEDED, "True", "");
    world.run();
    assert_eq!(world.marks_on("cp-0"), [""; 0]);
}

fn draining_after_its_hand_back() -> World {
    let mut world = World::with_control_plane_of(3);
    world.kill("cp-0");
    world.fail_health_check("cp-0");
    world.run();
    world.drain("cp-0");
    world.run();
    world
}

#[test]
fn a_cancel_holds_for_a_machine_that_a_move_has_revived_after_its_hand_back() {
    let mut world = draining_after_its_hand_back();
    world.revive("cp-0");
    world.kill("cp-0");
    world.cancel("cp-0");
    world.run();
    assert!(!world.is_left_to_its_owner("cp-0"));
}

#[test]
fn a_health_check_that_finds_the_node_well_skips_the_machine_for_as_long_as_it_is_handed_back() {
    let mut world = World::with_control_plane_of(3);
    world.set_condition("cp-0", capi::HEALTH_CHECK_SUCCEEDED, "True", "");
    world.set_condition("cp-0", "EtcdMemberHealthy", "False", "");
    world.flag("cp-0");
    world.run();
    world.edit_record("cp-0", |record| record.spec.strategy = Some(StrategyChoice::DeleteFirst));
    world.run();
    assert!(world.is_left_to_its_owner("cp-0") && world.has("cp-0", capi::SKIP_REMEDIATION));
    world.annotate(Kind::Machine, "cp-0", keys::HANDED_BACK, json!(null));
    world.cancel("cp-0");
    world.run();
    assert_eq!(world.marks_on("cp-0"), [""; 0]);
}

#[test]
fn the_long_drain_of_a_machine_that_was_handed_back_holds_up_no_repair_elsewhere() {
    let world = draining_after_its_hand_back();
    let snapshot = world.fleet.snapshot(&Subject::pool("ns", &world.pool), world.now);
    let counted = in_flight(snapshot.pool().unwrap(), snapshot.machines.values(), snapshot.records.values());
    assert_eq!(counted, [("cp-0", world.now + SECOND * 30)].into());
}

#[test]
fn a_hand_back_is_written_and_taken_back_in_the_conditions_of_v1beta1_too() {
    let mut world = World::with_control_plane_of(3);
    let conditions = json!([{"type": capi::HEALTH_CHECK_SUCCEEDED, "status": "False"}, {"type": "Ready"}]);
    world.edit(Kind::Machine, "cp-0", json!({"status": {"deprecated": {"v1beta1": {"conditions": conditions}}}}));
    let old_list = |world: &World| world.machine("cp-0")["status"]["deprecated"]["v1beta1"]["conditions"].clone();
    world.drop_the_flag();
    world.fail_health_check("cp-0");
    world.run();
    let asked = &old_list(&world)[2];
    assert_eq!([&asked["type"], &asked["status"], &asked["severity"]], [capi::OWNER_REMEDIATED, "False", "Warning"]);
    world.cancel("cp-0");
    world.run();
    assert_eq!(old_list(&world), conditions);
}

#[test]
fn a_sick_machine_that_its_control_plane_does_not_delete_for_its_spare_is_handed_back() {
    for (is_paused, expected) in [(false, "HandedBack"), (true, "PolicyPaused")] {
        let mut world = World::surging_control_plane();
        world.fail_health_check("cp-0");
        world.set_condition("spare", "NodeReady", "True", "");
        world.policy(json!({"paused": is_paused}));
        world.run_for(20 * 60);
        assert_eq!(world.reason_of("cp-0"), expected);
    }
}

#[test]
fn a_machine_that_was_handed_back_and_that_a_move_has_revived_is_no_success() {
    let mut world = World::with_control_plane_of(3);
    world.kill("cp-0");
    world.fail_health_check("cp-0");
    world.run();
    world.drain("cp-0");
    world.run();
    world.revive("cp-0");
    world.add_member("cp-0");
    world.delete(Kind::Remediation, "cp-0");
    world.annotate(Kind::Machine, "cp-0", keys::HANDED_BACK, Value::Null);
    world.run();
    assert_eq!(world.reason_of("cp-0"), "Recovered");
}

#[test]
fn each_hand_back_has_a_live_read_of_its_own() {
    let mut world = World::with_control_plane_of(3);
    world.drop_the_flag();
    world.fail_health_check("cp-0");
    world.take_step();
    let Next::Step(step @ Step::HandBack { .. }) = world.plan(&world.pool.clone()).next else { panic!("not yet") };
    assert!(step.outdates_live_read());
}

#[test]
fn a_cancelled_rollback_names_the_paused_policy_that_keeps_its_sick_spare_from_being_handed_back() {
    let mut world = World::surging_control_plane();
    world.set_condition("cp-0", "UpToDate", "True", "");
    world.policy(json!({"paused": true}));
    world.fail_health_check("spare");
    world.cancel("cp-0");
    world.run_for(21 * 60);
    assert_eq!(world.reason_of("cp-0"), "PolicyPaused");
}

#[test]
fn one_that_is_let_go_with_no_spare_and_then_handed_back_is_not_held_again() {
    let mut world = World::surging_control_plane();
    world.fail_health_check("cp-0");
    world.delete(Kind::Machine, "spare");
    world.edit(Kind::ControlPlane, "cp", json!({"spec": {"replicas": 2}}));
    world.run_for(21 * 60);
    assert_eq!((world.reason_of("cp-0").as_str(), world.is_left_to_its_owner("cp-0")), ("HandedBack", true));
}
