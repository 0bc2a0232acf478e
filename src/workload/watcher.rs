//! One pool's task in its workload cluster. This is the one place that writes there.
//!
//! It writes and reads in turn, never at once. So a read that it reports as live shows all of its earlier writes.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tracing::{debug, info, warn};

use super::cache::WorkloadCache;
use super::connection::{Connection, Connector};
use super::kubeconfig::{self, Credentials};
use super::query::Query;
use super::{Wake, WorkloadWrite, explain};
use crate::api::reason::{Note, Reason};
use crate::error::Error;
use crate::plan::{Access, Subject, WatchList};
use crate::runtime::api::Api;

/// How often the lists that have no watch are read again, and refused writes are tried again.
const RESYNC_EVERY: Duration = Duration::from_secs(10);
/// How long credentials that work are used before their Secret is read again.
const TRUST_SECRET_FOR: Duration = Duration::from_secs(300);
/// After a cluster has passed a limit, its watches must stay within the limits this long before it counts as reachable.
/// Otherwise one whose lists are sound and whose watches are not would be reachable for a moment at each try.
const WATCH_TRIAL: Duration = Duration::from_secs(10);
const CONCURRENT_WRITES: usize = 16;
const DELAYS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(5))
    .with_jitter()
    .without_max_times();

/// What a pool's passes and its watcher share. A pass sets the first two fields, and the watcher the last.
pub struct Shared {
    pub wanted: WatchList,
    pub writes: Vec<WorkloadWrite>,
    pub access: Access,
}

pub struct WorkloadWatcher {
    pub management: Api,
    pub pool: Subject,
    pub cluster: String,
    pub connector: Arc<Connector>,
    pub shared: watch::Sender<Shared>,
    pub wake: Wake,
}

/// What has come of the writes since the last resync.
#[derive(Default)]
struct Sent {
    /// What each refused write does, and the error unless it is optional.
    refused: Vec<(String, Option<String>)>,
    /// Those that no list has followed. A pass asks for them again until a watch shows what has come of them.
    unlisted: Vec<WorkloadWrite>,
    /// Whether one was forbidden, which other credentials may mend.
    is_forbidden: bool,
    /// It outlasts a resync, or each would change the status.
    eviction_error: Option<String>,
}

impl WorkloadWatcher {
    pub async fn run(self: Arc<Self>) {
        let mut delays = DELAYS.build();
        let mut secret = self.read_secret().await;
        let mut was_over_limit = false;
        loop {
            let connected = (secret.as_ref().map_err(Note::clone))
                .and_then(|credentials| self.connector.connect(&self.management, credentials));
            let failure = match connected {
                Ok(connection) => self.serve(&connection, was_over_limit).await.err().map(|error| {
                    self.connector.forget();
                    was_over_limit = matches!(error, Error::OverLimit(_));
                    (explain(&self.cluster, &error), error.retry_after())
                }),
                Err(why) => Some((why, Duration::ZERO)),
            };
            // If the Secret has changed meanwhile, the new credentials get their try before anything is reported.
            let used = std::mem::replace(&mut secret, self.read_secret().await);
            if let Some((why, at_least)) = failure.filter(|_| used == secret) {
                if self.report_failure(why) {
                    delays = DELAYS.build();
                }
                sleep(delays.next().unwrap_or_default().max(at_least)).await;
            }
        }
    }

    async fn read_secret(&self) -> Result<Credentials, Note> {
        kubeconfig::read(&self.management, &self.pool.namespace, &self.cluster).await
    }

    /// Returns whether the failure is a new one. An outage keeps its first error, or each try would rewrite the status.
    fn report_failure(&self, why: Note) -> bool {
        let is_new = self.shared.send_if_modified(|shared| {
            let is_known = matches!(&shared.access, Access::Lost(known)
                if *known == why || (known.reason, why.reason) == (Reason::WorkloadUnreachable, known.reason));
            (shared.wanted.live, shared.writes) = (false, Vec::new());
            if !is_known {
                warn!(reason = why.reason.as_str(), "{}", why.message);
                shared.access = Access::Lost(why);
            }
            !is_known
        });
        if is_new {
            (self.wake)(self.pool.clone());
        }
        is_new
    }

