//! Marks of ours that no claim explains: left by an early release, a move, or someone's edit.

use super::Decision;
use crate::api::marks::SetBy;
use crate::plan::gate;
use crate::plan::input::Context;
use crate::plan::request::{Refresh, Refreshes};
use crate::plan::write::Step;
use crate::view::Machine;

pub fn remove(ctx: &Context, refreshes: &Refreshes) -> Decision {
    let stuck = gate::damaged_claim(ctx);
    // The marks are the only proof of an attempt that lost its claim, until the record has it.
    let is_proof = !ctx.settings.releasing && refreshes.all.iter().any(Refresh::has_unstored_failure);
    let step = if stuck.is_some() || is_proof || ctx.cluster_is_paused() { None } else { next_step(ctx) };
    Decision { step, stuck, ..Decision::default() }
}

fn next_step(ctx: &Context) -> Option<Step> {
    if let Some(pool) = ctx.snapshot.deployment.as_ref().filter(|pool| pool.pause == SetBy::Us || pool.claim.is_some())
    {
        return Some(Step::Release { pool: pool.clone() });
    }
    if let Some(machine) = ctx.machines().find(|machine| machine.has_our_finalizer()) {
        return (!would_be_replaced(ctx, machine)).then(|| Step::RemoveFinalizer { machine: machine.clone() });
    }
    if let Some(set) = ctx.sets().find(|set| set.surge.is_some()) {
        return Some(Step::Scale { set: set.clone(), replicas: set.replicas, surge: None });
    }
    let machine = ctx.machines().find(|machine| machine.is_marked() && !mark_is_needed(ctx, machine))?;
    Some(Step::Unmark { machine: machine.clone() })
}

/// A pool that is being deleted is released with its set still raised. Cluster API deletes or lowers that
/// set next, and until then it would make a VM in this Machine's place.
fn would_be_replaced(ctx: &Context, machine: &Machine) -> bool {
    let set = machine.set().and_then(|set| ctx.snapshot.sets.get(set));
    let resumed =
        ctx.snapshot.deployment.as_ref().filter(|pool| pool.pause == SetBy::Nobody && !ctx.settings.releasing);
    let Some((set, pool)) = set.zip(resumed) else { return false };
    let is_deleting = pool.meta.deleting || ctx.snapshot.cluster.as_ref().is_some_and(|c| c.meta.deleting);
    is_deleting && set.surge.is_some() && !set.meta.deleting && set.replicas > pool.replicas
}

/// A Machine that was draining during a `clusterctl move` arrives with no deletion time, one more than its set wants.
/// Only the mark then says which should go.
fn mark_is_needed(ctx: &Context, machine: &Machine) -> bool {
    if !machine.is_deleting() { ctx.is_set_overfull(machine) } else { !ctx.settings.releasing }
}
