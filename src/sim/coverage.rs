//! What the schedules have reached. One that never gets to a fault proves nothing about it.

use std::collections::BTreeMap;

use strum::IntoEnumIterator;

use super::Act;
use super::faults::{REQUEST_FAULTS, RequestFault};
use super::judge::Race;
use crate::api::pool::PoolKind;
use crate::api::reason::Reason;
use crate::api::strategy::Strategy;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reached {
    Act(Act),
    /// A write that landed, or a request that met a fault.
    Request(String, Option<RequestFault>),
    /// A record waited, or ended, for this reason.
    Reason(Reason),
    /// A `Surge` took several Machines.
    Batch,
    /// A refresh started while another Machine of its pool was detached.
    Window,
    Deleted(Strategy),
    Excused(Race),
}

/// How often each has been reached.
pub type Coverage = BTreeMap<Reached, u64>;

/// What every run of many schedules must reach, and this one has not.
pub fn gaps(kind: PoolKind, coverage: &Coverage) -> Vec<Reached> {
    use Reason::*;
    let mut wanted = match kind {
        PoolKind::MachineDeployment => of_machine_deployments(),
        PoolKind::KubeadmControlPlane => of_control_planes(),
        PoolKind::MachineSet => reached(
            &["DetachMachine", "ReattachMachine", "Delete", "FreePlace", "MarkSurplus", "Evict"],
            &[Refreshed, ProvisionTimeout],
        ),
        PoolKind::MachinePool => reached(&["Delete"], &[Refreshed, MachinePoolMachine, NodeMayReturn, MachinesMissing]),
    };
    wanted.retain(|it| !coverage.contains_key(it));
    wanted
}

fn reached(writes: &[&str], reasons: &[Reason]) -> Vec<Reached> {
    let writes = writes.iter().map(|write| Reached::Request((*write).to_owned(), None));
    writes.chain(reasons.iter().copied().map(Reached::Reason)).collect()
}

fn with_each_fault(request: &str) -> [Reached; REQUEST_FAULTS.len()] {
    REQUEST_FAULTS.map(|fault| Reached::Request(request.to_owned(), Some(fault)))
}

fn of_control_planes() -> Vec<Reached> {
    use Reason::*;
    let steps = ["Hold", "LiftHold", "SetClonedFrom", "Mark", "Unmark", "NoteHandBack", "HandBack"];
    let reasons = [Refreshed, Cancelled, Released, ProvisionTimeout, CannotGoBack, HandedBack, ControlPlaneBlocked];
    let mut wanted =
        reached(&[&steps[..], &["TakeBack", "EndRemediation", "Evict", "AskRemediator"]].concat(), &reasons);
    wanted.extend(steps.into_iter().flat_map(with_each_fault));
    wanted.extend([Act::IN_CONTROL_PLANES, Act::AFTER_RELEASE].concat().into_iter().map(Reached::Act));
    wanted
}

fn of_machine_deployments() -> Vec<Reached> {
    use Reason::*;
    let steps = ["Claim", "Amend", "Release", "Raise", "Lower", "Mark", "Unmark", "Delete", "RemoveFinalizer"];
    let of_attempts =
        ["Begin", "AmendAttempt", "EndAttempt", "VoidRaise", "MarkSurplus", "DetachMachine", "ReattachMachine"];
    let steps = [&steps[..], &of_attempts].concat();
    let reports = ["CreateRecord", "UpdateRecord", "RecordStatus", "PutPoolRefresh", "SetCondition", "RemoveCondition"];
    let rare_reports = ["DeleteRecord", "DeletePoolRefresh", "SkipRemediation", "Dismiss", "PolicyStatus", "FreePlace"];
    let options = ["Guard", "LiftGuard", "Keep", "NoteKept", "Cordon", "NodeCordoned"];
    let options = [&options[..], &["NoteReboot", "AskRemediator", "DismissRemediator"]].concat();
    let marks = [
        "NodeMarked",
        "Fence",
        "Drain",
        "Shield",
        "StartMoving",
        "StopMoving",
        "OutOfService",
        "NoteDrain",
        "Evict",
        "NextToGo",
    ];
    let on_pods = ["Detach", "Reattach", "DeleteDetached", "Restart", "ForceDelete", "DeleteAttachment"];
    let workloads = [
        LocalVolume,
        BudgetBlocksDrain,
        NewNodeNotReady,
        WrongZone,
        MovingPods,
        WorkloadUnreachable,
        EvictingPods,
        Soaking,
        PodsNotReady,
        ReturningPods,
    ];
    let stops = [ClusterPaused, PoolPaused, PolicyPaused, PolicyInvalid, GateClosed, ProtectedPod];
    let endings =
        [Refreshed, Kept, DeletedByOthers, Cancelled, Recovered, AttemptsExhausted, MachineNotFound, AlreadyRequested];
    let rollbacks = [ProvisionTimeout, PauseLifted, PoolChanged, WriteFailed, SpareRemoved, CannotGoBack];
    let waits =
        [Rebooting, RepairsSlowed, Queued, PoolSettling, RolloutInProgress, PoolDeleting, Draining, CreationBlocked];
    let budgets = [ClusterBudget, FleetBudget, OtherZoneInFlight, MachinesMissing];
    let brakes =
        [PoolHeld, ContactLost, ClusterUnhealthy, OtherZoneDown, HealthCheckHalted, CoolingDown, ReplacementUnhealthy];

    let acts = [Act::FAULTS, Act::CHANGES, Act::IN_WORKLOADS, Act::FOLLOW_UPS, Act::REPAIRS].concat();
    let mut wanted = Vec::from_iter(acts.into_iter().map(Reached::Act).chain([Reached::Batch, Reached::Window]));
    wanted.extend(Strategy::iter().map(Reached::Deleted));
    let writes = [&steps[..], &reports, &rare_reports, &marks, &on_pods, &options].concat();
    for request in steps.iter().filter(|step| **step != "Unmark").chain(&reports).chain(&["Read"]) {
        wanted.extend(with_each_fault(request));
    }
    let reasons = [&endings[..], &rollbacks, &waits, &budgets, &brakes, &workloads, &stops].concat();
    wanted.extend(reached(&writes, &reasons));
    wanted
}

/// The races that these schedules have excused more often than their ceilings allow.
pub fn excesses(coverage: &Coverage, schedules: u64) -> Vec<Race> {
    let is_over = |race: &Race| {
        // A short run is allowed three standard deviations, since its count is that uncertain.
        let expected = (race.ceiling() * schedules) as f64 / 1e6;
        let allowed = if schedules < 1_000_000 { expected + 3.0 * expected.sqrt() + 1.0 } else { expected };
        coverage.get(&Reached::Excused(*race)).is_some_and(|times| *times as f64 > allowed)
    };
    Race::iter().filter(is_over).collect()
}
