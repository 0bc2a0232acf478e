//! What keeps a refresh from starting, however quiet its pool is.

use jiff::SignedDuration;

use super::{Demand, Grant, brakes, quiet};
use crate::api::claim;
use crate::api::condition::whole_seconds;
use crate::api::ledger::Ledger;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Trigger;
use crate::plan::cases::{Case, Docket, holds_pool};
use crate::plan::scene::Scene;
use crate::policy::Opening;
use crate::view::Machine;

/// Nodes that fail together are reported one by one. This lets the brakes see them all.
const GATHER_SICK_FOR: SignedDuration = SignedDuration::from_secs(3);
const MAX_COOLDOWN_DOUBLINGS: u32 = 4;

pub fn of_pool(scene: &Scene, docket: &Docket) -> Option<Note> {
    if scene.is_frozen() {
        return Some(scene.frozen_note());
    }
    let Some(pool) = scene.deployment.filter(|_| !scene.is_doomed()) else {
        return Some(Reason::PoolDeleting.note(format!(
            "MachineDeployment {} or Cluster {} is being deleted, or does not exist.",
            scene.pool(),
            scene.cluster()
        )));
    };
    policy(scene)
        .or_else(|| hold(scene, docket))
        .or_else(|| quiet::foreign_pause(scene, pool))
        .or_else(|| quiet::rollout(scene, pool))
        .or_else(|| brakes::lost_contact(scene))
}

pub fn of_machine(scene: &Scene, case: &Case, machine: &Machine) -> Option<Note> {
    if machine.paused {
        return Some(quiet::paused("Machine", machine.name()));
    }
    let ledger = &case.ledger;
    brakes::holding(scene, ledger, machine)
        .or_else(|| ledger.is_routine().then(|| closed_window(scene)).flatten())
        .or_else(|| remediation(scene, ledger, machine))
}

pub fn of_budget(scene: &Scene, grant: Grant, demand: &Demand) -> Note {
    let cluster = &demand.cluster;
    match grant.limit {
        Some(Reason::ClusterBudget) => Reason::ClusterBudget.note(format!(
            "Waits for other refreshes in Cluster {cluster}, whose budget is {}. Raise budget.perCluster in {} for more.",
            demand.cluster_budget,
            scene.policy_name()
        )),
        Some(Reason::OtherZoneInFlight) => Reason::OtherZoneInFlight
            .note(format!("Waits for the refreshes in another zone of Cluster {cluster}: one zone goes at a time.")),
        _ => Reason::FleetBudget
            .note("Waits for other refreshes in the fleet. Raise the controller's --max-concurrent-refreshes for more."),
    }
}

pub fn too_large(scene: &Scene) -> Note {
    Reason::PoolTooLarge.note(format!(
        "The names of the Machines of MachineDeployment {} take more than the claim's {} KiB. Split the pool.",
        scene.pool(),
        claim::MAX_BYTES / 1024
    ))
}

fn policy(scene: &Scene) -> Option<Note> {
    let name = scene.policy_name();
    match &scene.policy?.rules {
        Err(why) => Some(Reason::PolicyInvalid.note(format!("{name} is invalid, so nothing starts. Mend {why}."))),
        Ok(rules) if rules.paused => {
            Some(Reason::PolicyPaused.note(format!("{name} is paused. Unset its spec.paused to go on.")))
        }
        Ok(rules) if rules.per_pool.of(1) == 0 => {
            Some(Reason::PoolBudget.note(format!("{name} has a budget.perPool of zero. Raise it to go on.")))
        }
        Ok(_) => None,
    }
}

fn hold(scene: &Scene, docket: &Docket) -> Option<Note> {
    let failed = docket.cases.iter().find(|case| holds_pool(scene, &case.ledger))?;
    let record = &failed.record.meta.name;
    let lift = if failed.machine.is_some() { "kubectl refresh retry" } else { "kubectl delete machinerefresh" };
    Some(Reason::PoolHeld.note(format!(
        "New Machines of MachineDeployment {} keep failing: see MachineRefresh {record}. Change the pool's template, \
         or mend the cause and run: {lift} {record}",
        scene.pool()
    )))
}

fn closed_window(scene: &Scene) -> Option<Note> {
    let next = match scene.rules.opening(scene.now) {
        Opening::Always => return None,
        Opening::Until(end) if !scene.has_come(end) => return None,
        Opening::Closed(Some(next)) if !scene.has_come(next.timestamp()) => {
            let zone = next.time_zone().iana_name().unwrap_or("UTC");
            format!("The next opens at {} ({zone}).", next.strftime("%Y-%m-%dT%H:%M:%S%:z"))
        }
        _ => "None will open again.".to_owned(),
    };
    Some(Reason::OutsideWindow.note(format!(
        "No maintenance window of {} is open. {next} To go sooner, ask for this Machine by name.",
        scene.policy_name()
    )))
}

/// What holds a refresh that a health check has asked for, and no person.
fn remediation(scene: &Scene, ledger: &Ledger, machine: &Machine) -> Option<Note> {
    if !ledger.is_automatic() || ledger.trigger != Trigger::HealthCheck {
        return None;
    }
    let name = machine.name();
    let mut checks = scene.seen.health_checks.iter().map(|load| &load.check);
    if let Some(check) = checks.find(|check| check.halted && check.watches(name)) {
        // Our own spare counts against the threshold for as long as it boots or leaves.
        let is_our_doing = scene.claim.is_some() || scene.leaving_spare(name).is_some();
        return (!is_our_doing).then(|| {
            Reason::HealthCheckHalted.note(format!(
                "MachineHealthCheck {} finds too many Machines unhealthy to allow remediation. \
                 To go on regardless, ask for this Machine by name.",
                check.meta.name
            ))
        });
    }
    if let Some(flaps) = ledger.flaps {
        let cooldown = scene.rules.cooldown * (1 << flaps.count.saturating_sub(1).min(MAX_COOLDOWN_DOUBLINGS));
        if let Some(end) = flaps.last.checked_add(cooldown).ok().filter(|_| !scene.is_over(cooldown, flaps.last)) {
            return Some(Reason::CoolingDown.note(format!(
                "Machine {name} recovered during its last refresh, so the next waits until {}. \
                 To go sooner, ask for it by name.",
                whole_seconds(end)
            )));
        }
    }
    (!machine.remediation_forced && !scene.is_over(GATHER_SICK_FOR, ledger.requested)).then(|| {
        Reason::Queued.note(format!("Waits a moment, to see whether other Nodes fail along with Machine {name}."))
    })
}
