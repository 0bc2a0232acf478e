//! Installing, upgrading and uninstalling, what the manual tells a user to run, and the files for monitoring.

mod manual;
mod monitoring;
mod packages;
// These run the controller in a root directory of its own.
#[cfg(target_os = "linux")]
mod permissions;
#[cfg(target_os = "linux")]
mod pod;
#[cfg(target_os = "linux")]
mod programs;
mod uninstall;
mod upgrade;

use crate::as_typed::{page, shell};
