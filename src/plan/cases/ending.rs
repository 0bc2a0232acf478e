//! When a refresh is over, and why.

use super::Case;
use crate::api::condition::whole_seconds;
use crate::api::keys;
use crate::api::ledger::{Ending, Ledger, Outcome};
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Trigger;
use crate::plan::scene::Scene;
use crate::view::{Machine, Owner};

pub fn reached(scene: &Scene, case: &Case) -> Option<Ending> {
    let (outcome, why) = outcome(scene, case)?;
    let spares_fail = why.reason == Reason::AttemptsExhausted
        && case.ledger.last_failure.as_ref().is_some_and(|failure| failure.reason == Reason::ProvisionTimeout);
    let holds_template = scene.deployment.filter(|_| spares_fail).map(|pool| pool.template.clone());
    Some(Ending { outcome, at: whole_seconds(scene.now), why, holds_template })
}

/// Whether this record's failure keeps the whole pool from starting anything.
pub fn holds_pool(scene: &Scene, ledger: &Ledger) -> bool {
    let failed_with = ledger.ending.as_ref().and_then(|ending| ending.holds_template.as_ref());
    failed_with.is_some_and(|template| scene.deployment.is_none_or(|pool| pool.template == *template))
}

fn outcome(scene: &Scene, case: &Case) -> Option<(Outcome, Note)> {
    if let Some(lead) = case.superseded_by {
        let why = format!("MachineRefresh {lead} already covers Machine {}. Follow that one.", case.record.machine());
        return (!scene.is_frozen()).then(|| (Outcome::Failed, Reason::AlreadyRequested.note(why)));
    }
    let target = scene.claim.and_then(|claim| claim.target(case.record.machine()));
    let Some(machine) = case.machine else {
        return (target.is_none() && !scene.is_frozen() && scene.is_confirmed()).then(|| absence(scene, case));
    };
    // Until the claim says that the Machine stays, the next step may be its deletion.
    if !machine.is_alive() || machine.is_marked() || target.is_some_and(|target| target.dropped.is_none()) {
        return None;
    }
    if let Some(why) = withdrawal(scene, case) {
        return Some((Outcome::Cancelled, why));
    }
    exhaustion(scene, case).or_else(|| refusal(scene, machine, &case.ledger)).map(|why| (Outcome::Failed, why))
}

fn absence(scene: &Scene, case: &Case) -> (Outcome, Note) {
    let name = case.record.machine();
    match (&case.ledger.binding, &case.ledger.replacement) {
        (None, _) => (
            Outcome::Failed,
            Reason::MachineNotFound.note(format!(
                "Namespace {} has no Machine {name}. Check the name with `kubectl get machines`; \
                 for a Node's name, use `kubectl refresh node`.",
                scene.seen.subject.namespace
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

pub fn withdrawal(scene: &Scene, case: &Case) -> Option<Note> {
    let name = case.record.machine();
    if scene.settings.releasing {
        Some(Reason::Released.note(format!("`machine-refresh release` ended the refresh. Machine {name} stays.")))
    } else if case.record.is_cancelled() {
        Some(Reason::Cancelled.note(format!("The refresh was cancelled. Machine {name} stays.")))
    } else if !case.ledger.asks.is_empty() || scene.is_frozen() {
        // `clusterctl move` strips the annotations of what it is about to delete. That is no cancel.
        None
    } else if case.ledger.trigger == Trigger::HealthCheck {
        Some(Reason::Recovered.note(format!("The health check no longer asks for a refresh. Machine {name} stays.")))
    } else {
        Some(Reason::Cancelled.note(format!("The request was withdrawn. Machine {name} stays.")))
    }
}

fn exhaustion(scene: &Scene, case: &Case) -> Option<Note> {
    let last = case.ledger.last_failure.as_ref().filter(|_| case.ledger.failures >= scene.attempts())?;
    Some(Reason::AttemptsExhausted.note(format!(
        "Gave up after attempt {}, and Machine {machine} stays. {} Mend the cause, then: kubectl refresh retry {}",
        case.ledger.failures,
        last.message,
        case.record.meta.name,
        machine = case.record.machine(),
    )))
}

fn refusal(scene: &Scene, machine: &Machine, ledger: &Ledger) -> Option<Note> {
    let name = machine.name();
    match machine.owner {
        Owner::ControlPlane => Some(Reason::ControlPlaneMachine.note(format!(
            "Machine {name} belongs to a control plane, whose provider must guard its quorum. Have that replace it: \
             set the control plane's spec.rollout.after, or use a MachineHealthCheck without our template."
        ))),
        Owner::MachinePool => Some(Reason::MachinePoolMachine.note(format!(
            "Machine {name} belongs to a MachinePool, which its provider scales. Raise the MachinePool's replicas, \
             delete the Machine, and lower them again."
        ))),
        Owner::Pool { .. } if scene.deployment.is_some() => {
            let only_annotated = ledger.asks.keys().eq([&Trigger::MachineAnnotation]);
            let set_asks = machine.set().and_then(|set| scene.seen.sets.get(set)).is_some_and(|set| set.template_asks);
            let pool_asks = scene.deployment.is_some_and(|pool| pool.template_asks);
            (only_annotated && (set_asks || pool_asks)).then(|| template_refusal(scene))
        }
        // The cache may not have the owner yet, or a move may not have brought it.
        Owner::Pool { .. } | Owner::Other => (!scene.is_frozen() && scene.is_confirmed()).then(|| {
            Reason::NoMachineDeployment.note(format!(
                "Machine {name} belongs to no MachineDeployment, so nothing can make its replacement. \
                 Add a Machine yourself, then delete this one."
            ))
        }),
    }
}

pub fn template_refusal(scene: &Scene) -> Note {
    Reason::AnnotationInTemplate.note(format!(
        "The Machine template of MachineDeployment {} has the annotation {}, so each replacement would ask for \
         another. Remove it from spec.template.metadata, and annotate a Machine or the MachineDeployment itself.",
        scene.pool(),
        keys::REFRESH,
    ))
}
