//! Roll back: remove the spare, and return V to its set.
//!
//! Our finalizer keeps the deleted spare counted, so the set makes no other. With V back the set has one too many, and
//! takes the one that is being deleted. `leftovers` removes the finalizer once the attempt has ended.

use std::sync::Arc;

use super::pause::await_pause;
use crate::api::attempt::Attempt;
use crate::api::claim::{Dropped, Target};
use crate::api::marks::{Pause, SetBy};
use crate::api::reason::{Note, Reason};
use crate::plan::input::{Context, Place};
use crate::plan::strategy::running::Running;
use crate::plan::strategy::{CACHED_WITHIN, Decision, NextStep, retire};
use crate::plan::write::{Step, StepKind};
use crate::view::{Machine, MachineDeployment, MachineSet, Object};

pub fn next_step(running @ &Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) -> NextStep {
    let name = machine.name();
    match ctx.spares.place_of(name) {
        _ if machine.is_marked() => Ok(Step::Unmark { machine: machine.clone() }),
        Some(Place::TakenBy(spare)) => await_scaling(ctx).map(|()| retire::spare(spare, name)),
        Some(Place::Free(set)) => {
            await_scaling(ctx)?;
            await_idle_set(running, set, decision)?;
            Ok(running.reattach(set, Attempt { reattached_at: Some(ctx.now), ..stored.clone() }))
        }
        // Only under `release`, which deletes no flagged Machine.
        Some(Place::None) => Err(Reason::CannotGoBack.note(format!(
            "MachineSet {} has no place for Machine {name} any more. Delete it once the pool can do without it.",
            stored.target.set
        ))),
        None => leave_again(running, decision)
            .unwrap_or_else(|| await_count(running, decision).and_then(|()| running.end())),
    }
}

/// Detaches V again if an OnDelete pool got a new template while V was returning. V's set then has one Machine too
/// many, and would delete V with no spare.
fn leave_again(&Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) -> Option<NextStep> {
    let pool = ctx.snapshot.machine_deployment.as_ref().filter(|pool| pool.on_delete && !ctx.settings.releasing)?;
    let set = ctx.snapshot.sets.get(&stored.target.set).filter(|set| ctx.newest_set() != Some(set))?;
    (stored.reattached_at.is_some() && ctx.is_set_overfull(machine)).then(|| {
        let attempt = Some(Attempt { reattached_at: None, ..stored.clone() });
        await_pause(set, Pause::ToDetach, decision)?;
        Ok(Step::Detach { machine: machine.clone(), pool: Object::MachineDeployment(pool.clone()), attempt })
    })
}

/// If we may not delete V and a rollout is emptying its set, V goes back there, and the rollout deletes it.
pub fn hand_to_rollout(running @ &Running { ctx, machine, stored, .. }: &Running) -> Option<Step> {
    let set = ctx
        .snapshot
        .sets
        .get(&stored.target.set)
        .filter(|set| machine.is_detached() && ctx.newest_set() != Some(set))?;
    let why = running.failure_of(StepKind::Mark).or_else(|| running.failure_of(StepKind::Delete))?;
    let dropped = Some(Dropped { failed: true, why, spare: None });
    Some(running.reattach(set, Attempt { target: Target { dropped, ..stored.target.clone() }, ..stored.clone() }))
}

/// Whether V has a place follows from the set's count, so that must be the one that the owner now wants.
fn await_scaling(ctx: &Context) -> Result<(), Note> {
    // Until it has seen its pause, it may still scale the set.
    let may_scale = |pool: &MachineDeployment| pool.pause == SetBy::Nobody || !pool.seen_paused.is_true();
    let pool = ctx.snapshot.machine_deployment.as_ref().filter(|pool| may_scale(pool) && !ctx.is_rolling_out());
    match pool.zip(ctx.newest_set()).filter(|(pool, set)| pool.replicas != set.replicas) {
        Some((pool, set)) if !ctx.settings.releasing => Err(Reason::PoolSettling
            .note(format!("Waits for Cluster API to scale MachineSet {} to {}.", set.meta.name, pool.replicas))),
        _ => Ok(()),
    }
}

fn held_spare<'a>(Running { ctx, machine, .. }: &Running<'a>) -> Option<&'a Arc<Machine>> {
    ctx.machines().find(|spare| spare.is_deleting() && spare.has_our_finalizer() && spare.is_spare_for(machine.name()))
}

/// The set must neither be making a Machine in V's place, nor choose one that serves when it finds one too many.
fn await_idle_set(
    running @ Running { ctx, .. }: &Running,
    set: &MachineSet,
    decision: &mut Decision,
) -> Result<(), Note> {
    let held = held_spare(running);
    if let Some(unseen) = held.filter(|spare| spare.deletion_stage.is_none() && !spare.paused) {
        return Err(
            Reason::RemovingSpare.note(format!("Waits for Cluster API to begin deleting Machine {}.", unseen.name()))
        );
    }
    let is_full = ctx.machines().filter(|it| it.set() == Some(&set.meta.name)).count() >= set.replicas as usize;
    if held.is_some() && is_full { Ok(()) } else { await_pause(set, Pause::ToReattach, decision) }
}

/// A set that has not seen V would replace the spare whose finalizer we remove.
fn await_count(running @ &Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) -> Result<(), Note> {
    let (name, deadline) = (&stored.target.set, stored.reattached_at.map(|time| ctx.deadline(time, CACHED_WITHIN)));
    let is_behind =
        ctx.snapshot.sets.get(name).is_some_and(|set| (set.counted as usize) < ctx.machines_of(name).count());
    decision.alarms.extend(deadline);
    let has_seen = !machine.is_unseen && (held_spare(running).is_none() || !is_behind);
    if has_seen || deadline.is_none_or(|time| time <= ctx.now) {
        return Ok(());
    }
    Err(Reason::ReattachingMachine.note(format!("Waits for MachineSet {name} to count the Machine again.")))
}
