//! What the planner and the budgets read from the store. The cost follows the size of one
//! Cluster, never that of the fleet.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::Store;
use super::budgets::{InFlight, Usage};
use crate::api::condition::Truth;
use crate::api::reason::Reason;
use crate::api::refresh::Trigger;
use crate::plan::{Census, CheckLoad, Scope, Snapshot, Subject, in_flight, is_new_to, oldest_baseline};
use crate::view::{HealthCheck, Kind, Machine, MachineRefresh, View};

impl Store {
    pub fn snapshot(&self, subject: &Subject) -> Snapshot {
        let namespace = subject.namespace.as_str();
        let records = by_name(self.record_index.unsettled(subject));
        let mut snapshot = Snapshot { subject: subject.clone(), records, ..Snapshot::default() };
        match &subject.scope {
            Scope::Pool(pool) => {
                snapshot.pool_refresh = self.pool_refreshes.get(namespace, &subject.pool_refresh_name()).cloned();
                snapshot.sets = by_name(self.sets.children(namespace, pool));
                self.pool(namespace, pool).inspect(|pool| snapshot.absorb(pool.to_object()));
                snapshot.machines = by_name(self.machines.children(namespace, pool));
                let unreadable = self.record_index.unassigned(namespace).filter(|record| record.ledger_fault.is_some());
                snapshot.records.extend(by_name(unreadable.filter(|r| snapshot.machines.contains_key(r.machine()))));
                snapshot.policies = self.policies_for(namespace).cloned().collect();
            }
            Scope::Machine(name) => snapshot.machines = by_name(self.machines.get(namespace, name)),
            Scope::Policies => return snapshot,
        }
        let requests = snapshot.machines.keys().filter_map(|name| self.remediations.get(namespace, name));
        snapshot.remediations = by_name(requests.filter(|request| !request.meta.deleting));
        self.record_index.add_settled(&mut snapshot);
        let is_taken =
            |name: &&String| self.records.get(namespace, name).is_some_and(|record| record.machine() != *name);
        snapshot.names_taken = snapshot.machines.keys().filter(is_taken).cloned().collect();
        let deleted = self.deleted_records.range((namespace.to_owned(), String::new())..);
        snapshot.deleted_records = (deleted.take_while(|((its, _), _)| its == namespace))
            .filter(|((_, machine), _)| snapshot.machines.contains_key(machine))
            .map(|((_, machine), record)| (machine.clone(), record.clone()))
            .collect();

        let cluster = snapshot.cluster_name().unwrap_or_default().to_owned();
        snapshot.cluster = self.clusters.get(namespace, &cluster).cloned();
        if !snapshot.remediations.is_empty() {
            let asking_us = self.health_checks.children(namespace, &cluster).filter(|check| check.asks_us);
            snapshot.health_checks = asking_us.map(|check| self.load_of(check)).collect();
        }
        if !snapshot.remediations.is_empty() || snapshot.records.values().any(|record| record.is_open()) {
            snapshot.neighbours = self.census_without(subject, &cluster);
        }
        snapshot
    }

    /// A live read may bring Machines that the cache lacked. And passes over other pools run meanwhile, which may have
    /// begun to remove Nodes that this one counts on.
    pub fn complete_live_read(&self, snapshot: &mut Snapshot) {
        self.record_index.add_settled(snapshot);
        let census = self.census_without(&snapshot.subject, snapshot.cluster_name().unwrap_or_default());
        snapshot.neighbours.leaving.extend(census.leaving);
    }

    /// Why a repair stands still, if only a person can change that.
    pub fn stop_of_repair(&self, record: &MachineRefresh) -> Option<Reason> {
        let machine = self.machines.get(&record.meta.namespace, record.machine()).filter(|it| !it.is_deleting())?;
        let is_sick = machine.is_sick() || record.status.trigger == Some(Trigger::HealthCheck);
        Reason::named(record.status.waiting_on.as_ref()?).filter(|reason| is_sick && reason.waits_for_a_person())
    }

