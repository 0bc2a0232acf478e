//! Claim: once Cluster API has nothing to do in the pool, pause it and store all that recovery needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::NextStep;
use crate::api::claim::{Claim, Format, MAX_BYTES};
use crate::api::marks::SetBy;
use crate::api::reason::{Note, Reason};
use crate::plan::gate::{self, Candidate};
use crate::plan::input::Context;
use crate::plan::strategy::{begin, retire};
use crate::plan::write::Step;
use crate::view::{Machine, MachineDeployment};

/// Whether a lifted pause could cost another Machine, whatever we mark: one that has someone else's `delete-machine`,
/// or one of the oldest set, which an `OnDelete` pool lowers first.
pub fn leaves_a_choice(ctx: &Context, flagged: &Machine) -> bool {
    let oldest = ctx.sets().filter(|set| set.replicas > 0).min_by_key(|set| (set.meta.created, set.revision));
    (ctx.is_on_delete() && oldest != ctx.set_of(flagged))
        || ctx.machines().any(|it| it.delete_mark == SetBy::Others && !it.is_deleting() && it.name() != flagged.name())
}

/// Whether a Machine runs outside the pool's sets with no way back, which can last until a person decides.
pub fn stays_unquiet(ctx: &Context) -> bool {
    let mut outside = ctx.machines().filter(|it| it.is_detached() && !it.is_deleting());
    outside.any(|it| it.attempt.is_none() || ctx.has_lost_its_place(it))
}

pub fn await_quiet(ctx: &Context, pool: &MachineDeployment) -> Result<(), Note> {
    await_steady(ctx, pool)?;
    // `Paused=True` acknowledges our pause only if it was false when we paused.
    if pool.pause == SetBy::Nobody && pool.seen_paused.is_false() {
        return Ok(());
    }
    settling(format!("Cluster API to resume {}", ctx.pool_name()))
}

/// Nothing in the pool is scaling, rolling out or being deleted, and Cluster API has acted on every change.
pub fn await_steady(ctx: &Context, pool: &MachineDeployment) -> Result<(), Note> {
    await_counts(ctx, pool)?;
    if pool.observed_generation < pool.meta.generation {
        return settling(format!("Cluster API to act on the last change to {}", ctx.pool_name()));
    }
    match ctx.sets().find(|set| !set.acknowledged || set.surge.is_some() || set.is_voided || set.pause == SetBy::Us) {
        Some(set) => settling(format!("MachineSet {} to scale to {} Machines", set.meta.name, set.replicas)),
        None => Ok(()),
    }
}

/// The part of `await_steady` that can take minutes: rollouts, scaling, deletions and others' pauses.
pub fn await_counts(ctx: &Context, pool: &MachineDeployment) -> Result<(), Note> {
    let name = ctx.pool_name();
    let is_in_place =
        ctx.machines().any(|it| it.updating_in_place) || ctx.sets().any(|it| it.moving && it.replicas > 0);
    // Under OnDelete a rollout lasts until someone deletes the old Machines, which may be up to us.
    if is_in_place || (!pool.on_delete && ctx.is_rolling_out()) {
        return Err(Reason::RolloutInProgress.note(gate::rollout_message(ctx)));
    }
    if pool.rollouts_paused || pool.pause == SetBy::Others || ctx.paused_set().is_some() {
        return settling(format!("someone else's pause in {name} to be lifted"));
    }
    if let Some(leaving) = ctx.machines().find(|it| it.is_deleting() || it.is_marked() || it.attempt.is_some()) {
        return Err(retire::awaits(leaving));
    }
    if ctx.sets_want() != pool.replicas as usize || ctx.snapshot.machines.len() != pool.replicas as usize {
        return settling(format!("{name} to scale to {} Machines", pool.replicas));
    }
    if let Some(set) = ctx.sets().find(|set| ctx.size_of(&set.meta.name) != set.replicas as usize || set.meta.deleting)
    {
        return settling(format!("MachineSet {} to scale to {} Machines", set.meta.name, set.replicas));
    }
    if ctx.newest_set().is_none() { settling(format!("{name} to have a MachineSet")) } else { Ok(()) }
}

fn settling(what: String) -> Result<(), Note> {
    Err(Reason::PoolSettling.note(format!("Waits for {what}.")))
}

pub fn claim(ctx: &Context, pool: &Arc<MachineDeployment>, admitted: &[Candidate]) -> NextStep {
    let claim = Claim {
        format: Format,
        since: ctx.now,
        timeout: ctx.provision_timeout(),
        pool_uid: pool.meta.uid.clone(),
        replicas: pool.replicas,
        spec: pool.spec.clone(),
        set: ctx.newest_set().map(|set| set.meta.name.clone()).unwrap_or_default(),
        set_version: ctx.newest_set().map(|set| set.meta.version),
        sets: replicas_by_set(ctx),
        targets: admitted.iter().map(begin::target).collect(),
        existing: ctx.snapshot.machines.keys().cloned().collect(),
    };
    if claim.to_json().len() <= MAX_BYTES {
        Ok(Step::Claim { pool: pool.clone(), claim })
    } else {
        Err(begin::too_large(ctx))
    }
}

/// The replicas of each set that has any.
pub fn replicas_by_set(ctx: &Context) -> BTreeMap<String, u32> {
    ctx.sets().filter(|set| set.replicas > 0).map(|set| (set.meta.name.clone(), set.replicas)).collect()
}
