//! Lower: scale the sets back, once the Machines that we deleted are the only ones that they can choose to remove.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Batch, NextStep};
use crate::api::reason::{Note, Reason};
use crate::plan::gate;
use crate::plan::input::Context;
use crate::plan::strategy::CACHED_WITHIN;
use crate::plan::write::Step;
use crate::view::{Machine, MachineSet};

/// The growing set goes last, since its mark says that there is something left to lower.
pub fn lower(batch @ Batch { ctx, claim, .. }: &Batch, growing_set: &Arc<MachineSet>) -> NextStep {
    let shrinking = (claim.sets.keys().filter_map(|set| ctx.snapshot.sets.get(set)))
        .find(|set| set.meta.name != claim.set && set.replicas > batch.wanted(&set.meta.name));
    let set = shrinking.unwrap_or(growing_set);
    let replicas = batch.wanted(&set.meta.name).min(set.replicas);
    if replicas < set.replicas {
        await_obvious_choice(ctx, set, replicas)?;
    }
    Ok(Step::Scale { set: set.clone(), replicas, surge: None })
}

/// A set that is lowered deletes Machines of its own choice, deleting ones first. Wait until those are all that it needs.
fn await_obvious_choice(ctx: &Context, set: &MachineSet, replicas: u32) -> Result<(), Note> {
    let name = &set.meta.name;
    let machines = || ctx.machines().filter(|machine| machine.set() == Some(name));

    let is_seen = |it: &Machine| it.deletion_stage.is_some() || seen_at(ctx, it).is_some_and(|time| time <= ctx.now);
    if machines().filter(|machine| !machine.is_deleting() || !is_seen(machine)).count() > replicas as usize
        && let Some(unseen) = machines().find(|machine| machine.is_deleting() && !is_seen(machine))
    {
        let message = format!("Waits for Cluster API to begin deleting Machine {}.", unseen.name());
        return Err(Reason::DeletingMachine.note(message));
    }
    if sees_spare_gone_at(ctx, set).is_some_and(|time| time > ctx.now) {
        return Err(Reason::RemovingSpare.note(format!("Waits for MachineSet {name} to see that its spare has left.")));
    }
    // A Machine that it is creating at this moment would be one too many, and need not be its choice.
    if machines().count() < set.replicas as usize && !set.has_stopped() && !gate::is_stalled(ctx, set) {
        return Err(Reason::RemovingSpare.note(format!("Waits for MachineSet {name} to finish scaling up.")));
    }
    Ok(())
}

/// Cluster API never begins to delete a Machine that someone has paused, but its cache has the deletion by this time.
fn seen_at(ctx: &Context, machine: &Machine) -> Option<Timestamp> {
    machine.deleting_since.filter(|_| machine.paused).map(|since| ctx.deadline(since, CACHED_WITHIN))
}

/// A paused set makes no Machine in the place of a spare that is set aside, so nothing shows that it has seen that.
fn sees_spare_gone_at(ctx: &Context, set: &MachineSet) -> Option<Timestamp> {
    let since = set.seen_paused.since.max(ctx.settings.started_at.unwrap_or(Timestamp::MIN));
    (set.has_stopped() && ctx.machines().any(|it| it.is_set_aside())).then(|| ctx.deadline(since, CACHED_WITHIN))
}

/// When the waits above end by themselves.
pub fn alarms(ctx: &Context) -> Vec<Timestamp> {
    let stalls = ctx.sets().flat_map(|set| [gate::stalled_at(ctx, set), sees_spare_gone_at(ctx, set)]).flatten();
    stalls.chain(ctx.machines().filter_map(|machine| seen_at(ctx, machine))).collect()
}
