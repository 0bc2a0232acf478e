//! Undoing a `Surge`, so that the control plane deletes the spare and keeps the flagged Machine.

use super::*;
use crate::api::refresh::Phase;

#[test]
fn a_rollback_never_leaves_the_control_plane_to_choose_among_unmarked_machines() {
    let mut world = World::surging_control_plane();
    world.cancel("cp-0");
    world.run();
    assert_eq!(world.cloned_from.as_deref(), Some("image"));
    assert!(world.has("cp-0", capi::DELETE_MACHINE) && world.marks_on("spare").is_empty(), "it is still outdated");

    world.set_condition("cp-0", "UpToDate", "True", "");
    assert_eq!(
        world.run()[1..],
        [
            "mark Machine spare for deletion (spare-for=cp-0)",
            "remove our marks from Machine cp-0",
            "update the attempt on Machine cp-0"
        ]
    );
    assert!(world.has("cp-0", keys::HELD), "the control plane may have chosen it a moment ago");
    world.drain("spare");
    assert_eq!(world.run(), [""; 0], "a person may have deleted the spare, unseen by the control plane");
    world.pass(SECOND * 30);
    assert_eq!(world.run(), ["lift the hold on Machine cp-0"]);
    world.delete(Kind::Machine, "spare");
    world.run();
    assert_eq!((world.marks_on("cp-0"), world.reason_of("cp-0").as_str()), (vec![], "Cancelled"));
}

/// The spare of `cp-0` is marked for deletion, and its control plane has not deleted it.
fn with_marked_spare() -> World {
    let mut world = World::surging_control_plane();
    world.cancel("cp-0");
    world.run();
    world.set_condition("cp-0", "UpToDate", "True", "");
    world.run();
    world
}

#[test]
fn a_sick_spare_is_handed_back_though_its_check_would_try_a_reboot_first() {
    let mut world = with_marked_spare();
    world.fail_health_check("spare");
    let template = json!({"apiVersion": "provider/v1", "kind": "HostRemediationTemplate", "name": "r"});
    world.edit(Kind::Remediation, "spare", json!({"spec": {"tryFirst": {"templateRef": template}}}));
    world.pass(world.fleet.settings.provision_timeout);
    world.run();
    assert!(world.is_left_to_its_owner("spare"));
}

#[test]
fn a_spare_that_has_outlived_its_machine_ends_the_remediation_and_loses_its_mark() {
    for replicas in [1, 3] {
        let mut world = with_marked_spare();
        world.edit_control_plane(json!({"spec": {"replicas": replicas}}));
        world.delete_record("cp-0");
        world.delete(Kind::Machine, "cp-0");
        let remediation = json!({"machine": "cp-0", "timestamp": world.now});
        world.annotate(Kind::ControlPlane, "cp", capi::REMEDIATING, remediation.to_string());
        assert_eq!(world.run(), ["let KubeadmControlPlane cp remediate again", "remove our marks from Machine spare"]);
    }
}

#[test]
fn the_record_says_that_it_rolls_back_as_soon_as_a_gate_aborts() {
    let mut world = World::surging_control_plane();
    world.pass(world.fleet.settings.provision_timeout);
    let dry_run = world.settle(&world.pool.clone());
    assert_eq!(dry_run.step.unwrap().describe(), "note the rollback in the attempt on Machine cp-0");
    assert_eq!(dry_run.snapshot.records["cp-0"].status.phase, Some(Phase::RollingBack));
}

#[test]
fn a_rollback_waits_for_a_change_that_the_control_plane_has_not_shown_and_may_yet_act_on() {
    let mut world = World::with_control_plane_of(3);
    world.flag("cp-0");
    world.run();
    world.cancel("cp-0");
    world.run();
    world.pass(SECOND * 10);
    world.cloned_from = Some(format!("{}image", keys::OURS));
    world.run();
    world.pass(SECOND * 29);
    world.run();
    assert_eq!((world.cloned_from.as_deref(), world.has("cp-0", capi::DELETE_MACHINE)), (Some("image"), true));
    world.pass(SECOND);
    world.run();
    assert_eq!(world.marks_on("cp-0"), [""; 0]);
}

#[test]
fn a_control_plane_that_ignores_the_changed_name_costs_a_few_writes_and_is_left_as_it_was() {
    let mut world = World::with_control_plane_of(3);
    world.policy(json!({"attempts": 1}));
    world.flag("cp-0");
    let mut writes = 0;
    for _ in 0..22 * 60 {
        writes += world.run().len();
        world.pass(SECOND);
    }
    assert_eq!(world.reason_of("cp-0"), "AttemptsExhausted");
    assert!(world.message_of("cp-0").contains("has not taken Machine cp-0 for outdated"));
    assert_eq!((world.marks_on("cp-0"), world.cloned_from.as_deref()), (vec![], Some("image")));
    assert!(writes < 25, "{writes}");
}

#[test]
fn without_the_flag_a_rollback_that_stands_still_names_the_flag_even_with_no_record() {
    let mut world = World::surging_control_plane();
    world.drop_the_flag();
    world.set_condition("cp-0", "UpToDate", "True", "");
    world.run();
    world.delete_record("cp-0");
    world.pass(SECOND * 3600);
    world.run();
    world.post();
    let condition = world.posted_on("cp-0").unwrap();
    assert_eq!(condition.reason, "ControlPlaneBlocked");
    assert!(condition.message.contains("with that flag"), "{}", condition.message);
}

