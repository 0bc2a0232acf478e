//! Roll back: remove the spare, and return V to its set.
//!
//! Our finalizer keeps the deleted spare counted, so the set makes no other. With V back the set has one too many, and
//! takes the one that is being deleted. `leftovers` removes the finalizer once the attempt has ended.

use std::sync::Arc;

use crate::api::attempt::Attempt;
use crate::api::claim::Target;
use crate::api::condition::whole_seconds;
use crate::api::marks::SetBy;
use crate::api::reason::{Note, Reason};
use crate::api::strategy::Strategy;
use crate::plan::gate;
use crate::plan::input::{Context, LONG_DRAIN, Place};
use crate::plan::strategy::running::Running;
use crate::plan::strategy::{CACHED_WITHIN, Decision, NextStep, retire};
use crate::plan::write::{Step, StepKind};
use crate::view::{Machine, MachineDeployment, MachineSet};

pub fn next_step(running @ &Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) -> NextStep {
    let name = machine.name();
    match ctx.spares.place_of(name) {
        _ if machine.is_marked() => Ok(Step::Unmark { machine: machine.clone() }),
        Some(Place::TakenBy(spare)) => {
            await_scaling(ctx)?;
            retire::spare(ctx, spare, name, decision)
        }
        Some(Place::Free(set)) => {
            await_scaling(ctx)?;
            // A spare that goes for a refresh of its own is about to make the room.
            let goes_first = |it: &&Arc<Machine>| {
                !it.is_deleting() && it.readable_attempt().is_some_and(|it| it.strategy == Strategy::DeleteFirst)
            };
            let is_full = ctx.size_of(&set.meta.name) >= set.replicas as usize;
            if let Some(other) = ctx.machines_of(&set.meta.name).find(goes_first).filter(|_| is_full) {
                return Err(retire::awaits(other));
            }
            let may_cross = may_make_one(ctx, set)?;
            if may_cross && !machine.takes_delete_mark() {
                await_short_drains(ctx, set, decision)?;
            }
            // Under `OnDelete` a set that lacks a Machine may be lowered at this moment, and any set may make one. Either
            // would cost V, unless the mark is ours to move. A sick one returns all the same, or it could not be repaired.
            let is_at_risk = ctx.is_on_delete() || !machine.takes_delete_mark();
            if is_short(ctx, set) && is_at_risk && !ctx.is_sick(machine) {
                return Err(awaits_its_set(set, name));
            }
            Ok(reattach(running, set, Attempt { reattached_at: Some(ctx.now), ..stored.clone() }, may_cross))
        }
        Some(Place::None) => Err(stays_outside(running)),
        None => await_count(running, decision).and_then(|()| running.end()),
    }
}

/// For a Machine that has no place, and that we may not delete either.
pub fn stays_outside(Running { ctx, machine, stored, refresh, .. }: &Running) -> Note {
    let (set, name) = (&stored.target.set, machine.name());
    let go_on = match refresh.filter(|_| !ctx.settings.releasing && !stored.target.has_done_harm()) {
        Some(_) => format!(", or have that done for you: kubectl refresh machine {name}"),
        None => ".".to_owned(),
    };
    Reason::CannotGoBack.note(format!(
        "MachineSet {set} has no place for Machine {name} any more, so that keeps running beside the pool. Delete it \
         once the pool can do without it{go_on}"
    ))
}

fn awaits_its_set(set: &MachineSet, machine: &str) -> Note {
    Reason::CannotGoBack.note(
        format!(
            "MachineSet {} makes no Machine now, and could delete Machine {machine} if that returned to the empty place. \
             So it keeps running beside the pool until that set can make one again. {}",
            set.meta.name, set.scaling_up_detail
        )
        .trim_end(),
    )
}

/// If we may not delete V and a rollout is emptying its set, V goes back there, and the rollout deletes it.
pub fn hand_to_rollout(running @ &Running { ctx, machine, stored, .. }: &Running) -> Option<Step> {
    let set = ctx
        .snapshot
        .sets
        .get(&stored.target.set)
        .filter(|set| machine.is_detached() && ctx.newest_set() != Some(set))?;
    let dropped = Some(running.failure_of(StepKind::Mark).or_else(|| running.failure_of(StepKind::Delete))?);
    let attempt = Attempt { target: Target { dropped, ..stored.target.clone() }, ..stored.clone() };
    Some(reattach(running, set, attempt, true))
}

