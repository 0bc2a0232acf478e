//! What will not end well unless someone acts. A pause, a gate or a window is someone's choice, and does not count.

use jiff::SignedDuration;

use super::session::Session;
use crate::api::condition;
use crate::api::refresh::{Phase, REPLACEMENT_READY};
use crate::view::MachineRefresh;

/// A controller takes up a record within a second or so.
const UNANSWERED_AFTER: SignedDuration = SignedDuration::from_secs(30);
const LONG_DRAIN: SignedDuration = SignedDuration::from_mins(30);

impl Session {
    pub fn is_stuck(&self, record: &MachineRefresh) -> bool {
        self.fleet.store.stop_of_repair(record).is_some()
            || self.long_drain(record).is_some()
            || self.is_in_trouble(record)
            || self.is_unanswered(record)
    }

    /// For how long Cluster API has been deleting its Machine, if that is too long.
    pub fn long_drain(&self, record: &MachineRefresh) -> Option<SignedDuration> {
        let ready = condition::find(&record.status.conditions, REPLACEMENT_READY)?;
        let time = self.now().duration_since(ready.last_transition_time);
        (record.phase() == Phase::Retiring && time > LONG_DRAIN).then_some(time)
    }

    /// Whether it waits or has failed with a warning. A failure is history once its Machine is gone.
    pub fn is_in_trouble(&self, record: &MachineRefresh) -> bool {
        record.needs_attention() && !(record.phase().has_ended() && self.machine_of(record).is_none())
    }

    pub fn is_unanswered(&self, record: &MachineRefresh) -> bool {
        record.ledger.is_none() && record.is_open() && self.now().duration_since(record.meta.created) > UNANSWERED_AFTER
    }
}
