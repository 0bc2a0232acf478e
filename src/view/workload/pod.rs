use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::Labels;
use super::placement::Placement;
use super::resources::{self, Amounts};
use crate::api::keys::{self, kubernetes};
use crate::api::quantity::parse_duration;
use crate::api::request::is_on;
use crate::text::relayed;
use crate::view::raw::{Raw, RawMeta, RawStatus, elements, read};
use crate::view::{ConditionStatus, Meta};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Raw<Value, Status>")]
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
    pub needs: Amounts,
    pub host_ports: Vec<HostPort>,
    /// What keeps it running, such as `Deployment shop/web`. `None` if nothing does.
    pub workload: Option<String>,
    /// Whether it is meant to end, as the pod of a Job is.
    pub ends: bool,
    pub membership: Option<Membership>,
    pub daemon_set: Option<String>,
    /// Whether it is the mirror of a static pod.
    pub mirror: bool,
    pub pending: bool,
    pub finished: bool,
    /// Whether it has been deleted with no grace period.
    pub forced_out: bool,
    pub ready: ConditionStatus,
    pub trouble: Option<Trouble>,
    pub protection: Option<Protection>,
    /// Whether we have given it the label that Cluster API's drain skips.
    pub is_skipped_by_us: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct HostPort {
    #[serde(rename = "hostPort")]
    pub port: u16,
    protocol: String,
    #[serde(rename = "hostIP")]
    address: String,
}

/// Why a pod is more than slow to start, in the words of the scheduler or its kubelet.
#[derive(Clone, Debug)]
pub enum Trouble {
    Unschedulable(String),
    Failing(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    #[serde(flatten)]
    common: RawStatus,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    state: Value,
}

impl Trouble {
    fn of(status: &Status) -> Option<Self> {
        let scheduled = status.common.conditions.get("PodScheduled");
        if let Some(condition) = scheduled.filter(|condition| condition.reason == "Unschedulable") {
            return Some(Self::Unschedulable(relayed(&format!("The scheduler says: {}", condition.message))));
        }
        let containers = status.init_container_statuses.iter().chain(&status.container_statuses);
        containers.map(|container| &container.state["waiting"]).find_map(|waiting| {
            let reason =
                waiting["reason"].as_str().filter(|it| !["ContainerCreating", "PodInitializing"].contains(it))?;
            let message = waiting["message"].as_str().unwrap_or_default();
            Some(Self::Failing(relayed(&format!("Its kubelet says {reason}: {message}"))))
        })
    }

    pub fn words(&self) -> &str {
        let (Self::Unschedulable(words) | Self::Failing(words)) = self;
        words
    }
}

/// A pod's request not to be disrupted.
#[derive(Clone, Debug)]
pub struct Protection {
    /// The annotation that asks.
    pub key: &'static str,
    /// Set if its value is a duration, which counts from the pod's start.
    pub until: Option<Timestamp>,
}

impl Protection {
    fn of(metadata: &RawMeta, ends: bool, started: Timestamp) -> Option<Self> {
        let asked = |key| {
            let value = metadata.annotation(key).filter(|value| is_on(value))?;
            Some(Self { key, until: parse_duration(value.trim()).ok().and_then(|wait| started.checked_add(wait).ok()) })
        };
        // Many pods that never end have the autoscaler's annotation.
        let is_unsafe =
            metadata.annotation(kubernetes::SAFE_TO_EVICT).is_some_and(|it| it.trim().eq_ignore_ascii_case("false"));
        let by_autoscaler = (ends && is_unsafe).then_some(Self { key: kubernetes::SAFE_TO_EVICT, until: None });
        let all = [asked(keys::DO_NOT_DISRUPT), asked(kubernetes::KARPENTER_DO_NOT_DISRUPT), by_autoscaler];
        all.into_iter().flatten().max_by_key(|protection| protection.until.unwrap_or(Timestamp::MAX))
    }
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

    pub fn serves(&self) -> bool {
        self.is_active() && self.ready.is_true()
    }

    /// Whether it is unfinished, and does not belong to its Node as DaemonSet and static pods do.
    pub fn is_workload(&self) -> bool {
        !self.finished && self.daemon_set.is_none() && !self.mirror
    }

    pub fn is_protected(&self, now: Timestamp) -> bool {
        let asks = self.protection.as_ref().is_some_and(|it| it.until.is_none_or(|time| time > now));
        asks && self.is_active() && self.is_workload()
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

/// A kind from outside Kubernetes has its group, since it may have the name of one inside.
fn workload(metadata: &RawMeta, namespace: &str, membership: Option<&Membership>) -> Option<String> {
    if let Some(membership) = membership {
        return Some(format!("Deployment {namespace}/{}", membership.deployment));
    }
    let owner = metadata.controller().or(metadata.owner_references.first())?;
    Some(match owner.api_version.split_once('/') {
        None | Some(("apps" | "batch", _)) => format!("{} {namespace}/{}", owner.kind, owner.name),
        Some((group, _)) => format!("{}.{group} {namespace}/{}", owner.kind, owner.name),
    })
}

impl From<Raw<Value, Status>> for Pod {
    fn from(Raw { metadata, spec, status }: Raw<Value, Status>) -> Self {
        let (meta, membership, trouble, status) =
            (metadata.meta(), membership(&metadata), Trouble::of(&status), status.common);
        let ends = matches!(spec["restartPolicy"].as_str(), Some("Never" | "OnFailure"));
        let ephemeral = elements(&spec["volumes"]).filter(|volume| volume["ephemeral"].is_object());
        let ephemeral_claims =
            ephemeral.map(|volume| format!("{}-{}", meta.name, read::<String>(&volume["name"]))).collect();
        let claims = elements(&spec["volumes"]).filter_map(|volume| volume.get("persistentVolumeClaim"));
        let ports = elements(&spec["containers"]).flat_map(|container| read::<Vec<HostPort>>(&container["ports"]));
        Self {
            protection: Protection::of(&metadata, ends, status.start_time.unwrap_or(meta.created)),
            workload: workload(&metadata, &meta.namespace, membership.as_ref()),
            meta,
            node: read(&spec["nodeName"]),
            placement: read(&spec),
            claims: claims.map(|claim| read(&claim["claimName"])).collect(),
            ephemeral_claims,
            needs: resources::requested_by(&spec),
            host_ports: ports.filter(|it| it.port > 0).collect(),
            membership,
            ends,
            trouble,
            is_skipped_by_us: metadata.has_annotation(keys::CAME_BACK),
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
