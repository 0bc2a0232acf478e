//! Marks of ours that no claim explains: left by a release in haste, a move, or someone's edit.

use std::sync::Arc;

use super::Step;
use super::cases::{Case, Docket};
use super::progress::Course;
use super::scene::Scene;
use crate::api::keys;
use crate::api::marks::SetBy;
use crate::api::reason::{Note, Reason};
use crate::text::relayed;
use crate::view::{Deployment, Machine};

pub fn tidy(scene: &Scene, docket: &Docket) -> Course {
    let stuck = damaged_claim(scene);
    // The marks are the only proof of an attempt that lost its claim, until the record has it.
    let is_proof = !scene.settings.releasing && docket.cases.iter().any(Case::has_unstored_failure);
    let step = if stuck.is_some() || is_proof || scene.is_frozen() { None } else { stray(scene) };
    Course { step, stuck, ..Course::default() }
}

/// With a set raised and no claim to say which Machine is the spare, lifting the pause would let
/// Cluster API delete any of them.
fn damaged_claim(scene: &Scene) -> Option<Note> {
    let pool = scene.deployment.filter(|_| !scene.is_doomed())?;
    let raised = scene.seen.sets.values().find(|set| set.surge.is_some());
    let fault = match &scene.claim_fault {
        Some(why) => format!("cannot be read: {}", relayed(why)),
        None if pool.pause == SetBy::Us && raised.is_some() => "is missing.".to_owned(),
        _ => return None,
    };
    Some(Reason::ClaimUnreadable.note(format!(
        "The annotation {} on MachineDeployment {} {fault} Give each Machine that should go the annotation {}, \
         then remove the claim and the annotation {}.",
        keys::CLAIM,
        pool.meta.name,
        keys::capi::DELETE_MACHINE,
        keys::capi::PAUSED,
    )))
}

fn stray(scene: &Scene) -> Option<Step> {
    if let Some(pool) = scene.deployment.filter(|pool| pool.pause == SetBy::Us || pool.claim.is_some()) {
        return Some(Step::Release { pool: pool.clone() });
    }
    if let Some(machine) = scene.machines().find(|machine| machine.is_held()) {
        return (!would_be_replaced(scene, machine)).then(|| Step::LetGo { machine: machine.clone() });
    }
    if let Some(set) = scene.seen.sets.values().find(|set| set.surge.is_some()) {
        return Some(Step::Scale { set: set.clone(), replicas: set.replicas, surge: None });
    }
    let machine = scene.machines().find(|machine| machine.is_marked() && !mark_is_needed(scene, machine))?;
    Some(Step::Unmark { machine: machine.clone() })
}

/// A pool that is being deleted is released with its set still raised. Cluster API deletes or lowers that
/// set next, and until then it would make a VM in this Machine's place.
fn would_be_replaced(scene: &Scene, machine: &Machine) -> bool {
    let set = machine.set().and_then(|set| scene.seen.sets.get(set));
    let is_resumed = |pool: &&Arc<Deployment>| pool.pause == SetBy::Nobody && !scene.settings.releasing;
    let Some((set, pool)) = set.zip(scene.deployment.filter(is_resumed)) else { return false };
    let is_on_its_way_out = pool.meta.deleting || scene.seen.cluster.as_ref().is_some_and(|c| c.meta.deleting);
    is_on_its_way_out && set.surge.is_some() && !set.meta.deleting && set.replicas > pool.replicas
}

/// A Machine that was draining during a `clusterctl move` arrives alive, one more than its set wants.
/// Only the mark then says which should go.
fn mark_is_needed(scene: &Scene, machine: &Machine) -> bool {
    if machine.is_alive() { scene.is_set_overfull(machine) } else { !scene.settings.releasing }
}
