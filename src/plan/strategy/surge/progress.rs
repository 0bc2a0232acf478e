//! Where each of the claim's Machines stands, for its record.

use super::batch::{Batch, State, Target};
use crate::api::reason::{Note, Reason};
use crate::plan::gate::Verdict;
use crate::plan::strategy::{Progress, Stage, retire};

pub fn of(batch @ Batch { ctx, claim, .. }: &Batch, target: &Target, pool_waits_for: Option<&Note>) -> Progress {
    let scaling_back = || Reason::RestoringReplicas.note(format!("Scaling MachineSet {} back.", claim.set));
    let restoring = pool_waits_for.cloned().unwrap_or_else(scaling_back);
    let is_paused = ctx.cluster_is_paused();
    let dropped = match &target.state {
        State::Retired => return Progress::new(Stage::Retiring { pool_released: false }, restoring),
        State::Kept(dropped) => *dropped,
        State::Waiting(Verdict::Abort(dropped)) if !is_paused => dropped,
        State::Waiting(verdict) => {
            let is_raised = batch.growing_set.is_some_and(|set| set.surge.is_some());
            let note = pool_waits_for.filter(|_| is_paused || !is_raised).cloned();
            let note = note.unwrap_or_else(|| retire::note(&target.stored.machine, verdict));
            return Progress::surging(note, target.candidate.and_then(|candidate| candidate.spare));
        }
    };
    Progress::rolling_back(dropped, &restoring)
}