    /// The Machines that a health check asks for, and whose refresh was cancelled, has failed, or was deleted.
    pub fn abandoned_repairs(&self) -> impl Iterator<Item = &Arc<Machine>> {
        let asked_for = self.remediations.all().filter_map(|it| self.machines.get(&it.meta.namespace, &it.meta.name));
        asked_for.filter(|machine| {
            let siblings = self.records.children(&machine.meta.namespace, machine.pool().unwrap_or_default());
            let own = Vec::from_iter(siblings.filter(|record| record.machine() == machine.name()));
            let is_given_up = (machine.dismissed.is_some() || !own.is_empty()) && !own.iter().any(|it| it.is_open());
            is_given_up && !machine.is_deleting() && machine.health_check != Truth::True && !machine.is_handed_back
        })
    }

    /// Of a MachineDeployment or a Machine.
    pub(super) fn version_of(&self, kind: Kind, namespace: &str, name: &str) -> Option<u64> {
        match kind {
            Kind::Machine => self.machines.get(namespace, name).map(|machine| machine.meta.version),
            _ => self.deployments.get(namespace, name).map(|pool| pool.meta.version),
        }
    }

    pub(super) fn in_flight(&self) -> impl Iterator<Item = (&Subject, Usage)> {
        self.busy().iter().filter_map(|pool| Some((pool, self.usage(pool)?)))
    }

    pub(super) fn usage(&self, subject: &Subject) -> Option<Usage> {
        let Subject { namespace, scope: Scope::Pool(name) } = subject else { return None };
        let pool = self.pool(namespace, name)?;
        let flagged = in_flight(pool, self.machines.children(namespace, name), self.record_index.unsettled(subject));
        // Nothing moves in a Cluster that is paused or out of contact, and no timeout runs.
        let runs =
            self.clusters.get(namespace, pool.cluster()).is_some_and(|cluster| cluster.running_since().is_some());
        let machines = Vec::from_iter(flagged.into_iter().map(|(name, stands_still_at)| InFlight {
            zone: self.machines.get(namespace, name).and_then(|machine| machine.zone.clone()),
            stands_still_at: if runs { stands_still_at } else { Timestamp::MIN },
        }));
        (!machines.is_empty()).then(|| Usage { cluster: pool.cluster().to_owned(), machines })
    }

    pub(super) fn census_without(&self, subject: &Subject, cluster: &str) -> Census {
        let mut census = Census::default();
        let pools = self.pools_of(&subject.namespace, cluster).map(|pool| (pool, pool.key()));
        for (pool, key) in pools.filter(|(_, key)| Some(key.as_str()) != subject.pool_key()) {
            let machines = self.machines.children(&subject.namespace, &key);
            census.count(pool, machines, |name| self.has_request(&subject.namespace, name));
        }
        census
    }

    fn has_request(&self, namespace: &str, machine: &str) -> bool {
        self.remediations.get(namespace, machine).is_some_and(|request| !request.meta.deleting)
    }

    fn load_of(&self, check: &Arc<HealthCheck>) -> CheckLoad {
        let namespace = &check.meta.namespace;
        let is_booting_spare = |name: &str| {
            let machine = self.machines.get(namespace, name).filter(|machine| machine.health_check != Truth::True);
            machine.and_then(|machine| Some((machine, machine.pool()?))).is_some_and(|(machine, pool)| {
                // Once its attempt has failed or has no way back, nothing of ours gives up on a spare, so the check has to.
                let goes_on = |it: &&Arc<Machine>| {
                    !it.is_deleting() && it.readable_attempt().is_some_and(|it| it.target.dropped.is_none())
                };
                let baseline = || oldest_baseline(self.machines.children(namespace, pool).filter(goes_on));
                self.deployments.get(namespace, pool).is_some_and(|pool| pool.has_spare(name))
                    || (machine.node.is_none() && is_new_to(baseline(), machine))
            })
        };
        let explained = check
            .targets
            .iter()
            .filter(|name| self.remediations.get(namespace, name).is_some() || is_booting_spare(name));
        // A check counts no Machine as healthy that is being deleted, but leaves its condition as it was.
        let targets = check.targets.iter().filter_map(|name| self.machines.get(namespace, name));
        let passing = targets.filter(|it| it.health_check == Truth::True && !it.is_deleting()).count();
        CheckLoad { explained: explained.count(), passing, check: check.clone() }
    }
}

fn by_name<'a, V: View>(views: impl IntoIterator<Item = &'a Arc<V>>) -> BTreeMap<String, Arc<V>> {
    views.into_iter().map(|view| (view.meta().name.clone(), view.clone())).collect()
}
