//! Whether V may be drained. In a control plane there are cases in which the gates have no say.

use super::outdate;
use crate::api::keys;
use crate::api::reason::Reason;
use crate::plan::gate::{self, Timeout, Verdict};
use crate::plan::strategy::Decision;
use crate::plan::strategy::running::Running;
use crate::plan::workload::NodeToDrain;
use crate::view::Machine;

pub fn of(it @ &Running { ctx, machine, stored, .. }: &Running, can_undo: bool, decision: &mut Decision) -> Verdict {
    let name = machine.name();
    // A move has lost its deletion time, but the drain has begun.
    let was_deleted = !machine.is_held && it.refresh.is_some_and(|it| it.ledger.has_deleted());
    let late_at = ctx.deadline_since_resume(stored.since, stored.timeout);
    let rollout_after = ctx.snapshot.control_plane.as_ref().and_then(|it| it.rollout_after);
    decision.alarms.extend([was_deleted.then_some(late_at), ctx.down_at(machine), rollout_after].into_iter().flatten());
    let may_go_again = machine.outdated || ctx.is_set_overfull(machine) || late_at > ctx.now;
    let is_to_go = it.is_surely_wanted() || machine.is_deleting();
    match it.spare {
        _ if was_deleted && may_go_again => Verdict::Pass,
        // While a Machine is being deleted, its control plane makes no other. So a person has deleted this one.
        None if machine.is_deleting() => Verdict::Pass,
        // It serves nothing, and the hold would block its remediation.
        Some(_) if is_to_go && ctx.is_down(machine) && !may_hold_data(it) => Verdict::Pass,
        // The owner's rollout replaces it whatever our gates say, and goes no further while it is held.
        Some(spare) if is_to_go && is_rolled_out(it) && spare.is_well() => Verdict::Pass,
        None if ctx.is_down(machine) => {
            Verdict::give_way(Reason::PoolChanged.note(format!("Machine {name} is down, so it can have no spare.")))
        }
        // A health check with no template had asked for that before the hold. Once V is let go, it does no harm.
        None if ctx.is_about_to_be_remediated(machine) && !machine.is_marked_as_flagged() => Verdict::fail(
            Reason::PoolChanged
                .note(format!("{} is to remediate Machine {name}, and makes no spare until it has.", ctx.pool_name())),
        ),
        Some(spare) if !can_undo => await_spare_for_ever(it, spare, decision),
        _ if ctx.is_pool_unwatched() => {
            Verdict::give_way(Reason::ControlPlaneMachine.note("The controller now runs without --control-planes."))
        }
        _ => outdate::refused(it).map_or_else(|| by_the_gates(it), Verdict::Abort),
    }
}

/// Only the gates may give that up.
fn may_hold_data(&Running { ctx, machine, .. }: &Running) -> bool {
    let old = NodeToDrain::read(ctx, machine).filter(|_| !machine.is_deleting() && !machine.skips_checks);
    old.is_some_and(|old| !gate::data_at_risk(&old).is_empty())
}

fn by_the_gates(it @ &Running { ctx, machine, stored, .. }: &Running) -> Verdict {
    let not_yet = || format!("{} has not taken Machine {} for outdated.", ctx.pool_name(), machine.name());
    // The control plane would delete V first, and so can delete none while V is held.
    let is_scaled_down =
        ctx.pool.zip(stored.baseline.as_ref()).is_some_and(|(now, then)| now.replicas() < then.replicas);
    match it.ask_gates(true) {
        Verdict::Wait(wait) if wait.timeout != Timeout::Spare && is_scaled_down => {
            Verdict::give_way(Reason::PoolChanged.note(format!("{} was scaled down.", ctx.pool_name())))
        }
        Verdict::Wait(mut wait) if wait.why.reason == Reason::AddingMachine && !machine.outdated => {
            wait.why.message = format!("{} {}", not_yet(), wait.why.message);
            Verdict::Wait(wait)
        }
        Verdict::Abort(mut dropped) if dropped.why.reason == Reason::ProvisionTimeout && !machine.outdated => {
            dropped.why.message += &format!(" {}", not_yet());
            Verdict::Abort(dropped)
        }
        verdict => verdict,
    }
}

/// We outdate V alone, so any other that is outdated shows a rollout too.
fn is_rolled_out(&Running { ctx, machine, stored, .. }: &Running) -> bool {
    let Some(control_plane) = &ctx.snapshot.control_plane else { return false };
    control_plane.rollout_after.is_some_and(|time| machine.meta.created < time && time <= ctx.now)
        || stored.template.as_ref().is_some_and(|template| *template != control_plane.template)
        || ctx.machines().any(|it| it.outdated && !it.is_deleting() && it.name() != machine.name())
}

fn await_spare_for_ever(
    it @ &Running { ctx, machine, stored, .. }: &Running,
    spare: &Machine,
    decision: &mut Decision,
) -> Verdict {
    // The gates need a record and the pool, and would all give way to `release`. Without them only the spare counts.
    let has_gates = machine.is_deleting() && it.refresh.is_some() && ctx.pool.is_some() && !ctx.settings.releasing;
    // The message should not change while a controller that has restarted reads the Nodes.
    decision.awaits_answer |= has_gates && ctx.workload().is_some() && it.candidate.is_some_and(|it| it.view.is_none());
    let why = match has_gates.then(|| it.ask_gates(false)) {
        // Such a wait has an end of its own.
        Some(Verdict::Wait(wait)) if wait.work.is_some() => return Verdict::Wait(wait),
        Some(Verdict::Wait(wait)) => {
            decision.alarms.extend(wait.until);
            wait.why
        }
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
