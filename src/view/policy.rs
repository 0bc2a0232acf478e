use std::cmp::Reverse;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::raw::{Raw, read};
use super::{Cluster, Meta, Pool};
use crate::api::keys::capi;
use crate::api::policy::{RefreshPolicySpec, RefreshPolicyStatus};
use crate::policy::{Rules, Selectors};

/// A RefreshPolicy, checked once when it arrives.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Raw<Value, Value>")]
pub struct Policy {
    pub meta: Meta,
    pub watch_filter: Option<String>,
    pub selectors: Selectors,
    /// The settings, or what is wrong with them.
    pub rules: Result<Arc<Rules>, String>,
    pub status: RefreshPolicyStatus,
}

impl Policy {
    pub fn governing<'a>(policies: &'a [Arc<Self>], cluster: &Cluster, pool: Pool) -> Option<&'a Self> {
        let matching = policies.iter().filter(|policy| policy.selectors.select(&cluster.labels, pool.labels()));
        matching.min_by_key(|policy| (Reverse(policy.selectors.priority), &policy.meta.name)).map(Arc::as_ref)
    }

    pub fn new(meta: Meta, spec: &RefreshPolicySpec) -> Self {
        Self {
            meta,
            watch_filter: None,
            selectors: Selectors::of(spec),
            rules: Selectors::check(spec).and_then(|()| Rules::of(spec)).map(Arc::new),
            status: RefreshPolicyStatus::default(),
        }
    }
}

impl From<Raw<Value, Value>> for Policy {
    fn from(Raw { metadata, spec, status }: Raw<Value, Value>) -> Self {
        let policy = match serde_json::from_value::<Option<RefreshPolicySpec>>(spec) {
            Ok(spec) => Self::new(metadata.meta(), &spec.unwrap_or_default()),
            Err(error) => Self {
                selectors: Selectors::everything(),
                rules: Err(format!("spec: {error}")),
                ..Self::new(metadata.meta(), &RefreshPolicySpec::default())
            },
        };
        Self { watch_filter: metadata.label(capi::WATCH_FILTER), status: read(&status), ..policy }
    }
}
