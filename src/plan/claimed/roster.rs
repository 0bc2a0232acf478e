//! Who is who in a claimed pool, and how many Machines each set should have.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::claim::{Claim, Dropped, Target};
use crate::api::marks::Retirement;
use crate::plan::Access;
use crate::plan::scene::Scene;
use crate::view::{Deployment, Machine, Set};

pub struct Roster<'a> {
    pub pool: &'a Arc<Deployment>,
    pub claim: &'a Claim,
    pub growing_set: Option<&'a Arc<Set>>,
    /// One for each of the claim's targets, in their order.
    pub seats: Vec<Seat<'a>>,
    /// The live Machines that the pool did not have before, the most useful first.
    spares: Vec<&'a Arc<Machine>>,
    /// How many Machines each old set of an OnDelete pool has lost, whoever deleted them. It makes no new ones.
    lost: BTreeMap<&'a str, u32>,
    alive_in_growing_set: u32,
}

pub struct Seat<'a> {
    pub target: &'a Target,
    pub state: State<'a>,
    /// The spare that would take this Machine's place.
    pub spare: Option<&'a Arc<Machine>>,
}

pub enum State<'a> {
    /// Alive, and still to be replaced.
    Waiting(&'a Arc<Machine>),
    /// Deleting or gone, whoever did it.
    Retired,
    /// Alive, and to be kept.
    Dropped(&'a Dropped),
}

impl<'a> Roster<'a> {
    pub fn call(scene: &Scene<'a>, pool: &'a Arc<Deployment>, claim: &'a Claim) -> Self {
        let was_moved = claim.pool_uid != pool.meta.uid;
        let is_namesake = |m: &Machine| !was_moved && claim.target(m.name()).is_some_and(|t| t.uid != m.meta.uid);
        let alive = |name: &str| scene.machine(name).filter(|machine| machine.is_alive() && !is_namesake(machine));
        // Only once the old Machine is deleted: a mark alone would reorder the spares, and so call for another mark.
        let has_taken_over = |spare: &Machine| {
            (claim.targets.iter().filter_map(|target| scene.machine(&target.machine).filter(|old| !old.is_alive())))
                .any(|old| matches!(&old.retirement, Some(Retirement::ReplacedBy(name)) if name == spare.name()))
        };
        let mut spares: Vec<_> =
            scene.machines().filter(|m| m.is_alive() && (pool.has_spare(m.name()) || is_namesake(m))).collect();
        let is_rejected = |spare: &Machine| claim.targets.iter().any(|target| rejects(target, spare));
        spares.sort_by_cached_key(|m| {
            (is_rejected(m), Reverse(m.could_serve()), m.is_marked(), Reverse(has_taken_over(m)), m.meta.created)
        });

        // The best spares stand in for the Machines that have left already, whoever deleted them.
        let vacancies = claim.existing.iter().filter(|name| alive(name).is_none()).count();
        let seat = |target: &'a Target| {
            let state = match (alive(&target.machine), &target.dropped) {
                (None, _) => State::Retired,
                (Some(_), Some(dropped)) => State::Dropped(dropped),
                (Some(machine), None) => State::Waiting(machine),
            };
            Seat { target, state, spare: None }
        };
        let mut seats: Vec<Seat> = claim.targets.iter().map(seat).collect();
        assign(scene, &mut seats, spares.get(vacancies..).unwrap_or_default());
        let growing_set = scene.seen.sets.get(&claim.set).filter(|set| !set.meta.deleting);
        let lost = claim.sets.iter().filter(|(set, _)| **set != claim.set).map(|(set, base)| {
            let left = scene.machines_of(set).filter(|machine| machine.is_alive()).count();
            (set.as_str(), base.saturating_sub(left as u32))
        });
        let alive_in_growing_set = scene.machines_of(&claim.set).filter(|machine| machine.is_alive()).count() as u32;
        Self { pool, claim, growing_set, seats, spares, lost: lost.collect(), alive_in_growing_set }
    }

    /// Whether nothing has happened to any target yet.
    pub fn is_untouched(&self) -> bool {
        self.seats.iter().all(|seat| matches!(seat.state, State::Waiting(machine) if !machine.is_marked()))
    }

    /// Whether the set is still raised, though someone has removed the mark that says so.
    pub fn has_lost_surge_mark(&self, set: &Set) -> bool {
        set.replicas == self.raised_count() && (self.is_untouched() || self.wanted(&set.meta.name) < set.replicas)
    }

    /// The replicas of the growing set while it is raised.
    pub fn raised_count(&self) -> u32 {
        self.base(&self.claim.set).saturating_add(self.count(|_| true))
    }

    /// How many live Machines a set should have, given what has become of the targets.
    ///
    /// Say that an OnDelete pool has sets old=2 and new=1, and V is in old. While V waits for its
    /// spare that is old=2 and new=2; once V is retired, old=1 and new=2; if V is dropped, as before.
    pub fn wanted(&self, set: &str) -> u32 {
        if set != self.claim.set {
            return self.base(set) - self.lost.get(set).unwrap_or(&0);
        }
        let retired = self.count(|seat| matches!(seat.state, State::Retired));
        let retired_here = self.count(|seat| matches!(seat.state, State::Retired) && seat.target.set == set);
        let remaining = self.base(set).saturating_sub(retired_here);
        let dropped = self.count(|seat| matches!(seat.state, State::Dropped(_)));
        // If the owner now wants more Machines, or someone has deleted another of an old set, a spare is one of them.
        let lost_siblings = self.lost.values().sum::<u32>().saturating_sub(retired - retired_here);
        let room = self.pool.replicas.saturating_add(lost_siblings).saturating_sub(self.claim.replicas);
        let needed = remaining.saturating_add(self.count(|_| true) - dropped);
        // Only spares that exist: one made later could be from a template that the owner has left.
        self.alive_in_growing_set.clamp(needed, needed.saturating_add(room))
    }

    /// The least useful spare of a set that has too many, and the Machine that it was made for.
    pub fn surplus_spare(&self, scene: &Scene<'a>) -> Option<(&'a Arc<Machine>, &'a str)> {
        let spare = self.spares.iter().rev().find(|spare| self.is_surplus(scene, spare))?;
        if let Some(Retirement::SpareFor(machine)) = &spare.retirement {
            return Some((spare, machine));
        }
        let still_has_spare = |seat: &&Seat| {
            matches!(seat.state, State::Dropped(_)) && scene.leaving_spare(&seat.target.machine).is_none()
        };
        let rejecting = self.seats.iter().find(|seat| rejects(seat.target, spare));
        let seat = rejecting.or(self.seats.iter().find(still_has_spare)).or(self.seats.first())?;
        Some((spare, &seat.target.machine))
    }

    /// A live Machine that we began to retire, and that is now to stay.
    pub fn marked_in_vain(&self, scene: &Scene<'a>) -> Option<&'a Arc<Machine>> {
        let is_waiting = |machine: &Machine| {
            self.seats.iter().any(|seat| matches!(seat.state, State::Waiting(m) if m.name() == machine.name()))
        };
        let mut marked = scene.machines().filter(|m| m.is_alive() && (m.is_marked() || m.is_held()));
        marked.find(|machine| !is_waiting(machine) && !self.is_surplus(scene, machine))
    }

    /// Whether it is among the least useful spares, as many as its set has too many.
    fn is_surplus(&self, scene: &Scene<'a>, machine: &'a Machine) -> bool {
        let Some(set) = machine.set() else { return false };
        let worst_first = self.spares.iter().rev().filter(|spare| spare.set() == Some(set));
        worst_first.take(self.surplus(scene, set)).any(|spare| spare.name() == machine.name())
    }

    fn surplus(&self, scene: &Scene<'a>, set: &'a str) -> usize {
        // A set that the claim does not know was made while someone lifted our pause. It is not ours to trim.
        if set != self.claim.set && !self.claim.sets.contains_key(set) {
            return 0;
        }
        scene.machines_of(set).filter(|machine| machine.is_alive()).count().saturating_sub(self.wanted(set) as usize)
    }

    fn base(&self, set: &str) -> u32 {
        self.claim.sets.get(set).copied().unwrap_or_default()
    }

    fn count(&self, matches: impl Fn(&Seat) -> bool) -> u32 {
        self.seats.iter().map(|seat| u32::from(matches(seat))).sum()
    }
}

fn rejects(target: &Target, spare: &Machine) -> bool {
    target.dropped.as_ref().is_some_and(|dropped| dropped.spare.as_deref() == Some(spare.name()))
}

/// Gives each waiting Machine one of the best free spares: one in its own zone if there is one, else the next.
fn assign<'a>(scene: &Scene, seats: &mut [Seat<'a>], free: &[&'a Arc<Machine>]) {
    let waiting = seats.iter().filter(|seat| matches!(seat.state, State::Waiting(_))).count();
    let mut free: Vec<_> = free.iter().copied().take(waiting).collect();
    for any_zone in [false, true] {
        for seat in seats.iter_mut().filter(|seat| seat.spare.is_none()) {
            let State::Waiting(machine) = seat.state else { continue };
            let fits = |spare: &&Arc<Machine>| any_zone || zone_of(scene, spare) == zone_of(scene, machine);
            seat.spare = free.iter().position(fits).map(|index| free.remove(index));
        }
    }
}

fn zone_of<'a>(scene: &Scene<'a>, machine: &'a Machine) -> Option<&'a str> {
    let Access::Open(view) = &scene.seen.workload else { return machine.zone.as_deref() };
    machine.zone.as_deref().or_else(|| view.node(machine.node.as_ref()?)?.zone())
}
