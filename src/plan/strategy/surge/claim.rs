//! Claim: once Cluster API has nothing to do in the pool, pause it and store all that recovery needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::NextStep;
use crate::api::claim::{Claim, Clock, Format, MAX_BYTES, Target};
use crate::api::marks::SetBy;
use crate::api::reason::{Note, Reason};
use crate::plan::gate::Candidate;
use crate::plan::input::Context;
use crate::plan::write::Step;
use crate::view::MachineDeployment;

pub fn await_quiet(ctx: &Context, pool: &MachineDeployment) -> Result<(), Note> {
    await_steady(ctx, pool)?;
    // `Paused=True` acknowledges our pause only if it was false when we paused.
    if pool.pause == SetBy::Nobody && pool.seen_paused.is_false() {
        return Ok(());
    }
    settling(format!("Cluster API to resume {}", ctx.pool_name()))
}

/// Nothing in the pool is scaling or being deleted.
pub fn await_steady(ctx: &Context, pool: &MachineDeployment) -> Result<(), Note> {
    let name = ctx.pool_name();
    if let Some(leaving) = ctx.machines().find(|machine| machine.is_deleting() || machine.is_marked()) {
        return settling(format!(
            "Machine {} to go; `kubectl describe` on it shows what that waits for",
            leaving.name()
        ));
    }
    if pool.observed_generation < pool.meta.generation {
        return settling(format!("Cluster API to act on the last change to {name}"));
    }
    let counted: u64 = ctx.sets().map(|set| u64::from(set.replicas)).sum();
    if counted != u64::from(pool.replicas) || ctx.snapshot.machines.len() != pool.replicas as usize {
        return settling(format!("{name} to scale to {} Machines", pool.replicas));
    }
    for set in ctx.sets() {
        let is_steady = set.acknowledged && !set.meta.deleting && set.surge.is_none();
        if ctx.machines_of(&set.meta.name).count() != set.replicas as usize || !is_steady {
            return settling(format!("MachineSet {} to scale to {} Machines", set.meta.name, set.replicas));
        }
    }
    if ctx.newest_set().is_none() { settling(format!("{name} to have a MachineSet")) } else { Ok(()) }
}

fn settling(what: String) -> Result<(), Note> {
    Err(Reason::PoolSettling.note(format!("Waits for {what}.")))
}

pub fn claim(ctx: &Context, pool: &Arc<MachineDeployment>, admitted: &[Candidate]) -> NextStep {
    let target = |Candidate { refresh, machine, .. }: &Candidate| Target {
        machine: machine.name().to_owned(),
        uid: machine.meta.uid.clone(),
        set: machine.set().unwrap_or_default().to_owned(),
        record: refresh.record.meta.name.clone(),
        attempt: refresh.ledger.failures.saturating_add(1),
        dropped: None,
        clock: Clock::default(),
    };
    let claim = Claim {
        format: Format,
        since: ctx.now,
        timeout: ctx.rules.provision_timeout.unwrap_or(ctx.settings.provision_timeout),
        pool_uid: pool.meta.uid.clone(),
        replicas: pool.replicas,
        spec: pool.spec.clone(),
        set: ctx.newest_set().map(|set| set.meta.name.clone()).unwrap_or_default(),
        sets: replicas_by_set(ctx),
        targets: admitted.iter().map(target).collect(),
        existing: ctx.snapshot.machines.keys().cloned().collect(),
    };
    if claim.to_json().len() <= MAX_BYTES {
        return Ok(Step::Claim { pool: pool.clone(), claim });
    }
    Err(Reason::PoolTooLarge.note(format!(
        "The names of the Machines of {} take more than the claim's {} KiB. Split the pool.",
        ctx.pool_name(),
        MAX_BYTES / 1024
    )))
}

/// The replicas of each set that has any.
pub fn replicas_by_set(ctx: &Context) -> BTreeMap<String, u32> {
    ctx.sets().filter(|set| set.replicas > 0).map(|set| (set.meta.name.clone(), set.replicas)).collect()
}
