use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;
use serde_json::Value;

use super::raw::{Raw, read};
use super::{ClosedGate, Meta};
use crate::api::keys;
use crate::api::ledger::Ledger;
use crate::api::pool_refresh::PoolRefreshSpec;
use crate::api::refresh::{MachineRefreshSpec, MachineRefreshStatus, Phase};
use crate::text::clipped;

const MAX_UID_CHARS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw<Value, Value>")]
pub struct MachineRefresh {
    pub meta: Meta,
    pub owners: Vec<OwnerReference>,
    pub spec: MachineRefreshSpec,
    pub status: MachineRefreshStatus,
    /// `None` until we have taken up a record that a user created.
    pub ledger: Option<Ledger>,
    /// Why the ledger that it has cannot be read.
    pub ledger_fault: Option<String>,
    pub retry: bool,
    /// Whether that retry asks for the Machine by name.
    pub by_name: bool,
    pub gates: Vec<ClosedGate>,
    /// The RefreshCampaign that has made it.
    pub campaign: Option<String>,
    /// Whether that has withdrawn its request.
    pub is_withdrawn: bool,
    pub made_by: Option<Box<Maker>>,
    /// The options in its spec that other campaigns have added, each with that campaign's UID.
    pub lent_options: Vec<(&'static str, String)>,
    /// What the controller has yet to read before it may move. It is set for each decision, and is not in the object.
    pub unread: Option<Unread>,
}

/// Which campaign of that name a MachineRefresh says has made it. Its tenant can write that too.
#[derive(Clone, Debug, PartialEq)]
pub struct Maker {
    pub campaign_uid: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unread {
    /// Its campaign is not known to go on, and has not held or withdrawn it yet.
    Campaign,
    /// Its namespace has more objects than we keep.
    Namespace,
}

impl MachineRefresh {
    pub fn machine(&self) -> &str {
        &self.spec.machine_name
    }

    pub fn campaign_uid(&self) -> Option<&str> {
        Some(&self.made_by.as_ref()?.campaign_uid)
    }

    /// The [key](crate::api::pool) of its Machine's pool.
    pub fn pool(&self) -> Option<&str> {
        let reported = || self.status.machine_deployment.as_deref().or(self.status.pool.as_deref());
        if self.may_hold_its_pool() { reported() } else { self.ledger.as_ref()?.pool() }
    }

    /// Whether it has failed, and its ledger, which would say whether that holds its pool, cannot be read.
    pub fn may_hold_its_pool(&self) -> bool {
        self.ledger_fault.is_some() && self.status.phase == Some(Phase::Failed)
    }

    /// `None` until its Machine has been seen.
    pub fn cluster(&self) -> Option<&str> {
        Some(&self.ledger.as_ref()?.binding.as_ref()?.cluster)
    }

    pub fn is_open(&self) -> bool {
        self.ledger_fault.is_none() && self.ledger.as_ref().is_none_or(Ledger::is_open)
    }

    pub fn is_cancelled(&self) -> bool {
        self.spec.cancel == Some(true) || self.meta.deleting
    }
}

impl AsRef<Meta> for MachineRefresh {
    fn as_ref(&self) -> &Meta {
        &self.meta
    }
}

impl From<Raw<Value, Value>> for MachineRefresh {
    fn from(Raw { metadata, spec, status }: Raw<Value, Value>) -> Self {
        let ledger = metadata.annotation(keys::LEDGER).map(serde_json::from_str).transpose();
        Self {
            meta: metadata.meta(),
            spec: read::<MachineRefreshSpec>(&spec).without_huge_avoid(),
            status: read(&status),
            ledger_fault: ledger.as_ref().err().map(ToString::to_string),
            ledger: ledger.unwrap_or_default(),
            retry: metadata.has_annotation(keys::RETRY),
            by_name: metadata.annotation(keys::RETRY).is_some_and(|it| it.trim().eq_ignore_ascii_case(keys::BY_NAME)),
            gates: metadata.closed_gates(),
            campaign: metadata.label(keys::CAMPAIGN),
            is_withdrawn: metadata.has_annotation(keys::WITHDRAWN),
            lent_options: Vec::from_iter(keys::LENDABLE.into_iter().filter_map(|option| {
                Some((option, clipped(metadata.annotation(&format!("{}{option}", keys::LENT))?, MAX_UID_CHARS)))
            })),
            made_by: metadata
                .annotation(keys::CAMPAIGN_UID)
                .map(|uid| Box::new(Maker { campaign_uid: clipped(uid, MAX_UID_CHARS) })),
            unread: None,
            owners: metadata.owner_references,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw")]
pub struct PoolRefresh {
    pub meta: Meta,
    pub spec: PoolRefreshSpec,
}

impl From<Raw> for PoolRefresh {
    fn from(raw: Raw) -> Self {
        Self { meta: raw.metadata.meta(), spec: read(&raw.spec) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_huge_avoid_is_not_kept_and_cannot_be_used() {
        for (hosts, is_usable) in [(200, true), (100_000, false)] {
            let values = Vec::from_iter((0..hosts).map(|host| format!("esx-{host}")));
            let avoid = json!({"matchExpressions": [{"key": "host", "operator": "In", "values": values}]});
            let record = MachineRefresh::deserialize(json!({"spec": {"machineName": "m", "avoid": avoid}})).unwrap();
            assert_eq!(record.spec.avoided().is_ok(), is_usable);
            assert!(format!("{record:?}").len() < 5000 && record.machine() == "m");
        }
    }
}
