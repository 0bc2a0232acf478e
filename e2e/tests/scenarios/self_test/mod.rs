//! Tests of the bed itself. They run no controller.

mod machines;
mod proxy;
mod workloads;
mod wrong_orders;
