//! When a refresh is over, and why.

use super::{Refresh, refusal, repairs, vacancy};
use crate::api::condition::whole_seconds;
use crate::api::keys::capi;
use crate::api::ledger::{Ending, Ledger, Outcome};
use crate::api::quantity::show_duration;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Trigger;
use crate::api::strategy::StrategyChoice;
use crate::plan::input::Context;
use crate::view::{Machine, Pool};

pub fn reached(ctx: &Context, refresh: &mut Refresh) -> Option<Ending> {
    let (outcome, why) = outcome(ctx, refresh)?;
    let spares_fail = why.reason == Reason::AttemptsExhausted
        && refresh.ledger.last_failure.as_ref().is_some_and(|failure| failure.reason == Reason::ProvisionTimeout);
    // The owner may have mended the template since the spare was made.
    let is_as_claimed =
        ctx.claim.zip(ctx.snapshot.machine_deployment.as_ref()).is_none_or(|(then, now)| then.spec == now.spec);
    let tried = refresh.machine.and_then(|machine| machine.readable_attempt()?.template.as_deref());
    let template = tried.or(ctx.pool.filter(|_| is_as_claimed).map(Pool::template));
    let holds_template = template.filter(|_| spares_fail || why.reason == Reason::PodsNotReady).map(str::to_owned);
    Some(Ending { outcome, at: whole_seconds(ctx.now), why, holds_template })
}

/// Whether this record's failure holds up the other refreshes of its pool.
pub fn holds_pool(ctx: &Context, ledger: &Ledger) -> bool {
    let failed_with = ledger.ending.as_ref().and_then(|ending| ending.holds_template.as_ref());
    failed_with.is_some_and(|template| ctx.pool.is_none_or(|pool| pool.template() == template))
}

fn outcome(ctx: &Context, refresh: &mut Refresh) -> Option<(Outcome, Note)> {
    if let Some(primary) = refresh.superseded_by {
        let why =
            format!("MachineRefresh {primary} already covers Machine {}. Follow that one.", refresh.record.machine());
        return (!ctx.cluster_is_paused()).then(|| (Outcome::Failed, Reason::AlreadyRequested.note(why)));
    }
    let target = ctx.target(refresh.record.machine());
    let Some(machine) = refresh.machine else {
        let (outcome, why) = match refresh.ledger.vacancy {
            _ if target.is_some() || ctx.cluster_is_paused() => None,
            Some(_) => vacancy::outcome(ctx, refresh),
            None if ctx.snapshot.unread_machines.contains(refresh.record.machine()) => None,
            None => refresh.confirm(ctx).then(|| absence(ctx, refresh)),
        }?;
        return Some((outcome, if refresh.ledger.kept && outcome == Outcome::Succeeded { kept(refresh) } else { why }));
    };
    // Until its attempt is rolled back, the next step may be the Machine's deletion.
    let is_outside = machine.is_detached() && !machine.is_adrift();
    if machine.is_deleting() || machine.is_marked() || is_outside || ctx.is_being_replaced(machine) {
        return None;
    }
    if let Some(why) = harm(refresh) {
        return Some((Outcome::Failed, why));
    }
    if let Some(why) = withdrawal(ctx, refresh) {
        return Some((Outcome::Cancelled, why));
    }
    // A Machine that we cannot replace may still be mended.
    if ctx.pool.is_some() && (machine.is_rebooting() || repairs::due_reboot(ctx, refresh, machine).is_some()) {
        return None;
    }
    exhaustion(ctx, machine, refresh).or_else(|| refusal::of(ctx, machine, refresh)).map(|why| (Outcome::Failed, why))
}

/// There is no second attempt, unless the Machine has fallen sick since.
fn harm(Refresh { record, ledger, .. }: &Refresh) -> Option<Note> {
    let is_final = ledger.has_done_harm() && !ledger.asks.contains_key(&Trigger::HealthCheck);
    let Note { reason, message } = ledger.last_failure.as_ref().filter(|_| is_final)?;
    Some(reason.note(format!("{message} Mend the cause, then: kubectl refresh retry {}", record.meta.name)))
}

fn kept(Refresh { record, ledger, .. }: &Refresh) -> Note {
    let name = record.machine();
    let by = ledger.replacement.as_ref().map(|new| format!(" Machine {new} has replaced it.")).unwrap_or_default();
    Reason::Kept.note(format!(
        "Machine {name} {}, and has left its pool.{by} Its VM stays until: kubectl refresh discard {name}",
        ledger.drain_in_words()
    ))
}

