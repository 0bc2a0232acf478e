//! The promises hold through crashes, faults, and everyone else who touches the pool.

mod crashes;
mod faults;
mod leader;
mod limits;
mod moves;
mod others;
mod owner;
mod promises_page;
mod release;
