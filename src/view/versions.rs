//! What a MachineSet's preflight checks read of a control plane of any kind.

use jiff::Timestamp;
use semver::Version;
use serde_json::Value;

use super::raw::elements;

/// Each provider has its own kind, so this is read when needed, and not watched.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ControlPlaneVersions {
    pub read_at: Timestamp,
    /// `None` if it has no version, or cannot be read.
    pub wanted: Option<Version>,
    /// The oldest that it runs.
    pub running: Option<Version>,
}

impl ControlPlaneVersions {
    pub fn parse(json: &Value, read_at: Timestamp) -> Self {
        let listed = elements(&json["status"]["versions"]).filter_map(|it| version(&it["version"])).min();
        let running = listed.or_else(|| version(&json["status"]["version"]));
        Self { read_at, wanted: version(&json["spec"]["version"]), running }
    }
}

pub(super) fn version(field: &Value) -> Option<Version> {
    field.as_str()?.trim_start_matches('v').parse().ok()
}
