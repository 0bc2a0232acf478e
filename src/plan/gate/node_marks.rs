//! Our marks go on before the drain: finalizers for a fence, the cordon of a Node that is kept with no drain, and on
//! the new Node the mark against scale-down.

use std::sync::Arc;

use super::{Candidate, Need, Timeout, Verdict};
use crate::api::reason::Reason;
use crate::plan::workload::actions::stays_undrained;
use crate::plan::workload::fence;
use crate::view::{Kind, Machine};

pub const RULE: &str = "The new Node is safe from the autoscaler, and a dead one has our finalizer.";

pub fn check(candidate: &Candidate) -> Verdict {
    let Some(view) = candidate.view else { return Verdict::Pass };
    let lacks_shield = |spare: &&Arc<Machine>| {
        let node = spare.node.as_ref().and_then(|name| view.node(name));
        node.is_some_and(|node| !node.has_scale_down_mark) && view.last_error.is_none()
    };
    let lacks_fence = candidate.node().is_some_and(|old| fence::is_expected(&old) && !fence::is_prepared(&old));
    let lacks_cordon = candidate.node().is_some_and(|old| {
        let is_done = old.node.unschedulable || old.machine.node_cordoned || view.last_error.is_some();
        stays_undrained(old.ctx, old.machine) && !is_done
    });
    let unmarked =
        (lacks_fence || lacks_cordon).then_some(candidate.machine).or(candidate.needed_spare().filter(lacks_shield));
    let Some(unmarked) = unmarked else { return Verdict::Pass };
    // These writes take a moment, also if the deadline has passed while we were down. Only a refusal can last.
    if candidate.ctx.refusal(Kind::Machine, unmarked.name()).is_none() {
        return Verdict::Unknown(if !lacks_fence && unmarked.node_marked { Need::Action } else { Need::Report });
    }
    let why = Reason::PreparingDrain.note(format!("The API server refuses our mark on Machine {}.", unmarked.name()));
    Verdict::timed(why, Timeout::RollsBack { counts: true })
}
