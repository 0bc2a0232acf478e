//! The cache of one kind, indexed by what each object belongs to.
//!
//! It takes the replies to our own requests as well as watch events, so that a decision always
//! sees our last write. Versions keep the two sources in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::view::{Object, View};

/// An object before and after a change. One of the two is there.
pub type Replaced = (Option<Object>, Option<Object>);

pub struct Table<V> {
    /// The name of the pool or Cluster to look an object up by. Without one it is filed under the empty name.
    parent: fn(&V) -> Option<&str>,
    namespaces: BTreeMap<String, Namespace<V>>,
    /// The highest version that the watch has brought. It has brought every earlier change too.
    watched_up_to: u64,
    /// Counts the lists that have begun, to find the rows that the latest one did not have.
    listing: u32,
    lists_ended: u32,
    is_listing: bool,
}

struct Namespace<V> {
    rows: BTreeMap<Arc<str>, Row<V>>,
    /// The same views again, so that a pool is read with no search for each of its Machines.
    by_parent: BTreeMap<String, BTreeMap<Arc<str>, Arc<V>>>,
}

struct Row<V> {
    view: Arc<V>,
    listing: u32,
    /// Whether it came as a reply, and so may be ahead of the watch.
    is_from_reply: bool,
    /// Whether the list or the watch has brought the object since `listing` began.
    is_listed: bool,
}

impl<V: View> Table<V> {
    pub fn new(parent: fn(&V) -> Option<&str>) -> Self {
        Self { parent, namespaces: BTreeMap::new(), watched_up_to: 0, listing: 0, lists_ended: 0, is_listing: false }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<V>> {
        self.namespaces.get(namespace)?.rows.get(name).map(|row| &row.view)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<V>> {
        self.namespaces.values().flat_map(|namespace| namespace.rows.values()).map(|row| &row.view)
    }

    /// How many namespaces have an object.
    pub fn namespace_count(&self) -> usize {
        self.namespaces.len()
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Arc<V>> + use<'_, V> {
        self.namespaces.get(namespace).into_iter().flat_map(|namespace| namespace.rows.values()).map(|row| &row.view)
    }

    pub fn children(&self, namespace: &str, parent: &str) -> impl Iterator<Item = &Arc<V>> + use<'_, V> {
        self.namespaces.get(namespace).and_then(|all| all.by_parent.get(parent)).into_iter().flat_map(BTreeMap::values)
    }

    /// The children of every parent whose name starts so.
    pub fn children_by_prefix(&self, namespace: &str, prefix: String) -> impl Iterator<Item = &Arc<V>> + use<'_, V> {
        let found = self.namespaces.get(namespace).map(|all| {
            let parents = all.by_parent.range(prefix.clone()..).take_while(move |(it, _)| it.starts_with(&prefix));
            parents.flat_map(|(_, children)| children.values())
        });
        found.into_iter().flatten()
    }

    pub fn lists_ended(&self) -> u32 {
        self.lists_ended
    }

    /// Whether it has every change up to this version. A list brings its objects in the order of their names.
    pub fn has_watched(&self, version: u64) -> bool {
        !self.is_listing && version <= self.watched_up_to
    }

    /// A list begins. Versions may go back here, as after a restore of etcd.
    pub fn begin_listing(&mut self) {
        self.listing += 1;
        (self.watched_up_to, self.is_listing) = (0, true);
    }

    /// Removes what the list did not have. If a reply added it since, the watch brings it back.
    pub fn end_listing(&mut self) -> Vec<Replaced> {
        self.lists_ended += 1;
        self.is_listing = false;
        let rows = self.namespaces.values().flat_map(|namespace| namespace.rows.values());
        let unlisted = rows.filter(|row| row.listing != self.listing || !row.is_listed);
        let gone: Vec<Arc<V>> = unlisted.map(|row| row.view.clone()).collect();
        gone.iter().map(|view| (self.remove(view), None)).collect()
    }

    /// An object from a list or a watch.
    pub fn watched(&mut self, view: Arc<V>) -> Option<Replaced> {
        let (version, listing) = (view.meta().version, self.listing);
        self.watched_up_to = self.watched_up_to.max(version);
        match self.row_mut(&view) {
            Some(row) if row.is_from_reply && row.listing == listing && row.view.meta().version >= version => {
                row.is_listed = true;
                None
            }
            _ => Some(self.insert(Row { view, listing, is_from_reply: false, is_listed: true })),
        }
    }

    pub fn deleted(&mut self, view: &V) -> Option<Replaced> {
        self.watched_up_to = self.watched_up_to.max(view.meta().version);
        let row = self.row_mut(view)?;
        let is_successor = row.is_from_reply
            && row.view.meta().uid != view.meta().uid
            && row.view.meta().version > view.meta().version;
        (!is_successor).then(|| (self.remove(view), None))
    }

