//! The one lifecycle of an attempt. Its state follows from the objects each time, and is never stored.
//!
//! ```text
//! Starting ─▶ AwaitingSpare ─▶ the gates pass, of which the last is our drain ─▶ Settling
//!                           └─▶ a gate aborts ──▶ RollingBack, or Committed if there is no way back
//! ```

use jiff::Timestamp;

use super::method::Method;
use super::running::Running;
use super::{Decision, NextStep, Progress, Stage, retire};
use crate::api::claim::Target;
use crate::api::reason::{Note, Reason};
use crate::plan::gate::{Timeout, Verdict};
use crate::plan::input::Context;
use crate::plan::write::Step;

enum State {
    /// The Cluster is paused, or only half restored.
    Suspended(Note),
    /// Nothing has been spent yet.
    Starting,
    AwaitingSpare,
    /// The Machine can no longer be kept. No time runs out, and what would abort the attempt is waited for.
    Committed,
    RollingBack,
    /// The gates have no more say.
    Overdue(Box<Step>),
    /// Its pool is being deleted.
    Abandoned,
    /// The Machine is draining.
    Settling,
}

fn state_of(method: &dyn Method, it @ &Running { ctx, machine, stored, .. }: &Running) -> State {
    if let Err(why) = await_cluster(ctx, it.restored_by()) {
        return State::Suspended(why);
    }
    if machine.may_be_draining() {
        return State::Settling;
    }
    if let Some(step) = method.overdue(it) {
        return State::Overdue(step.into());
    }
    match stored.target.dropped {
        _ if method.is_abandoned(it) => State::Abandoned,
        _ if machine.is_deleting() => State::Committed,
        Some(_) if method.can_undo(it) => State::RollingBack,
        Some(_) => State::Committed,
        None if it.asked_at.is_none() && !machine.is_detached() => State::Starting,
        None => State::AwaitingSpare,
    }
}

/// A restore brings the objects back one by one. `restored_by` is when we stop waiting for one that is missing.
pub fn await_cluster(ctx: &Context, restored_by: Option<Timestamp>) -> Result<(), Note> {
    match restored_by {
        _ if ctx.cluster_is_paused() => Err(ctx.cluster_paused_note()),
        Some(time) if time > ctx.now && !ctx.settings.releasing => {
            Err(Reason::PoolSettling.note("Waits for the rest of the pool to be restored."))
        }
        _ => Ok(()),
    }
}

/// For an attempt that is stored on its Machine: adds its next step, or what it waits for.
pub fn advance(method: &dyn Method, it: &Running, decision: &mut Decision) {
    decision.alarms.extend(it.restored_by());
    let next = match state_of(method, it) {
        State::Suspended(why) => Err(why),
        State::Starting => start(method, it, decision),
        State::AwaitingSpare => return follow_verdict(method, it, true, decision),
        State::Committed => return follow_verdict(method, it, false, decision),
        State::RollingBack => method.undo(it, decision),
        State::Overdue(step) => Ok(*step),
        State::Abandoned => method.abandon(it, decision),
        State::Settling => return decision.steps.extend(method.settle(it)),
    };
    if !it.machine.may_be_draining() {
        let doing = next.as_ref().map_or_else(Note::clone, about_to);
        let progress = match it.stored.target.dropped.as_ref().filter(|_| !it.machine.is_deleting()) {
            Some(dropped) => Progress::rolling_back(dropped, &doing),
            None => Progress::new(Stage::Surging, doing),
        };
        decision.progress.insert(it.machine.name().to_owned(), progress);
        decision.steps.extend(next.ok());
    }
}

fn about_to(step: &Step) -> Note {
    let reason = match step {
        Step::Delete { .. } => Reason::DeletingMachine,
        Step::Detach { .. } => Reason::DetachingMachine,
        _ => Reason::AddingMachine,
    };
    reason.note(format!("About to {}.", step.describe()))
}

/// The attempt began from the cache, so any doubt ends it.
fn start(method: &dyn Method, it: &Running, decision: &mut Decision) -> NextStep {
    decision.alarms.extend(it.timeout_at());
    match it.ask_gates(true) {
        Verdict::Abort(dropped) if dropped.failed => Ok(it.note_rollback(dropped)),
        verdict if verdict.awaits_spare() => method.add_spare(it).or_else(|why| match it.timeout_at() {
            Some(time) if time <= it.ctx.now => {
                Ok(it.note_rollback(it.ran_out(Reason::ProvisionTimeout, &why.message)))
            }
            _ => Err(why),
        }),
        _ => it.end(),
    }
}

fn follow_verdict(method: &dyn Method, it: &Running, can_undo: bool, decision: &mut Decision) {
    let verdict = method.verdict(it, can_undo, decision);
    let next = step_for(method, it, &verdict, decision).or_else(|| {
        let target = target_after(it, &verdict);
        ((can_undo || target.has_done_harm() != it.stored.target.has_done_harm()) && target != it.stored.target)
            .then(|| Ok(it.amend(target)))
    });
    let note = next.as_ref().and_then(|next| next.as_ref().err().cloned());
    let note = note.unwrap_or_else(|| retire::note(it.machine.name(), &verdict));
    let step = next.and_then(Result::ok).or_else(|| can_undo.then(|| method.ask_again(it, decision)).flatten());
    decision.steps.extend(step);
    decision.alarms.extend(it.timeout_at().filter(|_| can_undo));
    decision.progress.insert(it.machine.name().to_owned(), Progress::after(&verdict, note, it.spare));
}

/// What a verdict means for the Machine.
pub fn step_for(method: &dyn Method, it: &Running, verdict: &Verdict, decision: &mut Decision) -> Option<NextStep> {
    decision.follow_up(verdict);
    match verdict {
        Verdict::Pass => method.let_go(it, decision),
        _ => method.hold_back(it, verdict, decision),
    }
}

/// What is to be stored after a verdict: the clock, or a rollback before it begins, since its cause may pass.
pub fn target_after(Running { ctx, stored, .. }: &Running, verdict: &Verdict) -> Target {
    let target = stored.target.clone();
    match verdict {
        Verdict::Abort(dropped) => Target { dropped: Some(dropped.clone()), ..target },
        Verdict::Wait(wait) if wait.timeout == Timeout::Stopped => {
            Target { clock: target.clock.stopped(ctx.now), ..target }
        }
        Verdict::Wait(_) => Target { clock: target.clock.running(ctx.now), ..target },
        Verdict::Pass | Verdict::Unknown(_) => target,
    }
}
