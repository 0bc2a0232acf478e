//! One pool's task in its workload cluster. This is the one place that writes there.
//!
//! It does one thing at a time, so a live read that it vouches for comes after all of its writes.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tracing::{debug, info, warn};

use super::Order;
use super::kubeconfig::{self, Credentials};
use super::survey::{Source, Survey, failure};
use crate::api::reason::{Note, Reason};
use crate::plan::{Access, WatchList};
use crate::runtime::api::{Api, Error};
use crate::runtime::limits::MemoryQuota;

/// How often the Secret is read again, with all else that is not watched.
const REREAD_EVERY: Duration = Duration::from_secs(10);
/// After a cluster has passed a limit, its watches must stay within them this long before its view counts again.
/// Otherwise one whose lists are sound and whose watches are not would be reachable for a moment at each try.
const WATCH_TRIAL: Duration = Duration::from_secs(10);
const CONCURRENT_WRITES: usize = 16;
const DELAYS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(5))
    .with_jitter()
    .without_max_times();

/// What a pool's passes and its scout leave for each other.
pub struct Desk {
    pub watch_list: WatchList,
    orders: Vec<Order>,
    pub access: Access,
}

impl Desk {
    pub fn new(watch_list: WatchList) -> Self {
        Self { watch_list, orders: Vec::new(), access: Access::Open(Arc::default()) }
    }

    /// Returns whether there is more to do.
    pub fn take(&mut self, mut watch_list: WatchList) -> bool {
        watch_list.live |= self.watch_list.live;
        std::mem::replace(&mut self.watch_list, watch_list) != self.watch_list
    }

    /// Returns whether there is more to do.
    pub fn assign(&mut self, orders: Vec<Order>) -> bool {
        self.orders = orders;
        if let (Access::Open(view), [_, ..]) = (&mut self.access, &self.orders[..]) {
            Arc::make_mut(view).read_live_at = None;
        }
        !self.orders.is_empty()
    }
}

pub struct Scout {
    pub management: Api,
    pub namespace: String,
    pub cluster: String,
    pub quota: MemoryQuota,
    pub desk: watch::Sender<Desk>,
    pub wake: Box<dyn Fn() + Send + Sync>,
}

impl Scout {
    pub async fn run(self) {
        let mut delays = DELAYS.build();
        let mut secret = self.read_secret().await;
        let mut was_over_limit = false;
        loop {
            let connect = |credentials: &'_ Credentials| credentials.connect(&self.management, &self.quota);
            let (why, at_least) = match (&secret, secret.as_ref().map_err(Note::clone).and_then(connect)) {
                (Ok(credentials), Ok(workload)) => match self.serve(credentials, workload, was_over_limit).await {
                    Ok(()) => (None, Duration::ZERO),
                    Err(error) => {
                        was_over_limit = matches!(error, Error::OverLimit(_));
                        (Some(failure(&self.cluster, &error)), error.retry_after())
                    }
                },
                (_, unusable) => (unusable.err(), Duration::ZERO),
            };
            // A failure with credentials that have just been replaced is no news.
            let used = std::mem::replace(&mut secret, self.read_secret().await);
            if let Some(why) = why.filter(|_| used == secret) {
                if self.report_loss(why) {
                    delays = DELAYS.build();
                }
                sleep(delays.next().unwrap_or_default().max(at_least)).await;
            }
        }
    }

    async fn read_secret(&self) -> Result<Credentials, Note> {
        kubeconfig::read(&self.management, &self.namespace, &self.cluster).await
    }

    /// Returns whether that is news. One outage fails in many ways, and each would rewrite the status.
    fn report_loss(&self, why: Note) -> bool {
        let is_news = self.desk.send_if_modified(|desk| {
            let is_known = matches!(&desk.access, Access::Lost(known)
                if *known == why || (known.reason, why.reason) == (Reason::WorkloadUnreachable, known.reason));
            (desk.watch_list.live, desk.orders) = (false, Vec::new());
            if !is_known {
                warn!(reason = why.reason.as_str(), "{}", why.message);
                desk.access = Access::Lost(why);
            }
            !is_known
        });
        if is_news {
            (self.wake)();
        }
        is_news
    }

