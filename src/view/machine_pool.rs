use std::collections::BTreeMap;

use serde::Deserialize;

use super::raw::{Raw, read, template_asks};
use super::{ClosedGate, Meta, OurCondition};
use crate::api::keys::capi;
use crate::api::marks::SetBy;
use crate::api::request::Details;
use crate::text::digest;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw")]
pub struct MachinePool {
    pub meta: Meta,
    pub labels: BTreeMap<String, String>,
    pub cluster: String,
    pub replicas: u32,
    pub template: String,
    pub template_asks: bool,
    pub pause: SetBy,
    pub request: Option<String>,
    pub request_details: Option<Box<Details>>,
    pub gates: Vec<ClosedGate>,
    pub refreshing: Option<Box<OurCondition>>,
}

impl From<Raw> for MachinePool {
    fn from(Raw { metadata, mut spec, status }: Raw) -> Self {
        spec.sort_all_objects();
        Self {
            meta: metadata.meta(),
            cluster: read(&spec["clusterName"]),
            replicas: read(&spec["replicas"]),
            template: digest(&spec["template"].to_string()),
            template_asks: template_asks(&spec["template"]),
            pause: metadata.set_by(capi::PAUSED),
            request: metadata.request().map(str::to_owned),
            request_details: metadata.request_details(),
            gates: metadata.closed_gates(),
            refreshing: status.conditions.refreshing(),
            labels: metadata.labels,
        }
    }
}
