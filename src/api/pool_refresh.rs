//! `PoolRefresh`: how a pool's annotation was read.
//!
//! `all` means the Machines that the pool had when we first saw it. Nothing else could remember
//! which those were: the annotation is the user's, records expire, and a move resets creation times.

use std::collections::{BTreeMap, BTreeSet};

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The annotation's value, and the Machines that it meant.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "refresh.cluster.x-k8s.io",
    version = "v1alpha1",
    kind = "PoolRefresh",
    plural = "poolrefreshes",
    namespaced,
    doc = "PoolRefresh records which Machines the refresh annotation on a pool meant, so that the \
           same value starts nothing new. The controller writes it, names it after the pool, and \
           removes it when the annotation goes. Deleting it makes the annotation count afresh.",
    printcolumn = r#"{"name":"Value","type":"string","jsonPath":".spec.value"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PoolRefreshSpec {
    /// The value of the annotation.
    pub value: String,
    /// The Machines that it meant when it was first seen.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub machines: BTreeSet<String>,
    /// The Machine behind each Node that it names. A replacement that reuses the Node's name is not meant.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub nodes: BTreeMap<String, String>,
    /// The names in it that did not match exactly one Machine of the pool.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmatched: Vec<String>,
}
