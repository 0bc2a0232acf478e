//! The requests that stand for one Machine.

use super::PoolRequest;
use crate::api::condition::Truth;
use crate::api::ledger::Asks;
use crate::api::quantity::show_duration;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::{MAX_REASON_CHARS, Trigger};
use crate::api::request::Due;
use crate::plan::scene::Scene;
use crate::text::{clipped, digest, quoted};
use crate::view::Machine;

/// Who wants the Machine refreshed now. Where that cannot be told, what was `known` stays.
pub fn standing(scene: &Scene, pool_request: &PoolRequest, machine: &Machine, known: &Asks) -> Asks {
    let mut asks = known.clone();
    let mut set = |trigger, id: Option<String>| match id {
        Some(id) => drop(asks.insert(trigger, id)),
        None => drop(asks.remove(&trigger)),
    };
    set(
        Trigger::MachineAnnotation,
        machine.request.as_deref().filter(|value| not_due(scene, value).is_none()).map(digest),
    );

    if !matches!(pool_request, PoolRequest::Unread) {
        set(Trigger::DeploymentAnnotation, None);
        set(Trigger::WholePool, None);
    }
    if let PoolRequest::Standing { trigger, id, receipt } = pool_request {
        set(*trigger, receipt.machines.contains(machine.name()).then(|| id.clone()));
    }

    // No surge for a surge: a spare answers to its own timeout.
    let is_spare = scene.deployment.is_some_and(|pool| pool.has_spare(machine.name()));
    if !is_spare && !scene.is_frozen() {
        set(Trigger::HealthCheck, fails_health_check(scene, machine).then(String::new));
        if !scene.has_invalid_policy() && !scene.is_doomed() {
            set(Trigger::MaxAge, birth_if_too_old(scene, machine, known));
        }
    }
    asks
}

/// Why a value of the annotation asks for nothing yet.
pub fn not_due(scene: &Scene, value: &str) -> Option<Note> {
    match Due::of(value) {
        Due::At(time) if !scene.has_come(time) => Some(Reason::Scheduled.note(format!("At {time}, it is refreshed."))),
        Due::Unclear => Some(unclear(value)),
        _ => None,
    }
}

pub fn unclear(value: &str) -> Note {
    Reason::TimeUnclear.note(format!(
        "The annotation {} is no time that has one meaning. Write a time like 2027-03-01T02:00:00Z.",
        quoted(value)
    ))
}

/// The standing asks, and those that may stand though a paused Cluster, an invalid policy or an unread value hides them.
pub fn possible(scene: &Scene, pool_request: &PoolRequest, machine: &Machine) -> Asks {
    let mut hidden =
        Asks::from([(Trigger::HealthCheck, String::new()), (Trigger::MaxAge, machine.meta.created.to_string())]);
    if let Some(value) = scene.deployment.and_then(|pool| pool.request.as_ref()) {
        hidden.extend([Trigger::DeploymentAnnotation, Trigger::WholePool].map(|trigger| (trigger, digest(value))));
    }
    standing(scene, pool_request, machine, &hidden)
}

fn fails_health_check(scene: &Scene, machine: &Machine) -> bool {
    let exempted_by_user = machine.skip_remediation.is_some() && machine.hidden_from().is_none();
    scene.seen.remediations.contains(machine.name()) && !exempted_by_user && !has_recovered(scene, machine)
}

/// A check removes its request when the Machine recovers, unless it is past its threshold. Then the Machine's condition
/// tells. But every check writes that one condition, so it counts only while the check's own count agrees.
fn has_recovered(scene: &Scene, machine: &Machine) -> bool {
    let mut watching = scene.seen.health_checks.iter().filter(|load| load.check.watches(machine.name()));
    machine.health_check == Truth::True
        && machine.hidden_from().is_none()
        && watching.all(|load| load.check.halted && load.passing <= load.check.healthy)
}

/// The ask keeps the time of creation, which `clusterctl move` resets.
fn birth_if_too_old(scene: &Scene, machine: &Machine, known: &Asks) -> Option<String> {
    let born = known.get(&Trigger::MaxAge).and_then(|time| time.parse().ok()).unwrap_or(machine.meta.created);
    scene.has_passed(scene.rules.max_machine_age?, born).then(|| born.to_string())
}

pub fn health_check_of(scene: &Scene, machine: &Machine) -> Option<String> {
    let watching = scene.seen.health_checks.iter().find(|load| load.check.watches(machine.name()));
    watching.map(|load| load.check.meta.name.as_str()).or(machine.hidden_from()).map(str::to_owned)
}

/// The record's `spec.reason`.
pub fn reason(scene: &Scene, machine: &Machine, trigger: Trigger) -> Option<String> {
    let reason = match trigger {
        Trigger::Direct => return None,
        Trigger::MachineAnnotation => machine.request.clone()?,
        Trigger::DeploymentAnnotation => format!("Named in the annotation on MachineDeployment {}.", scene.pool()),
        Trigger::WholePool => format!("MachineDeployment {} is annotated as a whole.", scene.pool()),
        Trigger::MaxAge => format!("Older than {}.", show_duration(scene.rules.max_machine_age?)),
        Trigger::HealthCheck => match health_check_of(scene, machine) {
            Some(check) => format!("MachineHealthCheck {check} asks. {}", machine.detail),
            None => format!("A MachineHealthCheck asks. {}", machine.detail),
        },
    };
    Some(clipped(reason.trim_end(), MAX_REASON_CHARS))
}
