//! The MachineDeployment controller, after `core/reconcilers/machinedeployment`, with
//! `maxSurge: 1` and `maxUnavailable: 0`.

use std::sync::Arc;

use super::{Write, new_set, on, patch, resize};
use crate::api::condition::Truth;
use crate::api::marks::SetBy;
use crate::sim::{Who, World, is_ready, revision};
use crate::view::{Kind, MachineDeployment, MachineSet};

/// A set, as the rollout planner sees it.
#[derive(Default)]
struct SetSize {
    /// `None` if it is yet to be created.
    set: Option<Arc<MachineSet>>,
    replicas: u32,
    machines: u32,
    available: u32,
}

impl World {
    pub(super) fn reconcile_deployment(&mut self, pool: &Arc<MachineDeployment>) -> Vec<Write> {
        let cache = &self.capi.cache;
        let is_paused = pool.pause != SetBy::Nobody || cache.is_paused(&pool.cluster);
        if pool.seen_paused.status != Truth::from(is_paused) {
            return self.acknowledge_pause(pool, is_paused, |pool| &mut pool.seen_paused);
        }
        if is_paused {
            return Vec::new();
        }
        if pool.meta.deleting {
            return vec![on(pool, |world, pool| world.delete_sets_then_pool(&pool.meta.name))];
        }

        let size = |set: &Arc<MachineSet>| SetSize {
            set: Some(set.clone()),
            replicas: set.replicas,
            machines: cache.machines_in(&set.meta.name).count() as u32,
            available: cache.machines_in(&set.meta.name).filter(|machine| is_ready(machine)).count() as u32,
        };
        let (mut new, mut old): (Vec<SetSize>, Vec<SetSize>) = (cache.sets_of(&pool.meta.name).map(size))
            .partition(|size| size.set.as_ref().is_some_and(|set| set.revision == revision(pool)));
        let mut new = new.pop().unwrap_or_default();
        scale_new_set(pool, &mut new, &old);
        if pool.on_delete {
            for SetSize { set, replicas, machines, .. } in old.iter().filter(|set| set.machines < set.replicas) {
                let name = set.as_ref().unwrap().meta.name.clone();
                let missed = self.api.machines_in(&name).map(|it| it.name().to_owned());
                let missed = Vec::from_iter(missed.filter(|it| !self.capi.cache.machines.contains_key(it)));
                let history = self.history(&pool.meta.name);
                history.missed.extend(missed);
                history.lowered_early.insert(name, replicas - machines);
            }
            scale_old_sets_on_delete(pool, &new, &mut old);
        } else {
            scale_old_sets_rolling(pool, &new, &mut old);
        }

        let mut writes: Vec<Write> = [new].into_iter().chain(old).filter_map(|set| apply(pool, set)).collect();
        let generation = pool.meta.generation;
        if pool.observed_generation != generation {
            writes.push(patch(pool, move |pool| pool.observed_generation = generation));
        }
        writes
    }

    fn delete_sets_then_pool(&mut self, pool: &str) {
        let sets = Vec::from_iter(self.api.sets_of(pool).cloned());
        sets.iter().for_each(|set| self.delete::<MachineSet>(Who::Capi, &set.meta.name));
        if sets.is_empty() {
            self.remove::<MachineDeployment>(Who::Capi, pool);
            self.collect_garbage_of(pool);
        }
    }
}

fn scale_new_set(pool: &MachineDeployment, new: &mut SetSize, old: &[SetSize]) {
    let total: u32 = old.iter().chain([&*new]).map(|set| set.replicas.max(set.machines)).sum();
    let room = (pool.replicas + u32::from(!pool.on_delete)).saturating_sub(total);
    new.replicas = (new.replicas + room).min(pool.replicas);
}

fn scale_old_sets_on_delete(pool: &MachineDeployment, new: &SetSize, old: &mut [SetSize]) {
    old.iter_mut().for_each(|set| set.replicas = set.replicas.min(set.machines));
    let excess = (old.iter().map(|set| set.replicas).sum::<u32>() + new.replicas).saturating_sub(pool.replicas);
    scale_down(old, excess, |set| set.replicas);
}

/// Unavailable replicas go first, and no more available ones than the pool can spare.
fn scale_old_sets_rolling(pool: &MachineDeployment, new: &SetSize, old: &mut [SetSize]) {
    let sum = |count: fn(&SetSize) -> u32| old.iter().chain([new]).map(count).sum::<u32>();
    let leaving = sum(|set| set.machines.saturating_sub(set.replicas));
    let starting = new.replicas.saturating_sub(new.available);
    let excess = sum(|set| set.replicas).saturating_sub(leaving + pool.replicas + starting);
    let can_spare = sum(|set| set.available).saturating_sub(pool.replicas);
    let excess = scale_down(old, excess, |set| set.replicas.saturating_sub(set.available));
    scale_down(old, excess.min(can_spare), |set| set.replicas);
}

/// Takes replicas from the sets in their order, from each at most `limit`. Returns how many are still to take.
fn scale_down(sets: &mut [SetSize], mut excess: u32, limit: fn(&SetSize) -> u32) -> u32 {
    for set in sets {
        let fewer = excess.min(limit(set));
        set.replicas -= fewer;
        excess -= fewer;
    }
    excess
}

fn apply(pool: &Arc<MachineDeployment>, SetSize { set, replicas, .. }: SetSize) -> Option<Write> {
    if set.as_ref().is_some_and(|set| set.replicas == replicas) {
        return None;
    }
    let pool = pool.clone();
    Some(Box::new(move |world| {
        let version = world.version;
        let fresh = new_set(&pool, revision(&pool), replicas);
        match set {
            Some(set) if world.exists(&*set) => world.patch(Who::Capi, &set, |set| resize(set, replicas)),
            None if !world.api.sets.contains_key(&fresh.meta.name) => world.create(Who::Capi, fresh),
            _ => {}
        }
        if world.version > version {
            world.queue_entry(Kind::MachineDeployment, &pool.meta.name).awaits =
                Some((Kind::MachineSet, world.version));
        }
    }))
}
