//! What the planner and the budgets read from the store. The cost follows the size of one
//! Cluster, never that of the fleet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Store;
use super::budgets::Usage;
use crate::api::condition::Truth;
use crate::api::marks::Retirement;
use crate::plan::{Census, CheckLoad, Scope, Snapshot, Subject};
use crate::view::{Cluster, HealthCheck, MachineDeployment, Policy, View};

impl Store {
    pub fn snapshot(&self, subject: &Subject) -> Snapshot {
        let namespace = subject.namespace.as_str();
        let mut snapshot = Snapshot { subject: subject.clone(), ..Snapshot::default() };
        match &subject.scope {
            Scope::Pool(pool) => {
                snapshot.deployment = self.deployments.get(namespace, pool).cloned();
                snapshot.pool_refresh = self.pool_refreshes.get(namespace, pool).cloned();
                snapshot.sets = by_name(self.sets.children(namespace, pool));
                snapshot.machines = by_name(self.machines.children(namespace, pool));
                snapshot.records = by_name(self.records.children(namespace, pool));
                let unreadable = self.records.children(namespace, "").filter(|record| record.ledger_fault.is_some());
                snapshot.records.extend(by_name(unreadable.filter(|r| snapshot.machines.contains_key(r.machine()))));
                snapshot.policies = self.policies.in_namespace(namespace).cloned().collect();
            }
            Scope::Machine(name) => {
                snapshot.machines = by_name(self.machines.get(namespace, name));
                snapshot.records = by_name(self.records.children(namespace, "").filter(|r| r.machine() == name));
            }
            Scope::Policies => return snapshot,
        }
        let is_taken =
            |name: &&String| self.records.get(namespace, name).is_some_and(|record| record.machine() != *name);
        snapshot.names_taken = snapshot.machines.keys().filter(is_taken).cloned().collect();
        let deleted = self.deleted_records.range((namespace.to_owned(), String::new())..);
        snapshot.deleted_records = (deleted.take_while(|((its, _), _)| its == namespace))
            .filter(|((_, machine), _)| snapshot.machines.contains_key(machine))
            .map(|((_, machine), record)| (machine.clone(), record.clone()))
            .collect();
        let has_request = |name: &&String| self.remediations.get(namespace, name).is_some_and(|r| !r.meta.deleting);
        snapshot.remediations = snapshot.machines.keys().filter(has_request).cloned().collect();

        let cluster = snapshot.cluster_name().unwrap_or_default().to_owned();
        snapshot.cluster = self.clusters.get(namespace, &cluster).cloned();
        if !snapshot.remediations.is_empty() {
            let asking_us = self.health_checks.children(namespace, &cluster).filter(|check| check.asks_us);
            snapshot.health_checks = asking_us.map(|check| self.load_of(check)).collect();
        }
        if snapshot.records.values().any(|record| record.is_open()) {
            snapshot.neighbours = self.census_without(subject, &cluster);
        }
        snapshot
    }

    pub fn policies_and_pools(&self, namespace: &str) -> (Vec<Arc<Policy>>, Vec<(&Cluster, &MachineDeployment)>) {
        let pools = (self.deployments.in_namespace(namespace))
            .filter_map(|pool| Some((self.clusters.get(namespace, &pool.cluster)?.as_ref(), pool.as_ref())));
        (self.policies.in_namespace(namespace).cloned().collect(), pools.collect())
    }

    pub(super) fn pool_version(&self, pool: &Subject) -> Option<u64> {
        self.deployments.get(&pool.namespace, pool.name()).map(|pool| pool.meta.version)
    }

    pub(super) fn in_flight(&self) -> impl Iterator<Item = (&Subject, Usage)> {
        self.busy.iter().filter_map(|pool| Some((pool, self.usage(pool)?)))
    }

    /// A refresh is in flight from its claim until the Machine that it deletes is gone.
    pub(super) fn usage(&self, subject: &Subject) -> Option<Usage> {
        let Subject { namespace, scope: Scope::Pool(name) } = subject else { return None };
        let pool = self.deployments.get(namespace, name)?;
        let targets = pool.readable_claim().into_iter().flat_map(|claim| &claim.targets);
        let mut flagged: BTreeSet<&str> = targets.map(|target| target.machine.as_str()).collect();
        flagged.extend(self.machines.children(namespace, name).filter_map(
            |machine| match machine.retirement.as_ref()? {
                Retirement::ReplacedBy(_) => Some(machine.name()),
                Retirement::SpareFor(flagged) => Some(flagged.as_str()),
            },
        ));
        let zone = |name: &&str| self.machines.get(namespace, name).and_then(|machine| machine.zone.clone());
        (!flagged.is_empty())
            .then(|| Usage { cluster: pool.cluster.clone(), zones: flagged.iter().map(zone).collect() })
    }

    pub(super) fn census_without(&self, subject: &Subject, cluster: &str) -> Census {
        let mut census = Census::default();
        for pool in
            self.deployments.children(&subject.namespace, cluster).filter(|pool| pool.meta.name != subject.name())
        {
            census.count(pool, self.machines.children(&subject.namespace, &pool.meta.name));
        }
        census
    }

    fn load_of(&self, check: &Arc<HealthCheck>) -> CheckLoad {
        let namespace = &check.meta.namespace;
        let is_booting_spare = |name: &str| {
            let machine = self.machines.get(namespace, name).filter(|machine| machine.health_check != Truth::True);
            let pool = machine.and_then(|machine| self.deployments.get(namespace, machine.pool()?));
            pool.is_some_and(|pool| pool.has_spare(name))
        };
        let explained = check
            .targets
            .iter()
            .filter(|name| self.remediations.get(namespace, name).is_some() || is_booting_spare(name));
        let passes = |name: &&String| self.machines.get(namespace, name).is_some_and(|m| m.health_check == Truth::True);
        let passing = check.targets.iter().filter(passes).count();
        CheckLoad { explained: explained.count(), passing, check: check.clone() }
    }
}

fn by_name<'a, V: View>(views: impl IntoIterator<Item = &'a Arc<V>>) -> BTreeMap<String, Arc<V>> {
    views.into_iter().map(|view| (view.meta().name.clone(), view.clone())).collect()
}
