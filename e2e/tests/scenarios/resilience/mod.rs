//! Crashes, faults, and everyone else who touches the pool.
