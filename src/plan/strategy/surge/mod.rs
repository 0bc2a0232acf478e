//! `Surge`: pause the MachineDeployment, raise its MachineSet, wait for the spare, delete the flagged Machine, lower.
//!
//! No step is remembered. The surge mark on the set says whether it is raised, the Machines say whether they are
//! retired, and the claim says only which of them we have decided to keep. Cluster API acts on a cache of its own, so
//! each `await_` function waits for a field that it writes, as proof that its cache has caught up with us.

mod batch;
mod claim;
mod lower;
mod raise;
mod release;
mod retire;

use std::sync::Arc;

use self::batch::Batch;
pub use self::claim::{await_counts, await_quiet, claim, leaves_a_choice, stays_unquiet};
use super::{Decision, NextStep, lifecycle, surplus};
use crate::api::attempt::Attempt;
use crate::api::claim::Claim;
use crate::api::marks::SetBy;
use crate::api::strategy::Strategy;
use crate::plan::input::Context;
use crate::plan::request::Refreshes;
use crate::view::MachineDeployment;

/// 1. Pause: [`claim`] has done that, in one patch with the claim.
fn next_step(batch @ Batch { ctx, pool, .. }: &Batch, decision: &mut Decision) -> NextStep {
    lifecycle::await_cluster(ctx, batch.restored_by())?;
    // A paused pool would block its own deletion. What marks it leaves are removed afterwards.
    let Some(set) = batch.growing_set.filter(|_| !ctx.pool_is_deleting()) else { return Ok(batch.release()) };
    if let Some(step) = surplus::step(ctx, &batch.first_to_go(set)) {
        return Ok(step);
    }
    if pool.pause == SetBy::Nobody {
        return release::after_lifted_pause(batch, set);
    }
    if set.surge.is_none() {
        // 2. Raise. 6. Release, once the set is lowered again.
        return raise::raise(batch, set).unwrap_or_else(|| release::release(batch));
    }
    // 3. Wait for the gates. 4. Delete the flagged Machine, or else its spare.
    if let Some(next) = retire::retire(batch, decision) {
        return next;
    }
    // 5. Lower. If we may not, the MachineDeployment does so once it is released.
    lower::lower(batch, set).map(|lower| if batch.skips(&lower) { batch.release() } else { lower })
}

/// The attempts of a claim share their set, so they take one step together.
pub fn advance(ctx: &Context, refreshes: &Refreshes, pool: &Arc<MachineDeployment>, claim: &Claim) -> Decision {
    let attempt = |target| Attempt::new(Strategy::Surge, claim.since, claim.timeout, target);
    let attempts = Vec::from_iter(claim.targets.iter().cloned().map(attempt));
    let (batch, mut decision) = (Batch::new(ctx, refreshes, pool, claim, &attempts), Decision::default());
    let next = next_step(&batch, &mut decision);
    batch.report(next, &mut decision);
    decision.alarms.extend(lower::alarms(ctx).into_iter().chain(raise::marks_cached_at(&batch)));
    decision
}
