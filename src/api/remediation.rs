//! The two kinds of MachineHealthCheck's external remediation contract.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::quantity::{DurationText, above_zero};

/// What to try before the Machine is replaced. The pool's RefreshPolicy has all other settings.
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
#[serde(rename_all = "camelCase")]
pub struct RefreshRemediationSpec {
    /// Another remediation, such as a provider's reboot. The Machine is replaced only if its check still fails afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub try_first: Option<TryFirst>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TryFirst {
    /// Its template, in the Machine's namespace.
    pub template_ref: TemplateRef,
    /// How long the check may go on failing before the Machine is replaced.
    #[serde(default = "twenty_minutes")]
    #[schemars(transform = above_zero)]
    pub timeout: DurationText,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateRef {
    /// Such as infrastructure.cluster.x-k8s.io/v1beta2. The version that the API server prefers is used.
    #[schemars(length(min = 1, max = 317))]
    pub api_version: String,
    /// It ends in RemediationTemplate.
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
    /// The template's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

fn twenty_minutes() -> DurationText {
    "20m".into()
}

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
    /// What to try before the Machine is replaced. The pool's RefreshPolicy has all other settings.
    #[serde(default)]
    pub spec: RefreshRemediationSpec,
}
