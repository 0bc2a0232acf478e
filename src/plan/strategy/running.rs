//! What `Detach`, `DeleteFirst` and control planes share: an attempt in flight that is stored on its own Machine.

use std::sync::Arc;

use jiff::Timestamp;

use super::timer::{self, Timer};
use super::{Decision, NextStep, Progress, Stage, retire};
use crate::api::attempt::Attempt;
use crate::api::claim::{Dropped, Target};
use crate::api::marks::Retirement;
use crate::api::pool::PoolKind;
use crate::api::reason::{Note, Reason};
use crate::plan::gate::{self, Candidate, Verdict};
use crate::plan::input::{Context, StepId, after};
use crate::plan::request::{Refresh, Refreshes};
use crate::plan::write::{Step, StepKind};
use crate::view::{Kind, Machine, MachineSet, Owner};

pub struct Running<'a> {
    pub ctx: &'a Context<'a>,
    refreshes: &'a Refreshes<'a>,
    pub machine: &'a Arc<Machine>,
    pub stored: &'a Attempt,
    pub refresh: Option<&'a Refresh<'a>>,
}

impl<'a> Running<'a> {
    pub fn on(ctx: &'a Context<'a>, refreshes: &'a Refreshes<'a>, machine: &'a Arc<Machine>) -> Option<Self> {
        let stored = machine.readable_attempt()?;
        let own = refreshes.get(&stored.target.record).filter(|refresh| refresh.record.machine() == machine.name());
        let refresh = own.or_else(|| refreshes.open_for(machine.name()).filter(|_| ctx.cannot_go_back(machine)));
        Some(Self { ctx, refreshes, machine, stored, refresh })
    }

    /// Handles what `Detach` and `DeleteFirst` treat alike: a paused Cluster, a Machine or a pool that is being
    /// deleted, and a restore. Returns whether it has, in which case the strategy is not asked.
    pub fn handle_common_state(&self, decision: &mut Decision) -> bool {
        let Self { ctx, machine, stored, .. } = *self;
        let set = ctx.snapshot.sets.get(&stored.target.set);
        // A restore brings the objects back one by one.
        let restored_by = ctx.deadline(machine.meta.created, stored.timeout);
        let is_being_restored = stored.target.uid != machine.meta.uid
            && (ctx.pool.is_none()
                || (set.is_none() && !stored.target.set.is_empty())
                || ctx.snapshot.cluster.is_none())
            && restored_by > ctx.now
            && !ctx.settings.releasing;
        let is_kept_out = machine.is_detached() && !machine.is_marked() && !ctx.settings.releasing;
        if ctx.cluster_is_paused() {
            self.report(decision, Err(ctx.cluster_paused_note()));
        } else if machine.is_deleting() {
            decision.steps.extend(self.finish_deleted());
        } else if self.was_deleted_before_a_move() {
            self.report(decision, Ok(Step::Delete { machine: machine.clone() }));
        } else if is_being_restored && (stored.target.dropped.is_some() || ctx.pool_is_deleting()) {
            decision.alarms.push(restored_by);
            self.report(decision, Err(Reason::PoolSettling.note("Waits for the rest of the pool to be restored.")));
        } else if self.has_outlived_its_set() {
            self.report(decision, Ok(Step::Delete { machine: machine.clone() }));
        } else if ctx.pool_is_deleting() && ctx.pool.is_some() && set.is_none() && is_kept_out {
            let message = format!("{} is being deleted, and Machine {} goes with it.", ctx.pool_name(), machine.name());
            self.report(decision, Err(Reason::PoolDeleting.note(message)));
        } else if ctx.pool_is_deleting() {
            // We undo our changes, so that the Machine is deleted along with its set.
            decision.steps.push(match set.filter(|_| machine.is_detached()) {
                _ if machine.is_marked() => Step::Unmark { machine: machine.clone() },
                Some(set) => self.reattach(set, stored.clone(), false),
                None => Step::EndAttempt { machine: machine.clone() },
            });
        } else {
            return false;
        }
        true
    }

