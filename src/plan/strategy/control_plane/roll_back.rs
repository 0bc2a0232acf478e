//! Roll back: have the control plane take V for up to date again, and delete the spare in its place.
//!
//! With one Machine too many and none marked, it would delete its oldest. So V keeps `delete-machine` until the spare
//! has it, and keeps its hold until the control plane has seen the spare's deletion.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::outdate;
use crate::api::attempt::Outdating;
use crate::api::claim::Dropped;
use crate::api::keys::capi;
use crate::api::marks::SetBy;
use crate::api::reason::{Note, Reason};
use crate::plan::gate;
use crate::plan::input::Context;
use crate::plan::strategy::running::Running;
use crate::plan::strategy::{CACHED_WITHIN, Decision, NextStep, retire};
use crate::plan::write::Step;
use crate::view::Machine;

/// How long V may stay the only outdated Machine before we take it that it has a cause of its own, like a certificate.
const OUTDATED_BY_ITSELF_AFTER: SignedDuration = SignedDuration::from_mins(5);

pub fn next_step(running: &Running, decision: &mut Decision) -> NextStep {
    decision.alarms.extend(running.ctx.down_at(running.machine));
    undo_outdating(running, decision).unwrap_or_else(|| remove_spare(running, decision))
}

/// `None` once the control plane has seen the name as it was. It has then made any spare that it will make.
pub fn undo_outdating(
    running @ &Running { ctx, machine, stored, .. }: &Running,
    decision: &mut Decision,
) -> Option<NextStep> {
    let outdating = stored.outdating?;
    // Also once it is undone: a change that we had given up on may have landed late.
    if let Some(Ok(infrastructure)) = outdate::infrastructure(running)
        && let Some(name) = infrastructure.original_name()
    {
        return Some(Ok(match outdating.undone_at {
            Some(_) => outdate::store(running, Outdating { seen: false, undone_at: None, ..outdating }),
            None => outdate::set_name(running, infrastructure, name.to_owned()),
        }));
    }
    let seen = outdating.seen || machine.outdated;
    let Some(undone_at) = outdating.undone_at.filter(|_| seen == outdating.seen) else {
        let undone_at = outdating.undone_at.or(Some(ctx.now));
        return Some(Ok(outdate::store(
            running,
            Outdating { seen, undone_at, touched_at: Some(ctx.now), ..outdating },
        )));
    };

    // We wait until V is up to date again, with a limit. If V was never shown as outdated, the control plane may still
    // have our change in its cache. If other Machines are outdated too, a rollout is under way and V stays so.
    let is_alone = machine.outdated && ctx.machines().filter(|it| it.outdated).count() == 1;
    let deadline =
        ctx.deadline_since_resume(undone_at, if is_alone { OUTDATED_BY_ITSELF_AFTER } else { CACHED_WITHIN });
    // After a move no Machine is shown as outdated, until its control plane has looked.
    let was_moved = stored.target.uid != machine.meta.uid;
    let has_looked = ctx.snapshot.control_plane.as_ref().map_or(!was_moved, |it| it.acknowledged);
    if (seen && !machine.outdated && has_looked) || deadline <= ctx.now {
        return None;
    }
    decision.alarms.push(deadline);
    let (pool, name) = (ctx.pool_name(), machine.name());
    let why = Reason::RemovingSpare.note(format!("Waits for {pool} to take Machine {name} for up to date."));
    Some(outdate::touch(running, undone_at, decision).filter(|_| machine.outdated).ok_or(why))
}

