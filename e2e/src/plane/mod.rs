//! The real control planes: etcd, a management cluster with Cluster API, and a workload cluster.

mod api_server;
mod cluster_api;
mod etcd;
mod management;
mod workload;

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::OnceCell;

use crate::host::Pki;
pub use api_server::ApiServer;
pub use cluster_api::{Manager, install_cluster_api_crds};
pub use etcd::Etcd;
pub use management::{Management, install_product};
pub use workload::Workload;

/// Everything that scenarios share. Dropping it stops its processes.
pub struct Bed {
    pub management: Arc<Management>,
    pub workload: Workload,
    pub pki: Pki,
    second_management: OnceCell<Arc<Management>>,
    etcd: Arc<Etcd>,
}

impl Bed {
    pub async fn start() -> Result<Self> {
        let pki = Pki::generate()?;
        let etcd = Etcd::start().await?;
        let (management, workload) =
            tokio::try_join!(Management::start("management", &etcd, &pki), Workload::start(&etcd, &pki))?;
        Ok(Self { management: management.into(), workload, pki, second_management: OnceCell::new(), etcd })
    }

    /// The target for `clusterctl move`, started on first use.
    pub async fn second_management(&self) -> Result<Arc<Management>> {
        let start = async || Management::start("second-management", &self.etcd, &self.pki).await.map(Arc::new);
        self.second_management.get_or_try_init(start).await.cloned()
    }
}
