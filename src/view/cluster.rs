use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::raw::{Conditions, Raw};
use super::{ConditionStatus, Meta};
use crate::api::keys::capi;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw<Spec, Status>")]
pub struct Cluster {
    pub meta: Meta,
    pub labels: BTreeMap<String, String>,
    pub paused: bool,
    /// Cluster API's `Paused` condition.
    pub seen_paused: ConditionStatus,
    /// `RemoteConnectionProbe`. Without contact, the Node conditions on Machines are stale.
    pub contact: ConditionStatus,
}

impl Cluster {
    /// Since when Cluster API has been able to work on the Cluster without a break.
    pub fn running_since(&self) -> Option<Timestamp> {
        let running = !self.paused && self.seen_paused.is_false() && self.contact.is_true();
        running.then(|| self.seen_paused.since.max(self.contact.since))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    paused: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Conditions,
}

impl From<Raw<Spec, Status>> for Cluster {
    fn from(Raw { metadata, spec, status }: Raw<Spec, Status>) -> Self {
        Self {
            meta: metadata.meta(),
            paused: spec.paused || metadata.has_annotation(capi::PAUSED),
            seen_paused: status.conditions.signal("Paused"),
            contact: status.conditions.signal("RemoteConnectionProbe"),
            labels: metadata.labels,
        }
    }
}
