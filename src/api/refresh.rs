//! `MachineRefresh`: the request for one Machine, and the record of what became of it.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::CustomResource;
use kube::core::Selector;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_with::skip_serializing_none;
use strum::{Display, EnumIter};

use super::condition::Condition;
use super::strategy::{Strategy, StrategyChoice};

pub const MAX_REASON_CHARS: usize = 1024;
pub const MAX_REQUESTER_CHARS: usize = 256;
/// As JSON.
const MAX_AVOID_BYTES: usize = 16 << 10;
/// The operator of the selector that we keep in the place of a larger one.
const TOO_LARGE: &str = "TooLarge";

pub const TRIED_FIRST: &str = "TriedFirst";
pub const ADMITTED: &str = "Admitted";
pub const REPLACEMENT_READY: &str = "ReplacementReady";
pub const WORKLOADS_MOVED: &str = "WorkloadsMoved";
pub const MACHINE_DELETED: &str = "MachineDeleted";
pub const REPLICAS_RESTORED: &str = "ReplicasRestored";
pub const SUCCEEDED: &str = "Succeeded";
pub const WORKLOADS_SAFE: &str = "WorkloadsSafe";

/// What to refresh.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "refresh.cluster.x-k8s.io",
    version = "v1alpha1",
    kind = "MachineRefresh",
    plural = "machinerefreshes",
    shortname = "mr",
    category = "cluster-api",
    namespaced,
    status = "MachineRefreshStatus",
    doc = "MachineRefresh replaces one Machine, new before old, and records how it went. \
           It is removed 7 days after it ends. Deleting it cancels the refresh.",
    selectable = ".status.phase",
    selectable = ".status.clusterName",
    selectable = ".spec.machineName",
    printcolumn = r#"{"name":"Cluster","type":"string","jsonPath":".status.clusterName"}"#,
    printcolumn = r#"{"name":"Machine","type":"string","jsonPath":".spec.machineName"}"#,
    printcolumn = r#"{"name":"Replacement","type":"string","jsonPath":".status.replacement"}"#,
    printcolumn = r#"{"name":"Trigger","type":"string","jsonPath":".status.trigger"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Waiting On","type":"string","jsonPath":".status.waitingOn"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Strategy","type":"string","jsonPath":".status.strategy","priority":1}"#,
    printcolumn = r#"{"name":"Requested By","type":"string","jsonPath":".spec.requestedBy","priority":1}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.message","priority":1}"#
)]
#[serde(rename_all = "camelCase")]
pub struct MachineRefreshSpec {
    /// The Machine to replace, in this namespace. It cannot be changed.
    #[schemars(
        length(min = 1, max = 253),
        regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"),
        extend("x-kubernetes-validations" = [{
            "rule": "self == oldSelf",
            "message": "machineName cannot be changed: cancel this MachineRefresh and create another",
        }])
    )]
    pub machine_name: String,
    /// Why, for the people who read this later.
    #[schemars(length(max = MAX_REASON_CHARS))]
    pub reason: Option<String>,
    /// Set to true to keep the Machine and remove its spare. It has no effect once the Machine is being deleted.
    pub cancel: Option<bool>,
    /// How to replace the Machine, in place of the policy's strategy. A new request that reopens the record clears it.
    pub strategy: Option<StrategyChoice>,
    /// Set to true to cordon the Node now, so that no new pod lands on it while it waits. If the Machine stays, our
    /// cordon is undone. A new request that reopens the record clears it, as it does keep and avoid.
    pub cordon: Option<bool>,
    /// Set to true to drain the Machine and free its place in the pool, but keep its VM until `kubectl refresh discard`.
    pub keep: Option<bool>,
    /// A new Machine whose Node has these labels is discarded. That uses up an attempt.
    #[schemars(transform = small_selector)]
    pub avoid: Option<LabelSelector>,
    /// Who has asked, for the people who read this later. It is their own word: the audit log has the proof.
    #[schemars(length(max = MAX_REQUESTER_CHARS))]
    pub requested_by: Option<String>,
}

impl MachineRefreshSpec {
    pub fn keeps(&self) -> bool {
        self.keep == Some(true)
    }

