//! Release: remove our finalizers, and then the pause and the claim.

use jiff::Timestamp;

use super::raise::await_pause;
use super::{Batch, NextStep};
use crate::api::reason::{Note, Reason};
use crate::plan::input::Context;
use crate::plan::write::Step;
use crate::view::Kind;

/// The sets are back at their counts.
pub fn release(batch @ Batch { ctx, pool, .. }: &Batch) -> NextStep {
    await_pause(batch)?;
    await_records(batch)?;
    let held = ctx.machines().filter(|machine| machine.has_our_finalizer() && machine.attempt.is_none());
    match held.map(|machine| Step::RemoveFinalizer { machine: machine.clone() }).find(|step| !batch.skips(step)) {
        Some(step) => await_sets(ctx).map(|()| step),
        None if ctx.settings.releasing => Ok(Step::Release { pool: (*pool).clone() }),
        // An OnDelete pool that still saw the raised count would lower an old set, and delete a Machine that serves.
        None => await_sets(ctx).map(|()| Step::Release { pool: (*pool).clone() }),
    }
}

/// Cluster API now scales the set back itself, so a delete of ours beside it would take a second Machine. The claim
/// stays until then, since it says which Machine should go.
pub fn after_lifted_pause(batch @ Batch { ctx, pool, claim, .. }: &Batch) -> NextStep {
    let has_answered = match pool.replicas == claim.replicas && pool.spec == claim.spec && !ctx.is_rolling_out() {
        true => ctx.sets().map(|set| u64::from(set.replicas)).sum::<u64>() <= pool.replicas.into(),
        false => pool.seen_paused.is_false() && pool.observed_generation >= pool.meta.generation,
    };
    if !has_answered {
        let message = format!("Waits for {} to scale MachineSet {} back.", ctx.pool_name(), claim.set);
        return Err(Reason::RestoringReplicas.note(message));
    }
    await_sets(ctx)?;
    await_records(batch).map(|()| Step::Release { pool: (*pool).clone() })
}

/// The pool or the set is being deleted, or the set is missing.
pub fn at_once(batch: &Batch) -> NextStep {
    if restore_deadline(batch).is_some_and(|time| time > batch.ctx.now) {
        return Err(Reason::PoolSettling.note(format!("Waits for MachineSet {} to be restored.", batch.claim.set)));
    }
    Ok(Step::Release { pool: batch.pool.clone() })
}

/// A restore brings the objects back one by one, and the raised set may come after its pool.
pub fn restore_deadline(Batch { ctx, pool, claim, .. }: &Batch) -> Option<Timestamp> {
    let is_missing = claim.pool_uid != pool.meta.uid && !ctx.snapshot.sets.contains_key(&claim.set);
    (is_missing && !ctx.pool_is_deleting() && !ctx.settings.releasing)
        .then(|| ctx.deadline(pool.meta.created, claim.timeout))
}

/// A set that has not seen its lower count would replace the Machine whose finalizer we remove.
fn await_sets(ctx: &Context) -> Result<(), Note> {
    let Some(set) = ctx.sets().find(|set| !set.acknowledged) else { return Ok(()) };
    let message = format!("Waits for Cluster API to see the new count of MachineSet {}.", set.meta.name);
    Err(Reason::RestoringReplicas.note(message))
}

/// The claim and the marks are the only proof of how the attempt went, until the records have it.
fn await_records(batch @ Batch { ctx, refreshes, claim, .. }: &Batch) -> Result<(), Note> {
    let is_given_up =
        |name| ctx.settings.releasing || (batch.must_release() && ctx.refusal(Kind::MachineRefresh, name).is_some());
    let mut of_claim =
        claim.targets.iter().filter(|it| !is_given_up(&it.record)).filter_map(|it| refreshes.get(&it.record));
    let Some(refresh) = of_claim.find(|refresh| !refresh.is_written()) else { return Ok(()) };
    let name = &refresh.record.meta.name;
    Err(Reason::RestoringReplicas.note(format!("Waits for the outcome to be stored in MachineRefresh {name}.")))
}
