//! The caches of all kinds, and how a change reaches them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smart_default::SmartDefault;

use super::records::RecordIndex;
use super::table::{Replaced, Table};
use crate::plan::Subject;
use crate::view::{
    Cluster, ControlPlane, FleetPolicy, HealthCheck, Kind, Machine, MachineDeployment, MachinePool, MachineRefresh,
    MachineSet, Object, Policy, Pool, PoolRefresh, Remediation,
};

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

macro_rules! tables {
    ($($table:ident: $view:ident, by $parent:expr,)*) => {
        #[derive(SmartDefault)]
        pub struct Store {
            $(#[default(Table::<$view>::new($parent))] pub $table: Table<$view>,)*
            pub(super) record_index: RecordIndex,
            busy: BTreeSet<Subject>,
            /// Deleted records, by namespace and Machine, until the deletion is noted in an annotation on the Machine.
            pub(super) deleted_records: BTreeMap<(String, String), Arc<MachineRefresh>>,
        }

        impl Store {
            fn update_table(&mut self, change: Change) -> Vec<Replaced> {
                match change {$(
                    Change::ListBegan(Kind::$view) => {
                        self.$table.begin_listing();
                        Vec::new()
                    }
                    Change::ListEnded(Kind::$view) => self.$table.end_listing(),
                    Change::Watched(Object::$view(view)) => Vec::from_iter(self.$table.watched(view)),
                    Change::Deleted(Object::$view(view)) => Vec::from_iter(self.$table.deleted(&view)),
                    Change::Replied(Object::$view(view), lists) => Vec::from_iter(self.$table.replied(view, lists)),
                )*}
            }

            /// How many lists of this kind have ended.
            pub fn lists_of(&self, kind: Kind) -> u32 {
                match kind { $(Kind::$view => self.$table.lists_ended(),)* }
            }
        }
    };
}

tables! {
    clusters: Cluster, by |_| None,
    deployments: MachineDeployment, by |pool| Some(&pool.cluster),
    sets: MachineSet, by |set| Some(&set.pool),
    machine_pools: MachinePool, by |pool| Some(&pool.cluster),
    control_planes: ControlPlane, by |pool| Some(&pool.cluster),
    machines: Machine, by Machine::pool,
    health_checks: HealthCheck, by |check| Some(&check.cluster),
    records: MachineRefresh, by MachineRefresh::pool,
    pool_refreshes: PoolRefresh, by |_| None,
    policies: Policy, by |_| None,
    remediations: Remediation, by |_| None,
    fleet_policies: FleetPolicy, by |_| None,
}

impl Store {
    pub fn is_synced(&self) -> bool {
        Kind::ALL.iter().all(|&kind| self.lists_of(kind) > 0)
    }

    /// The pools with a refresh in flight.
    pub fn busy(&self) -> &BTreeSet<Subject> {
        &self.busy
    }

    /// Updates the cache, and returns the subjects to decide again. Until every kind has been listed that is none.
    pub fn apply(&mut self, change: Change) -> BTreeSet<Subject> {
        let ends_list = matches!(change, Change::ListEnded(_));
        let (replaced, mut subjects) = (self.update_table(change), BTreeSet::new());
        for (old, new) in &replaced {
            if let Some(Object::MachineRefresh(record)) = old {
                self.record_index.remove(record);
            }
            if let Some(Object::MachineRefresh(record)) = new {
                self.record_index.insert(record);
            }
        }
        if !self.is_synced() {
            return subjects;
        }
        let mut may_change_busy = ends_list;
        for (old, new) in replaced {
            if old.as_ref().map(Object::meta) == new.as_ref().map(Object::meta) {
                continue;
            }
            let object = old.as_ref().or(new.as_ref());
            may_change_busy |= object.is_some_and(|it| it.kind() == Kind::Machine || Pool::of(it).is_some())
                || matches!(&old, Some(Object::MachineRefresh(record)) if record.ledger.as_ref().is_some_and(|it| it.vacancy.is_some()));
            old.iter().for_each(|object| self.add_affected(object, new.as_ref(), &mut subjects));
            new.iter().for_each(|object| self.add_affected(object, old.as_ref(), &mut subjects));
            match (old, new) {
                (Some(Object::Machine(machine)), None) => {
                    self.deleted_records.remove(&(machine.meta.namespace.clone(), machine.meta.name.clone()));
                }
                (Some(Object::MachineRefresh(record)), None)
                    if self.machines.get(&record.meta.namespace, record.machine()).is_some() =>
                {
                    self.deleted_records.insert((record.meta.namespace.clone(), record.machine().to_owned()), record);
                }
                _ => {}
            }
        }
        if ends_list {
            // All of them: one may be waiting on what only a live read saw, such as a pause that came and went.
            subjects.append(&mut self.subjects());
        }
        for subject in subjects.iter().filter(|_| may_change_busy) {
            match self.usage(subject) {
                Some(_) => self.busy.insert(subject.clone()),
                None => self.busy.remove(subject),
            };
        }
        subjects
    }
}
