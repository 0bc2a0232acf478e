//! The old Machine goes only once its replacement is Available, with a Ready Node.

use super::{Candidate, Timeout, Verdict};
use crate::api::marks::SetBy;
use crate::api::reason::Reason;

pub fn check(Candidate { ctx, machine, needs_spare, spare, .. }: &Candidate) -> Verdict {
    if !needs_spare {
        return Verdict::Pass;
    }
    let Some(spare) = spare else {
        // The set is paused for each detach. Only this Machine's own has stopped its clock: another Machine's is brief,
        // and counts as waiting for the spare.
        let is_stopped = ctx.target(machine.name()).is_some_and(|target| target.clock.stopped_at.is_some());
        let message = match ctx.growing_set(machine) {
            Some(set) if is_stopped && set.pause == SetBy::Us => {
                return Verdict::wait(Reason::DetachingMachine.note(format!(
                    "Waits for Cluster API to see that the Machine has left MachineSet {}.",
                    set.meta.name
                )));
            }
            Some(set) => {
                format!("MachineSet {} has not made the new Machine. {}", set.meta.name, set.scaling_up_detail)
            }
            None => {
                let obstacle = ctx.snapshot.control_plane.as_ref().map_or("", |it| &it.obstacle);
                format!("{} has not made the new Machine. {obstacle}", ctx.pool_name())
            }
        };
        return Verdict::timed(Reason::AddingMachine.note(message.trim_end()), Timeout::Spare);
    };
    let lack = match &spare.node {
        _ if machine.is_detached() && ctx.is_set_overfull(spare) => "is in a set that is scaling down".to_owned(),
        _ if spare.is_serving() => return Verdict::Pass,
        _ if spare.delete_mark != SetBy::Nobody => "is marked for deletion".to_owned(),
        None => "has no Node".to_owned(),
        Some(node) if !spare.node_ready.is_true() => format!("has Node {node}, which is not Ready"),
        Some(_) => "is not Available".to_owned(),
    };
    let message = format!("The new Machine {} {lack}. {}", spare.name(), spare.provisioning);
    Verdict::timed(Reason::WaitingForReplacement.note(message.trim_end()), Timeout::Spare)
}
