//! The pools in the store, of all four kinds.

use super::Store;
use crate::api::pool::PoolKind;
use crate::view::Pool;

impl Store {
    pub fn pool(&self, namespace: &str, key: &str) -> Option<Pool<'_>> {
        let (kind, name) = PoolKind::of(key);
        match kind {
            PoolKind::MachineDeployment => self.deployments.get(namespace, name).map(Pool::MachineDeployment),
            PoolKind::MachineSet => self.sets.children(namespace, key).next().map(Pool::MachineSet),
            PoolKind::KubeadmControlPlane => self.control_planes.get(namespace, name).map(Pool::ControlPlane),
            PoolKind::MachinePool => self.machine_pools.get(namespace, name).map(Pool::MachinePool),
        }
    }

    pub fn pools(&self) -> impl Iterator<Item = Pool<'_>> {
        (self.deployments.all().map(Pool::MachineDeployment))
            .chain(self.sets.all().filter(|set| set.is_stand_alone()).map(Pool::MachineSet))
            .chain(self.control_planes.all().map(Pool::ControlPlane))
            .chain(self.machine_pools.all().map(Pool::MachinePool))
    }

    pub fn pools_in(&self, namespace: &str) -> impl Iterator<Item = Pool<'_>> + use<'_> {
        (self.deployments.in_namespace(namespace).map(Pool::MachineDeployment))
            .chain(self.stand_alone_sets(namespace))
            .chain(self.control_planes.in_namespace(namespace).map(Pool::ControlPlane))
            .chain(self.machine_pools.in_namespace(namespace).map(Pool::MachinePool))
    }

    pub fn pools_of<'a>(&'a self, namespace: &str, cluster: &'a str) -> impl Iterator<Item = Pool<'a>> + use<'a> {
        (self.deployments.children(namespace, cluster).map(Pool::MachineDeployment))
            .chain(self.stand_alone_sets(namespace).filter(move |set| set.cluster() == cluster))
            .chain(self.control_planes.children(namespace, cluster).map(Pool::ControlPlane))
            .chain(self.machine_pools.children(namespace, cluster).map(Pool::MachinePool))
    }

    fn stand_alone_sets(&self, namespace: &str) -> impl Iterator<Item = Pool<'_>> + use<'_> {
        self.sets.children_by_prefix(namespace, PoolKind::MachineSet.key("")).map(Pool::MachineSet)
    }
}
