use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;

use super::raw::{Raw, read, template_asks, template_zone};
use super::{ClosedGate, ConditionStatus, Meta, OurCondition};
use crate::api::claim::Claim;
use crate::api::keys::{self, capi};
use crate::api::marks::SetBy;
use crate::api::request::Details;
use crate::text::digest;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw")]
pub struct MachineDeployment {
    pub meta: Meta,
    pub labels: BTreeMap<String, String>,
    pub cluster: String,
    pub replicas: u32,
    /// A digest of the spec without the replicas.
    pub spec: String,
    /// A digest of what new Machines are made from.
    pub template: String,
    /// Whether the template gives each new Machine the `refresh` annotation.
    pub template_asks: bool,
    /// The failure domain of new Machines. `None` if the provider picks it.
    pub zone: Option<String>,
    pub on_delete: bool,
    /// Whether it has the bounds that give it to cluster-autoscaler.
    pub autoscaled: bool,
    pub autoscaler_limit: Option<jiff::SignedDuration>,
    /// Whether its rollouts have a `maxSurge` of 0, a sign that there is no room for one more VM.
    pub forbids_surge: bool,
    pub rollout_after: Option<Timestamp>,
    /// `spec.paused`, which stops rollouts but not scaling.
    pub rollouts_paused: bool,
    pub pause: SetBy,
    /// The claim, or why it cannot be read.
    pub claim: Option<Result<Arc<Claim>, String>>,
    pub request: Option<String>,
    pub request_details: Option<Box<Details>>,
    pub gates: Vec<ClosedGate>,
    /// The generation that Cluster API has last reconciled without an error.
    pub observed_generation: i64,
    /// The same, with or without one.
    pub tried_generation: i64,
    /// Cluster API's `Paused` condition.
    pub seen_paused: ConditionStatus,
    pub refreshing: Option<Box<OurCondition>>,
}

impl MachineDeployment {
    pub fn readable_claim(&self) -> Option<&Claim> {
        self.claim.as_ref()?.as_deref().ok()
    }

    /// Whether Cluster API has acted on the last change, or has failed to.
    pub fn was_reconciled(&self) -> bool {
        self.observed_generation.max(self.tried_generation) >= self.meta.generation
    }

    /// The Machines that the claim covers, less those that are to stay.
    pub fn replacing(&self) -> impl Iterator<Item = &str> {
        let targets = self.readable_claim().into_iter().flat_map(|claim| &claim.targets);
        targets.filter(|target| target.dropped.is_none()).map(|target| target.machine.as_str())
    }

    /// Whether a Machine of this pool was made under the claim.
    pub fn has_spare(&self, machine: &str) -> bool {
        self.readable_claim().is_some_and(|claim| !claim.existing.contains(machine))
    }
}

impl From<Raw> for MachineDeployment {
    fn from(Raw { metadata, mut spec, status }: Raw) -> Self {
        let replicas = spec.as_object_mut().and_then(|spec| spec.remove("replicas"));
        spec.sort_all_objects();
        let max_surge = &spec["rollout"]["strategy"]["rollingUpdate"]["maxSurge"];
        Self {
            meta: metadata.meta(),
            cluster: read(&spec["clusterName"]),
            replicas: read(&replicas.unwrap_or_default()),
            spec: digest(&spec.to_string()),
            template: digest(&spec["template"].to_string()),
            template_asks: template_asks(&spec["template"]),
            zone: template_zone(&spec["template"]),
            on_delete: spec["rollout"]["strategy"]["type"] == "OnDelete",
            autoscaled: metadata.is_autoscaled(),
            autoscaler_limit: super::pool::autoscaler_limit(&metadata),
            forbids_surge: max_surge == 0 || max_surge == "0%",
            rollout_after: read(&spec["rollout"]["after"]),
            rollouts_paused: spec["paused"] == true,
            pause: metadata.set_by(capi::PAUSED),
            claim: metadata.annotation(keys::CLAIM).map(|json| Claim::parse(json).map(Arc::new)),
            request: metadata.request().map(str::to_owned),
            request_details: metadata.request_details(),
            gates: metadata.closed_gates(),
            observed_generation: status.observed_generation,
            tried_generation: status.conditions.get("ScalingUp").map_or(0, |it| it.observed_generation),
            seen_paused: status.conditions.status_of("Paused"),
            refreshing: status.conditions.refreshing(),
            labels: metadata.labels,
        }
    }
}
