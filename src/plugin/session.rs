//! The connection to the management cluster, as the user.

use std::convert::Infallible;
use std::error::Error as StdError;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use http::header::DATE;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use kube::api::{ListParams, ObjectList, Patch, PatchParams, PostParams, Request};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::args::Globals;
use super::hints::Hints;
use super::screen::Screen;
use crate::api::refresh::MAX_REQUESTER_CHARS;
use crate::error::{Error, describe};
use crate::fleet::{DEFAULT_BUDGET, Fleet};
use crate::plan::Settings;
use crate::runtime::api::{Api, found, with_retries};
use crate::runtime::preflight;
use crate::text::{clipped, relayed};
use crate::view::{Kind, Meta, Object, View};

/// The name in `managedFields`. It is not the controller's, since these writes are the user's.
/// Flux undoes the changes of every manager whose name begins with `kubectl`.
pub const FIELD_MANAGER: &str = "machine-refresh-plugin";
/// Longer than the controller's deadline, since the controller tries again after a timeout and a command does not.
const DEADLINE: Duration = Duration::from_secs(60);
const PAGE_SIZE: u32 = 500;

/// An object's namespace and name.
pub type Key = (String, String);
type HttpRequest = http::Request<Vec<u8>>;

pub struct Session {
    pub api: Api,
    /// `None` under `-A`.
    pub namespace: Option<String>,
    pub screen: Screen,
    pub fleet: Fleet,
    /// The kinds that the user may not list. The fleet has none of them.
    pub forbidden: Vec<Kind>,
    /// The kinds of pool that could not be listed, and why. It matters only to a command about such a pool.
    pub unlisted: Vec<(Kind, Error)>,
    /// The server's time, and when it said so.
    clock: (Timestamp, Instant),
}

impl Session {
    pub async fn open(globals: &Globals) -> Result<Self> {
        let api = globals.connection.open_as(globals.user.as_deref()).await?;
        let default_namespace = api.client().default_namespace().to_owned();
        let time = server_time(api.client()).await.map_err(|error| {
            anyhow!("cannot reach the API server at {}: {error}. Check that it is up, and --context.", api.server)
        })?;
        Ok(Self {
            namespace: (!globals.all_namespaces)
                .then(|| globals.namespace.clone().unwrap_or(default_namespace.clone())),
            api,
            screen: Screen { format: globals.output, hints: Hints::new(globals, &default_namespace) },
            // The controller's flags cannot be seen from here, so their defaults are assumed.
            fleet: Fleet::new(Settings::default(), DEFAULT_BUDGET),
            forbidden: Vec::new(),
            unlisted: Vec::new(),
            clock: (time, Instant::now()),
        })
    }

    /// The same connection under `-A`, with an empty cache.
    pub fn in_all_namespaces(&self) -> Self {
        Self {
            api: self.api.clone(),
            namespace: None,
            screen: self.screen.clone(),
            fleet: Fleet::new(Settings::default(), DEFAULT_BUDGET),
            forbidden: Vec::new(),
            unlisted: Vec::new(),
            clock: self.clock,
        }
    }

    /// The time by the API server's clock, which stamps the objects. It is up to a second behind.
    pub fn now(&self) -> Timestamp {
        self.clock.0.checked_add(self.clock.1.elapsed()).unwrap_or(self.clock.0)
    }

