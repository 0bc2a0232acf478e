//! Single decisions that are too rare, too slow or too large for the test bed and the simulator.

mod cache;
mod cancel;
mod claimed;
mod fixture;
mod queue;
mod records;
mod workload;
