//! The objects of one namespace, as the API server or a cache of Cluster API's holds them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::pools::as_pool;
use crate::fleet::Store;
use crate::view::{
    Cluster, ControlPlane, FleetPolicy, HealthCheck, Kind, Machine, MachineDeployment, MachinePool, MachineRefresh,
    MachineSet, Meta, Object, Policy, PoolRefresh, Remediation, View,
};

pub const NAMESPACE: &str = "ns";

pub type Table<V> = BTreeMap<String, Arc<V>>;

/// A kind's place among the objects.
pub trait Stored: View {
    fn table(objects: &Objects) -> &Table<Self>;
    fn meta_mut(&mut self) -> &mut Meta;
}

macro_rules! tables {
    ($($table:ident: $view:ident in $cache:ident,)*) => {
        #[derive(Clone, Default)]
        pub struct Objects {
            $(pub $table: Table<$view>,)*
            /// The pools of every kind, by key. See [`as_pool`].
            pub pools: Table<MachineDeployment>,
        }

        impl Objects {
            pub fn cached(store: &Store) -> Self {
                let mut objects = Self::default();
                $(store.$cache.all().for_each(|view| drop(objects.put(Object::$view(view.clone()))));)*
                objects
            }

            /// Returns what it replaces.
            pub fn put(&mut self, object: Object) -> Option<Object> {
                self.pools.extend(as_pool(&object).map(|pool| (pool.meta.name.clone(), pool)));
                match object {
                    $(Object::$view(view) => self.$table.insert(view.meta.name.clone(), view).map(Object::$view),)*
                }
            }

            pub fn forget(&mut self, object: &Object) {
                as_pool(object).and_then(|pool| self.pools.remove(&pool.meta.name));
                match object { $(Object::$view(view) => drop(self.$table.remove(&view.meta.name)),)* }
            }

            pub fn find(&self, kind: Kind, name: &str) -> Option<Object> {
                match kind { $(Kind::$view => self.$table.get(name).cloned().map(Object::$view),)* }
            }

            pub fn list(&self, kind: Kind) -> Vec<Object> {
                match kind { $(Kind::$view => self.$table.values().cloned().map(Object::$view).collect(),)* }
            }
        }

        $(impl Stored for $view {
            fn table(objects: &Objects) -> &Table<Self> {
                &objects.$table
            }

            fn meta_mut(&mut self) -> &mut Meta {
                &mut self.meta
            }
        })*
    };
}

tables! {
    clusters: Cluster in clusters,
    deployments: MachineDeployment in deployments,
    sets: MachineSet in sets,
    machine_pools: MachinePool in machine_pools,
    control_planes: ControlPlane in control_planes,
    machines: Machine in machines,
    checks: HealthCheck in health_checks,
    records: MachineRefresh in records,
    pool_refreshes: PoolRefresh in pool_refreshes,
    policies: Policy in policies,
    remediations: Remediation in remediations,
    fleet_policies: FleetPolicy in fleet_policies,
}

impl Objects {
    pub fn sets_of<'a>(&'a self, pool: &'a str) -> impl Iterator<Item = &'a Arc<MachineSet>> {
        self.sets.values().filter(move |set| set.pool == pool)
    }

    pub fn machines_of<'a>(&'a self, pool: &'a str) -> impl Iterator<Item = &'a Arc<Machine>> {
        self.machines.values().filter(move |machine| machine.pool() == Some(pool))
    }

    pub fn machines_in<'a>(&'a self, set: &'a str) -> impl Iterator<Item = &'a Arc<Machine>> {
        self.machines.values().filter(move |machine| machine.set() == Some(set))
    }

    pub fn is_paused(&self, cluster: &str) -> bool {
        self.clusters.get(cluster).is_none_or(|cluster| cluster.paused)
    }

    pub fn is_in_contact(&self, cluster: &str) -> bool {
        self.clusters.get(cluster).is_some_and(|cluster| cluster.contact.is_true())
    }
}

pub fn named(name: &str) -> Meta {
    Meta { namespace: NAMESPACE.to_owned(), name: name.to_owned(), generation: 1, ..Meta::default() }
}

/// A pool's templates are numbered, and each has the set with that revision.
pub fn revision(pool: &MachineDeployment) -> u64 {
    pool.template.parse().unwrap()
}

/// Whether workloads can run on it.
pub fn is_ready(machine: &Machine) -> bool {
    !machine.is_deleting() && machine.node_ready.is_true() && machine.available
}

pub fn set_finalizer(machine: &mut Machine, finalizer: &str, on: bool) {
    machine.finalizers.retain(|it| it != finalizer);
    machine.finalizers.extend(on.then(|| finalizer.to_owned()));
}
