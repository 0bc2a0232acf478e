//! The I/O around the [passes](crate::pass): watches, HTTP requests, timers and tasks.

mod events;
mod infrastructure;
mod io;
mod list;
mod measure;
mod observe;
mod release;
pub mod request;
mod watch;
mod workload_request;

use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use futures::{Stream, StreamExt};
use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

pub use self::events::Events;
use self::infrastructure::InfrastructureKinds;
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

pub struct Controller {
    api: Api,
    scope: WatchScope,
    pub state: State,
    report_slots: Semaphore,
    events: Events,
    infrastructure_kinds: InfrastructureKinds,
    workloads: Workloads,
}

impl Controller {
    pub fn new(api: Api, scope: WatchScope, fleet: Fleet, workload_access: bool) -> Arc<Self> {
        let state = State::new(fleet);
        let queue = state.queue.clone();
        Arc::new(Self {
            workloads: Workloads::new(workload_access.then(|| api.clone()), move |pool| queue.wake([pool])),
            events: Events::start(api.clone()),
            infrastructure_kinds: InfrastructureKinds::default(),
            api,
            scope,
            state,
            report_slots: Semaphore::new(CONCURRENT_REPORTS),
        })
    }

    /// Runs until it is dropped, which abandons every pass. Calls `on_synced` once the caches are full.
    pub async fn run(self: &Arc<Self>, on_synced: impl FnOnce()) -> ! {
        let mut changes = self.sync().await;
        self.fleet().prime(Timestamp::now());
        on_synced();

        let _stop = scopeguard::guard(&self.workloads, Workloads::stop_all);
        let mut passes = JoinSet::new();
        loop {
            // A finished pass keeps its memory until it is joined, and `select!` starts passes faster than it joins them.
            while passes.try_join_next().is_some() {}
            tokio::select! {
                Some(change) = changes.next() => self.state.take_in(change),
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
            self.state.take_in(change);
            if self.fleet().store.is_synced() {
                break;
            }
        }
        changes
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
            drop(tokio::time::timeout(sleep, self.state.queue.changed.notified()).await);
        }
    }

    fn fleet(&self) -> MutexGuard<'_, Fleet> {
        self.state.fleet()
    }
}
