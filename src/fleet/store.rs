//! The caches of all kinds, and how a change reaches them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::concerns::Concerns;
use super::table::{Indexed, Replaced, Table};
use crate::plan::Subject;
use crate::view::{
    Cluster, HealthCheck, Kind, Machine, MachineDeployment, MachineRefresh, MachineSet, Object, Policy, PoolRefresh,
    Remediation,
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

/// A view that has a table in the store.
trait Stored: Indexed + Concerns {
    fn table(store: &mut Store) -> &mut Table<Self>;
}

macro_rules! tables {
    ($($table:ident: $view:ident,)*) => {
        #[derive(Default)]
        pub struct Store {
            $(pub $table: Table<$view>,)*
            /// The pools with a claim, or with a Machine that we are retiring.
            pub(super) busy: BTreeSet<Subject>,
            /// Deleted records, by namespace and Machine, until the Machine has stored that they were.
            pub(super) deleted_records: BTreeMap<(String, String), Arc<MachineRefresh>>,
        }

        impl Store {
            /// Takes in a change, and returns the subjects to decide again. Until every kind has been listed that is none.
            pub fn apply(&mut self, change: Change) -> BTreeSet<Subject> {
                match change {$(
                    Change::ListBegan(Kind::$view) => self.begin_listing::<$view>(),
                    Change::ListEnded(Kind::$view) => self.end_listing::<$view>(),
                    Change::Watched(Object::$view(view)) => self.edit(|table| table.watched(view)),
                    Change::Deleted(Object::$view(view)) => self.edit(|table| table.deleted(&*view)),
                    Change::Replied(Object::$view(view), lists) => self.edit(|table| table.replied(view, lists)),
                )*}
            }

            /// How many lists of this kind have ended.
            pub fn lists_of(&self, kind: Kind) -> u32 {
                match kind { $(Kind::$view => self.$table.lists_ended(),)* }
            }
        }

        $(impl Stored for $view {
            fn table(store: &mut Store) -> &mut Table<Self> {
                &mut store.$table
            }
        })*
    };
}

tables! {
    clusters: Cluster,
    deployments: MachineDeployment,
    sets: MachineSet,
    machines: Machine,
    health_checks: HealthCheck,
    records: MachineRefresh,
    pool_refreshes: PoolRefresh,
    policies: Policy,
    remediations: Remediation,
}

impl Store {
    pub fn is_synced(&self) -> bool {
        Kind::ALL.iter().all(|&kind| self.lists_of(kind) > 0)
    }

    fn begin_listing<V: Stored>(&mut self) -> BTreeSet<Subject> {
        V::table(self).begin_listing();
        BTreeSet::new()
    }

    fn end_listing<V: Stored>(&mut self) -> BTreeSet<Subject> {
        let mut concerned = self.edit(Table::<V>::end_listing);
        if self.is_synced() {
            // All of them: one may be waiting on what only a live read saw, such as a pause that came and went.
            concerned.append(&mut self.subjects());
            self.note_busy(&concerned);
        }
        concerned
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
            if let (Some(view), None) = (old, new) {
                view.was_removed(self);
            }
        }
        if matches!(V::KIND, Kind::MachineDeployment | Kind::Machine) {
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
}
