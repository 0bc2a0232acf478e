//! Who may do what.

use futures::future::try_join_all;
use futures::{StreamExt, stream};
use k8s_openapi::api::apps::v1::Deployment;
use serde_json::Value;

use super::controller::{flag, pod};
use super::{Fault, Finding, Passed, Unknown, Warning, not_checked};
use crate::plugin::args::Globals;
use crate::plugin::session::Session;
use crate::runtime::permissions::{FLEET, LEADER_ELECTION};
use crate::runtime::preflight::{may, permissions};
use crate::view::Kind;

/// What each command needs.
const NEEDS: &[(&str, &str, Kind)] = &[
    ("status", "list", Kind::MachineRefresh),
    ("--wait", "watch", Kind::MachineRefresh),
    ("machine and node", "list", Kind::Machine),
    ("machine and node", "create", Kind::MachineRefresh),
    ("cancel and retry", "patch", Kind::MachineRefresh),
    ("pool", "patch", Kind::MachineDeployment),
    ("--dry-run", "list", Kind::MachineSet),
];

pub async fn check(session: &Session, globals: &Globals, deployments: &[Deployment]) -> Vec<Finding> {
    // One at a time, since each connection may renew the user's token.
    let mut findings: Vec<_> = stream::iter(deployments).then(|it| of_controller(globals, it)).collect().await;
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
        return (Passed, format!("You may use every command in {scope}."));
    }
    (Warning, format!("In {scope} you may not {denied}. Ask an administrator for those."))
}

/// The controller's own check at start-up, made as its ServiceAccount, as `kubectl auth can-i --as` would.
async fn of_controller(globals: &Globals, deployment: &Deployment) -> Finding {
    let home = deployment.metadata.namespace.as_deref().unwrap_or_default();
    let account = pod(deployment).and_then(|pod| pod.service_account_name.as_deref()).unwrap_or("default");
    let watched = flag(deployment, "--namespace").filter(|namespace| !namespace.is_empty());
    let who = format!("ServiceAccount {home}/{account}");
    let unknown = (Unknown, format!("Not checked for the controller: you may not impersonate {who}."));
    // Under --as this is skipped: impersonation does not nest, so it would use the real user's rights.
    let connected = globals.connection.open_as(Some(&format!("system:serviceaccount:{home}:{account}"))).await;
    let Some(api) = connected.ok().filter(|_| globals.user.is_none()) else { return unknown };
    if api.get::<Value>("/version").await.is_err_and(|error| error.code() == Some(403)) {
        return unknown;
    }
    match tokio::try_join!(permissions(&api, FLEET, watched), permissions(&api, LEADER_ELECTION, Some(home))) {
        Ok(_) => (Passed, format!("{who} has what the controller needs.")),
        Err(error) => (Fault, format!("For {who}, {error}")),
    }
}
