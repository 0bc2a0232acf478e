//! Another provider's remediation. Each has kinds of its own, so they are read when needed, and not watched.

use jiff::Timestamp;
use serde_json::Value;

use super::Meta;
use super::raw::{Raw, read};
use crate::api::keys;

/// The phases in which the remediators of Metal3 and Hetzner do nothing more.
const GIVEN_UP: [&str; 2] = ["Deleting machine", "Failed"];

/// What it has for one Machine.
#[derive(Clone, Debug)]
pub enum Remediator {
    Asked(ProviderRequest),
    /// It has no request. The template is read only while we may still make one.
    Idle(Option<RequestTemplate>),
    /// The read has failed, and may work the next time.
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub struct ProviderRequest {
    /// Where the API serves it.
    pub path: String,
    pub meta: Meta,
    /// The start of the reboot for which we have made it. `None` if someone else has.
    pub made_for: Option<Timestamp>,
    pub has_given_up: bool,
}

#[derive(Clone, Debug, Default)]
pub struct RequestTemplate {
    /// The collection, the `apiVersion` and the kind of the requests that are made from it.
    pub path: String,
    pub api_version: String,
    pub kind: String,
    /// Its `spec.template`.
    pub template: Value,
}

impl ProviderRequest {
    pub fn parse(path: String, json: Value) -> serde_json::Result<Self> {
        let Raw { metadata, status, .. } = serde_json::from_value::<Raw<Value, Value>>(json)?;
        Ok(Self {
            path,
            meta: metadata.meta(),
            made_for: metadata.annotation(keys::REBOOT).and_then(|since| since.parse().ok()),
            has_given_up: GIVEN_UP.contains(&read::<String>(&status["phase"]).as_str()),
        })
    }
}
