//! A management cluster: Cluster API, its providers, and what this project ships.

use std::sync::Arc;

use anyhow::Result;

use super::api_server::LEAN_GATES;
use super::cluster_api::{Manager, install_cluster_api_crds, install_crds, install_rbac};
use super::{ApiServer, Etcd, Providers, providers};
use crate::api::{Api, kinds::*};
use crate::host::{Pki, Process, tools::repository};
use crate::sim;

/// What the second bed applies after `deploy`, as a user of `--control-planes` does.
const FOR_CONTROL_PLANES: &[&str] = &["deploy/control-planes/rbac.yaml", "deploy/control-planes/admission-policy.yaml"];

pub struct Management {
    pub server: ApiServer,
    pub manager: Manager,
    /// Empty where the providers are simulated.
    pub provider_managers: Vec<Manager>,
    _controllers: Process,
}

impl Management {
    pub(super) async fn start(name: &str, etcd: &Arc<Etcd>, pki: &Pki, providers: Providers) -> Result<Self> {
        let server = ApiServer::start(name, etcd, pki, &[LEAN_GATES]).await?;
        let api = &server.api;
        let (provider_crds, options) = match providers {
            Providers::Simulated => (sim::crds(), &[][..]),
            Providers::Real => (providers::crds()?, FOR_CONTROL_PLANES),
        };
        tokio::try_join!(
            install_product(api),
            install_cluster_api_crds(api, "v1beta2"),
            install_crds(api, provider_crds),
            install_crds(api, sim::remediator_crds()),
            install_rbac(api),
        )?;
        for file in options {
            api.kubectl(&["apply", "--filename", &repository().join(file).to_string_lossy()]).await?;
        }
        // After the CRDs, because the garbage collector looks for new kinds only every 30 s.
        let controllers = server.attach(
            "kube-controller-manager",
            &["--controllers=garbagecollector,namespace,serviceaccount,clusterrole-aggregation"],
        )?;
        let start_providers = async {
            match providers {
                Providers::Simulated => Ok(Vec::new()),
                Providers::Real => providers::start(&server).await,
            }
        };
        let (manager, provider_managers) = tokio::try_join!(Manager::start_core(&server), start_providers)?;
        Ok(Self { server, manager, provider_managers, _controllers: controllers })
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
