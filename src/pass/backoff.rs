//! Errors back off per object, so one that cannot be written delays no other.

use std::collections::HashMap;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use jiff::{SignedDuration, Timestamp};

const DELAYS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(30))
    .with_jitter()
    .without_max_times();

/// A request that was due this long ago and has not been made is no longer wanted.
const FORGET_AFTER: SignedDuration = SignedDuration::from_mins(5);

/// By the path of the request that failed.
#[derive(Default)]
pub struct Backoffs(HashMap<String, (Failure, ExponentialBackoff)>);

/// Why a request has failed, and when to try again.
#[derive(Clone)]
pub struct Failure {
    /// `None` if the object has only changed or gone since we read it.
    pub error: Option<String>,
    pub retry_at: Timestamp,
}

impl Backoffs {
    /// The failure that keeps a request to this path from being made now.
    pub fn recent_error(&self, path: &str, now: Timestamp) -> Option<Failure> {
        let (failure, _) = self.0.get(path)?;
        (failure.error.is_some() && failure.retry_at > now).then(|| failure.clone())
    }

    pub fn succeeded(&mut self, path: &str) {
        self.0.remove(path);
    }

    /// The next try is no sooner than the server has asked for.
    ///
    /// A conflict has no `error`: it delays no request, since one with the object's next version may succeed at once.
    pub fn failed(&mut self, path: &str, error: Option<String>, at_least: Duration, now: Timestamp) -> Failure {
        self.0.retain(|_, (failure, _)| failure.retry_at + FORGET_AFTER > now);
        // The time seeds the jitter, so that the simulator's runs repeat.
        let fresh = || DELAYS.with_jitter_seed(now.as_nanosecond() as u64).build();
        let mut delays = self.0.remove(path).map_or_else(fresh, |(_, delays)| delays);
        let failure = Failure { error, retry_at: now + delays.next().unwrap_or_default().max(at_least) };
        self.0.insert(path.to_owned(), (failure.clone(), delays));
        failure
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_failing_object_waits_and_longer_each_time() {
        let (mut backoffs, now) = (Backoffs::default(), Timestamp::UNIX_EPOCH);
        let retries: Vec<Timestamp> =
            (0..6).map(|_| backoffs.failed("a", Some("no".into()), Duration::ZERO, now).retry_at).collect();
        assert!(retries.is_sorted() && retries[5] > now + Duration::from_secs(3));
        assert!(backoffs.recent_error("a", now).is_some() && backoffs.recent_error("b", now).is_none());

        backoffs.succeeded("a");
        assert!(backoffs.recent_error("a", now).is_none());
    }
}
