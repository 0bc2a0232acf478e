//! What the bed takes from the machine it runs on: programs, processes, ports and files.

mod pki;
mod port;
mod probe;
mod process;
mod sandbox;
mod tasks;
pub mod tools;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use pki::Pki;
pub use port::Port;
pub use probe::http_get;
pub use process::{Output, Process, output_of};
pub use sandbox::scratch_dir;
pub use tasks::Tasks;

/// Locks regardless of poison: one scenario's panic must not fail the others.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
