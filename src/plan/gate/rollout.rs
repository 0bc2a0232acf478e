//! A rollout may replace the Machine itself, and our pause would hold it up.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;
use crate::plan::input::Pool;
use crate::text::listed;

pub fn check(Candidate { ctx, .. }: &Candidate) -> Verdict {
    let updating = ctx.machines().filter(|machine| machine.updating_in_place).map(|machine| machine.name());
    let moving = ctx.sets().filter(|set| set.moving && set.replicas > 0).map(|set| set.meta.name.as_str());
    let in_place = listed(updating.chain(moving));
    Verdict::wait(Reason::RolloutInProgress.note(match ctx.pool {
        _ if !in_place.is_empty() => format!("Waits for the in-place update of {in_place} to end."),
        // Under OnDelete a rollout lasts until someone deletes the old Machines, which may be up to us.
        Some(Pool::MachineDeployment(pool)) if !pool.on_delete && ctx.is_rolling_out() => {
            format!("Waits for the rollout of {} to end. It may replace this Machine itself.", ctx.pool_name())
        }
        _ => return Verdict::Pass,
    }))
}
