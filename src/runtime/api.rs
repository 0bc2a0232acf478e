//! Requests to an API server. Each has a deadline, and a write is made only under a mandate.

use std::error::Error as StdError;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{Method, Request};
use kube::Client;
use kube::core::Status;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::leader::Mandate;
use crate::api::MANAGER;
use crate::text::relayed;

const DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Api {
    client: Client,
    mandate: Mandate,
}

#[derive(Clone, Debug)]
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
    #[error("{}", relayed(&.0.message))]
    Answered(Box<Status>),
    #[error("the API server did not answer within {:.0} s", .0.as_secs_f32())]
    Timeout(Duration),
    #[error("{0}")]
    Transport(String),
    #[error("this replica is not the leader")]
    NoMandate,
}

impl Api {
    pub fn new(client: Client, mandate: Mandate) -> Self {
        Self { client, mandate }
    }

    /// Another API server, under the same mandate.
    pub fn through(&self, client: Client) -> Self {
        Self { client, mandate: self.mandate.clone() }
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        let reply = self.send(Request::get(path).body(Vec::new()), DEADLINE).await?;
        serde_json::from_str(&reply)
            .map_err(|error| Error::Transport(format!("the reply is not what we expect: {error}")))
    }

    /// Returns the reply. The server is told the deadline too, so that the write cannot land after the mandate ends.
    pub async fn write(&self, write: &Write) -> Result<String, Error> {
        let deadline = self.mandate.time_to_write().ok_or(Error::NoMandate)?.min(DEADLINE);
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
        match tokio::time::timeout(deadline, self.client.request_text(request)).await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(kube::Error::Api(status))) => Err(Error::Answered(status)),
            Ok(Err(error)) => Err(Error::Transport(describe(&error))),
            Err(_) => Err(Error::Timeout(deadline)),
        }
    }
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Answered(status) => Some(status.code),
            _ => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// Whether the object has changed, gone or appeared since we read it.
    pub fn is_outdated(&self) -> bool {
        matches!(self.code(), Some(404 | 409))
    }

    /// Whether the write certainly did not land. After any other error it may have.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::NoMandate) || self.code().is_some_and(|code| (400..500).contains(&code))
    }

    pub fn retry_after(&self) -> Duration {
        let Self::Answered(status) = self else { return Duration::ZERO };
        let seconds = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
        Duration::from_secs(seconds.into()).min(LONGEST_RETRY_AFTER)
    }
}

/// An error's root cause. The layers above it only repeat it.
pub fn describe(error: &(dyn StdError + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    relayed(&root.to_string()).trim_end_matches('.').to_owned()
}
