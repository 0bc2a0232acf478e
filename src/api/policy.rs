//! `RefreshPolicy`: optional settings for the pools of a namespace.
//!
//! The defaults here are filled in after a pool's two policies have been merged, and never by the API server.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::skip_serializing_none;
use smart_default::SmartDefault;

use super::condition::Condition;
use super::quantity::{DurationText, ShareText, above_zero};
use super::strategy::StrategyChoice;

pub const MAX_LISTED_POOLS: usize = 100;
pub const VALID: &str = "Valid";

/// Which pools the policy governs, and how they are refreshed.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "refresh.cluster.x-k8s.io",
    version = "v1alpha1",
    kind = "RefreshPolicy",
    plural = "refreshpolicies",
    category = "cluster-api",
    namespaced,
    status = "RefreshPolicyStatus",
    doc = "RefreshPolicy sets budgets, timeouts, windows and workload handling for the pools in its \
           namespace. One applies to a pool: the highest priority, then the first name. A setting that it leaves \
           out comes from the pool's FleetRefreshPolicy, or else has its default."
)]
#[serde(rename_all = "camelCase", default)]
pub struct RefreshPolicySpec {
    /// The labels of the Clusters that it applies to. Empty selects all.
    pub cluster_selector: Option<LabelSelector>,
    /// The labels of the pools that it applies to: MachineDeployments, and also stand-alone MachineSets, MachinePools and
    /// KubeadmControlPlanes. Empty selects all.
    pub machine_deployment_selector: Option<LabelSelector>,
    /// Where several policies of one kind select a pool, the highest priority wins, then the first name.
    pub priority: i32,
    /// Starts nothing while true, whatever the pool's other policy says. Work in flight finishes.
    pub paused: bool,
    /// How many Machines are refreshed at once, whatever asked for them.
    pub budget: Budget,
    /// How Machines are replaced. Surge pauses the pool and raises its MachineSet. Detach takes the Machine out of its
    /// set, which makes another. DeleteFirst gives up capacity, where there is no room for one more VM. Auto takes
    /// Surge in a quiet pool, and Detach in any other. A control plane always takes Surge, and a stand-alone MachineSet
    /// takes Detach for Surge. A MachinePool needs DeleteFirst.
    pub strategy: StrategyChoice,
    /// How long a new Machine has to become ready. The default is the controller's --provision-timeout. Without that
    /// flag it is 20m, or 12m in a pool with autoscaler bounds.
    #[schemars(transform = above_zero)]
    pub provision_timeout: Option<DurationText>,
    /// How many new Machines are tried before a refresh fails. The default is the controller's --attempts.
    #[schemars(range(min = 1, max = 100))]
    pub attempts: Option<i32>,
    /// Zone retires Machines in one zone at a time, and leaves healthy ones alone while another zone is down.
    pub failure_tolerance: FailureTolerance,
    /// Who moves the pods off the old Node, and how long they have.
    pub drain: Drain,
    /// What to do when all ready pods of a Deployment are on the Node. Auto starts a second copy first wherever that is
    /// safe. Surge and Restart do so in two ways, and give up after soleReplicasTimeout. Evict only warns.
    pub sole_replicas: SoleReplicas,
    /// How long Surge and Restart wait for the new pods before the drain goes ahead. So does Auto where Cluster API drains.
    #[default("5m")]
    pub sole_replicas_timeout: DurationText,
    /// What to do when the Node of a flagged Machine is unreachable.
    pub dead_node: DeadNode,
    /// Block keeps a Machine whose Node holds a bound local PersistentVolume. Discard gives up the data.
    pub local_volumes: LocalVolumes,
    /// What to do when a PodDisruptionBudget allows no eviction. Auto waits only where nothing is likely to open the
    /// budget. Wait also waits for every budget that overlaps another or can never allow one. Drain never waits.
    pub blocked_drains: BlockedDrains,
    /// How long a refresh waits for pods that ask not to be disrupted, from when it first finds one. A repair never waits.
    #[default("24h")]
    pub protected_pods_timeout: DurationText,
    /// With true, a Machine that a person deletes is drained only once its replacement is usable. Each Machine gets a
    /// pre-drain hook for that, so none is drained while the controller is down.
    pub guard_deletes: bool,
    /// Machines older than this are refreshed, oldest first. By default, age does not matter.
    #[schemars(transform = above_zero)]
    pub max_machine_age: Option<DurationText>,
    /// When age-based and whole-pool refreshes may start. With an empty list, or by default, always.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub windows: Vec<Window>,
    /// When automatic refreshes hold back.
    pub brakes: Brakes,
}

