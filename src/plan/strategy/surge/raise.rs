//! Raise: once the pause is acknowledged, add one replica to the newest set for each flagged Machine.

use std::sync::Arc;

use jiff::Timestamp;

use super::claim::{await_steady, replicas_by_set};
use super::{Batch, NextStep};
use crate::api::claim::Claim;
use crate::api::condition::Truth;
use crate::api::reason::{Note, Reason};
use crate::plan::gate::{self, Asked, Verdict};
use crate::plan::strategy::CACHED_WITHIN;
use crate::plan::write::Step;
use crate::view::{Machine, MachineSet};

/// For a set without our surge mark. `None` if the pool is to be released: it has been raised and
/// lowered already, or will not be raised.
pub fn raise(batch @ Batch { ctx, pool, claim, .. }: &Batch, set: &Arc<MachineSet>) -> Option<NextStep> {
    let (is_untouched, replicas) = (batch.is_untouched(), claim.raised_count());
    let step = if set.replicas == replicas && (is_untouched || batch.wanted(&claim.set) < replicas) {
        // It is raised, and someone has removed the mark. Released like this, it would lose a Machine of its own choice.
        Step::Scale { set: set.clone(), replicas, surge: Some(claim.since) }
    } else if !is_untouched {
        return prevent_late_raise(batch, set).map(Ok);
    } else if is_refused(batch) {
        batch.note_rollbacks()?
    } else if !is_as_claimed(batch) {
        // Nothing has been spent yet, so any doubt releases the pool.
        prevent_late_raise(batch, set)?
    } else if marks_cached_at(batch).is_some_and(|time| time > ctx.now) {
        let message = "Waits a moment, so that Cluster API knows which Machine should go if our pause is lifted.";
        return Some(Err(Reason::PausingPool.note(message)));
    } else if claim.set_version != Some(set.meta.version) {
        Step::Amend { pool: (*pool).clone(), claim: Claim { set_version: Some(set.meta.version), ..(*claim).clone() } }
    } else {
        Step::Scale { set: set.clone(), replicas, surge: Some(ctx.now) }
    };
    Some(await_pause(batch).map(|()| step))
}

/// A set sees its new Machine, and so our earlier marks, before it acts again. But it is the old set that an `OnDelete`
/// pool lowers, and nothing shows what that one has seen. Its only sick Machine is its choice anyway.
pub fn marks_cached_at(batch @ Batch { ctx, claim, .. }: &Batch) -> Option<Timestamp> {
    let has_a_choice = |machine: &Machine| {
        let Some(set) = machine.set().filter(|set| *set != claim.set) else { return false };
        let has_rival = ctx.machines_of(set).any(|it| !it.is_well() && claim.target(it.name()).is_none());
        ctx.size_of(set) > claim.targets.len() && (machine.health_check != Truth::False || has_rival)
    };
    let since = ctx.settings.started_at.map_or(claim.since, |time| time.max(claim.since));
    batch.waiting().any(|(it, _)| has_a_choice(it.machine)).then(|| ctx.deadline(since, CACHED_WITHIN))
}

/// A raise that we gave up on may still land, and must not after the release. Any write to the set makes it fail its
/// precondition.
pub fn prevent_late_raise(batch: &Batch, set: &Arc<MachineSet>) -> Option<Step> {
    let raise = Step::Scale { set: set.clone(), replicas: batch.claim.raised_count(), surge: None };
    let is_refused = batch.ctx.keeps_failing(&raise.id()).is_some_and(|failed| failed.is_refusal);
    let may_land = batch.claim.set_version == Some(set.meta.version) && !is_refused;
    Some(Step::VoidRaise { set: set.clone() }).filter(|step| may_land && !batch.skips(step))
}

fn is_refused(batch: &Batch) -> bool {
    batch
        .waiting()
        .any(|(_, verdict)| matches!(verdict, Verdict::Abort(dropped) if dropped.why.reason == Reason::WriteFailed))
}

/// The claim was made from the cache. Here it is checked against a live read.
fn is_as_claimed(batch @ Batch { ctx, pool, claim, .. }: &Batch) -> bool {
    let first = batch.waiting().find_map(|(it, _)| it.candidate);
    batch.waiting().all(|(_, verdict)| verdict.awaits_spare())
        && first.is_some_and(|candidate| matches!(gate::before_a_vm(Asked::Pool, &candidate), Verdict::Pass))
        && await_steady(ctx, pool).is_ok()
        && ctx.newest_set().is_some_and(|newest| newest.meta.name == claim.set)
        && replicas_by_set(ctx) == claim.sets
        && ctx.snapshot.machines.keys().eq(&claim.existing)
}

/// Until it says `Paused`, the MachineDeployment would revert the set. And a claim that was released
/// before then would leave that answer to be mistaken for the next claim's.
pub fn await_pause(Batch { ctx, pool, .. }: &Batch) -> Result<(), Note> {
    if pool.seen_paused.is_true() || ctx.settings.releasing {
        return Ok(());
    }
    Err(Reason::PausingPool.note(format!(
        "Waits for Cluster API to acknowledge the pause on {}. If this lasts, check its manager.",
        ctx.pool_name()
    )))
}
