//! The promises, judged on the API server's objects and on what users have done. No ledger or baseline of ours is read.
//!
//! - [`steps`], [`starts`] and [`deletes`]: each write of ours, as it lands.
//! - [`machines`]: each Machine that Cluster API makes or deletes.
//! - [`control_plane`]: the same for a control plane, and what it is left with.
//! - [`holds`]: closed gates, the brakes, `keep` and `guardDeletes`.
//! - [`repairs`]: reboots, and what repairs may cost.
//! - [`workloads`]: what our writes mean for the pods.
//! - [`moves`]: whether the pods run elsewhere when their Machine goes.
//! - [`rest`] and [`progress`]: what is left once nothing more happens.
//! - [`races`]: what is excused.
//!
//! # What is checked
//!
//! - At each write of ours: a deleted Machine is flagged or a spare, and its pool keeps its capacity, or under
//!   `DeleteFirst` lacks no more than its budget. No budget is exceeded, no foreign pause is lifted, nothing starts
//!   under a paused or invalid policy, and nothing is scaled or deleted in a paused Cluster. A write is judged by the
//!   policy that its pass had in the cache, and a start also passes if the present budgets allow it. A Machine that
//!   was sick in the last 20 s counts as a repair, since a cache may be that far behind.
//! - When we delete a flagged Machine: no local data goes under `localVolumes: Block`, and no zonal volume is
//!   stranded. Its drain is skipped only if its Node has been unreachable for `deadNode.after`. Otherwise the new Node
//!   takes pods and is safe from the autoscaler, no sole replica goes down under `Surge` or `Restart` before their
//!   timeout, and no budget that `blockedDrains` waits for can never allow an eviction.
//! - For a planned refresh: no gate is closed, no earlier replacement is sick, and no protected pod is evicted before
//!   its time. Where we drain, no healthy pod is left on the Node, and each that we evicted has a successor that has
//!   started. Pods may be left after `provisionTimeout`, and a slow successor is not waited for if the owner or a
//!   repair waits for the pool.
//! - When we delete a spare: no local data or protected pod goes.
//! - In an outage: nothing starts that no person has asked for, and no Machine whose Node may return goes without a
//!   spare.
//! - When a VM is destroyed or a drain begins: it was not to be kept, and the guard has waited for the replacement.
//! - When we taint a Node, force out a pod or detach a volume: its VM has been destroyed.
//! - At each Machine that Cluster API makes or deletes: a request of the owner's, or a raise, detach or delete of
//!   ours, explains it. No race excuses the loss of a Machine that is neither flagged, nor our spare, nor marked by
//!   its owner. A pool that is being deleted is not counted.
//! - In a control plane: we delete and detach nothing. It deletes only a flagged Machine, our spare, or what its owner
//!   or a health check has asked for, and none for us while it has no more than its replicas. A flagged Machine that
//!   serves is drained only once the new ones are ready, or gone. We hand back only a Machine that a health check asks
//!   for, or whose components fail. At rest the template's name is as it was, unless a move has revived the Machine
//!   and its control plane cannot delete it yet. No `remediation-in-progress` that our spare has caused is left.
//! - When the owner changes a claimed pool, and nothing is delayed: the claim is gone within 10 s.
//! - At rest, first with pauses and outages still standing and then without: every record has ended or names a cause
//!   that is true, no mark is left in either cluster, each pool has its owner's count, and a fresh process writes
//!   nothing. A busy pool is a cause only for someone who has asked for `Surge`, and no drain of ours may hold the
//!   place of another Machine. A control plane whose Cluster is being deleted is not judged on what it makes or
//!   deletes. One schedule in 16 goes on until its records expire, unless a pool other than a MachineDeployment has a
//!   failed refresh and a Machine that is too old: that one starts over each week.
//! - Progress, at each rest. Where a health check watches a pool that still has a Machine that is not ready, the same
//!   acts are played at the same times against stock remediation, without us. If that mends the pool, we must stand at
//!   a stop for data or capacity, or at a person's pause or cancel. [`progress`] lists them. A Machine that is left to
//!   its control plane, and is not held, is as well off as without us, and so is one whose control plane waits for a
//!   drain that hangs, or that a person has paused.

mod control_plane;
mod deletes;
mod holds;
mod machines;
mod moves;
mod progress;
mod races;
mod repairs;
mod rest;
mod starts;
mod steps;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::races::Race;
use super::faults::LONGEST_DELAY;
use super::pools::as_pool;
use super::setup::Limits;
use super::{Millis, Reached, SECOND, Sender, World, cluster_of};
use crate::api::marks::SetBy;
use crate::api::reason::Reason;
use crate::api::refresh::Phase;
use crate::api::strategy::StrategyChoice;
use crate::view::{Machine, MachineDeployment, MachineRefresh, Object};

