//! The CustomResourceDefinitions, generated from the types beside this file.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, ValidationRule};
use kube::{CustomResourceExt, ResourceExt};

use super::campaign::{MAX_NAME_CHARS, RefreshCampaign};
use super::campaign_report::CampaignReport;
use super::campaign_targets::CampaignTargets;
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

pub fn all() -> Vec<CustomResourceDefinition> {
    vec![
        labelled(MachineRefresh::crd(), &[]),
        labelled(PoolRefresh::crd(), &[]),
        labelled(RefreshPolicy::crd(), &[(MOVED_WITHOUT_OWNER, "")]),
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
    let schemas =
        crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut());
    schemas.for_each(|schema| schema.x_kubernetes_validations = Some(vec![short_name.clone()]));
    crd
}

fn labelled(mut crd: CustomResourceDefinition, labels: &[(&str, &str)]) -> CustomResourceDefinition {
    for (key, value) in labels.iter().chain(&[(KNOWN_TO_CLUSTERCTL, "")]) {
        crd.labels_mut().insert((*key).to_owned(), (*value).to_owned());
    }
    crd
}
