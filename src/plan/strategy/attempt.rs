//! What `Detach`, `DeleteFirst` and control planes share: an attempt that is stored on its own Machine.

use std::sync::Arc;

use jiff::Timestamp;

use super::timer::{self, Timer};
use super::{Decision, NextStep, Progress, Stage, retire};
use crate::api::attempt::{Attempt, Baseline, Outdating};
use crate::api::claim::{Dropped, Format, MAX_BYTES, Target};
use crate::api::marks::Retirement;
use crate::api::reason::{Note, Reason};
use crate::api::strategy::Strategy;
use crate::plan::gate::{self, Candidate, Verdict};
use crate::plan::input::{Context, after};
use crate::plan::request::{Refresh, Refreshes};
use crate::plan::write::Step;
use crate::view::{Kind, Machine, MachineSet};

pub fn begin(candidate @ &Candidate { ctx, machine, .. }: &Candidate, strategy: Strategy) -> NextStep {
    let attempt = new(ctx, retire::target(candidate), strategy);
    match strategy != Strategy::Detach || fits(&Attempt { baseline: Some(baseline(ctx)), ..attempt.clone() }) {
        true => Ok(Step::Begin { machine: machine.clone(), attempt }),
        false => Err(too_large(ctx)),
    }
}

pub fn new(ctx: &Context, target: Target, strategy: Strategy) -> Attempt {
    let (since, timeout, outdating) =
        (ctx.now, ctx.provision_timeout(), ctx.is_control_plane().then(Outdating::default));
    Attempt { format: Format, strategy, since, timeout, target, baseline: None, reattached_at: None, outdating }
}

pub fn fits(attempt: &Attempt) -> bool {
    attempt.to_json().len() <= MAX_BYTES
}

pub fn baseline(ctx: &Context) -> Baseline {
    let existing = ctx.machines().filter(|machine| !machine.may_be_draining() && !ctx.is_spare(machine));
    let replicas = ctx.pool.map_or(0, |pool| pool.replicas());
    Baseline::new(ctx.now, replicas, existing.map(|machine| machine.name().to_owned()).collect())
}

