use serde::Deserialize;
use serde_json::Value;

use super::raw::{Raw, read};
use super::{ClosedGate, Meta};
use crate::api::campaign::{RefreshCampaignSpec, RefreshCampaignStatus};
use crate::api::keys::{self, capi};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw<Value, Value>")]
pub struct Campaign {
    pub meta: Meta,
    /// If it cannot be read, it is the default, which the API server never admits.
    pub spec: RefreshCampaignSpec,
    pub status: RefreshCampaignStatus,
    pub gates: Vec<ClosedGate>,
    pub watch_filter: Option<String>,
    /// The UID that it had when its targets were chosen. A backup keeps this, and a restore changes its UID.
    pub chosen_as: Option<String>,
}

impl Campaign {
    pub fn is_cancelled(&self) -> bool {
        self.spec.cancel == Some(true) || self.meta.deleting
    }

    /// Whether the controller has seen the present spec. An ending holds for every later spec.
    pub fn has_current_status(&self) -> bool {
        let generation = self.status.succeeded().and_then(|condition| condition.observed_generation);
        generation == Some(self.meta.generation) || self.status.has_ended()
    }
}

impl AsRef<Meta> for Campaign {
    fn as_ref(&self) -> &Meta {
        &self.meta
    }
}

impl From<Raw<Value, Value>> for Campaign {
    fn from(Raw { metadata, spec, status }: Raw<Value, Value>) -> Self {
        Self {
            meta: metadata.meta(),
            spec: read(&spec),
            status: read(&status),
            gates: metadata.closed_gates(),
            chosen_as: metadata.annotation(keys::CAMPAIGN_UID).map(str::to_owned),
            watch_filter: metadata.label(capi::WATCH_FILTER),
        }
    }
}
