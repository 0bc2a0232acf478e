//! The test bed: real Kubernetes and Cluster API processes, with simulated VMs and kubelets.
//!
//! It shares no code with the controller, which it runs as a binary and judges from outside.
//! `docs/contributing/test-bed.md` shows how to write a scenario.
//!
//! # What a scenario can use
//!
//! - Make Clusters, pools, health checks: `s.cluster("a").from_a_cluster_class()`,
//!   `cluster.pool("md-0").of(3).on_delete()`, `pool.health_check().that_refreshes()`, each ending in `.create()`.
//! - Make other pools: `cluster.stand_alone_set("ms-0", 2)`, `cluster.machine_pool("mp-0", 2)`. Each gives a `Pool`,
//!   and needs a name that no other pool has.
//! - Make apps and volumes: `cluster.deployment("web").preferring(node)`, `cluster.zonal_volume(..)`,
//!   `cluster.bare_pod(..)`, `app.serve()`, `app.disruption_budget(..)`, `cluster.database_with_primary_on(node)`.
//! - Act as the pool's owner: `pool.scale(n)`, `pool.roll_out()`, `pool.delete_machine(name)`,
//!   `s.move_to(&s.second_management().await?)`.
//! - Ask, and follow the record: `s.flag`, `s.request`, `s.cancel`, `s.policy`, `s.choose(strategy)`,
//!   `s.refresh_reaches`, `s.refresh_waits_on`, `s.condition_reaches`.
//! - Act at each step: `s.stop_before(&strategy.at_each(..))`, then `stage.each(..)` and `stage.go_on()`.
//! - Get in the way: `s.hold_drain(machine)`, `s.refuse_writes(..)`, `pool.take_back(machine)`.
//! - Compare with Cluster API alone: `Incident::play`.
//! - Judge the outcome: `pool.replaces(&[old])`, `pool.swaps(&[old])` where capacity may dip, `pool.is_as_it_was()`,
//!   `pool.tally()`.
//! - Read and write objects: `s.api`, `cluster.workload`: `get`, `list`, `create`, `patch`, `wait`, `kubectl`.
//! - Steer VMs and pods: `s.cloud`: `hold_boots`, `never_boot_in`, `have_room_for`, `hold_deletions`, `hold_upgrades`,
//!   `hold_refills`, `join_next_as`, `place_next_in`, `place_next_on`, `set_health`, `start_pods_in`,
//!   `break_pulls_of`, `fit_gpus`, `hold_reboots`, `fail_reboots`, `vms`.
//! - Fire an alert in a real Prometheus: `Prometheus::start()`, its `url`, `set_errors`.
//! - Run the controller: `s.controller().flag("--attempts=1").start()`; `kill`, `restart`, `freeze`, `terminate`,
//!   `log`, `metric`.
//! - Inject faults, count requests: `s.proxy` (management), `cluster.relay` (workload): `inject`, `cut`, `hang`,
//!   `freeze_watches`, `expire_watches`, `writes`.
//!
//! # On the second bed
//!
//! - Make a control plane: `s.control_plane_of(1)`, or `s.control_plane("prod")` with `of`, `in_three_zones`,
//!   `from_a_cluster_class`, `without_surge`, `with_its_own_kubeconfig`.
//! - Add to it: `plane.cluster.pool("md-0")`, `plane.health_check()`. A `ControlPlane` has all that a `Pool` has.
//! - Steer VMs: `s.cloud`: `hold_boots`, `never_boot_next`, `boot_in`, `join_next_as`, `set_health`.
//! - Count etcd's members: `plane.etcd_members()`, `plane.etcd_counts()`, `plane.least_etcd_members()`.
//! - Judge the outcome: `plane.replaces(&[old])`, `plane.is_as_it_was()`, `plane.settles_without(&[old])` after a
//!   remediation, `plane.is_unmarked()`, and last of all `plane.still_remediates()`.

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

pub use harness::{
    heavy_scenario, private_scenario, provider_scenario, provider_scenario_for_each, run, scenario, scenario_for_each,
};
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
