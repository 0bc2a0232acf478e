//! Which subjects need a new decision when an object changes.

use std::collections::BTreeSet;
use std::sync::Arc;

use strum::IntoEnumIterator;

use super::Store;
use crate::api::pool::PoolKind;
use crate::plan::{Scope, Subject};
use crate::view::{Cluster, Machine, MachineRefresh, Meta, Object, Pool};

impl Store {
    pub fn subjects(&self) -> BTreeSet<Subject> {
        let pools = self.pools().map(Subject::of);
        let policies = self.all_policies().map(|policy| policies_of(&policy.meta.namespace));
        let mut subjects: BTreeSet<Subject> = pools.chain(policies).collect();
        // One by one: `collect` would first gather a subject for each of 10,000 Machines.
        subjects.extend(self.machines.all().map(|machine| Subject::of_machine(machine)));
        subjects.extend(self.record_index.subjects().cloned());
        subjects
    }

    /// Adds the subjects that depend on `object`. `other` is the same object on the other side of the change, if any.
    pub(super) fn add_affected(&self, object: &Object, other: Option<&Object>, subjects: &mut BTreeSet<Subject>) {
        let Meta { namespace, name, .. } = object.meta();
        let subject_of_machine = |name: &str| Some(Subject::of_machine(self.machines.get(namespace, name)?));
        match (object, other) {
            // A Cluster's status changes with every Machine, mostly in ways that we do not read.
            (Object::Cluster(cluster), Some(Object::Cluster(other))) if state(cluster) == state(other) => {}
            (Object::Cluster(_), _) => {
                self.add_cluster(namespace, name, subjects);
                self.add_policies(namespace, subjects);
                // These kinds may not be watched, and then only their Machines tell of the pool.
                for kind in [PoolKind::KubeadmControlPlane, PoolKind::MachinePool] {
                    let machines = self.machines.children_by_prefix(namespace, kind.key(""));
                    subjects.extend(machines.filter(|it| it.cluster == *name).map(|it| Subject::of_machine(it)));
                }
                // A record may have outlived its pool.
                subjects.extend(subjects_in(name, self.records.in_namespace(namespace)));
            }
            (Object::MachineSet(set), _) if !set.is_stand_alone() => {
                subjects.insert(Subject::pool(namespace, &set.pool));
            }
            (
                Object::MachineDeployment(_) | Object::MachineSet(_) | Object::ControlPlane(_) | Object::MachinePool(_),
                _,
            ) => {
                Pool::of(object).inspect(|pool| self.add_pool(*pool, other.and_then(Pool::of), subjects));
            }
            (Object::Machine(machine), _) => {
                subjects.insert(Subject::of_machine(machine));
                // A record that found no Machine may have this one's name, and so be the only one that it can get.
                if !matches!(other, Some(Object::Machine(other)) if other.pool() == machine.pool()) {
                    let alone = Subject { namespace: namespace.clone(), scope: Scope::Machine(name.clone()) };
                    subjects.extend(Some(alone).filter(|it| self.record_index.has_any(it)));
                }
                if !matches!(other, Some(Object::Machine(other)) if health(other) == health(machine)) {
                    self.add_cluster(namespace, &machine.cluster, subjects);
                }
            }
            (Object::HealthCheck(check), _) if check.asks_us => self.add_cluster(namespace, &check.cluster, subjects),
            (Object::HealthCheck(_), _) => {}
            (Object::Remediation(_), _) => {
                if let Some(machine) = self.machines.get(namespace, name) {
                    subjects.insert(Subject::of_machine(machine));
                    self.add_cluster(namespace, &machine.cluster, subjects);
                } else {
                    // The request has outlasted its Machine, and so may a check's count of both.
                    let checks = self.health_checks.in_namespace(namespace).filter(|check| check.watches(name));
                    checks.for_each(|check| self.add_cluster(namespace, &check.cluster, subjects));
                }
            }
            (Object::MachineRefresh(record), _) => {
                subjects.insert(Subject::of_record(record));
                // A Machine cannot get its record while one about another Machine has its name.
                subjects.extend((name != record.machine()).then(|| subject_of_machine(name)).flatten());
                // Only the ledger names the pool.
                subjects.extend(record.ledger_fault.as_ref().and_then(|_| subject_of_machine(record.machine())));
            }
            (Object::PoolRefresh(_), _) => {
                let pool_name = |kind: PoolKind| Some(kind.key(name.strip_suffix(&kind.pool_refresh_name(""))?));
                subjects.extend(PoolKind::iter().filter_map(pool_name).map(|key| Subject::pool(namespace, &key)));
            }
            (Object::Policy(_) | Object::FleetPolicy(_), _) => {
                // A FleetRefreshPolicy's status changes with every new pool, which must not wake all the others.
                if other.is_none_or(|other| terms(other) != terms(object)) {
                    subjects.extend(self.pools_under(namespace).into_iter().map(Subject::of));
                }
                self.add_policies(namespace, subjects);
            }
        }
    }

