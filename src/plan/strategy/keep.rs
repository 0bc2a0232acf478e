//! `keep`: the Machine is deleted and drained as usual, and a pre-terminate hook then keeps its VM.
//!
//! ```text
//! mark V, with the hook ─▶ delete V ─▶ detach V ─▶ the drain ends ─▶ note that V is kept ─▶ a person removes the hook
//! ```
//!
//! With that note V belongs to no pool, so it counts against no budget and holds up nothing.

use super::Decision;
use crate::plan::input::Context;
use crate::plan::request::Refreshes;
use crate::plan::write::Step;
use crate::view::Owner;

pub fn advance(ctx: &Context, refreshes: &Refreshes, decision: &mut Decision) {
    for machine in ctx.machines().filter(|machine| machine.has_keep_hook || machine.owner == Owner::Kept) {
        let is_noted = machine.owner == Owner::Kept;
        let is_in_the_way = ctx.cluster_is_deleting() || (machine.set().is_some() && ctx.pool_is_deleting());
        // Our finalizer goes once the record has the outcome, and a guarded delete has none.
        let is_recorded =
            || !machine.has_our_finalizer() && refreshes.open_for(machine.name()).is_none_or(|it| it.is_written());
        let machine = machine.clone();
        decision.steps.extend(match ctx.pool_without_claim().filter(|_| ctx.can_make_spares()) {
            // A move or a restore has lost its deletion time.
            _ if is_noted && !machine.is_deleting() => Some(Step::Delete { machine }),
            _ if !machine.is_deleting() || !machine.has_keep_hook => None,
            _ if is_in_the_way && ctx.snapshot.cluster.is_some() => Some(Step::Discard { machine }),
            Some(pool) if machine.set().is_some() => {
                Some(Step::Detach { machine, pool: pool.to_object(), attempt: None })
            }
            _ if machine.is_detached() && machine.is_drained() && is_recorded() => {
                Some(Step::NoteKept { machine, at: ctx.now })
            }
            _ => None,
        });
    }
}
