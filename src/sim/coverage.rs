//! What the schedules have reached. One that never gets to a fault proves nothing about it.

use std::collections::BTreeMap;

use super::acts::Act;
use super::faults::RequestFault;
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

#[derive(Default)]
pub struct Coverage(pub BTreeMap<Reached, u64>);

impl Coverage {
    pub fn add(&mut self, reached: impl Iterator<Item = Reached>) {
        reached.for_each(|it| *self.0.entry(it).or_default() += 1);
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(it, count)| *self.0.entry(it).or_default() += count);
    }

    /// What every run of many schedules must reach, and this one has not.
    pub fn gaps(&self) -> Vec<Reached> {
        use Reason::*;
        let steps = ["Claim", "Amend", "Release", "Raise", "Lower", "Mark", "Unmark", "Delete", "RemoveFinalizer"];
        let reports =
            ["CreateRecord", "UpdateRecord", "RecordStatus", "PutPoolRefresh", "SetCondition", "RemoveCondition"];
        let rare_reports = ["DeleteRecord", "DeletePoolRefresh", "SkipRemediation", "Dismiss", "PolicyStatus"];
        let marks = ["NodeMarked", "Fence", "Drain", "Shield", "StartMoving", "StopMoving", "OutOfService"];
        let on_pods = ["Detach", "Reattach", "DeleteDetached", "Restart", "ForceDelete", "DeleteAttachment"];
        let workloads = [LocalVolume, BudgetBlocksDrain, NewNodeNotReady, WrongZone, MovingPods, WorkloadUnreachable];
        let policies = [PolicyPaused, PolicyInvalid];
        let endings =
            [Refreshed, DeletedByOthers, Cancelled, Recovered, AttemptsExhausted, MachineNotFound, AlreadyRequested];
        let rollbacks = [ProvisionTimeout, PauseLifted, PoolChanged, WriteFailed];
        let waits = [
            Queued,
            PoolSettling,
            RolloutInProgress,
            ClusterPaused,
            PoolPaused,
            PoolDeleting,
            Draining,
            CreationBlocked,
        ];
        let budgets = [ClusterBudget, FleetBudget, OtherZoneInFlight];
        let brakes = [PoolHeld, ContactLost, ClusterUnhealthy, OtherZoneDown, HealthCheckHalted, CoolingDown];

        let mut wanted = vec![Reached::Batch];
        wanted.extend(
            [Act::FAULTS, Act::CHANGES, Act::IN_WORKLOADS, Act::FOLLOW_UPS].concat().into_iter().map(Reached::Act),
        );
        let writes = [&steps[..], &reports, &rare_reports, &marks, &on_pods].concat();
        wanted.extend(writes.into_iter().map(|write| Reached::Request(write.to_owned(), None)));
        for request in steps.iter().filter(|step| **step != "Unmark").chain(&reports).chain(&["Read"]) {
            wanted.extend(RequestFault::ALL.map(|fault| Reached::Request(request.to_string(), Some(fault))));
        }
        let reasons = [&endings[..], &rollbacks, &waits, &budgets, &brakes, &workloads, &policies].concat();
        wanted.extend(reasons.into_iter().map(Reached::Reason));
        wanted.retain(|it| !self.0.contains_key(it));
        wanted
    }
}
