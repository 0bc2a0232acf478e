//! Requests to an API server. Each has a deadline, and a write is made only while this replica leads.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use http::header::CONTENT_TYPE;
use http::{Method, Request};
use kube::{Client, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;

use super::client;
use super::limits::DEADLINE;
use super::quota::{MemoryQuota, Quotas};
use crate::api::MANAGER;
use crate::error::Error;

const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(5);

#[derive(Clone)]
pub struct Api {
    client: Client,
    /// Its URL, for messages.
    pub server: String,
    /// `None` if writes need no Lease.
    pub lease_term: Option<LeaseTerm>,
    /// For the workload clusters that are reached through this one's Secrets.
    pub quotas: Quotas,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub verb: Verb,
    pub path: String,
    pub body: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    MergePatch,
    StrategicMergePatch,
    JsonPatch,
    Apply,
    Delete,
}

/// The right to write. Every write asks, so a process that was frozen cannot act on what it knew before.
#[derive(Clone)]
pub struct LeaseTerm {
    /// When the last successful renewal was sent.
    pub renewed: watch::Receiver<Option<Instant>>,
    pub lease: Duration,
    pub renew_deadline: Duration,
}

impl LeaseTerm {
    /// How long a write that is sent now may take. `None` if none may be sent.
    pub fn time_to_write(&self) -> Option<Duration> {
        let age = self.renewed.borrow().as_ref()?.elapsed();
        (age < self.renew_deadline).then(|| self.lease - age)
    }
}

impl Write {
    /// Replaces the status of the object at `path`, if that still has this version.
    pub fn of_status(path: &str, version: u64, status: impl Serialize) -> Self {
        let body = json!([same_version(version), {"op": "add", "path": "/status", "value": status}]);
        Self { verb: Verb::JsonPatch, path: format!("{path}/status"), body }
    }
}

/// An operation of a JSON patch. It fails with a conflict if the object has changed, where a `test` would fail as invalid.
pub fn same_version(version: u64) -> Value {
    json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version.to_string()})
}

impl Api {
    pub fn new(config: Config, quota: Option<MemoryQuota>) -> kube::Result<Self> {
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        Ok(Self { client: client::new(config, quota)?, server, lease_term: None, quotas: Quotas::default() })
    }

    /// From now on a write is made only during this term.
    pub fn under(self, lease_term: Option<LeaseTerm>) -> Self {
        Self { lease_term, ..self }
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        Ok(serde_json::from_str(&self.get_text(path).await?)?)
    }

    pub async fn get_text(&self, path: &str) -> Result<String, Error> {
        self.send(Request::get(path).body(Vec::new()), DEADLINE).await
    }

    /// Returns the reply. The server is told the deadline too, so that the write cannot land after our Lease ends.
    pub async fn write(&self, write: &Write) -> Result<String, Error> {
        let time_left = self.lease_term.as_ref().map_or(Some(DEADLINE), LeaseTerm::time_to_write);
        let deadline = time_left.ok_or(Error::LeaseExpired)?.min(DEADLINE);
        let (method, content_type, options) = match write.verb {
            Verb::Create => (Method::POST, "application/json", ""),
            Verb::MergePatch => (Method::PATCH, "application/merge-patch+json", ""),
            Verb::StrategicMergePatch => (Method::PATCH, "application/strategic-merge-patch+json", ""),
            Verb::JsonPatch => (Method::PATCH, "application/json-patch+json", ""),
            Verb::Apply => (Method::PATCH, "application/apply-patch+yaml", "&force=true"),
            Verb::Delete => (Method::DELETE, "application/json", ""),
        };
        let uri = format!("{}?fieldManager={MANAGER}&timeout={}ms{options}", write.path, deadline.as_millis());
        let request = Request::builder().method(method).uri(uri).header(CONTENT_TYPE, content_type);
        self.send(request.body(write.body.to_string().into_bytes()), deadline).await
    }

    async fn send(&self, request: http::Result<Request<Vec<u8>>>, deadline: Duration) -> Result<String, Error> {
        let request = request.map_err(|error| Error::Transport(error.to_string()))?;
        let reply = tokio::time::timeout(deadline, self.client.request_text(request)).await;
        Ok(reply.or(Err(Error::Timeout(deadline)))??)
    }
}

/// Makes a request, and up to five more while its error `is_worth_retrying`. For callers outside a pass.
pub async fn with_retries<T, F: Future<Output = Result<T, Error>>>(
    is_worth_retrying: fn(&Error) -> bool,
    request: impl FnMut() -> F,
) -> Result<T, Error> {
    let delay = |error: &Error, ours: Option<Duration>| Some(ours?.max(error.retry_after()));
    request.retry(RETRIES).sleep(tokio::time::sleep).when(is_worth_retrying).adjust(delay).await
}

/// The merge patch that turns one value into the other.
pub fn replacement_patch(old: Value, mut new: Value) -> Value {
    if let (Value::Object(old), Value::Object(fields)) = (old, &mut new) {
        for (key, before) in old {
            let after = fields.remove(&key).unwrap_or_default();
            fields.insert(key, replacement_patch(before, after));
        }
    }
    new
}

/// Turns a 404 into `None`.
pub fn found<T>(reply: Result<T, Error>) -> Result<Option<T>, Error> {
    reply.map(Some).or_else(|error| if error.is_not_found() { Ok(None) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::mock::{Server, too_many_requests};

    #[tokio::test]
    async fn a_delay_that_only_the_header_gives_is_honoured() {
        for (header, seconds) in [("7", 7), ("86400", 60), ("Thu, 01 Jan 2099 00:00:00 GMT", 60), ("soon", 0)] {
            let server = Server::start(move |_| too_many_requests(header)).await;
            let error = server.api().await.get::<Value>("/version").await.unwrap_err();
            assert_eq!((error.code(), error.retry_after().as_secs()), (Some(429), seconds), "{header}");
            assert_eq!(error.to_string(), "Too many requests, please try again later.");
        }
    }
}
