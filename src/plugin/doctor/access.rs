//! Who may do what.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use futures::{StreamExt, stream};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource, APIResourceList};
use serde_json::Value;

use super::{Fault, Finding, Unknown, Warning, not_checked, passed};
use crate::error::Error;
use crate::plugin::args::Globals;
use crate::plugin::install;
use crate::plugin::session::Session;
use crate::runtime::api::Api;
use crate::runtime::permissions::{CAMPAIGNS, CONTROL_PLANES, FLEET, FLEET_POLICIES, LEADER_ELECTION};
use crate::runtime::preflight::{FOR_CONTROL_PLANES, may, permissions, why_not_watched};
use crate::view::Kind;

const LACKS_RIGHTS: &str = "ControllerLacksRights";

/// What each command needs.
const NEEDS: &[(&str, &str, Kind)] = &[
    ("status", "list", Kind::MachineRefresh),
    ("--wait", "watch", Kind::MachineRefresh),
    ("machine and node", "list", Kind::Machine),
    ("machine and node", "create", Kind::MachineRefresh),
    ("cancel and retry", "patch", Kind::MachineRefresh),
    ("pool", "patch", Kind::MachineDeployment),
    ("discard", "patch", Kind::Machine),
    ("--dry-run", "list", Kind::MachineSet),
];

pub async fn check(session: &Session, globals: &Globals, deployments: &[Deployment]) -> Vec<Finding> {
    // One at a time, since each connection may renew the user's token.
    let mut findings: Vec<_> = stream::iter(deployments).then(|it| of_controller(session, globals, it)).collect().await;
    findings.push(of_user(session).await);
    findings
}

async fn of_user(session: &Session) -> Finding {
    let namespace = session.namespace.as_deref();
    let reviews = NEEDS.iter().map(|(_, verb, kind)| may(&session.api, verb, kind.group(), kind.plural(), namespace));
    let answers = match try_join_all(reviews).await {
        Ok(answers) => answers,
        Err(error) => return not_checked("review your own access", &error),
    };
    let denied = NEEDS.iter().zip(answers).filter(|(_, allowed)| !allowed);
    let denied = denied.map(|((usage, verb, kind), _)| format!("{verb} {} (for {usage})", kind.plural()));
    let denied = Vec::from_iter(denied).join(", ");
    let scope = session.namespace.as_ref().map_or("all namespaces".to_owned(), |_| session.scope());
    if denied.is_empty() {
        return passed(format!("You may use every command in {scope}."));
    }
    Warning
        .because("UserLacksRights", format!("In {scope} you may not {denied}."))
        .remedy("Ask an administrator for those.")
}

/// The controller's own check at start-up.
async fn of_controller(session: &Session, globals: &Globals, deployment: &Deployment) -> Finding {
    let (who, api) = match impersonate(globals, deployment).await {
        Ok(account) => account,
        Err(unknown) => return *unknown,
    };
    let (home, watched) = (deployment.metadata.namespace.as_deref(), install::watched_namespace(deployment));
    let needed = if watched.is_none() { [FLEET, CAMPAIGNS, FLEET_POLICIES].concat() } else { FLEET.to_vec() };
    if let Err(error) = tokio::try_join!(permissions(&api, &needed, watched), permissions(&api, LEADER_ELECTION, home))
    {
        return Finding::of_start_up(LACKS_RIGHTS, &format!("For {who}, "), &error);
    }
    if let Some(namespace) = watched
        && let Some(policy) = session.fleet.store.policies_in("").find(|policy| policy.covers(namespace))
        && let Ok(Some(why)) = why_not_watched(&api, Kind::FleetPolicy, watched).await
    {
        let problem = format!("{} is not obeyed in namespace {namespace}, since {why}.", policy.title());
        let remedy =
            format!("Give {who} a ClusterRoleBinding to the role fleet-policies of its install, and restart it.");
        return Warning.because("FleetPolicyIgnored", problem).about(Kind::FleetPolicy, &policy.meta).remedy(remedy);
    }
    passed(format!("{who} has what the controller needs."))
}

/// A site may grant its provider's kinds in place of all, so only the kinds of the Machines that exist are checked.
pub async fn to_control_planes(session: &Session, globals: &Globals, deployment: &Deployment) -> Finding {
    let (who, api) = match impersonate(globals, deployment).await {
        Ok(account) => account,
        Err(unknown) => return *unknown,
    };
    let watched = install::watched_namespace(deployment);
    if let Err(error) = permissions(&api, CONTROL_PLANES, watched).await {
        return Fault.because(LACKS_RIGHTS, format!("For {who}, {error}")).remedy(FOR_CONTROL_PLANES);
    }
    let machines = session.fleet.store.machines.all().filter(|it| watched.is_none_or(|ns| ns == it.meta.namespace));
    let references = machines.filter_map(|machine| Some(&machine.member.as_ref()?.infrastructure));
    for (group, kind) in BTreeSet::from_iter(references.map(|it| (&it.api_group, &it.kind))) {
        match may_change(&api, group, kind, watched).await {
            Ok(true) => {}
            Ok(false) => {
                let remedy = "Add a rule for it to the control-planes role.";
                let problem = format!("{who} may not get and patch the kind {kind} in {group}.");
                return Fault.because(LACKS_RIGHTS, problem).remedy(remedy);
            }
            Err(error) => return not_checked(&format!("review the access to the kind {kind}"), &error),
        }
    }
    passed(format!("{who} has what control planes need."))
}

/// Providers share a group, and each has versions of its own, so the preferred one may lack the kind.
async fn may_change(api: &Api, group: &str, kind: &str, namespace: Option<&str>) -> Result<bool, Error> {
    for version in api.get::<APIGroup>(&format!("/apis/{group}")).await?.versions {
        let served = api.get::<APIResourceList>(&format!("/apis/{}", version.group_version)).await?.resources;
        if let Some(APIResource { name, .. }) = served.iter().find(|it| it.kind == kind && !it.name.contains('/')) {
            return Ok(
                may(api, "get", group, name, namespace).await? && may(api, "patch", group, name, namespace).await?
            );
        }
    }
    Ok(false)
}

/// The controller's ServiceAccount, and a connection as that, as `kubectl auth can-i --as` would make.
async fn impersonate(globals: &Globals, deployment: &Deployment) -> Result<(String, Api), Box<Finding>> {
    let home = deployment.metadata.namespace.as_deref().unwrap_or_default();
    let account = install::pod(deployment).and_then(|pod| pod.service_account_name.as_deref()).unwrap_or("default");
    let who = format!("ServiceAccount {home}/{account}");
    let unknown =
        Unknown.because("NotChecked", format!("Not checked for the controller: you may not impersonate {who}."));
    // Under --as this is skipped: impersonation does not nest, so it would use the real user's rights.
    let connected = globals.connection.open_as(Some(&format!("system:serviceaccount:{home}:{account}"))).await;
    let Some(api) = connected.ok().filter(|_| globals.user.is_none()) else { return Err(unknown.into()) };
    if api.get::<Value>("/version").await.is_err_and(|error| error.code() == Some(403)) {
        return Err(unknown.into());
    }
    Ok((who, api))
}
