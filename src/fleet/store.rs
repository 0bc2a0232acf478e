//! The caches of all kinds, and whose decision each change bears on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::table::{Indexed, Replaced, Table};
use crate::plan::{Scope, Subject};
use crate::view::{Cluster, Deployment, HealthCheck, Kind, Machine, Object, Policy, Receipt, Record, Remediation, Set};

#[derive(Clone, Debug)]
pub enum Change {
    ListBegan(Kind),
    ListEnded(Kind),
    /// From a list or a watch.
    Watched(Object),
    Deleted(Object),
    /// From the reply to a request of ours, with [`Store::lists_of`] its kind when that was sent.
    Replied(Object, u32),
}

#[derive(Default)]
pub struct Store {
    pub clusters: Table<Cluster>,
    pub deployments: Table<Deployment>,
    pub sets: Table<Set>,
    pub machines: Table<Machine>,
    pub health_checks: Table<HealthCheck>,
    pub records: Table<Record>,
    pub receipts: Table<Receipt>,
    pub policies: Table<Policy>,
    pub remediations: Table<Remediation>,
    /// How many lists of each kind have ended.
    lists: BTreeMap<Kind, u32>,
    /// The pools with a claim, or with a Machine that we are retiring.
    pub(super) busy: BTreeSet<Subject>,
}

/// A kind's place in the store, and the subjects that an object of it concerns.
trait Stored: Indexed {
    fn table(store: &mut Store) -> &mut Table<Self>;

    /// `other` is the same object before or after the change.
    fn concerns(&self, other: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>);
}

/// Calls a generic method of the store with the view inside an object.
macro_rules! with_view {
    ($object:expr, $view:ident => $call:expr) => {
        with_view!($object, $view => $call; Cluster Deployment Set Machine HealthCheck Record Receipt Policy Remediation)
    };
    ($object:expr, $view:ident => $call:expr; $($kind:ident)*) => {
        match $object { $(Object::$kind($view) => $call,)* }
    };
}

impl Store {
    /// Takes in a change, and returns the subjects to decide again. Until every kind has been listed that is none.
    pub fn apply(&mut self, change: Change) -> BTreeSet<Subject> {
        match change {
            Change::Watched(object) => with_view!(object, view => self.edit(|table| table.watched(view))),
            Change::Replied(object, lists) => with_view!(object, view => self.replied(view, lists)),
            Change::Deleted(object) => with_view!(object, view => self.edit(|table| table.deleted(&*view))),
            Change::ListBegan(kind) => self.list(kind, false),
            Change::ListEnded(kind) => {
                let mut concerned = self.list(kind, true);
                *self.lists.entry(kind).or_default() += 1;
                if self.is_synced() {
                    // All of them: one may be waiting on what only a live read saw, such as a pause that came and went.
                    concerned.append(&mut self.subjects());
                    self.note_busy(&concerned);
                }
                concerned
            }
        }
    }

    pub fn is_synced(&self) -> bool {
        self.lists.len() == Kind::ALL.len()
    }

    pub fn lists_of(&self, kind: Kind) -> u32 {
        self.lists.get(&kind).copied().unwrap_or_default()
    }

    pub fn subjects(&self) -> BTreeSet<Subject> {
        let pools = self.deployments.all().map(|pool| Subject::pool(&pool.meta.namespace, &pool.meta.name));
        let policies = self.policies.all().map(|policy| policies_of(&policy.meta.namespace));
        let mut subjects: BTreeSet<Subject> = pools.chain(policies).collect();
        // One by one: `collect` would first gather a subject for each of 10,000 Machines.
        subjects.extend(self.machines.all().map(|machine| subject_of(machine)));
        subjects.extend(self.records.all().map(|record| subject_of_record(record)));
        subjects
    }

    /// A list that has ended meanwhile may be later than the object's deletion, of which no event would follow.
    fn replied<V: Stored>(&mut self, view: Arc<V>, lists: u32) -> BTreeSet<Subject> {
        let is_overtaken = lists != self.lists_of(V::KIND);
        self.edit(|table: &mut Table<V>| if is_overtaken { None } else { table.replied(view) })
    }

    fn list(&mut self, kind: Kind, has_ended: bool) -> BTreeSet<Subject> {
        match kind {
            Kind::Cluster => self.list_of::<Cluster>(has_ended),
            Kind::Deployment => self.list_of::<Deployment>(has_ended),
            Kind::Set => self.list_of::<Set>(has_ended),
            Kind::Machine => self.list_of::<Machine>(has_ended),
            Kind::HealthCheck => self.list_of::<HealthCheck>(has_ended),
            Kind::Record => self.list_of::<Record>(has_ended),
            Kind::Receipt => self.list_of::<Receipt>(has_ended),
            Kind::Policy => self.list_of::<Policy>(has_ended),
            Kind::Remediation => self.list_of::<Remediation>(has_ended),
        }
    }

    fn list_of<V: Stored>(&mut self, has_ended: bool) -> BTreeSet<Subject> {
        if has_ended {
            return self.edit(Table::<V>::end_listing);
        }
        V::table(self).begin_listing();
        BTreeSet::new()
    }

