//! A policy that is invalid, paused or allows no Machine starts nothing. A Machine that serves nothing waits only for the pause.

use super::{Candidate, Verdict};
use crate::api::reason::{Note, Reason};
use crate::plan::input::Context;

pub fn check(Candidate { ctx, serves_nothing, .. }: &Candidate) -> Verdict {
    let name = ctx.policy_name();
    Verdict::wait(match ctx.policy.map(|policy| &policy.rules) {
        Some(Err(_)) if *serves_nothing => return Verdict::Pass,
        Some(Err(why)) => Reason::PolicyInvalid.note(format!("{name} is invalid, so nothing starts. Mend {why}.")),
        _ if ctx.rules.paused => paused(ctx),
        _ if ctx.rules.per_pool.of(1) == 0 && !serves_nothing => {
            Reason::PoolBudget.note(format!("{name} has a budget.perPool of zero. Raise it to go on."))
        }
        _ => return Verdict::Pass,
    })
}

pub fn paused(ctx: &Context) -> Note {
    Reason::PolicyPaused.note(format!("{} is paused. Unset its spec.paused to go on.", ctx.policy_name()))
}
