//! The snapshot, the settings and the time, with the questions that every part of the planner asks.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::workload::Gaze;
use super::{Census, Settings, Snapshot, Written, stored};
use crate::api::claim::Claim;
use crate::api::marks::Retirement;
use crate::api::reason::{Note, Reason};
use crate::policy::{Rules, governing};
use crate::view::{Deployment, Kind, Machine, Policy};

/// How long a live read vouches for the steps that follow it.
const LIVE_FOR: SignedDuration = SignedDuration::from_secs(2);
/// How far the clock of whoever stored a time may be ahead of ours.
pub const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);

pub struct Scene<'a> {
    pub seen: &'a Snapshot,
    pub settings: &'a Settings,
    pub now: Timestamp,
    pub deployment: Option<&'a Arc<Deployment>>,
    pub claim: Option<&'a Claim>,
    /// Why the pool's claim cannot be used, if it has one that cannot.
    pub claim_fault: Option<String>,
    pub policy: Option<&'a Policy>,
    pub rules: Cow<'a, Rules>,
    pub gaze: Gaze,
    census: OnceCell<Census>,
    alarm: Cell<Option<Timestamp>>,
    wants_confirmation: Cell<bool>,
}

impl<'a> Scene<'a> {
    pub fn new(seen: &'a Snapshot, settings: &'a Settings, now: Timestamp) -> Self {
        let deployment = seen.deployment.as_ref();
        let policy = seen.cluster.as_ref().zip(deployment).and_then(|(c, d)| governing(&seen.policies, c, d));
        let claim_fault = deployment.and_then(|pool| stored::claim_fault(seen, pool));
        let rules = match policy.map(|policy| &policy.rules) {
            None => Cow::Borrowed(Rules::standard()),
            Some(Ok(rules)) => Cow::Borrowed(rules.as_ref()),
            Some(Err(_)) => stored::rules_in_flight(seen).map_or(Cow::Borrowed(Rules::strictest()), Cow::Owned),
        };
        Self {
            seen,
            settings,
            now,
            deployment,
            claim: deployment.and_then(|deployment| deployment.readable_claim()).filter(|_| claim_fault.is_none()),
            claim_fault,
            policy,
            rules,
            gaze: Gaze::default(),
            census: OnceCell::new(),
            alarm: Cell::new(None),
            wants_confirmation: Cell::new(false),
        }
    }

    /// Whether the time has come. If not, the plan asks to be made again when it does.
    pub fn has_come(&self, time: Timestamp) -> bool {
        if time > self.now {
            self.alarm.set(Some(self.alarm.get().map_or(time, |alarm| alarm.min(time))));
        }
        time <= self.now
    }

    /// Whether `duration` has gone by since `start`, which may be any time that an object holds.
    pub fn has_passed(&self, duration: SignedDuration, start: Timestamp) -> bool {
        start.checked_add(duration).is_ok_and(|time| self.has_come(time))
    }

    /// Like `has_passed`, for a wait that counts from a stored time. One that was edited into the future holds nothing.
    pub fn is_over(&self, duration: SignedDuration, start: Timestamp) -> bool {
        start.duration_since(self.now) > MAX_CLOCK_SKEW || self.has_passed(duration, start)
    }

    pub fn alarm(&self) -> Option<Timestamp> {
        self.alarm.get()
    }

    /// Whether the snapshot was just read live. If not, the plan asks for that.
    pub fn is_confirmed(&self) -> bool {
        let is_live = self.seen.read_live_at.is_some_and(|read| self.now.duration_since(read) <= LIVE_FOR);
        self.wants_confirmation.set(self.wants_confirmation.get() || !is_live);
        is_live
    }

    pub fn wants_confirmation(&self) -> bool {
        self.wants_confirmation.get()
    }

    /// The name of the pool.
    pub fn pool(&self) -> &'a str {
        self.seen.subject.name()
    }

    pub fn cluster(&self) -> &'a str {
        self.seen.cluster_name().unwrap_or_default()
    }

    pub fn machine(&self, name: &str) -> Option<&'a Arc<Machine>> {
        self.seen.machines.get(name)
    }

    pub fn machines(&self) -> impl Iterator<Item = &'a Arc<Machine>> + use<'a> {
        self.seen.machines.values()
    }

    pub fn machines_of(&self, set: &'a str) -> impl Iterator<Item = &'a Arc<Machine>> + use<'a> {
        self.machines().filter(move |machine| machine.set() == Some(set))
    }

    /// Whether its Node fails, or a health check asks for it. Another check may find it well all the same.
    pub fn is_sick(&self, machine: &Machine) -> bool {
        machine.is_sick() || (self.seen.remediations.contains(machine.name()) && !machine.remediation_forced)
    }

    /// Whether our last write to this object, other than to its status, has failed.
    pub fn is_refused(&self, kind: Kind, name: &str) -> bool {
        self.refusal(kind, name).is_some()
    }

    /// The same, with the API server's words.
    pub fn refusal(&self, kind: Kind, name: &str) -> Option<Note> {
        let error = self.seen.failed_writes.get(&Written { kind, name: name.to_owned(), is_status: false })?;
        Some(Reason::RecordRefused.note(format!("{kind} {name} cannot be stored, and is tried again: {error}")))
    }

    pub fn has_invalid_policy(&self) -> bool {
        self.policy.is_some_and(|policy| policy.rules.is_err())
    }

    /// Whether the Machine's set has more live Machines than it wants.
    pub fn is_set_overfull(&self, machine: &Machine) -> bool {
        let Some(set) = machine.set().and_then(|set| self.seen.sets.get(set)) else { return false };
        self.machines_of(&set.meta.name).filter(|machine| machine.is_alive()).count() > set.replicas as usize
    }

    /// A spare that was made for this Machine, and is on its way out.
    pub fn leaving_spare(&self, machine: &str) -> Option<&'a Arc<Machine>> {
        self.machines().find(|spare| matches!(&spare.retirement, Some(Retirement::SpareFor(name)) if name == machine))
    }

    /// The worker Nodes of the whole Cluster.
    pub fn census(&self) -> &Census {
        self.census.get_or_init(|| {
            let mut census = self.seen.neighbours.clone();
            if let Some(deployment) = self.deployment {
                census.count(deployment, self.machines());
            }
            census
        })
    }

    pub fn attempts(&self) -> u32 {
        self.rules.attempts.unwrap_or(self.settings.attempts)
    }

    /// `clusterctl move` and restores work on a paused Cluster, so its objects may be half there.
    pub fn is_frozen(&self) -> bool {
        self.seen.cluster.as_ref().is_some_and(|cluster| cluster.paused)
    }

    pub fn frozen_note(&self) -> Note {
        Reason::ClusterPaused.note(format!("Cluster {} is paused. Resume it to go on.", self.cluster()))
    }

    /// Whether the pool or its Cluster is being deleted, or is gone.
    pub fn is_doomed(&self) -> bool {
        self.seen.cluster.as_ref().is_none_or(|cluster| cluster.meta.deleting)
            || self.deployment.is_none_or(|deployment| deployment.meta.deleting)
    }

    /// "RefreshPolicy nightly", for a message that says where a setting comes from.
    pub fn policy_name(&self) -> String {
        self.policy.map_or("a RefreshPolicy".to_owned(), |policy| format!("RefreshPolicy {}", policy.meta.name))
    }
}
