//! What any controller needs around it: a client, start-up checks, leader election, probes, metrics and logs.

pub mod api;
pub mod connect;
mod counted;
pub mod health;
pub mod leader;
pub mod logging;
pub mod metrics;
pub mod permissions;
pub mod preflight;
pub mod shutdown;
