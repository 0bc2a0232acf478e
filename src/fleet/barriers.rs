//! Our own write as a barrier. A watch delivers in order, so once it has brought our write to a Machine, the cache has
//! every earlier change to any Machine. For a moment that saves the list of the pool, which costs us time that grows with
//! the pool, and the API server time that grows with the namespace.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::Store;
use crate::plan::Subject;
use crate::view::Object;

/// This time counts toward the age of the live read, so no step rests on older facts than it may after a list.
const HOLDS_FOR: SignedDuration = SignedDuration::from_secs(1);

/// By pool: the version that our last step on one of its Machines has made, and when that was sent.
#[derive(Default)]
pub struct Barriers(BTreeMap<Subject, (u64, Timestamp)>);

/// A pool's Machines, with every change up to this time.
pub struct CaughtUp {
    pub as_of: Timestamp,
    pub machines: Vec<Object>,
}

impl Barriers {
    pub fn set(&mut self, pool: &Subject, version: u64, sent_at: Timestamp) {
        self.0.retain(|_, (_, earlier)| sent_at.duration_since(*earlier) <= HOLDS_FOR);
        self.0.insert(pool.clone(), (version, sent_at));
    }

    /// For a step that may have landed without our knowing, or has shown that the cache is behind.
    pub fn forget(&mut self, pool: &Subject) {
        self.0.remove(pool);
    }

    /// `None` if the Machines have to be listed. The barrier then goes, or the next read could be older than that list.
    pub fn caught_up(&mut self, pool: &Subject, store: &Store, now: Timestamp) -> Option<CaughtUp> {
        let (&(version, as_of), key) = self.0.get(pool).zip(pool.pool_key())?;
        if !(as_of..=as_of + HOLDS_FOR).contains(&now) || !store.machines.has_watched(version) {
            self.forget(pool);
            return None;
        }
        let machines = store.machines.children(&pool.namespace, key).cloned().map(Object::Machine).collect();
        Some(CaughtUp { as_of, machines })
    }
}
