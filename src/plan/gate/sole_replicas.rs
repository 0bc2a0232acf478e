//! Where the drain would take down all pods of a Deployment, new ones are started elsewhere first.

use super::{Candidate, Timeout, Verdict};
use crate::api::reason::Reason;
use crate::plan::input::TO_FIND_NODE;
use crate::plan::workload::{NodeToDrain, Work, sole_replicas};
use crate::text::listed;
use crate::view::Kind;

pub const RULE: &str = "A Deployment whose ready pods are all on the Node has a second copy.";

pub fn check(candidate @ Candidate { ctx, .. }: &Candidate) -> Verdict {
    let Some(old) = candidate.node() else { return Verdict::Pass };
    let found_by = ctx.deadline_while_running(old.machine.meta.created, TO_FIND_NODE);
    if ctx.census.has_unnamed && found_by.is_none_or(|time| time > ctx.now) {
        let why = "Waits for Cluster API to find the Nodes of the other Machines that leave.";
        return Verdict::wait_until(found_by, Reason::PreparingDrain.note(why));
    }
    objection(&old)
}

pub fn objection(old @ NodeToDrain { ctx, .. }: &NodeToDrain) -> Verdict {
    let names = listed(sole_replicas::all(old).iter().filter(|sole| sole.is_moved_first()).map(|sole| sole.name()));
    if names.is_empty() {
        return Verdict::Pass;
    }
    let why = Reason::MovingPods.note(format!(
        "Waits for new pods of Deployment {names} before Node {} is drained.{}",
        old.node.name(),
        old.view.last_error.as_ref().map(|error| format!(" {error}")).unwrap_or_default(),
    ));
    // The limit of this wait counts from the cordon, so it would never end a wait in which the cordon is refused.
    let is_refused = old.view.last_error.is_some() || ctx.refusal(Kind::Machine, old.machine.name()).is_some();
    let cannot_cordon = old.node.moving_since.is_none() && is_refused;
    let timeout = if cannot_cordon { Timeout::RollsBack { counts: true } } else { Timeout::Stopped };
    Verdict::timed(why, timeout).asking(old.machine, Work::StartSecondCopies)
}
