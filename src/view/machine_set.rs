use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::raw::{Conditions, Raw, elements, read, template_asks, template_zone};
use super::{ClosedGate, ConditionStatus, Meta, OurCondition};
use crate::api::keys::{self, capi};
use crate::api::marks::{Pause, SetBy};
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
    /// The key and the value of a label that it selects by, and that a Machine can lose.
    pub detach_label: Option<(String, String)>,
    pub pause: SetBy,
    /// What we have paused it for. It means nothing unless the pause is ours.
    pub paused_for: Pause,
    /// Cluster API's `Paused` condition.
    pub seen_paused: ConditionStatus,
    pub template_asks: bool,
    /// Whether it is handing Machines to another set, for an in-place update.
    pub moving: bool,
    /// When we raised it, for as long as it is raised.
    pub surge: Option<Timestamp>,
    /// Whether Cluster API has acted on the present spec, or has seen it while the set is paused.
    pub acknowledged: bool,
    pub scaling_up: ConditionStatus,
    /// Whether a preflight check kept it from creating a Machine when it last tried.
    pub creation_blocked: bool,
    /// What keeps it from creating a Machine, in Cluster API's words.
    pub scaling_up_detail: String,

    // The rest is what any pool has, and is read only of a stand-alone set.
    pub labels: BTreeMap<String, String>,
    pub cluster: String,
    pub template: String,
    pub zone: Option<String>,
    pub autoscaled: bool,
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

/// The label to remove so that the set no longer selects a Machine. Never `cluster-name`, which Cluster API puts back
/// at once. We prefer its other labels to a user's, on which other tools may depend.
fn detach_label(selector: &Value) -> Option<(String, String)> {
    let mut labels: BTreeMap<String, String> = read(&selector["matchLabels"]);
    let equalities = elements(&selector["matchExpressions"]).filter(|it| it["operator"] == "In");
    labels.extend(equalities.map(|it| (read(&it["key"]), read(&it["values"][0]))));
    labels.remove(capi::CLUSTER_NAME);
    labels.into_iter().min_by_key(|(key, _)| (key != capi::TEMPLATE_HASH, key != capi::SET_NAME))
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
        // Only the deprecated conditions have a reason for a failed preflight check. The newer ones have just a message.
        let deprecated: Conditions = read(&status["deprecated"]["v1beta1"]["conditions"]);
        let set = Self {
            pool: metadata.label(capi::DEPLOYMENT_NAME).unwrap_or_else(|| PoolKind::MachineSet.key(&meta.name)),
            revision: metadata.annotation(capi::REVISION).and_then(|text| text.parse().ok()).unwrap_or_default(),
            replicas: read(&spec["replicas"]),
            counted: read(&status["replicas"]),
            detach_label: detach_label(&spec["selector"]),
            pause: metadata.set_by(capi::PAUSED),
            paused_for: metadata.annotation(capi::PAUSED).and_then(|text| text.parse().ok()).unwrap_or_default(),
            seen_paused: conditions.status_of("Paused"),
            template_asks: template_asks(&spec["template"]),
            moving: metadata.has_in_place_mark(&["move-machines-to-machineset"]),
            surge: metadata.annotation(keys::SURGE).map(|time| time.parse().unwrap_or_default()),
            acknowledged: read::<i64>(&status["observedGeneration"]).max(seen) >= meta.generation,
            scaling_up: conditions.status_of("ScalingUp"),
            creation_blocked: deprecated.get("MachinesCreated").is_some_and(|c| c.reason == "PreflightCheckFailed"),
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
            request: metadata.request().map(str::to_owned),
            request_details: metadata.request_details(),
            gates: metadata.closed_gates(),
            refreshing: conditions.refreshing(),
            labels: metadata.labels,
            ..set
        }
    }
}
