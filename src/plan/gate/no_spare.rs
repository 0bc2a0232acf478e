//! Where a pool can make no spare, a Machine goes only if the user has chosen that, or once it serves nothing.

use super::{Candidate, Verdict};
use crate::api::condition::whole_seconds;
use crate::api::reason::Reason;
use crate::api::strategy::StrategyChoice;

pub const RULE: &str = "The pool can make a spare, or `DeleteFirst` is chosen.";

pub fn check(Candidate { ctx, refresh, machine, .. }: &Candidate) -> Verdict {
    if ctx.can_make_spares() || refresh.wanted_strategy(ctx) == StrategyChoice::DeleteFirst {
        return Verdict::Pass;
    }
    let (name, pool, dead_at) = (machine.name(), ctx.pool_name(), ctx.dead_at(machine));
    let sooner = format!("To delete it now: kubectl refresh machine {name} --strategy DeleteFirst");
    if let Some(brake) = ctx.brake_on_giving_up(machine) {
        let message =
            format!("{pool} can make no spare, and Machine {name} is not given up while many Nodes are lost.");
        return Verdict::wait(brake.note(format!("{message} {sooner}")));
    }
    let when = dead_at.map_or("soon".to_owned(), |time| format!("by {}", whole_seconds(time)));
    let message = format!("{pool} can make no spare, so Machine {name} goes unless its Node is Ready {when}. {sooner}");
    Verdict::wait_until(dead_at, Reason::NodeMayReturn.note(message))
}
