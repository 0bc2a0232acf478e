//! Reads an object of a provider's. A reference names only its group and kind, so the rest of its path is discovered.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource, APIResourceList};
use kube::core::Status;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::error::Error;
use crate::pass::lock;
use crate::runtime::api::Api;
use crate::view::Reference;

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// A kind, as the API server has it.
#[derive(Clone)]
pub struct Served {
    pub api_version: String,
    pub kind: String,
    plural: String,
}

impl Served {
    pub fn path(&self, namespace: &str) -> String {
        format!("/apis/{}/namespaces/{namespace}/{}", self.api_version, self.plural)
    }
}

/// By group and kind.
type Resources = BTreeMap<(String, String), Served>;

#[derive(Default)]
pub struct ProviderKinds(Mutex<Resources>);

impl ProviderKinds {
    /// Returns its path, and the object.
    pub async fn read(&self, api: &Api, namespace: &str, of: &Reference) -> Result<(String, Value), Error> {
        let (served, key) = (self.find(api, of).await?, (of.api_group.clone(), of.kind.clone()));
        // It is remembered only while it works: an upgrade of the provider may end a version.
        self.resources().remove(&key);
        let path = format!("{}/{}", served.path(namespace), utf8_percent_encode(&of.name, ESCAPED_IN_PATH));
        let json = api.get(&path).await?;
        self.resources().insert(key, served);
        Ok((path, json))
    }

    pub async fn find(&self, api: &Api, of: &Reference) -> Result<Served, Error> {
        let known = self.resources().get(&(of.api_group.clone(), of.kind.clone())).cloned();
        match known {
            Some(known) => Ok(known),
            None => discover(api, of).await,
        }
    }

    fn resources(&self) -> MutexGuard<'_, Resources> {
        lock(&self.0)
    }
}

/// Providers share a group, and each has versions of its own. The server lists the preferred one first.
async fn discover(api: &Api, Reference { api_group, kind, .. }: &Reference) -> Result<Served, Error> {
    let group: APIGroup = api.get(&format!("/apis/{}", utf8_percent_encode(api_group, ESCAPED_IN_PATH))).await?;
    for served in group.versions {
        let list: APIResourceList = api.get(&format!("/apis/{}", served.group_version)).await?;
        let mut resources = list.resources.into_iter().filter(|it| !it.name.contains('/'));
        if let Some(APIResource { name, kind, .. }) = resources.find(|it| it.kind.eq_ignore_ascii_case(kind)) {
            return Ok(Served { api_version: served.group_version, kind, plural: name });
        }
    }
    Err(Error::Answered(
        Status::failure(&format!("the group {api_group} has no kind {kind}"), "NotFound").with_code(404).boxed(),
    ))
}
