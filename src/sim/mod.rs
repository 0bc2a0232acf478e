//! A deterministic simulator: the real planner against a model of the API server and of Cluster API.
//!
//! One seed makes one [`schedule`]: a small fleet, some requests, and what goes wrong when. Time is
//! virtual and every message is an event with a delay of its own, so a seed always replays exactly.
//!
//! - [`server`]: the objects, their versions and their watches.
//! - [`capi`]: Cluster API's controllers, on their own caches.
//! - [`ours`]: the controller's I/O, around the real [`Fleet`](crate::fleet::Fleet).
//! - [`acts`] and [`trouble`]: everyone else, and what breaks.
//! - [`judge`]: the promises, checked against the server's objects and never against a cache.

mod acts;
mod capi;
mod clock;
mod coverage;
mod judge;
mod moving;
mod objects;
mod ours;
mod schedule;
mod server;
mod setup;
mod tests;
mod transcript;
mod trouble;
mod world;
