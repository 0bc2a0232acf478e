//! Raising and lowering MachineSets, and the acknowledgements that make it safe.
//!
//! Cluster API acts on a cache of its own. Each wait here is for a field that it writes, as proof
//! that its cache has caught up with what we did.

use std::sync::Arc;

use jiff::SignedDuration;

use super::Move;
use super::roster::Roster;
use super::verdict::Verdict;
use crate::api::reason::{Note, Reason};
use crate::plan::Step;
use crate::plan::queue::quiet;
use crate::plan::scene::Scene;
use crate::view::Set;

/// A set that has been short of Machines for this long is not about to create one.
const STALLED_AFTER: SignedDuration = SignedDuration::from_secs(4);

/// Steps 2 and 3. Nothing has been spent yet, so any doubt releases the pool.
pub fn raise(scene: &Scene, roster: &Roster, set: &Arc<Set>, verdicts: &[Option<Verdict>]) -> Move {
    await_pause(scene, roster)?;
    let claim = roster.claim;
    let is_as_claimed = quiet::growing_set(scene, roster.pool).is_ok_and(|newest| newest.meta.name == claim.set)
        && quiet::replicas_by_set(scene) == claim.sets
        && scene.seen.machines.keys().eq(&claim.existing);
    if is_as_claimed && verdicts.iter().all(|verdict| matches!(verdict, Some(Verdict::Wait(_)))) {
        Ok(Step::Scale { set: set.clone(), replicas: roster.raised_count(), surge: Some(scene.now) })
    } else {
        Ok(Step::Release { pool: roster.pool.clone() })
    }
}

/// Step 7. The growing set goes last, since its mark says that there is something left to lower.
pub fn lower(scene: &Scene, roster: &Roster, growing_set: &Arc<Set>) -> Move {
    let shrinking = (roster.claim.sets.keys().filter_map(|set| scene.seen.sets.get(set)))
        .find(|set| set.meta.name != roster.claim.set && set.replicas > roster.wanted(&set.meta.name));
    let set = shrinking.unwrap_or(growing_set);
    let replicas = roster.wanted(&set.meta.name).min(set.replicas);
    if replicas < set.replicas {
        await_obvious_choice(scene, set, replicas)?;
    }
    Ok(Step::Scale { set: set.clone(), replicas, surge: None })
}

/// A set that is lowered deletes Machines of its own choice, deleting ones first. Wait until those
/// are all that it needs.
fn await_obvious_choice(scene: &Scene, set: &Set, replicas: u32) -> Result<(), Note> {
    let name = &set.meta.name;
    let machines = || scene.machines().filter(|machine| machine.set() == Some(name));

    let seen_as_alive = machines().filter(|machine| machine.is_alive() || machine.deletion_stage.is_none());
    if seen_as_alive.count() > replicas as usize
        && let Some(unseen) = machines().find(|machine| !machine.is_alive() && machine.deletion_stage.is_none())
    {
        let remedy = if unseen.paused { " It is paused: remove that annotation." } else { "" };
        let message = format!("Waits for Cluster API to begin deleting Machine {}.{remedy}", unseen.name());
        return Err(Reason::DeletingMachine.note(message));
    }
    // A Machine that it is creating at this moment would be one too many, and need not be its choice.
    let is_stalled =
        || set.acknowledged && !set.scaling_up.is_false() && scene.has_passed(STALLED_AFTER, set.scaling_up.since);
    if machines().count() < set.replicas as usize && !is_stalled() {
        let remedy = if set.paused { " It is paused: remove that annotation." } else { "" };
        return Err(Reason::RemovingSpare.note(format!("Waits for MachineSet {name} to finish scaling up.{remedy}")));
    }
    Ok(())
}

/// Until it says `Paused`, the MachineDeployment would revert the set. And a claim that was released
/// before then would leave that answer to be mistaken for the next claim's.
pub fn await_pause(scene: &Scene, roster: &Roster) -> Result<(), Note> {
    if roster.pool.seen_paused.is_true() || scene.settings.releasing {
        return Ok(());
    }
    Err(Reason::PausingPool.note(format!(
        "Waits for Cluster API to acknowledge the pause on MachineDeployment {}. If this lasts, check its manager.",
        scene.pool()
    )))
}

/// A set that has not seen its lower count would replace the Machine that we let go.
pub fn await_sets(scene: &Scene) -> Result<(), Note> {
    scene.seen.sets.values().find(|set| !set.acknowledged).map_or(Ok(()), |set| {
        let remedy = if set.paused { " It is paused: remove that annotation." } else { "" };
        let name = &set.meta.name;
        Err(Reason::RestoringReplicas
            .note(format!("Waits for Cluster API to see the new count of MachineSet {name}.{remedy}")))
    })
}

/// A restore brings the objects back one by one, and the raised set may come after its pool.
pub fn await_restore(scene: &Scene, roster: &Roster) -> Result<(), Note> {
    let Roster { pool, claim, .. } = roster;
    let is_missing = claim.pool_uid != pool.meta.uid && !scene.seen.sets.contains_key(&claim.set);
    if is_missing && !scene.is_doomed() && !scene.settings.releasing && !scene.is_over(claim.timeout, pool.meta.created)
    {
        return Err(Reason::PoolSettling.note(format!("Waits for MachineSet {} to be restored.", claim.set)));
    }
    Ok(())
}

/// A move brings a deleting Machine back to life. If its set is already lowered, it is too late to keep it.
pub fn await_revived(scene: &Scene, roster: &Roster) -> Result<(), Note> {
    let mut of_old_sets = scene.machines().filter(|machine| machine.set() != Some(&roster.claim.set));
    let revived = of_old_sets.find(|m| m.is_alive() && m.is_marked() && scene.is_set_overfull(m));
    revived.map_or(Ok(()), |machine| {
        Err(Reason::DeletingMachine.note(format!("Waits for Cluster API to delete Machine {} again.", machine.name())))
    })
}

/// With the pause lifted, hold a deleting Machine until the MachineDeployment has lowered its set.
pub fn await_revert(scene: &Scene, roster: &Roster) -> Result<(), Note> {
    if !scene.machines().any(|machine| machine.is_held() && !machine.is_alive()) {
        return Ok(());
    }
    let Roster { pool, claim, .. } = roster;
    let will_revert = pool.replicas == claim.replicas && pool.spec == claim.spec && !quiet::is_rolling_out(scene);
    if will_revert && scene.seen.sets.values().map(|set| u64::from(set.replicas)).sum::<u64>() > pool.replicas.into() {
        let message = format!("Waits for MachineDeployment {} to scale MachineSet {} back.", scene.pool(), claim.set);
        return Err(Reason::RestoringReplicas.note(message));
    }
    await_sets(scene)
}
