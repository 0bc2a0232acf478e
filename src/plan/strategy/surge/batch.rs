//! The Machines of a claimed pool: which spare is whose, what the gates say, and how many each set should have.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::api::claim::{self, Claim, Dropped};
use crate::api::marks::Retirement;
use crate::api::reason::Note;
use crate::plan::gate::{self, Candidate, Verdict};
use crate::plan::input::{Context, pair_by_zone};
use crate::plan::request::Refreshes;
use crate::plan::strategy::timer::Timer;
use crate::plan::strategy::{retire, surplus};
use crate::plan::write::Step;
use crate::view::{Machine, MachineDeployment, MachineSet};

pub struct Batch<'a> {
    pub ctx: &'a Context<'a>,
    pub refreshes: &'a Refreshes<'a>,
    pub pool: &'a Arc<MachineDeployment>,
    pub claim: &'a Claim,
    /// The set that makes the spares.
    pub growing_set: Option<&'a Arc<MachineSet>>,
    /// In the claim's order.
    pub targets: Vec<Target<'a>>,
    /// The Machines that the pool did not have before and that are not being deleted, the most useful first.
    spares: Vec<&'a Arc<Machine>>,
}

pub struct Target<'a> {
    pub stored: &'a claim::Target,
    pub state: State<'a>,
    /// What the gates were asked about. Empty unless it waits and has its record.
    pub candidate: Option<Candidate<'a>>,
}

pub enum State<'a> {
    /// Still to be replaced.
    Waiting(Verdict),
    /// Being deleted or gone, whoever did it.
    Retired,
    /// Its attempt is rolled back.
    Kept(&'a Dropped),
}

impl Target<'_> {
    pub fn verdict(&self) -> Option<&Verdict> {
        if let State::Waiting(verdict) = &self.state { Some(verdict) } else { None }
    }

    pub fn waits_for(&self) -> Option<Note> {
        let verdict = self.verdict().filter(|verdict| matches!(verdict, Verdict::Wait(_) | Verdict::Unknown(_)))?;
        Some(retire::note(&self.stored.machine, verdict))
    }
}

