use serde::Deserialize;
use serde_json::Value;

use super::Meta;
use super::raw::{Conditions, Raw, read};
use crate::api::remediation::TryFirst;

/// A MachineHealthCheck.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw<Value, Value>")]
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

impl From<Raw<Value, Value>> for HealthCheck {
    fn from(Raw { metadata, spec, status }: Raw<Value, Value>) -> Self {
        let asks_us = spec["remediation"]["templateRef"]["kind"] == "RefreshRemediationTemplate";
        let range = spec["remediation"]["triggerIf"]["unhealthyInRange"].as_str().unwrap_or_default();
        let mut targets: Vec<String> = if asks_us { read(&status["targets"]) } else { Vec::new() };
        targets.sort_unstable();
        Self {
            meta: metadata.meta(),
            cluster: read(&spec["clusterName"]),
            asks_us,
            targets,
            healthy: read(&status["currentHealthy"]),
            halted: read::<Conditions>(&status["conditions"]).status_of("RemediationAllowed").is_false(),
            least_unhealthy: range.split(['[', '-']).nth(1).and_then(|least| least.parse().ok()).unwrap_or_default(),
        }
    }
}

/// A RefreshRemediation: a request to replace the Machine of the same name.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw")]
pub struct Remediation {
    pub meta: Meta,
    pub try_first: Option<Box<TryFirst>>,
}

impl From<Raw> for Remediation {
    fn from(raw: Raw) -> Self {
        Self { meta: raw.metadata.meta(), try_first: read(&raw.spec["tryFirst"]) }
    }
}
