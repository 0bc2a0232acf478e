//! Replaces a Cluster API Machine without losing capacity: the new one is Ready before the old one goes.
//!
//! This crate is a program. Its interface is its commands, resources and annotations, which the
//! README and the manual describe; the library exports only the entry points.

mod api;
mod campaign;
mod cli;
mod controller;
mod error;
mod fleet;
#[cfg(test)]
mod layers;
mod metrics;
mod pass;
mod plan;
mod plugin;
mod policy;
mod runtime;
#[cfg(test)]
mod sim;
mod text;
mod view;
mod workload;

use std::process::ExitCode;

/// Runs the `machine-refresh` command with this process's arguments.
pub fn controller_main() -> ExitCode {
    cli::main()
}

/// Runs the `kubectl refresh` plugin with this process's arguments.
pub fn plugin_main() -> ExitCode {
    plugin::main()
}
