//! Tests of the bed itself.

mod hygiene;
mod launcher;
mod machines;
mod proxy;
mod watcher;
mod workloads;
mod wrong_orders;
