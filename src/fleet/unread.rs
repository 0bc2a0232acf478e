//! The refreshes that must wait because the controller has not read all that could stop them.
//!
//! A campaign holds and withdraws its refreshes with annotations. Those are missing if it was stopped while no controller
//! ran, so the lack of one is not enough for a refresh to go on.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Fleet;
use crate::api::keys;
use crate::plan::{Snapshot, Subject};
use crate::view::{MachineRefresh, Unread};

impl Fleet {
    /// Returns the subjects to decide again.
    pub fn set_campaign_going(&mut self, uid: &str, is_going: bool) -> BTreeSet<Subject> {
        let going = self.campaigns_going.get_or_insert_default();
        if !(if is_going { going.insert(uid.to_owned()) } else { going.remove(uid) }) {
            return BTreeSet::new();
        }
        let its_own = self.store.records.all().filter(|record| record.is_open() && record.campaign_uid() == Some(uid));
        its_own.map(|record| Subject::of_record(record)).collect()
    }

    pub fn awaits_campaign(&self, record: &MachineRefresh) -> bool {
        let is_stopped = record.is_withdrawn || record.gates.iter().any(|gate| gate.name == keys::CAMPAIGN_GATE);
        let campaign = record.campaign_uid().zip(self.campaigns_going.as_ref());
        record.is_open() && !is_stopped && campaign.is_some_and(|(uid, going)| !going.contains(uid))
    }

    pub(super) fn note_unread(&self, snapshot: &mut Snapshot) {
        let of_namespace = self.overfull.contains(&snapshot.subject.namespace).then_some(Unread::Namespace);
        for record in snapshot.records.values_mut().filter(|record| record.is_open()) {
            let unread = self.awaits_campaign(record).then_some(Unread::Campaign).or(of_namespace);
            if record.unread != unread {
                Arc::make_mut(record).unread = unread;
            }
        }
    }
}
