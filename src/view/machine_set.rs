use std::collections::BTreeMap;

use jiff::Timestamp;
use semver::Version;
use serde::Deserialize;
use serde_json::Value;

use super::raw::{Conditions, Raw, elements, read, template_asks, template_zone};
use super::versions::version;
use super::{ClosedGate, ConditionStatus, DeletionTimeouts, Meta, OurCondition};
use crate::api::keys::{self, capi};
use crate::api::marks::SetBy;
use crate::api::pool::PoolKind;
use crate::api::request::Details;
use crate::text::digest;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw<Value, Value>")]
pub struct MachineSet {
    pub meta: Meta,
    /// The [key](crate::api::pool) of its MachineDeployment, or else its own. By its label: a restore drops the owner
    /// reference, and a paused pool does not put it back.
    pub pool: String,
    pub revision: u64,
    pub replicas: u32,
    /// How many Machines it had, deleting ones too, when Cluster API last looked.
    pub counted: u32,
    /// The labels that it selects by.
    pub selector: BTreeMap<String, String>,
    pub deletion_timeouts: DeletionTimeouts,
    /// Of Kubernetes, on the Machines that it makes.
    pub version: Option<Version>,
    pub joins_by_kubeadm: bool,
    /// Whether its annotation lets it make Machines while the control plane is being upgraded.
    pub ignores_upgrades: bool,
    pub pause: SetBy,
    /// Cluster API's `Paused` condition.
    pub seen_paused: ConditionStatus,
    pub template_asks: bool,
    /// Whether it is handing Machines to another set, for an in-place update.
    pub moving: bool,
    /// When we raised it, for as long as it is raised.
    pub surge: Option<Timestamp>,
    /// Whether it has the value of that mark which only makes a raise fail.
    pub is_voided: bool,
    /// Whether Cluster API has acted on the present spec, or has seen it while the set is paused.
    pub acknowledged: bool,
    pub scaling_up: ConditionStatus,
    /// What keeps it from creating a Machine, in Cluster API's words.
    pub scaling_up_detail: String,

    // The rest is what any pool has, and is read only of a stand-alone set.
    pub labels: BTreeMap<String, String>,
    pub cluster: String,
    pub template: String,
    pub zone: Option<String>,
    pub autoscaled: bool,
    pub autoscaler_limit: Option<jiff::SignedDuration>,
    pub request: Option<String>,
    pub request_details: Option<Box<Details>>,
    pub gates: Vec<ClosedGate>,
    pub refreshing: Option<Box<OurCondition>>,
}

impl MachineSet {
    pub fn is_stand_alone(&self) -> bool {
        PoolKind::of(&self.pool).0 == PoolKind::MachineSet
    }

    /// Whether it is paused, and Cluster API has said so.
    pub fn has_stopped(&self) -> bool {
        self.pause != SetBy::Nobody && self.seen_paused.is_true()
    }
}

fn selected_labels(selector: &Value) -> BTreeMap<String, String> {
    let mut labels: BTreeMap<String, String> = read(&selector["matchLabels"]);
    let equalities = elements(&selector["matchExpressions"]).filter(|it| it["operator"] == "In");
    labels.extend(equalities.map(|it| (read(&it["key"]), read(&it["values"][0]))));
    labels
}

impl From<Raw<Value, Value>> for MachineSet {
    fn from(Raw { metadata, mut spec, status }: Raw<Value, Value>) -> Self {
        let meta = metadata.meta();
        let conditions: Conditions = read(&status["conditions"]);
        // `status.observedGeneration` stands still while reconciles fail, as on a missing template.
        // The condition's moves on, and a rollback must not wait for the template.
        let scaled_at = conditions.get("ScalingUp").map_or(0, |condition| condition.observed_generation);
        // While the set is paused, only the `Paused` condition's generation moves on.
        let paused = conditions.get("Paused").filter(|_| conditions.status_of("Paused").is_true());
        let seen = scaled_at.max(paused.map_or(0, |condition| condition.observed_generation));
        let surge = metadata.annotation(keys::SURGE);
        let is_voided = surge.is_some_and(|value| value.starts_with(keys::VOID));
        let machine = &spec["template"]["spec"];
        let mut skipped_checks = metadata.annotation(capi::SKIP_PREFLIGHT).unwrap_or_default().split(',');
        let set = Self {
            pool: metadata.label(capi::DEPLOYMENT_NAME).unwrap_or_else(|| PoolKind::MachineSet.key(&meta.name)),
            revision: metadata.annotation(capi::REVISION).and_then(|text| text.parse().ok()).unwrap_or_default(),
            replicas: read(&spec["replicas"]),
            counted: read(&status["replicas"]),
            selector: selected_labels(&spec["selector"]),
            deletion_timeouts: read(&machine["deletion"]),
            version: version(&machine["version"]),
            joins_by_kubeadm: machine["bootstrap"]["configRef"]["kind"] == "KubeadmConfigTemplate",
            ignores_upgrades: skipped_checks.any(|check| matches!(check.trim(), "All" | "ControlPlaneIsStable")),
            pause: metadata.set_by(capi::PAUSED),
            seen_paused: conditions.status_of("Paused"),
            template_asks: template_asks(&spec["template"]),
            moving: metadata.has_in_place_mark(&["move-machines-to-machineset"]),
            surge: surge.filter(|_| !is_voided).map(|time| time.parse().unwrap_or_default()),
            is_voided,
            acknowledged: read::<i64>(&status["observedGeneration"]).max(seen) >= meta.generation,
            scaling_up: conditions.status_of("ScalingUp"),
            scaling_up_detail: conditions.obstacle_to("ScalingUp").unwrap_or_default(),
            meta,
            ..Self::default()
        };
        if !set.is_stand_alone() {
            return set;
        }
        spec.sort_all_objects();
        Self {
            cluster: read(&spec["clusterName"]),
            template: digest(&spec["template"].to_string()),
            zone: template_zone(&spec["template"]),
            autoscaled: metadata.is_autoscaled(),
            autoscaler_limit: super::pool::autoscaler_limit(&metadata),
            request: metadata.request().map(str::to_owned),
            request_details: metadata.request_details(),
            gates: metadata.closed_gates(),
            refreshing: conditions.refreshing(),
            labels: metadata.labels,
            ..set
        }
    }
}
