//! The MachineSet controller, after `core/reconcilers/machineset`, with the default order of deletion.

use std::sync::Arc;

use super::{Write, on, patch, set_condition};
use crate::api::condition::Truth;
use crate::api::keys;
use crate::api::marks::SetBy;
use crate::sim::{Safeguard, Who, World, named, set_finalizer};
use crate::view::{Kind, Machine, MachineDeployment, MachineSet, Owner};

pub fn new_set(pool: &MachineDeployment, revision: u64, replicas: u32) -> MachineSet {
    let meta = named(&format!("{}-r{revision}", pool.meta.name));
    MachineSet { meta, pool: pool.meta.name.clone(), revision, replicas, ..MachineSet::default() }
}

pub fn owner(set: &MachineSet) -> Owner {
    Owner::Set { pool: set.pool.clone(), set: set.meta.name.clone() }
}

impl World {
    pub(super) fn reconcile_set(&mut self, set: &Arc<MachineSet>) -> Vec<Write> {
        let cache = &self.capi.cache;
        let Some(pool) = cache.pools.get(&set.pool).cloned() else { return Vec::new() };
        let is_paused = set.pause != SetBy::Nobody || cache.is_paused(&pool.cluster);
        if set.seen_paused.status != Truth::from(is_paused) {
            return self.acknowledge_pause(set, is_paused, |set| &mut set.seen_paused);
        }
        if is_paused {
            let generation = set.meta.generation;
            let acknowledge = || patch(set, move |set| set.acknowledged = set.meta.generation == generation);
            return Vec::from_iter((!set.acknowledged).then(acknowledge));
        }
        let mut machines: Vec<_> = cache.machines_in(&set.meta.name).cloned().collect();
        let (count, wanted) = (machines.len(), if set.meta.deleting { 0 } else { set.replicas as usize });
        if set.meta.deleting && count == 0 {
            return vec![on(set, |world, set| {
                if world.api.machines_in(&set.meta.name).next().is_none() {
                    world.remove::<MachineSet>(Who::Capi, &set.meta.name);
                    if set.is_stand_alone() {
                        world.collect_garbage_of(&set.pool);
                    }
                }
            })];
        }

        let touched = machines.iter().filter(|it| it.has_our_finalizer() || it.attempt.is_some());
        let mut writes: Vec<Write> = touched.filter(|_| self.faults.reapplies_machines).map(reapply).collect();
        let is_old = cache.sets_of(&pool.meta.name).any(|other| other.revision > set.revision);
        // An old set leaves its sick Machines to the rollout.
        let sick =
            machines.iter().filter(|it| self.is_stock && !is_old && self.api.remediations.contains_key(it.name()));
        writes.extend(sick.map(|machine| patch(machine, |it| it.meta.deleting = true)));
        // Under OnDelete the old sets carry `disable-machine-create`.
        if !(pool.on_delete && is_old || self.providers[&pool.meta.name].blocked) {
            for _ in count..wanted {
                let seen = self.capi.cached_up_to[Kind::Machine as usize];
                writes.push(on(set, move |world, set| {
                    let machine = world.new_machine(owner(set));
                    world.create(Who::Capi, machine.clone());
                    world.judge_creation(set, machine.name(), seen);
                    world.await_machine(Kind::MachineSet, &set.meta.name, machine.name());
                }));
            }
        }
        let heeds_surplus = self.without != Some(Safeguard::SurplusMark);
        machines.sort_by_key(|machine| deletion_order(machine, heeds_surplus));
        machines.truncate(count.saturating_sub(wanted));
        for machine in machines.into_iter().filter(|machine| !machine.is_deleting()) {
            writes.push(on(set, move |world, set| {
                if world.exists(&*machine) {
                    world.judge_scale_down(&set.meta.name, &machine);
                    world.delete::<Machine>(Who::Capi, machine.name());
                    world.await_machine(Kind::MachineSet, &set.meta.name, machine.name());
                }
            }));
        }

        let scaling_up = self.condition(count < wanted);
        let status = (true, scaling_up.status, count as u32);
        if status != (set.acknowledged, set.scaling_up.status, set.counted) {
            let generation = set.meta.generation;
            writes.push(patch(set, move |set| {
                set.counted = count as u32;
                set.acknowledged = set.meta.generation == generation;
                set_condition(&mut set.scaling_up, scaling_up);
            }));
        }
        writes
    }
}

pub fn resize(set: &mut MachineSet, replicas: u32) {
    if set.replicas != replicas {
        (set.replicas, set.acknowledged) = (replicas, false);
        set.meta.generation += 1;
    }
}

/// The sort is stable, so ties go by name.
fn deletion_order(machine: &Machine, heeds_surplus: bool) -> (bool, bool, bool) {
    let is_healthy = machine.node.is_some() && !machine.node_ready.is_false() && machine.health_check != Truth::False;
    (!machine.is_deleting(), machine.delete_mark == SetBy::Nobody && !(machine.is_surplus && heeds_surplus), is_healthy)
}

/// The set applies a Machine with its owner, and the finalizers that its cache shows. The API server refuses a second
/// controller, and a new finalizer on a Machine that is being deleted.
fn reapply(seen: &Arc<Machine>) -> Write {
    on(seen, |world, seen| {
        let takes_it_back = world.without == Some(Safeguard::OneController);
        if seen.is_deleting() || (world.api.machines[seen.name()].is_detached() && !takes_it_back) {
            return;
        }
        world.judge_reapplied(seen);
        world.patch(Who::Capi, seen, |machine| {
            machine.owner = seen.owner.clone();
            if seen.has_our_finalizer() && !machine.is_deleting() {
                set_finalizer(machine, keys::FINALIZER, true);
            }
        });
    })
}
