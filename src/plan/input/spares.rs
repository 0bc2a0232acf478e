//! Which new Machine is the spare of which flagged one.
//!
//! Nothing on a Machine says why its set has made it, so we count. Say that a pool had A, B and C when A was detached.
//! Since then someone has deleted B, and X and Y are new. The better of the two takes B's place, and the other is A's.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::Context;
use crate::api::attempt::{Attempt, Baseline};
use crate::api::claim::{Claim, Dropped};
use crate::api::condition::whole_seconds;
use crate::api::ledger::{Ledger, Outcome};
use crate::api::marks::Retirement;
use crate::view::{Machine, MachineRefresh, MachineSet};

#[derive(Default)]
pub struct Spares<'a> {
    /// By the name of the flagged Machine.
    assigned: BTreeMap<&'a str, &'a Arc<Machine>>,
    places: BTreeMap<&'a str, Place<'a>>,
    /// By the name of the spare: the flagged Machine that it is assigned to, or whose place it has.
    made_for: BTreeMap<&'a str, &'a str>,
    /// The Machines that a claimed pool did not have before and that are not being deleted, the most useful first.
    pub under_claim: Vec<&'a Arc<Machine>>,
}

/// Where a detached Machine returns to when its attempt is rolled back.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Free(&'a Arc<MachineSet>),
    /// This spare has to go first.
    TakenBy(&'a Arc<Machine>),
    /// A rollout is emptying its set, or the set would delete another Machine for it.
    None,
}

/// Of what use a spare is under a claim, the best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    /// The Machine that it replaces is deleted. If our mark on that one were enough, writing the mark would change this
    /// order, and the mark would have to be written again.
    HasTakenOver,
    Ready,
    ReadyButMarked,
    NotReady,
    NotReadyAndMarked,
    Rejected,
}

impl Use {
    fn of(ctx: &Context, claim: &Claim, spare: &Machine, is_rejected: bool) -> Self {
        let mut flagged = claim.targets.iter().filter_map(|target| ctx.machine(&target.machine));
        match (spare.is_well(), spare.is_marked()) {
            _ if is_rejected => Self::Rejected,
            (true, false) if flagged.any(|old| old.is_deleting() && old.is_replaced_by(spare.name())) => {
                Self::HasTakenOver
            }
            (true, false) => Self::Ready,
            (true, true) => Self::ReadyButMarked,
            (false, false) => Self::NotReady,
            (false, true) => Self::NotReadyAndMarked,
        }
    }
}

/// The pool as it was when the first of the Machines that are now detached left its set.
pub fn oldest_baseline<'a>(machines: impl IntoIterator<Item = &'a Arc<Machine>>) -> Option<&'a Baseline> {
    machines.into_iter().filter_map(|machine| Some(detachment(machine)?.1)).min_by_key(|baseline| baseline.at)
}

/// Whether the Machine was made since then, and may be a spare.
pub fn is_new_to(baseline: Option<&Baseline>, machine: &Machine) -> bool {
    baseline.is_some_and(|baseline| !baseline.existing.contains(machine.name())) && machine.attempt.is_none()
}

fn detachment(machine: &Machine) -> Option<(&Attempt, &Baseline)> {
    let attempt = machine.readable_attempt().filter(|_| machine.is_detached() && !machine.may_be_draining())?;
    Some((attempt, attempt.baseline.as_ref()?))
}

impl<'a> Spares<'a> {
    pub(super) fn of(ctx: &Context<'a>) -> Self {
        if ctx.is_control_plane() {
            return Self::in_control_plane(ctx).unwrap_or_default();
        }
        let mut spares = Self::of_detached(ctx);
        ctx.claim.inspect(|claim| spares.add_those_of(ctx, claim));
        spares
    }

