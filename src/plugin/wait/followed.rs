//! One refresh that `--wait` follows, and what has been seen of it.

use jiff::Timestamp;

use crate::api::reason::Reason;
use crate::api::refresh::Phase;
use crate::plugin::session::{Key, Session, key};
use crate::view::MachineRefresh;

#[derive(Default)]
pub struct Followed {
    /// Of the MachineRefresh.
    pub key: Key,
    pub machine: String,
    /// The MachineRefresh, once its status is about our request.
    pub record: Option<MachineRefresh>,
    /// How it ended and why, if no status will say so.
    pub inferred_end: Option<(Phase, &'static str)>,
    /// What was last printed about it.
    pub printed: String,
    /// The last warning about its pods that was printed.
    pub warned: String,
    /// After a retry, the time of the previous request, whose status is ignored.
    previous_request: Option<Timestamp>,
    exists: bool,
    /// Whether the watch's latest list has it.
    pub is_listed: bool,
}

impl Followed {
    /// A MachineRefresh that has not been seen yet, and will have its Machine's name.
    pub fn expected(namespace: &str, machine: &str) -> Self {
        Self { key: (namespace.to_owned(), machine.to_owned()), machine: machine.to_owned(), ..Self::default() }
    }

    pub fn existing(record: &MachineRefresh) -> Self {
        Self { key: key(&record.meta), machine: record.machine().to_owned(), exists: true, ..Self::default() }
    }

    /// A MachineRefresh that was asked to start over. The ending that it has now does not count.
    pub fn retried(record: &MachineRefresh) -> Self {
        let ended = record.ledger.as_ref().filter(|ledger| !ledger.is_open());
        Self { previous_request: ended.map(|ledger| ledger.requested), ..Self::existing(record) }
    }

    /// A Machine of a pool's request. `None` if the request is old, and this Machine is gone or was dismissed from it.
    pub fn in_pool(session: &Session, namespace: &str, machine: &str, is_new: bool) -> Option<Self> {
        if let Some(record) = session.record_of(namespace, machine) {
            return Some(if is_new { Self::retried(record) } else { Self::existing(record) });
        }
        let is_awaited = session.fleet.store.machines.get(namespace, machine).is_some_and(|machine| {
            machine.refreshing.as_ref().is_none_or(|ours| ours.condition.reason != Reason::Dismissed.as_str())
        });
        (is_new || is_awaited).then(|| Self::expected(namespace, machine))
    }

    pub fn phase(&self) -> Phase {
        let reported = self.record.as_ref().map_or(Phase::Pending, MachineRefresh::phase);
        self.inferred_end.map_or(reported, |(phase, _)| phase)
    }

    pub fn is_unanswered(&self) -> bool {
        self.record.is_none() && self.inferred_end.is_none()
    }

    pub fn update(&mut self, record: MachineRefresh) {
        (self.exists, self.is_listed) = (true, true);
        let is_previous = record.ledger.as_ref().is_some_and(|ledger| Some(ledger.requested) == self.previous_request);
        if !self.phase().has_ended() && record.has_current_status() && !is_previous {
            self.record = Some(record);
        }
    }

    /// The MachineRefresh is not there. If it once was, it has been deleted.
    pub fn note_absence(&mut self) {
        let why = "The record was deleted. That cancels, until the point of no return.";
        if self.exists && !self.phase().has_ended() {
            self.inferred_end = Some((Phase::Cancelled, why));
        }
    }
}
