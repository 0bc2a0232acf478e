//! What any controller needs around it: a client, start-up checks, leader election, probes and logs.

pub mod api;
pub mod client;
pub mod connect;
pub mod health;
pub mod kubeconfig;
pub mod leader;
pub mod limits;
pub mod logging;
#[cfg(test)]
pub mod mock;
pub mod permissions;
pub mod preflight;
pub mod quota;
mod schemas;
pub mod watch;
