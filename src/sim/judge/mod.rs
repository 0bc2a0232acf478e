//! The promises, judged on the API server's objects.
//!
//! - [`steps`], [`starts`] and [`deletes`]: each write of ours, as it lands.
//! - [`machines`]: each Machine that Cluster API makes or deletes.
//! - [`control_plane`]: the same for a control plane, and what it is left with.
//! - [`workloads`]: what our writes mean for the pods.
//! - [`rest`] and [`progress`]: what is left once nothing more happens.
//! - [`races`]: what is excused.

mod control_plane;
mod deletes;
mod machines;
mod progress;
mod races;
mod rest;
mod starts;
mod steps;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::races::Race;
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
    asked_by_hand: BTreeSet<String>,
    /// The Machines whose record a user has deleted.
    dismissed: BTreeSet<String>,
    /// By Machine: the last write that lifted its hold.
    let_go: BTreeMap<String, Sender>,
    /// The Machines that were down at that write.
    was_down: BTreeSet<String>,
    /// By Machine: when it last stopped being sick.
    recovered_at: BTreeMap<String, Millis>,
    /// The Nodes on which a mark has been excused.
    overtaken_marks: BTreeSet<String>,
}

/// What explains the Machines that come and go in one pool.
#[derive(Default)]
pub struct PoolHistory {
    /// How many Cluster API may make and delete because of what someone has asked for.
    pub may_create: u32,
    may_delete: u32,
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
    has_spare_failed: bool,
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

    pub fn is_changed_by_owner(&self, pool: &MachineDeployment) -> bool {
        let claim = pool.readable_claim();
        claim.is_some_and(|it| pool.meta.deleting || (it.replicas, &it.spec) != (pool.replicas, &pool.spec))
    }

    /// Takes note of what each change explains, or excuses.
    pub fn judge_change(&mut self, before: Option<&Object>, after: Option<&Object>) {
        if self.judge.is_moving {
            return;
        }
        if let Some((old, new)) = before.and_then(as_pool).zip(after.and_then(as_pool)) {
            self.pool_changed(&old, &new);
        }
        if let (Some(Object::Machine(old)), Some(Object::Machine(new))) = (before, after)
            && old.is_sick()
            && !new.is_sick()
        {
            self.judge.recovered_at.insert(new.name().to_owned(), self.clock.now);
        }
        match (before, after) {
            (Some(Object::Cluster(old)), Some(Object::Cluster(new)))
                if (new.paused && !old.paused) || (old.contact.is_true() && !new.contact.is_true()) =>
            {
                let pools = Vec::from_iter(self.providers.keys().filter(|it| cluster_of(it) == new.meta.name).cloned());
                pools.iter().for_each(|pool| self.begin_race(Race::LateStop, pool));
            }
            (Some(Object::Machine(old)), Some(Object::Machine(new)))
                if (!old.is_deleting() && new.is_deleting())
                    || (old.node_ready.is_true() && !new.node_ready.is_true())
                    || (old.available && !new.available) =>
            {
                self.begin_race(Race::LateLoss, new.pool().unwrap());
            }
            (Some(Object::Machine(old)), None) if old.retirement.is_none() => {
                let pool = old.pool().unwrap();
                let set = old.set().and_then(|set| self.api.sets.get(set));
                if set.is_some_and(|set| set.surge.is_some() || !set.acknowledged) {
                    self.begin_race(Race::LateCreation, pool);
                }
            }
            (Some(Object::Remediation(old)), None) => self.begin_race(Race::LateCancel, &old.meta.name),
            (Some(Object::MachineRefresh(old)), None) => {
                self.begin_race(Race::LateCancel, old.machine());
                self.judge.dismissed.insert(old.machine().to_owned());
            }
            (old, Some(Object::MachineRefresh(new))) => self.record_changed(old, new),
            _ => {}
        }
    }

    fn record_changed(&mut self, old: Option<&Object>, new: &MachineRefresh) {
        if new.is_cancelled() && matches!(old, Some(Object::MachineRefresh(old)) if !old.is_cancelled()) {
            self.begin_race(Race::LateCancel, new.machine());
        }
        if new.ledger.is_none() || new.retry {
            self.judge.asked_by_hand.insert(new.machine().to_owned());
        }
        if new.spec.strategy == Some(StrategyChoice::DeleteFirst) {
            self.judge.goes_first.insert(new.machine().to_owned());
        }
        if let Some(pool) = new.pool().filter(|_| new.ledger.as_ref().is_some_and(|ledger| ledger.failures > 0)) {
            self.history(pool).has_spare_failed = true;
        }
        let waits_on = new.status.waiting_on.as_deref().and_then(Reason::named);
        if waits_on.is_some_and(|reason| reason.end().is_none()) && new.status.phase != Some(Phase::RollingBack) {
            self.broke("the reference names no end for a wait", format!("{waits_on:?}"));
        }
        if let Some(condition) = new.status.conditions.last() {
            self.reached.extend(Reason::named(&condition.reason).map(Reached::Reason));
        }
    }

    fn pool_changed(&mut self, old: &MachineDeployment, new: &MachineDeployment) {
        let name = &new.meta.name;
        if new.request != old.request {
            self.begin_race(Race::LateCancel, name);
        }
        if new.claim.is_some() && old.pause != SetBy::Nobody && new.pause == SetBy::Nobody {
            self.begin_race(Race::LiftedPause, name);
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
        let history = self.history(name);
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
