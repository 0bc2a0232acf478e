//! Whether control planes are on and whole, and what holds up one of their Machines.

use jiff::SignedDuration;
use k8s_openapi::api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding};
use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;

use super::{Finding, Warning, access, not_checked, passed};
use crate::api::keys::{self, capi};
use crate::api::pool::{self, PoolKind};
use crate::error::Error;
use crate::plugin::args::Globals;
use crate::plugin::install::{self, SELECTOR};
use crate::plugin::session::{Session, collection};
use crate::runtime::preflight::FOR_CONTROL_PLANES;
use crate::view::{ControlPlane, Kind, Machine, Meta};

const INSTANCE: &str = "app.kubernetes.io/instance";
/// A control plane removes `remediation-in-progress` just after it has made a Machine.
const TO_END_A_REMEDIATION: SignedDuration = SignedDuration::from_mins(1);

pub async fn check(session: &Session, globals: &Globals, deployments: &[Deployment]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for deployment in deployments {
        let title = format!("Deployment {}/{}", deployment.namespace().unwrap_or_default(), deployment.name_any());
        match install::has_control_planes(deployment) {
            Some(true) => {
                findings.push(passed(format!("On: {title} has --control-planes.")));
                findings.push(access::to_control_planes(session, globals, deployment).await);
                let policy = admission_policy(session, deployment).await;
                findings.push(policy.unwrap_or_else(|error| not_checked("list the admission policies", &error)));
            }
            Some(false) => findings.push(passed(format!("Off: {title} has no --control-planes."))),
            None => {}
        }
    }
    findings.extend(of_objects(session));
    findings
}

pub fn of_objects(session: &Session) -> impl Iterator<Item = Finding> {
    let store = &session.fleet.store;
    let machines = store
        .machines
        .all()
        .filter_map(|it| Some(hold(it).or_else(|| refused_hand_back(it))?.about(Kind::Machine, &it.meta)));
    machines.chain(store.control_planes.all().filter_map(|it| blocking_remediation(session, it)))
}

async fn admission_policy(session: &Session, deployment: &Deployment) -> Result<Finding, Error> {
    let path = |plural| collection("admissionregistration.k8s.io/v1", None, plural);
    let instance = deployment.labels().get(INSTANCE).map(|name| format!(",{INSTANCE}={name}")).unwrap_or_default();
    let policies: Vec<ValidatingAdmissionPolicy> =
        session.list_at(&path("validatingadmissionpolicies"), Some(&format!("{SELECTOR}{instance}"))).await?;
    let bindings: Vec<ValidatingAdmissionPolicyBinding> =
        session.list_at(&path("validatingadmissionpolicybindings"), None).await?;

    let specs = bindings.into_iter().filter_map(|binding| binding.spec);
    let denying = specs.filter(|spec| spec.validation_actions.iter().flatten().any(|action| action == "Deny"));
    let bound =
        denying.filter_map(|spec| spec.policy_name).find(|name| policies.iter().any(|it| it.name_any() == *name));
    let missing = Warning.because(
        "AdmissionPolicyMissing",
        "Our ValidatingAdmissionPolicy, or its binding that denies, is missing. A control plane can then delete a held \
         Machine: its drain still waits, but a cancel can come too late.",
    );
    Ok(bound.map_or(missing.remedy(FOR_CONTROL_PLANES), |name| {
        passed(format!("ValidatingAdmissionPolicy {name} denies the deletion of a held Machine."))
    }))
}

fn hold(machine: &Machine) -> Option<Finding> {
    let Meta { namespace, name, .. } = &machine.meta;
    let follow = format!("kubectl refresh status {name} -n {namespace}");
    machine.is_held.then(|| match machine.is_deleting() {
        false => passed(format!("Machine {namespace}/{name} is held until its spare is ready or gone: {follow}")),
        true => {
            let problem = format!(
                "Machine {namespace}/{name} was deleted while it was held, so it cannot be kept. Its drain waits for \
                 its spare: {follow}."
            );
            let (held, hook) = (keys::HELD, keys::PRE_DRAIN_HOOK);
            let remedy = format!("To have it drained now, remove its annotations {held} and {hook}.");
            Warning.because("DeletedWhileHeld", problem).remedy(remedy)
        }
    })
}

fn refused_hand_back(machine: &Machine) -> Option<Finding> {
    let is_waiting = machine.is_handed_back && !machine.is_deleting();
    let answer = &machine.owner_remediation.as_ref().filter(|it| is_waiting && it.is_refused)?.answer;
    let Meta { namespace, name, .. } = &machine.meta;
    let owner = machine.pool().map_or("its control plane".to_owned(), pool::title);
    let problem =
        format!("Machine {namespace}/{name} is handed back to {owner}, which refuses to remediate it. {answer}");
    Some(Warning.because("HandBackRefused", problem).remedy("Mend the Machine, or those that etcd needs."))
}

/// The annotation goes when the control plane makes a Machine. With all its replicas and no rollout, it makes none.
fn blocking_remediation(session: &Session, control_plane: &ControlPlane) -> Option<Finding> {
    let last = control_plane.remediating.as_ref()?;
    let Meta { namespace, name, .. } = &control_plane.meta;
    let key = PoolKind::KubeadmControlPlane.key(name);
    let machines = Vec::from_iter(session.fleet.store.machines.children(namespace, &key));
    let is_settled = machines.len() >= control_plane.replicas as usize
        && !machines.iter().any(|machine| machine.is_deleting() || machine.outdated);
    let is_old = session.now().duration_since(last.timestamp) > TO_END_A_REMEDIATION;
    let problem = format!(
        "KubeadmControlPlane {namespace}/{name} has all its Machines, but still notes its remediation of {}, so it \
         remediates no other.",
        last.machine
    );
    let remedy =
        format!("To end that: kubectl annotate kubeadmcontrolplane {name} -n {namespace} {}-", capi::REMEDIATING);
    let finding = Warning.because("RemediationLeftOver", problem).about(Kind::ControlPlane, &control_plane.meta);
    (is_settled && is_old).then(|| finding.remedy(remedy))
}
