//! How much of the cache a namespace may fill with objects of our kinds, of which a tenant can create any number.
//! `docs/security.md` states these numbers.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tracing::warn;

use crate::error::MIB;
use crate::fleet::Change;
use crate::runtime::quota::estimated_size;
use crate::view::{Kind, Object};

/// Each kind has its own, so that records crowd out no policy. `None` for Cluster API's kinds: its manager keeps more of
/// them than we do, and a decision that lacked a Machine could be wrong.
fn limit(kind: Kind) -> Option<usize> {
    match kind {
        Kind::MachineRefresh => Some(128 * MIB),
        Kind::PoolRefresh | Kind::Policy | Kind::Remediation => Some(16 * MIB),
        _ => None,
    }
}

/// A kind and a namespace.
type Key = (Kind, String);

#[derive(Default)]
pub struct Allowances {
    /// Since the kind's last list began.
    used: BTreeMap<Key, Used>,
    /// Where the cache lacks an object. Only the end of a list that has room for all takes one out.
    overfull: BTreeSet<Key>,
}

#[derive(Default)]
struct Used {
    by_name: HashMap<String, usize>,
    bytes: usize,
    has_refused: bool,
}

impl Allowances {
    /// Whether the cache may take the change in.
    pub fn admit(&mut self, change: &Change) -> bool {
        match change {
            Change::ListBegan(kind) => self.used.retain(|(its, _), _| its != kind),
            Change::ListEnded(kind) => {
                self.overfull.retain(|key| key.0 != *kind || self.used.get(key).is_some_and(|it| it.has_refused));
            }
            Change::Watched(object) => return limit(object.kind()).is_none_or(|limit| self.add(object, limit)),
            Change::Deleted(object) => {
                if let Some(used) = self.used.get_mut(&(object.kind(), object.meta().namespace.clone())) {
                    used.bytes -= used.by_name.remove(&object.meta().name).unwrap_or(0);
                }
            }
            Change::Replied(..) => {}
        }
        true
    }

    pub fn overfull_namespaces(&self) -> BTreeSet<String> {
        self.overfull.iter().map(|(_, namespace)| namespace.clone()).collect()
    }

    fn add(&mut self, object: &Object, limit: usize) -> bool {
        let (kind, meta, size) = (object.kind(), object.meta(), estimated_size(object));
        let used = self.used.entry((kind, meta.namespace.clone())).or_default();
        let bytes = used.bytes - used.by_name.get(&meta.name).unwrap_or(&0) + size;
        if bytes <= limit {
            used.bytes = bytes;
            used.by_name.insert(meta.name.clone(), size);
            return true;
        }
        used.has_refused = true;
        if self.overfull.insert((kind, meta.namespace.clone())) {
            let (namespace, mebibytes) = (&meta.namespace, limit / MIB);
            warn!(namespace, %kind, "These need more than {mebibytes} MiB. Only repairs go on there until some are deleted");
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::tests::fixture::World;

    fn large(namespace: &str, number: usize) -> Object {
        let metadata = json!({"namespace": namespace, "name": number.to_string()});
        Kind::PoolRefresh.parse(&json!({"metadata": metadata, "spec": {"value": "x".repeat(MIB)}}).to_string()).unwrap()
    }

    /// Returns how many it has room for.
    fn list(allowances: &mut Allowances, count: usize) -> usize {
        allowances.admit(&Change::ListBegan(Kind::PoolRefresh));
        let admitted = (0..count).filter(|number| allowances.admit(&Change::Watched(large("a", *number)))).count();
        allowances.admit(&Change::ListEnded(Kind::PoolRefresh));
        admitted
    }

    #[test]
    fn a_namespace_with_too_much_is_cut_off_alone_until_a_list_has_room_for_all() {
        let mut allowances = Allowances::default();
        assert_eq!(list(&mut allowances, 20), 15);
        assert!(allowances.admit(&Change::Watched(large("b", 0))) && allowances.admit(&Change::Watched(large("a", 0))));
        allowances.admit(&Change::Deleted(large("a", 0)));
        assert!(allowances.admit(&Change::Watched(large("a", 16))));
        allowances.admit(&Change::ListEnded(Kind::Policy));
        assert_eq!(allowances.overfull_namespaces(), ["a".to_owned()].into());
        assert_eq!((list(&mut allowances, 15), allowances.overfull_namespaces()), (15, [].into()));
    }

    #[test]
    fn the_records_of_the_largest_campaign_fit_in_one_namespace() {
        let mut world = World::with_pool_of(1);
        world.flag("md-0");
        let size = estimated_size(&world.settle("md").snapshot.records["md-0"]);
        assert!(Some(size * crate::api::campaign_targets::MAX_TARGETS) < limit(Kind::MachineRefresh), "{size}");
    }
}
