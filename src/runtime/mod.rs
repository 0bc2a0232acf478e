//! What any controller needs around it: a client, start-up checks, leader election, probes and logs.

pub mod api;
pub mod connect;
pub mod health;
pub mod leader;
pub mod logging;
pub mod permissions;
pub mod preflight;
pub mod shutdown;
