//! Checks at start-up, so that a wrong setup is one clear message rather than a log of failing watches.

use anyhow::{Result, anyhow, bail};
use futures::future::try_join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use serde_json::{Value, json};

use super::api::{Api, Error, Verb, Write, with_retries};
use super::permissions::Permission;
use crate::api;
use crate::text::listed;
use crate::view::Kind;

pub struct Preflight<'a> {
    pub api: &'a Api,
    pub server: &'a str,
}

impl Preflight<'_> {
    pub async fn cluster_api(&self) -> Result<()> {
        let (name, wanted) = (Kind::Cluster.group(), Kind::Cluster.version());
        let Some(group) = self.discover::<APIGroup>(&format!("/apis/{name}")).await? else {
            bail!("Cluster API is not installed on {}. Point --kubeconfig at the management cluster.", self.server);
        };
        if !group.versions.iter().any(|served| served.version == wanted) {
            bail!(
                "Cluster API on {} is too old: it serves {}, and not {wanted}. Upgrade to Cluster API 1.11 or later.",
                self.server,
                listed(group.versions.iter().map(|served| &served.version)),
            );
        }
        Ok(())
    }

    /// The plural names of those of our resources that the server has.
    pub async fn our_resources(&self) -> Result<Vec<String>> {
        let served = self.discover::<APIResourceList>(&format!("/apis/{}", api::API_VERSION)).await?;
        Ok(served.unwrap_or_default().resources.into_iter().map(|resource| resource.name).collect())
    }

    pub async fn crds(&self) -> Result<()> {
        let served = self.our_resources().await?;
        let missing = api::crds::all().into_iter().filter(|crd| !served.contains(&crd.spec.names.plural));
        let missing = listed(missing.filter_map(|crd| crd.metadata.name));
        if !missing.is_empty() {
            bail!(
                "CRDs are missing on {}: {missing}. Install them with: machine-refresh crds | kubectl apply -f -",
                self.server
            );
        }
        Ok(())
    }

    /// With no namespace, they are needed in all.
    pub async fn permissions(&self, needed: &[Permission], namespace: Option<&str>) -> Result<()> {
        let each = needed.iter().flat_map(|p| p.resources.iter().map(move |resource| (p, *resource)));
        let denials =
            try_join_all(each.map(|(permission, resource)| self.denial(permission, resource, namespace))).await?;
        let denials: Vec<String> = denials.into_iter().flatten().collect();
        if !denials.is_empty() {
            bail!(
                "permissions are missing in {}: cannot {}. Grant them with the RBAC in deploy/.",
                namespace.map_or("all namespaces".to_owned(), |namespace| format!("namespace {namespace}")),
                denials.join("; "),
            );
        }
        Ok(())
    }

    /// "get, list machines.cluster.x-k8s.io", for the verbs that are not allowed.
    async fn denial(&self, permission: &Permission, path: &str, namespace: Option<&str>) -> Result<Option<String>> {
        let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
        let mut denied = Vec::new();
        for verb in permission.verbs {
            let attributes = json!({
                "group": permission.group, "resource": resource, "subresource": subresource, "verb": verb, "namespace": namespace,
            });
            let review = Write {
                verb: Verb::Create,
                path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews".to_owned(),
                body: json!({"spec": {"resourceAttributes": attributes}}),
            };
            let reply = with_retries(Error::is_transient, || self.api.write(&review)).await;
            let reply = reply.map_err(|error| self.explain(&error))?;
            if serde_json::from_str::<Value>(&reply)?["status"]["allowed"] != true {
                denied.push(*verb);
            }
        }
        let name = [resource, permission.group].join(".");
        let suffix = path.strip_prefix(resource).unwrap_or_default();
        Ok((!denied.is_empty()).then(|| format!("{} {}{suffix}", denied.join(", "), name.trim_end_matches('.'))))
    }

    async fn discover<T: serde::de::DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        match with_retries(Error::is_transient, || self.api.get(path)).await {
            Ok(found) => Ok(Some(found)),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(self.explain(&error)),
        }
    }

    fn explain(&self, error: &Error) -> anyhow::Error {
        let (server, cause) = (self.server, error.to_string());
        let cause = cause.trim_end_matches('.');
        match error.code() {
            Some(401 | 403) => {
                anyhow!("the API server at {server} refuses our credentials: {cause}. Check the kubeconfig's user.")
            }
            _ => anyhow!(
                "cannot reach the API server at {server}: {cause}. Check that it is up, and the kubeconfig's address."
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::runtime::mock::{Server, reply};

    /// Checks for Cluster API on a server that first answers with these codes. Returns how often it was asked, too.
    async fn check_after(failures: &'static [u16]) -> (Result<()>, usize) {
        let asked = Arc::new(AtomicUsize::new(0));
        let counter = asked.clone();
        let server = Server::start(move |_| match failures.get(counter.fetch_add(1, Ordering::Relaxed)) {
            Some(code) => reply(*code, "not now"),
            None => reply(200, json!({"versions": [{"version": "v1beta2"}]})),
        });
        let server = server.await;
        let outcome = Preflight { api: &server.api().await, server: &server.url }.cluster_api().await;
        (outcome, asked.load(Ordering::Relaxed))
    }

    #[tokio::test]
    async fn a_failure_that_may_pass_is_tried_again_and_a_refusal_is_not() {
        check_after(&[429, 503]).await.0.unwrap();
        let (outcome, asked) = check_after(&[401]).await;
        assert!(asked == 1 && outcome.unwrap_err().to_string().contains("refuses our credentials"));
    }
}