impl<'a> Batch<'a> {
    pub fn new(
        ctx: &'a Context<'a>,
        refreshes: &'a Refreshes<'a>,
        pool: &'a Arc<MachineDeployment>,
        claim: &'a Claim,
    ) -> Self {
        let was_moved = claim.pool_uid != pool.meta.uid;
        let reuses_name = |m: &Machine| !was_moved && claim.target(m.name()).is_some_and(|t| t.uid != m.meta.uid);
        let original = |name: &str| ctx.machine(name).filter(|machine| !machine.is_deleting() && !reuses_name(machine));
        // A spare has taken over only once the old Machine is deleted. If our mark were enough, writing it would change
        // the order of the spares, and the mark would have to be written again.
        let has_taken_over = |spare: &Machine| {
            (claim.targets.iter().filter_map(|target| ctx.machine(&target.machine).filter(|old| old.is_deleting())))
                .any(|old| matches!(&old.retirement, Some(Retirement::ReplacedBy(name)) if name == spare.name()))
        };
        let in_sets = ctx.machines().filter(|m| !m.is_deleting() && !m.is_set_aside());
        let mut spares: Vec<_> = in_sets.filter(|m| ctx.is_spare(m) || reuses_name(m)).collect();
        spares.sort_by_cached_key(|m| {
            let is_rejected = claim.targets.iter().any(|target| rejects(target, m));
            (is_rejected, Reverse(m.is_well()), m.is_marked(), Reverse(has_taken_over(m)), m.meta.created)
        });

        // The best spares take the places of the Machines that have left already, whoever deleted them.
        let vacancies = claim.existing.iter().filter(|name| original(name).is_none()).count();
        let waiting =
            claim.targets.iter().filter(|target| target.dropped.is_none()).filter_map(|t| original(&t.machine));
        let waiting = Vec::from_iter(waiting);
        let best = spares.iter().copied().skip(vacancies).take(waiting.len());
        let mut assigned = pair_by_zone(ctx, &waiting, best.collect()).into_iter();

        let target = |stored: &'a claim::Target| match (original(&stored.machine), &stored.dropped) {
            (None, _) => Target { stored, state: State::Retired, candidate: None },
            (Some(_), Some(dropped)) => Target { stored, state: State::Kept(dropped), candidate: None },
            (Some(machine), None) => {
                let spare = assigned.next().flatten();
                let refresh = refreshes.get(&stored.record).filter(|it| it.record.machine() == stored.machine);
                let candidate = refresh.map(|it| Candidate::of(ctx, refreshes, it, machine).with_spare(spare));
                let verdict =
                    candidate.as_ref().map_or_else(|| retire::without_record(ctx, stored), gate::before_the_delete);
                Target { stored, state: State::Waiting(timer(ctx, claim, stored).apply(ctx, verdict)), candidate }
            }
        };
        let growing_set = ctx.snapshot.sets.get(&claim.set).filter(|set| !set.meta.deleting);
        Self { ctx, refreshes, pool, claim, growing_set, targets: claim.targets.iter().map(target).collect(), spares }
    }

    /// Whether nothing has happened to any target yet.
    pub fn is_untouched(&self) -> bool {
        let is_marked = |target: &Target| self.ctx.machine(&target.stored.machine).is_some_and(|m| m.is_marked());
        self.targets.iter().all(|target| target.verdict().is_some() && !is_marked(target))
    }

    /// How many Machines a set should have besides deleting ones, given what has become of the targets.
    ///
    /// Say that an OnDelete pool has sets old=2 and new=1, and V is in old. While V waits for its
    /// spare that is old=2 and new=2; once V is retired, old=1 and new=2; if V is kept, as before.
    pub fn wanted(&self, set: &str) -> u32 {
        let Claim { sets, set: growing, replicas, .. } = self.claim;
        let before = |set: &str| sets.get(set).copied().unwrap_or_default();
        // An old set of an OnDelete pool makes no new Machines, whoever deletes one.
        let lost = |set: &str| before(set).saturating_sub(self.size_of(set));
        if set != growing {
            return before(set) - lost(set);
        }
        let retired = self.count(|target| matches!(target.state, State::Retired));
        let retired_here = self.count(|target| matches!(target.state, State::Retired) && target.stored.set == set);
        let replaced = self.count(|target| !matches!(target.state, State::Kept(_)));
        let needed = before(set).saturating_sub(retired_here).saturating_add(replaced);
        // If the owner now wants more Machines, or someone has deleted another of an old set, a spare is one of them.
        let lost_in_old_sets: u32 = sets.keys().filter(|set| *set != growing).map(|set| lost(set)).sum();
        let others_lost = lost_in_old_sets.saturating_sub(retired - retired_here);
        let room = self.pool.replicas.saturating_add(others_lost).saturating_sub(*replicas);
        // Only spares that exist: one made later could be from a template that the owner has left.
        self.size_of(set).clamp(needed, needed.saturating_add(room))
    }

    /// The least useful spare of a set that has too many, and the Machine that it was made for.
    pub fn surplus_spare(&self) -> Option<(&'a Arc<Machine>, &'a str)> {
        let spare = self.spares.iter().rev().find(|spare| self.is_surplus(spare))?;
        if let Some(Retirement::SpareFor(machine)) = &spare.retirement {
            return Some((spare, machine));
        }
        let still_has_spare = |target: &&Target| {
            matches!(target.state, State::Kept(_)) && self.ctx.leaving_spare(&target.stored.machine).is_none()
        };
        let rejecting = self.targets.iter().find(|target| rejects(target.stored, spare));
        let target = rejecting.or(self.targets.iter().find(still_has_spare)).or(self.targets.first())?;
        Some((spare, &target.stored.machine))
    }

    /// The Machines that Cluster API should delete if it took the raise back now: one for each target. From when a raise
    /// may be on its way, until every set has acted on its lowering.
    pub fn first_to_go(&self, growing: &MachineSet) -> Vec<&'a Arc<Machine>> {
        let Self { ctx, claim, .. } = *self;
        let is_settled = |set: &Arc<MachineSet>| set.acknowledged && self.size_of(&set.meta.name) <= set.replicas;
        let may_be_raised = growing.surge.is_some() || claim.set_version == Some(growing.meta.version);
        if !may_be_raised && ctx.sets().all(is_settled) {
            return Vec::new();
        }
        let staying = self.targets.iter().filter(|target| !matches!(target.state, State::Retired));
        let flagged = staying.filter_map(|target| ctx.machine(&target.stored.machine));
        // An `OnDelete` pool lowers their set, and leaves the raised one as it is.
        let (here, mut chosen): (Vec<_>, Vec<_>) = flagged.partition(|it| it.set() == Some(&claim.set));
        let is_done = |it: &Target| matches!(it.state, State::Retired) && it.stored.set != claim.set;
        let held = ctx.machines_of(&claim.set).filter(|it| it.is_deleting() && it.has_our_finalizer());
        let spares = self.spares.iter().rev().copied().filter(|spare| spare.set() == Some(&claim.set));
        let (expendable, with_data): (Vec<_>, Vec<_>) = spares.partition(|it| surplus::is_expendable(ctx, it));
        let in_order = held.chain(expendable).chain(here).chain(with_data);
        chosen.extend(in_order.take(self.targets.len() - self.count(is_done) as usize));
        chosen
    }

    /// A Machine that we have marked but not deleted, and that is now to stay.
    pub fn marked_but_staying(&self) -> Option<&'a Arc<Machine>> {
        let is_waiting =
            |m: &Machine| self.targets.iter().any(|it| it.verdict().is_some() && it.stored.machine == m.name());
        let mut marked = self.ctx.machines().filter(|m| !m.is_deleting() && (m.is_marked() || m.has_our_finalizer()));
        marked.find(|it| it.attempt.is_none() && !it.is_set_aside() && !is_waiting(it) && !self.is_surplus(it))
    }

    /// Whether the pool has been held for as long as it may be: the time is up, or its owner waits.
    pub fn must_release(&self) -> bool {
        let Self { ctx, claim, .. } = self;
        ctx.is_over(claim.since, claim.timeout) || gate::pool_changed_by_owner(ctx, claim).is_some()
    }

    /// Whether the rollback goes on without this step, which keeps failing.
    pub fn skips(&self, step: &Step) -> bool {
        self.must_release() && self.ctx.keeps_failing(&step.id()).is_some()
    }

    /// Whether it is among the least useful spares, as many as its set has too many.
    fn is_surplus(&self, machine: &Machine) -> bool {
        // A set that the claim does not know was made while someone lifted our pause. It is not ours to scale.
        let known = machine.set().filter(|set| *set == self.claim.set || self.claim.sets.contains_key(*set));
        let Some(set) = known else { return false };
        let worst_first = self.spares.iter().rev().filter(|spare| spare.set() == Some(set));
        let surplus = self.size_of(set).saturating_sub(self.wanted(set));
        worst_first.take(surplus as usize).any(|spare| spare.name() == machine.name())
    }

    fn size_of(&self, set: &str) -> u32 {
        self.ctx.size_of(set) as u32
    }

    fn count(&self, matches: impl Fn(&Target) -> bool) -> u32 {
        self.targets.iter().map(|target| u32::from(matches(target))).sum()
    }
}

pub fn timer<'a>(ctx: &Context, claim: &'a Claim, target: &'a claim::Target) -> Timer<'a> {
    let started = ctx.snapshot.sets.get(&claim.set).and_then(|set| set.surge);
    Timer { target, since: claim.since, started, timeout: claim.timeout, set: &claim.set }
}

fn rejects(target: &claim::Target, spare: &Machine) -> bool {
    target.dropped.as_ref().is_some_and(|dropped| dropped.spare.as_deref() == Some(spare.name()))
}
