//! The parts that all kinds share, as they come over the wire.
//!
//! One object that fails to parse would fail its whole list, so nothing here is required. A field that
//! only one kind has is picked out of the JSON with [`read`].

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{ClosedGate, ConditionStatus, Meta, OurCondition};
use crate::api::condition::{Condition, Truth};
use crate::api::keys;
use crate::api::marks::SetBy;
use crate::api::refresh::MAX_REASON_CHARS;
use crate::api::request::{Details, is_request};
use crate::text::{clipped, relayed};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Raw<Spec: Default = Value, Status: Default = RawStatus> {
    pub metadata: RawMeta,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RawStatus {
    pub observed_generation: i64,
    pub phase: String,
    #[serde(deserialize_with = "or_default")]
    pub start_time: Option<Timestamp>,
    pub conditions: Conditions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RawMeta {
    namespace: String,
    name: String,
    uid: String,
    resource_version: String,
    generation: i64,
    #[serde(deserialize_with = "or_default")]
    creation_timestamp: Timestamp,
    pub deletion_timestamp: Option<String>,
    pub deletion_grace_period_seconds: Option<i64>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<OwnerReference>,
}

impl RawMeta {
    pub fn meta(&self) -> Meta {
        Meta {
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            uid: self.uid.clone(),
            version: self.resource_version.parse().unwrap_or_default(),
            generation: self.generation,
            created: self.creation_timestamp,
            deleting: self.deletion_timestamp.is_some(),
        }
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn has_annotation(&self, key: &str) -> bool {
        self.annotations.contains_key(key)
    }

    pub fn label(&self, key: &str) -> Option<String> {
        self.labels.get(key).cloned()
    }

    pub fn set_by(&self, key: &str) -> SetBy {
        SetBy::of(self.annotation(key))
    }

    /// The value of the `refresh` annotation, unless it says no.
    pub fn request(&self) -> Option<&str> {
        self.annotation(keys::REFRESH).filter(|value| is_request(value))
    }

    pub fn request_details(&self) -> Option<Box<Details>> {
        let details: Details = serde_json::from_str(self.annotation(keys::REQUEST_DETAILS)?).ok()?;
        (self.request()? == details.value).then(|| Box::new(details))
    }

    pub fn closed_gates(&self) -> Vec<ClosedGate> {
        let gate = |(key, why): (&String, &String)| {
            Some(ClosedGate { name: key.strip_prefix(keys::GATE)?.to_owned(), why: clipped(why, MAX_REASON_CHARS) })
        };
        self.annotations.iter().filter_map(gate).collect()
    }

    pub fn owner(&self, kind: &str) -> Option<&str> {
        self.owner_references.iter().find(|owner| owner.kind == kind).map(|owner| owner.name.as_str())
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    /// Whether it has the bounds that give a pool to cluster-autoscaler.
    pub fn is_autoscaled(&self) -> bool {
        self.has_annotation(keys::capi::AUTOSCALER_MIN) && self.has_annotation(keys::capi::AUTOSCALER_MAX)
    }

    pub fn has_in_place_mark(&self, names: &[&str]) -> bool {
        self.annotations
            .keys()
            .filter_map(|key| key.strip_prefix(keys::capi::IN_PLACE_PREFIX))
            .any(|name| names.contains(&name))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RawCondition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: Truth,
    pub reason: String,
    pub message: String,
    #[serde(deserialize_with = "or_default")]
    last_transition_time: Timestamp,
    pub observed_generation: i64,
}

#[derive(Default, Deserialize)]
pub struct Conditions(pub Vec<RawCondition>);

impl Conditions {
    pub fn get(&self, kind: &str) -> Option<&RawCondition> {
        self.0.iter().find(|condition| condition.kind == kind)
    }

    pub fn position(&self, kind: &str) -> Option<usize> {
        self.0.iter().position(|condition| condition.kind == kind)
    }

    /// What a condition such as `ScalingUp` says is in the way, to be relayed.
    pub fn obstacle_to(&self, kind: &str) -> Option<String> {
        self.message(kind).split_once("blocked").map(|(_, cause)| relayed(&format!("It is blocked{cause}")))
    }

    /// A missing condition is Unknown.
    pub fn status_of(&self, kind: &str) -> ConditionStatus {
        self.get(kind).map(|c| ConditionStatus { status: c.status, since: c.last_transition_time }).unwrap_or_default()
    }

    pub fn message(&self, kind: &str) -> &str {
        self.get(kind).map_or("", |condition| &condition.message)
    }

    pub fn refreshing(&self) -> Option<Box<OurCondition>> {
        let (index, ours) = self.0.iter().enumerate().find(|(_, condition)| condition.kind == keys::REFRESHING)?;
        let condition = Condition {
            kind: ours.kind.clone(),
            status: ours.status,
            reason: ours.reason.clone(),
            message: ours.message.clone(),
            last_transition_time: ours.last_transition_time,
            observed_generation: None,
        };
        Some(Box::new(OurCondition { index, condition }))
    }
}

/// The failure domain that a pool's template names.
pub fn template_zone(template: &Value) -> Option<String> {
    template["spec"]["failureDomain"].as_str().filter(|zone| !zone.is_empty()).map(str::to_owned)
}

/// Whether a pool's template gives each new Machine the annotation.
pub fn template_asks(template: &Value) -> bool {
    template["metadata"]["annotations"][keys::REFRESH].as_str().is_some_and(is_request)
}

/// A field that is missing, or of another type, reads as its default.
pub fn read<T: DeserializeOwned + Default>(field: &Value) -> T {
    T::deserialize(field).unwrap_or_default()
}

/// The elements of an array. A field that is missing has none.
pub fn elements(field: &Value) -> impl Iterator<Item = &Value> {
    field.as_array().into_iter().flatten()
}

/// [`read`], for serde's `deserialize_with`.
fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(from: D) -> Result<T, D::Error> {
    Ok(read(&Value::deserialize(from)?))
}
