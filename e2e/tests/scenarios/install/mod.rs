//! Installing, upgrading and uninstalling, what the manual tells a user to run, and the files for monitoring.

mod manual;
mod monitoring;
mod packages;
mod page;
// These run the controller in a root directory of its own.
#[cfg(target_os = "linux")]
mod permissions;
#[cfg(target_os = "linux")]
mod pod;
#[cfg(target_os = "linux")]
mod programs;
mod shell;
mod uninstall;
mod upgrade;
