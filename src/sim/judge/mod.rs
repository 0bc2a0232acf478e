//! The promises, judged on the API server's objects.
//!
//! - [`steps`]: each write of ours, as it lands.
//! - [`machines`]: each Machine that Cluster API makes or deletes.
//! - [`workloads`]: what our writes mean for the pods.
//! - [`rest`]: what is left once nothing more happens.

mod machines;
mod rest;
mod steps;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Millis, Reached, SECOND, Sender, World};
use crate::api::marks::SetBy;
use crate::api::reason::Reason;
use crate::view::{Machine, MachineDeployment, MachineRefresh, Object};

/// The races that are excused, since Kubernetes has no transaction over several objects.
/// `docs/simulator.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Race {
    LateLoss,
    LateCancel,
    LateStop,
    LateScaleUp,
    LateCreation,
    LateTemplate,
    LateWorkloadChange,
    LiftedPause,
    OvertakenRaise,
    OvertakenMark,
    MarkedSiblingInMove,
    TwoLeaders,
}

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
    /// The version at which each race last began, by the Machine, pool or Cluster that it is about.
    races: BTreeMap<(Race, String), u64>,
    /// By Machine: the last write that marked its Node or a pod there, and when it landed.
    marked: BTreeMap<String, (Sender, Millis)>,
    /// By Machine: the last write that took off it our note that there may be such marks.
    cleared: BTreeMap<String, Sender>,
    /// The Machines for which a user has created or retried a record.
    asked_by_hand: BTreeSet<String>,
    /// The Machines whose record a user has deleted.
    dismissed: BTreeSet<String>,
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
    /// The Machines made since the last raise.
    spares: BTreeSet<String>,
    /// Deleting Machines that a move has brought back to life.
    revived: BTreeSet<String>,
    /// The old sets of an OnDelete pool in which Cluster API has missed a Machine, and taken it for deleted.
    pub lowered_early: BTreeSet<String>,
    /// The version at which each process last began to count against the budgets, with a claim or a mark.
    used_budget_at: BTreeMap<usize, u64>,
    /// The last claim: the version that it made, and the version that raised its set.
    claimed_at: u64,
    raised_at: Option<u64>,
    /// The generation of the policy under which it was made.
    claimed_under: usize,
    /// Where the live read behind the last lowering began.
    lowered_from: u64,
    /// The version at which we last deleted a spare.
    spare_deleted_at: u64,
    /// The version at which the newest Machine was made.
    created_at: u64,
    pub was_blocked: bool,
}

impl World {
    pub fn broke(&mut self, rule: &'static str, detail: String) {
        self.say("BROKEN", || format!("{rule}: {detail}"));
        self.judge.broken.get_or_insert((rule, detail));
    }

    pub fn history(&mut self, pool: &str) -> &mut PoolHistory {
        self.judge.histories.get_mut(pool).unwrap()
    }

    fn excuse(&mut self, race: Race) {
        self.say("judge", || format!("excused: {race:?}"));
        self.reached.push(Reached::Excused(race));
    }

    /// Excuses a write if the race began after the live read behind it did.
    fn lost_race(&mut self, race: Race, about: &str, sender: Sender) -> bool {
        let lost = self.race_began(race, about) > sender.read_from;
        if lost {
            self.excuse(race);
        }
        lost
    }

    /// The version at which the race last began, or zero.
    fn race_began(&self, race: Race, about: &str) -> u64 {
        self.judge.races.get(&(race, about.to_owned())).copied().unwrap_or_default()
    }

    /// The Machine's pool, unless either is being deleted.
    fn lasting_pool_of(&self, machine: &Machine) -> Option<Arc<MachineDeployment>> {
        self.api.pools.get(machine.pool()?).filter(|pool| !pool.meta.deleting && !machine.is_deleting()).cloned()
    }

    fn begin_race(&mut self, race: Race, about: &str) {
        self.judge.races.insert((race, about.to_owned()), self.version);
    }

    /// Takes note of what each change explains, or excuses.
    pub fn judge_change(&mut self, before: Option<&Object>, after: Option<&Object>) {
        match (before, after) {
            _ if self.judge.is_moving => {}
            (Some(Object::MachineDeployment(old)), Some(Object::MachineDeployment(new))) => self.pool_changed(old, new),
            (Some(Object::Cluster(old)), Some(Object::Cluster(new)))
                if (new.paused && !old.paused) || (old.contact.is_true() && !new.contact.is_true()) =>
            {
                self.begin_race(Race::LateStop, &new.meta.name);
            }
            (Some(Object::Machine(old)), Some(Object::Machine(new)))
                if (!old.is_deleting() && new.is_deleting())
                    || (old.node_ready.is_true() && !new.node_ready.is_true()) =>
            {
                self.begin_race(Race::LateLoss, new.pool().unwrap());
            }
            (Some(Object::Machine(old)), None) if old.retirement.is_none() => {
                let pool = old.pool().unwrap();
                if self.api.sets.get(old.set().unwrap()).is_some_and(|set| set.surge.is_some() || !set.acknowledged) {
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
        if let Some(condition) = new.status.conditions.last() {
            self.reached.extend(reason_named(&condition.reason).map(Reached::Reason));
        }
    }

    fn pool_changed(&mut self, old: &MachineDeployment, new: &MachineDeployment) {
        let name = &new.meta.name;
        if new.request != old.request {
            self.begin_race(Race::LateCancel, name);
        }
        if old.claim.is_some() && new.claim.is_none() {
            self.begin_race(Race::OvertakenRaise, name);
        }
        if new.claim.is_some() && old.pause != SetBy::Nobody && new.pause == SetBy::Nobody {
            self.begin_race(Race::LiftedPause, name);
            if self.api.sets_of(name).any(|set| set.surge.is_some() || !set.acknowledged) {
                self.excuse_scale_down(Race::LiftedPause, name, targets_of(new));
            }
        }
        if new.meta.generation == old.meta.generation && new.meta.deleting == old.meta.deleting {
            return;
        }
        if new.replicas > old.replicas {
            self.begin_race(Race::LateScaleUp, name);
        }
        let history = self.history(name);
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
        let is_in_the_way = self.api.pools.get(pool).is_some_and(|pool| {
            pool.readable_claim()
                .is_some_and(|it| pool.meta.deleting || (it.replicas, &it.spec) != (pool.replicas, &pool.spec))
        });
        if is_the_same && is_in_the_way && !self.faults.has_delayed {
            self.broke("the owner is kept waiting", format!("{pool} is claimed 10 s after it was changed"));
        }
    }
}

fn targets_of(pool: &MachineDeployment) -> usize {
    pool.readable_claim().map_or(0, |claim| claim.targets.len())
}

fn reason_named(name: &str) -> Option<Reason> {
    Reason::ALL.iter().copied().find(|reason| reason.as_str() == name)
}
