//! Watches, decides and writes. Data flows one way:
//!
//! ```text
//! watch ─▶ store ─▶ agenda ─▶ pass: snapshot ─▶ plan ─▶ request
//!            ▲                                             │
//!            └────────────────── reply ◀───────────────────┘
//! ```

mod agenda;
mod backoff;
mod chore;
mod events;
mod live;
mod measure;
mod observe;
mod pass;
mod release;
mod request;
mod watch;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::{Stream, StreamExt};
use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use self::agenda::Agenda;
use self::backoff::Backoffs;
use self::events::Events;
pub use self::release::release;
pub use self::watch::Reach;
use crate::fleet::{Change, Fleet};
use crate::plan::Subject;
use crate::runtime::api::Api;
use crate::workload::Workloads;

/// Reports from all pools that may be on their way at once. Steps never wait for these.
const CONCURRENT_REPORTS: usize = 32;

pub struct Controller {
    api: Api,
    reach: Reach,
    fleet: Mutex<Fleet>,
    backoffs: Mutex<Backoffs>,
    agenda: Agenda,
    report_slots: Semaphore,
    events: Events,
    workloads: Workloads,
}

impl Controller {
    pub fn new(api: Api, reach: Reach, fleet: Fleet, workload_access: bool) -> Arc<Self> {
        let agenda = Agenda::default();
        let to_wake = agenda.clone();
        Arc::new(Self {
            workloads: Workloads::new(workload_access.then(|| api.clone()), move |pool| to_wake.wake([pool])),
            events: Events::start(api.clone()),
            api,
            reach,
            fleet: Mutex::new(fleet),
            backoffs: Mutex::default(),
            agenda,
            report_slots: Semaphore::new(CONCURRENT_REPORTS),
        })
    }

    /// Runs until it is dropped, which abandons every pass. Calls `on_synced` once the caches are full.
    pub async fn run(self: &Arc<Self>, on_synced: impl FnOnce()) -> ! {
        let mut changes = self.sync().await;
        self.fleet().prime(Timestamp::now());
        on_synced();

        let _scouts = self.workloads.dismiss_on_drop();
        let mut passes = JoinSet::new();
        loop {
            // A pass keeps its memory until it is joined, and `select!` alone would start three for each that it joins.
            while passes.try_join_next().is_some() {
                self.wake_regranted();
            }
            let expiry = self.fleet().next_expiry();
            tokio::select! {
                Some(change) = changes.next() => self.take_in(change),
                turn = self.agenda.next() => {
                    passes.spawn(pass::run(self.clone(), turn));
                    // Most passes end at once. Queued all together at start-up, they would take 16 kB for each pool.
                    tokio::task::yield_now().await;
                }
                Some(_) = passes.join_next() => self.wake_regranted(),
                () = agenda::sleep_until(expiry) => self.wake_regranted(),
            }
        }
    }

    /// Fills the caches, and returns the changes from then on.
    async fn sync(&self) -> impl Stream<Item = Change> + Unpin + use<> {
        let mut changes = watch::all_kinds(self.api.client(), &self.reach);
        while let Some(change) = changes.next().await {
            self.take_in(change);
            if self.fleet().store.is_synced() {
                break;
            }
        }
        changes
    }

    fn take_in(&self, change: Change) {
        let concerned: BTreeSet<Subject> = self.fleet().store.apply(change);
        self.agenda.wake(concerned);
    }

    fn wake_regranted(&self) {
        let regranted = self.fleet().regranted(Timestamp::now());
        self.agenda.wake(regranted);
    }

    fn fleet(&self) -> MutexGuard<'_, Fleet> {
        lock(&self.fleet)
    }
}

/// A pass that panics must not take the other pools with it. Deciding changes nothing that is locked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
