//! One attempt in flight, whether its Machine stores it or a claim does.

use std::sync::Arc;

use jiff::Timestamp;

use super::NextStep;
use crate::api::attempt::Attempt;
use crate::api::claim::{Dropped, Target};
use crate::api::marks::{Retirement, SetBy};
use crate::api::quantity::show_duration;
use crate::api::reason::{Note, Reason};
use crate::api::strategy::Strategy;
use crate::plan::gate::{self, Candidate, Timeout, Verdict, Wait};
use crate::plan::input::{Context, StepId, after};
use crate::plan::request::{Refresh, Refreshes, unreadable};
use crate::plan::write::{Step, StepKind};
use crate::view::{Kind, Machine};

pub struct Running<'a> {
    pub ctx: &'a Context<'a>,
    refreshes: &'a Refreshes<'a>,
    pub machine: &'a Arc<Machine>,
    pub stored: &'a Attempt,
    pub refresh: Option<&'a Refresh<'a>>,
    /// When the pool was given cause to make the spare. The timeout counts from then.
    pub asked_at: Option<Timestamp>,
    pub spare: Option<&'a Arc<Machine>>,
    /// What the gates are asked about. `None` if its record is gone.
    pub candidate: Option<Candidate<'a>>,
}

impl<'a> Running<'a> {
    pub fn new(ctx: &'a Context, refreshes: &'a Refreshes, machine: &'a Arc<Machine>, stored: &'a Attempt) -> Self {
        let own = refreshes.get(&stored.target.record).filter(|refresh| refresh.record.machine() == machine.name());
        let refresh = own.or_else(|| refreshes.open_for(machine.name()).filter(|_| ctx.cannot_go_back(machine)));
        let baseline = stored.baseline.as_ref().filter(|_| machine.is_detached() || machine.is_in_control_plane());
        let asked_at = match stored.strategy {
            Strategy::DeleteFirst => Some(stored.since),
            Strategy::Surge if baseline.is_none() => ctx.growing_set(machine).and_then(|set| set.surge),
            Strategy::Surge | Strategy::Detach => baseline.map(|baseline| baseline.at),
        };
        let spare = ctx.spares.assigned_to(machine.name());
        // No time runs out for a Machine that has lost its place, so it must not wait for a spare that may never boot.
        let is_of_no_use =
            |it: &Arc<Machine>| ctx.cannot_go_back(machine) && !machine.is_deleting() && !it.is_serving();
        // A set that has yet to see a scale-down may still make the spare, and would then delete another Machine.
        let is_behind = ctx
            .snapshot
            .sets
            .get(&stored.target.set)
            .is_some_and(|set| !set.acknowledged && set.pause == SetBy::Nobody);
        let needs_none = stored.strategy == Strategy::DeleteFirst
            || (baseline.is_some() && spare.is_none_or(is_of_no_use) && !is_behind && ctx.pool_is_whole());
        let candidate = refresh.map(|refresh| Candidate::of(ctx, refreshes, refresh, machine));
        let candidate = candidate.map(|it| if needs_none { it.without_spare() } else { it.with_spare(spare) });
        Self { ctx, refreshes, machine, stored, refresh, asked_at, spare: spare.filter(|_| !needs_none), candidate }
    }

    /// After a restore, a missing Cluster, pool or set may be yet to come. Until this time, that ends no attempt.
    pub fn restored_by(&self) -> Option<Timestamp> {
        let Self { ctx, machine, stored: Attempt { target, timeout, .. }, .. } = *self;
        let is_missing = (ctx.pool.is_none() && !ctx.is_pool_unwatched())
            || (!target.set.is_empty() && !ctx.snapshot.sets.contains_key(&target.set))
            || ctx.snapshot.cluster.is_none();
        let would_end = !machine.is_deleting() && (target.dropped.is_some() || ctx.pool_is_deleting());
        (target.uid != machine.meta.uid && is_missing && would_end)
            .then(|| ctx.deadline(machine.meta.created, *timeout))
    }

