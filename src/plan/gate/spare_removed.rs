//! cluster-autoscaler marks a Machine that has had no Node for 15 minutes, and lowers its pool. If that was our spare,
//! the attempt has failed.

use super::{Candidate, Verdict};
use crate::api::marks::SetBy;
use crate::api::reason::Reason;
use crate::api::strategy::Strategy;
use crate::plan::input::is_new_to;

pub const RULE: &str = "The autoscaler has not given up on the spare.";

pub fn check(Candidate { ctx, machine, strategy, .. }: &Candidate) -> Verdict {
    let baseline = machine.readable_attempt().and_then(|attempt| attempt.baseline.as_ref());
    let before = match strategy {
        _ if ctx.cannot_go_back(machine) => None,
        Some(Strategy::Surge) => ctx.claim.map(|claim| claim.replicas),
        _ => baseline.map(|baseline| baseline.replicas),
    };
    if ctx.pool.zip(before).is_none_or(|(pool, before)| pool.replicas() >= before) {
        return Verdict::Pass;
    }
    let mut new = ctx.machines().filter(|it| ctx.is_spare(it) || is_new_to(baseline, it));
    let Some(spare) = new.find(|it| it.node.is_none() && it.delete_mark == SetBy::Others) else { return Verdict::Pass };
    Verdict::fail(Reason::SpareRemoved.note(format!(
        "The new Machine {} had no Node, and someone has marked it and lowered {}, as cluster-autoscaler does.",
        spare.name(),
        ctx.pool_name()
    )))
}
