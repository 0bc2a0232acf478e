//! Whether the provider has put a spare where it is of use.

use std::sync::Arc;

use super::site::Site;
use super::volumes;
use crate::api::policy::FailureTolerance;
use crate::api::reason::{Note, Reason};
use crate::plan::scene::Scene;
use crate::text::quoted;
use crate::view::Machine;

/// Not every provider reports it on the Machine. The Node's label may spell it otherwise, so the two are never mixed.
pub fn of<'a>(site: &Site<'a>, machine: &'a Machine) -> Option<&'a str> {
    match site.machine.zone {
        Some(_) => machine.zone.as_deref(),
        None => site.view.node(machine.node.as_ref()?)?.zone(),
    }
}

pub fn named(zone: Option<&str>) -> String {
    zone.map_or("a part of the cluster".to_owned(), |zone| format!("zone {}", quoted(zone)))
}

/// Whether it is leaving, or is next.
fn is_doomed(scene: &Scene, machine: &Machine) -> bool {
    !machine.is_alive() || scene.claim.and_then(|c| c.target(machine.name())).is_some_and(|t| t.dropped.is_none())
}

/// Whether the pool's template sends every new Machine to another zone than this one's.
pub fn is_pinned_elsewhere(site: &Site) -> bool {
    let pinned = site.scene.deployment.and_then(|pool| pool.zone.as_ref());
    pinned.zip(site.machine.zone.as_ref()).is_some_and(|(new, old)| new != old)
}

/// On some providers each hypervisor is a zone, so only the policy can say that zones matter. A sick Machine adds
/// nothing to its zone, and where the template names a zone, the move is the owner's wish.
fn must_keep_zone(Site { scene, machine, .. }: &Site) -> bool {
    scene.rules.failure_tolerance == FailureTolerance::Zone
        && !scene.is_sick(machine)
        && scene.deployment.is_some_and(|pool| pool.zone.is_none())
}

/// Why the spare must be discarded, if it must.
pub fn misplaced(site: &Site, spare: &Machine) -> Option<Note> {
    let Site { scene, machine, .. } = site;
    let (home, landed) = (of(site, machine)?, of(site, spare)?);
    // A spare that is still booting, this one or another of the batch, may yet be the zone's Node.
    let may_be_home = |other: &&Arc<Machine>| {
        !is_doomed(scene, other) && of(site, other).map_or(other.node.is_none(), |zone| zone == home)
    };
    let mut neighbours = scene.machines().filter(may_be_home).peekable();
    let is_left_empty = neighbours.peek().is_none();
    if neighbours.any(|other| scene.deployment.is_some_and(|pool| pool.has_spare(other.name()))) {
        return None;
    }
    let harm = match volumes::stranded(site).first() {
        Some(volume) => volume.plight(site),
        None if is_left_empty && must_keep_zone(site) => {
            format!("That would leave MachineDeployment {} with no Machine in {}.", scene.pool(), named(Some(home)))
        }
        None => return None,
    };
    Some(Reason::WrongZone.note(format!("The new Machine {} is in {}. {harm}", spare.name(), named(Some(landed)))))
}
