//! The connection to the management cluster, as the user.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use http::header::DATE;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams, PostParams};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::args::Globals;
use super::screen::Screen;
use crate::runtime::api::{Api, Error, describe, with_retries};
use crate::runtime::connect::Connected;
use crate::runtime::leader::LeaseTerm;
use crate::runtime::preflight::Preflight;
use crate::view::{Kind, Meta, View};

/// The name in `managedFields`. It is not the controller's, since these writes are the user's.
/// Flux undoes the changes of every manager whose name begins with `kubectl`.
const MANAGER: &str = "machine-refresh-plugin";
/// Longer than the controller's, which tries again. A command is not repeated after a timeout.
const DEADLINE: Duration = Duration::from_secs(60);
const PAGE_SIZE: u32 = 500;

pub struct Session {
    pub api: Api,
    pub server: String,
    /// Empty for all.
    pub namespace: Option<String>,
    pub screen: Screen,
    /// The server's time, and when it said so.
    clock: (Timestamp, Instant),
    /// The namespace that a command without `-n` would use.
    usual_namespace: String,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    metadata: kube::core::ListMeta,
}

impl Session {
    pub async fn open(globals: &Globals) -> Result<Self> {
        let Connected { client, server } = globals.connection.open_as(globals.user.as_deref()).await?;
        let usual_namespace = client.default_namespace().to_owned();
        let time = server_time(&client).await.map_err(|error| {
            anyhow!("cannot reach the API server at {server}: {error}. Check that it is up, and --context.")
        })?;
        Ok(Self {
            namespace: (!globals.all_namespaces).then(|| globals.namespace.clone().unwrap_or(usual_namespace.clone())),
            api: Api::new(client, LeaseTerm::Unlimited),
            server,
            screen: Screen::new(globals.output),
            clock: (time, Instant::now()),
            usual_namespace,
        })
    }

    /// The time by the API server's clock, which stamps the objects. It is up to a second behind.
    pub fn now(&self) -> Timestamp {
        self.clock.0.checked_add(self.clock.1.elapsed()).unwrap_or(self.clock.0)
    }

    pub fn preflight(&self) -> Preflight<'_> {
        Preflight { api: &self.api, server: &self.server }
    }

    /// "namespace prod", or "any namespace".
    pub fn scope(&self) -> String {
        self.namespace.as_ref().map_or("any namespace".to_owned(), |namespace| format!("namespace {namespace}"))
    }

    /// A command for the user to copy.
    pub fn command(&self, words: &str, namespace: &str) -> String {
        let flag = if namespace == self.usual_namespace { String::new() } else { format!(" -n {namespace}") };
        format!("kubectl refresh {words}{flag}")
    }

    /// The objects of a kind in the session's scope.
    pub async fn list<T: DeserializeOwned>(&self, kind: Kind, selector: Option<&str>) -> Result<Vec<T>, Error> {
        self.list_at(&collection(&kind.api_version(), self.namespace.as_deref(), kind.plural()), selector).await
    }

    pub async fn list_at<T: DeserializeOwned>(&self, path: &str, selector: Option<&str>) -> Result<Vec<T>, Error> {
        let mut params = ListParams { label_selector: selector.map(Into::into), ..Default::default() }.limit(PAGE_SIZE);
        let mut items = Vec::new();
        loop {
            let request = kube::core::Request::new(path).list(&params).map_err(|e| Error::Transport(describe(&e)))?;
            let page: Page<T> = self.read(&request.uri().to_string()).await?;
            items.extend(page.items);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(items);
            }
        }
    }

    pub async fn read<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        let request = http::Request::get(path).body(Vec::new()).map_err(|error| Error::Transport(describe(&error)))?;
        send(|| self.api.client().request(request.clone())).await
    }

    pub async fn get(&self, kind: Kind, namespace: &str, name: &str) -> Result<Value, Error> {
        self.read(&format!("{}/{name}", kind.path(namespace))).await
    }

    pub async fn find<V: View>(&self, namespace: &str, name: &str) -> Result<Option<V>, Error> {
        match self.read(&format!("{}/{name}", V::KIND.path(namespace))).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn create(&self, kind: Kind, namespace: &str, mut object: Value) -> Result<(), Error> {
        object["apiVersion"] = json!(kind.api_version());
        object["kind"] = json!(kind.name());
        let object = serde_json::from_value(object).map_err(|error| Error::Transport(error.to_string()))?;
        let params = PostParams { field_manager: Some(MANAGER.to_owned()), ..Default::default() };
        let objects = self.objects(kind, namespace);
        send(|| objects.create(&params, &object)).await.map(drop)
    }

    /// A merge patch that applies to this object only, and not to a later one of its name.
    pub async fn patch(&self, kind: Kind, of: &Meta, mut patch: Value) -> Result<(), Error> {
        patch["metadata"]["uid"] = json!(of.uid);
        let params = PatchParams { field_manager: Some(MANAGER.to_owned()), ..Default::default() };
        let (objects, patch) = (self.objects(kind, &of.namespace), Patch::Merge(patch));
        send(|| objects.patch(&of.name, &params, &patch)).await.map(drop)
    }

    pub fn objects(&self, kind: Kind, namespace: &str) -> kube::Api<DynamicObject> {
        let gvk = GroupVersionKind::gvk(kind.group(), kind.version(), kind.name());
        let resource = ApiResource::from_gvk_with_plural(&gvk, kind.plural());
        kube::Api::namespaced_with(self.api.client().clone(), namespace, &resource)
    }

    /// Prints objects as they are now, if `-o` asks for them.
    pub async fn emit(&self, kind: Kind, objects: &[(&str, &str)], is_list: bool) -> Result<()> {
        let mut items = Vec::new();
        for (namespace, name) in objects.iter().filter(|_| self.screen.is_for_a_program()) {
            match self.get(kind, namespace, name).await {
                Err(error) if error.is_not_found() => {}
                item => items.push(item?),
            }
        }
        self.emit_objects(kind, items, is_list)
    }

    /// As in `kubectl get`, one name gives one object, and anything else a List.
    pub fn emit_objects(&self, kind: Kind, mut items: Vec<Value>, is_list: bool) -> Result<()> {
        if !self.screen.is_for_a_program() {
            return Ok(());
        }
        for metadata in items.iter_mut().filter_map(|item| item["metadata"].as_object_mut()) {
            metadata.remove("managedFields");
        }
        let resource = format!("{}.{}", kind.name().to_lowercase(), kind.group());
        let name = |item: &Value| format!("{resource}/{}", item["metadata"]["name"].as_str().unwrap_or_default());
        match &items[..] {
            [item] if !is_list => self.screen.emit(item, [name(item)]),
            _ => self.screen.emit(&json!({"apiVersion": "v1", "kind": "List", "items": items}), items.iter().map(name)),
        }
    }
}

