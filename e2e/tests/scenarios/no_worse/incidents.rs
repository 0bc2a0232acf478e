//! Each of these runs twice: with the controller, and with Cluster API alone.

use bed::incident::{Incident, Remediation};
use bed::prelude::*;

#[track_caller]
fn ends_with_us_and_without(incident: Incident) {
    scenario_for_each([Remediation::MachineRefresh, Remediation::Stock], async |s, remediation| {
        incident.play(s, remediation).await.map(drop)
    });
}

#[test]
fn a_vm_of_a_rollout_that_never_joins_is_deleted_and_the_rollout_ends() {
    ends_with_us_and_without(Incident::StuckRollout);
}

#[test]
fn a_drain_that_waits_for_a_dead_member_does_not_hold_up_its_repair() {
    ends_with_us_and_without(Incident::DeadMemberBesideDrain);
}

#[test]
fn two_spot_vms_of_three_that_are_taken_back_are_replaced_at_once() {
    ends_with_us_and_without(Incident::SpotReclaim);
}

#[test]
fn a_pool_that_scales_faster_than_vms_boot_has_its_machine_replaced_with_one_vm() {
    ends_with_us_and_without(Incident::BusyAutoscaler);
}
