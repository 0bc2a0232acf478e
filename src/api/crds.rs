//! The CustomResourceDefinitions, generated from the types beside this file.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition, JSON, JSONSchemaProps, ValidationRule,
};
use kube::{CustomResourceExt, ResourceExt};
use serde_json::json;

use super::campaign::{MAX_NAME_CHARS, RefreshCampaign};
use super::campaign_report::CampaignReport;
use super::campaign_targets::CampaignTargets;
use super::fleet_policy::FleetRefreshPolicy;
use super::policy::RefreshPolicy;
use super::pool_refresh::PoolRefresh;
use super::refresh::MachineRefresh;
use super::remediation::{RefreshRemediation, RefreshRemediationTemplate};

/// `clusterctl move` carries only the kinds that have this label.
const KNOWN_TO_CLUSTERCTL: &str = "clusterctl.cluster.x-k8s.io";
/// It also carries objects of these kinds that no Cluster owns.
const MOVED_WITHOUT_OWNER: &str = "clusterctl.cluster.x-k8s.io/move";
/// Names the version of ours that keeps Cluster API's contract.
const CONTRACT: &str = "cluster.x-k8s.io/v1beta2";
/// Comes before a default in the description of a policy's field.
pub const DEFAULT_IS: &str = " Default: ";

pub fn all() -> Vec<CustomResourceDefinition> {
    vec![
        labelled(MachineRefresh::crd(), &[]),
        labelled(PoolRefresh::crd(), &[]),
        labelled(policy(RefreshPolicy::crd()), &[(MOVED_WITHOUT_OWNER, "")]),
        // A move does not carry it, since the copy would govern the Clusters that are at the target already.
        labelled(policy(FleetRefreshPolicy::crd()), &[]),
        labelled(RefreshRemediation::crd(), &[(CONTRACT, super::VERSION)]),
        labelled(RefreshRemediationTemplate::crd(), &[(CONTRACT, super::VERSION), (MOVED_WITHOUT_OWNER, "")]),
        labelled(campaign(), &[]),
        labelled(CampaignTargets::crd(), &[]),
        labelled(CampaignReport::crd(), &[]),
    ]
}

fn campaign() -> CustomResourceDefinition {
    let mut crd = RefreshCampaign::crd();
    let short_name = ValidationRule {
        rule: format!("size(self.metadata.name) <= {MAX_NAME_CHARS}"),
        message: Some(format!("the name becomes a label's value: use {MAX_NAME_CHARS} characters at most")),
        ..ValidationRule::default()
    };
    schemas(&mut crd).for_each(|schema| schema.x_kubernetes_validations = Some(vec![short_name.clone()]));
    crd
}

/// What both kinds of policy share beside their spec.
fn policy(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    let columns = [
        ("Priority", "integer", ".spec.priority"),
        ("Paused", "boolean", ".spec.paused"),
        ("Pools", "integer", ".status.poolCount"),
        ("Valid", "string", r#".status.conditions[?(@.type=="Valid")].status"#),
        ("Age", "date", ".metadata.creationTimestamp"),
    ];
    let columns = columns.map(|(name, kind, path)| CustomResourceColumnDefinition {
        name: name.to_owned(),
        type_: kind.to_owned(),
        json_path: path.to_owned(),
        ..Default::default()
    });
    crd.spec.versions.iter_mut().for_each(|version| version.additional_printer_columns = Some(columns.to_vec()));
    schemas(&mut crd).filter_map(|schema| schema.properties.as_mut()?.get_mut("spec")).for_each(only_describe_defaults);
    crd
}

/// The API server would store a default in each policy, where it would override the setting of a FleetRefreshPolicy.
fn only_describe_defaults(schema: &mut JSONSchemaProps) {
    if let Some(default) = schema.default.take().map(|it| it.0).filter(|it| !it.is_object() && !it.is_null()) {
        let text = default.as_str().map_or_else(|| default.to_string(), str::to_owned);
        schema.description.get_or_insert_default().push_str(&format!("{DEFAULT_IS}{text}"));
    }
    // A server-side apply that removes an object's last field leaves null, which the API server refuses unless it has this.
    if schema.properties.as_ref().is_some_and(|fields| !fields.contains_key("matchLabels")) {
        schema.default = Some(JSON(json!({})));
    }
    schema.properties.iter_mut().flat_map(|fields| fields.values_mut()).for_each(only_describe_defaults);
}

fn schemas(crd: &mut CustomResourceDefinition) -> impl Iterator<Item = &mut JSONSchemaProps> {
    crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
}

fn labelled(mut crd: CustomResourceDefinition, labels: &[(&str, &str)]) -> CustomResourceDefinition {
    for (key, value) in labels.iter().chain(&[(KNOWN_TO_CLUSTERCTL, "")]) {
        crd.labels_mut().insert((*key).to_owned(), (*value).to_owned());
    }
    crd
}
