//! The loop around the planner, with no I/O of its own. The controller runs it over HTTP, and the simulator in
//! virtual time, each through its own [`Io`].
//!
//! ```text
//! change ─▶ store ─▶ work queue ─▶ pass: snapshot ─▶ plan ─▶ live read, step or reports
//!             ▲                                                          │
//!             └───────────────────────── reply ◀─────────────────────────┘
//! ```

mod backoff;
mod live;
mod queue;
mod run;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use tokio::sync::watch;

use self::backoff::Backoffs;
pub use self::live::Read;
use self::queue::WorkQueue;
pub use self::run::run;
use crate::api::reboot::Reboot;
use crate::error::Error;
use crate::fleet::{Change, Fleet};
use crate::plan::{Access, Report, Snapshot, Step, Subject, WatchList, WorkloadAction};
use crate::view::{ControlPlaneVersions, InfrastructureMachine, Kind, Machine, Object, Reference, Remediator};

/// After this many reports the pass decides again, so that a step never waits behind a long queue's records.
const REPORTS_PER_PASS: usize = 16;

/// All that a pass needs from outside the process.
pub trait Io {
    fn now(&self) -> Timestamp;
    /// The value of `--watch-filter`.
    fn watch_filter(&self) -> Option<&str>;

    /// Asks the API server, and not a cache. What does not exist is left out.
    async fn read(&self, namespace: &str, read: Read) -> Result<Vec<Object>, Error>;
    async fn read_infrastructure(&self, namespace: &str, of: &Reference) -> Result<InfrastructureMachine, Error>;
    async fn read_remediator(&self, machine: &Machine, reboot: &Reboot) -> Result<Remediator, Error>;

    async fn read_versions(&self, namespace: &str, of: &Reference) -> Result<ControlPlaneVersions, Error>;
    /// Returns the object as the write has left it, if the reply has it.
    async fn step(&self, step: &Step) -> Result<Option<Object>, Error>;
    async fn report(&self, kind: Kind, report: &Report) -> Result<Option<Object>, Error>;

    /// What has been seen of the workload cluster so far. A task of its own talks to that, so it holds up no pass.
    fn workload(&self, subject: &Subject) -> Access;
    /// Tells that task what to watch, or ends it.
    fn watch_workload(&self, snapshot: &Snapshot, list: Option<WatchList>);
    /// Replaces the writes that the task has not begun.
    fn write_workload(&self, subject: &Subject, actions: Vec<WorkloadAction>);
    /// Returns when the task has made the live read that was asked for, or soon.
    async fn await_workload_read(&self, subject: &Subject);
}

/// What all passes of a process share.
pub struct State {
    fleet: Mutex<Fleet>,
    backoffs: Mutex<Backoffs>,
    pub queue: Arc<WorkQueue>,
    /// Tells of each change to the cache, for what reads it outside a pass.
    pub changed: watch::Sender<()>,
}

impl State {
    pub fn new(fleet: Fleet) -> Self {
        Self {
            fleet: Mutex::new(fleet),
            backoffs: Mutex::default(),
            queue: Arc::default(),
            changed: watch::Sender::new(()),
        }
    }

    pub fn fleet(&self) -> MutexGuard<'_, Fleet> {
        lock(&self.fleet)
    }

    /// Updates the cache, and wakes the subjects that the change affects.
    pub fn take_in(&self, change: Change) {
        let affected = self.fleet().store.apply(change);
        self.queue.wake(affected);
        self.changed.send_replace(());
    }

    /// A subject that is due. The caller must [`run`] its pass.
    pub fn start_next(&self, now: Timestamp) -> Option<Subject> {
        if self.fleet().budgets.next_expiry().is_some_and(|expiry| expiry <= now) {
            self.wake_regranted(now);
        }
        self.queue.start_next(now, self.fleet().store.busy())
    }

    /// When time alone can make a subject due.
    pub fn next_alarm(&self, now: Timestamp) -> Option<Timestamp> {
        let expiry = self.fleet().budgets.next_expiry();
        expiry.into_iter().chain(self.queue.next_alarm(now)).min()
    }

    fn wake_regranted(&self, now: Timestamp) {
        let regranted = self.fleet().regranted(now);
        self.queue.wake(regranted);
    }
}

/// A pass that panics must not take the other pools with it. Deciding changes nothing that is locked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
