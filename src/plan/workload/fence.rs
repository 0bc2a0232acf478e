//! Dead Nodes. A pod may start elsewhere only once its VM is known to be off.
//!
//! ```text
//! finalizers on Machine and Node ─▶ delete the Machine, and skip its drain as soon as that is due
//!     ─▶ the infrastructure is gone ─▶ taint, force out the pods, free the volumes ─▶ let go
//! ```
//!
//! Cluster API deletes the Node and the Machine in the very pass in which it finds the infrastructure
//! gone. The Machine's finalizer keeps that proof for us, over a crash too. The Node's keeps a place
//! for the out-of-service taint, without which Kubernetes waits six minutes to detach a volume.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::SignedDuration;

use super::chores::{Chore, MachineMark, NodeMark};
use super::site::{Site, way_past};
use super::{full_name, sight};
use crate::api::keys::capi;
use crate::api::marks::SetBy;
use crate::api::quantity::show_duration;
use crate::api::reason::{Note, Reason};
use crate::plan::Drain;
use crate::plan::queue::brakes;
use crate::plan::scene::Scene;
use crate::text::listed;
use crate::view::Machine;
use crate::view::workload::Workload;

/// The stages of a deletion that Cluster API reaches only when the infrastructure object is not found.
const PAST_INFRASTRUCTURE: &[&str] = &["WaitingForBootstrapDeletion", "DeletingNode", "DeletionCompleted"];
/// How long Kubernetes has to remove an attachment itself, once the Node is out of service.
const DETACH_WITHIN: SignedDuration = SignedDuration::from_secs(15);
/// The kinds of infrastructure machine that can be gone while the host still runs: see `docs/providers.md`.
const OUTLIVED_BY_HOST: &[&str] = &["KubevirtMachine", "RemoteMachine"];

/// Whether the host is known to be off once the infrastructure machine is gone, or the policy vouches for that.
fn may_fence(scene: &Scene, machine: &Machine) -> bool {
    let kind = machine.infrastructure_kind.as_str();
    !OUTLIVED_BY_HOST.contains(&kind) || scene.rules.also_fence.iter().any(|listed| listed.eq_ignore_ascii_case(kind))
}

fn is_asked_for(site: &Site) -> bool {
    site.node.unreachable_since.is_some() && site.scene.rules.fence_after.is_some()
}

/// Whether the Node is unreachable, and is fenced if it stays so.
pub fn is_in_prospect(site: &Site) -> bool {
    is_asked_for(site) && may_fence(site.scene, site.machine)
}

/// Why an unreachable Node is not fenced, although `deadNode.action` asks for that.
pub fn refusal(site: &Site) -> Option<Note> {
    (is_asked_for(site) && !may_fence(site.scene, site.machine)).then(|| {
        Reason::NotFenced.note(format!(
            "Node {} is unreachable, but a {kind} can be gone while its host still runs. So it is drained as usual, and \
             no pod is forced out. If something else makes sure that the host is off, add {kind} to deadNode.alsoFence \
             in {}.",
            site.node.name(),
            site.scene.policy_name(),
            kind = site.machine.infrastructure_kind,
        ))
    })
}

/// Many dead Nodes stop a fence whoever asked, and time out of contact does not count.
pub fn is_due(site: &Site) -> bool {
    let Site { scene, node, machine, .. } = site;
    let contact = scene.seen.cluster.as_ref().map(|cluster| cluster.contact).filter(|contact| contact.is_true());
    let (Some(after), Some(since), Some(contact)) = (scene.rules.fence_after, node.unreachable_since, contact) else {
        return false;
    };
    may_fence(scene, machine)
        && brakes::outage(scene, machine).is_none()
        && scene.has_passed(after, since.max(contact.since))
}

pub fn is_prepared(site: &Site) -> bool {
    site.machine.is_fenced() && (site.node.is_fenced() || site.node.meta.deleting || site.view.setback.is_some())
}

pub fn announcement(site: &Site) -> Note {
    let budgets: BTreeSet<_> =
        site.tenants().flat_map(|pod| site.view.budgets_of(pod)).map(|b| full_name(&b.meta)).collect();
    let past = match listed(budgets) {
        none if none.is_empty() => none,
        names => format!(" That goes past PodDisruptionBudget {names}."),
    };
    Reason::Fenced.note(format!(
        "Node {} has been unreachable for {}, so it is not drained: its pods are forced out once its VM is gone.{past}",
        site.node.name(),
        show_duration(site.scene.rules.fence_after.unwrap_or_default()),
    ))
}

