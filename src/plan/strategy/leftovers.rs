//! Marks of ours that no claim or attempt explains: left by an early release, a move, or someone's edit.

use super::Decision;
use crate::api::marks::{Retirement, SetBy};
use crate::api::reason::{Note, Reason};
use crate::plan::gate;
use crate::plan::input::{Context, Place};
use crate::plan::request::{Refresh, Refreshes};
use crate::plan::write::Step;
use crate::view::Machine;

pub fn remove(ctx: &Context, refreshes: &Refreshes) -> Decision {
    let stuck = gate::damaged_claim(ctx);
    // The marks are the only proof of an attempt that lost its claim, until the record has it.
    let is_proof = !ctx.settings.releasing && refreshes.all.iter().any(Refresh::has_unstored_failure);
    let step = if stuck.is_some() || is_proof || ctx.cluster_is_paused() { None } else { next_step(ctx) };
    let stuck = stuck.or_else(|| ctx.machines().find_map(|machine| gate::damaged_attempt(machine)));
    let stuck = stuck.or_else(|| ctx.machines().find_map(|machine| adrift(refreshes, machine)));
    Decision { steps: Vec::from_iter(step), stuck, ..Decision::default() }
}

/// Nothing proves that it was to go, and its set would delete another Machine to take it back.
fn adrift(refreshes: &Refreshes, machine: &Machine) -> Option<Note> {
    let name = machine.name();
    (machine.is_adrift() && refreshes.open_for(name).is_none()).then(|| {
        Reason::CannotGoBack.note(format!(
            "Machine {name} is in no MachineSet any more, and keeps running beside the pool. Delete it once the pool \
             can do without it, or have that done for you: kubectl refresh machine {name}"
        ))
    })
}

fn next_step(ctx: &Context) -> Option<Step> {
    if let Some(pool) =
        ctx.snapshot.machine_deployment.as_ref().filter(|pool| pool.pause == SetBy::Us || pool.claim.is_some())
    {
        return Some(Step::Release { pool: pool.clone() });
    }
    let machines = || ctx.machines().filter(|machine| !is_in_use(ctx, machine));
    if let Some(machine) = machines().find(|machine| machine.is_held) {
        return Some(Step::LiftHold { machine: machine.clone(), retirement: None });
    }
    if let Some(machine) = machines().find(|machine| machine.has_our_finalizer()) {
        return (!would_be_replaced(ctx, machine)).then(|| Step::RemoveFinalizer { machine: machine.clone() });
    }
    if let Some(set) = ctx.sets().find(|set| set.surge.is_some() || set.is_voided) {
        return Some(Step::Scale { set: set.clone(), replicas: set.replicas, surge: None });
    }
    // A dead Node's drain is skipped whoever has deleted it. After a move it stays, and may come back.
    let is_revived = |machine: &Machine| machine.skips_drain == SetBy::Us && !machine.is_deleting();
    let machine = machines().find(|it| if it.is_marked() { !mark_is_needed(ctx, it) } else { is_revived(it) })?.clone();
    // Only a long drain, or one whose VM is kept, is detached with no attempt on it. A move or a restore has lost its deletion time.
    let was_being_deleted = machine.is_marked() && machine.is_detached() && !machine.is_deleting();
    Some(if was_being_deleted { Step::Delete { machine } } else { Step::Unmark { machine } })
}

/// Whether it has an attempt of its own, or is the spare that a rollback is removing.
fn is_in_use(ctx: &Context, machine: &Machine) -> bool {
    let Some(Retirement::SpareFor(flagged)) = &machine.retirement else {
        return machine.readable_attempt().is_some() || (machine.attempt.is_some() && !machine.is_deleting());
    };
    let place = ctx.spares.place_of(flagged);
    match ctx.machine(flagged).filter(|old| !old.is_deleting()).and_then(|old| old.readable_attempt()) {
        _ if machine.is_set_aside() => true,
        Some(attempt) if machine.is_in_control_plane() => attempt.target.dropped.is_some(),
        Some(attempt) if machine.is_deleting() => {
            attempt.target.dropped.is_some() && !matches!(place, Some(Place::None)) && !holds_up_scale_up(ctx)
        }
        _ => matches!(place, Some(Place::TakenBy(spare)) if spare.name() == machine.name()),
    }
}

/// A MachineDeployment that may not surge counts a deleted spare too. It then does not raise its set, which the rollback
/// waits for.
fn holds_up_scale_up(ctx: &Context) -> bool {
    let Some(pool) = &ctx.snapshot.machine_deployment else { return false };
    let has_no_room = ctx.machines().filter(|it| it.set().is_some()).count() >= pool.replicas as usize;
    (pool.on_delete || pool.forbids_surge) && ctx.sets_want() < pool.replicas as usize && has_no_room
}

/// A set that has yet to see its lower count would make a VM in this Machine's place. So would that of a pool which is
/// being deleted: it is released with its set still raised, and Cluster API deletes or lowers that next.
fn would_be_replaced(ctx: &Context, machine: &Machine) -> bool {
    let Some(set) = ctx.set_of(machine).filter(|_| !ctx.settings.releasing) else { return false };
    let is_behind = !set.acknowledged && machine.is_deleting();
    let is_raised = match &ctx.snapshot.machine_deployment {
        None if set.is_stand_alone() => false,
        Some(pool) if pool.pause == SetBy::Nobody => {
            let is_deleting = pool.meta.deleting || ctx.snapshot.cluster.as_ref().is_some_and(|c| c.meta.deleting);
            is_deleting && set.surge.is_some() && set.replicas > pool.replicas
        }
        _ => return false,
    };
    (is_raised || is_behind) && !set.meta.deleting
}

/// A Machine that was draining during a `clusterctl move` arrives with no deletion time, one more than its set wants.
/// Only the mark then says which should go.
fn mark_is_needed(ctx: &Context, machine: &Machine) -> bool {
    // In a control plane, a spare whose Machine has gone is no more one too many than the others.
    let has_taken_over = matches!(&machine.retirement, Some(Retirement::SpareFor(old)) if ctx.machine(old).is_none());
    let has_no_say = ctx.snapshot.control_plane.is_some() && (ctx.pool_is_deleting() || has_taken_over);
    if !machine.is_deleting() { ctx.is_set_overfull(machine) && !has_no_say } else { !ctx.settings.releasing }
}
