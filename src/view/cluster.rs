use std::collections::BTreeMap;

use jiff::Timestamp;
use semver::Version;
use serde::Deserialize;

use super::raw::{Raw, read};
use super::versions::version;
use super::{ClosedGate, ConditionStatus, Meta, Reference};
use crate::api::keys::capi;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw")]
pub struct Cluster {
    pub meta: Meta,
    pub labels: BTreeMap<String, String>,
    pub paused: bool,
    pub gates: Vec<ClosedGate>,
    /// Cluster API's `Paused` condition.
    pub seen_paused: ConditionStatus,
    /// `RemoteConnectionProbe`. Without contact, the Node conditions on Machines are stale.
    pub contact: ConditionStatus,
    pub control_plane: Option<Reference>,
    /// Only under a ClusterClass.
    pub topology_version: Option<Version>,
}

impl Cluster {
    /// Since when Cluster API has been able to work on the Cluster without a break.
    pub fn running_since(&self) -> Option<Timestamp> {
        let running = !self.paused && self.seen_paused.is_false() && self.contact.is_true();
        running.then(|| self.seen_paused.since.max(self.contact.since))
    }
}

impl From<Raw> for Cluster {
    fn from(Raw { metadata, spec, status }: Raw) -> Self {
        Self {
            meta: metadata.meta(),
            paused: spec["paused"] == true || metadata.has_annotation(capi::PAUSED),
            seen_paused: status.conditions.status_of("Paused"),
            contact: status.conditions.status_of("RemoteConnectionProbe"),
            control_plane: read(&spec["controlPlaneRef"]),
            topology_version: version(&spec["topology"]["version"]),
            gates: metadata.closed_gates(),
            labels: metadata.labels,
        }
    }
}
