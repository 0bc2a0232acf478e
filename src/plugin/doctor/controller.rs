//! Whether a controller is installed, leads, and answers.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Container, PodSpec};
use kube::ResourceExt;

use super::{Finding, Verdict, access, unseen};
use crate::api::MANAGER;
use crate::plugin::args::{DoctorOptions, Globals};
use crate::plugin::screen::brief;
use crate::plugin::session::{Session, collection};
use crate::plugin::survey::Survey;
use crate::runtime::api::Error;
use crate::text::listed;

const USUAL_NAMESPACE: &str = "machine-refresh-system";
const SELECTOR: &str = "app.kubernetes.io/name=machine-refresh";
/// A controller takes up a record within a second or so.
const UNANSWERED_AFTER: SignedDuration = SignedDuration::from_secs(30);

pub async fn examine(session: &Session, globals: &Globals, options: &DoctorOptions, survey: &Survey) -> Vec<Finding> {
    let given = options.controller_namespace.as_deref();
    let (mut findings, installs) = match installs(session, given).await {
        Ok(found) if found.is_empty() => {
            let message = format!("No Deployment has the label {SELECTOR}. Install it, unless it runs in another way.");
            (vec![Verdict::Warning.on("Controller", message)], found)
        }
        Ok(found) => (found.iter().map(describe).collect(), found),
        Err(error) => (vec![unseen("Controller", "list its Deployment", &error)], Vec::new()),
    };
    findings.extend(unanswered(session, survey));

    let electing = installs.iter().filter(|install| flag(install, "--leader-elect") != Some("false"));
    let lease_home =
        |install: &Deployment| flag(install, "--leader-elect-namespace").map(Into::into).or(install.namespace());
    let homes: BTreeSet<String> = match given {
        None if !installs.is_empty() => electing.filter_map(lease_home).collect(),
        given => [given.unwrap_or(USUAL_NAMESPACE).to_owned()].into(),
    };
    for home in &homes {
        findings.extend(leaders(session, home).await);
    }
    for install in &installs {
        let account = pod(install).and_then(|pod| pod.service_account_name.as_deref()).unwrap_or("default");
        let (home, reach) = (install.namespace().unwrap_or_default(), flag(install, "--namespace"));
        findings.push(access::of_controller(globals, &home, account, reach.filter(|reach| !reach.is_empty())).await);
    }
    findings
}

async fn installs(session: &Session, home: Option<&str>) -> Result<Vec<Deployment>, Error> {
    let list =
        async |namespace| session.list_at(&collection("apps/v1", namespace, "deployments"), Some(SELECTOR)).await;
    match list(None).await {
        Err(error) if error.code() == Some(403) => list(home.or(Some(USUAL_NAMESPACE))).await,
        listed => listed,
    }
}

fn describe(install: &Deployment) -> Finding {
    let image = container(install).and_then(|container| container.image.as_deref()).unwrap_or_default();
    let ready = install.status.as_ref().and_then(|status| status.ready_replicas).unwrap_or_default();
    let wanted = install.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
    let (home, name) = (install.namespace().unwrap_or_default(), install.name_any());
    let facts = format!("Deployment {home}/{name} runs {image}, with {ready} of {wanted} replicas ready.");
    if ready < wanted.max(1) {
        let advice = format!("To see why: kubectl describe pods -n {home}");
        Verdict::Warning.on("Controller", format!("{facts} {advice}"))
    } else if is_another_release(image, env!("CARGO_PKG_VERSION")) {
        Verdict::Warning.on("Controller", format!("{facts} Use the plugin of that release, or --dry-run may differ."))
    } else {
        Verdict::Ok.on("Controller", facts)
    }
}

/// Only a tag that is a version can tell.
fn is_another_release(image: &str, ours: &str) -> bool {
    let name = image.split('@').next().and_then(|name| name.rsplit('/').next()).unwrap_or_default();
    let tag = name.split_once(':').map_or("", |(_, tag)| tag.trim_start_matches('v'));
    tag.split('.').count() == 3 && tag.starts_with(|c: char| c.is_ascii_digit()) && tag != ours
}

