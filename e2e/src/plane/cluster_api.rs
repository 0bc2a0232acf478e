//! Installs Cluster API from its own manifests, doing by hand what its kustomization and clusterctl do.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{ApiServer, api_server::go_tuning};
use crate::api::{Api, kinds::*};
use crate::host::{Port, Process, http_get, tools::cluster_api};

const HOME: &str = "capi-system";
const AGGREGATED_ROLE: &str = "aggregated-manager-role";

/// One of Cluster API's managers, as `hack/tools` installs it.
pub(super) struct Component {
    /// The program. Its ServiceAccount, role and webhook configurations take the same name.
    pub name: &'static str,
    /// The folder of its manifests.
    pub config: &'static str,
    pub locate: fn(&str) -> Result<PathBuf>,
    pub feature_gates: &'static str,
}

pub(super) const CORE: Component = Component {
    name: "capi-manager",
    config: "capi-config",
    locate: cluster_api,
    feature_gates: "ClusterTopology=true,MachinePool=true",
};

fn manifests(path: &Path) -> Result<Vec<Value>> {
    serde_saphyr::from_multiple(&fs::read_to_string(path)?).with_context(|| format!("reading {}", path.display()))
}

/// Installs Cluster API's CRDs with one version: `v1beta2`, or `v1beta1` to stand for a release before 1.11.
pub async fn install_cluster_api_crds(api: &Api, version: &str) -> Result<()> {
    install_crds(api, CORE.crds(version)?).await
}

impl Component {
    fn config(&self, file: &str) -> Result<Vec<Value>> {
        manifests(&(self.locate)(&format!("{}/{file}", self.config))?)
    }

    /// With a second version the API server would send every change through the conversion webhook.
    pub fn crds(&self, version: &str) -> Result<Vec<Value>> {
        let mut crds = Vec::new();
        for file in fs::read_dir((self.locate)(&format!("{}/crd/bases", self.config))?)? {
            for mut crd in manifests(&file?.path())? {
                let mut versions = crd["spec"]["versions"].as_array().into_iter().flatten();
                let Some(mut kept) = versions.find(|one| one["name"] == version).cloned() else { continue };
                kept["storage"] = json!(true);
                kept["served"] = json!(true);
                crd["spec"]["versions"] = json!([kept]);
                crd["metadata"]["labels"]["clusterctl.cluster.x-k8s.io"] = json!("");
                crds.push(crd);
            }
        }
        Ok(crds)
    }

    /// A provider's manager gets the role that it ships, and nothing else.
    pub async fn install_role(&self, api: &Api) -> Result<()> {
        for mut role in self.config("rbac/role.yaml")? {
            role["metadata"]["name"] = json!(self.name);
            api.create(role).await?;
        }
        self.bind_to(api, self.name).await
    }

    async fn bind_to(&self, api: &Api, role: &str) -> Result<()> {
        api.within(HOME).create(json!({"kind": "ServiceAccount", "metadata": {"name": self.name}})).await?;
        let binding = json!({
            "kind": "ClusterRoleBinding", "metadata": {"name": self.name},
            "roleRef": {"apiGroup": CLUSTER_ROLE.group(), "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": HOME, "name": self.name}],
        });
        api.create(binding).await.map(drop)
    }

    async fn register_webhooks(&self, server: &ApiServer, port: &Port) -> Result<()> {
        for mut configuration in self.config("webhook/manifests.yaml")? {
            configuration["metadata"]["name"] = json!(self.name);
            for webhook in configuration["webhooks"].as_array_mut().into_iter().flatten() {
                let path = webhook["clientConfig"]["service"]["path"].as_str().context("a webhook has no path")?;
                let url = format!("https://{}{path}", port.address());
                webhook["clientConfig"] = json!({"url": url, "caBundle": server.pki.ca_bundle});
                webhook["timeoutSeconds"] = json!(30);
            }
            server.api.create(configuration).await?;
        }
        Ok(())
    }
}

pub(super) async fn install_crds(api: &Api, crds: Vec<Value>) -> Result<()> {
    let install = async |crd| {
        let crd = api.create(crd).await?;
        api.wait(CRD, crd.name(), "is established", |crd| crd.is("Established")).await
    };
    try_join_all(crds.into_iter().map(install)).await.map(drop)
}

/// The core manager gets its own role and whatever is labelled for aggregation, and nothing else.
pub(super) async fn install_rbac(api: &Api) -> Result<()> {
    api.create(json!({"kind": "Namespace", "metadata": {"name": HOME}})).await?;
    for mut role in CORE.config("rbac/role.yaml")? {
        role["metadata"]["labels"]["cluster.x-k8s.io/aggregate-to-manager"] = json!("true");
        api.create(role).await?;
    }
    for role in CORE.config("rbac/aggregated_role.yaml")? {
        api.create(role).await?;
    }
    CORE.bind_to(api, AGGREGATED_ROLE).await
}

/// The running manager of Cluster API, or of one of its providers.
pub struct Manager {
    pub name: &'static str,
    pub process: Process,
    health: Port,
    _webhooks: Port,
}

impl Manager {
    pub(super) async fn start_core(server: &ApiServer) -> Result<Self> {
        let has_rules = |role: &crate::api::Object| role["rules"].to_string().contains("machinesets");
        server.api.wait(CLUSTER_ROLE, AGGREGATED_ROLE, "is aggregated", has_rules).await?;
        Self::start(server, &CORE, &[]).await
    }

    pub(super) async fn start(server: &ApiServer, component: &Component, env: &[(String, String)]) -> Result<Self> {
        let (name, health, webhooks) = (component.name, Port::free()?, Port::free()?);
        component.register_webhooks(server, &webhooks).await?;
        let args = [
            format!("--kubeconfig={}", server.kubeconfig_of(HOME, name).await?.display()),
            format!("--health-addr={}", health.address()),
            format!("--webhook-port={webhooks}"),
            format!("--webhook-cert-dir={}", server.pki.dir.display()),
            "--diagnostics-address=0".into(),
            format!("--feature-gates={}", component.feature_gates),
            "--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields".into(),
            "--kube-api-qps=1000".into(),
            "--kube-api-burst=2000".into(),
            "--clustercache-client-qps=200".into(),
            "--clustercache-client-burst=400".into(),
        ];
        let program = (component.locate)(&format!("bin/{name}"))?;
        let process = Process::start(&program, &args, &[&go_tuning(), env].concat(), &server.dir)?;
        let manager = Self { name, process, health, _webhooks: webhooks };
        manager.until_ready().await?;
        Ok(manager)
    }

    /// Kills the manager, starts it again, and waits until its webhooks answer.
    pub async fn restart(&self) -> Result<()> {
        self.process.restart()?;
        self.until_ready().await
    }

    async fn until_ready(&self) -> Result<()> {
        self.process.until_ready(async || http_get(&self.health, "/readyz").await.map(drop)).await
    }
}