    /// `ctx` has no spares yet, and so knows only those of the claim.
    fn add_those_of(&mut self, ctx: &Context<'a>, claim: &'a Claim) {
        let is_new = |it: &Machine| claim.target(it.name()).is_some() && ctx.claimed(it.name()).is_none();
        let is_spare = |it: &Machine| ctx.is_spare(it) || self.made_for(it.name()).is_some() || is_new(it);
        let mut new =
            Vec::from_iter(ctx.machines().filter(|it| !it.is_deleting() && !it.is_set_aside() && is_spare(it)));
        // The best spares take the places of the Machines that have left already, whoever deleted them.
        let vacancies = claim.existing.len()
            - ctx.machines().filter(|it| !it.is_deleting() && !ctx.is_spare(it) && !is_new(it)).count();
        // One that will not do for a flagged Machine still fills an empty place better than one that boots.
        let is_at_fault = |spare: &Machine| claim.targets.iter().any(|target| target.rejects(spare.name()));
        let is_short = new.iter().filter(|it| it.is_well() && !is_at_fault(it)).count() < vacancies;
        let is_rejected = |spare: &Machine| is_at_fault(spare) && !(is_short && spare.is_well());
        new.sort_by_cached_key(|it| (Use::of(ctx, claim, it, is_rejected(it)), !it.runs_pods(), it.meta.created));
        let waiting = claim.targets.iter().filter(|it| it.dropped.is_none()).filter_map(|it| ctx.claimed(&it.machine));
        let waiting = Vec::from_iter(waiting);
        let best = new.iter().copied().skip(vacancies).take(waiting.len()).collect();
        self.assigned.extend(pair(ctx, &waiting, best));
        self.under_claim = new;
    }

    fn of_detached(ctx: &Context<'a>) -> Self {
        let mut spares = Self::default();
        let Some((baseline, pool)) = oldest_baseline(ctx.machines()).zip(ctx.pool) else { return spares };
        let mut detached: Vec<_> = ctx.machines().filter_map(|m| Some((m, detachment(m)?))).collect();
        // One whose spare is leaving has made the place that is free.
        let has_made_room = |name| ctx.machines().any(|spare| spare.is_deleting() && spare.is_spare_for(name));
        detached.sort_by_cached_key(|(machine, (_, its))| (!has_made_room(machine.name()), its.at));

        // A new Machine may have the name of one that has been replaced since.
        let succeeded =
            BTreeMap::from_iter(ctx.snapshot.records.values().filter_map(|it| Some((it.machine(), succeeded_at(it)?))));
        let is_replaced = |name: &str, since: &Baseline| succeeded.get(name).is_some_and(|at| *at > since.at);
        let was_there = |name: &str, then: &Baseline| then.existing.contains(name) && !is_replaced(name, then);
        let replacements = replacements(ctx, baseline);
        let has_a_place = |machine: &&Arc<Machine>| {
            machine.attempt.is_some()
                || replacements.contains(machine.name())
                || detached.iter().any(|(_, (_, its))| was_there(machine.name(), its))
        };
        let new = ctx.machines().filter(|it| !it.is_deleting() && !it.is_set_aside());
        let new = new.filter(|machine| !was_there(machine.name(), baseline));
        let (placed, mut free): (Vec<_>, Vec<_>) = new.partition(has_a_place);
        let is_rejected = |spare: &Machine| detached.iter().any(|(_, (its, _))| its.target.rejects(spare.name()));
        free.sort_by_key(|spare| (Reverse(spare.is_well()), spare.is_marked(), is_rejected(spare), spare.meta.created));

        // A Machine that is being deleted keeps its place for as long as its set counts it.
        let has_left = |name: &&String| {
            is_replaced(name, baseline) || ctx.in_pool(name).is_none_or(|it| it.may_be_draining() && it.is_detached())
        };
        let scaled_down_by = baseline.replicas.saturating_sub(pool.replicas()) as usize;
        let vacancies = baseline.existing.iter().filter(has_left).count().saturating_sub(scaled_down_by + placed.len());

        let mut waiting = Vec::new();
        for &(machine, (attempt, _)) in &detached {
            let dropped = attempt.target.dropped.as_ref().filter(|_| !machine.is_deleting());
            let place = dropped.map(|why| spares.find_place(ctx, attempt, why, &mut free, vacancies));
            spares.places.extend(place.map(|place| (machine.name(), place)));
            match place {
                Some(Place::TakenBy(spare)) => drop(spares.made_for.insert(spare.name(), machine.name())),
                Some(Place::Free(_)) => {}
                Some(Place::None) | None => waiting.push(machine),
            }
        }

        let mut best: Vec<_> = free.into_iter().skip(vacancies).take(waiting.len()).collect();
        // A Machine that stays after a cancel keeps no spare from one that is to go.
        if best.len() < waiting.len() {
            let asks = |it: &MachineRefresh| {
                let has_asks = it.ledger.as_ref().is_none_or(|ledger| !ledger.asks.is_empty());
                it.retry || (it.is_open() && !it.is_cancelled() && has_asks)
            };
            let is_asked_for = |name| ctx.snapshot.records.values().any(|it| it.machine() == name && asks(it));
            let stays = |it: &'a Machine| ctx.outlasts_a_cancel(it) && !is_asked_for(it.name());
            if !waiting.iter().all(|it| stays(it)) {
                waiting.retain(|it| !stays(it));
            }
        }
        // In the order of their making, so that a slow spare stays with one attempt and uses up that one's time.
        best.sort_by_key(|spare| spare.meta.created);
        spares.assigned.extend(pair(ctx, &waiting, best));
        spares.made_for.extend(spares.assigned.iter().map(|(machine, spare)| (spare.name(), *machine)));
        spares
    }

