//! Reading and writing in workload clusters.
//!
//! A pool whose plan has an [`WatchList`] gets a [`scout`]: a task that reads, watches and writes on
//! its own time. A pass only leaves orders and picks up what was seen, so no workload cluster can
//! hold it up. When the plan has no errand the task ends, and the credentials are forgotten.

mod kubeconfig;
pub mod query;
mod scout;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::AbortHandle;
use tracing::{Instrument, info_span};

use self::scout::{Desk, Scout};
use self::survey::{Source, Survey, failure};
use crate::plan::{Access, Snapshot, Subject, WatchList};
use crate::runtime::api::{Api, Write};
use crate::runtime::limits::MemoryQuota;
use crate::view::workload::Focus;

/// How long a pass waits for a live read. A slower one wakes the pool when it is done.
const PATIENCE: Duration = Duration::from_millis(100);

/// A write to a workload cluster, and what it does, as an order.
#[derive(Clone, Debug)]
pub struct Order {
    pub write: Write,
    pub what: String,
}

pub struct Workloads {
    /// The management cluster. Empty under `--workload-access=false`.
    management: Option<Api>,
    wake: Arc<dyn Fn(Subject) + Send + Sync>,
    posts: Mutex<BTreeMap<Subject, Post>>,
}

struct Post {
    desk: watch::Sender<Desk>,
    task: AbortHandle,
    cluster: String,
    quota: MemoryQuota,
}

impl Drop for Post {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub struct Dismissal<'a>(&'a Workloads);

impl Drop for Dismissal<'_> {
    fn drop(&mut self) {
        self.0.posts().clear();
    }
}

impl Workloads {
    pub fn new(management: Option<Api>, wake: impl Fn(Subject) + Send + Sync + 'static) -> Self {
        Self { management, wake: Arc::new(wake), posts: Mutex::default() }
    }

    pub fn access(&self, subject: &Subject) -> Access {
        match (&self.management, self.posts().get(subject)) {
            (None, _) => Access::Off,
            (_, Some(post)) => post.desk.borrow().access.clone(),
            (_, None) => Access::Open(Arc::default()),
        }
    }

    /// Starts, redirects or ends the subject's scout.
    pub fn direct(&self, snapshot: &Snapshot, watch_list: Option<WatchList>) {
        let (subject, mut posts) = (&snapshot.subject, self.posts());
        let (Some(watch_list), Some(management), Some(cluster)) =
            (watch_list, &self.management, snapshot.cluster_name())
        else {
            posts.remove(subject);
            return;
        };
        if let Some(post) = posts.get(subject) {
            post.desk.send_if_modified(|desk| desk.take(watch_list));
            return;
        }
        let sibling = posts.iter().find(|(pool, post)| pool.namespace == subject.namespace && post.cluster == cluster);
        let quota = sibling.map(|(_, post)| post.quota.clone()).unwrap_or_default();
        let desk = watch::Sender::new(Desk::new(watch_list));
        let (wake, woken) = (self.wake.clone(), subject.clone());
        let scout = Scout {
            management: management.clone(),
            namespace: subject.namespace.clone(),
            cluster: cluster.to_owned(),
            quota: quota.clone(),
            desk: desk.clone(),
            wake: Box::new(move || wake(woken.clone())),
        };
        let span = info_span!(parent: None, "workload", namespace = subject.namespace, cluster, pool = subject.name());
        let task = tokio::spawn(scout.run().instrument(span)).abort_handle();
        posts.insert(subject.clone(), Post { desk, task, cluster: cluster.to_owned(), quota });
    }

    /// Replaces the writes that the scout has not begun.
    pub fn assign(&self, subject: &Subject, orders: Vec<Order>) {
        if let Some(post) = self.posts().get(subject) {
            post.desk.send_if_modified(|desk| desk.assign(orders));
        }
    }

    /// Returns when the live read that was asked for is done, or very soon.
    pub async fn await_live_read(&self, subject: &Subject) {
        let Some(mut desk) = self.posts().get(subject).map(|post| post.desk.subscribe()) else { return };
        drop(tokio::time::timeout(PATIENCE, desk.wait_for(|desk| !desk.watch_list.live)).await);
    }

    /// Dropping this ends every scout, so that nothing more is written.
    pub fn dismiss_on_drop(&self) -> Dismissal<'_> {
        Dismissal(self)
    }

    fn posts(&self) -> MutexGuard<'_, BTreeMap<Subject, Post>> {
        self.posts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Reads once what bears on the drain of these Machines, into the snapshot. Writes nothing.
pub async fn inspect(management: &Api, snapshot: &mut Snapshot, machines: &[&str]) {
    let node_of = |name: &&str| Some((snapshot.machines.get(*name)?.node.clone()?, (*name).to_owned()));
    let focus = Focus { leaving: machines.iter().filter_map(node_of).collect(), ..Focus::default() };
    let (namespace, cluster) = (snapshot.subject.namespace.as_str(), snapshot.cluster_name().unwrap_or_default());
    let read = async {
        let quota = MemoryQuota::default();
        let workload = kubeconfig::read(management, namespace, cluster).await?.connect(management, &quota)?;
        let mut survey = Survey::new(Source { management, workload, namespace, quota });
        survey.complete(&focus, |_| false).await.map_err(|error| failure(cluster, &error))
    };
    snapshot.workload = read.await.map_or_else(Access::Lost, |view| Access::Open(Arc::new(view)));
}
