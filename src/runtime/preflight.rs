//! Checks at start-up, so that a wrong setup is one clear message rather than a log of failing watches.

use anyhow::{Result, anyhow, bail, ensure};
use futures::future::try_join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use serde_json::{Value, json};

use super::api::{Api, Verb, Write, found, with_retries};
use super::permissions::{
    CAMPAIGNS, CONTROL_PLANES, FLEET, FLEET_POLICIES, Permission, READ, WORKLOAD_ACCESS, allow, watches_of,
};
use super::schemas::{self, Schemas};
use crate::api::{API_VERSION, crds};
use crate::error::Error;
use crate::text::listed;
use crate::view::Kind;

/// How to upgrade an install. What `kubectl apply` adds to a Helm release, a later `helm upgrade` would refuse to own.
const AS_INSTALLED: &str = "the way you installed it: with kubectl apply, helm upgrade or clusterctl upgrade apply";
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// How an install gets the role and the admission policy for control planes.
pub const FOR_CONTROL_PLANES: &str = "Control planes need the kustomize component deploy/control-planes, the chart's \
    controlPlanes=true, or clusterctl's addon-components-control-planes.yaml.";

/// What a check has found missing. `doctor` gives scripts the remedy apart.
#[derive(Debug, thiserror::Error)]
#[error("{problem}. {remedy}")]
pub struct Unmet {
    problem: String,
    pub remedy: String,
}

fn unmet(problem: String, remedy: impl Into<String>) -> anyhow::Error {
    Unmet { problem, remedy: remedy.into() }.into()
}

/// The flags of `machine-refresh run` that decide what it needs.
pub struct Needs<'a> {
    /// `None` for all namespaces.
    pub namespace: Option<&'a str>,
    pub workload_access: bool,
    pub control_planes: bool,
    pub observe_only: bool,
}

/// Checks all that the controller needs but its Lease. Returns the kinds that it is not to watch.
pub async fn controller(api: &Api, needs: Needs<'_>) -> Result<Vec<Kind>> {
    let Needs { namespace, workload_access, control_planes, observe_only } = needs;
    let used = |granted: &[Permission]| if observe_only { watches_of(granted) } else { granted.to_vec() };
    cluster_api(api).await?;
    crds(api).await?;
    let campaigns = if namespace.is_none() && !observe_only { CAMPAIGNS } else { &[] };
    let fleet_policies = if namespace.is_none() { FLEET_POLICIES } else { &[] };
    permissions(api, &[&used(FLEET), campaigns, &used(fleet_policies)].concat(), namespace).await?;
    if workload_access {
        let checked = permissions(api, &used(WORKLOAD_ACCESS), namespace).await;
        checked.map_err(|error| anyhow!("{error} Or run with --workload-access=false."))?;
    }

    // A distribution of Cluster API may leave out MachinePools.
    let mut unwatched = Vec::from_iter((!serves(api, Kind::MachinePool).await?).then_some(Kind::MachinePool));
    if control_planes {
        let otherwise = "Or run without --control-planes.";
        ensure!(
            serves(api, Kind::ControlPlane).await?,
            "--control-planes is set, but {} does not serve KubeadmControlPlanes in {}. Install the kubeadm \
             control-plane provider. {otherwise}",
            api.server,
            Kind::ControlPlane.api_version(),
        );
        let checked = permissions(api, &used(CONTROL_PLANES), namespace).await;
        checked.map_err(|error| anyhow!("{error} {FOR_CONTROL_PLANES} {otherwise}"))?;
    } else {
        unwatched.push(Kind::ControlPlane);
    }
    if namespace.is_some()
        && let Some(why) = why_not_watched(api, Kind::FleetPolicy, namespace).await?
    {
        tracing::info!("No FleetRefreshPolicy applies here, since {why}");
        unwatched.push(Kind::FleetPolicy);
    }
    Ok(unwatched)
}

pub async fn cluster_api(api: &Api) -> Result<()> {
    let (name, wanted, server) = (Kind::Cluster.group(), Kind::Cluster.version(), &api.server);
    let Some(group) = discover::<APIGroup>(api, &format!("/apis/{name}")).await? else {
        bail!(unmet(
            format!("Cluster API is not installed on {server}"),
            "Point --kubeconfig at the management cluster."
        ));
    };
    let served = listed(group.versions.iter().map(|served| &served.version));
    ensure!(
        group.versions.iter().any(|served| served.version == wanted),
        unmet(
            format!("Cluster API on {server} is too old: it serves {served}, and not {wanted}"),
            format!("Upgrade Cluster API: {wanted} came with 1.11.")
        )
    );
    Ok(())
}

/// The plural names of those of our resources that the server has.
pub async fn our_resources(api: &Api) -> Result<Vec<String>> {
    resources(api, API_VERSION).await
}

async fn resources(api: &Api, api_version: &str) -> Result<Vec<String>> {
    let served = discover::<APIResourceList>(api, &format!("/apis/{api_version}")).await?;
    Ok(served.unwrap_or_default().resources.into_iter().map(|resource| resource.name).collect())
}

async fn serves(api: &Api, kind: Kind) -> Result<bool> {
    Ok(resources(api, &kind.api_version()).await?.iter().any(|name| name == kind.plural()))
}

