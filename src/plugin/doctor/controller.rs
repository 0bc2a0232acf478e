//! Whether a controller is installed, leads, and answers.

use std::collections::BTreeSet;

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;

use super::{Fault, Finding, Warning, not_checked, passed};
use crate::api::MANAGER;
use crate::plugin::install::{self, DEFAULT_NAMESPACE, SELECTOR, container, flag};
use crate::plugin::screen::short_duration;
use crate::plugin::session::{Session, collection};
use crate::text::listed;

/// The findings, and the controller's Deployments.
pub async fn deployments(session: &Session, namespace: Option<&str>) -> (Vec<Finding>, Vec<Deployment>) {
    let deployments = install::deployments(session, namespace).await;
    let none = format!("No Deployment has the label {SELECTOR}.");
    let mut findings = match &deployments {
        Ok(found) if found.is_empty() => {
            vec![Warning.because("NoDeployment", none).remedy("Install it, unless it runs in another way.")]
        }
        Ok(found) => found.iter().map(describe).collect(),
        Err(error) => vec![not_checked("list its Deployment", error)],
    };
    findings.extend(unanswered(session));
    (findings, deployments.unwrap_or_default())
}

fn describe(deployment: &Deployment) -> Finding {
    let image = container(deployment).and_then(|container| container.image.as_deref()).unwrap_or_default();
    let ready = install::ready_replicas(deployment);
    let wanted = deployment.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
    let (home, name) = (deployment.namespace().unwrap_or_default(), deployment.name_any());
    let facts = format!("Deployment {home}/{name} runs {image}, with {ready} of {wanted} replicas ready.");
    let finding = if ready < wanted.max(1) {
        Warning.because("ReplicasNotReady", facts).remedy(format!("To see why: kubectl describe pods -n {home}"))
    } else if is_another_release(image, env!("CARGO_PKG_VERSION")) {
        Warning.because("OtherRelease", facts).remedy("Use the plugin of that release, or --dry-run may differ.")
    } else {
        passed(facts)
    };
    finding.about_any("Deployment", &home, &name)
}

/// False if the image's tag is not a version, as with `latest` or a digest.
fn is_another_release(image: &str, ours: &str) -> bool {
    let name = image.split('@').next().and_then(|name| name.rsplit('/').next()).unwrap_or_default();
    let tag = name.split_once(':').map_or("", |(_, tag)| tag.trim_start_matches('v'));
    tag.split('.').count() == 3 && tag.starts_with(|c: char| c.is_ascii_digit()) && tag != ours
}

pub async fn leaders(session: &Session, deployments: &[Deployment], namespace: Option<String>) -> Vec<Finding> {
    let electing = deployments.iter().filter(|it| flag(it, "--leader-elect") != Some("false"));
    let lease_namespace = |it: &Deployment| flag(it, "--leader-elect-namespace").map(Into::into).or(it.namespace());
    let namespaces: BTreeSet<String> = match namespace {
        None if !deployments.is_empty() => electing.filter_map(lease_namespace).collect(),
        given => [given.unwrap_or(DEFAULT_NAMESPACE.to_owned())].into(),
    };
    join_all(namespaces.iter().map(|namespace| leaders_in(session, namespace))).await.concat()
}

async fn leaders_in(session: &Session, home: &str) -> Vec<Finding> {
    let path = collection("coordination.k8s.io/v1", Some(home), "leases");
    let leases: Vec<Lease> = match session.list_at(&path, None).await {
        Ok(leases) => leases,
        Err(error) => return vec![not_checked(&format!("list the Leases in namespace {home}"), &error)],
    };
    let logs = format!("kubectl logs -n {home} -l {SELECTOR}");
    let advice = format!("If that instance is retired, delete the Lease. If not: {logs}");
    let (mut held, mut expired) = (Vec::new(), Vec::new());
    for lease in &leases {
        let name = lease.name_any();
        match holder(lease, session.now()) {
            _ if name != MANAGER && !name.starts_with(&format!("{MANAGER}-")) => {}
            Some((holder, age)) => {
                held.push(passed(format!("{holder} renewed Lease {name} {age} ago.")).about_any("Lease", home, &name))
            }
            None => {
                let finding = Warning.because("LeaseExpired", format!("No replica holds Lease {home}/{name}."));
                expired.push(finding.about_any("Lease", home, &name).remedy(&advice));
            }
        }
    }
    let none =
        Fault.because("NoLeader", format!("No replica holds a Lease in namespace {home}, so nothing is refreshed."));
    if held.is_empty() { vec![none.remedy(format!("To see why: {logs}"))] } else { [held, expired].concat() }
}

/// Who holds the Lease, and how long ago they renewed it.
fn holder(lease: &Lease, now: Timestamp) -> Option<(&str, String)> {
    let spec = lease.spec.as_ref()?;
    let age = SignedDuration::from_secs(now.as_second() - spec.renew_time.as_ref()?.0.as_second());
    let holder = spec.holder_identity.as_deref()?.split('_').next().filter(|holder| !holder.is_empty())?;
    (age.as_secs() <= spec.lease_duration_seconds?.into()).then(|| (holder, short_duration(age)))
}

/// Even with a leader, a MachineRefresh may be outside its `--namespace` or `--watch-filter`.
fn unanswered(session: &Session) -> Option<Finding> {
    let ignored = session.fleet.store.records.all().filter(|record| session.is_unanswered(record));
    let names = listed(ignored.map(|record| format!("{}/{}", record.meta.namespace, record.meta.name)));
    let advice = "Check that one runs whose --namespace and --watch-filter cover it.";
    let problem = format!("No controller has taken up MachineRefresh {names}.");
    (!names.is_empty()).then(|| Fault.because("NotTakenUp", problem).remedy(advice))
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
