//! Release: remove our finalizers, and then the pause and the claim.

use std::sync::Arc;

use super::raise::{await_pause, prevent_late_raise};
use super::{Batch, NextStep};
use crate::api::claim::Target;
use crate::api::reason::{Note, Reason};
use crate::plan::input::Context;
use crate::plan::strategy::running::await_record;
use crate::plan::write::Step;
use crate::view::MachineSet;

/// The sets are back at their counts.
pub fn release(batch @ Batch { ctx, .. }: &Batch) -> NextStep {
    await_pause(batch)?;
    await_records(batch)?;
    let held = ctx.machines().filter(|machine| machine.has_our_finalizer() && machine.attempt.is_none());
    match held.map(|machine| Step::RemoveFinalizer { machine: machine.clone() }).find(|step| !batch.skips(step)) {
        Some(step) => await_sets(ctx).map(|()| step),
        None if ctx.settings.releasing => Ok(batch.release()),
        // An OnDelete pool that still saw the raised count would lower an old set, and delete a Machine that serves.
        None => await_sets(ctx).map(|()| batch.release()),
    }
}

/// Cluster API now scales the set back itself, so a delete of ours beside it would take a second Machine. The claim
/// stays until then, since it says which Machine should go.
pub fn after_lifted_pause(batch @ Batch { ctx, pool, claim, .. }: &Batch, set: &Arc<MachineSet>) -> NextStep {
    if let Some(step) = batch.note_rollbacks().or_else(|| prevent_late_raise(batch, set)) {
        return Ok(step);
    }
    let has_answered = match pool.replicas == claim.replicas && pool.spec == claim.spec && !ctx.is_rolling_out() {
        true => ctx.sets_want() <= pool.replicas as usize,
        false => pool.seen_paused.is_false() && pool.was_reconciled(),
    };
    if !has_answered {
        let message = format!("Waits for {} to scale MachineSet {} back.", ctx.pool_name(), claim.set);
        return Err(Reason::RestoringReplicas.note(message));
    }
    await_sets(ctx)?;
    await_records(batch).map(|()| batch.release())
}

/// A set that has not seen its lower count would replace the Machine whose finalizer we remove.
fn await_sets(ctx: &Context) -> Result<(), Note> {
    let Some(set) = ctx.sets().find(|set| !set.acknowledged) else { return Ok(()) };
    let message = format!("Waits for Cluster API to see the new count of MachineSet {}.", set.meta.name);
    Err(Reason::RestoringReplicas.note(message))
}

fn await_records(batch @ Batch { ctx, refreshes, claim, .. }: &Batch) -> Result<(), Note> {
    let await_it =
        |it: &Target| await_record(ctx, refreshes, refreshes.get(&it.record), &it.machine, batch.must_release());
    claim.targets.iter().try_for_each(await_it)
}
