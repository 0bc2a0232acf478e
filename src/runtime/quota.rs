//! The memory that workload clusters may use, for their cached objects and their unfinished replies: each alone, those
//! of a namespace together, and all together. `docs/security.md` states these numbers.

use std::collections::BTreeMap;
use std::fmt::{self, Debug, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::error::{Exceeded, MIB};

const CLUSTER_BYTES: usize = 64 * MIB;
const NAMESPACE_BYTES: usize = 96 * MIB;
/// More than a namespace's, so that no tenant can use it up.
const FLEET_BYTES: usize = 128 * MIB;

/// Hands out the quotas of workload clusters.
#[derive(Clone)]
pub struct Quotas {
    fleet: Arc<Account>,
    namespaces: Arc<Mutex<BTreeMap<String, Weak<Account>>>>,
}

/// That of one server. The default shares nothing with others.
#[derive(Clone)]
pub struct MemoryQuota(Arc<Account>);

/// Bytes of a quota. Dropping it gives them back.
pub struct Reservation {
    account: Arc<Account>,
    bytes: usize,
}

struct Account {
    used: AtomicUsize,
    limit: usize,
    /// For the message.
    whose: &'static str,
    /// What is taken from this one is taken from that too.
    parent: Option<Arc<Account>>,
}

impl Default for Quotas {
    fn default() -> Self {
        Self { fleet: Account::new(FLEET_BYTES, "all Clusters together", None), namespaces: Arc::default() }
    }
}

impl Quotas {
    pub fn for_a_cluster_in(&self, namespace: &str) -> MemoryQuota {
        let mut namespaces = self.namespaces.lock().unwrap_or_else(PoisonError::into_inner);
        namespaces.retain(|_, account| account.strong_count() > 0);
        let new = || Account::new(NAMESPACE_BYTES, "the Clusters of its namespace together", Some(self.fleet.clone()));
        let shared = namespaces.get(namespace).and_then(Weak::upgrade).unwrap_or_else(new);
        namespaces.insert(namespace.to_owned(), Arc::downgrade(&shared));
        MemoryQuota::within(Some(shared))
    }
}

impl Default for MemoryQuota {
    fn default() -> Self {
        Self::within(None)
    }
}

impl MemoryQuota {
    fn within(parent: Option<Arc<Account>>) -> Self {
        Self(Account::new(CLUSTER_BYTES, "its objects and replies", parent))
    }

    pub fn reserve(&self, bytes: usize) -> Result<Reservation, Exceeded> {
        self.0.take(bytes).map(|()| Reservation { account: self.0.clone(), bytes })
    }
}

impl Reservation {
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Exceeded> {
        self.account.take(bytes.saturating_sub(self.bytes))?;
        self.bytes = self.bytes.max(bytes);
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.account.give_back(self.bytes);
    }
}

impl Account {
    fn new(limit: usize, whose: &'static str, parent: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { used: AtomicUsize::new(0), limit, whose, parent })
    }

    fn take(&self, bytes: usize) -> Result<(), Exceeded> {
        let taken = match self.used.fetch_add(bytes, Relaxed) + bytes <= self.limit {
            true => self.parent.as_ref().map_or(Ok(()), |parent| parent.take(bytes)),
            false => Err(Exceeded::Memory { whose: self.whose, bytes: self.limit }),
        };
        taken.inspect_err(|_| _ = self.used.fetch_sub(bytes, Relaxed))
    }

    fn give_back(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
        self.parent.iter().for_each(|parent| parent.give_back(bytes));
    }
}

/// About how much memory a value takes, judged by its `Debug` form, which visits all that it owns.
pub fn estimated_size(value: &impl Debug) -> usize {
    struct Size(usize);
    impl Write for Size {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            self.0 += match piece {
                // A map or a set, whose first node has room for eleven entries.
                "{" => 512,
                // The two quotes of a string stand for its pointer, its length and its allocation.
                "\"" => 20,
                // A field's name is about as long as a small field is large.
                _ => piece.len(),
            };
            Ok(())
        }
    }
    let mut size = Size(0);
    write!(size, "{value:?}").map_or(0, |()| size.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_namespace_uses_up_what_all_share_and_all_together_have_a_limit() {
        let quotas = Quotas::default();
        let reserve = |namespace, mebibytes| quotas.for_a_cluster_in(namespace).reserve(mebibytes * MIB);
        let refusal = |namespace| reserve(namespace, 1).err().map(|error| error.to_string()).unwrap_or_default();
        let greedy = [reserve("a", 64).unwrap(), reserve("a", 32).unwrap()];
        assert!(refusal("a").contains("its namespace together need more than 96 MiB"));
        let _other = reserve("b", 32).unwrap();
        assert!(refusal("c").contains("all Clusters together need more than 128 MiB"));
        drop(greedy);
        assert!(reserve("a", 64).is_ok());
    }

    #[test]
    fn many_small_maps_and_strings_are_not_taken_for_small() {
        let maps = vec![BTreeMap::from([(String::new(), String::new())]); 1000];
        assert!(estimated_size(&maps) >= 1000 * 11 * 2 * size_of::<String>());
        assert!(estimated_size(&vec!["a".to_owned(); 1000]) >= 1000 * size_of::<String>());
    }
}
