//! The workload cluster: a whole Kubernetes control plane, whose Nodes are simulated.

use std::sync::Arc;

use anyhow::Result;

use super::api_server::LEAN_GATES;
use super::{ApiServer, Etcd};
use crate::host::{Pki, Process};
use crate::sim::Kubelets;

const SERVER_FLAGS: &[&str] = &[
    LEAN_GATES,
    // Keeps each Cluster's pods on its own Nodes.
    "--enable-admission-plugins=PodNodeSelector",
    // No container runs, so no pod needs to wait for a token.
    "--disable-admission-plugins=ServiceAccount",
];

const CONTROLLER_FLAGS: &[&str] = &[
    "--node-monitor-period=1s",
    "--node-monitor-grace-period=12s",
    // Kubernetes slows evictions where many Nodes are down. That would let one scenario's dead
    // Nodes change another's outcome.
    "--node-eviction-rate=100",
    "--secondary-node-eviction-rate=100",
    "--large-cluster-size-threshold=0",
    "--pvclaimbinder-sync-period=2s",
];

pub struct Workload {
    pub server: ApiServer,
    pub(crate) kubelets: Kubelets,
    _components: [Process; 2],
}

impl Workload {
    pub(super) async fn start(etcd: &Arc<Etcd>, pki: &Pki) -> Result<Self> {
        let server = ApiServer::start("workload", etcd, pki, SERVER_FLAGS).await?;
        let components =
            [server.attach("kube-controller-manager", CONTROLLER_FLAGS)?, server.attach("kube-scheduler", &[])?];
        let kubelets = Kubelets::start(&server.api).await?;
        Ok(Self { server, kubelets, _components: components })
    }
}

impl Drop for Workload {
    fn drop(&mut self) {
        self.kubelets.stop();
    }
}
