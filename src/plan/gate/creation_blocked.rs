//! A MachineSet makes no Machine while a preflight check fails, as during the control plane's upgrade.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;

pub fn check(candidate @ Candidate { ctx, machine, needs_spare, spare, .. }: &Candidate) -> Verdict {
    let blocked = ctx.growing_set(machine).filter(|set| set.creation_blocked && *needs_spare && spare.is_none());
    let Some(set) = blocked else { return Verdict::Pass };
    let why = Reason::CreationBlocked.note(format!(
        "MachineSet {} makes no Machine for now, and no attempt is used. {}",
        set.meta.name, set.scaling_up_detail
    ));
    // The attempt is not kept open for all that time: what blocks the set may be waiting for a rollout.
    let limit = candidate.stop_limit();
    if limit.is_some_and(|time| time <= ctx.now) { Verdict::give_way(why) } else { Verdict::wait_until(limit, why) }
}