fn pod(install: &Deployment) -> Option<&PodSpec> {
    install.spec.as_ref()?.template.spec.as_ref()
}

fn container(install: &Deployment) -> Option<&Container> {
    let runs_us = |container: &&Container| container.args.iter().flatten().any(|word| word == "run");
    pod(install)?.containers.iter().find(runs_us)
}

/// The value of one of the controller's flags.
fn flag<'a>(install: &'a Deployment, name: &str) -> Option<&'a str> {
    let mut words = container(install)?.args.iter().flatten().flat_map(|word| word.splitn(2, '='));
    words.find(|word| *word == name).and_then(|_| words.next())
}

async fn leaders(session: &Session, home: &str) -> Vec<Finding> {
    const CHECK: &str = "Leader";
    let leases = collection("coordination.k8s.io/v1", Some(home), "leases");
    let leases: Vec<Lease> = match session.list_at(&leases, None).await {
        Ok(leases) => leases,
        Err(error) => return vec![unseen(CHECK, &format!("list the Leases in namespace {home}"), &error)],
    };
    let ours = leases.iter().filter(|lease| {
        lease.name_any().strip_prefix(MANAGER).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
    });
    let (held, lapsed): (Vec<_>, Vec<_>) =
        ours.map(|lease| (lease.name_any(), holder(lease, session.now()))).partition(|(_, holder)| holder.is_some());
    let logs = format!("kubectl logs -n {home} deploy/{MANAGER}");
    if held.is_empty() {
        let message =
            format!("No replica holds a Lease in namespace {home}, so nothing is refreshed. To see why: {logs}");
        return vec![Verdict::Fault.on(CHECK, message)];
    }
    let held = held.into_iter().filter_map(|(name, holder)| Some((name, holder?))).map(|(name, (holder, age))| {
        Verdict::Ok.on(CHECK, format!("{holder} renewed Lease {name} {} ago.", brief(age)))
    });
    let lapsed = lapsed.into_iter().map(|(name, _)| {
        let advice = format!("If that instance is retired, delete the Lease. If not: {logs}");
        Verdict::Warning.on(CHECK, format!("No replica holds Lease {home}/{name}. {advice}"))
    });
    held.chain(lapsed).collect()
}

/// Who holds the Lease, and how long ago they renewed it.
fn holder(lease: &Lease, now: Timestamp) -> Option<(&str, SignedDuration)> {
    let spec = lease.spec.as_ref()?;
    let age = SignedDuration::from_secs(now.as_second() - spec.renew_time.as_ref()?.0.as_second());
    let holder = spec.holder_identity.as_deref()?.split('_').next().filter(|holder| !holder.is_empty())?;
    (age.as_secs() <= spec.lease_duration_seconds?.into()).then_some((holder, age))
}

/// A leader may be there and look after another part of the fleet.
fn unanswered(session: &Session, survey: &Survey) -> Option<Finding> {
    let is_old = |created| session.now().duration_since(created) > UNANSWERED_AFTER;
    let ignored = survey.store().records.all().filter(|record| record.ledger.is_none() && is_old(record.meta.created));
    let names = listed(ignored.map(|record| format!("{}/{}", record.meta.namespace, record.meta.name)));
    let advice = "Check that one runs whose --namespace and --watch-filter cover it.";
    let message = format!("No controller has taken up MachineRefresh {names}. {advice}");
    (!names.is_empty()).then(|| Verdict::Fault.on("Controller", message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_version_tag_shows_another_release() {
        for image in ["mr:0.2.0", "host:5000/mr:v0.2.0@sha256:1f"] {
            assert!(is_another_release(image, "0.1.0"), "{image}");
        }
        for image in ["mr:v0.1.0", "10.0.1:5000/mr", "mr:latest", "mr@sha256:1f"] {
            assert!(!is_another_release(image, "0.1.0"), "{image}");
        }
    }
}
