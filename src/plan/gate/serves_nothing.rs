//! Unless the user has chosen `DeleteFirst`, a Machine goes without a spare only for as long as it serves nothing.

use super::{Candidate, Timeout, Verdict};
use crate::api::reason::Reason;
use crate::api::strategy::{Strategy, StrategyChoice};

pub const RULE: &str = "A Machine that is to go without a spare still serves nothing.";

pub fn check(candidate @ Candidate { ctx, refresh, machine, serves_nothing, strategy, .. }: &Candidate) -> Verdict {
    let is_chosen = refresh.wanted_strategy(ctx) == StrategyChoice::DeleteFirst;
    let why = || Reason::PreparingDrain.note(format!("The Node of Machine {} may be back.", machine.name()));
    if *strategy == Some(Strategy::DeleteFirst) && ctx.claim.is_some() && ctx.is_spare(machine) {
        Verdict::give_way(Reason::Queued.note(format!("Machine {} is the spare of another refresh.", machine.name())))
    } else if !serves_nothing && *strategy == Some(Strategy::DeleteFirst) && !is_chosen {
        Verdict::give_way(why())
    } else if *serves_nothing && candidate.node().is_some_and(|old| old.node.ready.is_true()) {
        // Cluster API copies the Node's condition to the Machine a moment later.
        Verdict::timed(why(), Timeout::RollsBack { counts: false })
    } else {
        Verdict::Pass
    }
}