#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Budget {
    /// A count, or a percentage of the pool's replicas, rounded up.
    #[default(ShareText::Count(1))]
    pub per_pool: ShareText,
    /// A count, or a percentage of the replicas of all the Cluster's pools, rounded up.
    #[default(ShareText::Count(3))]
    pub per_cluster: ShareText,
}

#[skip_serializing_none]
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Drain {
    /// Refresh evicts the pods, and deletes the Machine only once they run elsewhere. ClusterAPI deletes the Machine
    /// first, and leaves the drain to Cluster API.
    pub by: DrainBy,
    /// How long the successor of a pod that was Ready has to become Ready. If it does not, the refresh goes back and fails.
    #[default("10m")]
    #[schemars(transform = above_zero)]
    pub pod_timeout: DurationText,
    /// The time between the last move and the delete. The default is 30s if the workload cluster has a Service of type
    /// LoadBalancer, and otherwise 0s.
    pub soak: Option<DurationText>,
}

#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DeadNode {
    /// Fence deletes the Machine without a drain, and frees its pods once the VM is gone. Wait leaves it the usual drain.
    pub action: DeadNodeAction,
    /// How long the Node must have been unreachable. From then on its flagged Machine is deleted without waiting for a spare.
    #[default("5m")]
    pub after: DurationText,
    /// Kinds of infrastructure machine to fence beside those that are known to be safe. List one only if its host is off once it is gone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(min = 1, max = 63)))]
    pub also_fence: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// When it opens, as a cron expression of five fields, such as "0 2 * * 6".
    #[schemars(length(max = 128), extend("x-kubernetes-validations" = [{
        "rule": r"self.matches('^[[:space:]]*(@[A-Za-z]+|[[:graph:]]+([[:space:]]+[[:graph:]]+){4})[[:space:]]*$')",
        "message": "write five fields: minute, hour, day of month, month, day of week",
    }]))]
    pub schedule: String,
    /// How long it stays open, in elapsed time.
    #[schemars(transform = above_zero)]
    pub duration: DurationText,
    /// The schedule's time zone, such as Europe/Berlin. The default is UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64))]
    pub time_zone: Option<String>,
}

#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Brakes {
    /// Automatic refreshes stop while more than this count or share of the worker Nodes of the Cluster, or of
    /// the Machine's zone, are unhealthy. A lone unhealthy Node never stops them.
    #[default(ShareText::Text("50%".into()))]
    pub max_unhealthy: ShareText,
    /// How long a Machine that recovered during a refresh waits before the next. It is also the first wait of repairs
    /// in a pool whose new Machines keep failing, which doubles up to 8 times.
    #[default("10m")]
    pub cooldown: DurationText,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FailureTolerance {
    #[default]
    Node,
    Zone,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DrainBy {
    #[default]
    Refresh,
    #[serde(rename = "ClusterAPI")]
    ClusterApi,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SoleReplicas {
    #[default]
    Auto,
    Evict,
    Surge,
    Restart,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeadNodeAction {
    #[default]
    Fence,
    Wait,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LocalVolumes {
    #[default]
    Block,
    Discard,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum BlockedDrains {
    #[default]
    Auto,
    Wait,
    Drain,
}

/// What the policy governs, and whether it is valid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RefreshPolicyStatus {
    /// How many pools it governs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool_count: Option<i32>,
    /// The first 100 of their names. A FleetRefreshPolicy lists none, since tenants may be allowed to read it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<String>,
    /// Valid, with the cause if it is not. An invalid policy starts nothing in its pools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

impl RefreshPolicySpec {
    /// The fields that affect a refresh in flight and are not at their defaults. The result parses as a spec.
    pub fn settings(&self) -> Value {
        const ONLY_AT_START: [&str; 7] = [
            "clusterSelector",
            "machineDeploymentSelector",
            "priority",
            "paused",
            "budget",
            "maxMachineAge",
            "windows",
        ];
        let (mut settings, defaults) = (json!(self), json!(Self::default()));
        if let Value::Object(fields) = &mut settings {
            fields.retain(|name, value| !ONLY_AT_START.contains(&name.as_str()) && defaults[name] != *value);
        }
        settings
    }
}
