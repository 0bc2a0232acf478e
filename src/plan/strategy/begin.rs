//! What is stored when an attempt begins.

use super::NextStep;
use crate::api::attempt::{Attempt, Baseline, Outdating};
use crate::api::claim::{Clock, MAX_BYTES, Target};
use crate::api::reason::{Note, Reason};
use crate::api::strategy::Strategy;
use crate::plan::gate::Candidate;
use crate::plan::input::Context;
use crate::plan::write::Step;
use crate::view::Machine;

/// A `Detach` adds the names of the pool's Machines to its attempt as the Machine leaves its set, or at once if that has
/// left already. It does not begin if those would not fit.
pub fn begin(candidate @ &Candidate { ctx, machine, .. }: &Candidate, strategy: Strategy) -> NextStep {
    let attempt = new(ctx, target(candidate), strategy);
    if strategy != Strategy::Detach {
        return Ok(Step::Begin { machine: machine.clone(), attempt });
    }
    let detached = Attempt { baseline: Some(baseline(ctx)), ..attempt.clone() };
    if !fits(&detached) {
        return Err(too_large(ctx));
    }
    Ok(Step::Begin { machine: machine.clone(), attempt: if machine.is_adrift() { detached } else { attempt } })
}

pub fn new(ctx: &Context, target: Target, strategy: Strategy) -> Attempt {
    let outdating = ctx.is_control_plane().then(Outdating::default);
    let template = ctx.pool.map(|pool| pool.template().to_owned());
    Attempt { outdating, template, ..Attempt::new(strategy, ctx.now, ctx.provision_timeout(), target) }
}

/// What is stored of a Machine whose attempt starts now.
pub fn target(Candidate { refresh, machine, .. }: &Candidate) -> Target {
    Target { attempt: refresh.ledger.failures.saturating_add(1), ..first_target(machine, &refresh.record.meta.name) }
}

pub fn first_target(machine: &Machine, record: &str) -> Target {
    Target {
        machine: machine.name().to_owned(),
        uid: machine.meta.uid.clone(),
        set: machine.set().unwrap_or_default().to_owned(),
        record: record.to_owned(),
        attempt: 1,
        dropped: None,
        clock: Clock::default(),
    }
}

pub fn fits(attempt: &Attempt) -> bool {
    attempt.to_json().len() <= MAX_BYTES
}

pub fn baseline(ctx: &Context) -> Baseline {
    let existing = ctx.machines().filter(|it| !it.may_be_draining() && !it.is_set_aside() && !ctx.is_spare(it));
    let replicas = ctx.pool.map_or(0, |pool| pool.replicas());
    Baseline::new(ctx.now, replicas, existing.map(|machine| machine.name().to_owned()).collect())
}

pub fn too_large(ctx: &Context) -> Note {
    Reason::PoolTooLarge.note(format!(
        "The names of the Machines of {} take more than the {} KiB that we store. Split the pool, or use DeleteFirst.",
        ctx.pool_name(),
        MAX_BYTES / 1024
    ))
}
