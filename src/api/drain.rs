//! A drain of ours, kept on the Node. It is written with the cordon, so no pod is evicted before its count is stored.
//!
//! It is JSON in an annotation, and a stored format: add only fields that have a default.

use std::collections::BTreeMap;
use std::ops::Not;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeDrain {
    pub since: Timestamp,
    /// By a name such as `Deployment shop/web`.
    pub workloads: BTreeMap<String, ReadyPods>,
    /// When every pod had left, and its successor was Ready. The soak counts from then.
    pub emptied_at: Option<Timestamp>,
    /// Whether the label that takes the Node out of load balancers is ours.
    #[serde(skip_serializing_if = "Not::not")]
    pub excluded: bool,
    /// When the Node was opened again, for its pods to come back.
    pub returned_at: Option<Timestamp>,
    /// Set on the Node of a spare whose pods did not run elsewhere.
    #[serde(skip_serializing_if = "Not::not")]
    pub failed: bool,
}

/// What a workload had before the drain.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ReadyPods {
    pub all: usize,
    /// Those on the Node.
    pub here: usize,
    /// When one had left with no successor, and its controller is of a kind that may not want one.
    pub missed_at: Option<Timestamp>,
}

impl NodeDrain {
    /// One that cannot be read counts as begun long ago. So it is undone, and a new one begins.
    pub fn parse(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }
}
