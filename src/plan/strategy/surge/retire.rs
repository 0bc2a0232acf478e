//! Retire: mark and delete each flagged Machine whose gates have passed, and each spare that is not needed.

use super::{Batch, NextStep};
use crate::api::marks::SetBy;
use crate::api::reason::Reason;
use crate::plan::gate::Verdict;
use crate::plan::strategy::method::Method;
use crate::plan::strategy::running::Running;
use crate::plan::strategy::{Decision, lifecycle, retire};
use crate::plan::write::Step;

struct Surge;

impl Method for Surge {
    /// The marks stay, since the set is raised for this Machine. But its Node may have come back, and whoever deletes
    /// it now must get a drain.
    fn hold_back(&self, &Running { machine, .. }: &Running, verdict: &Verdict, _: &mut Decision) -> Option<NextStep> {
        let is_due = matches!(verdict, Verdict::Wait(_)) && machine.skips_drain == SetBy::Us;
        is_due.then(|| Ok(Step::Unmark { machine: machine.clone() }))
    }
}

/// `None` once every target is deleted or kept, and no spare is left over.
pub fn retire(batch @ Batch { ctx, claim, .. }: &Batch, decision: &mut Decision) -> Option<NextStep> {
    // A move loses a Machine's deletion time. If its set is already lowered, it is too late to keep it.
    let mut of_old_sets = ctx.machines().filter(|machine| machine.set() != Some(&claim.set));
    if let Some(machine) = of_old_sets.find(|m| !m.is_deleting() && m.is_marked() && ctx.is_set_overfull(m)) {
        let message = format!("Waits for Cluster API to delete Machine {} again.", machine.name());
        return Some(Err(Reason::DeletingMachine.note(message)));
    }
    // Before any other delete, so that one of ours that is still on its way fails its precondition.
    let unmark = || Some(Step::Unmark { machine: batch.marked_but_staying()?.clone() }).filter(|it| !batch.skips(it));
    (batch.note_rollbacks().or_else(unmark).map(Ok))
        .or_else(|| surplus_spare(batch, decision))
        .or_else(|| batch.waiting().find_map(|(it, verdict)| lifecycle::step_for(&Surge, it, verdict, decision)))
        .or_else(|| {
            let (it, verdict) = batch.waiting().next()?;
            Some(batch.amend().ok_or_else(|| retire::note(it.machine.name(), verdict)))
        })
}

/// If the spare cannot be marked it is deleted unmarked. If it cannot be deleted, the set that is lowered takes it.
fn surplus_spare(batch: &Batch, decision: &mut Decision) -> Option<NextStep> {
    let (spare, made_for) = batch.surplus_spare()?;
    match retire::spare(batch.ctx, spare, made_for, decision) {
        next @ (Ok(Step::Detach { .. }) | Err(_)) => Some(next),
        Ok(step) => [step, Step::Delete { machine: spare.clone() }].into_iter().find(|it| !batch.skips(it)).map(Ok),
    }
}
