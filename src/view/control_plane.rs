//! A KubeadmControlPlane, and what only its Machines have.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::raw::{Conditions, Raw, read, template_asks};
use super::{ClosedGate, Meta, OurCondition};
use crate::api::condition::Truth;
use crate::api::keys::{self, capi};
use crate::api::marks::SetBy;
use crate::api::request::Details;
use crate::text::{digest, relayed};

/// What KubeadmControlPlane wants of every other Machine before it makes or deletes one.
const COMPONENTS: [&str; 3] = ["APIServerPodHealthy", "ControllerManagerPodHealthy", "SchedulerPodHealthy"];
/// The same, unless etcd is external. Then its Machines lack these conditions.
const ETCD: [&str; 2] = ["EtcdPodHealthy", "EtcdMemberHealthy"];

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw")]
pub struct ControlPlane {
    pub meta: Meta,
    pub labels: BTreeMap<String, String>,
    pub cluster: String,
    pub replicas: u32,
    pub template: String,
    pub template_asks: bool,
    /// Whether it has a `maxSurge` of 0, and so deletes an outdated Machine before it makes the next.
    pub forbids_surge: bool,
    pub rollout_after: Option<Timestamp>,
    pub pause: SetBy,
    pub request: Option<String>,
    pub request_details: Option<Box<Details>>,
    pub gates: Vec<ClosedGate>,
    /// Whether its controller has acted on the present spec.
    pub acknowledged: bool,
    /// Its last remediation, until it has made a Machine in that one's place. Meanwhile it remediates no other.
    pub remediating: Option<Remediating>,
    /// What keeps it from making or deleting a Machine, in its own words.
    pub obstacle: String,
    pub refreshing: Option<Box<OurCondition>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Remediating {
    pub machine: String,
    pub timestamp: Timestamp,
}

impl From<Raw> for ControlPlane {
    fn from(Raw { metadata, mut spec, status }: Raw) -> Self {
        spec.sort_all_objects();
        let (meta, conditions) = (metadata.meta(), &status.conditions);
        let made_from = [&spec["version"], &spec["machineTemplate"], &spec["kubeadmConfigSpec"]];
        let max_surge = &spec["rollout"]["strategy"]["rollingUpdate"]["maxSurge"];
        let cluster = metadata.owner("Cluster").map(str::to_owned).or(metadata.label(capi::CLUSTER_NAME));
        Self {
            cluster: cluster.unwrap_or_default(),
            replicas: read(&spec["replicas"]),
            template: digest(&made_from.map(Value::to_string).concat()),
            template_asks: template_asks(&spec["machineTemplate"]),
            forbids_surge: max_surge == 0 || max_surge == "0",
            rollout_after: read(&spec["rollout"]["after"]),
            pause: metadata.set_by(capi::PAUSED),
            request: metadata.request().map(str::to_owned),
            request_details: metadata.request_details(),
            gates: metadata.closed_gates(),
            acknowledged: status.observed_generation >= meta.generation,
            remediating: metadata.annotation(capi::REMEDIATING).and_then(|json| serde_json::from_str(json).ok()),
            obstacle: conditions.obstacle_to("ScalingUp").or(conditions.obstacle_to("ScalingDown")).unwrap_or_default(),
            refreshing: conditions.refreshing(),
            labels: metadata.labels,
            meta,
        }
    }
}

/// What is read of a Machine of a KubeadmControlPlane, besides what every Machine has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Member {
    pub infrastructure: Reference,
    pub fault: Option<Fault>,
}

/// A component of a control-plane Machine that is not known to be healthy.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The condition's type.
    pub condition: &'static str,
    /// Since when it has been `False`. `None` while it is `Unknown`, as on every Machine when an inspection fails.
    pub down_since: Option<Timestamp>,
}

impl Fault {
    /// The one that has been down the longest, or else any.
    pub(super) fn worst_of(conditions: &Conditions) -> Option<Self> {
        let checked = COMPONENTS.into_iter().chain(ETCD.into_iter().filter(|kind| conditions.get(kind).is_some()));
        let fault = |condition| {
            let state = conditions.status_of(condition);
            (!state.is_true()).then(|| Self { condition, down_since: state.is_false().then_some(state.since) })
        };
        checked.filter_map(fault).min_by_key(|fault| fault.down_since.unwrap_or(Timestamp::MAX))
    }
}

/// A Machine's conditions by which its owner is asked to remediate it. It acts when both are `False`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OwnerRemediation {
    /// The index of `HealthCheckSucceeded` in `status.conditions`.
    pub check_index: Option<usize>,
    /// Whether we have written that one.
    pub check_is_ours: bool,
    /// The index of `OwnerRemediated`.
    pub request_index: Option<usize>,
    pub is_requested: bool,
    /// When remediation was requested, if `is_requested`.
    pub since: Timestamp,
    /// Whether the owner says that it cannot.
    pub is_refused: bool,
    /// What the owner says.
    pub answer: String,
    /// The types in the list that a client of `v1beta1` takes for the conditions. `None` if there is no such list.
    pub v1beta1_types: Option<Vec<String>>,
}

impl OwnerRemediation {
    pub(super) fn of(conditions: &Conditions, v1beta1: Option<&Conditions>) -> Self {
        let request = conditions.get(capi::OWNER_REMEDIATED).filter(|it| it.status == Truth::False);
        Self {
            v1beta1_types: v1beta1.map(|list| list.0.iter().map(|it| it.kind.clone()).collect()),
            check_index: conditions.position(capi::HEALTH_CHECK_SUCCEEDED),
            check_is_ours: conditions.get(capi::HEALTH_CHECK_SUCCEEDED).is_some_and(|it| it.reason == keys::BY_US),
            request_index: conditions.position(capi::OWNER_REMEDIATED),
            is_requested: request.is_some(),
            since: conditions.status_of(capi::OWNER_REMEDIATED).since,
            is_refused: request.is_some_and(|it| it.reason == "CannotBeRemediated"),
            answer: request.filter(|it| it.reason != keys::BY_US).map(|it| relayed(&it.message)).unwrap_or_default(),
        }
    }
}

/// Names an object of a provider's, as a Machine's `spec.infrastructureRef` does.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    pub api_group: String,
    pub kind: String,
    pub name: String,
}

impl Reference {
    /// A kind of another group is another provider's, whatever its name.
    pub fn qualified_kind(self) -> String {
        match self.api_group.as_str() {
            "" | capi::INFRASTRUCTURE => self.kind,
            group => format!("{}.{group}", self.kind),
        }
    }
}

/// An infrastructure machine. Each provider has its own kind, so it is read when needed, and not watched.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct InfrastructureMachine {
    /// Where the API serves it.
    pub path: String,
    pub version: u64,
    /// The name of the template that it says it was made from.
    pub cloned_from: Option<String>,
}

impl InfrastructureMachine {
    pub fn parse(path: String, json: Value) -> serde_json::Result<Self> {
        let Raw { metadata, .. } = serde_json::from_value::<Raw<Value, Value>>(json)?;
        let cloned_from = metadata.annotation(capi::CLONED_FROM_NAME).map(str::to_owned);
        Ok(Self { path, version: metadata.meta().version, cloned_from })
    }

    /// The name that it had, if we have changed it. Ours is that name with our prefix.
    pub fn original_name(&self) -> Option<&str> {
        self.cloned_from.as_deref()?.strip_prefix(keys::OURS)
    }
}
