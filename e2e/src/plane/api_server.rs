//! A kube-apiserver, and the Kubernetes components that attach to one.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use http::Method;
use serde_json::{Value, json};

use super::Etcd;
use crate::api::{Api, kinds::SERVICE_ACCOUNT};
use crate::host::{Pki, Port, Process, scratch_dir, tools::tool};

pub struct ApiServer {
    pub api: Api,
    pub url: String,
    pub pki: Pki,
    pub process: Process,
    pub(crate) admin_token: String,
    pub(super) dir: PathBuf,
    _port: Port,
    pub etcd: Arc<Etcd>,
}

/// These cost CPU, and serve only priority and fairness, or the later pages of a long list.
pub(super) const LEAN_GATES: &str = "--feature-gates=SizeBasedListCostEstimate=false,ListFromCacheSnapshot=false";

impl ApiServer {
    /// A server with its own etcd and nothing installed, for start-up errors and benchmarks.
    pub async fn bare() -> Result<Self> {
        Self::start("bare", &Etcd::start().await?, &Pki::generate()?, &[]).await
    }

    pub(super) async fn start(name: &str, etcd: &Arc<Etcd>, pki: &Pki, flags: &[&str]) -> Result<Self> {
        let dir = scratch_dir(name)?;
        let port = Port::free()?;
        let url = format!("https://{}", port.address());
        let admin_token = format!("{:032x}", fastrand::u128(..));
        fs::write(dir.join("tokens.csv"), format!("{admin_token},admin,admin,system:masters\n"))?;
        fs::write(dir.join("kubeconfig"), pki.kubeconfig(&url, &admin_token).to_string())?;

        let keys = pki.dir.display();
        let mut args = vec![
            format!("--etcd-servers={}", etcd.url),
            format!("--etcd-prefix=/{name}"),
            format!("--secure-port={port}"),
            format!("--tls-cert-file={keys}/tls.crt"),
            format!("--tls-private-key-file={keys}/tls.key"),
            format!("--service-account-key-file={keys}/tls.pub"),
            format!("--service-account-signing-key-file={keys}/tls.key"),
            format!("--service-account-issuer={url}"),
            format!("--token-auth-file={}/tokens.csv", dir.display()),
        ];
        let fixed = [
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            // The default reconciler refuses a loopback address.
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            "--anonymous-auth=false",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
        ];
        args.extend(fixed.iter().chain(flags).map(|&flag| flag.into()));
        let process = Process::start(&tool("kube-apiserver")?, &args, &go_tuning(), &dir)?;
        let api = Api::new(pki.client(&url, Some(&admin_token))?, dir.join("kubeconfig"));
        let server = Self { api, url, pki: pki.clone(), process, admin_token, dir, _port: port, etcd: etcd.clone() };
        server.until_ready().await?;
        Ok(server)
    }

    /// Kills the server, starts it again on the same port and data, and waits until it is ready.
    pub async fn restart(&self) -> Result<()> {
        self.process.restart()?;
        self.until_ready().await
    }

    async fn until_ready(&self) -> Result<()> {
        self.process.until_ready(async || self.api.request(Method::GET, "/readyz", &Value::Null).await.map(drop)).await
    }

    /// An administrator's connection by way of a proxy. Its kubectl still goes directly.
    pub fn api_at(&self, url: &str) -> Result<Api> {
        Ok(Api::new(self.pki.client(url, Some(&self.admin_token))?, self.api.kubeconfig().to_owned()))
    }

    /// A token of a ServiceAccount that exists.
    pub async fn token_of(&self, namespace: &str, account: &str) -> Result<String> {
        let path = self.api.within(namespace).path(SERVICE_ACCOUNT, &format!("{account}/token"));
        let reply = self.api.request(Method::POST, &path, &json!({"spec": {"expirationSeconds": 7 * 86400}})).await?;
        Ok(reply["status"]["token"].as_str().context("no token in the reply")?.to_owned())
    }

    /// A kubeconfig file that acts as a ServiceAccount that exists.
    pub async fn kubeconfig_of(&self, namespace: &str, account: &str) -> Result<PathBuf> {
        let path = scratch_dir(account)?.join("kubeconfig");
        fs::write(&path, self.pki.kubeconfig(&self.url, &self.token_of(namespace, account).await?).to_string())?;
        Ok(path)
    }

    /// Starts kube-controller-manager or kube-scheduler. Neither listens on a port.
    pub(super) fn attach(&self, program: &str, flags: &[&str]) -> Result<Process> {
        let mut args = vec![format!("--kubeconfig={}", self.api.kubeconfig().display())];
        let fixed = ["--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000"];
        args.extend(fixed.iter().chain(flags).map(|&flag| flag.into()));
        Process::start(&tool(program)?, &args, &go_tuning(), &self.dir)
    }
}

/// Trades some memory for CPU, which is what a bed runs out of.
pub(super) fn go_tuning() -> [(String, String); 2] {
    [("GOGC", "600"), ("GOMEMLIMIT", "3GiB")]
        .map(|(name, ours)| (name.into(), std::env::var(name).unwrap_or(ours.into())))
}
