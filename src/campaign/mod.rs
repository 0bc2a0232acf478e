//! RefreshCampaigns. A campaign makes MachineRefreshes and reads how they end. It knows nothing of how they run.
//!
//! These decide, with no client or clock:
//!
//! - [`targets`]: which Machines are the targets.
//! - [`stages`]: what the spec's stages mean.
//! - [`progress`]: the state of each target, from the last status and the cache.
//! - [`replacements`]: how the new Machines of its stage are doing.
//! - [`hold`]: why a campaign may not go on.
//! - [`estimate`]: when it will end.
//! - [`report`]: what is kept of each target's refresh.
//! - [`decide`]: the next status, and the writes to MachineRefreshes.
//!
//! These do the I/O, beside the passes over pools, whose cache they share:
//!
//! - [`labels`]: reads the labels of Machines and Nodes.
//! - [`prometheus`]: sends the queries.
//! - [`request`]: each write, as HTTP.
//! - [`task`]: runs one campaign.
//! - [`watcher`]: starts a task for each campaign, and withdraws the requests of those that are over.

mod decide;
mod estimate;
mod hold;
pub mod labels;
pub mod names;
pub mod progress;
mod prometheus;
mod replacements;
mod report;
mod request;
mod row;
pub mod stages;
pub mod targets;
#[cfg(test)]
mod tests;
mod watcher;

pub use self::prometheus::{Prometheus, PrometheusUrl};
pub use self::watcher::Campaigns;
