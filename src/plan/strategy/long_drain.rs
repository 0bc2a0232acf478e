//! A MachineSet counts a Machine until it is gone. So one of our drains that lasts would swallow the owner's scale-up, or
//! the spare of a repair. Such a Machine is detached, and one that served nothing is detached at once.

use super::{Decision, owners};
use crate::api::strategy::{Strategy, StrategyChoice};
use crate::plan::input::{Context, LONG_DRAIN};
use crate::plan::request::Refreshes;

pub fn free_places(ctx: &Context, refreshes: &Refreshes, decision: &mut Decision) {
    // A `Surge` counts on its deleting Machines, and then gives way by itself.
    if ctx.pool_without_claim().is_none() || ctx.pool_is_deleting() || ctx.settings.releasing {
        return;
    }
    for machine in ctx.machines().filter(|machine| machine.is_deleting() && machine.retirement.is_some()) {
        let Some(set) = ctx.set_of(machine) else { continue };
        let wanted = refreshes.open_for(machine.name()).map_or(ctx.rules.strategy, |it| it.wanted_strategy(ctx));
        let has_no_room = wanted == StrategyChoice::DeleteFirst;
        let is_held_for_rollback = machine.has_our_finalizer() && !machine.is_marked_as_flagged();
        let is_in_the_way =
            ctx.size_of(&set.meta.name) < set.replicas as usize || (!ctx.is_on_delete() && ctx.is_rolling_out());
        // A move would bring it back to life in its set, which could then delete the other one instead.
        let may_tie = ctx.size_of(&set.meta.name) >= set.replicas as usize && ctx.has_owners_choice(&set.meta.name);
        // A set that has yet to see a lower count would make a Machine for the freed place.
        let is_due = if may_tie { set.acknowledged } else { is_in_the_way && !has_no_room };
        if is_held_for_rollback || !is_due {
            continue;
        }
        let served_nothing = machine.readable_attempt().is_some_and(|it| it.strategy == Strategy::DeleteFirst);
        if may_tie || served_nothing || machine.deleting_since.is_some_and(|since| ctx.is_over(since, LONG_DRAIN)) {
            decision.steps.extend(owners::detach(ctx, machine, None, None));
        }
    }
}