#[test]
fn a_rollback_names_the_mark_that_has_the_control_plane_choose_another_than_the_spare() {
    let mut world = World::surging_control_plane();
    world.cancel("cp-0");
    world.set_condition("cp-0", "UpToDate", "True", "");
    world.run();
    world.annotate(Kind::Machine, "cp-0", capi::DELETE_MACHINE, "");
    world.pass(SECOND * 3600);
    world.run();
    assert!(world.message_of("cp-0").contains(capi::DELETE_MACHINE), "{}", world.message_of("cp-0"));
}

#[test]
fn a_control_plane_whose_cluster_is_being_deleted_gets_its_name_back() {
    let mut world = World::surging_control_plane();
    world.edit(Kind::Cluster, "prod", json!({"metadata": {"deletionTimestamp": world.now}}));
    world.run();
    world.set_condition("cp-0", "UpToDate", "True", "");
    world.run();
    assert_eq!((world.marks_on("cp-0"), world.cloned_from.as_deref()), (vec![], Some("image")));
}

#[test]
fn a_rollback_keeps_the_spare_for_a_scale_up_only_once_the_control_plane_has_seen_that() {
    let mut world = World::surging_control_plane();
    world.edit_control_plane(json!({"metadata": {"generation": 2}, "spec": {"replicas": 5}}));
    world.cancel("cp-0");
    world.set_condition("cp-0", "UpToDate", "True", "");
    world.run();
    assert!(world.has("cp-0", keys::HELD) && world.has("cp-0", capi::DELETE_MACHINE));
    world.edit_control_plane(json!({"status": {"observedGeneration": 2}}));
    world.run();
    world.pass(SECOND * 30);
    world.run();
    assert_eq!((world.marks_on("cp-0"), world.marks_on("spare")), (vec![], vec![]));
}

#[test]
fn the_hold_outlasts_a_spare_that_someone_else_has_deleted_until_the_control_plane_must_know() {
    let mut world = rolling_back(|world| world.drain("spare"));
    assert!(world.has("cp-0", keys::HELD));
    world.pass(SECOND * 30);
    assert_eq!(world.run()[0], "lift the hold on Machine cp-0");
}

#[test]
fn the_spare_is_unmarked_if_the_control_plane_deletes_the_flagged_machine_during_the_rollback() {
    let mut world = rolling_back(|_| {});
    world.start_deleting("cp-0");
    world.run();
    assert!(!world.has("spare", capi::DELETE_MACHINE));
}

#[test]
fn a_rollback_that_a_paused_policy_keeps_from_ending_says_so() {
    let mut world = rolling_back(|_| {});
    world.policy(json!({"paused": true}));
    world.kill("cp-0");
    world.edit_record("cp-0", |record| record.spec.cancel = None);
    world.run();
    assert_eq!(world.reason_of("cp-0"), "PolicyPaused");
}

#[test]
fn a_rollback_lifts_the_hold_only_from_an_unmarked_machine_and_at_the_latest_after_the_timeout() {
    let cases: [Change; 2] = [|world| world.kill("cp-0"), |world| world.pass(SECOND * 1200)];
    for change in cases {
        let mut world = World::surging_control_plane();
        world.cancel("cp-0");
        world.run();
        // Time in which its control plane has not acted, as under a pause, does not count.
        world.pass(SECOND * 2400);
        world.set_condition("cp-0", "UpToDate", "True", "");
        assert!(world.run().contains(&"remove our marks from Machine cp-0".to_owned()));
        assert!(world.has("cp-0", keys::HELD));
        change(&mut world);
        assert_eq!(world.run(), ["lift the hold on Machine cp-0"]);
    }
}

#[test]
fn a_rollback_trusts_no_condition_of_a_control_plane_that_has_yet_to_look() {
    let unseen = |world: &mut World| world.edit_control_plane(json!({"metadata": {"generation": 2}}));
    let mut world = rolling_back(unseen);
    assert_eq!(world.marks_on("spare"), [""; 0]);
    world.edit_control_plane(json!({"status": {"observedGeneration": 2}}));
    world.run();
    assert!(world.has("spare", capi::DELETE_MACHINE));
}

#[test]
fn the_spare_of_a_control_plane_that_is_being_deleted_loses_its_mark() {
    let mut world = rolling_back(|_| {});
    world.edit_control_plane(json!({"metadata": {"deletionTimestamp": world.now}}));
    world.run();
    assert_eq!((world.marks_on("cp-0"), world.marks_on("spare")), (vec![], vec![]));
}

#[test]
fn the_hold_outlasts_a_sibling_that_someone_has_deleted_until_the_control_plane_must_know() {
    let mut world = with_marked_spare();
    world.drain("cp-1");
    world.run();
    assert!(world.has("cp-0", keys::HELD));
    world.pass(SECOND * 30);
    world.run();
    assert!(!world.has("cp-0", keys::HELD));
}

#[test]
fn a_rollback_ends_the_remediation_of_its_spare_though_the_machine_is_still_shown_as_outdated() {
    let mut world = World::surging_control_plane();
    world.drain("spare");
    let remediation = json!({"machine": "spare", "timestamp": world.now});
    world.annotate(Kind::ControlPlane, "cp", capi::REMEDIATING, remediation.to_string());
    let is_ended = |world: &mut World| world.run().iter().any(|step| step.contains("remediate again"));
    assert!(!is_ended(&mut world), "it makes another spare, and ends the remediation itself");
    world.cancel("cp-0");
    assert!(is_ended(&mut world));
}

#[test]
fn after_a_move_a_rollback_gives_a_control_plane_that_we_cannot_see_time_to_look() {
    let mut world = rolling_back(|world| {
        world.revive("cp-0");
        world.drop_the_flag();
    });
    assert_eq!(world.marks_on("spare"), [""; 0]);
    world.pass(SECOND * 30);
    world.run();
    assert!(world.has("spare", capi::DELETE_MACHINE));
}
