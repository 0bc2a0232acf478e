//! The policies in the store, of both kinds, and the pools that they govern.

use std::sync::Arc;

use super::Store;
use crate::view::{Cluster, Governing, Policy, Pool};

impl Store {
    pub fn all_policies(&self) -> impl Iterator<Item = &Arc<Policy>> {
        self.policies.all().chain(self.policies_in(""))
    }

    /// The empty namespace has the FleetRefreshPolicies.
    pub fn policies_in(&self, namespace: &str) -> impl Iterator<Item = &Arc<Policy>> + use<'_> {
        self.policies.in_namespace(namespace).chain(self.fleet_policies.in_namespace(namespace).map(|it| &it.policy))
    }

    /// Those of both kinds that may govern a pool of the namespace.
    pub fn policies_for(&self, namespace: &str) -> impl Iterator<Item = &Arc<Policy>> + use<'_> {
        self.policies.in_namespace(namespace).chain(self.policies_in(""))
    }

    /// A pool whose Cluster is missing has no policy.
    pub fn governing(&self, pool: Pool) -> Governing<'_> {
        let policies = self.policies_for(&pool.meta().namespace);
        self.cluster_of(pool).map(|cluster| Governing::of(policies, cluster, pool)).unwrap_or_default()
    }

    pub fn cluster_of(&self, pool: Pool) -> Option<&Arc<Cluster>> {
        self.clusters.get(&pool.meta().namespace, pool.cluster())
    }

    /// The pools that the policies of this namespace may govern: for the empty one, all.
    pub fn pools_under(&self, namespace: &str) -> Vec<Pool<'_>> {
        if namespace.is_empty() { self.pools().collect() } else { self.pools_in(namespace).collect() }
    }
}