pub fn too_large(ctx: &Context) -> Note {
    Reason::PoolTooLarge.note(format!(
        "The names of the Machines of {} take more than the {} KiB that we store. Split the pool, or use DeleteFirst.",
        ctx.pool_name(),
        MAX_BYTES / 1024
    ))
}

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

    /// Deals with the states in which neither strategy has a say, and returns whether this is one.
    pub fn is_past_its_strategy(&self, decision: &mut Decision) -> bool {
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
            decision.steps.extend(self.let_go());
        } else if self.was_deleted_before_a_move() {
            self.report(decision, Ok(Step::Delete { machine: machine.clone() }));
        } else if is_being_restored && (stored.target.dropped.is_some() || ctx.pool_is_deleting()) {
            decision.alarms.push(restored_by);
            self.report(decision, Err(Reason::PoolSettling.note("Waits for the rest of the pool to be restored.")));
        } else if ctx.pool_is_deleting() && ctx.pool.is_some() && set.is_none() && is_kept_out {
            let message = format!("{} is being deleted, and Machine {} goes with it.", ctx.pool_name(), machine.name());
            self.report(decision, Err(Reason::PoolDeleting.note(message)));
        } else if ctx.pool_is_deleting() {
            // Its set then deletes it.
            decision.steps.push(match set.filter(|_| machine.is_detached()) {
                _ if machine.is_marked() => Step::Unmark { machine: machine.clone() },
                Some(set) => self.reattach(set, stored.clone()),
                None => Step::EndAttempt { machine: machine.clone() },
            });
        } else {
            return false;
        }
        true
    }

    /// A move or a restore loses the deletion time, but the drain has begun and the Node is cordoned.
    fn was_deleted_before_a_move(&self) -> bool {
        let Self { machine, stored, refresh, .. } = self;
        let is_past_return = !machine.has_our_finalizer() || refresh.is_some_and(|it| it.ledger.has_deleted());
        stored.target.uid != machine.meta.uid && machine.is_marked_as_flagged() && is_past_return
    }

    /// Marks that make it a spare are for whichever attempt or claim has made it.
    fn has_its_own_marks(&self) -> bool {
        let machine = self.machine;
        (machine.is_marked() || machine.has_our_finalizer())
            && !matches!(machine.retirement, Some(Retirement::SpareFor(_)))
    }

    /// For a Machine that is being deleted. Our finalizer keeps the marks until the record has what they say.
    pub fn let_go(&self) -> Option<Step> {
        let machine = self.machine.clone();
        // A raised set would replace it, on top of the spare.
        let is_counted_on = self.ctx.claim.is_some() && machine.set().is_some() && !self.ctx.settings.releasing;
        // After a rollback has begun, that drain is not ours, and must not count against the budgets.
        let is_deleted_by_others = machine.retirement.is_none() && self.stored.target.dropped.is_some();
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

    /// Deletes the Machine if the gates have passed, and notes the rollback if one has aborted.
    pub fn obey(&self, verdict: &Verdict, candidate: Option<&Candidate>, decision: &mut Decision) {
        let machine = self.machine;
        let target = &self.stored.target;
        let clock = timer::next(target.clock, verdict, self.ctx.now);
        let is_mark_right = candidate.is_some_and(|it| machine.retirement == Some(retire::retirement(it)));
        decision.follow_up(verdict);
        decision.steps.extend(match verdict {
            Verdict::Pass => candidate.map(retire::flagged),
            Verdict::Abort(dropped) => {
                let at_fault =
                    candidate.and_then(|it| it.spare).filter(|_| dropped.failed).map(|it| it.name().to_owned());
                let dropped = Some(Dropped { spare: dropped.spare.clone().or(at_fault), ..dropped.clone() });
                Some(self.amend(Target { dropped, ..target.clone() }))
            }
            // So that a delete of ours that is still on its way fails its precondition.
            _ if self.has_its_own_marks() && (verdict.why().is_some() || !is_mark_right) => {
                Some(Step::Unmark { machine: machine.clone() })
            }
            _ => (clock != target.clock && target.dropped.is_none())
                .then(|| self.amend(Target { clock, ..target.clone() })),
        });
        let replacement = candidate.and_then(|it| it.spare).map(|spare| spare.name().to_owned());
        let note = retire::note(machine.name(), verdict);
        let is_aborted = matches!(verdict, Verdict::Abort(_));
        let stage = if is_aborted { Stage::RollingBack { pool_released: false } } else { Stage::Surging };
        decision.progress.insert(machine.name().to_owned(), Progress { stage, note, replacement });
    }

    pub fn amend(&self, target: Target) -> Step {
        Step::AmendAttempt { machine: self.machine.clone(), attempt: Attempt { target, ..self.stored.clone() } }
    }

    pub fn reattach(&self, set: &Arc<MachineSet>, attempt: Attempt) -> Step {
        let step = |blocks_deletion| Step::Reattach {
            machine: self.machine.clone(),
            set: set.clone(),
            attempt: attempt.clone(),
            blocks_deletion,
        };
        // Some clusters allow that field only with a right on the set's finalizers. Then the set adds it itself.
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
        let (stage, reason) = match stored.target.dropped {
            Some(_) => (Stage::RollingBack { pool_released: false }, Reason::ReattachingMachine),
            None if matches!(next, Ok(Step::Delete { .. })) => (Stage::Surging, Reason::DeletingMachine),
            None => (Stage::Surging, Reason::DetachingMachine),
        };
        let mut note =
            next.as_ref().map_or_else(Note::clone, |step| reason.note(format!("About to {}.", step.describe())));
        if let Some(Dropped { why, .. }) = &stored.target.dropped {
            let reason = if note.reason.waits_for_a_person() || note.reason == Reason::PoolDeleting {
                note.reason
            } else {
                why.reason
            };
            note = reason.note(format!("{} {}", why.message, note.message));
        }
        decision.progress.insert(machine.name().to_owned(), Progress::new(stage, note));
        decision.steps.extend(next.ok());
    }
}
