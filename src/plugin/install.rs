//! The controller's Deployments, and what their flags say.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, PodSpec};

use super::session::{Session, collection};
use crate::api::pool::PoolKind;
use crate::error::Error;
use crate::fleet::Change;
use crate::view::Object;

pub const DEFAULT_NAMESPACE: &str = "machine-refresh-system";
pub const SELECTOR: &str = "app.kubernetes.io/name=machine-refresh";

/// A user who may not list them everywhere gets those in `namespace`.
pub async fn deployments(session: &Session, namespace: Option<&str>) -> Result<Vec<Deployment>, Error> {
    let list = async |scope| session.list_at(&collection("apps/v1", scope, "deployments"), Some(SELECTOR)).await;
    match list(None).await {
        Err(error) if error.code() == Some(403) => list(namespace.or(Some(DEFAULT_NAMESPACE))).await,
        listed => listed,
    }
}

pub fn pod(deployment: &Deployment) -> Option<&PodSpec> {
    deployment.spec.as_ref()?.template.spec.as_ref()
}

pub fn container(deployment: &Deployment) -> Option<&Container> {
    let runs_us = |container: &&Container| container.args.iter().flatten().any(|word| word == "run");
    pod(deployment)?.containers.iter().find(runs_us)
}

pub fn ready_replicas(deployment: &Deployment) -> i32 {
    deployment.status.as_ref().and_then(|status| status.ready_replicas).unwrap_or_default()
}

/// The word after one of the controller's flags, which is empty after the last.
pub fn flag<'a>(deployment: &'a Deployment, name: &str) -> Option<&'a str> {
    let mut words = container(deployment)?.args.iter().flatten().flat_map(|word| word.splitn(2, '='));
    words.find(|word| *word == name).map(|_| words.next().unwrap_or_default())
}

/// `None` if it looks after all.
pub fn watched_namespace(deployment: &Deployment) -> Option<&str> {
    flag(deployment, "--namespace").filter(|namespace| !namespace.is_empty())
}

/// `None` if its flags cannot be found.
pub fn has_control_planes(deployment: &Deployment) -> Option<bool> {
    container(deployment).map(|_| flag(deployment, "--control-planes").is_some_and(|value| value != "false"))
}

/// A Deployment with no ready replica proves nothing: the controller may run in another way.
fn runs_without_control_planes(deployments: &[Deployment], namespace: &str) -> bool {
    let covering = deployments.iter().filter(|it| watched_namespace(it).is_none_or(|watched| watched == namespace));
    covering.clone().all(|it| has_control_planes(it) == Some(false)) && covering.map(ready_replicas).any(|it| it > 0)
}

impl Session {
    /// If the controller of these namespaces is seen to run without `--control-planes`, so does our planner.
    pub fn follow_control_planes_flag<'a>(
        &mut self,
        deployments: &[Deployment],
        namespaces: impl IntoIterator<Item = &'a str>,
    ) {
        let mut namespaces = namespaces.into_iter().peekable();
        if namespaces.peek().is_some() && namespaces.all(|it| runs_without_control_planes(deployments, it)) {
            self.fleet.settings.unwatched = vec![PoolKind::KubeadmControlPlane];
            for control_plane in Vec::from_iter(self.fleet.store.control_planes.all().cloned()) {
                self.fleet.store.apply(Change::Deleted(Object::ControlPlane(control_plane)));
            }
        }
    }

    /// The same, and it reads the Deployments only if there is a namespace.
    pub async fn look_for_control_planes_flag(&mut self, namespaces: Vec<&str>) {
        if !namespaces.is_empty() {
            let deployments = deployments(self, None).await.unwrap_or_default();
            self.follow_control_planes_flag(&deployments, namespaces);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plugin::tests::controller;

    #[test]
    fn control_planes_are_off_only_if_every_controller_of_the_namespace_shows_it() {
        let cases: [(&[(&str, i32)], bool); 10] = [
            (&[("run", 1)], true),
            (&[("run --control-planes=false", 1)], true),
            (&[("run --control-planes", 1)], false),
            (&[("run --control-planes --observe-only", 1)], false),
            (&[("run --control-planes=true", 1)], false),
            (&[("run", 0)], false),
            (&[("wrapper.sh", 1)], false),
            (&[], false),
            (&[("run --watch-filter=a", 1), ("run --watch-filter=b --control-planes", 1)], false),
            (&[("run --namespace=demo", 1), ("run --namespace=other --control-planes", 1)], true),
        ];
        for (installed, is_off) in cases {
            let read = |(args, ready): &(&str, i32)| serde_json::from_value(controller(args, *ready)).unwrap();
            let deployments = Vec::from_iter(installed.iter().map(read));
            assert_eq!(runs_without_control_planes(&deployments, "demo"), is_off, "{installed:?}");
        }
    }
}
