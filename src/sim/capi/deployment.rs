//! The MachineDeployment controller, after `core/reconcilers/machinedeployment`, with
//! `maxSurge: 1` and `maxUnavailable: 0`.

use std::sync::Arc;

use super::{Write, new_set, turn};
use crate::api::condition::Truth;
use crate::api::marks::SetBy;
use crate::sim::objects::{is_ready, revision};
use crate::sim::world::{Who, World};
use crate::view::{ConditionStatus, Kind, MachineDeployment, MachineSet};

/// A set, as the rollout planner sees it.
struct Sized {
    /// Empty if it is yet to be created.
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
            return vec![acknowledge(pool, self.signal(is_paused))];
        }
        if is_paused {
            return Vec::new();
        }
        if pool.meta.deleting {
            return self.take_down(pool);
        }

        let size = |set: &Arc<MachineSet>| Sized {
            set: Some(set.clone()),
            replicas: set.replicas,
            machines: cache.machines_in(&set.meta.name).count() as u32,
            available: cache.machines_in(&set.meta.name).filter(|machine| is_ready(machine)).count() as u32,
        };
        let (mut new, mut old): (Vec<Sized>, Vec<Sized>) = (cache.sets_of(&pool.meta.name).map(size))
            .partition(|sized| sized.set.as_ref().is_some_and(|set| set.revision == revision(pool)));
        let mut new = new.pop().unwrap_or(Sized { set: None, replicas: 0, machines: 0, available: 0 });
        scale_new_set(pool, &mut new, &old);
        if pool.on_delete {
            let short = old.iter().filter(|set| set.machines < set.replicas).filter_map(|sized| sized.set.as_ref());
            self.account(&pool.meta.name).written_off.extend(short.map(|set| set.meta.name.clone()));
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

    fn take_down(&self, pool: &Arc<MachineDeployment>) -> Vec<Write> {
        let pool = pool.clone();
        vec![Box::new(move |world| {
            if !world.exists(Kind::MachineDeployment, &pool.meta) {
                return;
            }
            let sets: Vec<_> = world.api.sets_of(&pool.meta.name).cloned().collect();
            for set in &sets {
                world.edit(Who::Capi, &set.meta.name, |set: &mut MachineSet| set.meta.deleting = true);
            }
            if sets.is_empty() {
                world.remove_pool(&pool.meta.name);
            }
        })]
    }
}

fn scale_new_set(pool: &MachineDeployment, new: &mut Sized, old: &[Sized]) {
    let total: u32 = old.iter().chain([&*new]).map(|set| set.replicas.max(set.machines)).sum();
    let room = (pool.replicas + u32::from(!pool.on_delete)).saturating_sub(total);
    new.replicas = (new.replicas + room).min(pool.replicas);
}

fn scale_old_sets_on_delete(pool: &MachineDeployment, new: &Sized, old: &mut [Sized]) {
    old.iter_mut().for_each(|set| set.replicas = set.replicas.min(set.machines));
    let mut excess = (old.iter().map(|set| set.replicas).sum::<u32>() + new.replicas).saturating_sub(pool.replicas);
    for set in old {
        let fewer = excess.min(set.replicas);
        set.replicas -= fewer;
        excess -= fewer;
    }
}

/// Unavailable replicas go first, and no more available ones than the pool can spare.
fn scale_old_sets_rolling(pool: &MachineDeployment, new: &Sized, old: &mut [Sized]) {
    let sum = |count: fn(&Sized) -> u32| old.iter().chain([new]).map(count).sum::<u32>();
    let leaving = sum(|set| set.machines.saturating_sub(set.replicas));
    let starting = new.replicas.saturating_sub(new.available);
    let mut excess = sum(|set| set.replicas).saturating_sub(leaving + pool.replicas + starting);
    let mut can_spare = sum(|set| set.available).saturating_sub(pool.replicas);
    for set in old.iter_mut() {
        let fewer = excess.min(set.replicas.saturating_sub(set.available));
        set.replicas -= fewer;
        excess -= fewer;
    }
    for set in old {
        let fewer = excess.min(set.replicas).min(can_spare);
        set.replicas -= fewer;
        excess -= fewer;
        can_spare -= fewer;
    }
}

fn apply(pool: &Arc<MachineDeployment>, Sized { set, replicas, .. }: Sized) -> Option<Write> {
    if set.as_ref().is_some_and(|set| set.replicas == replicas) {
        return None;
    }
    let pool = pool.clone();
    Some(Box::new(move |world| {
        let version = world.version;
        let fresh = new_set(&pool, revision(&pool), replicas);
        match set {
            Some(set) if world.exists(Kind::MachineSet, &set.meta) => {
                world.scale_set(Who::Capi, &set.meta.name, replicas)
            }
            None if !world.api.sets.contains_key(&fresh.meta.name) => drop(world.create(Who::Capi, fresh)),
            _ => {}
        }
        if world.version > version {
            world.await_cache((Kind::MachineDeployment, &pool.meta.name), Kind::MachineSet, world.version);
        }
    }))
}

/// The patch helper writes a condition only onto the version that its cache has.
fn acknowledge(pool: &Arc<MachineDeployment>, signal: ConditionStatus) -> Write {
    let (name, write) = (pool.meta.name.clone(), patch(pool, move |pool| turn(&mut pool.seen_paused, signal)));
    Box::new(move |world| {
        if world.capi.cache.pools.get(&name) == world.api.pools.get(&name) {
            write(world);
        }
    })
}

fn patch(pool: &Arc<MachineDeployment>, edit: impl FnOnce(&mut MachineDeployment) + 'static) -> Write {
    let pool = pool.clone();
    Box::new(move |world| {
        if world.exists(Kind::MachineDeployment, &pool.meta) {
            world.edit(Who::Capi, &pool.meta.name, edit);
        }
    })
}