    /// Asks the gates before the delete. With no way back, no time runs out, and only harm aborts.
    pub fn ask_gates(&self, can_undo: bool) -> Verdict {
        match self.candidate.as_ref().map_or_else(|| self.without_record(), gate::before_the_delete) {
            verdict if can_undo => self.under_timeout(verdict),
            Verdict::Abort(dropped) if !dropped.is_harm() => Verdict::wait(dropped.why),
            verdict => verdict,
        }
    }

    fn without_record(&self) -> Verdict {
        let Target { record, machine, .. } = &self.stored.target;
        let deleted =
            || Reason::Cancelled.note(format!("MachineRefresh {record} was deleted. Machine {machine} stays."));
        Verdict::give_way(self.ctx.snapshot.records.get(record).and_then(|it| unreadable(it)).unwrap_or_else(deleted))
    }

    /// `None` while the Cluster is paused or out of contact. Afterwards the timeout starts from zero.
    fn deadline_from(&self, start: Timestamp) -> Option<Timestamp> {
        let stopped_for = self.stored.target.clock.running(self.ctx.now).stopped_for;
        self.ctx.deadline_while_running(after(start, stopped_for), self.stored.timeout)
    }

    pub fn timeout_at(&self) -> Option<Timestamp> {
        let is_running = self.stored.target.clock.stopped_at.is_none();
        self.deadline_from(self.asked_at.unwrap_or(self.stored.since)).filter(|_| is_running)
    }

    /// `why` is what was waited for.
    pub fn ran_out(&self, reason: Reason, why: &str) -> Dropped {
        let why = reason.note(format!("The time of {} ran out. {why}", show_duration(self.stored.timeout)));
        Dropped { failed: true, why, spare: None }
    }

    /// Once the time has run out, a timed wait becomes a rollback. So does any verdict, if a step keeps failing.
    fn under_timeout(&self, verdict: Verdict) -> Verdict {
        let Self { ctx, stored: Attempt { target, since, timeout, .. }, .. } = *self;
        let is_over = |start| self.deadline_from(start).is_some_and(|time| time <= ctx.now);
        let limit = show_duration(*timeout);
        let ran_out = |reason, why| Verdict::Abort(self.ran_out(reason, why));

        let set = ctx.claim.map_or(&target.set, |claim| &claim.set);
        let mut failed = ctx.snapshot.failed_steps.iter().filter(|(_, failed)| failed.last >= *since);
        if let Some((_, failed)) = failed.find(|(id, _)| id.object == target.machine || id.object == *set)
            && failed.is_lasting()
            && is_over(self.asked_at.unwrap_or(*since))
            && !matches!(verdict, Verdict::Abort(_))
        {
            return ran_out(Reason::WriteFailed, &failed.message);
        }
        let Verdict::Wait(Wait { why, timeout, .. }) = &verdict else { return verdict };
        match (*timeout, self.asked_at.is_some_and(is_over)) {
            (Timeout::Spare, true) => ran_out(Reason::ProvisionTimeout, &why.message),
            (Timeout::Spare, false) => {
                let (attempt, attempts) = (target.attempt, ctx.attempts().max(target.attempt));
                let message = format!(
                    "{} Attempt {attempt} of {attempts} may take {limit}. To stop: kubectl refresh cancel {}",
                    why.message, target.record
                );
                Verdict::timed(why.reason.note(message), Timeout::Spare)
            }
            (Timeout::RollsBack { counts }, true) => {
                Verdict::Abort(Dropped { failed: counts, why: why.clone(), spare: None })
            }
            _ => verdict,
        }
    }

    /// A move or a restore loses the deletion time, but the drain has begun and the Node is cordoned.
    pub fn was_deleted_before_a_move(&self) -> bool {
        let Self { machine, stored, refreshes, .. } = self;
        let is_noted = || refreshes.primary_for(machine.name()).is_some_and(|it| it.ledger.has_deleted());
        let is_past_return = || !machine.has_our_finalizer() || is_noted();
        stored.target.uid != machine.meta.uid && machine.is_marked_as_flagged() && is_past_return()
    }

    /// Whether it is marked for deletion by this attempt. If it is marked as a spare, another attempt has done that.
    pub fn has_its_own_marks(&self) -> bool {
        let machine = self.machine;
        (machine.is_marked() || machine.has_our_finalizer())
            && !matches!(machine.retirement, Some(Retirement::SpareFor(_)))
    }

