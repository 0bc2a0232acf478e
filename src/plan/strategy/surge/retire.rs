//! Retire: mark and delete each flagged Machine whose gates have passed, and each spare that is not needed.

use std::sync::Arc;

use super::{Batch, NextStep, clock};
use crate::api::claim::{Claim, Target};
use crate::api::marks::{Retirement, SetBy};
use crate::api::reason::Reason;
use crate::plan::gate::Verdict;
use crate::plan::workload::fence;
use crate::plan::write::{Drain, Step};
use crate::view::Machine;

/// Empty once every target is deleted or kept, and no spare is left over.
pub fn retire(batch @ Batch { ctx, claim, .. }: &Batch) -> Option<NextStep> {
    // A move loses a Machine's deletion time. If its set is already lowered, it is too late to keep it.
    let mut of_old_sets = ctx.machines().filter(|machine| machine.set() != Some(&claim.set));
    if let Some(machine) = of_old_sets.find(|m| !m.is_deleting() && m.is_marked() && ctx.is_set_overfull(m)) {
        let message = format!("Waits for Cluster API to delete Machine {} again.", machine.name());
        return Some(Err(Reason::DeletingMachine.note(message)));
    }
    let step = note_rollbacks(batch)
        // Before any other delete, so that one of ours that is still on its way fails its precondition.
        .or_else(|| Some(Step::Unmark { machine: batch.marked_in_vain()?.clone() }))
        .or_else(|| {
            let (spare, made_for) = batch.surplus_spare()?;
            Some(mark_or_delete(spare, Retirement::SpareFor(made_for.to_owned()), Drain::Usual))
        })
        .or_else(|| flagged_machine(batch));
    if let Some(step) = step {
        return Some(Ok(step));
    }
    let why = batch.targets.iter().find_map(|target| target.waits_for())?;
    Some(amend(batch, |target, verdict| target.clock = clock::next(target.clock, verdict, ctx.now)).ok_or(why))
}

/// A rollback is stored before it begins, since its cause may pass.
pub fn note_rollbacks(batch: &Batch) -> Option<Step> {
    amend(batch, |target, verdict| {
        if let Verdict::Abort(dropped) = verdict {
            target.dropped = Some(dropped.clone());
        }
    })
}

fn amend(batch: &Batch, edit: impl Fn(&mut Target, &Verdict)) -> Option<Step> {
    let mut targets = batch.claim.targets.clone();
    for (stored, target) in targets.iter_mut().zip(&batch.targets) {
        target.verdict().inspect(|verdict| edit(stored, verdict));
    }
    (targets != batch.claim.targets)
        .then(|| Step::Amend { pool: batch.pool.clone(), claim: Claim { targets, ..batch.claim.clone() } })
}

fn flagged_machine(batch: &Batch) -> Option<Step> {
    batch.targets.iter().find_map(|target| {
        let (candidate, machine) = target.candidate.map(|candidate| (candidate, candidate.machine))?;
        match target.verdict()? {
            Verdict::Pass => {
                let is_dead = candidate.node().as_ref().is_some_and(fence::is_due);
                let drain = if is_dead && machine.skips_drain != SetBy::Others { Drain::Skipped } else { Drain::Usual };
                Some(mark_or_delete(machine, Retirement::ReplacedBy(candidate.spare?.name().to_owned()), drain))
            }
            // Its Node may have come back, and whoever deletes it now must get a drain.
            Verdict::Wait(_) if machine.skips_drain == SetBy::Us => Some(Step::Unmark { machine: machine.clone() }),
            _ => None,
        }
    })
}

/// The finalizer goes on first: without it the Machine could vanish while its set is still raised,
/// and the set would make another.
fn mark_or_delete(machine: &Arc<Machine>, retirement: Retirement, drain: Drain) -> Step {
    let is_prepared = machine.has_our_finalizer()
        && machine.delete_mark != SetBy::Nobody
        && machine.retirement.as_ref() == Some(&retirement)
        && (machine.skips_drain == SetBy::Us) == (drain == Drain::Skipped);
    let machine = machine.clone();
    if is_prepared { Step::Delete { machine } } else { Step::Mark { machine, retirement, drain } }
}
