//! What we store and report: our resources, their reasons, and the marks we leave on other objects.

pub mod attempt;
pub mod campaign;
pub mod campaign_reason;
pub mod campaign_report;
pub mod campaign_targets;
pub mod claim;
pub mod condition;
pub mod crds;
pub mod drain;
pub mod fleet_policy;
pub mod keys;
pub mod ledger;
pub mod marks;
pub mod policy;
pub mod pool;
pub mod pool_refresh;
pub mod quantity;
pub mod reason;
pub mod reboot;
pub mod refresh;
pub mod remediation;
pub mod request;
pub mod strategy;

pub const GROUP: &str = "refresh.cluster.x-k8s.io";
pub const VERSION: &str = "v1alpha1";
pub const API_VERSION: &str = "refresh.cluster.x-k8s.io/v1alpha1";

/// The name that our writes carry in `managedFields` and in Events.
pub const MANAGER: &str = "machine-refresh";