    /// A control plane has one attempt at a time, and deletes the flagged Machine only when it has all the others that
    /// it wants. Of several new Machines the least ready is the spare, so that all are waited for.
    fn in_control_plane(ctx: &Context<'a>) -> Option<Self> {
        let in_attempt = |it: &'a Arc<Machine>| Some((it, it.readable_attempt()?.baseline.as_ref()?));
        let (flagged, baseline) = ctx.machines().filter(|it| !it.may_be_draining()).find_map(in_attempt)?;
        let others = Vec::from_iter(ctx.machines().filter(|it| !it.is_deleting() && it.name() != flagged.name()));
        let new = || others.iter().copied().filter(|it| !baseline.existing.contains(it.name()));
        let is_complete = others.len() >= ctx.pool.map_or(baseline.replicas, |pool| pool.replicas()) as usize;
        // While one is being deleted it makes no more, so those that it has made are all that can be waited for.
        let has_made_all = is_complete || flagged.is_deleting();
        let spare = new().max_by_key(|it| (!it.is_well(), it.meta.created)).filter(|_| has_made_all);
        Some(Self {
            assigned: spare.map(|spare| (flagged.name(), spare)).into_iter().collect(),
            made_for: new().map(|spare| (spare.name(), flagged.name())).collect(),
            ..Self::default()
        })
    }

    /// `free` has the most useful spares first, and loses the one that is to go. Its first fill the pool's `vacancies`.
    fn find_place(
        &self,
        ctx: &Context<'a>,
        attempt @ Attempt { target, .. }: &'a Attempt,
        why: &Dropped,
        free: &mut Vec<&'a Arc<Machine>>,
        vacancies: usize,
    ) -> Place<'a> {
        let own = ctx.snapshot.sets.get(&target.set).filter(|set| !set.meta.deleting);
        let Some(set) = own else { return Place::None };
        // A MachineDeployment lowers an old set that lacks a Machine, and may be doing so at this moment. Under
        // `OnDelete` it leaves one alone in which a spare, even a deleted one, keeps the place.
        let is_old = ctx.newest_set() != Some(set);
        let has_spare = || {
            let keeps_place = |it: &Arc<Machine>| it.has_our_finalizer() && it.is_spare_for(&target.machine);
            free.iter().skip(vacancies).any(|it| it.set() == Some(&target.set))
                || ctx.machines_of(&target.set).any(keeps_place)
        };
        if is_old && !(ctx.is_on_delete() && has_spare()) {
            return Place::None;
        }
        let returning = self.places.values().filter(|place| matches!(place, Place::Free(its) if *its == set)).count();
        if ctx.size_of(&target.set) + returning < set.replicas as usize {
            return Place::Free(set);
        }
        let in_set = free.iter().enumerate().filter(|(_, spare)| spare.set() == Some(&target.set));
        // One that fills a vacancy may have taken over its pods. One that another rollback has marked is the last choice,
        // or the two would take it from each other for ever.
        let fitness = |(index, spare): &(usize, &&Arc<Machine>)| {
            let is_at_fault = target.rejects(spare.name()) && *index >= vacancies;
            (spare.is_spare_for(&target.machine) || is_at_fault, !spare.is_marked())
        };
        match in_set.max_by_key(fitness) {
            Some((index, _)) => Place::TakenBy(free.remove(index)),
            // The owner has scaled down, and a Machine that nobody wants replaced must not be the price of that.
            None if !why.failed && !is_old && !was_a_spare(ctx, attempt) => Place::Free(set),
            None => Place::None,
        }
    }

    pub fn assigned_to(&self, machine: &str) -> Option<&'a Arc<Machine>> {
        self.assigned.get(machine).copied()
    }

    /// The flagged Machine that this spare is assigned to.
    pub fn awaiting(&self, spare: &str) -> Option<&'a str> {
        self.assigned.iter().find(|(_, its)| its.name() == spare).map(|(machine, _)| *machine)
    }

    pub fn made_for(&self, spare: &str) -> Option<&'a str> {
        self.made_for.get(spare).copied()
    }

    /// `None` unless the Machine is detached, and its attempt is being rolled back.
    pub fn place_of(&self, machine: &str) -> Option<Place<'a>> {
        self.places.get(machine).copied()
    }
}

