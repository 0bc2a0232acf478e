//! Step 0: a pool is claimed only while Cluster API has nothing to do in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::keys::capi;
use crate::api::marks::SetBy;
use crate::api::reason::{Note, Reason};
use crate::plan::scene::Scene;
use crate::text::listed;
use crate::view::{Deployment, Set};

/// The set that would make a spare, or why the pool is not quiet.
pub fn growing_set<'a>(scene: &Scene<'a>, pool: &Deployment) -> Result<&'a Arc<Set>, Note> {
    if let Some(note) = foreign_pause(scene, pool).or_else(|| rollout(scene, pool)) {
        return Err(note);
    }
    let name = &pool.meta.name;
    let settling = |what: String| Err(Reason::PoolSettling.note(format!("Waits for {what}.")));

    if let Some(leaving) = scene.machines().find(|machine| !machine.is_alive() || machine.is_marked()) {
        return settling(format!(
            "Machine {} to go; `kubectl describe` on it shows what that waits for",
            leaving.name()
        ));
    }
    if pool.observed_generation < pool.meta.generation {
        return settling(format!("Cluster API to act on the last change to MachineDeployment {name}"));
    }
    let counted: u64 = scene.seen.sets.values().map(|set| u64::from(set.replicas)).sum();
    if counted != u64::from(pool.replicas) || scene.seen.machines.len() != pool.replicas as usize {
        return settling(format!("MachineDeployment {name} to scale to {} Machines", pool.replicas));
    }
    for set in scene.seen.sets.values() {
        let is_steady = set.acknowledged && !set.meta.deleting && set.surge.is_none();
        if scene.machines_of(&set.meta.name).count() != set.replicas as usize || !is_steady {
            return settling(format!("MachineSet {} to scale to {} Machines", set.meta.name, set.replicas));
        }
    }
    newest_set(scene).map_or_else(|| settling(format!("MachineDeployment {name} to have a MachineSet")), Ok)
}

/// `Paused=True` acknowledges our pause only if it was false when we paused.
pub fn is_unpaused(pool: &Deployment) -> Result<(), Note> {
    if pool.pause == SetBy::Nobody && pool.seen_paused.is_false() {
        return Ok(());
    }
    Err(Reason::PoolSettling.note(format!("Waits for Cluster API to resume MachineDeployment {}.", pool.meta.name)))
}

pub fn foreign_pause(scene: &Scene, pool: &Deployment) -> Option<Note> {
    let name = &pool.meta.name;
    if pool.rollouts_paused {
        return Some(Reason::PoolPaused.note(format!("MachineDeployment {name} has spec.paused. Unset it to go on.")));
    }
    if pool.pause == SetBy::Others {
        return Some(paused("MachineDeployment", name));
    }
    let set = scene.seen.sets.values().find(|set| set.paused && set.replicas > 0)?;
    Some(paused("MachineSet", &set.meta.name))
}

pub fn paused(kind: &str, name: &str) -> Note {
    Reason::PoolPaused
        .note(format!("Someone has paused {kind} {name}. Remove its annotation {} to go on.", capi::PAUSED))
}

pub fn rollout(scene: &Scene, pool: &Deployment) -> Option<Note> {
    let name = &pool.meta.name;
    let updating = scene.machines().filter(|machine| machine.updating_in_place).map(|machine| machine.name());
    let moving =
        scene.seen.sets.values().filter(|set| set.moving && set.replicas > 0).map(|set| set.meta.name.as_str());
    let in_place = listed(updating.chain(moving));
    if !in_place.is_empty() {
        return Some(Reason::RolloutInProgress.note(format!("Waits for the in-place update of {in_place} to end.")));
    }
    // Under OnDelete a rollout lasts until someone deletes the old Machines, which may be up to us.
    (is_rolling_out(scene) && !pool.on_delete).then(|| {
        Reason::RolloutInProgress.note(format!(
            "Waits for the rollout of MachineDeployment {name} to end. It may replace this Machine itself."
        ))
    })
}

/// Not by the pool's `RollingOut` condition, which is true for ever where kubelets report a vendor's version.
pub fn is_rolling_out(scene: &Scene) -> bool {
    let is_outdated =
        |set: &Arc<Set>| set.replicas > 0 && newest_set(scene).is_some_and(|newest| !Arc::ptr_eq(newest, set));
    scene.seen.sets.values().any(is_outdated) || scene.machines().any(|machine| machine.outdated)
}

/// The replicas of each set that has any.
pub fn replicas_by_set(scene: &Scene) -> BTreeMap<String, u32> {
    scene.seen.sets.values().filter(|set| set.replicas > 0).map(|set| (set.meta.name.clone(), set.replicas)).collect()
}

fn newest_set<'a>(scene: &Scene<'a>) -> Option<&'a Arc<Set>> {
    scene.seen.sets.values().max_by_key(|set| (set.revision, set.meta.created))
}