    /// For a Machine that is being deleted. Our finalizer keeps the marks until the record has what they say.
    pub fn finish_deleted(&self) -> Option<Step> {
        let (machine, is_released) = (self.machine.clone(), self.ctx.settings.releasing);
        // Without our finalizer it would vanish, and a set that a `Surge` has raised would make one Machine too many.
        let is_counted_on = self.ctx.claim.is_some() && machine.set().is_some() && !is_released;
        // After a rollback has begun, or with no record, that drain is not ours, and must not count against the budgets.
        let is_given_up = self.stored.target.dropped.is_some() || self.refresh.is_none();
        let is_deleted_by_others = machine.retirement.is_none() && is_given_up;
        match machine.has_our_finalizer() {
            true if is_counted_on => None,
            true => self.await_record().is_ok().then_some(Step::RemoveFinalizer { machine }),
            false => (is_released || is_deleted_by_others).then_some(Step::EndAttempt { machine }),
        }
    }

    fn await_record(&self) -> Result<(), Note> {
        let Self { ctx, stored: Attempt { target, since, timeout, .. }, .. } = *self;
        // Neither a rollout nor the pool's deletion ends while the Machine exists.
        let is_rolled = !ctx.is_on_delete() && ctx.newest_set().is_some_and(|set| set.meta.name != target.set);
        let is_late = after(*since, *timeout) <= ctx.now || is_rolled || ctx.pool_is_deleting();
        await_record(ctx, self.refreshes, self.refresh, self.machine.name(), is_late)
    }

    /// Set if the API server has kept failing this step on the Machine during the attempt.
    pub fn failure_of(&self, step: StepKind) -> Option<Dropped> {
        let id = StepId { object: self.machine.name().to_owned(), step: step.into() };
        let failed = self.ctx.keeps_failing(&id).filter(|failed| failed.last >= self.stored.since)?;
        Some(Dropped { failed: true, why: Reason::WriteFailed.note(&failed.message), spare: None })
    }

    /// Whether someone still asks for it, and nothing is unread that may say otherwise.
    pub fn is_surely_wanted(&self) -> bool {
        let pool_annotation = &self.refreshes.pool_annotation;
        self.refresh.is_some_and(|it| it.withdrawal(self.ctx).is_none() && !it.may_be_withdrawn(pool_annotation))
    }

    pub fn amend(&self, target: Target) -> Step {
        Step::AmendAttempt { machine: self.machine.clone(), attempt: Attempt { target, ..self.stored.clone() } }
    }

    pub fn note_rollback(&self, dropped: Dropped) -> Step {
        self.amend(Target { dropped: Some(dropped), ..self.stored.target.clone() })
    }

    /// The last steps of a rollback, for a Machine that is in its set.
    pub fn end(&self) -> NextStep {
        let machine = self.machine.clone();
        // An attempt that began from a stale cache may find a claim on its Machine. The marks are then the claim's.
        let is_claimed = self.ctx.claim.is_some_and(|claim| claim.target(machine.name()).is_some());
        if self.has_its_own_marks() && !is_claimed {
            return Ok(Step::Unmark { machine });
        }
        self.await_record().map(|()| Step::EndAttempt { machine })
    }
}

/// An attempt is the only proof of how it went, until its record has that. If a person has deleted the record, it is the
/// only proof of that cancel, until the Machine has `dismissed`. Once it `is_late`, a refused write is not waited for.
pub fn await_record(
    ctx: &Context,
    all: &Refreshes,
    own: Option<&Refresh>,
    machine: &str,
    is_late: bool,
) -> Result<(), Note> {
    let (kind, name, is_stored) = match own {
        Some(refresh) => (Kind::MachineRefresh, refresh.record.meta.name.as_str(), refresh.is_written()),
        None => (Kind::Machine, machine, !matches!(all.unrecorded.get(machine), Some(None))),
    };
    match ctx.refusal(kind, name) {
        _ if is_stored || ctx.settings.releasing => Ok(()),
        Some(_) if is_late => Ok(()),
        Some(why) => Err(why),
        None => Err(Reason::RestoringReplicas.note(format!("Waits for the outcome to be stored in {kind} {name}."))),
    }
}
