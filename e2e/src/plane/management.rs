//! A management cluster: Cluster API, the simulated provider's CRDs, and what this project ships.

use std::sync::Arc;

use anyhow::Result;

use super::api_server::LEAN_GATES;
use super::cluster_api::{Manager, install_cluster_api_crds, install_crds, install_rbac};
use super::{ApiServer, Etcd};
use crate::api::{Api, kinds::*};
use crate::host::{Pki, Process, tools::repository};
use crate::sim;

pub struct Management {
    pub server: ApiServer,
    pub manager: Manager,
    _controllers: Process,
}

impl Management {
    pub(super) async fn start(name: &str, etcd: &Arc<Etcd>, pki: &Pki) -> Result<Self> {
        let server = ApiServer::start(name, etcd, pki, &[LEAN_GATES]).await?;
        let api = &server.api;
        tokio::try_join!(
            install_product(api),
            install_cluster_api_crds(api, "v1beta2"),
            install_crds(api, sim::crds()),
            install_rbac(api),
        )?;
        // After the CRDs, because the garbage collector looks for new kinds only every 30 s.
        let controllers = server.attach(
            "kube-controller-manager",
            &["--controllers=garbagecollector,namespace,serviceaccount,clusterrole-aggregation"],
        )?;
        let manager = Manager::start(&server).await?;
        Ok(Self { server, manager, _controllers: controllers })
    }
}

/// Applies `crds/` and `deploy/` as a user does. No controller runs the Deployment.
pub async fn install_product(api: &Api) -> Result<()> {
    for (flag, folder) in [("--filename", "crds"), ("--kustomize", "deploy")] {
        api.kubectl(&["apply", flag, &repository().join(folder).to_string_lossy()]).await?;
    }
    for kind in our_kinds() {
        let name = format!("{}.{}", kind.plural, kind.group());
        api.wait(CRD, &name, "is established", |crd| crd.is("Established")).await?;
    }
    Ok(())
}
