//! The old Machine goes only once its replacement is Available, with a Ready Node.

use super::{Candidate, Timeout, Verdict};
use crate::api::marks::SetBy;
use crate::api::reason::Reason;
use crate::plan::workload::{fence, volumes};

pub fn check(candidate: &Candidate) -> Verdict {
    let Some(spare) = candidate.spare else {
        let set = candidate.ctx.claim.map_or("", |claim| &claim.set);
        let detail = candidate.ctx.snapshot.sets.get(set).map_or("", |set| &set.scaling_up_detail);
        let message = format!("MachineSet {set} has not made the new Machine. {detail}");
        return Verdict::timed(Reason::AddingMachine.note(message.trim_end()), Timeout::Spare);
    };
    let lack = match &spare.node {
        _ if spare.is_serving() || can_go_first(candidate) => return Verdict::Pass,
        _ if spare.delete_mark != SetBy::Nobody => "is marked for deletion".to_owned(),
        None => "has no Node".to_owned(),
        Some(node) if !spare.node_ready.is_true() => format!("has Node {node}, which is not Ready"),
        Some(_) => "is not Available".to_owned(),
    };
    let message = format!("The new Machine {} {lack}.", spare.name());
    Verdict::timed(Reason::WaitingForReplacement.note(message), Timeout::Spare)
}

/// A dead Node serves nothing, so it waits for the spare only if a pod has nowhere else to go.
pub fn can_go_first(candidate: &Candidate) -> bool {
    candidate.node().as_ref().is_some_and(fence::is_due)
        && candidate.checked_node().is_none_or(|old| volumes::stranded(&old).is_empty())
}