pub fn reattach(
    &Running { ctx, machine, .. }: &Running,
    set: &Arc<MachineSet>,
    attempt: Attempt,
    may_cross: bool,
) -> Step {
    let is_surplus = may_cross && machine.takes_delete_mark();
    let step = |blocks_deletion| Step::Reattach {
        machine: machine.clone(),
        set: set.clone(),
        attempt: attempt.clone(),
        blocks_deletion,
        is_surplus,
    };
    // Some clusters refuse `blockOwnerDeletion` unless we may update the set's finalizers. After a failure we leave it
    // out, and the set adds it itself.
    step(!ctx.snapshot.failed_steps.contains_key(&step(true).id()))
}

/// Whether V has a place follows from the set's count, so that must be the one that the owner now wants.
pub fn await_scaling(ctx: &Context) -> Result<(), Note> {
    // Until it has seen its pause, it may still scale the set.
    let may_scale = |pool: &MachineDeployment| pool.pause == SetBy::Nobody || !pool.seen_paused.is_true();
    let pool = ctx.snapshot.machine_deployment.as_ref().filter(|pool| may_scale(pool) && !ctx.settings.releasing);
    let what = match pool.zip(ctx.newest_set()) {
        Some((pool, set)) if pool.replicas != set.replicas && !ctx.is_rolling_out() => {
            format!("scale MachineSet {} to {}", set.meta.name, pool.replicas)
        }
        Some((pool, _)) if !pool.was_reconciled() => {
            format!("act on the last change to {}", ctx.pool_name())
        }
        _ => return Ok(()),
    };
    Err(Reason::PoolSettling.note(format!("Waits for Cluster API to {what}.")))
}

fn held_spare<'a>(Running { ctx, machine, .. }: &Running<'a>) -> Option<&'a Arc<Machine>> {
    ctx.machines().find(|spare| spare.is_deleting() && spare.has_our_finalizer() && spare.is_spare_for(machine.name()))
}

fn is_short(ctx: &Context, set: &MachineSet) -> bool {
    ctx.machines_of(&set.meta.name).count() < set.replicas as usize
}

/// A set that lacks a Machine is about to make the spare, which then goes like any other. Only if it cannot does V
/// return to an empty place. Returns whether that is so, since the set may get over it at any moment.
fn may_make_one(ctx: &Context, set: &MachineSet) -> Result<bool, Note> {
    let name = &set.meta.name;
    // One that is being deleted without our finalizer may be gone at any moment.
    let lasts = |it: &&Arc<Machine>| it.set() == Some(name) && (!it.is_deleting() || it.has_our_finalizer());
    if is_short(ctx, set) && !set.has_stopped() && !gate::is_stalled(ctx, set) {
        return Err(Reason::RemovingSpare.note(format!("Waits for MachineSet {name} to finish scaling up.")));
    }
    Ok(ctx.machines().filter(lasts).count() < set.replicas as usize)
}

/// The set makes a Machine as one goes. If that crossed with V's return, the owner's mark would have V deleted, and it is
/// not ours to move to the new one.
fn await_short_drains(ctx: &Context, set: &MachineSet, decision: &mut Decision) -> Result<(), Note> {
    let going = ctx.machines_of(&set.meta.name).filter(|it| !it.has_our_finalizer());
    let ends = going.filter_map(|it| Some((ctx.deadline(it.deleting_since?, LONG_DRAIN), it.name())));
    let Some((end, name)) = ends.max().filter(|(end, _)| *end > ctx.now) else { return Ok(()) };
    decision.alarms.push(end);
    Err(Reason::ReattachingMachine.note(format!("Waits for Machine {name} to go first.")))
}

/// A set that has not seen V would replace the spare whose finalizer we remove, or make one.
fn await_count(running @ &Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) -> Result<(), Note> {
    let (name, deadline) = (&stored.target.set, stored.reattached_at.map(|time| ctx.deadline(time, CACHED_WITHIN)));
    let is_behind =
        ctx.snapshot.sets.get(name).is_some_and(|set| (set.counted as usize) < ctx.machines_of(name).count());
    decision.alarms.extend(deadline);
    // A set that was paused throughout has the count from before V left, which proves nothing.
    let has_missed_v = |set: &Arc<MachineSet>| {
        let has_looked =
            set.pause == SetBy::Nobody && Some(set.scaling_up.since) >= stored.reattached_at.map(whole_seconds);
        set.scaling_up.is_true() || has_looked
    };
    let has_seen = match machine.is_surplus {
        true => !is_behind && ctx.snapshot.sets.get(name).is_none_or(has_missed_v),
        false => !is_behind || held_spare(running).is_none(),
    };
    if has_seen || deadline.is_none_or(|time| time <= ctx.now) {
        return Ok(());
    }
    Err(Reason::ReattachingMachine.note(format!("Waits for MachineSet {name} to count the Machine again.")))
}
