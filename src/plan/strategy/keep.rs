//! `keep`: the Machine is deleted and drained as usual, and a pre-terminate hook then keeps its VM.
//!
//! ```text
//! give V the hook ─▶ delete V ─▶ detach V ─▶ the drain ends ─▶ note that V is kept ─▶ a person removes the hook
//! ```
//!
//! With that note V belongs to no pool, so it counts against no budget and holds up nothing.

use super::{Decision, owners};
use crate::api::marks::Retirement;
use crate::plan::input::Context;
use crate::plan::request::Refreshes;
use crate::plan::write::{MachineMark, Report, Step};
use crate::view::Owner;
use std::collections::BTreeSet;

/// A Machine has the hook from when its record asks, so that its VM stays whoever deletes it.
pub fn marks(ctx: &Context, refreshes: &Refreshes) -> Vec<Report> {
    if ctx.pool.is_none() || ctx.is_control_plane() || !ctx.can_make_spares() {
        return Vec::new();
    }
    let asking = refreshes.all.iter().filter(|it| it.ledger.is_open() && it.is_primary() && it.spec().keeps());
    let wanted: BTreeSet<&str> = asking.filter_map(|refresh| Some(refresh.machine?.name())).collect();
    let staying =
        ctx.machines().filter(|it| !it.is_deleting() && !it.is_marked_as_flagged() && it.owner != Owner::Kept);
    let due = staying.filter(|machine| machine.has_keep_hook != wanted.contains(machine.name()));
    due.map(|it| Report::MarkMachine { machine: it.clone(), mark: MachineMark::Keep(!it.has_keep_hook) }).collect()
}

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
            _ if !machine.may_be_draining() || !machine.has_keep_hook => None,
            _ if is_in_the_way && ctx.snapshot.cluster.is_some() => Some(Step::Discard { machine }),
            // It keeps the place of the Machine that it was made for, until that is back.
            _ if machine.has_our_finalizer() && !machine.is_marked_as_flagged() => None,
            // If a move loses its deletion time, only the mark says that it was going.
            Some(_) if machine.set().is_some() => {
                owners::detach(ctx, &machine, None, machine.retirement.is_none().then_some(Retirement::NoSpare))
            }
            // Or a ClusterClass would take its pool for upgrading for as long as it has the old version.
            _ if is_noted && machine.is_in_topology => {
                Some(Step::NoteKept { machine, at: None, selector: Default::default() })
            }
            _ if machine.is_detached() && machine.is_drained() && is_recorded() => {
                let selector = ctx.newest_set().map(|set| set.selector.clone()).unwrap_or_default();
                Some(Step::NoteKept { machine, at: Some(ctx.now), selector })
            }
            _ => None,
        });
    }
}
