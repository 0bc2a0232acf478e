//! Whose decision a change to an object bears on.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Store;
use crate::plan::{Scope, Subject};
use crate::view::{
    Cluster, HealthCheck, Machine, MachineDeployment, MachineRefresh, MachineSet, Meta, Policy, PoolRefresh,
    Remediation,
};

pub trait Concerns {
    /// Adds the subjects to decide again. `other` is the same object before or after the change.
    fn concerns(&self, other: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>);

    fn was_removed(self: Arc<Self>, _: &mut Store) {}
}

impl Store {
    pub fn subjects(&self) -> BTreeSet<Subject> {
        let pools = self.deployments.all().map(|pool| Subject::pool(&pool.meta.namespace, &pool.meta.name));
        let policies = self.policies.all().map(|policy| policies_of(&policy.meta.namespace));
        let mut subjects: BTreeSet<Subject> = pools.chain(policies).collect();
        // One by one: `collect` would first gather a subject for each of 10,000 Machines.
        subjects.extend(self.machines.all().map(|machine| subject_of(machine)));
        subjects.extend(self.records.all().map(|record| subject_of_record(record)));
        subjects
    }

    fn add_cluster(&self, namespace: &str, cluster: &str, subjects: &mut BTreeSet<Subject>) {
        let pools = self.deployments.children(namespace, cluster);
        subjects.extend(pools.map(|pool| Subject::pool(namespace, &pool.meta.name)));
        // Outside the pools, only a Machine with a record has anything to decide.
        subjects.extend(subjects_in(cluster, self.records.children(namespace, "")));
    }

    fn add_policies(&self, namespace: &str, subjects: &mut BTreeSet<Subject>) {
        subjects.extend(self.policies.in_namespace(namespace).next().map(|_| policies_of(namespace)));
    }
}

fn policies_of(namespace: &str) -> Subject {
    Subject { namespace: namespace.to_owned(), scope: Scope::Policies }
}

fn subject(namespace: &str, pool: Option<&str>, machine: &str) -> Subject {
    let scope = pool.map_or_else(|| Scope::Machine(machine.to_owned()), |pool| Scope::Pool(pool.to_owned()));
    Subject { namespace: namespace.to_owned(), scope }
}

fn subject_of(machine: &Machine) -> Subject {
    subject(&machine.meta.namespace, machine.pool(), machine.name())
}

fn subject_of_record(record: &MachineRefresh) -> Subject {
    subject(&record.meta.namespace, record.pool(), record.machine())
}

/// A record that has not found its Machine may belong to any Cluster.
fn subjects_in<'a>(
    cluster: &str,
    records: impl Iterator<Item = &'a Arc<MachineRefresh>>,
) -> impl Iterator<Item = Subject> {
    records
        .filter(move |record| record.cluster().is_none_or(|its| its == cluster))
        .map(|record| subject_of_record(record))
}

impl Concerns for Cluster {
    fn concerns(&self, other: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>) {
        // Its status changes with every Machine, mostly in ways that we do not read.
        let essence = |c: &Self| (c.meta.uid.clone(), c.meta.deleting, c.paused, c.seen_paused, c.contact);
        if other.is_none_or(|other| essence(other) != essence(self) || other.labels != self.labels) {
            let Meta { namespace, name, .. } = &self.meta;
            store.add_cluster(namespace, name, subjects);
            store.add_policies(namespace, subjects);
            // A record may have outlived its pool.
            subjects.extend(subjects_in(name, store.records.in_namespace(namespace)));
        }
    }
}

impl Concerns for MachineDeployment {
    fn concerns(&self, other: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>) {
        subjects.insert(Subject::pool(&self.meta.namespace, &self.meta.name));
        if other.is_none_or(|other| other.labels != self.labels) {
            store.add_policies(&self.meta.namespace, subjects);
        }
        // The Cluster's budget may be a share of its replicas, and its census leaves out the spares.
        let claim_changed = other.is_some_and(|other| {
            other.claim.is_some() != self.claim.is_some() || !other.replacing().eq(self.replacing())
        });
        if claim_changed || other.is_none_or(|other| other.replicas != self.replicas) {
            store.add_cluster(&self.meta.namespace, &self.cluster, subjects);
        }
    }
}

impl Concerns for MachineSet {
    fn concerns(&self, _: Option<&Self>, _: &Store, subjects: &mut BTreeSet<Subject>) {
        subjects.extend(self.pool.iter().map(|pool| Subject::pool(&self.meta.namespace, pool)));
    }
}

impl Concerns for Machine {
    fn concerns(&self, other: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>) {
        subjects.insert(subject_of(self));
        let health = |m: &Self| (!m.is_deleting(), m.node.is_some(), m.is_sick(), m.health_check);
        if other.is_none_or(|other| health(other) != health(self) || other.zone != self.zone) {
            store.add_cluster(&self.meta.namespace, &self.cluster, subjects);
        }
    }

    fn was_removed(self: Arc<Self>, store: &mut Store) {
        store.deleted_records.remove(&(self.meta.namespace.clone(), self.meta.name.clone()));
    }
}

impl Concerns for HealthCheck {
    fn concerns(&self, _: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>) {
        if self.asks_us {
            store.add_cluster(&self.meta.namespace, &self.cluster, subjects);
        }
    }
}

impl Concerns for Remediation {
    fn concerns(&self, _: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>) {
        if let Some(machine) = store.machines.get(&self.meta.namespace, &self.meta.name) {
            subjects.insert(subject_of(machine));
            store.add_cluster(&self.meta.namespace, &machine.cluster, subjects);
        }
    }
}

impl Concerns for MachineRefresh {
    fn concerns(&self, _: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>) {
        subjects.insert(subject_of_record(self));
        let name_taken = Some(self.meta.name.as_str()).filter(|name| *name != self.machine());
        let names = name_taken.into_iter().chain(self.ledger_fault.as_ref().map(|_| self.machine()));
        subjects.extend(names.filter_map(|name| Some(subject_of(store.machines.get(&self.meta.namespace, name)?))));
    }

    fn was_removed(self: Arc<Self>, store: &mut Store) {
        if store.machines.get(&self.meta.namespace, self.machine()).is_some() {
            store.deleted_records.insert((self.meta.namespace.clone(), self.machine().to_owned()), self);
        }
    }
}

impl Concerns for PoolRefresh {
    fn concerns(&self, _: Option<&Self>, _: &Store, subjects: &mut BTreeSet<Subject>) {
        subjects.insert(Subject::pool(&self.meta.namespace, &self.meta.name));
    }
}

impl Concerns for Policy {
    fn concerns(&self, _: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>) {
        let namespace = &self.meta.namespace;
        let pools = store.deployments.in_namespace(namespace).map(Arc::as_ref);
        subjects.extend(pools.map(|pool| Subject::pool(namespace, &pool.meta.name)));
        store.add_policies(namespace, subjects);
    }
}
