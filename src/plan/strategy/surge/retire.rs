//! Retire: mark and delete each flagged Machine whose gates have passed, and each spare that is not needed.

use super::{Batch, NextStep};
use crate::api::claim::{Claim, Target};
use crate::api::marks::SetBy;
use crate::api::reason::Reason;
use crate::plan::gate::Verdict;
use crate::plan::strategy::{Decision, retire, timer};
use crate::plan::write::Step;

/// Empty once every target is deleted or kept, and no spare is left over.
pub fn retire(batch @ Batch { ctx, claim, .. }: &Batch, decision: &mut Decision) -> Option<NextStep> {
    // A move loses a Machine's deletion time. If its set is already lowered, it is too late to keep it.
    let mut of_old_sets = ctx.machines().filter(|machine| machine.set() != Some(&claim.set));
    if let Some(machine) = of_old_sets.find(|m| !m.is_deleting() && m.is_marked() && ctx.is_set_overfull(m)) {
        let message = format!("Waits for Cluster API to delete Machine {} again.", machine.name());
        return Some(Err(Reason::DeletingMachine.note(message)));
    }
    let step = note_rollbacks(batch)
        // Before any other delete, so that one of ours that is still on its way fails its precondition.
        .or_else(|| {
            Some(Step::Unmark { machine: batch.marked_but_staying()?.clone() }).filter(|step| !batch.skips(step))
        })
        .map(Ok)
        .or_else(|| surplus_spare(batch, decision))
        .or_else(|| flagged_machine(batch).map(Ok));
    if step.is_some() {
        return step;
    }
    let why = batch.targets.iter().find_map(|target| target.waits_for())?;
    Some(amend(batch, |target, verdict| target.clock = timer::next(target.clock, verdict, ctx.now)).ok_or(why))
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

/// If the spare cannot be marked it is deleted unmarked. If it cannot be deleted, the set that is lowered takes it.
fn surplus_spare(batch: &Batch, decision: &mut Decision) -> Option<NextStep> {
    let (spare, made_for) = batch.surplus_spare()?;
    match retire::spare(batch.ctx, spare, made_for) {
        Ok(set_aside @ Step::Detach { .. }) => Some(Ok(set_aside)),
        Ok(step) => [step, Step::Delete { machine: spare.clone() }].into_iter().find(|it| !batch.skips(it)).map(Ok),
        Err(verdict) => {
            decision.follow_up(&verdict);
            Some(Err(retire::checking(spare)))
        }
    }
}

fn flagged_machine(batch: &Batch) -> Option<Step> {
    batch.targets.iter().find_map(|target| {
        let candidate = target.candidate?;
        match target.verdict()? {
            Verdict::Pass => Some(retire::flagged(&candidate)),
            // Its Node may have come back, and whoever deletes it now must get a drain.
            Verdict::Wait(_) if candidate.machine.skips_drain == SetBy::Us => {
                Some(Step::Unmark { machine: candidate.machine.clone() })
            }
            _ => None,
        }
    })
}
