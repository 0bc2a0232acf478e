//! One refresh that is being followed, and what has been seen of it.

use jiff::Timestamp;

use crate::api::reason::Reason;
use crate::api::refresh::Phase;
use crate::plugin::standing;
use crate::plugin::survey::Survey;
use crate::view::MachineRefresh;

#[derive(Clone, Debug)]
pub struct Followed {
    namespace: String,
    name: String,
    pub machine: String,
    /// When the record's last request was made, if we wait for a later one.
    past_request: Option<Timestamp>,
    /// The record, once it is about our request.
    pub record: Option<Box<MachineRefresh>>,
    /// How it ended, if no record will tell.
    pub untold: Option<(Phase, &'static str)>,
    exists: bool,
    is_listed: bool,
}

impl Followed {
    /// A record that is yet to be seen, named after its Machine.
    pub fn to_come(namespace: &str, machine: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: machine.to_owned(),
            machine: machine.to_owned(),
            past_request: None,
            record: None,
            untold: None,
            exists: false,
            is_listed: false,
        }
    }

    pub fn as_it_is(record: &MachineRefresh) -> Self {
        Self { name: record.meta.name.clone(), exists: true, ..Self::to_come(&record.meta.namespace, record.machine()) }
    }

    /// A record that was asked to start over. The ending that it has now does not count.
    pub fn anew(record: &MachineRefresh) -> Self {
        let ended = record.ledger.as_ref().filter(|ledger| !ledger.is_open());
        Self { past_request: ended.map(|ledger| ledger.requested), ..Self::as_it_is(record) }
    }

    /// A Machine that a pool's request means. Of an old request, some may be long done with.
    pub fn in_pool(survey: &Survey, namespace: &str, machine: &str, is_new: bool) -> Option<Self> {
        if let Some(record) = survey.record_of(namespace, machine) {
            return Some(if is_new { Self::anew(record) } else { Self::as_it_is(record) });
        }
        let is_awaited = survey.store().machines.get(namespace, machine).is_some_and(|machine| {
            machine
                .refreshing
                .as_ref()
                .is_none_or(|refreshing| refreshing.condition.reason != Reason::Dismissed.as_str())
        });
        (is_new || is_awaited).then(|| Self::to_come(namespace, machine))
    }

    /// The record's namespace and name.
    pub fn key(&self) -> (&str, &str) {
        (&self.namespace, &self.name)
    }

    pub fn outcome(&self) -> Option<Phase> {
        let told = self.record.as_deref().map(standing::phase).filter(|phase| phase.has_ended());
        told.or(self.untold.map(|(phase, _)| phase))
    }

    pub fn is_unanswered(&self) -> bool {
        self.record.is_none() && self.untold.is_none()
    }

    pub fn see(&mut self, record: MachineRefresh) {
        (self.exists, self.is_listed) = (true, true);
        let is_past = record.ledger.as_ref().is_some_and(|ledger| Some(ledger.requested) == self.past_request);
        if self.outcome().is_none() && standing::is_current(&record) && !is_past {
            self.record = Some(Box::new(record));
        }
    }

    pub fn lose(&mut self) {
        if self.outcome().is_none() {
            self.untold =
                Some((Phase::Cancelled, "The record was deleted. That cancels, until the point of no return."));
        }
    }

    pub fn machine_is_gone(&mut self) {
        self.untold = Some((Phase::Succeeded, "The Machine is gone: someone else deleted it."));
    }

    pub fn begin_listing(&mut self) {
        self.is_listed = false;
    }

    /// A record may be deleted while the watch is broken.
    pub fn end_listing(&mut self) {
        if self.exists && !self.is_listed {
            self.lose();
        }
    }
}
