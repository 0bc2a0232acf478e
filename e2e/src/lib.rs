//! The test bed: real Kubernetes and Cluster API processes, with simulated VMs and kubelets.
//!
//! It shares no code with the controller, which it runs as a binary and judges from outside.
//! `e2e/README.md` shows how to write a scenario.

pub mod api;
mod cleanup;
pub mod controller;
pub mod fixtures;
mod harness;
pub mod host;
pub mod incident;
pub mod keys;
pub mod plane;
pub mod promises;
pub mod proxy;
mod records;
mod report;
mod scenario;
pub mod sim;
mod stage;
mod step;
pub mod upgrade;
pub mod wait;

pub use harness::{private_scenario, provider_scenario, provider_scenario_for_each, run, scenario, scenario_for_each};
pub use plane::{Bed, Providers};
pub use scenario::Scenario;
pub use stage::{Case, Stage};
pub use step::{Step, Stop, Strategy};

/// What nearly every scenario needs.
pub mod prelude {
    pub use std::time::{Duration, Instant};

    pub use anyhow::{Context as _, Result, bail, ensure};
    pub use serde_json::{Value, json};

    pub use crate::api::{Api, Object, kinds::*};
    pub use crate::fixtures::{Cluster, ControlPlane, Pool};
    pub use crate::promises::Allow;
    pub use crate::proxy::{Fault, Match};
    pub use crate::sim::Health;
    pub use crate::wait::{holds_for, secs, until, until_some, until_within};
    pub use crate::{
        Scenario, Step, Strategy, keys, private_scenario, provider_scenario, provider_scenario_for_each, scenario,
        scenario_for_each,
    };
}
