//! Requests to an API server. Each has a deadline, and a write is made only while this replica leads.

use std::error::Error as StdError;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use http::header::CONTENT_TYPE;
use http::{Method, Request};
use kube::core::Status;
use kube::runtime::watcher;
use kube::{Client, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::client;
use super::leader::LeaseTerm;
use super::limits::Exceeded;
use super::quota::{MemoryQuota, Quotas};
use crate::api::MANAGER;
use crate::text::relayed;

pub const DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// A server that has passed a limit will most likely do so again, and each try costs us memory and time.
const RETRY_AFTER_LIMIT: Duration = Duration::from_secs(30);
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
    JsonPatch,
    Apply,
    Delete,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", relayed(if .0.message.is_empty() { "the API server answers with an error, and no message" } else { &.0.message }))]
    Answered(Box<Status>),
    #[error("the API server did not answer within {:.0} s", .0.as_secs_f32())]
    Timeout(Duration),
    #[error("{0}")]
    Transport(String),
    // serde quotes the value that it did not expect, whatever its size.
    #[error("the reply is not what we expect: {}", describe(.0))]
    Malformed(#[from] serde_json::Error),
    #[error("{0}")]
    OverLimit(#[from] Exceeded),
    #[error("this replica is not the leader")]
    LeaseExpired,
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

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Answered(status),
            kube::Error::SerdeError(error) => Self::Malformed(error),
            error => root_cause(&error)
                .downcast_ref()
                .map_or_else(|| Self::Transport(describe(&error)), |limit| Self::OverLimit(*limit)),
        }
    }
}

impl From<watcher::Error> for Error {
    fn from(error: watcher::Error) -> Self {
        use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
        match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
            WatchError(status) => Self::Answered(status),
            NoResourceVersion => Self::Transport(error.to_string()),
        }
    }
}

impl Error {
    /// The message without its full stop, to go inside a sentence.
    pub fn clause(&self) -> String {
        self.to_string().trim_end_matches('.').to_owned()
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Answered(status) => Some(status.code),
            _ => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// Whether it is an answer that some server gives to a request that it does not implement. The code is 0 if the
    /// body is JSON, but no Status.
    pub fn may_be_unsupported(&self) -> bool {
        matches!(self.code(), Some(0 | 404 | 500 | 501))
    }

    /// Whether the object has changed, gone or appeared since we read it.
    pub fn is_outdated(&self) -> bool {
        matches!(self.code(), Some(404 | 409))
    }

    /// Whether the write certainly did not land. After any other error it may have.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::LeaseExpired) || self.code().is_some_and(|code| (400..500).contains(&code))
    }

    /// Whether the same request may succeed later, with nothing mended by us.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Timeout(_) | Self::Transport(_) | Self::Malformed(_))
            || matches!(self.code(), Some(408 | 429 | 500..))
    }

    /// How long to leave the server alone, at least.
    pub fn retry_after(&self) -> Duration {
        match self {
            Self::Answered(status) => {
                let seconds = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
                Duration::from_secs(seconds.into()).min(LONGEST_RETRY_AFTER)
            }
            Self::OverLimit(_) => RETRY_AFTER_LIMIT,
            _ => Duration::ZERO,
        }
    }
}

/// An error's root cause. The layers above it only repeat it.
pub fn describe(error: &(dyn StdError + 'static)) -> String {
    relayed(&root_cause(error).to_string()).trim_end_matches('.').to_owned()
}

fn root_cause<'a>(error: &'a (dyn StdError + 'static)) -> &'a (dyn StdError + 'static) {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error)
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
