//! A rollout or an in-place update may do what the refresh is for. Neither is waited for once it stands still.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;
use crate::plan::input::Context;
use crate::view::Pool;

pub const RULE: &str = "No rollout or in-place update is making progress.";

pub fn check(Candidate { ctx, .. }: &Candidate) -> Verdict {
    // Under OnDelete a rollout lasts until someone deletes the old Machines, which may be up to us.
    let rolls = matches!(ctx.pool, Some(Pool::MachineDeployment(pool)) if !pool.on_delete && ctx.is_rolling_out());
    let Some(set) = ctx.newest_set().filter(|_| rolls) else { return Verdict::Pass };
    let last_made =
        ctx.machines_of(&set.meta.name).map(|machine| machine.meta.created).fold(set.meta.created, Ord::max);
    let end = ctx.deadline(last_made, ctx.provision_timeout());
    if end <= ctx.now {
        return Verdict::Pass;
    }
    Verdict::wait_until(Some(end), Reason::RolloutInProgress.note(message(ctx)))
}

pub fn message(ctx: &Context) -> String {
    format!("Waits for the rollout of {} to end. It may replace this Machine itself.", ctx.pool_name())
}

pub fn in_place(Candidate { ctx, refresh, machine, .. }: &Candidate) -> Verdict {
    let set = ctx.set_of(machine);
    let end = ctx.deadline(refresh.ledger.requested, ctx.provision_timeout());
    if end <= ctx.now || !(machine.updating_in_place || set.is_some_and(|set| set.moving)) {
        return Verdict::Pass;
    }
    let message = format!("Waits for the in-place update of Machine {} to end.", machine.name());
    Verdict::wait_until(Some(end), Reason::RolloutInProgress.note(message))
}