/// Why a kind that we can do without cannot be watched.
pub async fn why_not_watched(api: &Api, kind: Kind, namespace: Option<&str>) -> Result<Option<String>> {
    if !serves(api, kind).await? {
        return Ok(Some(format!("{} does not serve {} in {}", api.server, kind.plural(), kind.api_version())));
    }
    // A RoleBinding would pass a review in its namespace, and yet grant nothing on a kind that has none.
    let (verbs, namespace) = if kind.is_namespaced() { (READ, namespace) } else { (FLEET_POLICIES[0].verbs, None) };
    let denied = denial(api, &allow(verbs, kind.group(), &[]), kind.plural(), namespace).await?;
    Ok(denied.map(|denied| format!("the controller cannot {denied}")))
}

/// Older CRDs will not do: the API server would silently drop the fields that they lack.
pub async fn crds(api: &Api) -> Result<()> {
    let (ours, served, server) = (crds::all(), our_resources(api).await?, &api.server);
    let remedy = format!(
        "Apply those of machine-refresh {VERSION} {AS_INSTALLED}. If nothing else manages them: \
         machine-refresh crds | kubectl apply -f -"
    );
    let missing = ours.iter().filter(|crd| !served.contains(&crd.spec.names.plural));
    let missing = listed(missing.filter_map(|crd| crd.metadata.name.as_ref()));
    ensure!(missing.is_empty(), unmet(format!("CRDs are missing on {server}: {missing}"), remedy));

    let published = discover::<Schemas>(api, &schemas::path()).await?.unwrap_or_default();
    let older =
        listed(ours.iter().filter_map(|crd| {
            published.missing_field(crd).map(|field| format!("{} has no {field}", crd.spec.names.kind))
        }));
    ensure!(older.is_empty(), unmet(format!("CRDs on {server} are of an earlier release: {older}"), remedy));
    Ok(())
}

/// With no namespace, they are needed in all.
pub async fn permissions(api: &Api, needed: &[Permission], namespace: Option<&str>) -> Result<()> {
    let each = needed.iter().flat_map(|it| it.resources.iter().map(|resource| denial(api, it, resource, namespace)));
    let denied = Vec::from_iter(try_join_all(each).await?.into_iter().flatten()).join("; ");
    let scope = namespace.map_or("all namespaces".to_owned(), |namespace| format!("namespace {namespace}"));
    let remedy = format!("Apply the RBAC of machine-refresh {VERSION} {AS_INSTALLED}.");
    ensure!(denied.is_empty(), unmet(format!("permissions are missing in {scope}: cannot {denied}"), remedy));
    Ok(())
}

/// "get, list machines.cluster.x-k8s.io", for the verbs that are not allowed.
async fn denial(api: &Api, permission: &Permission, path: &str, namespace: Option<&str>) -> Result<Option<String>> {
    let mut denied = Vec::new();
    for verb in permission.verbs {
        let answer = with_retries(Error::is_transient, || may(api, verb, permission.group, path, namespace)).await;
        if !answer.map_err(|error| explain(api, &error))? {
            denied.push(*verb);
        }
    }
    let (resource, subresource) = path.split_at(path.find('/').unwrap_or(path.len()));
    let name = [resource, permission.group].join(".");
    Ok((!denied.is_empty()).then(|| format!("{} {}{subresource}", denied.join(", "), name.trim_end_matches('.'))))
}

/// As `kubectl auth can-i` asks. `path` is a resource, or a subresource such as `machines/status`.
pub async fn may(api: &Api, verb: &str, group: &str, path: &str, namespace: Option<&str>) -> Result<bool, Error> {
    let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
    let attributes =
        json!({"group": group, "resource": resource, "subresource": subresource, "verb": verb, "namespace": namespace});
    let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews".to_owned();
    let review = Write { verb: Verb::Create, path, body: json!({"spec": {"resourceAttributes": attributes}}) };
    Ok(serde_json::from_str::<Value>(&api.write(&review).await?)?["status"]["allowed"] == true)
}

async fn discover<T: serde::de::DeserializeOwned>(api: &Api, path: &str) -> Result<Option<T>> {
    found(with_retries(Error::is_transient, || api.get(path)).await).map_err(|error| explain(api, &error))
}

fn explain(api: &Api, error: &Error) -> anyhow::Error {
    let what = format!("the API server at {}", api.server);
    match error.code() {
        Some(401 | 403) => {
            unmet(format!("{what} refuses our credentials: {}", error.clause()), "Check the kubeconfig's user.")
        }
        _ => unmet(
            format!("cannot reach {what}: {}", error.clause()),
            "Check that it is up, and the kubeconfig's address.",
        ),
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
        (cluster_api(&server.await.api().await).await, asked.load(Ordering::Relaxed))
    }

    #[tokio::test]
    async fn a_transient_failure_is_tried_again_and_a_refusal_is_not() {
        check_after(&[429, 503]).await.0.unwrap();
        let (outcome, asked) = check_after(&[401]).await;
        assert!(asked == 1 && outcome.unwrap_err().to_string().contains("refuses our credentials"));
    }
}