    /// The user's name, as the API server knows it. A request does not depend on it, so a failure gives none.
    pub async fn requester(&self) -> Option<String> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let reviews = Request::new("/apis/authentication.k8s.io/v1/selfsubjectreviews");
        let answer: Value = self.send(reviews.create(&PostParams::default(), review.to_string().into())).await.ok()?;
        Some(clipped(answer["status"]["userInfo"]["username"].as_str()?, MAX_REQUESTER_CHARS))
    }

    /// "namespace prod", or "any namespace".
    pub fn scope(&self) -> String {
        self.namespace.as_ref().map_or("any namespace".to_owned(), |namespace| format!("namespace {namespace}"))
    }

    /// A command for the user to copy.
    pub fn command(&self, words: &str, namespace: &str) -> String {
        self.screen.hints.command(words, namespace)
    }

    /// The objects of a kind in the session's scope.
    pub async fn list<T: DeserializeOwned + Clone>(&self, kind: Kind, selector: Option<&str>) -> Result<Vec<T>, Error> {
        self.list_at(&collection(&kind.api_version(), self.namespace.as_deref(), kind.plural()), selector).await
    }

    pub async fn list_at<T: DeserializeOwned + Clone>(
        &self,
        path: &str,
        selector: Option<&str>,
    ) -> Result<Vec<T>, Error> {
        let params = ListParams { label_selector: selector.map(Into::into), ..Default::default() };
        list_pages(&self.api, path, params).await
    }

    /// A 404 for a list means that Cluster API or our CRDs are not installed.
    pub async fn explain_failed_list(&self, kind: Kind, error: &Error) -> anyhow::Error {
        if error.is_not_found()
            && let Err(cause) = preflight::cluster_api(&self.api).await.and(preflight::crds(&self.api).await)
        {
            return cause;
        }
        failure(&format!("list {} in {}", kind.plural(), self.scope()), error)
    }

    pub async fn read<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        self.send(http::Request::get(path).body(Vec::new())).await
    }

    pub async fn get<T: DeserializeOwned>(&self, kind: Kind, namespace: &str, name: &str) -> Result<T, Error> {
        self.read(&format!("{}/{name}", kind.path(namespace))).await
    }

    pub async fn find<V: View>(&self, namespace: &str, name: &str) -> Result<Option<V>, Error> {
        found(self.get(V::KIND, namespace, name).await)
    }

    /// For a kind that is known only at run time.
    pub async fn find_object(&self, kind: Kind, namespace: &str, name: &str) -> Result<Option<Object>, Error> {
        let json: Option<Value> = found(self.get(kind, namespace, name).await)?;
        json.map(|json| kind.parse(&json.to_string())).transpose().map_err(|error| Error::Transport(describe(&error)))
    }

    pub async fn create(&self, kind: Kind, namespace: &str, mut object: Value) -> Result<(), Error> {
        object["apiVersion"] = json!(kind.api_version());
        object["kind"] = json!(kind.name());
        let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..Default::default() };
        let request = Request::new(kind.path(namespace)).create(&params, object.to_string().into());
        self.write(request).await.map(|IgnoredAny| ())
    }

    /// A merge patch that applies to this object only, and not to a later one of its name.
    pub async fn patch(&self, kind: Kind, of: &Meta, mut patch: Value) -> Result<(), Error> {
        patch["metadata"]["uid"] = json!(of.uid);
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..Default::default() };
        let request = Request::new(kind.path(&of.namespace)).patch(&of.name, &params, &Patch::Merge(patch));
        self.write(request).await.map(|IgnoredAny| ())
    }

    /// The API server refuses a field that the CRD lacks, where it would otherwise drop it.
    pub async fn write<T: DeserializeOwned>(
        &self,
        request: Result<HttpRequest, impl StdError + 'static>,
    ) -> Result<T, Error> {
        let mut request = request.map_err(|error| Error::Transport(describe(&error)))?;
        // kube has no parameter for this on a create.
        let strict = format!("{}&fieldValidation=Strict", request.uri()).parse::<http::Uri>();
        *request.uri_mut() = strict.map_err(|error| Error::Transport(describe(&error)))?;
        self.send(Ok::<_, Infallible>(request)).await
    }

    async fn send<T: DeserializeOwned>(
        &self,
        request: Result<HttpRequest, impl StdError + 'static>,
    ) -> Result<T, Error> {
        send(&self.api, request).await
    }

    /// Prints objects as they are now, if `-o` asks for them.
    pub async fn emit(&self, objects: impl Iterator<Item = (Kind, Key)>, is_list: bool) -> Result<()> {
        if !self.screen.is_machine_readable() {
            return Ok(());
        }
        let mut items = Vec::new();
        for (kind, (namespace, name)) in objects {
            items.extend(found(self.get(kind, &namespace, &name).await)?);
        }
        self.screen.emit_objects(items, is_list)
    }
}

/// Like kubectl, it asks again only if the server says when to.
async fn send<T: DeserializeOwned>(
    api: &Api,
    request: Result<HttpRequest, impl StdError + 'static>,
) -> Result<T, Error> {
    let request = request.map_err(|error| Error::Transport(describe(&error)))?;
    with_retries(|error| !error.retry_after().is_zero(), || in_time(api.client().request(request.clone()))).await
}

pub async fn list_pages<T: DeserializeOwned + Clone>(
    api: &Api,
    path: &str,
    mut params: ListParams,
) -> Result<Vec<T>, Error> {
    params.limit.get_or_insert(PAGE_SIZE);
    let mut items = Vec::new();
    loop {
        let page: ObjectList<T> = send(api, Request::new(path).list(&params)).await?;
        items.extend(page.items);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(items);
        }
    }
}

pub fn key(meta: &Meta) -> Key {
    (meta.namespace.clone(), meta.name.clone())
}

pub fn collection(api_version: &str, namespace: Option<&str>, plural: &str) -> String {
    let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    format!("/apis/{api_version}{scope}/{plural}")
}

/// What went wrong with a request, and what to do. `doing` completes "cannot ...".
pub fn failure(doing: &str, error: &Error) -> anyhow::Error {
    // To a patch, the API server answers with the whole object first.
    if let Error::Answered(status) = error
        && let Some((_, fields)) = status.message.rsplit_once("strict decoding error: ")
    {
        return anyhow!("cannot {doing}: {} To check the CRDs: kubectl refresh doctor", relayed(fields));
    }
    let remedy = match error.code() {
        Some(401) => " Log in again, or check the kubeconfig's user.",
        Some(403) => " To see what you may do: kubectl refresh doctor",
        _ => "",
    };
    anyhow!("cannot {doing}: {}.{remedy}", error.clause())
}

/// Any reply has a Date, even one that refuses us. If a proxy drops it, the local clock is used.
async fn server_time(client: &kube::Client) -> Result<Timestamp> {
    let reply = in_time(client.send(http::Request::get("/version").body(Vec::new().into())?)).await?;
    let date = reply.headers().get(DATE).and_then(|date| DateTimeParser::new().parse_timestamp(date.as_bytes()).ok());
    Ok(date.unwrap_or_else(Timestamp::now))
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
