use std::collections::BTreeSet;

use serde::Deserialize;

use super::Labels;
use super::placement::Placement;
use super::resources::{self, Quantities};
use crate::api::keys::{self, kubernetes};
use crate::view::raw::{Raw, RawMeta, elements, read};
use crate::view::{ConditionStatus, Meta};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Raw")]
pub struct Pod {
    pub meta: Meta,
    pub labels: Labels,
    pub node: String,
    pub placement: Placement,
    /// The names of its PersistentVolumeClaims.
    pub claims: Vec<String>,
    /// The names of the claims of its generic ephemeral volumes, which are deleted with it.
    pub ephemeral_claims: Vec<String>,
    /// The extended resources that it requests.
    pub needs: BTreeSet<String>,
    pub membership: Option<Membership>,
    pub stateful_set: Option<String>,
    pub daemon_set: Option<String>,
    /// Whether it is the mirror of a static pod.
    pub mirror: bool,
    pub pending: bool,
    pub finished: bool,
    /// Whether it has been deleted with no grace period.
    pub forced_out: bool,
    pub ready: ConditionStatus,
}

/// A pod's place in a Deployment.
#[derive(Clone, Debug)]
pub struct Membership {
    pub deployment: String,
    /// Its `pod-template-hash`.
    pub hash: String,
    /// Whether we have taken that label off, and so the pod out of its ReplicaSet.
    pub detached: bool,
}

impl Pod {
    /// Whether it runs or is about to, and nobody has deleted it.
    pub fn is_active(&self) -> bool {
        !self.finished && !self.meta.deleting
    }

    /// Whether it is unfinished, and does not belong to its Node as DaemonSet and static pods do.
    pub fn is_workload(&self) -> bool {
        !self.finished && self.daemon_set.is_none() && !self.mirror
    }

    pub fn is_detached(&self) -> bool {
        self.membership.as_ref().is_some_and(|membership| membership.detached)
    }
}

/// A Deployment names its ReplicaSets `<name>-<hash>`, and our mark keeps that name.
fn membership(metadata: &RawMeta) -> Option<Membership> {
    let detached_from = metadata.annotation(keys::DETACHED);
    let (deployment, hash) = detached_from.or(metadata.owner("ReplicaSet"))?.rsplit_once('-')?;
    (detached_from.is_some() || metadata.labels.get(kubernetes::TEMPLATE_HASH)? == hash).then(|| Membership {
        deployment: deployment.to_owned(),
        hash: hash.to_owned(),
        detached: detached_from.is_some(),
    })
}

impl From<Raw> for Pod {
    fn from(Raw { metadata, spec, status }: Raw) -> Self {
        let meta = metadata.meta();
        let ephemeral = elements(&spec["volumes"]).filter(|volume| volume["ephemeral"].is_object());
        let ephemeral_claims =
            ephemeral.map(|volume| format!("{}-{}", meta.name, read::<String>(&volume["name"]))).collect();
        let claims = elements(&spec["volumes"]).filter_map(|volume| volume.get("persistentVolumeClaim"));
        let containers = elements(&spec["containers"]).chain(elements(&spec["initContainers"]));
        // The API server fills in a pod's requests from its limits.
        let requests = containers.flat_map(|container| read::<Quantities>(&container["resources"]["requests"]));
        Self {
            meta,
            node: read(&spec["nodeName"]),
            placement: read(&spec),
            claims: claims.map(|claim| read(&claim["claimName"])).collect(),
            ephemeral_claims,
            needs: resources::extended(requests),
            membership: membership(&metadata),
            stateful_set: metadata.owner("StatefulSet").map(str::to_owned),
            daemon_set: metadata.owner("DaemonSet").map(str::to_owned),
            mirror: metadata.has_annotation("kubernetes.io/config.mirror"),
            pending: status.phase == "Pending",
            finished: matches!(status.phase.as_str(), "Succeeded" | "Failed"),
            forced_out: metadata.deletion_grace_period_seconds == Some(0),
            ready: status.conditions.status_of("Ready"),
            labels: metadata.labels,
        }
    }
}
