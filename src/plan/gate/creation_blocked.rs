//! A MachineSet makes no Machine while a preflight check fails, as during the control plane's upgrade.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;

pub fn check(Candidate { ctx, machine, spare, .. }: &Candidate) -> Verdict {
    let Some(claim) = ctx.claim.filter(|_| spare.is_none()) else { return Verdict::Pass };
    let raised = ctx.snapshot.sets.get(&claim.set).filter(|set| set.surge.is_some());
    let Some(set) = raised.filter(|set| set.creation_blocked) else { return Verdict::Pass };
    let why = Reason::CreationBlocked.note(format!(
        "MachineSet {} makes no Machine for now, and no attempt is used. {}",
        set.meta.name, set.scaling_up_detail
    ));
    // The pool is not kept paused for all that time: what blocks the set may be waiting for a rollout.
    let limit =
        claim.target(machine.name()).and_then(|it| it.clock.stopped_at).map(|at| ctx.deadline(at, claim.timeout));
    if limit.is_some_and(|time| time <= ctx.now) { Verdict::give_way(why) } else { Verdict::wait_until(limit, why) }
}