fn is_infrastructure_gone(machine: &Machine) -> bool {
    !machine.is_alive() && machine.deletion_stage.as_deref().is_some_and(|stage| PAST_INFRASTRUCTURE.contains(&stage))
}

/// What a deletion waits for, once that is us.
pub fn waiting(scene: &Scene, machine: &Machine) -> Option<Note> {
    if !machine.is_fenced() || !is_infrastructure_gone(machine) {
        return None;
    }
    let task = format!("The VM of Machine {} is gone. Freeing its pods and volumes.", machine.name());
    let setback = sight::of_drain(scene, machine).and_then(|view| view.setback.as_ref());
    Some(match sight::lost(scene).map(|why| &why.message).or(setback) {
        Some(trouble) => Reason::FreeingPods.note(format!("{task} {trouble} {}", way_past(machine))),
        None => Reason::FreeingPods.note(task),
    })
}

/// For a Machine that is being deleted. `is_flagged` says whether a refresh is about it.
pub fn chores(scene: &Scene, machine: &Arc<Machine>, is_flagged: bool) -> Vec<Chore> {
    let mark = |mark| vec![Chore::Machine(machine.clone(), mark)];
    let view = (is_flagged || machine.is_fenced()).then(|| sight::of_drain(scene, machine)).flatten();
    let site = view.and_then(|view| Site::of(scene, view, machine));
    let is_gone = is_infrastructure_gone(machine);

    if machine.is_fenced() {
        // Whoever takes Cluster API's finalizer off by hand has not shown that the VM is off.
        let is_unprovable = !is_gone && !machine.finalizers.iter().any(|name| name == capi::MACHINE_FINALIZER);
        let is_up_to_us = is_gone || is_unprovable || scene.settings.releasing;
        // No sooner: the finalizer cannot be put back, and access may return before the VM is gone.
        let is_waived = is_up_to_us
            && machine.skips_checks
            && (sight::lost(scene).is_some() || view.is_some_and(|v| v.setback.is_some()));
        let is_cluster_doomed = scene.seen.cluster.as_ref().is_none_or(|cluster| cluster.meta.deleting);
        if sight::is_off(scene) || is_cluster_doomed || is_waived {
            return mark(MachineMark::Fence(false));
        }
        if is_up_to_us {
            return view.map_or_else(Vec::new, |view| wind_up(scene, view, machine));
        }
    }
    if machine.skips_drain == SetBy::Us && !is_gone && !may_fence(scene, machine) {
        return mark(MachineMark::Drain(Drain::Usual));
    }
    let is_wanted = is_flagged && !is_gone && machine.skips_drain == SetBy::Nobody && !scene.settings.releasing;
    match is_wanted && site.as_ref().is_some_and(is_due) && sight::is_live(scene) {
        true => mark(MachineMark::Drain(Drain::Skipped)),
        false => Vec::new(),
    }
}

fn wind_up(scene: &Scene, view: &Workload, machine: &Arc<Machine>) -> Vec<Chore> {
    let name = machine.node.as_deref().unwrap_or_default();
    let node = view.node(name);
    let is_off = is_infrastructure_gone(machine) && may_fence(scene, machine);
    // A Node that answers has come back, or is another of the same name.
    if is_off && node.is_none_or(|node| node.unreachable_since.is_some()) {
        if let Some(node) = node.filter(|node| node.out_of_service().is_none()) {
            return vec![Chore::Node(node.clone(), NodeMark::OutOfService(scene.now))];
        }
        // A pod with a finalizer stays after it is forced out, and the rest must not wait for it.
        let pods: Vec<_> = view.pods_on(name).filter(|pod| !pod.forced_out).cloned().map(Chore::ForceOut).collect();
        if !pods.is_empty() {
            return pods;
        }
        let Some(view) = sight::of_attachments(scene) else { return Vec::new() };
        let attached: Vec<_> = view.attachments.all().filter(|one| one.node == name && !one.meta.deleting).collect();
        if !attached.is_empty() {
            let tainted_at = node.and_then(|node| node.out_of_service()?.time_added);
            let is_up_to_us = tainted_at.is_none_or(|time| scene.is_over(DETACH_WITHIN, time));
            return attached.into_iter().filter(|_| is_up_to_us).cloned().map(Chore::Free).collect();
        }
    }
    match node.filter(|node| node.is_fenced()) {
        Some(node) => vec![Chore::Node(node.clone(), NodeMark::Fence(false))],
        None if sight::is_live(scene) => vec![Chore::Machine(machine.clone(), MachineMark::Fence(false))],
        None => Vec::new(),
    }
}
