//! Tests of the bed itself. They run no controller.

mod hygiene;
mod machines;
mod proxy;
mod watcher;
mod workloads;
mod wrong_orders;