    fn add_pool(&self, pool: Pool, other: Option<Pool>, subjects: &mut BTreeSet<Subject>) {
        let namespace = &pool.meta().namespace;
        subjects.insert(Subject::of(pool));
        if other.is_none_or(|other| other.labels() != pool.labels()) {
            self.add_policies(namespace, subjects);
        }
        // The Cluster's budget may be a share of its replicas, and its count of Machines leaves out the spares.
        let claim_changed = matches!((pool, other), (Pool::MachineDeployment(pool), Some(Pool::MachineDeployment(other)))
            if other.claim.is_some() != pool.claim.is_some() || !other.replacing().eq(pool.replacing()));
        if claim_changed || other.is_none_or(|other| other.replicas() != pool.replicas()) {
            self.add_cluster(namespace, pool.cluster(), subjects);
        }
    }

    fn add_cluster(&self, namespace: &str, cluster: &str, subjects: &mut BTreeSet<Subject>) {
        subjects.extend(self.pools_of(namespace, cluster).map(Subject::of));
        // A control plane that is not watched still has its health checks' requests handed back.
        let asked_for =
            self.remediations.in_namespace(namespace).filter_map(|it| self.machines.get(namespace, &it.meta.name));
        subjects.extend(
            asked_for.filter(|it| it.cluster == cluster && it.is_in_control_plane()).map(|it| Subject::of_machine(it)),
        );
        let kept = self.machines.children(namespace, "").filter(|it| it.has_keep_hook && it.cluster == cluster);
        subjects.extend(kept.map(|it| Subject::of_machine(it)));
        // Of the other Machines outside the pools, only one with a record has anything to decide.
        subjects.extend(subjects_in(cluster, self.record_index.unassigned(namespace)));
    }

    fn add_policies(&self, namespace: &str, subjects: &mut BTreeSet<Subject>) {
        let with_policies = [namespace, ""].into_iter().filter(|it| self.policies_in(it).next().is_some());
        subjects.extend(with_policies.map(policies_of));
    }
}

/// What decisions read of a Cluster.
fn state(cluster: &Cluster) -> impl PartialEq {
    let Cluster { meta, labels, paused, gates, seen_paused, contact, control_plane, topology_version } = cluster;
    (&meta.uid, meta.deleting, labels, paused, gates, seen_paused, contact, control_plane, topology_version)
}

/// What decisions read of a policy.
fn terms(policy: &Object) -> impl PartialEq {
    match policy {
        Object::Policy(policy) => Some(policy.terms()),
        Object::FleetPolicy(fleet) => Some(fleet.policy.terms()),
        _ => None,
    }
}

/// What the other pools of its Cluster read of a Machine.
fn health(machine: &Machine) -> impl PartialEq {
    let is_leaving = machine.readable_attempt().map(|attempt| attempt.target.dropped.is_none());
    let deletion = (machine.is_deleting(), machine.is_guarded());
    (deletion, is_leaving, machine.node.is_some(), machine.is_sick(), machine.health_check, &machine.zone)
}

fn policies_of(namespace: &str) -> Subject {
    Subject { namespace: namespace.to_owned(), scope: Scope::Policies }
}

/// A record that has not found its Machine may belong to any Cluster.
fn subjects_in<'a>(
    cluster: &str,
    records: impl Iterator<Item = &'a Arc<MachineRefresh>>,
) -> impl Iterator<Item = Subject> {
    records
        .filter(move |record| record.cluster().is_none_or(|its| its == cluster))
        .map(|record| Subject::of_record(record))
}
