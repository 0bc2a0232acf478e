//! A fault that every new Machine has too would cost one VM after another, each as a success.

use super::{Candidate, Verdict};
use crate::api::condition::whole_seconds;
use crate::api::reason::Reason;
use crate::plan::request::Slowdown;

pub const RULE: &str = "The pool's new Machines do not keep failing, or the repair has waited its time.";

pub fn check(Candidate { ctx, refreshes, refresh, machine, serves_nothing, .. }: &Candidate) -> Verdict {
    let Some(Slowdown { failures, delay, may_end_at }) = refreshes.slowdown else { return Verdict::Pass };
    let end = ctx.deadline(refresh.ledger.requested, delay);
    // An older Machine that is dead goes only once, and may hold volumes that other pods wait for.
    if end <= ctx.now || (*serves_nothing && refresh.ledger.sick_young.is_none()) {
        return Verdict::Pass;
    }
    let why = Reason::RepairsSlowed.note(format!(
        "{failures} new Machine(s) of {} fell sick young or never booted, so this repair waits until {}. Look for a \
         cause that they share: a new template ends the wait. To go sooner: kubectl refresh machine {}",
        ctx.pool_name(),
        whole_seconds(end),
        machine.name(),
    ));
    Verdict::wait_until(Some(may_end_at.map_or(end, |time| time.min(end))), why)
}
