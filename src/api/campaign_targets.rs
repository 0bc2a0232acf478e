//! `CampaignTargets`: the Machines that a campaign has chosen. It is written once, so that the status stays small.

use std::fmt;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const PATH: &str = "/apis/refresh.cluster.x-k8s.io/v1alpha1/campaigntargets";
pub const MAX_TARGETS: usize = 20_000;
/// etcd takes no request above 1.5 MiB.
pub const MAX_BYTES: usize = 1_400_000;
/// Enough to tell a Machine from a later one of its name. Whole UIDs would be a third of the list.
const UID_CHARS: usize = 8;

/// The Machines, and the controller that has chosen them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "refresh.cluster.x-k8s.io",
    version = "v1alpha1",
    kind = "CampaignTargets",
    plural = "campaigntargets",
    doc = "CampaignTargets lists the Machines that a RefreshCampaign has chosen. It is cluster-scoped. \
           The controller writes it once, and it is deleted with its campaign."
)]
#[serde(rename_all = "camelCase")]
pub struct CampaignTargetsSpec {
    /// The --namespace and the --watch-filter of the controller that runs the campaign, with a slash between them.
    pub instance: String,
    /// In the order in which they go, each as its namespace, its name and the start of its UID, with slashes between them.
    #[schemars(with = "Vec<String>", length(max = MAX_TARGETS))]
    pub machines: Vec<Target>,
    /// How many Machines matched, and would have been refused.
    pub left_out: i32,
    /// Some of those, and why.
    pub left_out_message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Target {
    pub namespace: String,
    pub name: String,
    uid_prefix: String,
}

impl Target {
    pub fn new(namespace: &str, name: &str, uid: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into(), uid_prefix: uid.chars().take(UID_CHARS).collect() }
    }

    pub fn has_uid(&self, uid: &str) -> bool {
        uid.starts_with(&self.uid_prefix)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        format!("{target}/{}", target.uid_prefix)
    }
}

impl TryFrom<String> for Target {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match Vec::from_iter(text.split('/'))[..] {
            [namespace, name, uid] if !uid.is_empty() => Ok(Self::new(namespace, name, uid)),
            _ => Err("a target is not NAMESPACE/NAME/UID"),
        }
    }
}
