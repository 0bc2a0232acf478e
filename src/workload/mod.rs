//! Reading and writing in workload clusters.
//!
//! A pool whose plan needs its workload cluster gets a [`WorkloadWatcher`], a task of its own. A pass
//! only tells it what to watch and to write, and picks up its latest view, so a slow cluster holds up
//! no pass. The tasks of one Cluster share a [`connection`], which ends with the last of them.

mod cache;
mod connection;
mod kubeconfig;
mod list;
pub mod query;
#[cfg(test)]
mod tests;
mod watcher;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::{Instrument, info_span};

use self::cache::WorkloadCache;
use self::connection::Connector;
use self::watcher::{Shared, WorkloadWatcher};
use crate::api::reason::{Note, Reason};
use crate::error::Error;
use crate::pass::lock;
use crate::plan::{Access, Snapshot, Subject, WatchList};
use crate::runtime::api::{Api, Write};
use crate::view::workload::Focus;

/// How long a pass waits for a live read. A slower one starts another pass when it is done.
const LIVE_READ_WAIT: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq)]
pub struct WorkloadWrite {
    pub write: Write,
    /// For the log and the status, such as "cordon Node n1".
    pub what: String,
    /// Set for an eviction: the version of the disruption budget that has room for it, or zero. Each is sent once, and
    /// again after a pause.
    pub eviction: Option<u64>,
    /// Whether the refresh can do without it, so that a refusal is only logged.
    pub is_optional: bool,
}

impl WorkloadWrite {
    /// Whether the next decision must see what has come of it. For the others, the watches will do.
    fn is_followed_by_lists(&self) -> bool {
        self.eviction.is_none() && !self.is_optional
    }
}

/// Starts a pass over a pool.
type Wake = Arc<dyn Fn(Subject) + Send + Sync>;
/// Each pool's watcher, and its task, which stops when it is dropped.
type Watchers = BTreeMap<Subject, (Arc<WorkloadWatcher>, JoinSet<()>)>;

pub struct Workloads {
    /// The management cluster. `None` under `--workload-access=false`.
    management: Option<Api>,
    wake: Wake,
    watchers: Mutex<Watchers>,
}

impl Workloads {
    pub fn new(management: Option<Api>, wake: impl Fn(Subject) + Send + Sync + 'static) -> Self {
        Self { management, wake: Arc::new(wake), watchers: Mutex::default() }
    }

    pub fn access(&self, subject: &Subject) -> Access {
        match (&self.management, self.watchers().get(subject)) {
            (None, _) => Access::Off,
            (_, Some((watcher, _))) => watcher.shared.borrow().access.clone(),
            (_, None) => Access::Open(Arc::default()),
        }
    }

    /// Starts the subject's watcher, changes what it watches, or stops it if nothing is wanted.
    pub fn watch(&self, snapshot: &Snapshot, wanted: Option<WatchList>) {
        let (subject, mut watchers) = (&snapshot.subject, self.watchers());
        let (Some(mut wanted), Some(management), Some(cluster)) = (wanted, &self.management, snapshot.cluster_name())
        else {
            watchers.remove(subject);
            return;
        };
        if let Some((watcher, _)) = watchers.get(subject) {
            watcher.shared.send_if_modified(|shared| {
                // A live read that an earlier pass asked for is still owed.
                wanted.live |= shared.wanted.live;
                std::mem::replace(&mut shared.wanted, wanted) != shared.wanted
            });
            return;
        }
        let mut others = watchers.values().map(|(other, _)| other);
        let sibling = others.find(|other| other.pool.namespace == subject.namespace && other.cluster == cluster);
        let watcher = Arc::new(WorkloadWatcher {
            management: management.clone(),
            pool: subject.clone(),
            cluster: cluster.to_owned(),
            connector: sibling.map_or_else(|| connector(management, &subject.namespace), |it| it.connector.clone()),
            shared: watch::Sender::new(Shared { wanted, writes: Vec::new(), access: Access::Open(Arc::default()) }),
            wake: self.wake.clone(),
        });
        let span = info_span!(parent: None, "workload", namespace = subject.namespace, cluster, pool = subject.name());
        let task = JoinSet::from_iter([watcher.clone().run().instrument(span)]);
        watchers.insert(subject.clone(), (watcher, task));
    }

    /// Replaces the writes that the watcher has not begun. With any to come, the last read no longer counts as live.
    pub fn queue_writes(&self, subject: &Subject, writes: Vec<WorkloadWrite>) {
        let Some(shared) = self.watchers().get(subject).map(|(watcher, _)| watcher.shared.clone()) else { return };
        shared.send_if_modified(|shared| {
            shared.writes = writes;
            if let (Access::Open(view), true) =
                (&mut shared.access, shared.writes.iter().any(|it| it.eviction.is_none()))
            {
                Arc::make_mut(view).read_live_at = None;
            }
            !shared.writes.is_empty()
        });
    }

    /// Returns when the live read that was asked for is done, or after [`LIVE_READ_WAIT`].
    pub async fn await_live_read(&self, subject: &Subject) {
        let Some(mut shared) = self.watchers().get(subject).map(|(watcher, _)| watcher.shared.subscribe()) else {
            return;
        };
        drop(tokio::time::timeout(LIVE_READ_WAIT, shared.wait_for(|shared| !shared.wanted.live)).await);
    }

    /// Stops every watcher, so that nothing more is written.
    pub fn stop_all(&self) {
        self.watchers().clear();
    }

    fn watchers(&self) -> MutexGuard<'_, Watchers> {
        lock(&self.watchers)
    }
}

/// Reads into the snapshot, once, the objects that matter to the drain of these Machines. Writes nothing.
pub async fn inspect(management: &Api, snapshot: &mut Snapshot, machines: &[&str]) {
    let node_of = |name: &&str| Some((snapshot.machines.get(*name)?.node.clone()?, (*name).to_owned()));
    let focus = Focus { leaving: machines.iter().filter_map(node_of).collect(), all_nodes: true, ..Focus::default() };
    let (namespace, cluster) = (snapshot.subject.namespace.as_str(), snapshot.cluster_name().unwrap_or_default());
    let read = async {
        let credentials = kubeconfig::read(management, namespace, cluster).await?;
        let connection = connector(management, namespace).connect(management, &credentials)?;
        let mut cache = WorkloadCache::new(management, &connection, namespace);
        cache.read(&focus, |_| false).await.map_err(|error| explain(cluster, &error))
    };
    snapshot.workload = read.await.map_or_else(Access::Lost, |view| Access::Open(Arc::new(view)));
}

/// A client for a Cluster's own API server, with a quota of its own.
pub async fn connect(management: &Api, namespace: &str, cluster: &str) -> Result<Api, Note> {
    kubeconfig::read(management, namespace, cluster)
        .await?
        .connect(management, &management.quotas.for_a_cluster_in(namespace))
}

fn connector(management: &Api, namespace: &str) -> Arc<Connector> {
    Arc::new(Connector::new(management.quotas.for_a_cluster_in(namespace)))
}

/// What the user is told when a request to a workload cluster has failed.
fn explain(cluster: &str, error: &Error) -> Note {
    match error.code() {
        Some(401) => Reason::KubeconfigUnusable.note(format!(
            "Cluster {cluster} refuses the credentials in Secret {cluster}-kubeconfig. \
             The workloads cannot be checked until they are renewed."
        )),
        _ => Reason::WorkloadUnreachable.note(format!(
            "The workloads of Cluster {cluster} cannot be read: {}. Nothing is deleted until they can.",
            error.clause()
        )),
    }
}
