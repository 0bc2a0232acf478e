//! V is held for as long as a gate objects. Until its control plane has deleted it, a hold that was lifted can return.

use std::sync::Arc;

use super::{outdate, report};
use crate::api::attempt::Attempt;
use crate::api::claim::{Dropped, Target};
use crate::api::keys;
use crate::api::reason::{Note, Reason};
use crate::plan::gate::{self, Candidate, Timeout, Verdict, Wait};
use crate::plan::strategy::attempt::baseline;
use crate::plan::strategy::running::Running;
use crate::plan::strategy::{Decision, Progress, retire, timer};
use crate::plan::write::Step;
use crate::view::Machine;

/// The attempt began from the cache. Nothing has been spent yet, so any doubt ends it.
pub fn begin(running @ &Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) {
    let verdict = running.ask_gates_before_spare();
    let awaits_spare = verdict.awaits_spare();
    let is_quiet = ctx.can_make_spares() && matches!(gate::control_plane_obstacle(ctx, machine), Verdict::Pass);
    let next = match (verdict, outdate::obstacle(running)) {
        _ if stored.target.dropped.is_some() => running.end(),
        (Verdict::Abort(dropped), _) if dropped.failed => Ok(running.note_rollback(dropped)),
        _ if !awaits_spare || !is_quiet => running.end(),
        (_, Some(why)) => Ok(running.note_rollback(Dropped { failed: true, why, spare: None })),
        (_, None) => {
            let attempt = Attempt { baseline: Some(baseline(ctx)), ..stored.clone() };
            Ok(Step::Hold { machine: machine.clone(), attempt })
        }
    };
    report(running, decision, next);
}

/// Takes the first step that is due: to lift the hold or put it back, to note a rollback, or to outdate V.
pub fn advance(running @ &Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) {
    // It has deleted V in the middle of a rollback, so the spare is needed after all.
    if let Some(spare) = ctx.leaving_spare(machine.name()).filter(|it| machine.is_deleting() && !it.is_deleting()) {
        decision.steps.push(Step::Unmark { machine: spare.clone() });
    }
    let spare = ctx.spares.assigned_to(machine.name());
    let verdict = verdict(running, spare, decision);
    decision.follow_up(&verdict);
    decision.alarms.extend(ctx.down_at(machine));
    decision.alarms.extend(ctx.snapshot.control_plane.as_ref().and_then(|it| it.rollout_after));

    let retirement = retire::retirement(spare);
    let clock = timer::next(stored.target.clock, &verdict, ctx.now);
    let step = match &verdict {
        Verdict::Pass if machine.is_held || machine.retirement.as_ref() != Some(&retirement) => {
            Some(Step::LiftHold { machine: machine.clone(), retirement: Some(retirement) })
        }
        Verdict::Pass | Verdict::Unknown(_) => None,
        _ if !machine.is_held => Some(Step::Hold { machine: machine.clone(), attempt: stored.clone() }),
        Verdict::Abort(dropped) => Some(running.note_rollback(dropped.clone())),
        Verdict::Wait(_) if machine.is_deleting() => None,
        Verdict::Wait(_) => {
            (clock != stored.target.clock).then(|| running.amend(Target { clock, ..stored.target.clone() }))
        }
    };
    let mut note = match verdict {
        Verdict::Pass | Verdict::Unknown(_) if !machine.is_held => awaits_deletion(running, decision),
        _ => retire::note(machine.name(), &verdict),
    };
    let is_wanted = stored.target.dropped.is_none() && !machine.is_deleting() && !matches!(verdict, Verdict::Abort(_));
    decision.steps.extend(step.or_else(|| {
        is_wanted.then(|| outdate::next_step(running, &mut decision.reads, &mut decision.alarms)).flatten()
    }));
    if note.reason == Reason::AddingMachine && !machine.outdated {
        note.message = format!("{} {}", outdate::not_yet(running), note.message);
    }
    decision.progress.insert(machine.name().to_owned(), Progress::after(&verdict, note, spare));
}

