//! Waiting on a condition, always with a deadline.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use tokio::time::{sleep, timeout};

/// Generous, because it only costs time when a test fails.
pub const DEADLINE: Duration = secs(120);

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);
const PAUSE_UNDER_LOAD: Duration = Duration::from_millis(1500);

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Waits until the probe says yes. A probe that fails is tried again.
pub async fn until(what: &str, probe: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    until_within(DEADLINE, what, probe).await
}

pub async fn until_within(limit: Duration, what: &str, mut probe: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    poll(limit, what, async || Ok(probe().await?.then_some(()))).await
}

/// Waits until the probe finds something, and returns it.
pub async fn until_some<T>(what: &str, probe: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    poll(DEADLINE, what, probe).await
}

/// Checks that something stays true, which is how a test shows that nothing happens.
pub async fn holds_for(span: Duration, what: &str, mut probe: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    loop {
        ensure!(probe().await?, "after {:.1?} it is no longer true that {what}", start.elapsed());
        if start.elapsed() >= span {
            return Ok(());
        }
        sleep(LONGEST_PAUSE).await;
    }
}

async fn poll<T>(limit: Duration, what: &str, mut probe: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    let mut last_error = None;
    let attempts = async {
        let mut pause = FIRST_PAUSE;
        loop {
            let began = Instant::now();
            match probe().await {
                Ok(Some(found)) => return found,
                Ok(None) => last_error = None,
                Err(error) => last_error = Some(error),
            }
            // A slow answer means a busy server, which asking more often would only slow down.
            sleep(pause.max((began.elapsed() * 8).min(PAUSE_UNDER_LOAD))).await;
            pause = (pause * 3 / 2).min(LONGEST_PAUSE);
        }
    };
    match (timeout(limit, attempts).await, last_error) {
        (Ok(found), _) => Ok(found),
        (Err(_), Some(error)) => bail!("waited {limit:?} in vain until {what}: {error:#}"),
        (Err(_), None) => bail!("waited {limit:?} in vain until {what}"),
    }
}
