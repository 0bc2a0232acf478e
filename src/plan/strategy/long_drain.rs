//! A MachineSet counts a Machine until it is gone. So one of our drains that lasts would swallow the owner's scale-up, or
//! the spare of a repair. Such a Machine is detached, and one that served nothing is detached at once.

use super::Decision;
use crate::api::strategy::{Strategy, StrategyChoice};
use crate::plan::input::{Context, LONG_DRAIN};
use crate::plan::request::Refreshes;
use crate::plan::write::Step;

pub fn free_places(ctx: &Context, refreshes: &Refreshes, decision: &mut Decision) {
    // A `Surge` counts on its deleting Machines, and then gives way by itself.
    let Some(pool) = ctx.pool_without_claim().filter(|_| ctx.can_make_spares()) else { return };
    let is_on_delete = ctx.snapshot.machine_deployment.as_ref().is_some_and(|pool| pool.on_delete);
    if ctx.pool_is_deleting() || ctx.settings.releasing {
        return;
    }
    for machine in ctx.machines().filter(|machine| machine.is_deleting() && machine.retirement.is_some()) {
        let Some(set) = ctx.set_of(machine) else { continue };
        let wanted = refreshes.open_for(machine.name()).map_or(ctx.rules.strategy, |it| it.wanted_strategy(ctx));
        let has_no_room = wanted == StrategyChoice::DeleteFirst;
        let is_held_for_rollback = machine.has_our_finalizer() && !machine.is_marked_as_flagged();
        let is_in_the_way =
            ctx.size_of(&set.meta.name) < set.replicas as usize || (!is_on_delete && ctx.is_rolling_out());
        if has_no_room || is_held_for_rollback || !is_in_the_way {
            continue;
        }
        let served_nothing = machine.readable_attempt().is_some_and(|it| it.strategy == Strategy::DeleteFirst);
        if served_nothing || machine.deleting_since.is_some_and(|since| ctx.is_over(since, LONG_DRAIN)) {
            decision.steps.push(Step::Detach { machine: machine.clone(), pool: pool.to_object(), attempt: None });
        }
    }
}
