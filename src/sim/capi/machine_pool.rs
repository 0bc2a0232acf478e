//! A MachinePool and its provider's group, as one controller. The group refills once a VM is gone, and chooses for
//! itself which VM a scale-down takes.

use std::sync::Arc;

use super::{Write, on, patch};
use crate::api::marks::SetBy;
use crate::sim::{Who, World};
use crate::view::{Kind, MachinePool, Owner, Pool};

impl World {
    pub(super) fn reconcile_machine_pool(&mut self, pool: &Arc<MachinePool>) -> Vec<Write> {
        if pool.pause != SetBy::Nobody || self.capi.cache.is_paused(&pool.cluster) {
            return Vec::new();
        }
        let key = Pool::MachinePool(pool).key();
        let machines = Vec::from_iter(self.capi.cache.machines_of(&key).cloned());
        let wanted = if pool.meta.deleting { 0 } else { pool.replicas as usize };
        let staying = Vec::from_iter(machines.iter().filter(|it| !it.is_deleting()).cloned());
        let sick = staying.iter().find(|it| self.is_stock && self.api.remediations.contains_key(it.name())).cloned();
        let write = if pool.meta.deleting && machines.is_empty() {
            on(pool, move |world, pool| {
                world.remove::<MachinePool>(Who::Capi, &pool.meta.name);
                world.collect_garbage_of(&key);
            })
        } else if let Some(machine) = if staying.len() > wanted { self.pick(&staying) } else { sick } {
            let name = pool.meta.name.clone();
            on(&machine, move |world, machine| {
                patch(machine, |it| it.meta.deleting = true)(world);
                world.await_machine(Kind::MachinePool, &name, machine.name());
            })
        } else if machines.len() < wanted && !self.providers[&key].blocked {
            on(pool, move |world, pool| {
                let machine = world.new_machine(Owner::MachinePool { pool: key });
                world.create(Who::Capi, machine.clone());
                world.await_machine(Kind::MachinePool, &pool.meta.name, machine.name());
            })
        } else {
            return Vec::new();
        };
        vec![write]
    }
}
