//! `controller/live.rs`, one request at a time. Each read sees the server at an instant of its own.

use std::sync::Arc;

use jiff::Timestamp;

use crate::api::refresh::Trigger;
use crate::plan::{Scope, Snapshot};
use crate::sim::objects::{Stored, Table};
use crate::sim::world::World;
use crate::view::{Cluster, Deployment, Machine, Record, Set};

#[derive(Clone)]
pub enum Read {
    Cluster(String),
    Pool(String),
    SetsOf(String),
    MachinesOf(String),
    Machine(String),
    Record(String),
    Remediation(String),
}

pub enum Found {
    Cluster(Option<Arc<Cluster>>),
    Pool(Option<Arc<Deployment>>),
    Sets(Table<Set>),
    Machines(Table<Machine>),
    Machine(Option<Arc<Machine>>),
    Record(String, Option<Arc<Record>>),
    Remediation(String, bool),
}

pub struct LiveRead {
    live: Snapshot,
    due: Vec<Read>,
    is_in_second_round: bool,
    lacked_claim: bool,
}

impl LiveRead {
    pub fn new(cached: &Snapshot) -> Self {
        let mut live = cached.clone();
        let mut due = Vec::new();
        match &cached.subject.scope {
            Scope::Pool(pool) => {
                live.cluster = None;
                due.extend(cached.cluster_name().map(|name| Read::Cluster(name.to_owned())));
                due.extend([Read::Pool, Read::SetsOf, Read::MachinesOf].map(|read| read(pool.clone())));
                let claim = cached.deployment.as_ref().and_then(|pool| pool.readable_claim());
                let targets = claim.iter().flat_map(|claim| &claim.targets);
                let undecided = targets.filter(|t| cached.machines.get(&t.machine).is_none_or(|m| m.is_alive()));
                due.extend(undecided.map(|target| Read::Record(target.record.clone())));
            }
            Scope::Machine(name) => {
                live.machines.clear();
                due.push(Read::Machine(name.clone()));
            }
            Scope::Policies => {}
        }
        Self { live, due, is_in_second_round: false, lacked_claim: false }
    }

    /// The reads to send now. Some follow only when all the first are answered.
    pub fn due(&mut self, cached: &Snapshot, is_idle: bool) -> Vec<Read> {
        if is_idle && self.due.is_empty() && !std::mem::replace(&mut self.is_in_second_round, true) {
            self.due = self.second_round(cached);
            self.lacked_claim = self.live.lacks_claim();
            self.due.extend(self.lacked_claim.then(|| Read::Pool(cached.subject.name().to_owned())));
        }
        std::mem::take(&mut self.due)
    }

    fn second_round(&self, cached: &Snapshot) -> Vec<Read> {
        let live = &self.live;
        if matches!(cached.subject.scope, Scope::Machine(_)) {
            return live.cluster_name().map(|name| Read::Cluster(name.to_owned())).into_iter().collect();
        }
        if live.deployment.as_ref().is_some_and(|pool| pool.claim.is_some()) {
            return Vec::new();
        }
        let is_expected = |record: &Record| record.ledger.as_ref().is_some_and(|ledger| ledger.replacement.is_some());
        (cached.records.values())
            .filter(|record| record.is_open() && !is_expected(record) && !live.machines.contains_key(record.machine()))
            .map(|record| Read::Machine(record.machine().to_owned()))
            .collect()
    }

    pub fn take_in(&mut self, found: Found) {
        let live = &mut self.live;
        match found {
            Found::Cluster(cluster) => live.cluster = cluster,
            Found::Pool(pool) => live.deployment = pool,
            Found::Sets(sets) => live.sets = sets,
            Found::Machines(machines) => live.machines = machines,
            Found::Machine(machine) => live.machines.extend(machine.map(|m| (m.name().to_owned(), m))),
            Found::Record(name, None) => drop(live.records.remove(&name)),
            Found::Record(name, Some(record)) => {
                if record.ledger.as_ref().is_some_and(|ledger| ledger.asks.contains_key(&Trigger::HealthCheck)) {
                    self.due.push(Read::Remediation(record.machine().to_owned()));
                }
                live.records.insert(name, record);
            }
            Found::Remediation(name, true) => drop(live.remediations.insert(name)),
            Found::Remediation(name, false) => drop(live.remediations.remove(&name)),
        }
    }

    pub fn finish(self, now: Timestamp) -> Snapshot {
        let is_torn = self.lacked_claim && !self.live.lacks_claim();
        Snapshot { read_live_at: (!is_torn).then_some(now), ..self.live }
    }
}

impl World {
    pub(super) fn read(&self, read: &Read) -> Found {
        let api = &self.api;
        match read {
            Read::Cluster(name) => Found::Cluster(api.clusters.get(name).cloned()),
            Read::Pool(name) => Found::Pool(api.pools.get(name).cloned()),
            Read::SetsOf(pool) => Found::Sets(table(api.sets_of(pool))),
            Read::MachinesOf(pool) => Found::Machines(table(api.machines_of(pool))),
            Read::Machine(name) => Found::Machine(api.machines.get(name).cloned()),
            Read::Record(name) => Found::Record(name.clone(), api.records.get(name).cloned()),
            Read::Remediation(name) => Found::Remediation(name.clone(), api.remediations.contains_key(name)),
        }
    }
}

fn table<'a, V: Stored>(views: impl Iterator<Item = &'a Arc<V>>) -> Table<V> {
    views.map(|view| (view.meta().name.clone(), view.clone())).collect()
}