    /// Returns without an error when the Secret has changed.
    async fn serve(&self, credentials: &Credentials, workload: Api, was_over_limit: bool) -> Result<(), Error> {
        let Self { management, namespace, quota, .. } = self;
        let mut survey = Survey::new(Source { management, workload, namespace, quota: quota.clone() });
        let mut inbox = self.desk.subscribe();
        if was_over_limit {
            let focus = inbox.borrow().watch_list.focus.clone();
            survey.complete(&focus, |_| false).await?;
            let end = Instant::now() + WATCH_TRIAL;
            while let Ok(changed) = timeout_at(end, survey.changed()).await {
                changed?;
            }
        }
        let mut reread_at = Instant::now() + REREAD_EVERY;
        let mut refused: Vec<(String, String)> = Vec::new();
        loop {
            let is_reread = reread_at <= Instant::now();
            if is_reread {
                if self.read_secret().await.as_ref() != Ok(credentials) {
                    return Ok(());
                }
                reread_at = Instant::now() + REREAD_EVERY;
            }
            let mut orders = Vec::new();
            self.desk.send_if_modified(|desk| {
                orders = std::mem::take(&mut desk.orders);
                false
            });
            orders.retain(|order| is_reread || is_due(order, &refused));
            let has_written = !orders.is_empty();
            if is_reread || has_written {
                refused.retain(|_| !is_reread);
                refused.extend(carry_out(&survey.source, orders).await?);
            }

            let watch_list = inbox.borrow_and_update().watch_list.clone();
            let is_live = watch_list.live || has_written;
            let stale =
                |query: &super::query::Query| (is_live && query.is_read_live()) || (is_reread && !query.is_watched());
            let mut view = survey.complete(&watch_list.focus, stale).await?;
            view.last_error = refused.first().map(|(what, error)| format!("Cannot {what}: {error}"));

            let mut has_more = false;
            self.desk.send_modify(|desk| {
                let earlier = match &desk.access {
                    Access::Open(earlier) => earlier.read_live_at,
                    _ => None,
                };
                let is_current = !desk.orders.iter().any(|order| is_due(order, &refused));
                view.read_live_at = if is_live && is_current { Some(Timestamp::now()) } else { earlier };
                desk.watch_list.live &= !(is_live && is_current);
                has_more = !is_current || desk.watch_list.live || desk.watch_list.focus != watch_list.focus;
                desk.access = Access::Open(Arc::new(view));
            });
            (self.wake)();

            while !has_more {
                has_more = tokio::select! {
                    changed = survey.changed() => changed.map(|()| true)?,
                    () = sleep_until(reread_at) => true,
                    _ = inbox.changed() => {
                        let desk = inbox.borrow_and_update();
                        let has_orders = desk.orders.iter().any(|order| is_due(order, &refused));
                        desk.watch_list.live || desk.watch_list.focus != watch_list.focus || has_orders
                    }
                };
            }
        }
    }
}

/// A write that was refused rests until the next reread. It holds up neither the others nor a live read.
fn is_due(order: &Order, refused: &[(String, String)]) -> bool {
    refused.iter().all(|(what, _)| *what != order.what)
}

/// Returns the writes that were refused, each with the answer. Fails if one was not answered.
async fn carry_out(source: &Source<'_>, orders: Vec<Order>) -> Result<Vec<(String, String)>, Error> {
    let writes = orders.into_iter().map(|order| async move { (source.workload.write(&order.write).await, order.what) });
    let outcomes: Vec<_> = stream::iter(Vec::from_iter(writes)).buffer_unordered(CONCURRENT_WRITES).collect().await;
    let mut refused = Vec::new();
    for (outcome, what) in outcomes {
        match outcome {
            Ok(_) => info!("Step: {what}"),
            Err(error) if error.is_outdated() => debug!(what, %error, "The object has changed"),
            Err(error @ (Error::Answered(_) | Error::LeaseExpired)) if error.code() != Some(401) => {
                warn!(what, %error, "A write was refused, and is tried again");
                refused.push((what, error.to_string()));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(refused)
}
