//! The old Machine goes only once its replacement is Available, with a Ready Node.

use super::{Candidate, Timeout, Verdict};
use crate::api::reason::Reason;

pub const RULE: &str = "The spare is Available, and its Node is Ready.";

pub fn check(Candidate { ctx, machine, needs_spare, spare, .. }: &Candidate) -> Verdict {
    if !needs_spare {
        return Verdict::Pass;
    }
    let Some(spare) = spare else {
        let message = match ctx.growing_set(machine) {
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
        _ if spare.is_marked() => "is marked for deletion".to_owned(),
        None => "has no Node".to_owned(),
        Some(node) if !spare.node_ready.is_true() => format!("has Node {node}, which is not Ready"),
        Some(_) => "is not Available".to_owned(),
    };
    let message = format!("The new Machine {} {lack}. {}", spare.name(), spare.provisioning);
    Verdict::timed(Reason::WaitingForReplacement.note(message.trim_end()), Timeout::Spare)
}
