//! Which subjects need a new decision when an object changes.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Store;
use crate::plan::{Scope, Subject};
use crate::view::{Cluster, Machine, MachineRefresh, Meta, Object};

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

    /// Adds the subjects that depend on `object`. `other` is the same object on the other side of the change, if any.
    pub(super) fn add_affected(&self, object: &Object, other: Option<&Object>, subjects: &mut BTreeSet<Subject>) {
        let Meta { namespace, name, .. } = object.meta();
        let subject_of_machine = |name: &str| Some(subject_of(self.machines.get(namespace, name)?));
        match (object, other) {
            // A Cluster's status changes with every Machine, mostly in ways that we do not read.
            (Object::Cluster(cluster), Some(Object::Cluster(other))) if state(cluster) == state(other) => {}
            (Object::Cluster(_), _) => {
                self.add_cluster(namespace, name, subjects);
                self.add_policies(namespace, subjects);
                // A record may have outlived its pool.
                subjects.extend(subjects_in(name, self.records.in_namespace(namespace)));
            }
            (Object::MachineDeployment(pool), _) => {
                let other = if let Some(Object::MachineDeployment(other)) = other { Some(other) } else { None };
                subjects.insert(Subject::pool(namespace, name));
                if other.is_none_or(|other| other.labels != pool.labels) {
                    self.add_policies(namespace, subjects);
                }
                // The Cluster's budget may be a share of its replicas, and its count of Machines leaves out the spares.
                let claim_changed = other.is_some_and(|other| {
                    other.claim.is_some() != pool.claim.is_some() || !other.replacing().eq(pool.replacing())
                });
                if claim_changed || other.is_none_or(|other| other.replicas != pool.replicas) {
                    self.add_cluster(namespace, &pool.cluster, subjects);
                }
            }
            (Object::MachineSet(set), _) => subjects.extend(set.pool.iter().map(|pool| Subject::pool(namespace, pool))),
            (Object::Machine(machine), _) => {
                subjects.insert(subject_of(machine));
                if !matches!(other, Some(Object::Machine(other)) if health(other) == health(machine)) {
                    self.add_cluster(namespace, &machine.cluster, subjects);
                }
            }
            (Object::HealthCheck(check), _) if check.asks_us => self.add_cluster(namespace, &check.cluster, subjects),
            (Object::HealthCheck(_), _) => {}
            (Object::Remediation(_), _) => {
                if let Some(machine) = self.machines.get(namespace, name) {
                    subjects.insert(subject_of(machine));
                    self.add_cluster(namespace, &machine.cluster, subjects);
                } else {
                    // The request has outlasted its Machine, and so may a check's count of both.
                    let checks = self.health_checks.in_namespace(namespace).filter(|check| check.watches(name));
                    checks.for_each(|check| self.add_cluster(namespace, &check.cluster, subjects));
                }
            }
            (Object::MachineRefresh(record), _) => {
                subjects.insert(subject_of_record(record));
                // A Machine cannot get its record while one about another Machine has its name.
                subjects.extend((name != record.machine()).then(|| subject_of_machine(name)).flatten());
                // Only the ledger names the pool.
                subjects.extend(record.ledger_fault.as_ref().and_then(|_| subject_of_machine(record.machine())));
            }
            (Object::PoolRefresh(_), _) => drop(subjects.insert(Subject::pool(namespace, name))),
            (Object::Policy(_), _) => {
                let pools = self.deployments.in_namespace(namespace);
                subjects.extend(pools.map(|pool| Subject::pool(namespace, &pool.meta.name)));
                self.add_policies(namespace, subjects);
            }
        }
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

/// What decisions read of a Cluster.
fn state(cluster: &Cluster) -> impl PartialEq {
    let Cluster { meta, labels, paused, seen_paused, contact } = cluster;
    (&meta.uid, meta.deleting, labels, paused, seen_paused, contact)
}

/// What the other pools of its Cluster read of a Machine.
fn health(machine: &Machine) -> impl PartialEq {
    let is_leaving = machine.readable_attempt().map(|attempt| attempt.target.dropped.is_none());
    (machine.is_deleting(), is_leaving, machine.node.is_some(), machine.is_sick(), machine.health_check, &machine.zone)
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
