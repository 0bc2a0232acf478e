//! A pod with a zonal volume needs another Node in that zone.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;
use crate::api::strategy::Strategy;
use crate::plan::workload::volumes;

pub const RULE: &str = "Each zonal volume has another Node in its zone.";

pub fn check(candidate: &Candidate) -> Verdict {
    let Some(old) = candidate.checked_node() else { return Verdict::Pass };
    // Before there is a spare, we know where it will be only if the pool's template names the zone.
    let pinned = candidate.ctx.pool.and_then(|pool| pool.zone());
    let is_pinned_elsewhere = pinned.zip(old.machine.zone.as_deref()).is_some_and(|(new, old)| new != old);
    let gets_no_new_node = candidate.strategy == Some(Strategy::Detach) && !candidate.needs_spare;
    if candidate.spare.is_none() && !gets_no_new_node && !is_pinned_elsewhere {
        return Verdict::Pass;
    }
    let note = |fact| Reason::VolumeStranded.note(format!("{fact} Add a Node there."));
    let counts = !is_pinned_elsewhere || old.node.moving_since.is_some();
    Verdict::blocked_by(volumes::stranded(&old).into_iter().map(note).collect(), counts)
}
