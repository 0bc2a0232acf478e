//! A deterministic simulator: the controller's real loop against a model of the API server and of Cluster API.
//!
//! One seed makes one [`schedule`]: a small fleet, some requests, and what goes wrong when. Time is
//! virtual and every message is an event with a delay of its own, so a seed always replays exactly.
//!
//! - [`server`]: the objects, their versions and their watches.
//! - [`pools`]: what all kinds of pool have in common.
//! - [`capi`]: Cluster API's controllers, on their own caches.
//! - [`process`] and [`requests`]: the controller's own passes, and what the server does with their requests.
//! - [`patches`]: the patches that we ship, applied to its objects.
//! - [`workload`]: Nodes, pods, disruption budgets and volumes.
//! - [`remediator`]: a provider that reboots, for `tryFirst`.
//! - [`acts`] and [`faults`]: everyone else, and what breaks.
//! - [`stock`]: the same faults without us, under Cluster API's own remediation.
//! - [`judge`]: the promises, checked against the server's objects and never against a cache.

mod acts;
mod capi;
mod clock;
mod coverage;
mod faults;
mod infrastructure;
mod install;
mod judge;
mod moving;
mod objects;
mod patches;
mod pools;
mod process;
mod remediator;
mod requests;
mod safeguard;
mod schedule;
mod server;
mod setup;
mod stock;
mod tests;
mod transcript;
mod workload;
mod world;

use self::acts::Act;
use self::clock::{DAY, Millis, SECOND, millis, timestamp};
use self::coverage::Reached;
use self::objects::{Objects, Stored, Table, is_ready, named, revision, set_finalizer};
use self::pools::{cluster_of, name_of};
use self::requests::{Request, Sender};
use self::safeguard::Safeguard;
use self::world::{Simulation, Vm, Who, World};

/// With the system's allocator, a schedule spends a third of its time there.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
