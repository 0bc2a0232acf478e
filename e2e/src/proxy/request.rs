//! A request that passed a proxy, in Kubernetes' terms.

use std::fmt;
use std::time::{Duration, Instant};

use http::{Method, header::USER_AGENT, request::Parts};
use serde_json::Value;

use crate::api::kinds::Kind;

/// The verb of a DELETE that only asks whether it would be admitted.
pub const DRY_RUN_DELETE: &str = "dry-run-delete";

#[derive(Clone, Debug)]
pub struct Request {
    pub at: Instant,
    /// As in RBAC: `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`. Also [`DRY_RUN_DELETE`].
    pub verb: &'static str,
    /// The plural; empty for discovery and the like.
    pub resource: String,
    pub name: String,
    pub subresource: String,
    pub uri: String,
    pub body: String,
    /// What the API server answered; none if the request has not reached it, or never did.
    pub code: Option<u16>,
    /// An admission policy refused it, and not RBAC.
    pub denied_by_policy: bool,
    /// How long the API server took to answer.
    pub took: Duration,
    /// The resource version that a write left.
    pub revision: Option<u64>,
    /// Cluster API's managers use the same way into a workload cluster as the controller.
    pub(super) from_cluster_api: bool,
}

impl Request {
    pub(super) fn parse(head: &Parts, body: &[u8]) -> Self {
        let segments: Vec<_> = head.uri.path().split('/').skip(1).collect();
        let within_version = match segments.as_slice() {
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
            _ => &[],
        };
        let target = match within_version {
            ["namespaces", _, rest @ ..] if !rest.is_empty() => rest,
            other => other,
        };
        let part = |index: usize| target.get(index).copied().unwrap_or_default().to_owned();
        let has = |wanted| head.uri.query().unwrap_or_default().split('&').any(|pair| pair == wanted);
        let watching = has("watch=true") || has("watch=1");
        // The API server reads the options of a DELETE from its query only if it has no body.
        let is_dry_run = || match body {
            [] => has("dryRun=All"),
            _ => serde_json::from_slice::<Value>(body).is_ok_and(|options| options["dryRun"][0] == "All"),
        };
        let verb = match head.method {
            Method::POST => "create",
            Method::PUT => "update",
            Method::PATCH => "patch",
            Method::DELETE if is_dry_run() => DRY_RUN_DELETE,
            Method::DELETE => "delete",
            _ if watching => "watch",
            _ if target.len() == 1 => "list",
            _ => "get",
        };
        let agent = head.headers.get(USER_AGENT).and_then(|agent| agent.to_str().ok()).unwrap_or_default();
        Self {
            at: Instant::now(),
            verb,
            resource: part(0),
            name: part(1),
            subresource: part(2),
            uri: head.uri.to_string(),
            body: String::from_utf8_lossy(body).into_owned(),
            code: None,
            denied_by_policy: false,
            took: Duration::ZERO,
            revision: None,
            from_cluster_api: agent.starts_with("capi-"),
        }
    }

    pub fn is_for(&self, kind: Kind) -> bool {
        self.resource == kind.plural
    }

    pub fn is_read(&self) -> bool {
        matches!(self.verb, "get" | "list" | "watch")
    }

    /// Whether it changes state that a refresh depends on. Leases, Events, access reviews and dry runs do not.
    pub fn is_write(&self) -> bool {
        !self.is_read()
            && self.verb != DRY_RUN_DELETE
            && !matches!(self.resource.as_str(), "leases" | "events")
            && !self.resource.ends_with("reviews")
    }

    /// Whether the API server accepted it, whatever the sender was told.
    pub fn landed(&self) -> bool {
        self.code.is_some_and(|code| code < 300)
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = format!("{}/{}/{}", self.resource, self.name, self.subresource);
        let target = if self.resource.is_empty() { &self.uri } else { target.trim_end_matches('/') };
        let code = self.code.map_or_else(|| "---".to_owned(), |code| code.to_string());
        write!(f, "{code} {} {target} {:.300}", self.verb, self.body)
    }
}
