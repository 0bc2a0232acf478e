//! SIGTERM and Ctrl-C.

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

/// Listens from this call on; the future ends at the first signal.
pub fn requested() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot listen for SIGTERM")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot listen for SIGINT")?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