    /// An empty selector would match every Node, so it counts as none.
    pub fn avoided(&self) -> Result<Option<Selector>, &'static str> {
        let avoid = self.avoid.clone().unwrap_or_default();
        if self.has_huge_avoid() || avoid.match_expressions.iter().flatten().any(|it| it.operator == TOO_LARGE) {
            return Err("it is larger than 16 KiB, so give those Nodes one label in common");
        }
        let selector = Selector::try_from(avoid)
            .or(Err("its operators are In or NotIn with values, and Exists or DoesNotExist without"))?;
        Ok(Some(selector).filter(|it| !it.selects_all()))
    }

    /// For the cache. The spec is refused as before, and takes no memory for it.
    pub fn without_huge_avoid(mut self) -> Self {
        if self.has_huge_avoid() {
            let mark = LabelSelectorRequirement { operator: TOO_LARGE.to_owned(), ..Default::default() };
            self.avoid = Some(LabelSelector { match_expressions: Some(vec![mark]), match_labels: None });
        }
        self
    }

    fn has_huge_avoid(&self) -> bool {
        self.avoid.as_ref().is_some_and(|avoid| json!(avoid).to_string().len() > MAX_AVOID_BYTES)
    }
}

/// Has the API server refuse a label selector that is far larger than any real one.
pub fn small_selector(schema: &mut Schema) {
    let Some(fields) = schema.get_mut("properties") else { return };
    fields["matchLabels"]["maxProperties"] = json!(32);
    fields["matchLabels"]["additionalProperties"]["maxLength"] = json!(63);
    fields["matchExpressions"]["maxItems"] = json!(32);
    let expression = &mut fields["matchExpressions"]["items"]["properties"];
    expression["key"]["maxLength"] = json!(317);
    expression["values"]["maxItems"] = json!(256);
    expression["values"]["items"]["maxLength"] = json!(63);
}

/// How far the refresh has come.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineRefreshStatus {
    /// The stage that the refresh is in. Succeeded, Failed and Cancelled are ends.
    pub phase: Option<Phase>,
    /// The reason for which it waits now. Empty once it has ended.
    pub waiting_on: Option<String>,
    /// What it waits for, or how it ended, and what you can do.
    pub message: Option<String>,
    /// What asked for it. Where several did, the most urgent.
    pub trigger: Option<Trigger>,
    /// The strategy of the attempt in flight, or of the last one.
    pub strategy: Option<Strategy>,
    /// Which policy gave which settings, when this status last changed. The others have their defaults.
    pub settings_from: Option<String>,
    /// The MachineHealthCheck that asked, if one did.
    pub health_check: Option<String>,
    /// What that check found, in Cluster API's words.
    pub health_check_finding: Option<String>,
    /// The Machine's Cluster.
    pub cluster_name: Option<String>,
    /// The Machine's MachineDeployment.
    pub machine_deployment: Option<String>,
    /// The kind and the name of the Machine's pool, such as MachineSet/gpu, if that is no MachineDeployment.
    pub pool: Option<String>,
    /// The Machine's Node.
    pub node_name: Option<String>,
    /// The new Machine.
    pub replacement: Option<String>,
    /// The new Machine's Node.
    pub replacement_node_name: Option<String>,
    /// The attempts so far, with the one in flight. One that gave way to the pool's owner is not counted.
    #[schemars(with = "Option<i32>")]
    pub attempts: Option<u32>,
    /// When it was asked for, or last retried.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub request_time: Option<Timestamp>,
    /// When its first attempt began.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub start_time: Option<Timestamp>,
    /// When it ended.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub end_time: Option<Timestamp>,
    /// The steps: Admitted, ReplacementReady, WorkloadsMoved, MachineDeleted, ReplicasRestored and Succeeded.
    /// Succeeded is Unknown until the refresh ends. WorkloadsSafe is False if pods have an outage to bear,
    /// or were not checked. TriedFirst says whether the remediation that tryFirst names has mended the Machine.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Pending,
    Surging,
    Draining,
    Retiring,
    RollingBack,
    Succeeded,
    Failed,
    Cancelled,
}

impl Phase {
    /// Whether an attempt is under way, and has neither deleted its Machine nor been given up.
    pub fn can_go_either_way(self) -> bool {
        matches!(self, Self::Surging | Self::Draining)
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

// In order of urgency.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumIter,
)]
pub enum Trigger {
    HealthCheck,
    GuardedDelete,
    #[default]
    Direct,
    MachineAnnotation,
    DeploymentAnnotation,
    Campaign,
    WholePool,
    MaxAge,
}

impl Trigger {
    /// Whether the request is the record itself, so that nothing of it stands once the record has ended.
    pub fn is_the_records_own(self) -> bool {
        matches!(self, Self::GuardedDelete | Self::Direct | Self::Campaign)
    }
}
