//! Nothing is deleted while the checks of its workloads cannot be made.

use super::{Candidate, Need, Timeout, Verdict};
use crate::api::reason::{Note, Reason};
use crate::plan::workload::how_to_skip_checks;
use crate::view::Machine;

pub const RULE: &str = "The workload cluster can be read.";

pub fn before_a_vm(candidate: &Candidate) -> Verdict {
    let error = candidate.ctx.workload_error().filter(|_| candidate.needs_workload_checks());
    error.map_or(Verdict::Pass, |why| Verdict::wait(with_remedy(why, candidate.machine)))
}

pub fn before_the_delete(candidate @ Candidate { ctx, machine, spare, view, .. }: &Candidate) -> Verdict {
    // Until the spare is ready, that is the more useful thing to say.
    let awaits_spare = candidate.needs_spare && !spare.is_some_and(|spare| spare.is_serving());
    let has_nothing_to_check = candidate.serves_nothing && !candidate.has_node();
    if !ctx.has_workload_access() || awaits_spare || has_nothing_to_check {
        return Verdict::Pass;
    }
    let was_moved = ctx.target(machine.name()).is_some_and(|target| target.uid != machine.meta.uid);
    match ctx.workload_error() {
        Some(_) if machine.skips_checks => Verdict::Pass,
        // With no Node the attempt must count: `before_a_vm` would let the next one start, and spend VM after VM.
        Some(why) => Verdict::timed(with_remedy(why, machine), Timeout::RollsBack { counts: !candidate.has_node() }),
        // A move leaves the status behind, and with it the name of the Node.
        None if (was_moved && machine.node.is_none()) || ctx.may_find_its_node(machine) => {
            let message = format!("Waits for Cluster API to find the Node of Machine {} again.", machine.name());
            Verdict::timed(Reason::PreparingDrain.note(message), Timeout::RollsBack { counts: false })
        }
        None if !candidate.needs_spare && machine.node.is_none() => Verdict::Pass,
        None if view.is_none() => Verdict::Unknown(Need::FirstRead),
        // Every check of its pods would pass for lack of any.
        None if machine.node_ready.is_true() && candidate.node().is_none() && candidate.needs_workload_checks() => {
            let message = format!("The Node of Machine {} is not found, though that calls it Ready.", machine.name());
            Verdict::timed(Reason::PreparingDrain.note(message), Timeout::RollsBack { counts: true })
        }
        None => Verdict::Pass,
    }
}

fn with_remedy(why: &Note, machine: &Machine) -> Note {
    why.reason.note(format!("{} {}", why.message, how_to_skip_checks(machine)))
}
