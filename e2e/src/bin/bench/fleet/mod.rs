//! The rows that run on static fleets: a real API server, full of objects that no manager reconciles.

pub mod campaign;
pub mod idle;
pub mod memory;
mod mould;
pub mod open_records;
pub mod plugin;
pub mod queue;
pub mod reaction;
mod stand_in;
pub mod surroundings;
pub mod vanished;

use std::fs;

use bed::controller::{NAMESPACE, SERVICE_ACCOUNT};
use bed::host::{Process, scratch_dir};
use bed::plane::{ApiServer, install_cluster_api_crds, install_product};
use bed::prelude::*;
use bed::proxy::Proxy;
use futures::{StreamExt, TryStreamExt, stream};

pub use self::mould::Mould;
use crate::program::start_controller;

pub const POOLS_PER_CLUSTER: usize = 5;
const MACHINES_PER_POOL: usize = 10;
const MACHINES_PER_CLUSTER: usize = POOLS_PER_CLUSTER * MACHINES_PER_POOL;
const WRITERS: usize = 8;
const GATE: &str = "gate.refresh.cluster.x-k8s.io/benchmark";

/// For the rows that refresh Machines: a static Cluster has no workload cluster to check.
const WITHOUT_WORKLOADS: &[&str] = &["--workload-access=false"];

/// Each Cluster has a namespace of the same name.
pub struct Fleet {
    server: ApiServer,
    mould: Mould,
    clusters: usize,
    /// The first Cluster as etcd has it. The others are copies of that.
    first_cluster: Vec<(String, String)>,
}

fn cluster_name(number: usize) -> String {
    format!("production-{number:04}")
}

fn pool_name(cluster: &str, number: usize) -> String {
    format!("{cluster}-md-{number}")
}

impl Fleet {
    pub async fn empty(mould: &Mould) -> Result<Self> {
        let server = ApiServer::bare().await?;
        tokio::try_join!(install_product(&server.api), install_cluster_api_crds(&server.api, "v1beta2"))?;
        Ok(Self { server, mould: mould.clone(), clusters: 0, first_cluster: Vec::new() })
    }

    pub async fn grow_to(&mut self, machines: usize) -> Result<()> {
        eprintln!("Growing the static fleet to {machines} Machines.");
        let clusters = machines.div_ceil(MACHINES_PER_CLUSTER);
        if self.clusters == 0 {
            self.add_cluster(&cluster_name(0), POOLS_PER_CLUSTER, MACHINES_PER_POOL).await?;
            self.first_cluster = self.server.etcd.read_folder("/bare/cluster.x-k8s.io").await?;
        }
        for number in self.clusters.max(1)..clusters {
            self.copy_first_cluster(&cluster_name(number)).await?;
        }
        self.clusters = clusters;
        Ok(())
    }

    async fn copy_first_cluster(&self, cluster: &str) -> Result<()> {
        let (api, first) = (self.server.api.within(cluster), cluster_name(0));
        api.create(json!({"kind": "Namespace", "metadata": {"name": cluster}})).await?;
        let rename = |(key, value): &(String, String)| (key.replace(&first, cluster), value.replace(&first, cluster));
        self.server.etcd.put(self.first_cluster.iter().map(rename)).await?;
        // A list is answered only once the API server's cache has caught up with etcd.
        until("the API server has the copy", async || api.list_labelled(MACHINE, "none").await.map(|_| true)).await
    }

    /// A connection to each Cluster's namespace.
    fn namespaces(&self) -> impl Iterator<Item = Api> {
        (0..self.clusters).map(|number| self.server.api.within(&cluster_name(number)))
    }

    async fn add_cluster(&self, cluster: &str, pools: usize, replicas: usize) -> Result<()> {
        let api = self.server.api.within(cluster);
        api.create(json!({"kind": "Namespace", "metadata": {"name": cluster}})).await?;
        self.mould.cluster(cluster)?.store(&api).await?;
        for pool in (0..pools).map(|number| pool_name(cluster, number)) {
            for cast in self.mould.pool(cluster, &pool, replicas)? {
                cast.store(&api).await?;
            }
        }
        Ok(())
    }

    fn machines(&self) -> usize {
        self.clusters * MACHINES_PER_CLUSTER
    }

    /// A controller whose requests the proxy logs.
    async fn start_observed(&self, flags: &[&str]) -> Result<(Process, Proxy)> {
        let proxy = Proxy::start(&self.server).await?;
        let token = self.server.token_of(NAMESPACE, SERVICE_ACCOUNT).await?;
        let kubeconfig = scratch_dir("controller")?.join("kubeconfig");
        fs::write(&kubeconfig, self.server.pki.kubeconfig(&proxy.url, &token).to_string())?;
        Ok((start_controller(&kubeconfig, flags).await?, proxy))
    }
}

/// Makes a write for each item, several at a time.
pub async fn write_each<T>(items: impl IntoIterator<Item = T>, write: impl AsyncFn(T) -> Result<()>) -> Result<()> {
    stream::iter(items).map(|item| write(item)).buffer_unordered(WRITERS).try_collect().await
}