/// The arms of the last `match` are the steps, in their order.
fn remove_spare(running @ &Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) -> NextStep {
    let (name, outdating) = (machine.name(), stored.outdating.unwrap_or_default());
    let chosen = stored.target.dropped.as_ref().and_then(|dropped| dropped.spare.as_deref());
    // We store the spare's name and remove only that Machine, since a later new one may be from the owner's rollout.
    if let (None, Some(spare), Some(dropped)) = (chosen, running.spare, &stored.target.dropped) {
        return Ok(running.note_rollback(Dropped { spare: Some(spare.name().to_owned()), ..dropped.clone() }));
    }
    // After a scale-up the control plane wants the spare too.
    let is_surplus = running.spare.is_some();
    let spare = chosen.and_then(|spare| ctx.machine(spare)).filter(|spare| spare.is_deleting() || is_surplus);
    // Someone else may have deleted the spare, or another Machine. The control plane may not have seen that, and still
    // be deleting V. It has seen it once that Machine is gone, since that needs its consent.
    let may_be_unseen = chosen.is_none() || ctx.machines().any(|it| it.is_deleting());
    let may_delete_v = outdating.seen && may_be_unseen && machine.is_held && !blocks_remediation(running);
    let cached_at = outdating.unmarked_at.map(|time| ctx.deadline(time, CACHED_WITHIN));
    decision.alarms.extend(cached_at);
    match spare {
        Some(spare) if !spare.is_deleting() && !spare.is_spare_for(name) => retire::spare(ctx, spare, name, decision),
        // Until it has seen that scale-up, it counts one Machine too many, and would choose among unmarked ones.
        None if may_miss_scale_up(running) => Err(match gate::paused_machine(ctx, machine).why() {
            Some(paused) => paused.clone(),
            None => Reason::RemovingSpare
                .note(format!("Waits for Cluster API to act on the last change to {}.", ctx.pool_name())),
        }),
        _ if machine.is_marked() || machine.has_our_finalizer() => Ok(Step::Unmark { machine: machine.clone() }),
        _ if cached_at.is_none() && (may_delete_v || spare.is_some_and(|spare| !spare.is_deleting())) => {
            Ok(outdate::store(running, Outdating { unmarked_at: Some(ctx.now), ..outdating }))
        }
        _ if may_delete_v && cached_at > Some(ctx.now) => {
            Err(Reason::RemovingSpare.note(format!("Waits for {} to see that Machine {name} stays.", ctx.pool_name())))
        }
        Some(spare) if !spare.is_deleting() && !must_lift_hold(running) => Err(awaits(running, spare, decision)),
        _ if machine.is_held => Ok(Step::LiftHold { machine: machine.clone(), retirement: None }),
        // The attempt stays, as the proof that a remediation of the spare is our doing.
        Some(spare) => Err(awaits(running, spare, decision)),
        None => super::end_remediation(ctx).map_or_else(|| running.end(), Ok),
    }
}

/// Once the spare is late, no delete of V that the control plane decided before is still on its way.
fn must_lift_hold(running @ &Running { ctx, .. }: &Running) -> bool {
    blocks_remediation(running) || late_at(running).is_some_and(|time| time <= ctx.now)
}

fn blocks_remediation(Running { ctx, machine, .. }: &Running) -> bool {
    ctx.is_down(machine) || machine.is_left_to_its_owner()
}

/// When the control plane has had as long to delete the spare as the attempt had to get one.
fn late_at(Running { ctx, stored, .. }: &Running) -> Option<Timestamp> {
    Some(ctx.deadline(stored.outdating?.unmarked_at?, stored.timeout))
}

fn may_miss_scale_up(Running { ctx, stored, .. }: &Running) -> bool {
    let was = stored.baseline.as_ref().map_or(u32::MAX, |baseline| baseline.replicas);
    ctx.snapshot.control_plane.as_ref().is_some_and(|it| !it.acknowledged && it.replicas > was)
}

/// A spare that is late, and is not being deleted, is a stop for a person.
fn awaits(running @ &Running { ctx, .. }: &Running, spare: &Arc<Machine>, decision: &mut Decision) -> Note {
    let late_at = late_at(running);
    decision.alarms.extend(late_at);
    let (reason, detail) = match late_at {
        _ if spare.is_deleting() => (Reason::RemovingSpare, spare.detail.clone()),
        Some(time) if time <= ctx.now => (Reason::ControlPlaneBlocked, why_not_deleted(ctx)),
        _ => (Reason::RemovingSpare, ctx.snapshot.control_plane.iter().map(|it| it.obstacle.as_str()).collect()),
    };
    reason.note(format!("Waits for {} to delete Machine {}. {detail}", ctx.pool_name(), spare.name()).trim_end())
}

fn why_not_deleted(ctx: &Context) -> String {
    let marked = ctx.machines().find(|it| it.delete_mark == SetBy::Others && !it.is_deleting());
    match (marked, &ctx.snapshot.control_plane) {
        (Some(marked), _) => {
            format!(
                "It may choose Machine {} instead. Remove that one's annotation {}.",
                marked.name(),
                capi::DELETE_MACHINE
            )
        }
        (None, Some(control_plane)) => control_plane.obstacle.clone(),
        (None, None) => {
            "Without --control-planes we cannot tell whether it has been scaled up, and wants that Machine. \
                         Run the controller with that flag until this refresh has ended."
                .to_owned()
        }
    }
}
