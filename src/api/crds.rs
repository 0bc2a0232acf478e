//! The CustomResourceDefinitions, generated from the types beside this file.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{CustomResourceExt, ResourceExt};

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
    ]
}

fn labelled(mut crd: CustomResourceDefinition, labels: &[(&str, &str)]) -> CustomResourceDefinition {
    for (key, value) in labels.iter().chain(&[(KNOWN_TO_CLUSTERCTL, "")]) {
        crd.labels_mut().insert((*key).to_owned(), (*value).to_owned());
    }
    crd
}