    fn edit<V: Stored, I>(&mut self, edit: impl FnOnce(&mut Table<V>) -> I) -> BTreeSet<Subject>
    where
        I: IntoIterator<Item = Replaced<V>>,
    {
        let mut subjects = BTreeSet::new();
        let changes = edit(V::table(self));
        if !self.is_synced() {
            return subjects;
        }
        for (old, new) in changes {
            if old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| old.meta() == new.meta()) {
                continue;
            }
            old.iter().for_each(|view| view.concerns(new.as_deref(), self, &mut subjects));
            new.iter().for_each(|view| view.concerns(old.as_deref(), self, &mut subjects));
        }
        if matches!(V::KIND, Kind::Deployment | Kind::Machine) {
            self.note_busy(&subjects);
        }
        subjects
    }

    fn note_busy(&mut self, subjects: &BTreeSet<Subject>) {
        for subject in subjects {
            match self.usage(subject) {
                Some(_) => self.busy.insert(subject.clone()),
                None => self.busy.remove(subject),
            };
        }
    }

    fn add_cluster(&self, namespace: &str, cluster: &str, subjects: &mut BTreeSet<Subject>) {
        subjects.extend(
            self.deployments.children(namespace, cluster).map(|pool| Subject::pool(namespace, &pool.meta.name)),
        );
        // Outside the pools, only a Machine with a record has anything to decide.
        subjects.extend(self.records.children(namespace, "").map(|record| subject_of_record(record)));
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

fn subject_of_record(record: &Record) -> Subject {
    subject(&record.meta.namespace, record.pool(), record.machine())
}

impl Stored for Cluster {
    fn table(store: &mut Store) -> &mut Table<Self> {
        &mut store.clusters
    }

    fn concerns(&self, other: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>) {
        // Its status changes with every Machine, mostly in ways that we do not read.
        let essence = |c: &Self| (c.meta.uid.clone(), c.meta.deleting, c.paused, c.seen_paused, c.contact);
        if other.is_none_or(|other| essence(other) != essence(self) || other.labels != self.labels) {
            let namespace = &self.meta.namespace;
            store.add_cluster(namespace, &self.meta.name, subjects);
            store.add_policies(namespace, subjects);
            // A record may have outlived its pool.
            let open = store.records.in_namespace(namespace).filter(|record| record.is_open());
            subjects.extend(open.map(|record| subject_of_record(record)));
        }
    }
}

impl Stored for Deployment {
    fn table(store: &mut Store) -> &mut Table<Self> {
        &mut store.deployments
    }

    fn concerns(&self, other: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>) {
        subjects.insert(Subject::pool(&self.meta.namespace, &self.meta.name));
        if other.is_none_or(|other| other.labels != self.labels) {
            store.add_policies(&self.meta.namespace, subjects);
        }
        // The Cluster's budget may be a share of its replicas, and its census leaves out the spares.
        let claim_ended = other.is_some_and(|other| other.claim.is_some() != self.claim.is_some());
        if claim_ended || other.is_none_or(|other| other.replicas != self.replicas) {
            store.add_cluster(&self.meta.namespace, &self.cluster, subjects);
        }
    }
}

impl Stored for Set {
    fn table(store: &mut Store) -> &mut Table<Self> {
        &mut store.sets
    }

    fn concerns(&self, _: Option<&Self>, _: &Store, subjects: &mut BTreeSet<Subject>) {
        subjects.extend(self.pool.iter().map(|pool| Subject::pool(&self.meta.namespace, pool)));
    }
}

impl Stored for Machine {
    fn table(store: &mut Store) -> &mut Table<Self> {
        &mut store.machines
    }

    fn concerns(&self, other: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>) {
        subjects.insert(subject_of(self));
        let health = |m: &Self| (m.is_alive(), m.node.is_some(), m.is_sick(), m.health_check);
        if other.is_none_or(|other| health(other) != health(self) || other.zone != self.zone) {
            store.add_cluster(&self.meta.namespace, &self.cluster, subjects);
        }
    }
}

impl Stored for HealthCheck {
    fn table(store: &mut Store) -> &mut Table<Self> {
        &mut store.health_checks
    }

    fn concerns(&self, _: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>) {
        if self.asks_us {
            store.add_cluster(&self.meta.namespace, &self.cluster, subjects);
        }
    }
}

impl Stored for Remediation {
    fn table(store: &mut Store) -> &mut Table<Self> {
        &mut store.remediations
    }

    fn concerns(&self, _: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>) {
        if let Some(machine) = store.machines.get(&self.meta.namespace, &self.meta.name) {
            subjects.insert(subject_of(machine));
            store.add_cluster(&self.meta.namespace, &machine.cluster, subjects);
        }
    }
}

impl Stored for Record {
    fn table(store: &mut Store) -> &mut Table<Self> {
        &mut store.records
    }

    fn concerns(&self, _: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>) {
        subjects.insert(subject_of_record(self));
        if self.meta.name != self.machine() {
            subjects
                .extend(store.machines.get(&self.meta.namespace, &self.meta.name).map(|machine| subject_of(machine)));
        }
    }
}

impl Stored for Receipt {
    fn table(store: &mut Store) -> &mut Table<Self> {
        &mut store.receipts
    }

    fn concerns(&self, _: Option<&Self>, _: &Store, subjects: &mut BTreeSet<Subject>) {
        subjects.insert(Subject::pool(&self.meta.namespace, &self.meta.name));
    }
}

impl Stored for Policy {
    fn table(store: &mut Store) -> &mut Table<Self> {
        &mut store.policies
    }

    fn concerns(&self, _: Option<&Self>, store: &Store, subjects: &mut BTreeSet<Subject>) {
        let namespace = &self.meta.namespace;
        let pools = store.deployments.in_namespace(namespace).map(Arc::as_ref);
        subjects.extend(pools.map(|pool| Subject::pool(namespace, &pool.meta.name)));
        store.add_policies(namespace, subjects);
    }
}
