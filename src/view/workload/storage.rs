//! Volumes, their claims and their attachments.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::placement::{NodeAffinity, Terms};
use super::{Node, Pod};
use crate::view::Meta;
use crate::view::raw::{Raw, elements, read};

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw")]
pub struct VolumeClaim {
    pub meta: Meta,
    pub volume: Option<String>,
    /// Whether pods on several Nodes may use it at once.
    pub shared: bool,
}

impl From<Raw> for VolumeClaim {
    fn from(Raw { metadata, spec, .. }: Raw) -> Self {
        let has = |mode: &str| elements(&spec["accessModes"]).any(|listed| listed == mode);
        let shared = has("ReadWriteMany") || (has("ReadOnlyMany") && !has("ReadWriteOnce"));
        Self { meta: metadata.meta(), volume: read(&spec["volumeName"]), shared }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw<VolumeSpec>")]
pub struct Volume {
    pub meta: Meta,
    /// The claim that it is bound to.
    pub claim: Option<ClaimName>,
    /// Its CSI driver.
    pub driver: Option<String>,
    on_host: bool,
    affinity: Option<Terms>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClaimName {
    pub namespace: String,
    pub name: String,
}

impl ClaimName {
    /// Whether it is that of one of the pod's generic ephemeral volumes.
    pub fn is_deleted_with(&self, pod: &Pod) -> bool {
        self.namespace == pod.meta.namespace && pod.ephemeral_claims.contains(&self.name)
    }
}

impl Volume {
    /// Whether its data goes with this Node, given that a pod uses it there.
    pub fn is_local_to(&self, node: &Node) -> bool {
        self.on_host || self.names_only(node)
    }

    /// Whether its affinity names this Node alone. A CSI driver for local disks shows no more than that.
    pub fn names_only(&self, node: &Node) -> bool {
        self.affinity.as_ref().is_some_and(|terms| terms.single_out(node))
    }

    /// Whether it is on a host's disk, and its affinity admits this Node by a label that others may have too.
    pub fn may_be_on(&self, node: &Node) -> bool {
        self.on_host && self.is_confined() && self.reaches(node) && !self.names_only(node)
    }

    /// Whether it has a node affinity, so that only some Nodes can use it.
    pub fn is_confined(&self) -> bool {
        self.affinity.is_some()
    }

    pub fn reaches(&self, node: &Node) -> bool {
        self.affinity.as_ref().is_none_or(|terms| terms.admit(node))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeSpec {
    local: Option<IgnoredAny>,
    host_path: Option<IgnoredAny>,
    csi: Csi,
    node_affinity: NodeAffinity,
    claim_ref: Option<ClaimName>,
}

#[derive(Default, Deserialize)]
struct Csi {
    driver: Option<String>,
}

impl From<Raw<VolumeSpec>> for Volume {
    fn from(Raw { metadata, spec, status }: Raw<VolumeSpec>) -> Self {
        let claim = spec.claim_ref.filter(|_| status.phase == "Bound");
        let on_host = spec.local.is_some() || spec.host_path.is_some();
        Self { meta: metadata.meta(), claim, driver: spec.csi.driver, on_host, affinity: spec.node_affinity.required }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw")]
pub struct Attachment {
    pub meta: Meta,
    pub node: String,
}

impl From<Raw> for Attachment {
    fn from(Raw { metadata, spec, .. }: Raw) -> Self {
        Self { meta: metadata.meta(), node: read(&spec["nodeName"]) }
    }
}
