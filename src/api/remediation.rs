//! The two kinds of MachineHealthCheck's external remediation contract.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Empty: the pool's RefreshPolicy has the settings.
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "refresh.cluster.x-k8s.io",
    version = "v1alpha1",
    kind = "RefreshRemediation",
    category = "cluster-api",
    namespaced,
    doc = "RefreshRemediation is a MachineHealthCheck's request to replace the Machine of the same name. The \
           check creates it, and deletes it when the Machine recovers. Follow the MachineRefresh of that name."
)]
pub struct RefreshRemediationSpec {}

/// What each request is made from.
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "refresh.cluster.x-k8s.io",
    version = "v1alpha1",
    kind = "RefreshRemediationTemplate",
    category = "cluster-api",
    namespaced,
    doc = "RefreshRemediationTemplate makes a MachineHealthCheck replace a sick Machine new before old. Name it \
           in the check's spec.remediation.templateRef."
)]
pub struct RefreshRemediationTemplateSpec {
    /// The request that the MachineHealthCheck creates for each sick Machine.
    #[serde(default)]
    pub template: Template,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Template {
    /// Empty: the pool's RefreshPolicy has the settings.
    #[serde(default)]
    pub spec: RefreshRemediationSpec,
}
