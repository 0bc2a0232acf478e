//! The control plane's own remediation, before, during and after a refresh.

use super::*;

#[test]
fn only_a_remediation_that_our_spare_has_left_unfinished_is_ended() {
    for (seconds_since_start, replicas, is_ended) in [(5, 3, true), (-5, 3, false), (5, 5, false)] {
        let mut world = World::surging_control_plane();
        let remediation = json!({"machine": "cp-1", "timestamp": world.now + SECOND * seconds_since_start});
        world.annotate(Kind::ControlPlane, "cp", capi::REMEDIATING, remediation.to_string());
        world.edit_control_plane(json!({"spec": {"replicas": replicas}}));
        world.drain("cp-1");
        assert!(!world.run().iter().any(|step| step.contains("remediate again")), "it will make one for cp-0");
        world.set_condition("cp-0", "UpToDate", "True", "");
        let has_ended = world.run().iter().any(|step| step.contains("remediate again"));
        assert_eq!(has_ended, is_ended, "{seconds_since_start} s, {replicas} replicas");
    }
}

#[test]
fn the_attempt_on_a_draining_machine_keeps_no_other_from_being_handed_back() {
    let mut world = rolling_back(|_| {});
    world.annotate(Kind::Machine, "cp-0", keys::HELD, Value::Null);
    world.annotate(Kind::Machine, "cp-0", keys::PRE_DRAIN_HOOK, Value::Null);
    world.drain("cp-0");
    world.fail_health_check("cp-1");
    world.run();
    world.pass(SECOND * 30);
    world.run();
    assert!(world.has("cp-1", keys::HANDED_BACK));
}

#[test]
fn a_remediation_that_we_have_asked_for_is_ended_if_no_machine_is_lacking() {
    let mut world = World::with_control_plane_of(3);
    world.add_member("extra");
    world.kill("extra");
    world.fail_health_check("extra");
    world.run();
    world.drain("extra");
    let remediation = json!({"machine": "extra", "timestamp": world.now});
    world.annotate(Kind::ControlPlane, "cp", capi::REMEDIATING, remediation.to_string());
    assert_eq!(world.run(), ["let KubeadmControlPlane cp remediate again"]);
}

#[test]
fn nothing_waits_for_a_remediation_that_an_earlier_one_blocks() {
    let mut world = World::with_control_plane_of(3);
    world.flag("cp-0");
    world.set_condition("cp-0", capi::HEALTH_CHECK_SUCCEEDED, "False", "UnhealthyNode");
    world.set_condition("cp-0", capi::OWNER_REMEDIATED, "False", "WaitingForRemediation");
    assert_eq!(world.start_of("cp-0"), "PoolSettling");
    let earlier = json!({"machine": "gone", "timestamp": world.now});
    world.annotate(Kind::ControlPlane, "cp", capi::REMEDIATING, earlier.to_string());
    assert_eq!(world.start_of("cp-0"), "Surge");
}

#[test]
fn a_sick_spare_that_its_control_plane_does_not_delete_is_handed_back() {
    let mut world = rolling_back(|world| world.fail_health_check("spare"));
    assert!(!world.has("spare", keys::HANDED_BACK));
    world.pass(SECOND * 1200);
    world.run();
    assert!(world.has("spare", keys::HANDED_BACK));
}

#[test]
fn a_remediation_that_does_not_come_is_a_stop_for_a_person() {
    let mut world = World::with_control_plane_of(3);
    world.flag("cp-0");
    world.set_condition("cp-1", capi::HEALTH_CHECK_SUCCEEDED, "False", "UnhealthyNode");
    world.set_condition("cp-1", capi::OWNER_REMEDIATED, "False", "RemediationDeferred");
    assert_eq!(world.start_of("cp-0"), "PoolSettling");
    world.pass(SECOND * 1200);
    assert_eq!(world.start_of("cp-0"), "ControlPlaneBlocked");
}

#[test]
fn without_the_flag_a_sick_spare_is_handed_back_only_if_the_rollback_does_not_remove_it() {
    let mut world = rolling_back(|world| world.fail_health_check("spare"));
    world.drop_the_flag();
    world.run();
    assert!(!world.has("spare", keys::HANDED_BACK));
    world.pass(SECOND * 1200);
    world.run();
    assert!(world.has("spare", keys::HANDED_BACK));
}

#[test]
fn a_rollback_whose_spare_is_not_deleted_holds_up_no_repair() {
    let mut world = rolling_back(|_| {});
    world.fail_health_check("cp-1");
    world.pass(SECOND * 1200);
    world.run();
    assert!(world.has("cp-1", keys::HANDED_BACK));
}

#[test]
fn a_new_machine_with_the_name_of_the_remediated_one_counts_among_the_replicas() {
    let mut world = rolling_back(|_| {});
    world.delete(Kind::Machine, "spare");
    world.pass(SECOND);
    let remediation = json!({"machine": "cp-1", "timestamp": world.now});
    world.annotate(Kind::ControlPlane, "cp", capi::REMEDIATING, remediation.to_string());
    let is_ended = |world: &mut World| world.run().iter().any(|step| step.contains("remediate again"));
    assert!(!is_ended(&mut world));
    world.edit(Kind::Machine, "cp-1", json!({"metadata": {"creationTimestamp": world.now}}));
    assert!(is_ended(&mut world));
}

#[test]
fn a_remediation_is_ended_also_if_the_record_of_its_refresh_has_been_deleted() {
    let mut world = World::with_control_plane_of(3);
    world.flag("cp-0");
    world.settle(&world.pool.clone());
    world.delete_record("cp-0");
    world.post();
    let remediation = json!({"machine": "spare", "timestamp": world.now});
    world.annotate(Kind::ControlPlane, "cp", capi::REMEDIATING, remediation.to_string());
    assert_eq!(world.run(), ["let KubeadmControlPlane cp remediate again"]);
}
