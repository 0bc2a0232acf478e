//! A remediation waits a moment in any case, and longer each time that its Machine has recovered during one.

use jiff::SignedDuration;

use super::{Candidate, Verdict};
use crate::api::condition::whole_seconds;
use crate::api::reason::Reason;

/// Nodes that fail together are reported one by one. This lets the `outage` gate see them all.
const AT_LEAST: SignedDuration = SignedDuration::from_secs(3);
const MAX_DOUBLINGS: u32 = 4;

pub fn check(Candidate { ctx, refresh, machine, serves_nothing, .. }: &Candidate) -> Verdict {
    if *serves_nothing {
        return Verdict::Pass;
    }
    let name = machine.name();
    if let Some(flaps) = refresh.ledger.flaps {
        let end =
            ctx.deadline(flaps.last, ctx.rules.cooldown * (1 << flaps.count.saturating_sub(1).min(MAX_DOUBLINGS)));
        if end > ctx.now {
            let message = format!(
                "Machine {name} recovered during its last refresh, so the next waits until {}. \
                 To go sooner, ask for it by name.",
                whole_seconds(end)
            );
            return Verdict::wait_until(Some(end), Reason::CoolingDown.note(message));
        }
    }
    let end = ctx.deadline(refresh.ledger.requested, AT_LEAST);
    if end <= ctx.now || machine.remediation_forced {
        return Verdict::Pass;
    }
    let message = format!("Waits a moment, to see whether other Nodes fail along with Machine {name}.");
    Verdict::wait_until(Some(end), Reason::Queued.note(message))
}
