//! Single decisions that are too rare, too slow or too large for the test bed and the simulator.

mod cache;
mod cancel;
mod claimed;
mod clock;
mod fixture;
mod queue;
mod real_pools;
mod records;
mod stored;
mod typed;
mod workload;
