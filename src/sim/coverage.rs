//! What the schedules have reached. One that never gets to a fault proves nothing about it.

use std::collections::BTreeMap;

use super::acts::Act;
use super::judge::Race;
use super::trouble::Mishap;
use crate::api::reason::Reason;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reached {
    Act(Act),
    /// A write that landed, or a request that met a mishap.
    Write(&'static str, Option<Mishap>),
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
        let steps = ["Claim", "Amend", "Release", "Raise", "Lower", "Mark", "Unmark", "Delete", "LetGo"];
        let reports = ["CreateRecord", "UpdateRecord", "RecordStatus", "PutReceipt", "Post", "Retract"];
        let rare_reports = ["DeleteRecord", "DeleteReceipt", "Hide", "PolicyStatus"];
        let endings =
            [Refreshed, DeletedByOthers, Cancelled, Recovered, AttemptsExhausted, MachineNotFound, AlreadyRequested];
        let rollbacks = [ProvisionTimeout, PauseLifted, PoolChanged, WriteFailed];
        let waits = [Queued, PoolSettling, RolloutInProgress, ClusterPaused, PoolPaused, PoolDeleting, Draining];
        let budgets = [ClusterBudget, FleetBudget, OtherZoneInFlight];
        let brakes = [PoolHeld, ContactLost, ClusterUnhealthy, OtherZoneDown, HealthCheckHalted, CoolingDown];

        let mut wanted = vec![Reached::Batch];
        wanted.extend([Act::FAULTS, Act::MEDDLING, Act::SEQUELS].concat().into_iter().map(Reached::Act));
        wanted.extend(steps.iter().chain(&reports).chain(&rare_reports).map(|write| Reached::Write(write, None)));
        for request in steps.iter().filter(|step| **step != "Unmark").chain(&reports).chain(&["Read"]) {
            wanted.extend(Mishap::ALL.map(|mishap| Reached::Write(request, Some(mishap))));
        }
        wanted.extend([&endings[..], &rollbacks, &waits, &budgets, &brakes].concat().into_iter().map(Reached::Reason));
        wanted.retain(|it| !self.0.contains_key(it));
        wanted
    }
}
