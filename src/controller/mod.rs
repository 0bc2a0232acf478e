//! The I/O around the [passes](crate::pass): watches, HTTP requests, timers and tasks.

mod allowance;
mod events;
mod io;
mod list;
mod measure;
mod observe;
mod provider_kinds;
mod release;
mod remediator;
pub mod request;
mod watch;
pub mod workload_request;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures::{Stream, StreamExt};
use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, timeout};

use self::allowance::Allowances;
pub use self::events::Events;
use self::provider_kinds::ProviderKinds;
pub use self::release::release;
pub use self::watch::WatchScope;
use crate::fleet::{Change, Fleet};
use crate::pass::{self, State};
use crate::plan::Subject;
use crate::runtime::api::Api;
use crate::workload::Workloads;

/// Reports from all pools that may be on their way at once. Steps never wait for these.
const CONCURRENT_REPORTS: usize = 32;
/// Alarms are in wall-clock time, which may be set or stand still while we sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
/// How long the first passes wait for the campaigns to be read, so that a restart does not rewrite each of their records.
const CAMPAIGNS_HEAD_START: Duration = Duration::from_secs(2);
/// While a namespace has too many objects. Only a new list shows that the cache has them all again.
const RELIST_EVERY: Duration = Duration::from_secs(300);

pub struct Controller {
    api: Api,
    scope: WatchScope,
    pub state: State,
    allowances: Mutex<Allowances>,
    report_slots: Semaphore,
    events: Events,
    provider_kinds: ProviderKinds,
    workloads: Workloads,
}

impl Controller {
    pub fn new(api: Api, scope: WatchScope, mut fleet: Fleet, workload_access: bool) -> Arc<Self> {
        fleet.has_all_namespaces = scope.namespace.is_none();
        let state = State::new(fleet);
        let queue = state.queue.clone();
        Arc::new(Self {
            workloads: Workloads::new(workload_access.then(|| api.clone()), move |pool| queue.wake([pool])),
            events: Events::start(api.clone()),
            provider_kinds: ProviderKinds::default(),
            api,
            scope,
            state,
            allowances: Mutex::default(),
            report_slots: Semaphore::new(CONCURRENT_REPORTS),
        })
    }

    /// Runs until it is dropped, which abandons every pass. Calls `on_synced` once the caches are full.
    pub async fn run(self: &Arc<Self>, on_synced: impl FnOnce()) -> ! {
        self.fleet().campaigns_going.get_or_insert_default();
        let mut changes = self.sync().await.boxed();
        drop(timeout(CAMPAIGNS_HEAD_START, self.campaigns_are_read()).await);
        self.fleet().prime(Timestamp::now());
        on_synced();

        let _stop = scopeguard::guard(&self.workloads, Workloads::stop_all);
        let (mut passes, mut relist) = (JoinSet::new(), interval(RELIST_EVERY));
        relist.set_missed_tick_behavior(MissedTickBehavior::Delay);
        relist.reset();
        loop {
            // A finished pass keeps its memory until it is joined, and `select!` starts passes faster than it joins them.
            while passes.try_join_next().is_some() {}
            tokio::select! {
                Some(change) = changes.next() => self.take_in(change),
                _ = relist.tick() => {
                    if !self.fleet().overfull.is_empty() {
                        changes = watch::all_kinds(self.api.client(), &self.scope).boxed();
                    }
                }
                subject = self.next_due() => {
                    let controller = self.clone();
                    passes.spawn(async move { pass::run(&*controller, &controller.state, subject).await });
                }
                Some(_) = passes.join_next() => {}
            }
        }
    }

    /// Fills the caches, and returns the changes from then on.
    async fn sync(&self) -> impl Stream<Item = Change> + Unpin + use<> {
        let mut changes = watch::all_kinds(self.api.client(), &self.scope);
        while let Some(change) = changes.next().await {
            self.take_in(change);
            if self.fleet().store.is_synced() {
                break;
            }
        }
        changes
    }

    fn take_in(&self, change: Change) {
        let mut allowances = pass::lock(&self.allowances);
        let is_admitted = allowances.admit(&change);
        self.fleet().overfull = allowances.overfull_namespaces();
        if is_admitted {
            self.state.take_in(change);
        }
    }

    async fn campaigns_are_read(&self) {
        let is_read = |fleet: &Fleet| !fleet.store.records.all().any(|record| fleet.awaits_campaign(record));
        let mut changes = self.state.changed.subscribe();
        while !is_read(&self.fleet()) {
            drop(changes.changed().await);
        }
    }

    /// Safe to cancel.
    async fn next_due(&self) -> Subject {
        loop {
            let now = Timestamp::now();
            if let Some(subject) = self.state.start_next(now) {
                return subject;
            }
            let left = |time: Timestamp| Duration::try_from(time.duration_since(now)).unwrap_or_default();
            let sleep = self.state.next_alarm(now).map_or(LONGEST_SLEEP, left).min(LONGEST_SLEEP);
            drop(timeout(sleep, self.state.queue.changed.notified()).await);
        }
    }

    fn fleet(&self) -> MutexGuard<'_, Fleet> {
        self.state.fleet()
    }
}