    /// The Cluster owns a Machine of a stand-alone set while it is detached, so the set's deletion has missed it.
    fn has_outlived_its_set(&self) -> bool {
        let Self { ctx, machine, .. } = self;
        ctx.snapshot.subject.pool_kind() == Some(PoolKind::MachineSet)
            && ctx.pool.is_none()
            && !ctx.cluster_is_deleting()
            && matches!(machine.owner, Owner::Detached { is_owned: true, .. })
    }

    /// A move or a restore loses the deletion time, but the drain has begun and the Node is cordoned.
    fn was_deleted_before_a_move(&self) -> bool {
        let Self { machine, stored, refresh, .. } = self;
        let is_past_return = !machine.has_our_finalizer() || refresh.is_some_and(|it| it.ledger.has_deleted());
        stored.target.uid != machine.meta.uid && machine.is_marked_as_flagged() && is_past_return
    }

    /// Whether it is marked for deletion by this attempt. If it is marked as a spare, another attempt has done that.
    fn has_its_own_marks(&self) -> bool {
        let machine = self.machine;
        (machine.is_marked() || machine.has_our_finalizer())
            && !matches!(machine.retirement, Some(Retirement::SpareFor(_)))
    }

    /// For a Machine that is being deleted. Our finalizer keeps the marks until the record has what they say.
    pub fn finish_deleted(&self) -> Option<Step> {
        let machine = self.machine.clone();
        // Without our finalizer it would vanish, and a set that a `Surge` has raised would make one Machine too many.
        let is_counted_on = self.ctx.claim.is_some() && machine.set().is_some() && !self.ctx.settings.releasing;
        // After a rollback has begun, or with no record, that drain is not ours, and must not count against the budgets.
        let is_given_up = self.stored.target.dropped.is_some() || self.refresh.is_none();
        let is_deleted_by_others = machine.retirement.is_none() && is_given_up;
        match machine.has_our_finalizer() {
            true if is_counted_on => None,
            true => self.await_record().is_ok().then_some(Step::RemoveFinalizer { machine }),
            false => (self.ctx.settings.releasing || is_deleted_by_others).then_some(Step::EndAttempt { machine }),
        }
    }

    /// The attempt is the only proof of how it went, until the record has that.
    fn await_record(&self) -> Result<(), Note> {
        let Self { ctx, stored, .. } = self;
        let Some(refresh) = self.refresh.filter(|it| !it.is_written() && !ctx.settings.releasing) else {
            return Ok(());
        };
        let name = &refresh.record.meta.name;
        match ctx.refusal(Kind::MachineRefresh, name) {
            Some(_) if after(stored.since, stored.timeout) <= ctx.now => Ok(()),
            Some(why) => Err(why),
            None => {
                Err(Reason::RestoringReplicas
                    .note(format!("Waits for the outcome to be stored in MachineRefresh {name}.")))
            }
        }
    }

    /// Set if the API server has kept failing this step on the Machine during the attempt.
    pub fn failure_of(&self, step: StepKind) -> Option<Note> {
        let id = StepId { object: self.machine.name().to_owned(), step: step.into() };
        let failed = self.ctx.keeps_failing(&id).filter(|failed| failed.last >= self.stored.since)?;
        Some(Reason::WriteFailed.note(&failed.message))
    }

    /// Whether someone still asks for it, and nothing is unread that may say otherwise.
    pub fn is_surely_wanted(&self) -> bool {
        let pool_annotation = &self.refreshes.pool_annotation;
        self.refresh.is_some_and(|it| it.withdrawal(self.ctx).is_none() && !it.may_be_withdrawn(pool_annotation))
    }

