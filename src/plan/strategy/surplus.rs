//! Cluster API never gets a choice. A set with one Machine too many deletes the first by name among equals. So while a
//! set has, or may get, a surplus of our making, the Machine that should go carries `delete-machine`.
//!
//! That is the spare. Until there is one, while it holds data, and once our drain has begun, it is the flagged Machine.
//! A lifted pause, a late write or a controller that is down then costs one of those two, and no other.

use std::sync::Arc;

use jiff::Timestamp;

use crate::api::marks::SetBy;
use crate::plan::gate::{self, Verdict};
use crate::plan::input::Context;
use crate::plan::write::Step;
use crate::view::{Machine, MachineSet, Pool};

/// The next step that gives the mark to these Machines, and then takes it from all others. One that we have begun to
/// retire keeps what it has. A write that keeps failing is passed over.
pub fn step(ctx: &Context, first_to_go: &[&Arc<Machine>]) -> Option<Step> {
    let mark = |machine: &Arc<Machine>, on| Step::MarkSurplus { machine: machine.clone(), on };
    let is_wanted = |machine: &Machine| first_to_go.iter().any(|it| it.name() == machine.name());
    let to_mark = first_to_go.iter().filter(|it| it.takes_delete_mark() && !it.is_deleting());
    let to_unmark = ctx.machines().filter(|it| it.is_surplus && !it.is_deleting() && !it.is_marked() && !is_wanted(it));
    let mut steps = to_mark.map(|it| mark(it, true)).chain(to_unmark.map(|it| mark(it, false)));
    steps.find(|step| ctx.keeps_failing(&step.id()).is_none())
}

/// Whether Cluster API may be pointed at this spare. While that is not known, it stays as it is.
pub fn is_expendable(ctx: &Context, spare: &Machine) -> bool {
    match gate::spare_as_watched(ctx, spare) {
        Verdict::Pass => true,
        Verdict::Wait(_) if ctx.workload().is_some() && spare.node.is_some() => false,
        _ => spare.is_surplus,
    }
}

/// When a spare becomes expendable by time alone.
pub fn alarms(ctx: &Context) -> Vec<Timestamp> {
    let verdicts = ctx.machines().filter(|it| ctx.is_spare(it)).map(|spare| gate::spare_as_watched(ctx, spare));
    verdicts.filter_map(|verdict| if let Verdict::Wait(wait) = verdict { wait.until } else { None }).collect()
}

/// The first to go in a pool with no claim.
pub fn without_claim<'a>(ctx: &Context<'a>) -> Vec<&'a Arc<Machine>> {
    let mut chosen = Vec::from_iter(ctx.machines().filter(|spare| stands_in_for_detached(ctx, spare)));
    for set in ctx.sets() {
        let others = || ctx.machines_of(&set.meta.name).filter(|it| !it.is_deleting() && !ctx.is_spare(it));
        let marked = Vec::from_iter(others().filter(|it| it.is_surplus));
        if !marked.is_empty() {
            // A Machine that has just returned may cross with one that its set has made in its place.
            let returning = marked.iter().filter(|it| it.attempt.is_some()).count();
            let made = others().filter(|it| it.node.is_none() && !it.node_marked && is_newer(it, &marked));
            let surplus = surplus_of(ctx, set);
            let booting = Vec::from_iter(made.take(surplus));
            let rest = marked.into_iter().filter(|it| !booting.contains(it));
            let count = if surplus > 0 { surplus - booting.len() } else { returning };
            chosen.extend(Vec::from_iter(rest.take(count)).into_iter().chain(booting));
        }
    }
    chosen
}

/// After a move no Machine names its Node, and all have the same age.
fn is_newer(machine: &Machine, marked: &[&Arc<Machine>]) -> bool {
    machine.is_surplus || marked.iter().any(|old| old.node.is_some() && old.meta.created < machine.meta.created)
}

/// How many Machines the set is about to delete, or will once its MachineDeployment has taken our raise back.
fn surplus_of(ctx: &Context, set: &MachineSet) -> usize {
    let own = ctx.size_of(&set.meta.name).saturating_sub(set.replicas as usize);
    let raised_by = match ctx.pool {
        Some(Pool::MachineDeployment(pool)) if pool.on_delete || !ctx.is_rolling_out() => {
            ctx.sets_want().saturating_sub(pool.replicas as usize)
        }
        _ => 0,
    };
    own + raised_by
}

/// A scale-down does not see a detached Machine, and takes its spare instead. So does a set that adopts the Machine
/// after a restore. But our mark must not tie with the owner's, which cluster-autoscaler sets just as it scales down.
fn stands_in_for_detached(ctx: &Context, spare: &Machine) -> bool {
    let Some(flagged) = ctx.spares.made_for(spare.name()).and_then(|name| ctx.machine(name)) else { return false };
    let Some(set) = ctx.set_of(spare) else { return false };
    let may_tie = ctx.has_owners_choice(&set.meta.name)
        || (ctx.pool.is_some_and(Pool::is_autoscaled) && flagged.delete_mark != SetBy::Others);
    !may_tie && !ctx.has_lost_its_place(flagged) && is_expendable(ctx, spare)
}
