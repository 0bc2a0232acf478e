//! `CampaignReport`: what became of a campaign's targets. It outlasts their MachineRefreshes.
//!
//! The whole would not fit in one object, so each has one page of the targets.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub const KIND: &str = "CampaignReport";
pub const PATH: &str = "/apis/refresh.cluster.x-k8s.io/v1alpha1/campaignreports";
/// A page stays below etcd's limit even if every text is as long as it can be, and JSON escapes each character.
pub const TARGETS_PER_PAGE: usize = 100;
pub const MAX_WARNING_CHARS: usize = 400;

/// One page of the report.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "refresh.cluster.x-k8s.io",
    version = "v1alpha1",
    kind = "CampaignReport",
    plural = "campaignreports",
    doc = "CampaignReport says what became of up to 100 targets of a RefreshCampaign. It is cluster-scoped. \
           The controller writes it, `kubectl refresh campaign status` shows it, and it is deleted with its campaign."
)]
pub struct CampaignReportSpec {
    /// By their places in the CampaignTargets, from 0.
    #[schemars(with = "BTreeMap<String, Entry>", extend("x-kubernetes-map-type" = "atomic"))]
    pub targets: BTreeMap<usize, Entry>,
}

/// It is written twice, by merge patches: when the target's stage starts, and when the target ends.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub stage: Option<StageStart>,
    pub refresh: Option<Summary>,
}

/// What the campaign itself knows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StageStart {
    #[schemars(with = "i32")]
    pub number: u32,
    /// Empty unless the stage has needed an approval.
    pub approved_by: Option<String>,
}

/// What the target's MachineRefresh said at its end. A field that is empty is null, so that it clears an earlier try's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub node: Option<String>,
    pub replacement: Option<String>,
    pub replacement_node: Option<String>,
    pub reason: Option<String>,
    // These have no format, since the API server would refuse the whole page for one time that a tenant has made up.
    #[schemars(with = "Option<String>")]
    pub start_time: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub end_time: Option<Timestamp>,
    #[serde(default)]
    pub warnings: Vec<String>,
}
