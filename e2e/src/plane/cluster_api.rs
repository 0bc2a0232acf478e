//! Installs Cluster API from its own manifests, doing by hand what its kustomization and clusterctl do.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{ApiServer, api_server::go_tuning};
use crate::api::{Api, kinds::*};
use crate::host::{Port, Process, http_get, tools::cluster_api};

const HOME: &str = "capi-system";
const ACCOUNT: &str = "capi-manager";
const AGGREGATED_ROLE: &str = "aggregated-manager-role";

fn manifests(path: &Path) -> Result<Vec<Value>> {
    serde_saphyr::from_multiple(&fs::read_to_string(path)?).with_context(|| format!("reading {}", path.display()))
}

fn config(file: &str) -> Result<Vec<Value>> {
    manifests(&cluster_api(&format!("capi-config/{file}"))?)
}

/// Installs Cluster API's CRDs with one version: `v1beta2`, or `v1beta1` to stand for a release before 1.11.
///
/// With a second version the API server would send every change through the conversion webhook.
pub async fn install_cluster_api_crds(api: &Api, version: &str) -> Result<()> {
    let mut crds = Vec::new();
    for file in fs::read_dir(cluster_api("capi-config/crd/bases")?)? {
        for mut crd in manifests(&file?.path())? {
            let versions = crd["spec"]["versions"].as_array().into_iter().flatten();
            let Some(mut kept) = versions.into_iter().find(|one| one["name"] == version).cloned() else { continue };
            kept["storage"] = json!(true);
            kept["served"] = json!(true);
            crd["spec"]["versions"] = json!([kept]);
            crd["metadata"]["labels"]["clusterctl.cluster.x-k8s.io"] = json!("");
            crds.push(crd);
        }
    }
    install_crds(api, crds).await
}

pub(super) async fn install_crds(api: &Api, crds: Vec<Value>) -> Result<()> {
    let install = async |crd| {
        let crd = api.create(crd).await?;
        api.wait(CRD, crd.name(), "is established", |crd| crd.is("Established")).await
    };
    try_join_all(crds.into_iter().map(install)).await.map(drop)
}

/// The manager gets its own role and whatever is labelled for aggregation, and nothing else.
pub(super) async fn install_rbac(api: &Api) -> Result<()> {
    api.create(json!({"kind": "Namespace", "metadata": {"name": HOME}})).await?;
    api.within(HOME).create(json!({"kind": "ServiceAccount", "metadata": {"name": ACCOUNT}})).await?;
    for mut role in config("rbac/role.yaml")? {
        role["metadata"]["labels"]["cluster.x-k8s.io/aggregate-to-manager"] = json!("true");
        api.create(role).await?;
    }
    for role in config("rbac/aggregated_role.yaml")? {
        api.create(role).await?;
    }
    let binding = json!({
        "kind": "ClusterRoleBinding", "metadata": {"name": ACCOUNT},
        "roleRef": {"apiGroup": CLUSTER_ROLE.group(), "kind": "ClusterRole", "name": AGGREGATED_ROLE},
        "subjects": [{"kind": "ServiceAccount", "namespace": HOME, "name": ACCOUNT}],
    });
    api.create(binding).await.map(drop)
}

/// The Cluster API manager.
pub struct Manager {
    pub process: Process,
    health: Port,
    _webhooks: Port,
}

impl Manager {
    pub(super) async fn start(server: &ApiServer) -> Result<Self> {
        let (health, webhooks) = (Port::free()?, Port::free()?);
        register_webhooks(server, &webhooks).await?;
        let has_rules = |role: &crate::api::Object| role["rules"].to_string().contains("machinesets");
        server.api.wait(CLUSTER_ROLE, AGGREGATED_ROLE, "is aggregated", has_rules).await?;
        let args = [
            format!("--kubeconfig={}", server.kubeconfig_of(HOME, ACCOUNT).await?.display()),
            format!("--health-addr={}", health.address()),
            format!("--webhook-port={webhooks}"),
            format!("--webhook-cert-dir={}", server.pki.dir.display()),
            "--diagnostics-address=0".into(),
            "--feature-gates=ClusterTopology=true,MachinePool=true".into(),
            "--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields".into(),
            "--kube-api-qps=1000".into(),
            "--kube-api-burst=2000".into(),
            "--clustercache-client-qps=200".into(),
            "--clustercache-client-burst=400".into(),
        ];
        let process = Process::start(&cluster_api("bin/capi-manager")?, &args, &go_tuning(), &server.dir)?;
        let manager = Self { process, health, _webhooks: webhooks };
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

async fn register_webhooks(server: &ApiServer, port: &Port) -> Result<()> {
    for mut configuration in config("webhook/manifests.yaml")? {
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