    /// Writes, reads, publishes the view and waits, over and over. Returns `Ok` when the Secret has changed.
    async fn serve(&self, connection: &Connection, was_over_limit: bool) -> Result<(), Error> {
        let mut cache = WorkloadCache::new(&self.management, connection, &self.pool.namespace);
        let mut updates = self.shared.subscribe();
        if was_over_limit {
            let focus = updates.borrow().wanted.focus.clone();
            cache.read(&focus, |_| false).await?;
            let end = Instant::now() + WATCH_TRIAL;
            while let Ok(changed) = timeout_at(end, cache.changed()).await {
                changed?;
            }
        }
        let mut resync_at = Instant::now() + RESYNC_EVERY;
        let (mut sent, mut secret_read_at) = (Sent::default(), Instant::now());
        loop {
            let is_resync = resync_at <= Instant::now();
            if is_resync {
                if sent.is_forbidden || secret_read_at.elapsed() >= TRUST_SECRET_FOR {
                    if self.read_secret().await.as_ref() != Ok(&connection.credentials) {
                        return Ok(());
                    }
                    secret_read_at = Instant::now();
                }
                resync_at = Instant::now() + RESYNC_EVERY;
                sent = Sent { eviction_error: sent.eviction_error, ..Sent::default() };
            }
            let mut writes = Vec::new();
            self.shared.send_if_modified(|shared| {
                writes.extend(shared.writes.drain(..).filter(|write| sent.is_due(write)));
                false
            });
            sent.send(&connection.api, writes.clone()).await?;

            let wanted = updates.borrow_and_update().wanted.clone();
            let is_live = wanted.live || writes.iter().any(WorkloadWrite::is_followed_by_lists);
            let is_stale =
                |query: &Query| (is_live && query.is_read_live(&wanted.focus)) || (is_resync && !query.is_watched());
            let mut view = cache.read(&wanted.focus, is_stale).await?;
            view.eviction_error.clone_from(&sent.eviction_error);
            view.last_error =
                sent.refused.iter().find_map(|(what, error)| Some(format!("Cannot {what}: {}", error.as_ref()?)));

            let has_writes = |shared: &Shared| shared.writes.iter().any(|write| sent.is_due(write));
            self.shared.send_modify(|shared| {
                // A pass that ran meanwhile had the old view, and has asked for the same writes again.
                shared.writes.retain(|write| !writes.contains(write));
                // A write that was queued during the read is not in the view, so such a read does not count as live.
                if is_live && !shared.writes.iter().any(|write| write.eviction.is_none() && sent.is_due(write)) {
                    (view.read_live_at, shared.wanted.live) = (Some(Timestamp::now()), false);
                } else if let Access::Open(earlier) = &shared.access {
                    view.read_live_at = earlier.read_live_at;
                }
                shared.access = Access::Open(Arc::new(view));
            });
            (self.wake)(self.pool.clone());

            let has_work =
                |shared: &Shared| shared.wanted.live || shared.wanted.focus != wanted.focus || has_writes(shared);
            tokio::select! {
                changed = cache.changed() => changed?,
                () = sleep_until(resync_at) => {}
                _ = updates.wait_for(has_work) => {}
            }
        }
    }
}

impl Sent {
    /// A refused write waits for the next resync, so that it holds up neither the other writes nor a live read.
    fn is_due(&self, write: &WorkloadWrite) -> bool {
        self.refused.iter().all(|(what, _)| *what != write.what) && !self.unlisted.contains(write)
    }

    /// Fails if the cluster does not answer, or does not accept our credentials.
    async fn send(&mut self, workload: &Api, writes: Vec<WorkloadWrite>) -> Result<(), Error> {
        self.unlisted.extend(writes.iter().filter(|write| !write.is_followed_by_lists()).cloned());
        let sends = writes.into_iter().map(|one| async move { (workload.write(&one.write).await, one) });
        let outcomes: Vec<_> = stream::iter(Vec::from_iter(sends)).buffer_unordered(CONCURRENT_WRITES).collect().await;
        for (outcome, WorkloadWrite { what, eviction, is_optional, .. }) in outcomes {
            match outcome {
                Ok(_) => {
                    info!("Step: {what}");
                    self.eviction_error.take_if(|_| eviction.is_some());
                }
                // For the status of a Node, a 404 may say that the server has no such thing.
                Err(error) if error.is_outdated() && !(is_optional && error.code() == Some(404)) => {
                    debug!(what, %error, "The object has changed")
                }
                Err(error @ (Error::Answered(_) | Error::LeaseExpired)) if error.code() != Some(401) => {
                    self.is_forbidden |= error.code() == Some(403);
                    if eviction.is_some() {
                        debug!(what, %error, "An eviction was refused, and is tried again");
                        self.eviction_error = Some(format!("Cannot {what}: {error}"));
                    } else {
                        warn!(what, %error, "A write was refused, and is tried again");
                        self.refused.push((what, (!is_optional).then(|| error.to_string())));
                    }
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