pub fn collection(api_version: &str, namespace: Option<&str>, plural: &str) -> String {
    let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    format!("/apis/{api_version}{scope}/{plural}")
}

/// What went wrong with a request, and what to do. `doing` completes "cannot ...".
pub fn failure(doing: &str, error: &Error) -> anyhow::Error {
    let remedy = match error.code() {
        Some(401) => " Log in again, or check the kubeconfig's user.",
        Some(403) => " To see what you may do: kubectl refresh doctor",
        _ => "",
    };
    anyhow!("cannot {doing}: {}.{remedy}", error.to_string().trim_end_matches('.'))
}

/// Any reply has a Date, even one that refuses us. A proxy may drop it, and then ours must do.
async fn server_time(client: &kube::Client) -> Result<Timestamp> {
    let reply = in_time(client.send(http::Request::get("/version").body(Vec::new().into())?)).await?;
    let date = reply.headers().get(DATE).and_then(|date| DateTimeParser::new().parse_timestamp(date.as_bytes()).ok());
    Ok(date.unwrap_or_else(Timestamp::now))
}

/// Like kubectl, it asks again only if the server says when to.
async fn send<T, F: Future<Output = kube::Result<T>>>(request: impl Fn() -> F) -> Result<T, Error> {
    with_retries(|error| !error.retry_after().is_zero(), || in_time(request())).await
}

async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    Ok(tokio::time::timeout(DEADLINE, request).await.or(Err(Error::Timeout(DEADLINE)))??)
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;
    use crate::runtime::mock::{Server, reply, too_many_requests};

    async fn session(server: &Server) -> Session {
        Session::open(&Globals { connection: server.connection.clone(), ..Globals::default() }).await.unwrap()
    }

    fn pool() -> Meta {
        Meta { namespace: "demo".into(), name: "md-0".into(), ..Meta::default() }
    }

    #[tokio::test]
    async fn no_write_has_a_field_manager_whose_changes_flux_undoes() {
        let managers = Arc::new(Mutex::new(Vec::new()));
        let seen = managers.clone();
        let server = Server::start(move |request| {
            let manager = request.uri().query().and_then(|query| query.split_once("fieldManager="));
            seen.lock().unwrap().extend(manager.map(|(_, name)| name.to_owned()));
            reply(200, "{}")
        });
        let session = session(&server.await).await;
        session.patch(Kind::MachineDeployment, &pool(), json!({})).await.unwrap();
        session.create(Kind::MachineRefresh, "demo", json!({"metadata": {"name": "m"}})).await.unwrap();
        let managers = managers.lock().unwrap();
        assert!(managers.len() == 2 && !managers.iter().any(|name| name.starts_with("kubectl")), "{managers:?}");
    }

    #[tokio::test]
    async fn a_busy_server_is_asked_again_when_it_says() {
        let began = Instant::now();
        let is_busy = move || began.elapsed() < Duration::from_millis(900);
        let server = Server::start(move |_| if is_busy() { too_many_requests("1") } else { reply(200, "{}") }).await;
        session(&server).await.patch(Kind::MachineDeployment, &pool(), json!({})).await.unwrap();
    }
}