/// Whether V may be drained. The cases in which the gates have no say come first.
fn verdict(
    running @ &Running { ctx, machine, stored, refresh, .. }: &Running,
    spare: Option<&Arc<Machine>>,
    decision: &mut Decision,
) -> Verdict {
    let name = machine.name();
    // A move has lost its deletion time, but the drain has begun.
    let was_deleted = !machine.is_held && refresh.is_some_and(|it| it.ledger.has_deleted());
    let late_at = ctx.deadline_since_resume(stored.since, stored.timeout);
    decision.alarms.extend(was_deleted.then_some(late_at));
    let may_go_again = machine.outdated || ctx.is_set_overfull(machine) || late_at > ctx.now;
    match spare {
        _ if was_deleted && may_go_again => Verdict::Pass,
        // While a Machine is being deleted, its control plane makes no other. So a person has deleted this one.
        None if machine.is_deleting() => Verdict::Pass,
        // It has nothing left to protect, and the hold would block its remediation.
        Some(_) if ctx.is_down(machine) && (running.is_surely_wanted() || machine.is_deleting()) => Verdict::Pass,
        // The owner's rollout replaces it whatever our gates say, and goes no further while it is held.
        Some(spare)
            if is_rolled_out(running) && spare.is_well() && (running.is_surely_wanted() || machine.is_deleting()) =>
        {
            Verdict::Pass
        }
        None if ctx.is_down(machine) => {
            Verdict::give_way(Reason::PoolChanged.note(format!("Machine {name} is down, so it can have no spare.")))
        }
        // A health check with no template had asked for that before the hold.
        None if ctx.is_about_to_be_remediated(machine) => Verdict::fail(
            Reason::PoolChanged
                .note(format!("{} is to remediate Machine {name}, and makes no spare until it has.", ctx.pool_name())),
        ),
        Some(spare) if machine.is_deleting() || stored.target.dropped.is_some() => await_spare_for_ever(running, spare),
        _ if ctx.is_pool_unwatched() => {
            Verdict::give_way(Reason::ControlPlaneMachine.note("The controller now runs without --control-planes."))
        }
        _ => {
            let timer = running.timer(stored.baseline.as_ref().map(|baseline| baseline.at));
            decision.alarms.extend(timer.alarm(ctx));
            let verdict = running.ask_gates(with_its_spare(running, spare).as_ref());
            match timer.apply(ctx, outdate::refused(running).map_or(verdict, Verdict::fail)) {
                Verdict::Abort(mut dropped) if dropped.why.reason == Reason::ProvisionTimeout && !machine.outdated => {
                    dropped.why.message += &format!(" {}", outdate::not_yet(running));
                    Verdict::Abort(dropped)
                }
                Verdict::Wait(wait) if wait.timeout != Timeout::Spare && is_scaled_down(running) => {
                    Verdict::give_way(Reason::PoolChanged.note(format!("{} was scaled down.", ctx.pool_name())))
                }
                verdict => verdict,
            }
        }
    }
}

/// We outdate V alone, so any other that is outdated shows a rollout too.
fn is_rolled_out(&Running { ctx, machine, stored, .. }: &Running) -> bool {
    let Some(control_plane) = &ctx.snapshot.control_plane else { return false };
    control_plane.rollout_after.is_some_and(|time| machine.meta.created < time && time <= ctx.now)
        || stored.template.as_ref().is_some_and(|template| *template != control_plane.template)
        || ctx.machines().any(|it| it.outdated && !it.is_deleting() && it.name() != machine.name())
}

/// The control plane would delete V first, and so can delete none while V is held.
fn is_scaled_down(Running { ctx, stored, .. }: &Running) -> bool {
    ctx.pool.zip(stored.baseline.as_ref()).is_some_and(|(pool, before)| pool.replicas() < before.replicas)
}

/// After a scale-down the control plane has all that it wants without V, and makes no spare.
fn with_its_spare<'a>(running: &Running<'a>, spare: Option<&'a Arc<Machine>>) -> Option<Candidate<'a>> {
    let candidate = running.candidate()?;
    Some(if spare.is_none() && running.ctx.pool_is_whole() {
        candidate.without_spare()
    } else {
        candidate.with_spare(spare)
    })
}

/// V cannot be kept, so no time runs out, and what would abort the attempt is waited for.
fn await_spare_for_ever(running @ &Running { ctx, machine, stored, .. }: &Running, spare: &Arc<Machine>) -> Verdict {
    // The gates need to see the pool, and would all give way to `release`. Without them only the spare counts.
    let has_gates = ctx.cannot_go_back(machine) && ctx.pool.is_some() && !ctx.settings.releasing;
    let candidate = with_its_spare(running, Some(spare)).filter(|_| has_gates);
    let why = match candidate.map(|candidate| running.ask_gates(Some(&candidate))) {
        Some(Verdict::Wait(Wait { why, .. }) | Verdict::Abort(Dropped { why, .. })) => why,
        Some(verdict) => return verdict,
        None if spare.is_well() => return Verdict::Pass,
        None => Reason::WaitingForReplacement.note(format!("The new Machine {} is not Available.", spare.name())),
    };
    let late_at = ctx.deadline(stored.since, stored.timeout);
    let reason = if why.reason.waits_for_a_person() || late_at > ctx.now { why.reason } else { Reason::CannotGoBack };
    Verdict::wait_until(Some(late_at), reason.note(format!(
        "{} Machine {} can no longer be kept, but is not drained until that is over. To have it drained now, remove \
         its annotations {} and {}.",
        why.message,
        machine.name(),
        keys::HELD,
        keys::PRE_DRAIN_HOOK,
    )))
}

fn awaits_deletion(&Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) -> Note {
    let late_at = ctx.deadline(stored.since, stored.timeout);
    decision.alarms.push(late_at);
    let obstacle = ctx.snapshot.control_plane.as_ref().map_or("", |it| &it.obstacle);
    let reason = if late_at > ctx.now { Reason::DeletingMachine } else { Reason::ControlPlaneBlocked };
    reason.note(format!("Waits for {} to delete Machine {}. {obstacle}", ctx.pool_name(), machine.name()).trim_end())
}
