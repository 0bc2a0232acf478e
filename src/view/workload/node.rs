use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::VariantArray;

use super::Labels;
use super::resources::{self, Amounts};
use crate::api::MANAGER;
use crate::api::condition::Truth;
use crate::api::drain::NodeDrain;
use crate::api::keys::{self, kubernetes};
use crate::view::raw::{Conditions, RawMeta};
use crate::view::{ConditionStatus, Meta};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "RawNode")]
pub struct Node {
    pub meta: Meta,
    pub labels: Labels,
    pub finalizers: Vec<String>,
    pub taints: Vec<Taint>,
    pub unschedulable: bool,
    pub ready: ConditionStatus,
    /// The extended resources that are allocatable.
    pub offers: Amounts,
    /// The CSI drivers that have registered on it.
    pub drivers: BTreeSet<String>,
    /// Since when it has not been heard from.
    pub unreachable_since: Option<Timestamp>,
    /// Whether anyone has told cluster-autoscaler what to do with it.
    pub has_scale_down_mark: bool,
    /// Whether we have set `scale-down-disabled` on it.
    pub shielded: bool,
    /// Since when we have been moving pods off it.
    pub moving_since: Option<Timestamp>,
    pub drain: Option<NodeDrain>,
    /// Whether it has our note that we have cordoned it.
    pub cordoned: bool,
    /// Whether the cordon that it has now was set by someone else, who may have lifted ours before.
    pub cordoned_by_others: bool,
    /// The lifecycle conditions that we have set.
    pub lifecycle: BTreeSet<Lifecycle>,
    /// Those that are true by someone else's word.
    pub others_lifecycle: BTreeSet<Lifecycle>,
}

/// Kubernetes' conditions for a Node's maintenance (KEP-5683). Any API server stores them, and other tools read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantArray)]
pub enum Lifecycle {
    MaintenancePlanned,
    DrainInProgress,
    Drained,
}

impl Lifecycle {
    /// It tells our conditions from someone else's.
    pub const REASON: &str = "MachineRefresh";
}

/// With all its fields, since a patch that adds a taint must send the others back unchanged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Taint {
    pub key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    pub effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_added: Option<Timestamp>,
}

impl Node {
    pub fn name(&self) -> &str {
        &self.meta.name
    }

    pub fn zone(&self) -> Option<&str> {
        self.labels.get(kubernetes::ZONE).map(String::as_str)
    }

    pub fn takes_pods(&self) -> bool {
        self.ready.is_true() && !self.unschedulable && !self.meta.deleting
    }

    /// The taints that keep pods away.
    pub fn hard_taints(&self) -> impl Iterator<Item = &Taint> {
        self.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule")
    }

    /// Whether our finalizer is on it.
    pub fn is_fenced(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == keys::FENCE)
    }

    pub fn is_next_to_go(&self) -> bool {
        self.taints.iter().any(|taint| taint.key == keys::NEXT_TO_GO)
    }

    pub fn out_of_service(&self) -> Option<&Taint> {
        self.taints.iter().find(|taint| taint.key == kubernetes::OUT_OF_SERVICE)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawNode {
    metadata: NodeMeta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeMeta {
    managed_fields: Vec<Manager>,
    #[serde(flatten)]
    metadata: RawMeta,
}

/// A writer of the Node. The API server takes a field from its managers when the field is removed or changed.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manager {
    manager: String,
    fields_v1: Managed,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Managed {
    #[serde(rename = "f:spec")]
    spec: ManagedSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ManagedSpec {
    #[serde(rename = "f:unschedulable")]
    unschedulable: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Conditions,
    allocatable: BTreeMap<String, Value>,
}

impl From<RawNode> for Node {
    fn from(RawNode { metadata: NodeMeta { managed_fields, metadata }, spec, status }: RawNode) -> Self {
        let mut cordoners = managed_fields.iter().filter(|it| it.fields_v1.spec.unschedulable.is_some());
        let ready = status.conditions.status_of("Ready");
        let drivers = metadata.annotation(kubernetes::CSI_DRIVERS).and_then(|json| serde_json::from_str(json).ok());
        let drivers: BTreeMap<String, IgnoredAny> = drivers.unwrap_or_default();
        let is_unreachable = ready.status == Truth::Unknown && ready.since != Timestamp::default();
        let is_true = |it: &Lifecycle| status.conditions.status_of((*it).into()).is_true();
        let is_ours =
            |it: &Lifecycle| status.conditions.get((*it).into()).is_some_and(|it| it.reason == Lifecycle::REASON);
        let (lifecycle, others_lifecycle) = Lifecycle::VARIANTS.iter().copied().filter(is_true).partition(is_ours);
        Self {
            lifecycle,
            others_lifecycle,
            meta: metadata.meta(),
            taints: spec.taints,
            unschedulable: spec.unschedulable,
            ready,
            offers: resources::extended(status.allocatable),
            unreachable_since: is_unreachable.then_some(ready.since),
            has_scale_down_mark: metadata.has_annotation(kubernetes::SCALE_DOWN_DISABLED),
            shielded: metadata.has_annotation(keys::SHIELDED),
            moving_since: metadata.annotation(keys::MOVING).map(|time| time.parse().unwrap_or_default()),
            drain: metadata.annotation(keys::DRAIN).map(NodeDrain::parse),
            drivers: drivers.into_keys().collect(),
            cordoned: metadata.has_annotation(keys::CORDONED),
            cordoned_by_others: spec.unschedulable && cordoners.any(|it| it.manager != MANAGER),
            labels: metadata.labels,
            finalizers: metadata.finalizers,
        }
    }
}
