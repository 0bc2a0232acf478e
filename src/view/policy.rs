use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::raw::{Raw, read};
use super::{Cluster, Kind, Meta, Pool};
use crate::api::keys::capi;
use crate::api::policy::{RefreshPolicySpec, RefreshPolicyStatus};
use crate::policy::{Fields, Rules, Selectors};

/// A RefreshPolicy, or with no namespace a FleetRefreshPolicy, checked once when it arrives.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Raw<Value, Value>")]
pub struct Policy {
    pub meta: Meta,
    pub watch_filter: Option<String>,
    /// `None` for all.
    namespaces: Option<Vec<String>>,
    pub selectors: Selectors,
    pub fields: Fields,
    /// The settings of a pool that has no other policy, or what is wrong with them.
    pub rules: Result<Arc<Rules>, String>,
    pub status: RefreshPolicyStatus,
}

/// A FleetRefreshPolicy in the cache, where each kind has a type of its own.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Policy")]
pub struct FleetPolicy {
    pub meta: Meta,
    pub policy: Arc<Policy>,
}

impl Policy {
    pub fn new(meta: Meta, spec: &Value) -> Self {
        let (selectors, rules) = match Option::<RefreshPolicySpec>::deserialize(spec).map(Option::unwrap_or_default) {
            Ok(spec) => (Selectors::of(&spec), Selectors::check(&spec).and_then(|()| Rules::of(&spec)).map(Arc::new)),
            Err(error) => (Selectors::everything(), Err(format!("spec: {error}"))),
        };
        // Read apart from the rest, so that a spec that cannot be read stops no pool outside its namespaces.
        let namespaces = match meta.namespace.as_str() {
            "" => read::<Option<Vec<String>>>(&spec["namespaces"])
                .map(|names| names.iter().map(|name| name.trim().to_ascii_lowercase()).collect()),
            own => Some(vec![own.to_owned()]),
        };
        let (watch_filter, status) = Default::default();
        Self { meta, watch_filter, namespaces, selectors, fields: Fields::of(spec), rules, status }
    }

    pub fn kind(&self) -> Kind {
        if self.meta.namespace.is_empty() { Kind::FleetPolicy } else { Kind::Policy }
    }

    /// "RefreshPolicy nightly", for a message.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind(), self.meta.name)
    }

    /// All that follows from its spec.
    pub fn terms(&self) -> impl PartialEq {
        (&self.namespaces, &self.selectors, &self.fields, &self.rules)
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.namespaces.as_ref().is_none_or(|names| names.iter().any(|name| name == namespace))
    }

    /// Whether it would govern the pool if no other policy of its kind did.
    pub fn selects(&self, cluster: &Cluster, pool: Pool) -> bool {
        self.covers(&pool.meta().namespace) && self.selectors.select(&cluster.labels, pool.labels())
    }
}

impl From<Raw<Value, Value>> for Policy {
    fn from(Raw { metadata, spec, status }: Raw<Value, Value>) -> Self {
        let policy = Self::new(metadata.meta(), &spec);
        Self { watch_filter: metadata.label(capi::WATCH_FILTER), status: read(&status), ..policy }
    }
}

impl From<Policy> for FleetPolicy {
    fn from(policy: Policy) -> Self {
        Self { meta: policy.meta.clone(), policy: Arc::new(policy) }
    }
}
