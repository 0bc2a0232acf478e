//! The request for a whole pool.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::session::Session;
use crate::api::condition::whole_seconds;
use crate::api::refresh::Trigger;
use crate::view::{MachineRefresh, Pool};

/// Whether an earlier request for the whole pool has Machines to go. To ask again would replace
/// its new Machines too, and whoever runs the command twice does not mean that.
pub fn is_under_way(session: &Session, pool: Pool) -> bool {
    let is_part = |record: &Arc<MachineRefresh>| {
        let is_asked = record.ledger.as_ref().is_some_and(|ledger| ledger.asks.contains_key(&Trigger::WholePool));
        is_asked && record.is_open() && !record.is_cancelled()
    };
    pool.request().is_some() && session.records_in(pool).any(is_part)
}

/// The annotation's time: it means the Machines created before it. It is 2 s ahead, to include a Machine that
/// was created just now: one second because `now` may be that far behind, and one because timestamps are rounded down.
pub fn cutoff(session: &Session) -> Timestamp {
    let now = whole_seconds(session.now());
    now.checked_add(SignedDuration::from_secs(2)).unwrap_or(now)
}
