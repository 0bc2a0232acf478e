//! The attempts of one claim: what the gates say of each, and how many Machines each set should have.

use std::sync::Arc;

use jiff::Timestamp;

use crate::api::attempt::Attempt;
use crate::api::claim::{self, Claim, Dropped};
use crate::api::marks::Retirement;
use crate::api::reason::Reason;
use crate::plan::gate::{self, Verdict};
use crate::plan::input::Context;
use crate::plan::request::Refreshes;
use crate::plan::strategy::running::Running;
use crate::plan::strategy::{Decision, NextStep, Progress, Stage, lifecycle, retire, surplus};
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
    targets: Vec<Target<'a>>,
}

struct Target<'a> {
    stored: &'a claim::Target,
    state: State<'a>,
}

enum State<'a> {
    /// Still to be replaced.
    Waiting(Box<Running<'a>>, Verdict),
    /// Being deleted or gone, whoever did it.
    Retired,
    /// Its attempt is rolled back.
    Kept(&'a Dropped),
}

impl<'a> Batch<'a> {
    pub fn new(
        ctx: &'a Context<'a>,
        refreshes: &'a Refreshes<'a>,
        pool: &'a Arc<MachineDeployment>,
        claim: &'a Claim,
        attempts: &'a [Attempt],
    ) -> Self {
        let state = |attempt: &'a Attempt| match (ctx.claimed(&attempt.target.machine), &attempt.target.dropped) {
            (None, _) => State::Retired,
            (Some(_), Some(dropped)) => State::Kept(dropped),
            (Some(machine), None) => {
                let running = Running::new(ctx, refreshes, machine, attempt);
                let verdict = running.ask_gates(true);
                State::Waiting(running.into(), verdict)
            }
        };
        let targets =
            attempts.iter().map(|attempt| Target { stored: &attempt.target, state: state(attempt) }).collect();
        let growing_set = ctx.snapshot.sets.get(&claim.set).filter(|set| !set.meta.deleting);
        Self { ctx, refreshes, pool, claim, growing_set, targets }
    }

    /// The attempts whose Machine is still to be replaced.
    pub fn waiting(&self) -> impl Iterator<Item = (&Running<'a>, &Verdict)> {
        self.targets
            .iter()
            .filter_map(|it| if let State::Waiting(it, why) = &it.state { Some((&**it, why)) } else { None })
    }

    /// Whether nothing has happened to any target yet.
    pub fn is_untouched(&self) -> bool {
        self.waiting().filter(|(it, _)| !it.machine.is_marked()).count() == self.targets.len()
    }

    /// After a restore, the raised set may come after its pool. Until this time, it is waited for.
    pub fn restored_by(&self) -> Option<Timestamp> {
        let Self { ctx, pool, claim, .. } = self;
        let is_missing = claim.pool_uid != pool.meta.uid && !ctx.snapshot.sets.contains_key(&claim.set);
        (is_missing && !ctx.pool_is_deleting()).then(|| ctx.deadline(pool.meta.created, claim.timeout))
    }

    /// Stores what the verdicts have changed, if anything.
    pub fn amend(&self) -> Option<Step> {
        let after = |target: &Target| match &target.state {
            State::Waiting(it, verdict) => lifecycle::target_after(it, verdict),
            _ => target.stored.clone(),
        };
        let targets = Vec::from_iter(self.targets.iter().map(after));
        (targets != self.claim.targets)
            .then(|| Step::Amend { pool: self.pool.clone(), claim: Claim { targets, ..self.claim.clone() } })
    }

    pub fn note_rollbacks(&self) -> Option<Step> {
        self.waiting().any(|(_, verdict)| matches!(verdict, Verdict::Abort(_))).then(|| self.amend())?
    }

    pub fn release(&self) -> Step {
        Step::Release { pool: self.pool.clone() }
    }

    /// Takes the pool's step, or tells each record what it waits for.
    pub fn report(&self, next: NextStep, decision: &mut Decision) {
        let Self { ctx, claim, pool, .. } = *self;
        let scaling_back = || Reason::RestoringReplicas.note(format!("Scaling MachineSet {} back.", claim.set));
        let (waits, is_paused) = (next.as_ref().err(), ctx.cluster_is_paused());
        let restoring = waits.cloned().unwrap_or_else(scaling_back);
        for Target { stored, state } in &self.targets {
            let progress = match state {
                State::Retired => Progress::new(Stage::Retiring { pool_released: false }, restoring.clone()),
                State::Kept(dropped) => Progress::rolling_back(dropped, &restoring),
                State::Waiting(_, Verdict::Abort(dropped)) if !is_paused => Progress::rolling_back(dropped, &restoring),
                State::Waiting(it, verdict) => {
                    decision.follow_up(verdict);
                    decision.alarms.extend(it.timeout_at());
                    let note = waits.filter(|_| is_paused || it.asked_at.is_none()).cloned();
                    Progress::surging(note.unwrap_or_else(|| retire::note(&stored.machine, verdict)), it.spare)
                }
            };
            decision.progress.insert(stored.machine.clone(), progress);
        }
        decision.alarms.push(ctx.deadline(claim.since, claim.timeout));
        decision.alarms.extend(pool.rollout_after.into_iter().chain(self.restored_by()));
        decision.steps.extend(next.ok());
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
        let spare = self.ctx.spares.under_claim.iter().rev().find(|spare| self.is_surplus(spare))?;
        if let Some(Retirement::SpareFor(machine)) = &spare.retirement {
            return Some((spare, machine));
        }
        let still_has_spare = |target: &&Target| {
            matches!(target.state, State::Kept(_)) && self.ctx.leaving_spare(&target.stored.machine).is_none()
        };
        let rejecting = self.targets.iter().find(|target| target.stored.rejects(spare.name()));
        let target = rejecting.or(self.targets.iter().find(still_has_spare)).or(self.targets.first())?;
        Some((spare, &target.stored.machine))
    }

    /// The Machines that Cluster API should delete if it took the raise back now: one for each target. From when a raise
    /// may be on its way, until every set has acted on its lowering.
    pub fn first_to_go(&self, growing: &MachineSet) -> Vec<&'a Arc<Machine>> {
        let Self { ctx, claim, .. } = *self;
        let is_settled = |set: &Arc<MachineSet>| set.acknowledged && self.size_of(&set.meta.name) <= set.replicas;
        let may_be_raised =
            growing.surge.is_some() || self.is_untouched() || claim.set_version == Some(growing.meta.version);
        if !may_be_raised && ctx.sets().all(is_settled) {
            return Vec::new();
        }
        let staying = self.targets.iter().filter(|target| !matches!(target.state, State::Retired));
        let flagged = staying.filter_map(|target| ctx.machine(&target.stored.machine));
        // An `OnDelete` pool lowers their set, and leaves the raised one as it is.
        let (here, mut chosen): (Vec<_>, Vec<_>) = flagged.partition(|it| it.set() == Some(&claim.set));
        let is_done = |it: &Target| matches!(it.state, State::Retired) && it.stored.set != claim.set;
        let held = ctx.machines_of(&claim.set).filter(|it| it.is_deleting() && it.has_our_finalizer());
        let spares = self.ctx.spares.under_claim.iter().rev().copied().filter(|spare| spare.set() == Some(&claim.set));
        let (expendable, with_data): (Vec<_>, Vec<_>) = spares.partition(|it| surplus::is_expendable(ctx, it));
        // Once its pods have begun to leave, the spare is the one that serves.
        let is_draining = |machine: &&Arc<Machine>| {
            self.waiting().any(|(it, _)| {
                let has_begun = it.was_deleted_before_a_move() || it.refresh.is_some_and(|it| it.ledger.is_draining());
                it.machine.name() == machine.name() && has_begun
            })
        };
        let (draining, here): (Vec<_>, Vec<_>) = here.into_iter().partition(is_draining);
        let in_order = held.chain(draining).chain(expendable).chain(here).chain(with_data);
        chosen.extend(in_order.take(self.targets.len() - self.count(is_done) as usize));
        chosen
    }

    /// A Machine that we have marked but not deleted, and that is now to stay.
    pub fn marked_but_staying(&self) -> Option<&'a Arc<Machine>> {
        let is_waiting = |machine: &Machine| self.waiting().any(|(it, _)| it.machine.name() == machine.name());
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
        let worst_first = self.ctx.spares.under_claim.iter().rev().filter(|spare| spare.set() == Some(set));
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
