//! Whether the MachineHealthChecks can ask for refreshes.

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use serde::Deserialize;
use serde_json::Value;

use super::{Fault, Finding, Warning, not_checked, or_passed};
use crate::api::{API_VERSION, GROUP};
use crate::plugin::screen::count;
use crate::plugin::session::{Session, collection};
use crate::text::listed;
use crate::view::{HealthCheck, Kind, Owner};

const AGGREGATED: &str = "cluster.x-k8s.io/aggregate-to-manager=true";

pub async fn check(session: &Session) -> Vec<Finding> {
    let objects: Vec<Value> = match session.list(Kind::HealthCheck, None).await {
        Ok(objects) => objects,
        Err(error) => return vec![not_checked("list machinehealthchecks", &error)],
    };
    let checks = objects.iter().filter_map(|object| Some((HealthCheck::deserialize(object).ok()?, object)));
    let (ours, others): (Vec<_>, Vec<_>) = checks.partition(|(check, _)| check.asks_us);

    let mut findings = Vec::new();
    if !ours.is_empty() {
        findings.extend(missing_role(session).await);
        let path = collection(API_VERSION, session.namespace.as_deref(), "refreshremediationtemplates");
        match session.list_at::<Value>(&path, None).await {
            Ok(all) => findings.extend(ours.iter().filter_map(|(check, json)| bad_template_ref(check, json, &all))),
            Err(error) => findings.push(not_checked("list refreshremediationtemplates", &error)),
        }
        findings.extend(ours.iter().filter_map(|(check, _)| ineffective(session, check)));
    }
    let asking = match ours.len() {
        0 => "No MachineHealthCheck asks for refreshes.".to_owned(),
        all => format!("{} can ask for refreshes.", count(all, "MachineHealthCheck")),
    };
    let rest = listed(others.iter().map(|(check, _)| &check.meta.name));
    let rest = if rest.is_empty() { rest } else { format!(" These remediate in another way: {rest}.") };
    or_passed(findings, format!("{asking}{rest}"))
}

async fn missing_role(session: &Session) -> Option<Finding> {
    let path = collection("rbac.authorization.k8s.io/v1", None, "clusterroles");
    let roles: Vec<ClusterRole> = match session.list_at(&path, Some(AGGREGATED)).await {
        Ok(roles) => roles,
        Err(error) => return Some(not_checked("list clusterroles, to see Cluster API's rights", &error)),
    };
    let has = |words: &[String], wanted: &str| words.iter().any(|word| word == wanted || word == "*");
    let lets_it_ask = |rule: &PolicyRule| {
        has(rule.api_groups.as_deref().unwrap_or_default(), GROUP)
            && has(rule.resources.as_deref().unwrap_or_default(), Kind::Remediation.plural())
            && has(&rule.verbs, "create")
    };
    let message = format!(
        "Cluster API may not create RefreshRemediations: no ClusterRole with the label {AGGREGATED} allows it. \
         Apply the install's RBAC again."
    );
    (!roles.iter().flat_map(|role| role.rules.iter().flatten()).any(lets_it_ask)).then_some((Fault, message))
}

fn bad_template_ref(check: &HealthCheck, json: &Value, templates: &[Value]) -> Option<Finding> {
    let (reference, namespace) = (&json["spec"]["remediation"]["templateRef"], check.meta.namespace.as_str());
    let name = reference["name"].as_str().unwrap_or_default();
    let is_it =
        |template: &Value| template["metadata"]["name"] == name && template["metadata"]["namespace"] == namespace;
    let fault = if reference["apiVersion"] != API_VERSION {
        format!("has the wrong apiVersion in its templateRef. Use {API_VERSION}.")
    } else if !templates.iter().any(is_it) {
        format!("names RefreshRemediationTemplate {name}, which does not exist, so it repairs nothing. Create it.")
    } else {
        return None;
    };
    Some((Fault, format!("{} {fault}", title(check))))
}

fn ineffective(session: &Session, check: &HealthCheck) -> Option<Finding> {
    let targets = check.targets.iter().filter_map(|name| session.fleet.store.machines.get(&check.meta.namespace, name));
    let outsiders = listed(targets.filter(|m| m.owner == Owner::Other).map(|machine| machine.name()));
    let problem = if !outsiders.is_empty() {
        &format!("watches Machines outside any pool, which are never refreshed: {outsiders}. Narrow its selector.")
    } else if check.halted {
        "finds too many Machines unhealthy, and asks for nothing. Mend the outage, or ask for Machines by name."
    } else {
        return None;
    };
    Some((Warning, format!("{} {problem}", title(check))))
}

fn title(check: &HealthCheck) -> String {
    format!("MachineHealthCheck {}/{}", check.meta.namespace, check.meta.name)
}
