//! The real control planes: etcd, a management cluster with Cluster API, and a workload cluster.

mod api_server;
mod cluster_api;
mod etcd;
mod management;
mod prometheus;
mod providers;
mod workload;

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::OnceCell;

use crate::host::Pki;
pub use api_server::ApiServer;
pub use cluster_api::{Manager, install_cluster_api_crds};
pub use etcd::Etcd;
pub use management::{Management, install_product};
pub use prometheus::Prometheus;
pub use workload::Workload;

/// What makes the Machines of a bed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Providers {
    /// The first bed: [`crate::sim`], whose Nodes join a real workload cluster.
    Simulated,
    /// The second bed: kubeadm's providers and Cluster API's test provider, whose workload clusters are in its memory.
    Real,
}

/// Everything that scenarios share. Dropping it stops its processes.
pub struct Bed {
    pub providers: Providers,
    pub management: Arc<Management>,
    pub pki: Pki,
    workload: Option<Workload>,
    second_management: OnceCell<Arc<Management>>,
    etcd: Arc<Etcd>,
}

impl Bed {
    /// The first bed.
    pub async fn start() -> Result<Self> {
        Self::start_with(Providers::Simulated).await
    }

    pub async fn start_with(providers: Providers) -> Result<Self> {
        let pki = Pki::generate()?;
        let etcd = Etcd::start().await?;
        let start_workload = async {
            match providers {
                Providers::Simulated => Workload::start(&etcd, &pki).await.map(Some),
                Providers::Real => Ok(None),
            }
        };
        let (management, workload) =
            tokio::try_join!(Management::start("management", &etcd, &pki, providers), start_workload)?;
        Ok(Self { providers, management: management.into(), workload, pki, second_management: OnceCell::new(), etcd })
    }

    /// The workload cluster that all Clusters of the first bed share.
    pub fn workload(&self) -> Result<&Workload> {
        self.workload.as_ref().context("this needs the simulated provider: use `scenario`, not `provider_scenario`")
    }

    /// The target for `clusterctl move`, started on first use.
    pub async fn second_management(&self) -> Result<Arc<Management>> {
        let start =
            async || Management::start("second-management", &self.etcd, &self.pki, self.providers).await.map(Arc::new);
        self.second_management.get_or_try_init(start).await.cloned()
    }
}
