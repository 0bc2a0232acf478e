//! What keeps pods running: Deployments, StatefulSets, DaemonSets and disruption budgets.

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::placement::Placement;
use super::{Pod, selector};
use crate::api::keys::{self, kubernetes};
use crate::text::clipped;
use crate::view::Meta;
use crate::view::raw::{Conditions, Raw, RawMeta};

/// A Deployment. In this crate that word is taken by the MachineDeployment.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw<DeploymentSpec, DeploymentStatus>")]
pub struct Deployment {
    pub meta: Meta,
    /// Whether another object owns it, as an operator's resource does.
    pub has_owner: bool,
    pub selector: Option<Selector>,
    pub replicas: usize,
    pub ready: usize,
    pub min_ready: SignedDuration,
    pub paused: bool,
    pub recreates: bool,
    pub max_surge: usize,
    pub max_unavailable: usize,
    /// The value of its `sole-replicas` annotation.
    pub wish: Option<String>,
    pub restarted_at: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeploymentSpec {
    selector: Option<LabelSelector>,
    replicas: usize,
    min_ready_seconds: i32,
    paused: bool,
    strategy: Value,
    template: PodTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodTemplate {
    metadata: RawMeta,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeploymentStatus {
    ready_replicas: usize,
}

/// A count or a percentage of the replicas, in hundredths of a pod.
fn hundredths(share: &Value, replicas: usize) -> usize {
    let percent = || share.as_str()?.strip_suffix('%')?.parse::<usize>().ok();
    let count = share.as_u64().and_then(|count| usize::try_from(count).ok());
    count.map_or_else(|| percent().unwrap_or(25).saturating_mul(replicas), |count| count.saturating_mul(100))
}

impl From<Raw<DeploymentSpec, DeploymentStatus>> for Deployment {
    fn from(Raw { metadata, spec, status }: Raw<DeploymentSpec, DeploymentStatus>) -> Self {
        let share = |field: &str| hundredths(&spec.strategy["rollingUpdate"][field], spec.replicas);
        Self {
            meta: metadata.meta(),
            has_owner: !metadata.owner_references.is_empty(),
            replicas: spec.replicas,
            ready: status.ready_replicas,
            min_ready: SignedDuration::from_secs(spec.min_ready_seconds.into()),
            paused: spec.paused,
            recreates: spec.strategy["type"] == "Recreate",
            max_surge: share("maxSurge").div_ceil(100),
            max_unavailable: share("maxUnavailable") / 100,
            wish: metadata.annotation(keys::SOLE_REPLICAS).map(|wish| clipped(wish.trim(), 32)),
            restarted_at: spec.template.metadata.annotation(kubernetes::RESTARTED_AT).map(|time| clipped(time, 64)),
            selector: selector(spec.selector),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw<StatefulSetSpec, IgnoredAny>")]
pub struct StatefulSet {
    pub meta: Meta,
    pub has_owner: bool,
    pub selector: Option<Selector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StatefulSetSpec {
    selector: Option<LabelSelector>,
}

impl From<Raw<StatefulSetSpec, IgnoredAny>> for StatefulSet {
    fn from(Raw { metadata, spec, .. }: Raw<StatefulSetSpec, IgnoredAny>) -> Self {
        let has_owner = !metadata.owner_references.is_empty();
        Self { meta: metadata.meta(), has_owner, selector: selector(spec.selector) }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw<DaemonSetSpec, IgnoredAny>")]
pub struct DaemonSet {
    pub meta: Meta,
    pub placement: Placement,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DaemonSetSpec {
    template: DaemonSetTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DaemonSetTemplate {
    spec: Placement,
}

impl From<Raw<DaemonSetSpec, IgnoredAny>> for DaemonSet {
    fn from(Raw { metadata, spec, .. }: Raw<DaemonSetSpec, IgnoredAny>) -> Self {
        Self { meta: metadata.meta(), placement: spec.template.spec }
    }
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw<BudgetSpec, BudgetStatus>")]
pub struct DisruptionBudget {
    pub meta: Meta,
    pub has_owner: bool,
    selector: Option<Selector>,
    /// Whether it allows no disruption now.
    pub is_exhausted: bool,
    /// Whether it would allow none with every pod healthy either.
    pub never_allows: bool,
    /// Whether a pod that is not ready can be evicted even while it is exhausted.
    pub lets_unready_go: bool,
}

impl DisruptionBudget {
    pub fn covers(&self, pod: &Pod) -> bool {
        self.meta.namespace == pod.meta.namespace && self.selector.as_ref().is_some_and(|s| s.matches(&pod.labels))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetSpec {
    selector: Option<LabelSelector>,
    unhealthy_pod_eviction_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetStatus {
    disruptions_allowed: i32,
    current_healthy: i32,
    desired_healthy: i32,
    expected_pods: i32,
    conditions: Conditions,
}

impl From<Raw<BudgetSpec, BudgetStatus>> for DisruptionBudget {
    fn from(Raw { metadata, spec, status }: Raw<BudgetSpec, BudgetStatus>) -> Self {
        let cannot_count = status.conditions.get("DisruptionAllowed").is_some_and(|c| c.reason == "SyncFailed");
        let is_exhausted = status.disruptions_allowed <= 0;
        // The eviction API does not count a budget that wants no healthy pod as met.
        let is_met = status.desired_healthy > 0 && status.current_healthy >= status.desired_healthy;
        Self {
            meta: metadata.meta(),
            has_owner: !metadata.owner_references.is_empty(),
            selector: selector(spec.selector),
            is_exhausted,
            never_allows: is_exhausted && (status.desired_healthy >= status.expected_pods || cannot_count),
            lets_unready_go: is_met || spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
        }
    }
}
