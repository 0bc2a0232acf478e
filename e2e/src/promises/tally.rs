//! Counts the Machines that a pool has made and lost.

use std::collections::{BTreeSet, HashSet};

use crate::api::{Change, kinds::MACHINE};
use crate::keys;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tally {
    /// In the order it happened.
    pub made: Vec<String>,
    /// In the order their deletion began.
    pub deleted: Vec<String>,
    pub least_ready: usize,
}

impl Tally {
    pub(super) fn of(history: &[Change], pool: &str, since: u64) -> Self {
        let (mut made, mut deleted) = (Vec::new(), Vec::new());
        let (mut seen, mut serving) = (HashSet::new(), BTreeSet::new());
        let mut least_ready = 0;
        let in_pool = |change: &&Change| change.kind == MACHINE && change.object.pool() == Some(pool);
        for Change { object: machine, gone, .. } in history.iter().filter(in_pool) {
            if machine.annotation(keys::DELETE_FOR_MOVE).is_some() {
                continue;
            }
            let (name, counts) = (machine.name().to_owned(), machine.revision() > since);
            if seen.insert(machine.name()) && counts {
                made.push(name.clone());
            }
            if (*gone || machine.is_deleting()) && counts && !deleted.contains(&name) {
                deleted.push(name.clone());
            }
            if machine.is_serving() && !gone {
                serving.insert(name);
            } else {
                serving.remove(&name);
            }
            least_ready = if counts { serving.len().min(least_ready) } else { serving.len() };
        }
        Self { made, deleted, least_ready }
    }
}
