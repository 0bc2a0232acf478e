//! The requests that stand for one Machine.

use super::{PoolAnnotation, health_check};
use crate::api::condition::Truth;
use crate::api::ledger::Asks;
use crate::api::quantity::show_duration;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::{MAX_REASON_CHARS, MAX_REQUESTER_CHARS, Trigger};
use crate::api::request::{Details, Due};
use crate::api::strategy::StrategyChoice;
use crate::plan::input::{Context, after};
use crate::text::{clipped, digest, quoted};
use crate::view::Machine;

/// Who wants the Machine refreshed now. While a paused Cluster or an invalid policy hides a request, it stays as `known`.
pub fn standing(ctx: &Context, pool_annotation: &PoolAnnotation, machine: &Machine, known: &Asks) -> Asks {
    let mut asks = known.clone();
    let mut set = |trigger, id: Option<String>| match id {
        Some(id) => drop(asks.insert(trigger, id)),
        None => drop(asks.remove(&trigger)),
    };
    set(Trigger::MachineAnnotation, machine.request.as_deref().filter(|_| not_due(ctx, machine).is_none()).map(digest));

    if !matches!(pool_annotation, PoolAnnotation::Unread) {
        set(Trigger::DeploymentAnnotation, None);
        set(Trigger::WholePool, None);
    }
    if let PoolAnnotation::Standing { trigger, id, pool_refresh } = pool_annotation {
        set(*trigger, pool_refresh.machines.contains(machine.name()).then(|| id.clone()));
    }

    // A sick spare is not refreshed in turn: its attempt times out, unless that is over already.
    let flagged = ctx.spares.made_for(machine.name()).and_then(|name| ctx.machine(name));
    let is_timed = ctx.is_spare(machine) && !flagged.is_some_and(|flagged| ctx.has_lost_its_place(flagged));
    if !is_timed && !ctx.cluster_is_paused() {
        set(Trigger::HealthCheck, health_check::asks_for(ctx, machine).then(String::new));
        if !ctx.has_invalid_policy() && !ctx.pool_is_deleting() {
            set(Trigger::MaxAge, birth_if_too_old(ctx, machine, known));
        }
    }
    asks
}

/// Why the Machine's annotation asks for nothing yet.
pub fn not_due(ctx: &Context, machine: &Machine) -> Option<Note> {
    match machine.due {
        Due::At(time) if time > ctx.now => Some(Reason::Scheduled.note(format!("At {time}, it is refreshed."))),
        Due::Unclear => machine.request.as_deref().map(unclear),
        _ => None,
    }
}

pub fn unclear(value: &str) -> Note {
    Reason::TimeUnclear.note(format!(
        "The annotation {} is not one exact time, so nothing is refreshed. Write a time like 2027-03-01T02:00:00Z, or \
         to refresh at once, true.",
        quoted(value)
    ))
}

/// The standing asks, and those that may stand though a paused Cluster, an invalid policy or an unread pool hides them.
pub fn possible(ctx: &Context, pool_annotation: &PoolAnnotation, machine: &Machine) -> Asks {
    let mut hidden =
        Asks::from([(Trigger::HealthCheck, String::new()), (Trigger::MaxAge, machine.meta.created.to_string())]);
    let stored =
        ctx.snapshot.pool_refresh.as_ref().filter(|_| ctx.is_pool_unwatched()).map(|it| it.spec.value.as_str());
    if let Some(value) = ctx.pool.and_then(|pool| pool.request()).or(stored) {
        hidden.extend([Trigger::DeploymentAnnotation, Trigger::WholePool].map(|trigger| (trigger, digest(value))));
    }
    let mut asks = standing(ctx, pool_annotation, machine, &hidden);
    // Our cache may have the check's verdict before its request.
    asks.extend((machine.health_check == Truth::False).then(|| (Trigger::HealthCheck, String::new())));
    asks
}

/// The request is identified by the time of creation, and so keeps it when `clusterctl move` resets it.
fn birth_if_too_old(ctx: &Context, machine: &Machine, known: &Asks) -> Option<String> {
    let born = known.get(&Trigger::MaxAge).and_then(|time| time.parse().ok()).unwrap_or(machine.meta.created);
    // A policy may select a pool for which each such request would only be refused.
    let can_be_met =
        ctx.can_make_spares() || (ctx.rules.strategy == StrategyChoice::DeleteFirst && !ctx.is_control_plane());
    (after(born, ctx.rules.max_machine_age?) <= ctx.now && can_be_met).then(|| born.to_string())
}

pub fn health_check_of(ctx: &Context, machine: &Machine) -> Option<String> {
    let watching = ctx.snapshot.health_checks.iter().find(|load| load.check.watches(machine.name()));
    watching.map(|load| load.check.meta.name.as_str()).or(machine.skipped_check()).map(str::to_owned)
}

fn details<'a>(ctx: &Context<'a>, machine: &'a Machine, trigger: Trigger) -> Option<&'a Details> {
    match trigger {
        Trigger::MachineAnnotation => machine.request_details.as_deref(),
        Trigger::DeploymentAnnotation | Trigger::WholePool => ctx.pool?.request_details(),
        _ => None,
    }
}

/// The record's `spec.requestedBy`.
pub fn requester(ctx: &Context, machine: &Machine, trigger: Trigger) -> Option<String> {
    let requester = match trigger {
        Trigger::HealthCheck => format!("MachineHealthCheck {}", health_check_of(ctx, machine)?),
        Trigger::MaxAge => ctx.source_of("maxMachineAge"),
        _ => details(ctx, machine, trigger)?.requested_by.clone()?,
    };
    Some(clipped(&requester, MAX_REQUESTER_CHARS))
}

/// The record's `spec.reason`.
pub fn reason(ctx: &Context, machine: &Machine, trigger: Trigger) -> Option<String> {
    let given = details(ctx, machine, trigger).and_then(|details| details.reason.clone());
    let reason = match trigger {
        _ if given.is_some() => given?,
        Trigger::Direct | Trigger::Campaign => return None,
        Trigger::GuardedDelete => "Someone has deleted the Machine.".to_owned(),
        Trigger::MachineAnnotation => machine.request.clone()?,
        Trigger::DeploymentAnnotation => format!("Named in the annotation on {}.", ctx.pool_name()),
        Trigger::WholePool => format!("{} is annotated as a whole.", ctx.pool_name()),
        Trigger::MaxAge => format!("Older than {}.", show_duration(ctx.rules.max_machine_age?)),
        Trigger::HealthCheck => match health_check_of(ctx, machine) {
            Some(check) => format!("MachineHealthCheck {check} asks. {}", machine.detail),
            None => format!("A MachineHealthCheck asks. {}", machine.detail),
        },
    };
    Some(clipped(reason.trim_end(), MAX_REASON_CHARS))
}
