//! The MachineSet controller, after `core/reconcilers/machineset`, with the default order of deletion.

use std::sync::Arc;

use super::{Write, turn};
use crate::api::condition::Truth;
use crate::api::keys;
use crate::api::marks::SetBy;
use crate::sim::objects::named;
use crate::sim::world::{Who, World};
use crate::view::{Kind, Machine, MachineDeployment, MachineSet};

pub fn new_set(pool: &MachineDeployment, revision: u64, replicas: u32) -> MachineSet {
    let name = &pool.meta.name;
    MachineSet {
        meta: named(&format!("{name}-r{revision}")),
        pool: Some(name.clone()),
        revision,
        replicas,
        ..MachineSet::default()
    }
}

impl World {
    pub fn scale_set(&mut self, who: Who, name: &str, replicas: u32) {
        self.edit(who, name, |set: &mut MachineSet| resize(set, replicas));
    }

    pub fn scale_and_mark_set(&mut self, who: Who, name: &str, replicas: u32, surge: Option<jiff::Timestamp>) {
        self.edit(who, name, |set: &mut MachineSet| {
            resize(set, replicas);
            set.surge = surge;
        });
    }

    pub(super) fn reconcile_set(&mut self, set: &Arc<MachineSet>) -> Vec<Write> {
        let cache = &self.capi.cache;
        let Some(pool) = cache.pools.get(set.pool.as_deref().unwrap()).cloned() else { return Vec::new() };
        if set.paused || cache.is_paused(&pool.cluster) {
            return Vec::new();
        }
        let mut machines: Vec<_> = cache.machines_in(&set.meta.name).cloned().collect();
        let (count, wanted) = (machines.len(), if set.meta.deleting { 0 } else { set.replicas as usize });
        if set.meta.deleting && count == 0 {
            return vec![on(set, |world, set| world.finalize_set(set))];
        }

        let held = machines.iter().filter(|machine| self.faults.reapplies_finalizers && machine.has_our_finalizer());
        let mut writes: Vec<Write> = held.map(reapply_finalizer).collect();
        // Under OnDelete the old sets carry `disable-machine-create`.
        let is_old = cache.sets_of(&pool.meta.name).any(|other| other.revision > set.revision);
        if !(pool.on_delete && is_old || self.providers[&pool.meta.name].blocked) {
            for _ in count..wanted {
                let cluster = pool.cluster.clone();
                writes.push(on(set, move |world, set| {
                    let machine = world.create_machine(set, &cluster);
                    world.judge_creation(set, machine.name());
                    world.await_cache((Kind::MachineSet, &set.meta.name), Kind::Machine, machine.meta.version);
                }));
            }
        }
        machines.sort_by_key(|machine| deletion_order(machine));
        for machine in machines.into_iter().take(count.saturating_sub(wanted)).filter(|machine| !machine.is_deleting())
        {
            writes.push(on(set, move |world, set| {
                if world.exists(Kind::Machine, &machine.meta) {
                    world.judge_scale_down(machine.name());
                    let version = world.delete_machine(Who::Capi, machine.name()).unwrap().meta.version;
                    world.await_cache((Kind::MachineSet, &set.meta.name), Kind::Machine, version);
                }
            }));
        }

        let scaling_up = self.signal(count < wanted);
        let is_blocked = count < wanted && (set.creation_blocked || self.providers[&pool.meta.name].fails_preflight);
        if !set.acknowledged || set.scaling_up.status != scaling_up.status || set.creation_blocked != is_blocked {
            writes.push(on(set, move |world, seen| {
                world.edit(Who::Capi, &seen.meta.name, |set: &mut MachineSet| {
                    set.acknowledged = set.meta.generation == seen.meta.generation;
                    set.creation_blocked = is_blocked;
                    turn(&mut set.scaling_up, scaling_up);
                });
            }));
        }
        writes
    }

    fn finalize_set(&mut self, set: &MachineSet) {
        if self.api.machines_in(&set.meta.name).next().is_none() {
            self.remove::<MachineSet>(Who::Capi, &set.meta.name);
        }
    }
}

fn resize(set: &mut MachineSet, replicas: u32) {
    if set.replicas != replicas {
        set.replicas = replicas;
        set.meta.generation += 1;
        set.acknowledged = false;
    }
}

/// The sort is stable, so ties go by name.
fn deletion_order(machine: &Machine) -> (bool, bool, bool) {
    let is_healthy = machine.node.is_some() && !machine.node_ready.is_false() && machine.health_check != Truth::False;
    (!machine.is_deleting(), machine.delete_mark == SetBy::Nobody, is_healthy)
}

/// The set applies a Machine with the finalizers that its cache shows. A deleting one takes no new ones.
fn reapply_finalizer(seen: &Arc<Machine>) -> Write {
    let seen = seen.clone();
    Box::new(move |world| {
        world.edit_machine(Who::Capi, seen.name(), |machine| {
            if machine.meta.uid == seen.meta.uid && !machine.is_deleting() && !machine.has_our_finalizer() {
                machine.finalizers.push(keys::FINALIZER.to_owned());
            }
        });
    })
}

fn on(set: &Arc<MachineSet>, write: impl FnOnce(&mut World, &MachineSet) + 'static) -> Write {
    let set = set.clone();
    Box::new(move |world| {
        if world.exists(Kind::MachineSet, &set.meta) {
            write(world, &set);
        }
    })
}
