//! `RefreshCampaign`: many Machines, refreshed in stages.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::campaign_reason::CampaignReason;
use super::condition::{self, Condition, Truth};
use super::quantity::{DurationText, ShareText};
use super::refresh::{MAX_REASON_CHARS, MAX_REQUESTER_CHARS, SUCCEEDED, small_selector};
use super::strategy::StrategyChoice;

pub const KIND: &str = "RefreshCampaign";
pub const PATH: &str = "/apis/refresh.cluster.x-k8s.io/v1alpha1/refreshcampaigns";
/// The name is the value of a label on each MachineRefresh.
pub const MAX_NAME_CHARS: usize = 63;
pub const MAX_MACHINE_NAME_CHARS: usize = 253;
pub const MAX_REPLACEMENTS: usize = 500;

/// Which Machines to refresh, and at what pace.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "refresh.cluster.x-k8s.io",
    version = "v1alpha1",
    kind = "RefreshCampaign",
    plural = "refreshcampaigns",
    shortname = "campaign",
    shortname = "campaigns",
    status = "RefreshCampaignStatus",
    doc = "RefreshCampaign chooses Machines once, and makes a MachineRefresh for each, stage by stage. \
           It is cluster-scoped. Deleting it cancels it.",
    printcolumn = r#"{"name":"Targets","type":"integer","jsonPath":".status.targets"}"#,
    printcolumn = r#"{"name":"Replaced","type":"integer","jsonPath":".status.replaced"}"#,
    printcolumn = r#"{"name":"Failed","type":"integer","jsonPath":".status.failed"}"#,
    printcolumn = r#"{"name":"Stage","type":"integer","jsonPath":".status.stage"}"#,
    printcolumn = r#"{"name":"Waiting On","type":"string","jsonPath":".status.waitingOn"}"#,
    printcolumn = r#"{"name":"Succeeded","type":"string","jsonPath":".status.conditions[?(@.type==\"Succeeded\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Estimated End","type":"string","jsonPath":".status.estimatedEndTime","priority":1}"#,
    printcolumn = r#"{"name":"Requested By","type":"string","jsonPath":".spec.template.requestedBy","priority":1}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.message","priority":1}"#
)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(oldSelf.cancel) || !oldSelf.cancel || (has(self.cancel) && self.cancel)",
    "message": "a cancel cannot be taken back: create another RefreshCampaign",
}]))]
#[serde(rename_all = "camelCase")]
pub struct RefreshCampaignSpec {
    /// Why, for the people who read this later. Each MachineRefresh gets it too.
    #[schemars(length(max = MAX_REASON_CHARS))]
    pub reason: Option<String>,
    /// The Machines. All fields that are given must match, and at least one is required. It cannot be changed.
    pub targets: Targets,
    /// The stages, in order. The last repeats until no target is left. With none, all targets are one stage.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub stages: Vec<Stage>,
    /// Prometheus queries. Any sample, or no whole answer, holds the campaign. They go to the controller's --prometheus-url.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub queries: Vec<Query>,
    /// How many failed refreshes and unhealthy replacements are tolerated. One more holds the campaign, until you raise
    /// this or mend one. The default is 0.
    #[schemars(with = "Option<i32>", range(min = 0))]
    pub max_failures: Option<u32>,
    /// While true, none of its refreshes makes a VM or deletes a Machine. Repairs go on.
    pub paused: Option<bool>,
    /// The number of the one stage that is approved. Stages count from 1, and each repeat has a number of its own.
    #[schemars(with = "Option<i32>", range(min = 0))]
    pub approved_stage: Option<u32>,
    /// Who has set approvedStage, for the report.
    pub approved_by: Option<Approver>,
    /// Set to true to withdraw its requests and end it. That cannot be taken back.
    pub cancel: Option<bool>,
    /// The spec of the MachineRefreshes that it makes from now on.
    pub template: Option<Template>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self == oldSelf",
    "message": "targets cannot be changed, since they are chosen once: create another RefreshCampaign",
}, {
    "rule": "(has(self.namespaces) && size(self.namespaces) > 0) || has(self.createdBefore) \
        || size(self.?clusterSelector.?matchLabels.orValue({})) + size(self.?clusterSelector.?matchExpressions.orValue([])) \
        + size(self.?machineSelector.?matchLabels.orValue({})) + size(self.?machineSelector.?matchExpressions.orValue([])) \
        + size(self.?nodeSelector.?matchLabels.orValue({})) + size(self.?nodeSelector.?matchExpressions.orValue([])) > 0",
    "message": "this would select every Machine: give namespaces, createdBefore, or a selector that is not empty",
}]))]
#[serde(rename_all = "camelCase")]
pub struct Targets {
    /// The Machines' namespaces.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")))]
    pub namespaces: Vec<String>,
    /// The labels of their Clusters.
    pub cluster_selector: Option<LabelSelector>,
    /// The labels of the Machines.
    pub machine_selector: Option<LabelSelector>,
    /// The labels of their Nodes. Each Cluster that the other fields leave is read for this.
    pub node_selector: Option<LabelSelector>,
    /// Machines that were created before this time, such as 2027-03-01T02:00:00Z or 2027-03-01. With no zone it is UTC.
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^ *[0-9]{4}-[0-9]{2}-[0-9]{2}')",
        "message": "write a time like 2027-03-01T02:00:00Z, or a date like 2027-03-01",
    }]))]
    pub created_before: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    /// How many Machines: a count, or a percentage of all targets, rounded up.
    #[schemars(with = "Value", extend("x-kubernetes-int-or-string" = true, "maxLength" = 8, "x-kubernetes-validations" = [{
        "rule": "type(self) == int ? self >= 1 : self.matches('^([1-9][0-9]*|[1-9][0-9]?%|100%)$')",
        "message": "use a count from 1, or a percentage from 1% to 100% with no space in it",
    }]))]
    pub count: ShareText,
    /// How long to wait after this stage, before the next starts.
    pub soak: Option<DurationText>,
    /// With Manual, it starts once spec.approvedStage has its number, each time. The default is Automatic.
    pub approval: Option<Approval>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Approval {
    Automatic,
    Manual,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approver {
    /// The stage that they have approved, so that the approval of another is not taken for theirs.
    #[schemars(with = "i32", range(min = 0))]
    pub stage: u32,
    /// Their user name. It is their own word: the audit log has the proof.
    #[schemars(length(max = MAX_REQUESTER_CHARS))]
    pub user: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Query {
    /// What messages call it.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// PromQL that returns nothing while all is well.
    #[schemars(length(min = 1, max = 4096))]
    pub query: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Template {
    /// In place of the campaign's reason.
    #[schemars(length(max = MAX_REASON_CHARS))]
    pub reason: Option<String>,
    /// How to replace each Machine, in place of its policy's strategy.
    pub strategy: Option<StrategyChoice>,
    /// Set to true to cordon each Node when its MachineRefresh is made.
    pub cordon: Option<bool>,
    /// Set to true to keep each VM until `kubectl refresh discard`.
    pub keep: Option<bool>,
    /// A new Machine whose Node has these labels is discarded. That uses up an attempt.
    #[schemars(transform = small_selector)]
    pub avoid: Option<LabelSelector>,
    /// Who has asked. It is their own word: the audit log has the proof.
    #[schemars(length(max = MAX_REQUESTER_CHARS))]
    pub requested_by: Option<String>,
}

/// How far the campaign has come.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RefreshCampaignStatus {
    /// The reason for which it waits now. Empty once it has ended.
    pub waiting_on: Option<String>,
    /// What it waits for, or how it ended, and what you can do.
    pub message: Option<String>,
    /// How many Machines were chosen. The six counts from pending to skipped add up to this.
    pub targets: Option<i32>,
    /// The targets whose stage has not started.
    pub pending: Option<i32>,
    /// The targets of the present stage that have not ended.
    pub active: Option<i32>,
    /// The targets that it has replaced.
    pub replaced: Option<i32>,
    /// The targets that something else has removed, such as a rollout or another refresh.
    pub gone: Option<i32>,
    /// The targets whose refresh has failed.
    pub failed: Option<i32>,
    /// The targets that stay because their MachineRefresh was cancelled or deleted.
    pub skipped: Option<i32>,
    /// The Machines that match and are no targets, because their refresh would be refused.
    pub left_out: Option<i32>,
    /// Some of those, and why.
    pub left_out_message: Option<String>,
    /// The number of the last stage that has started, from 1.
    #[schemars(with = "Option<i32>")]
    pub stage: Option<u32>,
    /// The number of the stage that lacks its approval, once the stage before it has ended.
    #[schemars(with = "Option<i32>")]
    pub unapproved_stage: Option<u32>,
    /// When that last stage started.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub stage_start_time: Option<Timestamp>,
    /// When it ended, and its soak began.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub stage_end_time: Option<Timestamp>,
    /// How many targets were replaced or had failed when it started.
    pub tried_before_stage: Option<i32>,
    /// For how long its refreshes were free to move before workingSince. Soaks, holds and closed windows do not count.
    pub stage_seconds: Option<i64>,
    /// Since when they are free to move. Empty while they are not.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub working_since: Option<Timestamp>,
    /// When it ends at the pace so far and in the pools' windows, if approvals come at once. Empty before the first
    /// replacement, and while it is held.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub estimated_end_time: Option<Timestamp>,
    /// When it ended.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub end_time: Option<Timestamp>,
    /// For the controller: the state of each target, in runs such as 40R1F959P.
    pub progress: Option<String>,
    /// For the controller: the same, as far as the CampaignReports have it.
    pub reported: Option<String>,
    /// For the controller: the place of the last stage's first target in the CampaignTargets, from 0.
    #[schemars(with = "Option<i32>")]
    pub first_of_stage: Option<u32>,
    /// For the controller: the first few new Machines of the last stage, and those that it has seen unhealthy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_REPLACEMENTS))]
    pub replacements: Vec<Replacement>,
    /// Succeeded is Unknown until it ends, and True only if every Machine that matched is gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Replacement {
    /// The place in the CampaignTargets of the Machine that it has replaced, from 0.
    #[schemars(with = "i32")]
    pub target: u32,
    /// Its name, in that Machine's namespace.
    #[schemars(length(max = MAX_MACHINE_NAME_CHARS))]
    pub name: String,
    /// Whether it is sick, or was when it went.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unhealthy: bool,
}

impl RefreshCampaignStatus {
    pub fn succeeded(&self) -> Option<&Condition> {
        condition::find(&self.conditions, SUCCEEDED)
    }

    pub fn has_ended(&self) -> bool {
        self.succeeded().is_some_and(|condition| condition.status != Truth::Unknown)
    }

    /// What it waits for, or why it ended.
    pub fn reason(&self) -> Option<CampaignReason> {
        self.succeeded()?.reason.parse().ok()
    }
}
