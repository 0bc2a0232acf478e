//! A pool of any kind, in the shape of a MachineDeployment whose name is the pool's [key](crate::api::pool). So users
//! and the judge need one rule for what all kinds have: replicas, a template, a pause and a request.

use std::sync::Arc;

use super::{Who, World};
use crate::api::marks::SetBy;
use crate::api::pool::PoolKind;
use crate::view::{ControlPlane, Machine, MachineDeployment, MachinePool, MachineSet, Meta, Object, Pool, PoolRefresh};

pub fn name_of(pool: &str) -> &str {
    PoolKind::of(pool).1
}

pub fn cluster_of(pool: &str) -> &str {
    &name_of(pool)[..1]
}

pub fn pool_refresh_of(pool: &str) -> String {
    PoolKind::of(pool).0.pool_refresh_name(name_of(pool))
}

pub fn as_pool(object: &Object) -> Option<Arc<MachineDeployment>> {
    let pool = match Pool::of(object)? {
        Pool::MachineDeployment(it) => return Some(it.clone()),
        pool => pool,
    };
    Some(Arc::new(MachineDeployment {
        meta: Meta { name: pool.key(), ..pool.meta().clone() },
        cluster: pool.cluster().to_owned(),
        replicas: pool.replicas(),
        template: pool.template().to_owned(),
        // Only a control plane replaces its Machines for a new template.
        on_delete: pool.kind() != PoolKind::KubeadmControlPlane,
        // A pause of ours on a MachineSet is judged as that of any other set.
        pause: if pool.pause() == SetBy::Others { SetBy::Others } else { SetBy::Nobody },
        request: pool.request().map(str::to_owned),
        autoscaled: pool.is_autoscaled(),
        refreshing: pool.refreshing().cloned().map(Box::new),
        ..MachineDeployment::default()
    }))
}

impl World {
    /// Also for a Machine that is kept, and has left it.
    pub fn pool_of(&self, machine: &Machine) -> String {
        self.kind.key(machine.name().split('-').next().unwrap())
    }

    pub fn edit_pool(&mut self, who: Who, key: &str, edit: impl FnOnce(&mut MachineDeployment)) {
        let Some(old) = self.api.pools.get(key).cloned() else { return };
        let mut new = MachineDeployment::clone(&old);
        edit(&mut new);
        let (kind, name) = PoolKind::of(key);
        let is_same_spec = new.meta.generation == old.meta.generation;
        macro_rules! copy_to {
            ($it:ident) => {
                $it.meta = Meta { name: name.to_owned(), ..new.meta };
                $it.pause = if new.pause == old.pause { $it.pause } else { new.pause };
                ($it.replicas, $it.template) = (new.replicas, new.template);
                ($it.request, $it.refreshing) = (new.request, new.refreshing);
            };
        }
        match kind {
            PoolKind::MachineDeployment => self.edit(who, name, |it| *it = new),
            PoolKind::MachineSet => self.edit(who, name, |it: &mut MachineSet| {
                copy_to!(it);
                (it.revision, it.autoscaled) = (it.template.parse().unwrap(), new.autoscaled);
                it.acknowledged &= is_same_spec;
            }),
            PoolKind::KubeadmControlPlane => self.edit(who, name, |it: &mut ControlPlane| {
                copy_to!(it);
                it.acknowledged &= is_same_spec;
            }),
            PoolKind::MachinePool => self.edit(who, name, |it: &mut MachinePool| {
                copy_to!(it);
            }),
        }
    }

    /// For a pool that is gone: the garbage collector takes its PoolRefresh, and the Machines that we have detached.
    /// Those of a stand-alone set belong to the Cluster.
    pub fn collect_garbage_of(&mut self, pool: &str) {
        self.remove::<PoolRefresh>(Who::Capi, &pool_refresh_of(pool));
        for machine in Vec::from_iter(self.api.machines_of(pool).filter(|_| self.kind != PoolKind::MachineSet).cloned())
        {
            self.delete::<Machine>(Who::Kube, machine.name());
        }
    }
}