    /// Empty if its record is gone.
    pub fn candidate(&self) -> Option<Candidate<'a>> {
        Some(Candidate::of(self.ctx, self.refreshes, self.refresh?, self.machine))
    }

    pub fn timer(&self, started: Option<Timestamp>) -> Timer<'a> {
        let Attempt { target, since, timeout, .. } = self.stored;
        Timer { target, since: *since, started, timeout: *timeout, set: &target.set }
    }

    pub fn ask_gates(&self, candidate: Option<&Candidate>) -> Verdict {
        candidate.map_or_else(|| retire::without_record(self.ctx, &self.stored.target), gate::before_the_delete)
    }

    /// What the gates say before the pool has been given cause to make a spare.
    pub fn ask_gates_before_spare(&self) -> Verdict {
        let candidate = self.candidate().map(|candidate| candidate.with_spare(None));
        self.timer(None).apply(self.ctx, self.ask_gates(candidate.as_ref()))
    }

    /// Asks the gates and acts on their verdict, under a timeout that counts from `started`.
    pub fn retire_or_time_out(
        &self,
        candidate: Option<&Candidate>,
        started: Option<Timestamp>,
        decision: &mut Decision,
    ) {
        let timer = self.timer(started);
        decision.alarms.extend(timer.alarm(self.ctx));
        self.act_on(&timer.apply(self.ctx, self.ask_gates(candidate)), candidate, decision);
    }

    /// Deletes the Machine if the gates have passed, and notes the rollback if one has aborted.
    pub fn act_on(&self, verdict: &Verdict, candidate: Option<&Candidate>, decision: &mut Decision) {
        let machine = self.machine;
        let target = &self.stored.target;
        let clock = timer::next(target.clock, verdict, self.ctx.now);
        let is_mark_right = candidate.is_some_and(|it| machine.retirement == Some(retire::retirement(it.spare)));
        decision.follow_up(verdict);
        decision.steps.extend(match verdict {
            Verdict::Pass => candidate.map(retire::flagged),
            Verdict::Abort(dropped) => {
                let at_fault =
                    candidate.and_then(|it| it.spare).filter(|_| dropped.failed).map(|it| it.name().to_owned());
                Some(self.note_rollback(Dropped { spare: dropped.spare.clone().or(at_fault), ..dropped.clone() }))
            }
            // The gates had passed, but no longer do. A delete that we sent then may still land, and this write makes
            // it fail its precondition.
            _ if self.has_its_own_marks() && (verdict.why().is_some() || !is_mark_right) => {
                Some(Step::Unmark { machine: machine.clone() })
            }
            _ => (clock != target.clock && target.dropped.is_none())
                .then(|| self.amend(Target { clock, ..target.clone() })),
        });
        let progress =
            Progress::after(verdict, retire::note(machine.name(), verdict), candidate.and_then(|it| it.spare));
        decision.progress.insert(machine.name().to_owned(), progress);
    }

    pub fn amend(&self, target: Target) -> Step {
        Step::AmendAttempt { machine: self.machine.clone(), attempt: Attempt { target, ..self.stored.clone() } }
    }

    pub fn note_rollback(&self, dropped: Dropped) -> Step {
        self.amend(Target { dropped: Some(dropped), ..self.stored.target.clone() })
    }

    pub fn reattach(&self, set: &Arc<MachineSet>, attempt: Attempt, is_surplus: bool) -> Step {
        let step = |blocks_deletion| Step::Reattach {
            machine: self.machine.clone(),
            set: set.clone(),
            attempt: attempt.clone(),
            blocks_deletion,
            is_surplus: is_surplus && self.machine.takes_delete_mark(),
        };
        // Some clusters refuse `blockOwnerDeletion` unless we may update the set's finalizers. After a failure we leave
        // it out, and the set adds it itself.
        step(!self.ctx.snapshot.failed_steps.contains_key(&step(true).id()))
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

    /// Takes the step, or tells the record what it waits for.
    pub fn report(&self, decision: &mut Decision, next: NextStep) {
        let Self { machine, stored, .. } = self;
        if machine.is_deleting() {
            return;
        }
        let reason = match stored.target.dropped {
            Some(_) => Reason::ReattachingMachine,
            None if matches!(next, Ok(Step::Delete { .. })) => Reason::DeletingMachine,
            None => Reason::DetachingMachine,
        };
        let note = next.as_ref().map_or_else(Note::clone, |step| reason.note(format!("About to {}.", step.describe())));
        let progress = match &stored.target.dropped {
            Some(dropped) => Progress::rolling_back(dropped, &note),
            None => Progress::new(Stage::Surging, note),
        };
        decision.progress.insert(machine.name().to_owned(), progress);
        decision.steps.extend(next.ok());
    }
}
