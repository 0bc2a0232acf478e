//! A policy that is invalid, paused or allows no Machine starts nothing. A Machine that serves nothing waits only for the pause.

use super::{Candidate, Verdict};
use crate::api::reason::{Note, Reason};
use crate::plan::input::Context;
use crate::policy::PAUSED;

pub const RULE: &str = "The policy is valid, is not paused, and allows at least one Machine.";

pub fn check(Candidate { ctx, serves_nothing, .. }: &Candidate) -> Verdict {
    Verdict::wait(match &ctx.policy_fault {
        Some(fault) if !serves_nothing => Reason::PolicyInvalid.note(fault),
        _ if ctx.rules.paused => paused(ctx),
        _ if ctx.rules.per_pool.of(1) == 0 && !serves_nothing => Reason::PoolBudget
            .note(format!("{} has a budget.perPool of zero. Raise it to go on.", ctx.source_of("budget.perPool"))),
        _ => return Verdict::Pass,
    })
}

pub fn paused(ctx: &Context) -> Note {
    Reason::PolicyPaused.note(format!("{} is paused. Unset its spec.paused to go on.", ctx.source_of(PAUSED)))
}
