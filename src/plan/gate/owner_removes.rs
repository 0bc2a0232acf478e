//! A set does not see a detached Machine, so it cannot heed `delete-machine` on it when the pool is scaled down. The
//! Machine then goes back, and its set deletes it.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;

pub const RULE: &str = "The pool's owner is not removing the Machine by a scale-down.";

pub fn check(Candidate { ctx, machine, needs_spare, .. }: &Candidate) -> Verdict {
    if *needs_spare || !ctx.is_removed_by_owner(machine) || ctx.cannot_go_back(machine) {
        return Verdict::Pass;
    }
    let message = format!("{} was scaled down, and its owner has chosen Machine {}.", ctx.pool_name(), machine.name());
    Verdict::give_way(Reason::PoolChanged.note(message))
}
