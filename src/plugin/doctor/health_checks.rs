//! Whether the MachineHealthChecks can ask for refreshes.

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use serde::Deserialize;
use serde_json::Value;

use super::{Fault, Finding, Verdict, Warning, not_checked, or_passed};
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
    let problem = format!(
        "Cluster API may not create RefreshRemediations: no ClusterRole with the label {AGGREGATED} allows it."
    );
    let finding = Fault.because("HealthCheckRoleMissing", problem).remedy("Apply the install's RBAC again.");
    (!roles.iter().flat_map(|role| role.rules.iter().flatten()).any(lets_it_ask)).then_some(finding)
}

fn bad_template_ref(check: &HealthCheck, json: &Value, templates: &[Value]) -> Option<Finding> {
    let (reference, namespace) = (&json["spec"]["remediation"]["templateRef"], check.meta.namespace.as_str());
    let name = reference["name"].as_str().unwrap_or_default();
    let is_it =
        |template: &Value| template["metadata"]["name"] == name && template["metadata"]["namespace"] == namespace;
    let (problem, remedy) = if reference["apiVersion"] != API_VERSION {
        ("has the wrong apiVersion in its templateRef.".to_owned(), format!("Use {API_VERSION}."))
    } else if !templates.iter().any(is_it) {
        (
            format!("names RefreshRemediationTemplate {name}, which does not exist, so it repairs nothing."),
            "Create it.".to_owned(),
        )
    } else {
        return None;
    };
    Some(about(check, Fault, "TemplateRefUnusable", &problem).remedy(remedy))
}

fn ineffective(session: &Session, check: &HealthCheck) -> Option<Finding> {
    let targets = check.targets.iter().filter_map(|name| session.fleet.store.machines.get(&check.meta.namespace, name));
    let outsiders = listed(targets.filter(|m| m.owner == Owner::Other).map(|machine| machine.name()));
    if !outsiders.is_empty() {
        let problem = format!("watches Machines outside any pool, which are never refreshed: {outsiders}.");
        return Some(about(check, Warning, "HealthCheckTooBroad", &problem).remedy("Narrow its selector."));
    }
    let halted = about(check, Warning, "HealthCheckHalted", "finds too many Machines unhealthy, and asks for nothing.");
    check.halted.then(|| halted.remedy("Mend the outage, or ask for Machines by name."))
}

fn about(HealthCheck { meta, .. }: &HealthCheck, verdict: Verdict, reason: &'static str, problem: &str) -> Finding {
    let message = format!("MachineHealthCheck {}/{} {problem}", meta.namespace, meta.name);
    verdict.because(reason, message).about(Kind::HealthCheck, meta)
}
