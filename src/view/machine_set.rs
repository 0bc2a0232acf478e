use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::raw::{Conditions, Raw, read, template_asks};
use super::{ConditionStatus, Meta};
use crate::api::keys::{self, capi};
use crate::api::marks::{Pause, SetBy};
use crate::text::relayed;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw<Value, Value>")]
pub struct MachineSet {
    pub meta: Meta,
    /// By its label: a restore drops the owner reference, and a paused pool does not put it back.
    pub pool: Option<String>,
    pub revision: u64,
    pub replicas: u32,
    /// How many Machines it had, deleting ones too, when Cluster API last looked.
    pub counted: u32,
    /// The value of the label by which it selects its Machines among the pool's.
    pub template_hash: String,
    pub pause: SetBy,
    /// Cluster API's `Paused` condition.
    /// If the pause is ours.
    pub paused_for: Pause,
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
}

impl MachineSet {
    /// Whether it is paused, and Cluster API has said so.
    pub fn has_stopped(&self) -> bool {
        self.pause != SetBy::Nobody && self.seen_paused.is_true()
    }
}

impl From<Raw<Value, Value>> for MachineSet {
    fn from(Raw { metadata, spec, status }: Raw<Value, Value>) -> Self {
        let meta = metadata.meta();
        let conditions: Conditions = read(&status["conditions"]);
        // `status.observedGeneration` stands still while reconciles fail, as on a missing template.
        // The condition's moves on, and a rollback must not wait for the template.
        let scaled_at = conditions.get("ScalingUp").map_or(0, |condition| condition.observed_generation);
        // While it is paused, only that condition does.
        let paused = conditions.get("Paused").filter(|_| conditions.status_of("Paused").is_true());
        let seen = scaled_at.max(paused.map_or(0, |condition| condition.observed_generation));
        let obstacle = conditions.message("ScalingUp").split_once("blocked").map(|(_, cause)| cause);
        // Only the deprecated conditions have a reason for a failed preflight check. The newer ones have just a message.
        let deprecated: Conditions = read(&status["deprecated"]["v1beta1"]["conditions"]);
        Self {
            pool: metadata.label(capi::DEPLOYMENT_NAME),
            revision: metadata.annotation(capi::REVISION).and_then(|text| text.parse().ok()).unwrap_or_default(),
            replicas: read(&spec["replicas"]),
            counted: read(&status["replicas"]),
            template_hash: read(&spec["selector"]["matchLabels"][capi::TEMPLATE_HASH]),
            pause: metadata.set_by(capi::PAUSED),
            paused_for: metadata.annotation(capi::PAUSED).and_then(|text| text.parse().ok()).unwrap_or_default(),
            seen_paused: conditions.status_of("Paused"),
            template_asks: template_asks(&spec["template"]),
            moving: metadata.has_in_place_mark(&["move-machines-to-machineset"]),
            surge: metadata.annotation(keys::SURGE).map(|time| time.parse().unwrap_or_default()),
            acknowledged: read::<i64>(&status["observedGeneration"]).max(seen) >= meta.generation,
            scaling_up: conditions.status_of("ScalingUp"),
            creation_blocked: deprecated.get("MachinesCreated").is_some_and(|c| c.reason == "PreflightCheckFailed"),
            scaling_up_detail: obstacle.map(|cause| relayed(&format!("It is blocked{cause}"))).unwrap_or_default(),
            meta,
        }
    }
}
