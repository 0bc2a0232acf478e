//! `FleetRefreshPolicy`: the settings of a RefreshPolicy, for the pools of many namespaces.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::policy::{RefreshPolicySpec, RefreshPolicyStatus};

/// Which pools the policy governs, and how they are refreshed where their RefreshPolicy does not say.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "refresh.cluster.x-k8s.io",
    version = "v1alpha1",
    kind = "FleetRefreshPolicy",
    plural = "fleetrefreshpolicies",
    category = "cluster-api",
    status = "RefreshPolicyStatus",
    doc = "FleetRefreshPolicy has no namespace. It has the fields of a RefreshPolicy, and gives a pool each setting \
           that the pool's RefreshPolicy leaves out. One applies to a pool: the highest priority, then the first name."
)]
pub struct FleetRefreshPolicySpec {
    /// The namespaces that it applies to. Left out, it applies to all.
    // An empty list is refused: one that a template has rendered by mistake would reach the whole fleet, or none of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(
        length(max = 4096),
        inner(length(max = 72), regex(pattern = "^ *[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])? *$")),
        extend("x-kubernetes-validations" = [{
            "rule": "size(self) > 0",
            "message": "name at least one namespace, or leave the field out for all",
        }])
    )]
    pub namespaces: Option<Vec<String>>,
    #[serde(flatten)]
    pub policy: RefreshPolicySpec,
}
