//! The requests that stand for one Machine.

use super::PoolRequest;
use crate::api::condition::Truth;
use crate::api::ledger::Asks;
use crate::api::quantity::show_duration;
use crate::api::refresh::{MAX_REASON_CHARS, Trigger};
use crate::plan::scene::Scene;
use crate::text::{clipped, digest};
use crate::view::Machine;

/// Who wants the Machine refreshed now. Where that cannot be told, what was `known` stays.
pub fn standing(scene: &Scene, pool_request: &PoolRequest, machine: &Machine, known: &Asks) -> Asks {
    let mut asks = known.clone();
    let mut set = |trigger, id: Option<String>| match id {
        Some(id) => drop(asks.insert(trigger, id)),
        None => drop(asks.remove(&trigger)),
    };
    set(Trigger::MachineAnnotation, machine.request.as_deref().map(digest));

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
        if scene.policy.is_none_or(|policy| policy.rules.is_ok()) && !scene.is_doomed() {
            set(Trigger::MaxAge, birth_if_too_old(scene, machine, known));
        }
    }
    asks
}

/// The standing asks, and those that may stand though a paused Cluster or an invalid policy hides them.
pub fn possible(scene: &Scene, pool_request: &PoolRequest, machine: &Machine) -> Asks {
    let automatic = [(Trigger::HealthCheck, String::new()), (Trigger::MaxAge, machine.meta.created.to_string())];
    standing(scene, pool_request, machine, &Asks::from(automatic))
}

/// A check that is past its threshold leaves its requests standing, but still says who has recovered.
fn fails_health_check(scene: &Scene, machine: &Machine) -> bool {
    let exempted_by_user = machine.skip_remediation.is_some() && machine.hidden_from().is_none();
    scene.seen.remediations.contains(machine.name()) && machine.health_check != Truth::True && !exempted_by_user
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
