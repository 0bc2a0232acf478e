//! The conditions by which other tools see that a Node is to go, and how far its drain has come. Nothing waits for them.

use std::collections::BTreeSet;

use super::{NodeToDrain, watch_list};
use crate::plan::input::Context;
use crate::plan::write::WorkloadAction;
use crate::view::Machine;
use crate::view::workload::Lifecycle;

/// The write that brings the Node's conditions up to date, if they are not.
pub fn change(ctx: &Context, machine: &Machine) -> Option<WorkloadAction> {
    // The mark on a Machine that may stay says that there is something to undo. After a move, a control plane's may.
    let goes = machine.may_be_draining() && machine.is_marked_as_flagged() && !machine.is_in_control_plane();
    let may_write = machine.node_marked || goes;
    let old = NodeToDrain::of(ctx, watch_list::of_node(ctx, machine).filter(|_| may_write)?, machine)?;
    let wanted = &true_of(&old) - &old.node.others_lifecycle;
    (wanted != old.node.lifecycle).then(|| WorkloadAction::Announce { node: old.node.clone(), wanted, at: ctx.now })
}

fn true_of(old @ NodeToDrain { ctx, machine, .. }: &NodeToDrain) -> BTreeSet<Lifecycle> {
    let is_drained = match old.drain() {
        // Cluster API takes over, and is done when no pod is left.
        _ if machine.may_be_draining() => Some(old.drained().next().is_none()),
        _ if ctx.settings.releasing => return BTreeSet::new(),
        Some(drain) if ctx.is_being_replaced(machine) || ctx.is_unneeded_spare(machine) => {
            Some(drain.emptied_at.is_some())
        }
        _ if ctx.is_being_replaced(machine) => None,
        _ => return BTreeSet::new(),
    };
    let drain = is_drained.map(|is_drained| if is_drained { Lifecycle::Drained } else { Lifecycle::DrainInProgress });
    drain.into_iter().chain([Lifecycle::MaintenancePlanned]).collect()
}