fn absence(ctx: &Context, refresh: &Refresh) -> (Outcome, Note) {
    let name = refresh.record.machine();
    match (&refresh.ledger.binding, &refresh.ledger.replacement) {
        (None, _) if ctx.machine(name).is_some_and(|machine| machine.is_kept()) => (
            Outcome::Failed,
            Reason::NoMachineDeployment.note(format!(
                "Machine {name} has left its pool already, and is kept. To destroy its VM: kubectl refresh discard {name}"
            )),
        ),
        (None, _) => (
            Outcome::Failed,
            Reason::MachineNotFound.note(format!(
                "Namespace {} has no Machine {name}. Check the name with `kubectl get machines`; \
                 for a Node's name, use `kubectl refresh node`.",
                ctx.snapshot.subject.namespace
            )),
        ),
        (Some(_), Some(new)) => {
            (Outcome::Succeeded, Reason::Refreshed.note(format!("Machine {new} has replaced {name}.")))
        }
        (Some(_), None) => (
            Outcome::Succeeded,
            Reason::DeletedByOthers.note(format!("Machine {name} is gone: someone else deleted it.")),
        ),
    }
}

pub fn withdrawal(ctx: &Context, refresh: &Refresh) -> Option<Note> {
    let name = refresh.record.machine();
    if ctx.settings.releasing {
        Some(Reason::Released.note(format!("`machine-refresh release` ended the refresh. Machine {name} stays.")))
    } else if refresh.record.is_cancelled() {
        Some(Reason::Cancelled.note(format!("The refresh was cancelled. Machine {name} stays.")))
    } else if !refresh.ledger.asks.is_empty() || ctx.cluster_is_paused() {
        // `clusterctl move` strips the annotations of what it is about to delete. That is no cancel.
        None
    } else if refresh.ledger.trigger == Trigger::HealthCheck {
        Some(Reason::Recovered.note(format!("The health check no longer asks for a refresh. Machine {name} stays.")))
    } else {
        Some(Reason::Cancelled.note(format!("The request was withdrawn. Machine {name} stays.")))
    }
}

fn exhaustion(ctx: &Context, machine: &Machine, refresh: &Refresh) -> Option<Note> {
    // A Machine whose Node is lost needs no further spare. Under an invalid policy it waits, and says so.
    let is_lost = ctx.serves_nothing(machine, true) || (ctx.has_invalid_policy() && machine.node_loss.is_some());
    // But one whose etcd member is well never goes without a spare, unless a health check asks.
    let needs_none = is_lost && (!machine.is_in_control_plane() || machine.fault().is_some());
    let extra_attempts = refresh.ledger.extra_attempts.unwrap_or_default();
    let is_over = refresh.ledger.failures >= ctx.attempts().saturating_add(extra_attempts)
        && !needs_none
        && !refresh.may_be_handed_back(machine);
    let last = refresh.ledger.last_failure.as_ref().filter(|_| is_over)?;
    let record = &refresh.record.meta.name;
    let may_lack_room = !ctx.is_control_plane() && refresh.wanted_strategy(ctx) != StrategyChoice::DeleteFirst;
    let advice = match last.reason {
        Reason::ProvisionTimeout if may_lack_room => format!("{} {} ", slow_boot_hint(ctx), no_room_hint(ctx)),
        Reason::ProvisionTimeout => format!("{} ", slow_boot_hint(ctx)),
        _ => String::new(),
    };
    let outlook = match refresh.ledger.asks.contains_key(&Trigger::HealthCheck) {
        true => format!("It gets another after {}. ", show_duration(repairs::backoff(ctx, extra_attempts))),
        false => String::new(),
    };
    Some(Reason::AttemptsExhausted.note(format!(
        "Gave up after attempt {}, and Machine {} stays. {outlook}{} {advice}Mend the cause, then: kubectl refresh retry {record}",
        refresh.ledger.failures,
        machine.name(),
        last.message,
    )))
}

fn slow_boot_hint(ctx: &Context) -> String {
    let and_limit = match ctx.pool.is_some_and(Pool::is_autoscaled) {
        true => format!(", and above that the pool's annotation {}", capi::AUTOSCALER_TIME_LIMIT),
        false => String::new(),
    };
    format!("If new Machines are only slow, raise provisionTimeout in {}{and_limit}.", ctx.policy_name())
}

pub fn no_room_hint(ctx: &Context) -> String {
    let forbids_surge = ctx.snapshot.machine_deployment.as_ref().is_some_and(|pool| pool.forbids_surge);
    format!(
        "{}Only if the provider has no room for one more VM, use the strategy DeleteFirst, which deletes the old Machine \
         before its replacement is made.",
        if forbids_surge { "The pool has a maxSurge of 0. " } else { "" }
    )
}