/// Whether the Machine was made for another, which may since have taken its spare or its place.
fn was_a_spare(ctx: &Context, Attempt { target, baseline, .. }: &Attempt) -> bool {
    let Some((then, machine)) = baseline.as_ref().zip(ctx.machine(&target.machine)) else { return false };
    let was_made_for = |name: &str, ledger: &Ledger| {
        // A move makes every Machine anew, and then their ages say nothing.
        let is_moved = ctx.in_pool(name).is_some_and(|it| !it.is_deleting() && it.meta.created > ledger.requested);
        then.existing.contains(name) && whole_seconds(ledger.requested) <= machine.meta.created && !is_moved
    };
    let mut others = ctx.snapshot.records.values().filter(|it| it.machine() != target.machine);
    then.existing.len() > then.replicas as usize
        && ctx.pool.is_some_and(|pool| pool.replicas() >= then.replicas)
        && others.any(|record| record.ledger.as_ref().is_some_and(|it| was_made_for(record.machine(), it)))
}

fn succeeded_at(record: &MachineRefresh) -> Option<Timestamp> {
    Some(record.ledger.as_ref()?.ending.as_ref().filter(|it| it.outcome == Outcome::Succeeded)?.at)
}

/// The Machines that have taken over from one that we have deleted. The replacement of a spare is a spare, and not one
/// of them.
fn replacements<'a>(ctx: &Context<'a>, baseline: &'a Baseline) -> BTreeSet<&'a str> {
    let by_mark = ctx.machines().filter(|old| old.is_deleting()).filter_map(|old| match &old.retirement {
        Some(Retirement::ReplacedBy(name)) => Some((old.name(), name.as_str())),
        _ => None,
    });
    let of_gone =
        ctx.snapshot.records.values().filter(|it| ctx.in_pool(it.machine()).is_none() || succeeded_at(it).is_some());
    // The replacement of a refresh that had ended by then is not new, but a new Machine may have its name.
    let is_recent = |ledger: &&Ledger| ledger.ending.as_ref().is_none_or(|it| it.at >= whole_seconds(baseline.at));
    let by_record =
        of_gone.filter_map(|it| Some((it.machine(), it.ledger.as_ref().filter(is_recent)?.replacement.as_deref()?)));
    let mut next = BTreeMap::from_iter(by_record.chain(by_mark));
    let mut found = BTreeSet::new();
    for mut old in baseline.existing.iter().map(String::as_str) {
        while let Some(new) = next.remove(old) {
            found.insert(new);
            old = new;
        }
    }
    found
}

/// Gives each waiting Machine one of the spares. First choice is one from the set that it has left, since a spare that
/// goes to another set's Machine cannot make room for a rollback. Then one in its own zone, and then the next.
fn pair<'a>(
    ctx: &Context<'a>,
    waiting: &[&'a Arc<Machine>],
    mut spares: Vec<&'a Arc<Machine>>,
) -> Vec<(&'a str, &'a Arc<Machine>)> {
    let zone = |m: &'a Machine| m.zone.as_deref().or_else(|| ctx.workload()?.node(m.node.as_ref()?)?.zone());
    let (mut waiting, mut pairs) = (waiting.to_vec(), Vec::new());
    for (by_set, by_zone) in [(true, true), (true, false), (false, true), (false, false)] {
        waiting.retain(|old| {
            let left = old.readable_attempt().map(|attempt| attempt.target.set.as_str());
            let fits = |it: &&'a Arc<Machine>| (!by_set || it.set() == left) && (!by_zone || zone(it) == zone(old));
            let found = spares.iter().position(fits).map(|at| (old.name(), spares.remove(at)));
            pairs.extend(found);
            found.is_none()
        });
    }
    pairs
}
