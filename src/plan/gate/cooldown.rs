//! A remediation waits a moment in any case, and longer each time that its Machine has recovered during one.

use jiff::SignedDuration;

use super::{Candidate, Verdict};
use crate::api::condition::whole_seconds;
use crate::api::reason::Reason;
use crate::plan::request::backoff;

pub const RULE: &str = "A Machine that has recovered before has waited for `brakes.cooldown`, and any other for 3 s.";

/// Nodes that fail together are reported one by one. This lets the `outage` gate see them all.
const AT_LEAST: SignedDuration = SignedDuration::from_secs(3);

pub fn check(Candidate { ctx, refresh, machine, serves_nothing, .. }: &Candidate) -> Verdict {
    let flaps = refresh.ledger.flaps.filter(|_| !serves_nothing && !refresh.ledger.keeps_relapsing());
    let end = flaps.map(|flaps| ctx.deadline(flaps.last, backoff(ctx, flaps.count.saturating_sub(1))));
    let Some(end) = end.filter(|end| *end > ctx.now) else { return Verdict::Pass };
    let message = format!(
        "Machine {} recovered during its last refresh, so the next waits until {}. To go sooner, ask for it by name.",
        machine.name(),
        whole_seconds(end)
    );
    Verdict::wait_until(Some(end), Reason::CoolingDown.note(message))
}

pub fn settling(Candidate { ctx, refresh, machine, serves_nothing, .. }: &Candidate) -> Verdict {
    let end = ctx.deadline(refresh.ledger.requested, AT_LEAST);
    if *serves_nothing || end <= ctx.now || machine.remediation_forced {
        return Verdict::Pass;
    }
    let message = format!("Waits a moment, to see whether other Nodes fail along with Machine {}.", machine.name());
    Verdict::wait_until(Some(end), Reason::Queued.note(message))
}
