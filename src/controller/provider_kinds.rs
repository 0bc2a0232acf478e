//! Reads an object of a provider's. A reference names only its group and kind, so the rest of its path is discovered.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use kube::core::Status;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::error::Error;
use crate::runtime::api::Api;
use crate::view::Reference;

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// By group and kind: the `apiVersion` and the plural name.
type Resources = BTreeMap<(String, String), (String, String)>;

#[derive(Default)]
pub struct ProviderKinds(Mutex<Resources>);

impl ProviderKinds {
    /// Returns its path, and the object.
    pub async fn read(&self, api: &Api, namespace: &str, of: &Reference) -> Result<(String, Value), Error> {
        let key = (of.api_group.clone(), of.kind.clone());
        // It is put back only if it still works: an upgrade of the provider may end a version.
        let known = self.resources().remove(&key);
        let (version, plural) = match known {
            Some(known) => known,
            None => discover(api, of).await?,
        };
        let name = utf8_percent_encode(&of.name, ESCAPED_IN_PATH);
        let path = format!("/apis/{version}/namespaces/{namespace}/{plural}/{name}");
        let json = api.get(&path).await?;
        self.resources().insert(key, (version, plural));
        Ok((path, json))
    }

    fn resources(&self) -> MutexGuard<'_, Resources> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Providers share a group, and each has versions of its own. The server lists the preferred one first.
async fn discover(api: &Api, Reference { api_group, kind, .. }: &Reference) -> Result<(String, String), Error> {
    let group: APIGroup = api.get(&format!("/apis/{}", utf8_percent_encode(api_group, ESCAPED_IN_PATH))).await?;
    for served in group.versions {
        let list: APIResourceList = api.get(&format!("/apis/{}", served.group_version)).await?;
        if let Some(resource) = list.resources.into_iter().find(|it| it.kind == *kind && !it.name.contains('/')) {
            return Ok((served.group_version, resource.name));
        }
    }
    Err(Error::Answered(
        Status::failure(&format!("the group {api_group} has no kind {kind}"), "NotFound").with_code(404).boxed(),
    ))
}
