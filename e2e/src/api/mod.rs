//! A small JSON client for an API server of the bed.

pub mod kinds;
mod object;
mod watch;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use http::{Method, Request, StatusCode, header::CONTENT_TYPE};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::host::{Output, Port, output_of, tools};
use crate::keys;
use crate::wait::{DEADLINE, secs, until, until_some};
use kinds::{ALL_KINDS, Kind};
pub use object::Object;
pub use watch::{Change, Watch};

/// An administrator's connection, to one namespace or to all.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    kubeconfig: PathBuf,
    namespace: String,
}

/// The API server said no. Find it with `error.downcast_ref::<Refusal>()`.
#[derive(Debug)]
pub struct Refusal {
    pub code: StatusCode,
    pub message: String,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl std::error::Error for Refusal {}

fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.downcast_ref::<Refusal>().is_some_and(|no| no.code == StatusCode::NOT_FOUND) => Ok(None),
        other => other.map(Some),
    }
}

impl Api {
    pub(crate) fn new(client: kube::Client, kubeconfig: PathBuf) -> Self {
        Self { client, kubeconfig, namespace: String::new() }
    }

    /// The test provider's API server on this port. It checks no credentials, and its authority is not made yet.
    pub(crate) fn in_memory(port: &Port) -> Result<Self> {
        let url = format!("https://{}", port.address());
        let kubeconfig = crate::host::scratch_dir("in-memory")?.join("kubeconfig");
        let content = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "bed",
            "clusters": [{"name": "bed", "cluster": {"server": url, "insecure-skip-tls-verify": true}}],
            "users": [{"name": "bed", "user": {"token": "unchecked"}}],
            "contexts": [{"name": "bed", "context": {"cluster": "bed", "user": "bed"}}],
        });
        std::fs::write(&kubeconfig, content.to_string())?;
        let mut config = kube::Config::new(url.parse()?);
        (config.accept_invalid_certs, config.default_retry) = (true, false);
        Ok(Self::new(config.try_into()?, kubeconfig))
    }

    pub(crate) fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// The same server, in another namespace. The empty one means all.
    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self.clone() }
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub async fn get(&self, kind: Kind, name: &str) -> Result<Object> {
        Ok(self.request(Method::GET, &self.path(kind, name), &Value::Null).await?.into())
    }

    pub async fn find(&self, kind: Kind, name: &str) -> Result<Option<Object>> {
        unless_missing(self.get(kind, name).await)
    }

    pub async fn list(&self, kind: Kind) -> Result<Vec<Object>> {
        self.list_labelled(kind, "").await
    }

    /// The objects that match a label selector such as `app=web`, in order of name.
    pub async fn list_labelled(&self, kind: Kind, selector: &str) -> Result<Vec<Object>> {
        Ok(self.snapshot(kind, selector).await?.0)
    }

    /// Creates an object. Its `apiVersion` may be left out.
    pub async fn create(&self, mut object: Value) -> Result<Object> {
        let kind = complete(&mut object)?;
        let path = format!("{}?{AS_THE_BED}", self.collection(kind));
        Ok(self.request(Method::POST, &path, &object).await?.into())
    }

    /// A forced server-side apply, as a GitOps tool does it.
    pub async fn apply(&self, manager: &str, object: Value) -> Result<Object> {
        self.apply_to("", manager, object).await
    }

    /// The same for the status. Unlike a merge patch, it keeps the conditions that it does not name.
    pub async fn apply_status(&self, manager: &str, object: Value) -> Result<Object> {
        self.apply_to("/status", manager, object).await
    }

    async fn apply_to(&self, subresource: &str, manager: &str, mut object: Value) -> Result<Object> {
        let kind = complete(&mut object)?;
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let path = format!("{}{subresource}?force=true&fieldManager={manager}", self.path(kind, name));
        Ok(self.send(Method::PATCH, &path, "application/apply-patch+yaml", &object).await?.into())
    }

    /// A JSON merge patch: null removes a field.
    pub async fn patch(&self, kind: Kind, name: &str, patch: Value) -> Result<Object> {
        let path = format!("{}?{AS_THE_BED}", self.path(kind, name));
        Ok(self.send(Method::PATCH, &path, "application/merge-patch+json", &patch).await?.into())
    }

    pub async fn patch_status(&self, kind: Kind, name: &str, status: Value) -> Result<Object> {
        self.patch(kind, &format!("{name}/status"), json!({"status": status})).await
    }

    /// The same, unless the object has changed since it was seen so.
    pub async fn patch_status_as_of(&self, kind: Kind, seen: &Object, status: Value) -> Result<Object> {
        let patch = json!({"metadata": {"resourceVersion": seen["metadata"]["resourceVersion"]}, "status": status});
        self.patch(kind, &format!("{}/status", seen.name()), patch).await
    }

    pub async fn annotate(&self, kind: Kind, name: &str, key: &str, value: &str) -> Result<Object> {
        self.patch(kind, name, json!({"metadata": {"annotations": {key: value}}})).await
    }

    pub async fn unannotate(&self, kind: Kind, name: &str, key: &str) -> Result<Object> {
        self.patch(kind, name, json!({"metadata": {"annotations": {key: null}}})).await
    }

    /// Has Cluster API look at an object now, and not at its next requeue. It changes at most once a second.
    pub async fn nudge(&self, kind: Kind, name: &str) -> Result<Object> {
        self.annotate(kind, name, keys::NUDGE, &jiff::Timestamp::now().as_second().to_string()).await
    }

    /// Reads, edits and writes the whole object, status included, for a server that has no subresources.
    pub async fn update(&self, kind: Kind, name: &str, edit: impl FnOnce(&mut Value)) -> Result<Object> {
        let mut object = (*self.get(kind, name).await?).clone();
        edit(&mut object);
        Ok(self.request(Method::PUT, &self.path(kind, name), &object).await?.into())
    }

    /// Asks for deletion and does not wait for it. An object that is gone already is fine.
    pub async fn delete(&self, kind: Kind, name: &str) -> Result<()> {
        self.delete_with(kind, name, json!({})).await
    }

    pub async fn delete_with(&self, kind: Kind, name: &str, options: Value) -> Result<()> {
        unless_missing(self.request(Method::DELETE, &self.path(kind, name), &options).await).map(drop)
    }

    /// Waits until the object exists and passes the test. `what` completes "Machine m ...".
    pub async fn wait(&self, kind: Kind, name: &str, what: &str, test: impl Fn(&Object) -> bool) -> Result<Object> {
        let what = format!("{} {name} {what}", kind.name);
        until_some(&what, async || Ok(Some(self.get(kind, name).await?).filter(&test))).await
    }

    pub async fn wait_gone(&self, kind: Kind, name: &str) -> Result<()> {
        until(&format!("{} {name} is gone", kind.name), async || Ok(self.find(kind, name).await?.is_none())).await
    }

    /// Runs the real kubectl, which must succeed, and returns what it printed.
    pub async fn kubectl(&self, args: &[&str]) -> Result<String> {
        self.try_kubectl(args).await?.success().with_context(|| format!("kubectl {}", args.join(" ")))
    }

    /// Runs the real kubectl, whatever comes of it. `kubectl refresh` finds the plugin under test.
    pub async fn try_kubectl(&self, args: &[&str]) -> Result<Output> {
        let mut path = std::ffi::OsString::new();
        if args.first() == Some(&"refresh") {
            path.push(tools::product("kubectl-refresh")?.with_file_name(""));
            path.push(":");
        }
        path.push(std::env::var_os("PATH").unwrap_or_default());
        let kubeconfig = self.kubeconfig_for_namespace()?;
        output_of(&tools::tool("kubectl")?, args, &[("KUBECONFIG", kubeconfig.as_os_str()), ("PATH", &path)]).await
    }

    /// A kubeconfig whose context is this namespace.
    pub fn kubeconfig_for_namespace(&self) -> Result<PathBuf> {
        let mut config: Value = serde_json::from_slice(&std::fs::read(&self.kubeconfig)?)?;
        config["contexts"][0]["context"]["namespace"] = json!(self.namespace);
        let path = crate::host::scratch_dir("kubectl")?.join("kubeconfig");
        std::fs::write(&path, config.to_string())?;
        Ok(path)
    }

    /// Any request, by path. A reply that is not JSON comes back as a string.
    pub async fn request(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        self.send(method, path, "application/json", body).await
    }

    pub fn path(&self, kind: Kind, name: &str) -> String {
        format!("{}/{name}", self.collection(kind))
    }

    fn collection(&self, kind: Kind) -> String {
        let root = if kind.group().is_empty() { "api" } else { "apis" };
        if kind.namespaced && !self.namespace.is_empty() {
            format!("/{root}/{}/namespaces/{}/{}", kind.api_version, self.namespace, kind.plural)
        } else {
            format!("/{root}/{}/{}", kind.api_version, kind.plural)
        }
    }

    /// The matching objects, and the resource version to watch from.
    async fn snapshot(&self, kind: Kind, selector: &str) -> Result<(Vec<Object>, u64)> {
        let path = format!("{}?labelSelector={selector}", self.collection(kind));
        // The first request for a kind starts its cache in the server, which refuses lists until that is full.
        let is_filling = |no: &Refusal| no.message.contains("(re)initializing");
        let began = Instant::now();
        let mut list = loop {
            match self.request(Method::GET, &path, &Value::Null).await {
                Err(error) if error.downcast_ref().is_some_and(is_filling) && began.elapsed() < DEADLINE => {
                    sleep(Duration::from_millis(250)).await;
                }
                answer => break answer?,
            }
        };
        let Value::Array(items) = list["items"].take() else { bail!("GET {path} gave no list") };
        Ok((items.into_iter().map(Object::from).collect(), Object::from(list).revision()))
    }

    async fn send(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Result<Value> {
        let body = if body.is_null() { Vec::new() } else { serde_json::to_vec(body)? };
        let request =
            Request::builder().method(&method).uri(path).header(CONTENT_TYPE, content_type).body(body.into())?;
        let exchange = async {
            let (head, body) = self.client.send(request).await?.into_parts();
            let bytes = body.collect_bytes().await?;
            let reply: Value =
                serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
            if !head.status.is_success() {
                let message = reply["message"].as_str().map_or_else(|| reply.to_string(), str::to_owned);
                bail!(Refusal { code: head.status, message });
            }
            Ok(reply)
        };
        timeout(secs(60), exchange)
            .await
            .unwrap_or_else(|_| bail!("no reply"))
            .with_context(|| format!("{method} {path}"))
    }
}

/// Strict, so that a misspelt field in a test is an error and not a default.
const AS_THE_BED: &str = "fieldManager=bed&fieldValidation=Strict";

fn complete(object: &mut Value) -> Result<Kind> {
    let kind = ALL_KINDS.iter().find(|kind| object["kind"] == kind.name);
    let kind = *kind.with_context(|| format!("add the kind {} to api/kinds.rs", object["kind"]))?;
    object["apiVersion"] = json!(kind.api_version);
    Ok(kind)
}