/// A rule that is broken, and by what.
type Violation = (&'static str, String);

#[derive(Default)]
pub struct Judge {
    /// The first one ends the schedule.
    pub broken: Option<Violation>,
    /// Writes of ours that have landed since the last rest.
    pub writes: u64,
    pub is_moving: bool,
    pub histories: BTreeMap<String, PoolHistory>,
    races: races::Events,
    /// The second leaders, and the writes that were given up on, that have not excused anything yet.
    pub overlaps: u32,
    /// The changes in the workload cluster that have, by their place in its history.
    spent_changes: BTreeSet<usize>,
    /// By Machine.
    starts: BTreeMap<String, starts::Start>,
    /// The Machines for which a record has named `DeleteFirst`.
    goes_first: BTreeSet<String>,
    /// By Machine: the last write that marked its Node or a pod there, and when it landed.
    marked: BTreeMap<String, (Sender, Millis)>,
    /// By Machine: the last write that took off it our note that there may be such marks.
    cleared: BTreeMap<String, Sender>,
    /// The Machines for which a user has created or retried a record.
    pub asked_by_hand: BTreeSet<String>,
    /// Those whose record was still open at a retry or at a second record, which then asks for nothing.
    asked_in_vain: BTreeSet<String>,
    /// The Machines whose record a user has deleted.
    dismissed: BTreeSet<String>,
    /// By Machine: the version at which a user deleted the only record of its attempt. Until someone asks again.
    cancelled_at: BTreeMap<String, u64>,
    /// By Machine: the last write that lifted its hold.
    let_go: BTreeMap<String, Sender>,
    /// The Machines that were down at that write.
    was_down: BTreeSet<String>,
    /// By Machine: when it last stopped being sick, or a health check stopped asking for it.
    recovered_at: BTreeMap<String, Millis>,
    /// By Machine: the version since which it is sick.
    sick_since: BTreeMap<String, u64>,
    /// By Cluster: when it was last resumed, or came back in contact.
    resumed_at: BTreeMap<String, Millis>,
    /// By Cluster: since when most of its Nodes are sick.
    outage_since: BTreeMap<String, Millis>,
    /// By Machine or Cluster: the version since which a gate on it is closed.
    gate_closed_at: BTreeMap<String, u64>,
    /// By spare: the Machine that we have deleted for it.
    replaced: BTreeMap<String, String>,
    /// By Machine: the version at which a person deleted it while it had the guard.
    pub guarded: BTreeMap<String, u64>,
    /// By record: the VM that it was last open for.
    vm_of_record: BTreeMap<String, u64>,
    /// By Machine: the template of its pool when an attempt on it last failed.
    failed_under: BTreeMap<String, String>,
    /// By Node, until we uncordon it: the applications of which we have evicted a healthy pod, and how many were healthy.
    moved: BTreeMap<String, BTreeMap<String, usize>>,
    /// The Nodes on which a mark has been excused.
    overtaken_marks: BTreeSet<String>,
}

/// What explains the Machines that come and go in one pool.
#[derive(Default)]
pub struct PoolHistory {
    /// How many Cluster API may make and delete because of what someone has asked for.
    pub may_create: u32,
    may_delete: u32,
    /// How many of those were a flagged Machine or a spare, which a race may explain as well.
    deleted_in_refresh: u32,
    /// And how many more because of a race.
    excused_creations: Vec<Race>,
    excused_deletions: Vec<Race>,
    /// The Machines made since the last raise, or since the first of those now detached left its set.
    pub spares: BTreeSet<String>,
    /// The Machines for which an attempt has begun.
    targets: BTreeSet<String>,
    /// Deleting Machines that a move has brought back to life.
    revived: BTreeSet<String>,
    /// The old sets of an OnDelete pool in which Cluster API has missed Machines and taken them for deleted: how many.
    pub lowered_early: BTreeMap<String, u32>,
    /// Those of the missed Machines that existed then.
    pub missed: BTreeSet<String>,
    /// The version that the last claim made, and whether its set has been raised.
    claimed_at: u64,
    is_raised: bool,
    /// The generation of the policy at the last start.
    started_under: usize,
    /// The version at which its owner last changed it.
    changed_at: u64,
    /// The template before its present one, and the version at which that came.
    earlier_template: Option<(String, u64)>,
    /// When its owner last scaled it down.
    scaled_down_at: Option<Millis>,
    /// Since when it has had a detached Machine without a break. They can pass the lack of a place on to each other.
    detached_since: Millis,
    /// Where the live read behind the last lowering began.
    lowered_from: u64,
    /// The version at which we last deleted a spare.
    spare_deleted_at: u64,
    /// The version at which the newest Machine was made.
    created_at: u64,
    pub was_blocked: bool,
    /// The flagged Machines that a control plane has deleted, until their drains begin.
    deleted_for_us: BTreeSet<String>,
    /// Whether it had one Machine too many, because of us, at its last remediation.
    remediated_beside_spare: bool,
}

impl World {
    pub fn broke(&mut self, rule: &'static str, detail: String) {
        self.say("BROKEN", || format!("{rule}: {detail}"));
        if !self.is_stock {
            self.judge.broken.get_or_insert((rule, detail));
        }
    }

    pub fn history(&mut self, pool: &str) -> &mut PoolHistory {
        self.judge.histories.get_mut(pool).unwrap()
    }

    /// The Machine's pool, unless either is being deleted, or their Cluster is.
    fn lasting_pool_of(&self, machine: &Machine) -> Option<Arc<MachineDeployment>> {
        let is_going = machine.is_deleting() || self.api.clusters.get(&machine.cluster)?.meta.deleting;
        self.api.pools.get(machine.pool()?).filter(|pool| !pool.meta.deleting && !is_going).cloned()
    }

    /// The policy that a write follows. Under an invalid one, a refresh keeps the settings of one that it has had.
    fn policies_for(&self, machine: &Machine, sender: Sender) -> &[Limits] {
        let is_invalid = self.policies[sender.policy].policy.provision_timeout.is_some();
        let first =
            if is_invalid { self.judge.histories[machine.pool().unwrap()].started_under } else { sender.policy };
        &self.policies[first.min(sender.policy)..=sender.policy]
    }

    /// Whether the pool has a claim, or an attempt on a Machine that is not being deleted.
    pub fn has_attempts(&self, pool: &str) -> bool {
        self.api.pools.get(pool).is_some_and(|pool| pool.claim.is_some())
            || self.api.machines_of(pool).any(|it| it.attempt.is_some() && !it.is_deleting())
    }

    fn is_in_an_attempt(&self, machine: &str) -> bool {
        let is_claimed =
            self.api.pools.values().any(|pool| pool.readable_claim().is_some_and(|it| it.target(machine).is_some()));
        self.api.machines.get(machine).is_some_and(|it| !it.is_deleting() && (is_claimed || it.attempt.is_some()))
    }

    /// Only its record says which spare has replaced a Machine, so without that it is a spare like any other.
    pub fn note_deleted_record(&mut self, pool: &str, machine: &str) {
        let replacements = self.judge.replaced.iter().filter(|(_, old)| *old == machine).map(|(new, _)| new.clone());
        self.judge.histories.get_mut(pool).unwrap().spares.extend(replacements);
    }

    /// A request to create a record may have been on its way when a user deleted an earlier one.
    pub fn judge_new_record(&mut self, machine: &str, sender: Sender) {
        if self.judge.cancelled_at.get(machine).is_some_and(|version| sender.sent_at < *version) {
            self.judge.cancelled_at.remove(machine);
            self.excuse(Race::LateCancel);
        }
    }

    /// Someone may have asked anew for any Machine.
    pub fn note_request(&mut self) {
        self.judge.cancelled_at.clear();
    }

    pub fn is_changed_by_owner(&self, pool: &MachineDeployment) -> bool {
        let claim = pool.readable_claim();
        claim.is_some_and(|it| pool.meta.deleting || (it.replicas, &it.spec) != (pool.replicas, &pool.spec))
    }

    /// Takes note of what each change explains, or excuses.
    pub fn judge_change(&mut self, before: Option<&Object>, after: Option<&Object>) {
        if self.judge.is_moving {
            return self.note_state(before, after);
        }
        if let Some((old, new)) = before.and_then(as_pool).zip(after.and_then(as_pool)) {
            self.pool_changed(&old, &new);
        }
        self.note_state(before, after);
        match (before, after) {
            (Some(Object::Cluster(old)), Some(Object::Cluster(new)))
                if (new.paused && !old.paused) || (old.contact.is_true() && !new.contact.is_true()) =>
            {
                let pools = Vec::from_iter(self.providers.keys().filter(|it| cluster_of(it) == new.meta.name).cloned());
                pools.iter().for_each(|pool| self.begin_race(Race::LateStop, pool));
            }
            (Some(Object::Cluster(old)), Some(Object::Cluster(new)))
                if (old.paused, old.contact) != (new.paused, new.contact) =>
            {
                self.judge.resumed_at.insert(new.meta.name.clone(), self.clock.now);
            }
            (Some(Object::Machine(old)), Some(Object::Machine(new)))
                if (!old.is_deleting() && new.is_deleting())
                    || (old.node_ready.is_true() && !new.node_ready.is_true())
                    || (old.available && !new.available) =>
            {
                self.begin_race(Race::LateLoss, &self.pool_of(new));
            }
            (Some(Object::Machine(old)), None) if old.retirement.is_none() => {
                let pool = &self.pool_of(old);
                let set = old.set().and_then(|set| self.api.sets.get(set));
                if set.is_some_and(|set| set.surge.is_some() || !set.acknowledged) {
                    self.begin_race(Race::LateCreation, pool);
                }
            }
            // A scale-down reaches the set of a paused pool, or the Machines of a paused set, only now.
            (Some(Object::MachineSet(old)), Some(Object::MachineSet(new)))
                if (new.replicas < old.replicas && old.surge.is_none())
                    || (old.pause != new.pause
                        && self.api.machines_in(&new.meta.name).count() > new.replicas as usize) =>
            {
                self.history(&new.pool).scaled_down_at = Some(self.clock.now);
            }
            (Some(Object::Remediation(old)), None) => {
                self.begin_race(Race::LateCancel, &old.meta.name);
                self.judge.recovered_at.insert(old.meta.name.clone(), self.clock.now);
            }
            (Some(Object::MachineRefresh(old)), None) => {
                self.begin_race(Race::LateCancel, old.machine());
                let name = old.machine();
                self.judge.dismissed.insert(name.to_owned());
                if self.is_in_an_attempt(name)
                    && !self.install.is_releasing
                    && self.api.records.values().all(|it| it.machine() != name)
                {
                    self.judge.cancelled_at.insert(name.to_owned(), self.version);
                }
            }
            (None, Some(Object::Remediation(new))) => {
                self.vm(&new.meta.name).bad_spells += 1;
                self.note_request();
            }
            (old, Some(Object::MachineRefresh(new))) => self.record_changed(old, new),
            _ => {}
        }
    }

    /// Since when each Machine is sick, and each gate is closed.
    fn note_state(&mut self, before: Option<&Object>, after: Option<&Object>) {
        let version = self.version;
        let since = |map: &mut BTreeMap<String, u64>, name: &str, holds: bool| match holds {
            true => map.entry(name.to_owned()).or_insert(version) == &version,
            false => map.remove(name).is_some(),
        };
        match (before, after) {
            (_, Some(Object::Cluster(it))) => {
                since(&mut self.judge.gate_closed_at, &it.meta.name, !it.gates.is_empty());
            }
            (_, Some(Object::Machine(it))) | (Some(Object::Machine(it)), None) => {
                let (name, is_there) = (it.name(), after.is_some());
                since(&mut self.judge.gate_closed_at, name, is_there && !it.gates.is_empty());
                if since(&mut self.judge.sick_since, name, is_there && it.is_sick()) && !it.is_sick() {
                    self.judge.recovered_at.insert(name.to_owned(), self.clock.now);
                }
                if !is_there {
                    self.judge.replaced.remove(name);
                    self.judge.cancelled_at.remove(name);
                }
                self.note_outage(&it.cluster);
            }
            _ => {}
        }
    }

    fn record_changed(&mut self, old: Option<&Object>, new: &MachineRefresh) {
        if new.is_cancelled() && matches!(old, Some(Object::MachineRefresh(old)) if !old.is_cancelled()) {
            self.begin_race(Race::LateCancel, new.machine());
        }
        let has_ended = |it: &MachineRefresh| it.status.phase.is_some_and(Phase::has_ended);
        let is_retried = !new.retry && matches!(old, Some(Object::MachineRefresh(old)) if old.retry);
        let opens = !has_ended(new) && !matches!(old, Some(Object::MachineRefresh(old)) if !has_ended(old));
        if let Some(vm) = self.vms.get(new.machine()).filter(|_| opens || is_retried) {
            let is_original = vm.boots_at.is_some_and(|time| time < 0);
            // A record that starts over for a later Machine of that name forgets the earlier one's replacement.
            self.judge.replaced.retain(|_, old| {
                old != new.machine() || is_original || self.judge.vm_of_record.get(&new.meta.name) == Some(&vm.serial)
            });
            // Our cache may still have had an earlier Machine of that name.
            let is_known = is_original || vm.made_at + LONGEST_DELAY < self.clock.now;
            self.judge.vm_of_record.insert(new.meta.name.clone(), if is_known { vm.serial } else { 0 });
        }
        if new.retry {
            self.judge.asked_by_hand.insert(new.machine().to_owned());
            self.judge.asked_in_vain.extend((!has_ended(new)).then(|| new.machine().to_owned()));
        }
        if new.spec.strategy == Some(StrategyChoice::DeleteFirst) {
            self.judge.goes_first.insert(new.machine().to_owned());
        }
        let waits_on = new.status.waiting_on.as_deref().and_then(Reason::named);
        if waits_on.is_some_and(|reason| reason.end().is_none()) && new.status.phase != Some(Phase::RollingBack) {
            self.broke("the reference names no end for a wait", format!("{waits_on:?}"));
        }
        if let Some(condition) = new.status.conditions.last() {
            let reason = Reason::named(&condition.reason);
            self.reached.extend(reason.map(Reached::Reason));
            self.judge
                .asked_in_vain
                .extend((reason == Some(Reason::AlreadyRequested)).then(|| new.machine().to_owned()));
        }
    }

    fn pool_changed(&mut self, old: &MachineDeployment, new: &MachineDeployment) {
        let name = &new.meta.name;
        if new.request != old.request {
            self.begin_race(Race::LateCancel, name);
        }
        if new.claim.is_some() && old.pause != SetBy::Nobody && new.pause == SetBy::Nobody {
            self.begin_race(Race::LiftedPause, name);
            // That uses up an attempt.
            let targets = new.readable_claim().into_iter().flat_map(|claim| &claim.targets);
            self.judge.failed_under.extend(targets.map(|it| (it.machine.clone(), new.template.clone())));
            if self.api.sets_of(name).any(|set| set.surge.is_some() || !set.acknowledged) {
                self.excuse_scale_down(Race::LiftedPause, name, targets_of(new));
            }
        }
        let wanted: u32 = self.api.sets_of(name).map(|set| set.replicas).sum();
        if old.pause == SetBy::Others && new.pause == SetBy::Nobody && wanted < new.replicas {
            self.begin_race(Race::LateScaleUp, name);
        }
        if new.meta.generation == old.meta.generation && new.meta.deleting == old.meta.deleting {
            return;
        }
        if new.replicas > old.replicas {
            self.begin_race(Race::LateScaleUp, name);
        }
        let is_rolling_back = |it: &&Arc<Machine>| it.readable_attempt().is_some_and(|it| it.target.dropped.is_some());
        let rolling_back = self.api.machines_of(name).filter(is_rolling_back).count() as u32;
        let (now, version) = (self.clock.now, self.version);
        let history = self.history(name);
        history.changed_at = version;
        if new.template != old.template {
            history.earlier_template = Some((old.template.clone(), version));
        }
        history.scaled_down_at = (new.replicas < old.replicas).then_some(now).or(history.scaled_down_at);
        // They can no longer go back, and their spares may have been deleted.
        history.may_create += if new.template != old.template { rolling_back } else { 0 };
        history.may_create += new.replicas.saturating_sub(old.replicas);
        history.may_delete += old.replicas.saturating_sub(new.replicas);
        if new.template != old.template && !new.on_delete {
            history.may_create += new.replicas;
        }
        if new.claim.is_some() {
            let (pool, claim) = (name.clone(), history.claimed_at);
            self.after(10 * SECOND, move |world| world.judge_owner_wait(&pool, claim));
        }
    }

    /// A set is raised with no pause to guard it: Cluster API lowers it, and picks the Machines that go.
    fn excuse_scale_down(&mut self, race: Race, pool: &str, machines: usize) {
        let history = self.history(pool);
        history.excused_deletions.extend(vec![race; machines]);
        history.excused_creations.extend(vec![race; machines]);
    }

    /// The pool's owner has waited long enough for the claim made at this version to go.
    fn judge_owner_wait(&mut self, pool: &str, claim: u64) {
        let is_the_same = self.history(pool).claimed_at == claim;
        let is_in_the_way = self.api.pools.get(pool).is_some_and(|pool| self.is_changed_by_owner(pool));
        if is_the_same && is_in_the_way && !self.faults.has_delayed {
            self.broke("the owner is kept waiting", format!("{pool} is claimed 10 s after it was changed"));
        }
    }
}

fn targets_of(pool: &MachineDeployment) -> usize {
    pool.readable_claim().map_or(0, |claim| claim.targets.len())
}
