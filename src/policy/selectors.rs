//! Which pools a policy selects.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};

use super::rules::field;
use crate::api::policy::RefreshPolicySpec;

/// Which pools a policy applies to, and its priority where several do.
#[derive(Clone, Debug, PartialEq)]
pub struct Selectors {
    pub priority: i32,
    clusters: Selector,
    pools: Selector,
}

impl Selectors {
    /// A selector that cannot be read selects everything: the pools that it was meant for must not
    /// fall back to looser settings.
    pub fn of(spec: &RefreshPolicySpec) -> Self {
        Self {
            priority: spec.priority,
            clusters: selector(spec.cluster_selector.as_ref()).unwrap_or_default(),
            pools: selector(spec.machine_deployment_selector.as_ref()).unwrap_or_default(),
        }
    }

    /// For a policy of which nothing can be read.
    pub fn everything() -> Self {
        Self { priority: i32::MAX, clusters: Selector::default(), pools: Selector::default() }
    }

    pub fn select(&self, of_cluster: &BTreeMap<String, String>, of_pool: &BTreeMap<String, String>) -> bool {
        self.clusters.matches(of_cluster) && self.pools.matches(of_pool)
    }

    pub fn check(spec: &RefreshPolicySpec) -> Result<(), String> {
        field("clusterSelector", selector(spec.cluster_selector.as_ref()))?;
        field("machineDeploymentSelector", selector(spec.machine_deployment_selector.as_ref())).map(drop)
    }
}

fn selector(typed: Option<&LabelSelector>) -> Result<Selector, String> {
    Selector::try_from(typed.cloned().unwrap_or_default())
        .map_err(|_| "use the operator In or NotIn with values, or Exists or DoesNotExist without".to_owned())
}
