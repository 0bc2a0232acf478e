//! Tests of the bed itself.

mod control_planes;
mod hygiene;
mod launcher;
mod machines;
mod other_pools;
mod proxy;
mod watcher;
mod workloads;
mod wrong_orders;
