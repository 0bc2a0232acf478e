//! What the schedules have reached. One that never gets to a fault proves nothing about it.

use std::collections::BTreeMap;

use super::Act;
use super::faults::{REQUEST_FAULTS, RequestFault};
use super::judge::Race;
use crate::api::reason::Reason;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reached {
    Act(Act),
    /// A write that landed, or a request that met a fault.
    Request(String, Option<RequestFault>),
    /// A record waited, or ended, for this reason.
    Reason(Reason),
    Batch,
    Excused(Race),
}

/// How often each has been reached.
pub type Coverage = BTreeMap<Reached, u64>;

/// What every run of many schedules must reach, and this one has not.
pub fn gaps(coverage: &Coverage) -> Vec<Reached> {
    use Reason::*;
    let steps = ["Claim", "Amend", "Release", "Raise", "Lower", "Mark", "Unmark", "Delete", "RemoveFinalizer"];
    let reports = ["CreateRecord", "UpdateRecord", "RecordStatus", "PutPoolRefresh", "SetCondition", "RemoveCondition"];
    let rare_reports = ["DeleteRecord", "DeletePoolRefresh", "SkipRemediation", "Dismiss", "PolicyStatus"];
    let marks = ["NodeMarked", "Fence", "Drain", "Shield", "StartMoving", "StopMoving", "OutOfService"];
    let on_pods = ["Detach", "Reattach", "DeleteDetached", "Restart", "ForceDelete", "DeleteAttachment"];
    let workloads = [LocalVolume, BudgetBlocksDrain, NewNodeNotReady, WrongZone, MovingPods, WorkloadUnreachable];
    let stops = [ClusterPaused, PoolPaused, PolicyPaused, PolicyInvalid];
    let endings =
        [Refreshed, DeletedByOthers, Cancelled, Recovered, AttemptsExhausted, MachineNotFound, AlreadyRequested];
    let rollbacks = [ProvisionTimeout, PauseLifted, PoolChanged, WriteFailed];
    let waits = [Queued, PoolSettling, RolloutInProgress, PoolDeleting, Draining, CreationBlocked];
    let budgets = [ClusterBudget, FleetBudget, OtherZoneInFlight];
    let brakes = [PoolHeld, ContactLost, ClusterUnhealthy, OtherZoneDown, HealthCheckHalted, CoolingDown];

    let acts = [Act::FAULTS, Act::CHANGES, Act::IN_WORKLOADS, Act::FOLLOW_UPS, Act::REPAIRS].concat();
    let mut wanted = Vec::from_iter(acts.into_iter().map(Reached::Act).chain([Reached::Batch]));
    let writes = [&steps[..], &reports, &rare_reports, &marks, &on_pods].concat();
    wanted.extend(writes.into_iter().map(|write| Reached::Request(write.to_owned(), None)));
    for request in steps.iter().filter(|step| **step != "Unmark").chain(&reports).chain(&["Read"]) {
        wanted.extend(REQUEST_FAULTS.map(|fault| Reached::Request(request.to_string(), Some(fault))));
    }
    let reasons = [&endings[..], &rollbacks, &waits, &budgets, &brakes, &workloads, &stops].concat();
    wanted.extend(reasons.into_iter().map(Reached::Reason));
    wanted.retain(|it| !coverage.contains_key(it));
    wanted
}