    /// An object from the reply to a request, which was sent when `lists_ended` lists had ended.
    ///
    /// It is ignored if the watch or a list is ahead of it: the object may be deleted, and no second event would say so.
    pub fn replied(&mut self, view: Arc<V>, lists_ended: u32) -> Option<Replaced> {
        if lists_ended != self.lists_ended {
            return None;
        }
        let (version, listing, watched_up_to) = (view.meta().version, self.listing, self.watched_up_to);
        let (is_newer, is_listed) = match self.row_mut(&view) {
            Some(row) => (version > row.view.meta().version, row.is_listed && row.listing == listing),
            None => (version > watched_up_to, false),
        };
        is_newer.then(|| self.insert(Row { view, listing, is_from_reply: true, is_listed }))
    }

    fn row_mut(&mut self, view: &V) -> Option<&mut Row<V>> {
        self.namespaces.get_mut(&view.meta().namespace)?.rows.get_mut(&*view.meta().name)
    }

    fn insert(&mut self, row: Row<V>) -> Replaced {
        let parent = self.parent;
        let old = self.row_mut(&row.view).map(|old| old.view.clone());
        // A list brings every object again. Replacing each with an equal copy would fragment the heap.
        let view = old.clone().filter(|old| *old == row.view).unwrap_or(row.view);
        if old.as_ref().is_some_and(|old| parent(old) != parent(&view)) {
            self.remove(&view);
        }
        let namespace = (self.namespaces.entry(view.meta().namespace.clone()))
            .or_insert_with(|| Namespace { rows: BTreeMap::new(), by_parent: BTreeMap::new() });
        let siblings = namespace.by_parent.entry(parent(&view).unwrap_or_default().to_owned()).or_default();
        let name: Arc<str> = view.meta().name.as_str().into();
        siblings.insert(name.clone(), view.clone());
        namespace.rows.insert(name, Row { view: view.clone(), ..row });
        (old.map(|old| old.into_object()), Some(view.into_object()))
    }

    fn remove(&mut self, view: &V) -> Option<Object> {
        let namespace = self.namespaces.get_mut(&view.meta().namespace)?;
        let old = namespace.rows.remove(&*view.meta().name)?.view;
        let parent = (self.parent)(&old).unwrap_or_default();
        if namespace
            .by_parent
            .get_mut(parent)
            .is_some_and(|all| all.remove(&*old.meta().name).is_some() && all.is_empty())
        {
            namespace.by_parent.remove(parent);
        }
        if namespace.rows.is_empty() {
            self.namespaces.remove(&view.meta().namespace);
        }
        Some(old.into_object())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::{MachineSet, Meta};

    fn table() -> Table<MachineSet> {
        Table::new(|set| Some(&set.pool))
    }

    fn set(pool: &str, version: u64) -> Arc<MachineSet> {
        let meta = Meta { namespace: "ns".into(), name: "set".into(), version, ..Meta::default() };
        Arc::new(MachineSet { meta, pool: pool.into(), ..MachineSet::default() })
    }

    fn version(table: &Table<MachineSet>) -> Option<u64> {
        table.get("ns", "set").map(|set| set.meta.version)
    }

    #[test]
    fn a_late_event_does_not_undo_our_own_write() {
        let mut table = table();
        table.watched(set("a", 1));
        table.replied(set("a", 5), 0);
        table.watched(set("a", 3));
        assert_eq!(version(&table), Some(5));
    }

    #[test]
    fn a_late_reply_does_not_bring_back_what_was_deleted() {
        let mut table = table();
        table.watched(set("a", 1));
        table.deleted(&set("a", 6));
        table.replied(set("a", 5), 0);
        assert_eq!(version(&table), None);
    }

    #[test]
    fn a_list_wins_even_if_versions_went_back() {
        let mut table = table();
        table.replied(set("a", 50), 0);
        table.begin_listing();
        table.watched(set("a", 2));
        assert!(table.end_listing().is_empty());
        assert_eq!(version(&table), Some(2));

        table.begin_listing();
        assert_eq!(table.end_listing().len(), 1);
        assert_eq!(version(&table), None);
    }

    #[test]
    fn a_second_list_keeps_the_views_that_have_not_changed() {
        let (mut table, first) = (table(), set("a", 1));
        table.watched(first.clone());
        table.begin_listing();
        table.watched(set("a", 1));
        assert!(table.end_listing().is_empty());
        assert!(Arc::ptr_eq(table.get("ns", "set").unwrap(), &first));
    }

    #[test]
    fn the_index_follows_an_object_to_another_parent() {
        let mut table = table();
        table.watched(set("a", 1));
        table.watched(set("b", 2));
        assert_eq!((table.children("ns", "a").count(), table.children("ns", "b").count()), (0, 1));
    }
}
