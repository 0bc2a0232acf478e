//! Who may do what.

use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{Finding, Verdict, unseen};
use crate::plugin::args::Globals;
use crate::plugin::session::Session;
use crate::runtime::api::{Api, Error, Verb, Write};
use crate::runtime::leader::LeaseTerm;
use crate::runtime::permissions::{FLEET, LEADER_ELECTION};
use crate::runtime::preflight::Preflight;
use crate::view::Kind;

const CHECK: &str = "Permissions";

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

pub async fn of_user(session: &Session) -> Finding {
    let answers = match try_join_all(NEEDS.iter().map(|(_, verb, kind)| may(session, verb, *kind))).await {
        Ok(answers) => answers,
        Err(error) => return unseen(CHECK, "review your own access", &error),
    };
    let denied = NEEDS.iter().zip(answers).filter(|(_, allowed)| !allowed);
    let denied: Vec<_> =
        denied.map(|((usage, verb, kind), _)| format!("{verb} {} (for {usage})", kind.plural())).collect();
    let scope = session.namespace.as_ref().map_or("all namespaces".to_owned(), |_| session.scope());
    if denied.is_empty() {
        return Verdict::Ok.on(CHECK, format!("You may use every command in {scope}."));
    }
    Verdict::Warning.on(CHECK, format!("In {scope} you may not {}. Ask an administrator for those.", denied.join(", ")))
}

async fn may(session: &Session, verb: &str, kind: Kind) -> Result<bool, Error> {
    let attributes =
        json!({"group": kind.group(), "resource": kind.plural(), "verb": verb, "namespace": session.namespace});
    let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews".to_owned();
    let review = Write { verb: Verb::Create, path, body: json!({"spec": {"resourceAttributes": attributes}}) };
    let reply = serde_json::from_str::<Value>(&session.api.write(&review).await?).unwrap_or_default();
    Ok(reply["status"]["allowed"] == true)
}

/// The controller's own check at start-up, made as its ServiceAccount, as `kubectl auth can-i --as` would.
pub async fn of_controller(globals: &Globals, home: &str, account: &str, reach: Option<&str>) -> Finding {
    let who = format!("ServiceAccount {home}/{account}");
    let not_checked =
        Verdict::Unknown.on(CHECK, format!("Not checked for the controller: you may not impersonate {who}."));
    // Impersonation does not nest, and the real user's right to it says nothing of the one in --as.
    let connected = globals.connection.open_as(Some(&format!("system:serviceaccount:{home}:{account}"))).await;
    let Some(connected) = connected.ok().filter(|_| globals.user.is_none()) else { return not_checked };
    let api = Api::new(connected.client, LeaseTerm::Unlimited);
    if api.get::<Value>("/version").await.is_err_and(|error| error.code() == Some(403)) {
        return not_checked;
    }
    let preflight = Preflight { api: &api, server: &connected.server };
    match tokio::try_join!(preflight.permissions(FLEET, reach), preflight.permissions(LEADER_ELECTION, Some(home))) {
        Ok(_) => Verdict::Ok.on(CHECK, format!("{who} has what the controller needs.")),
        Err(error) => Verdict::Fault.on(CHECK, format!("For {who}, {error}")),
    }
}
