//! What keeps pods running: Deployments, StatefulSets, DaemonSets, disruption budgets and Services.

use jiff::SignedDuration;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use super::placement::Placement;
use super::{Pod, selector};
use crate::api::keys::{self, kubernetes};
use crate::text::clipped;
use crate::view::Meta;
use crate::view::raw::{Conditions, Raw, read};

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw<Value, Value>")]
pub struct Deployment {
    pub meta: Meta,
    /// Whether another object owns it, as an operator's resource does.
    pub has_owner: bool,
    pub selector: Option<Selector>,
    pub replicas: usize,
    pub min_ready: SignedDuration,
    pub paused: bool,
    pub recreates: bool,
    pub max_surge: usize,
    pub max_unavailable: usize,
    /// The value of its `sole-replicas` annotation.
    pub sole_replicas: Option<String>,
    pub restarted_at: Option<String>,
}

/// A count or a percentage of the replicas, in hundredths of a pod.
fn hundredths(share: &Value, replicas: usize) -> usize {
    let percent = || share.as_str()?.strip_suffix('%')?.parse::<usize>().ok();
    let count = share.as_u64().and_then(|count| usize::try_from(count).ok());
    count.map_or_else(|| percent().unwrap_or(25).saturating_mul(replicas), |count| count.saturating_mul(100))
}

impl From<Raw<Value, Value>> for Deployment {
    fn from(Raw { metadata, spec, .. }: Raw<Value, Value>) -> Self {
        let replicas = read(&spec["replicas"]);
        let share = |field: &str| hundredths(&spec["strategy"]["rollingUpdate"][field], replicas);
        let restarted_at = spec["template"]["metadata"]["annotations"][kubernetes::RESTARTED_AT].as_str();
        Self {
            meta: metadata.meta(),
            has_owner: !metadata.owner_references.is_empty(),
            replicas,
            min_ready: SignedDuration::from_secs(read::<i32>(&spec["minReadySeconds"]).into()),
            paused: spec["paused"] == true,
            recreates: spec["strategy"]["type"] == "Recreate",
            max_surge: share("maxSurge").div_ceil(100),
            max_unavailable: share("maxUnavailable") / 100,
            sole_replicas: metadata.annotation(keys::SOLE_REPLICAS).map(|value| clipped(value.trim(), 32)),
            restarted_at: restarted_at.map(|time| clipped(time, 64)),
            selector: selector(&spec["selector"]),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw")]
pub struct StatefulSet {
    pub meta: Meta,
    pub has_owner: bool,
    pub selector: Option<Selector>,
    pub replicas: usize,
}

impl From<Raw> for StatefulSet {
    fn from(Raw { metadata, spec, .. }: Raw) -> Self {
        let has_owner = !metadata.owner_references.is_empty();
        Self {
            meta: metadata.meta(),
            has_owner,
            selector: selector(&spec["selector"]),
            replicas: read(&spec["replicas"]),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw")]
pub struct DaemonSet {
    pub meta: Meta,
    pub placement: Placement,
}

impl From<Raw> for DaemonSet {
    fn from(Raw { metadata, spec, .. }: Raw) -> Self {
        Self { meta: metadata.meta(), placement: read(&spec["template"]["spec"]) }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw")]
pub struct Service {
    pub meta: Meta,
    pub is_load_balancer: bool,
    /// The `pod-template-hash` that it selects, if it selects one.
    pub template_hash: Option<String>,
}

impl From<Raw> for Service {
    fn from(Raw { metadata, spec, .. }: Raw) -> Self {
        let template_hash = read(&spec["selector"][kubernetes::TEMPLATE_HASH]);
        Self { meta: metadata.meta(), is_load_balancer: spec["type"] == "LoadBalancer", template_hash }
    }
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw<Value, Value>")]
pub struct DisruptionBudget {
    pub meta: Meta,
    pub has_owner: bool,
    selector: Option<Selector>,
    /// How many disruptions it allows now.
    pub allows: usize,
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

impl From<Raw<Value, Value>> for DisruptionBudget {
    fn from(Raw { metadata, spec, status }: Raw<Value, Value>) -> Self {
        let count = |field: &str| read::<i32>(&status[field]);
        let conditions: Conditions = read(&status["conditions"]);
        let cannot_count = conditions.get("DisruptionAllowed").is_some_and(|c| c.reason == "SyncFailed");
        let is_exhausted = count("disruptionsAllowed") <= 0;
        // The eviction API does not count a budget that wants no healthy pod as met.
        let is_met = count("desiredHealthy") > 0 && count("currentHealthy") >= count("desiredHealthy");
        Self {
            meta: metadata.meta(),
            has_owner: !metadata.owner_references.is_empty(),
            selector: selector(&spec["selector"]),
            allows: read(&status["disruptionsAllowed"]),
            never_allows: is_exhausted && (count("desiredHealthy") >= count("expectedPods") || cannot_count),
            lets_unready_go: is_met || spec["unhealthyPodEvictionPolicy"] == "AlwaysAllow",
        }
    }
}
