use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::Meta;
use super::raw::{Conditions, Raw, or_default};

/// A MachineHealthCheck.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw<Value, Status>")]
pub struct HealthCheck {
    pub meta: Meta,
    pub cluster: String,
    /// Whether its `remediation.templateRef` names a template of ours.
    pub asks_us: bool,
    /// The Machines that it watches, sorted. Kept only if it asks us.
    pub targets: Vec<String>,
    pub healthy: usize,
    /// Whether its threshold forbids remediation.
    pub halted: bool,
    /// The fewest unhealthy Machines for which it acts, from `unhealthyInRange`.
    pub least_unhealthy: usize,
}

impl HealthCheck {
    pub fn watches(&self, machine: &str) -> bool {
        self.targets.binary_search_by(|target| target.as_str().cmp(machine)).is_ok()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    targets: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    current_healthy: usize,
    conditions: Conditions,
}

impl From<Raw<Value, Status>> for HealthCheck {
    fn from(Raw { metadata, spec, status }: Raw<Value, Status>) -> Self {
        let asks_us = spec["remediation"]["templateRef"]["kind"] == "RefreshRemediationTemplate";
        let range = spec["remediation"]["triggerIf"]["unhealthyInRange"].as_str().unwrap_or_default();
        let mut targets = if asks_us { status.targets } else { Vec::new() };
        targets.sort_unstable();
        Self {
            meta: metadata.meta(),
            cluster: spec["clusterName"].as_str().unwrap_or_default().to_owned(),
            asks_us,
            targets,
            healthy: status.current_healthy,
            halted: status.conditions.signal("RemediationAllowed").is_false(),
            least_unhealthy: range.split(['[', '-']).nth(1).and_then(|least| least.parse().ok()).unwrap_or_default(),
        }
    }
}

/// A RefreshRemediation. Its name says it all.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw<IgnoredAny, IgnoredAny>")]
pub struct Remediation {
    pub meta: Meta,
}

impl From<Raw<IgnoredAny, IgnoredAny>> for Remediation {
    fn from(raw: Raw<IgnoredAny, IgnoredAny>) -> Self {
        Self { meta: raw.metadata.meta() }
    }
}
