//! `Surge`: pause the MachineDeployment, and raise its MachineSet. For a pool of N with one flagged Machine, V:
//!
//! ```text
//! claim ─▶ raise to N+1 ─▶ the gates pass ─▶ retire V ─────────┐
//!                       └─▶ a gate aborts ──▶ retire the spare ─┴▶ lower to N ─▶ release
//! ```
//!
//! No step is remembered. The surge mark on the set says whether it is raised, the Machines say whether they are
//! retired, and the claim says only which of them we have decided to keep. Cluster API acts on a cache of its own, so
//! each `await_` function waits for a field that it writes, as proof that its cache has caught up with us.

mod batch;
mod claim;
mod lower;
mod progress;
mod raise;
mod release;
mod retire;

use std::sync::Arc;

use self::batch::Batch;
pub use self::claim::{await_counts, await_quiet, claim, leaves_a_choice};
use super::{Decision, NextStep, surplus};
use crate::api::claim::Claim;
use crate::api::marks::SetBy;
use crate::plan::gate;
use crate::plan::input::Context;
use crate::plan::request::Refreshes;
use crate::plan::write::Step;
use crate::view::MachineDeployment;

pub fn advance(ctx: &Context, refreshes: &Refreshes, pool: &Arc<MachineDeployment>, claim: &Claim) -> Decision {
    let batch = Batch::new(ctx, refreshes, pool, claim);
    let mut decision = Decision::default();
    let next = next_step(&batch, &mut decision);
    for target in &batch.targets {
        decision.progress.insert(target.stored.machine.clone(), progress::of(&batch, target, next.as_ref().err()));
        target.verdict().inspect(|verdict| decision.follow_up(verdict));
        decision.alarms.extend(batch::timer(ctx, claim, target.stored).alarm(ctx));
    }
    decision.alarms.extend(ctx.sets().filter_map(|set| gate::stalled_at(ctx, set)));
    decision.alarms.extend(ctx.machines().filter_map(|machine| lower::seen_at(ctx, machine)));
    decision.alarms.push(ctx.deadline(claim.since, claim.timeout));
    decision.alarms.extend(pool.rollout_after.into_iter().chain(release::restore_deadline(&batch)));
    Decision { steps: Vec::from_iter(next.ok()), ..decision }
}

fn next_step(batch @ Batch { ctx, pool, .. }: &Batch, decision: &mut Decision) -> NextStep {
    if ctx.cluster_is_paused() {
        return Err(ctx.cluster_paused_note());
    }
    // A paused pool would block its own deletion. What marks it leaves are removed afterwards.
    let Some(set) = batch.growing_set.filter(|_| !ctx.pool_is_deleting()) else { return release::at_once(batch) };
    if let Some(step) = surplus::step(ctx, &batch.first_to_go(set)) {
        return Ok(step);
    }
    if pool.pause == SetBy::Nobody {
        let step = retire::note_rollbacks(batch).or_else(|| raise::prevent_late_raise(batch, set));
        return step.map_or_else(|| release::after_lifted_pause(batch), Ok);
    }
    if set.surge.is_none() {
        return raise::raise(batch, set).unwrap_or_else(|| release::release(batch));
    }
    let next = retire::retire(batch, decision).unwrap_or_else(|| lower::lower(batch, set));
    match next {
        // The MachineDeployment then lowers the set itself.
        Ok(lower @ Step::Scale { .. }) if batch.skips(&lower) => release::at_once(batch),
        next => next,
    }
}
