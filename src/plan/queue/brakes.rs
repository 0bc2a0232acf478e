//! When it is unsafe to delete a Machine at all. Asked before a refresh starts, and again before
//! the point of no return.

use crate::api::ledger::Ledger;
use crate::api::policy::FailureTolerance;
use crate::api::reason::{Note, Reason};
use crate::plan::scene::Scene;
use crate::plan::snapshot::Tally;
use crate::text::quoted;
use crate::view::Machine;

pub fn holding(scene: &Scene, ledger: &Ledger, machine: &Machine) -> Option<Note> {
    lost_contact(scene)
        .or_else(|| ledger.is_automatic().then(|| outage(scene, machine)).flatten())
        .or_else(|| other_zone_down(scene, machine))
}

/// Node conditions on Machines go stale without contact, so nothing that they say can be trusted.
pub fn lost_contact(scene: &Scene) -> Option<Note> {
    scene.seen.cluster.as_ref().is_none_or(|cluster| !cluster.contact.is_true()).then(|| {
        Reason::ContactLost.note(format!(
            "Cluster API cannot reach Cluster {}: see its RemoteConnectionProbe condition. \
             Nothing is deleted until it can.",
            scene.cluster()
        ))
    })
}

/// Many Nodes that fail together point to the network or to a false alarm, and new Machines cure neither.
pub fn outage(scene: &Scene, machine: &Machine) -> Option<Note> {
    let is_outage = |tally: &Tally| tally.sick > 1 && scene.rules.max_unhealthy.is_exceeded_by(tally.sick, tally.nodes);
    let cluster = scene.cluster();
    let (reason, place) = if is_outage(&scene.census().total()) {
        (Reason::ClusterUnhealthy, format!("Cluster {cluster}"))
    } else {
        let zone = machine.zone.as_ref().filter(|_| scene.census().zones.get(&machine.zone).is_some_and(is_outage))?;
        (Reason::ZoneUnhealthy, format!("zone {} of Cluster {cluster}", quoted(zone)))
    };
    Some(reason.note(format!(
        "Too many Nodes of {place} are unhealthy at once. Look for a common cause. To go on regardless, ask for this \
         Machine by name, or raise brakes.maxUnhealthy in {}.",
        scene.policy_name()
    )))
}

fn other_zone_down(scene: &Scene, machine: &Machine) -> Option<Note> {
    if scene.rules.failure_tolerance != FailureTolerance::Zone || machine.is_sick() {
        return None;
    }
    let mut down =
        scene.census().zones.iter().filter(|(zone, tally)| **zone != machine.zone && tally.sick * 2 > tally.nodes);
    let zone = down.find_map(|(zone, _)| zone.as_ref())?;
    Some(Reason::OtherZoneDown.note(format!(
        "Zone {} of Cluster {} is down, so healthy Machines elsewhere stay. Bring it back, or change \
         failureTolerance in {}.",
        quoted(zone),
        scene.cluster(),
        scene.policy_name()
    )))
}
