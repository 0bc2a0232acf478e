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

use jiff::{SignedDuration, Timestamp};

use super::{NodeToDrain, Task, full_name, how_to_skip_checks, watch_list};
use crate::api::keys::capi::{self, INFRASTRUCTURE};
use crate::api::marks::SetBy;
use crate::api::quantity::show_duration;
use crate::api::reason::{Note, Reason};
use crate::plan::input::{Context, after};
use crate::plan::write::{Drain, MachineMark, NodeMark, WorkloadAction};
use crate::text::listed;
use crate::view::Machine;
use crate::view::workload::{Node, Workload};

/// How long Kubernetes has to remove an attachment itself, once the Node is out of service.
const DETACH_WITHIN: SignedDuration = SignedDuration::from_secs(15);
/// The kinds of infrastructure machine that stay until their host is off, written as in [`Machine::infrastructure_kind`].
/// Add one only after reading how its provider deletes it, and say in `docs/providers.md` what you read.
const WAIT_FOR_THEIR_HOST: &[&str] = &[
    "AWSMachine",
    "AzureMachine",
    "DevMachine",
    "DockerMachine",
    "GCPMachine",
    "Metal3Machine",
    "NutanixMachine",
    "OpenStackMachine",
    "VSphereMachine",
    "VSphereMachine.vmware.infrastructure.cluster.x-k8s.io",
];

/// Whether its VM is to go, and the host is known to be off once the infrastructure machine is gone, or the policy
/// vouches for that.
fn may_fence(ctx: &Context, machine: &Machine) -> bool {
    let kind = machine.infrastructure_kind.as_str();
    let is_vouched_for = || ctx.rules.also_fence.iter().any(|entry| is_name_of(entry, kind));
    (WAIT_FOR_THEIR_HOST.contains(&kind) || is_vouched_for()) && !ctx.is_to_be_kept(machine)
}

/// Reads an entry of `deadNode.alsoFence` as kubectl would: in any case, singular or plural, with or without the group.
fn is_name_of(entry: &str, kind: &str) -> bool {
    let (entry, kind) = (entry.to_lowercase(), kind.to_lowercase());
    let (kind, group) = kind.split_once('.').unwrap_or((&kind, INFRASTRUCTURE));
    let (name, named_group) = entry.split_once('.').unwrap_or((&entry, group));
    named_group == group && matches!(name.strip_prefix(kind), Some("" | "s"))
}

fn is_asked_for(old: &NodeToDrain) -> bool {
    old.node.unreachable_since.is_some() && old.ctx.rules.fence_after.is_some()
}

/// Whether the Node is unreachable, and is fenced if it stays so.
pub fn is_expected(old: &NodeToDrain) -> bool {
    is_asked_for(old) && may_fence(old.ctx, old.machine)
}

/// Why an unreachable Node is not fenced, although `deadNode.action` asks for that.
pub fn refusal(old: &NodeToDrain) -> Option<Note> {
    (is_asked_for(old) && !may_fence(old.ctx, old.machine)).then(|| {
        if old.ctx.is_to_be_kept(old.machine) {
            return Reason::NotFenced.note(format!(
                "Node {} is unreachable, but its VM is kept and may still run. So no pod is forced out, and those of \
                 StatefulSets come back only when it is discarded.",
                old.node.name()
            ));
        }
        Reason::NotFenced.note(format!(
            "Node {} is unreachable, but its host may still run when its {kind} is gone. So it is drained as usual, and \
             no pod is forced out. If you know that the host is off by then, add {kind} to deadNode.alsoFence in {}.",
            old.node.name(),
            old.ctx.policy_name(),
            kind = old.machine.infrastructure_kind,
        ))
    })
}

/// Time for which Cluster API had no contact with the cluster does not count.
fn due_at(old: &NodeToDrain) -> Option<Timestamp> {
    let contact =
        old.ctx.snapshot.cluster.as_ref().map(|cluster| cluster.contact).filter(|contact| contact.is_true())?;
    Some(after(old.node.unreachable_since?.max(contact.since), old.ctx.rules.fence_after?))
}

/// Many unreachable Nodes may be a network split, so they stop a fence whoever has asked.
pub fn is_due(old: &NodeToDrain) -> bool {
    let NodeToDrain { ctx, machine, .. } = old;
    due_at(old).is_some_and(|time| time <= ctx.now) && may_fence(ctx, machine) && ctx.outage(machine).is_none()
}

pub fn alarms(old: &NodeToDrain) -> [Option<Timestamp>; 2] {
    [due_at(old), detach_deadline(old.ctx, old.node)]
}

fn detach_deadline(ctx: &Context, node: &Node) -> Option<Timestamp> {
    Some(ctx.deadline(node.out_of_service()?.time_added?, DETACH_WITHIN))
}

/// Whether our finalizers are on the Machine, and on the Node if that can take one.
pub fn is_prepared(old: &NodeToDrain) -> bool {
    old.machine.is_fenced() && (old.node.is_fenced() || old.node.meta.deleting || old.view.last_error.is_some())
}

pub fn announcement(old: &NodeToDrain) -> Note {
    let budgets: BTreeSet<_> =
        old.pods().flat_map(|pod| old.view.budgets_of(pod)).map(|b| full_name(&b.meta)).collect();
    let past = match listed(budgets) {
        none if none.is_empty() => none,
        names => format!(" That goes past PodDisruptionBudget {names}."),
    };
    Reason::Fenced.note(format!(
        "Node {} has been unreachable for {}, so it is not drained: its pods are forced out once its VM is gone.{past}",
        old.node.name(),
        show_duration(old.ctx.rules.fence_after.unwrap_or_default()),
    ))
}

/// Whether we have yet to learn if its pods can be freed, as just after a restart.
pub fn awaits_first_read(ctx: &Context, machine: &Machine) -> bool {
    machine.is_fenced()
        && machine.is_infrastructure_gone()
        && ctx.workload().is_some()
        && watch_list::of_drain(ctx, machine).is_none()
}

/// What a deletion waits for, once that is us.
pub fn waiting(ctx: &Context, machine: &Machine) -> Option<Note> {
    if !machine.is_fenced() || !machine.is_infrastructure_gone() {
        return None;
    }
    let task = format!("The VM of Machine {} is gone. Freeing its pods and volumes.", machine.name());
    let last_error = watch_list::of_drain(ctx, machine).and_then(|view| view.last_error.as_ref());
    Some(match ctx.workload_error().map(|why| &why.message).or(last_error) {
        Some(trouble) => Reason::FreeingPods.note(format!("{task} {trouble} {}", how_to_skip_checks(machine))),
        None => Reason::FreeingPods.note(task),
    })
}

/// For a Machine that is being deleted. `is_flagged` says whether a refresh is about it.
pub fn task(ctx: &Context, machine: &Machine, is_flagged: bool) -> Task {
    let view = watch_list::of_drain(ctx, machine);
    let is_gone = machine.is_infrastructure_gone();

    if machine.is_fenced() {
        // Whoever takes Cluster API's finalizer off by hand has not shown that the VM is off.
        let is_unprovable = !is_gone && !machine.finalizers.iter().any(|name| name == capi::MACHINE_FINALIZER);
        let is_up_to_us = is_gone || is_unprovable || ctx.settings.releasing;
        // Not before that: the finalizer cannot be put back, and access may return before the VM is gone.
        let is_waived = is_up_to_us
            && machine.skips_checks
            && (ctx.workload_error().is_some() || view.is_some_and(|v| v.last_error.is_some()));
        if !ctx.has_workload_access() || ctx.cluster_is_deleting() || is_waived {
            return Task::Mark(MachineMark::Fence(false));
        }
        if is_up_to_us {
            return view.map_or(Task::NONE, |view| free_pods(ctx, view, machine));
        }
    } else if let Some(old) = NodeToDrain::read(ctx, machine).filter(|old| old.node.is_fenced()) {
        // A write that landed late. The Node would outlast its Machine.
        return Task::Act(vec![WorkloadAction::Node(old.node.clone(), NodeMark::Fence(false))]);
    }
    if machine.skips_drain == SetBy::Us && !is_gone && !may_fence(ctx, machine) {
        return Task::Mark(MachineMark::Drain(Drain::Usual));
    }
    let is_wanted = is_flagged && !is_gone && machine.skips_drain == SetBy::Nobody && !ctx.settings.releasing;
    // A detached Machine can outlast its pool, and then we do not know its policy.
    match is_wanted && ctx.pool.is_some() && NodeToDrain::read(ctx, machine).as_ref().is_some_and(is_due) {
        true => Task::MarkAfterLiveRead(MachineMark::Drain(Drain::Skipped)),
        false => Task::NONE,
    }
}

fn free_pods(ctx: &Context, view: &Workload, machine: &Machine) -> Task {
    let name = machine.node.as_deref().unwrap_or_default();
    let node = view.node(name);
    let is_off = machine.is_infrastructure_gone() && may_fence(ctx, machine);
    // A Node that answers has come back, or is another of the same name.
    if is_off && machine.node.is_some() && node.is_none_or(|node| node.unreachable_since.is_some()) {
        if let Some(node) = node.filter(|node| node.out_of_service().is_none()) {
            return Task::Act(vec![WorkloadAction::Node(node.clone(), NodeMark::OutOfService(ctx.now))]);
        }
        // A pod with a finalizer stays after it is deleted, and the rest must not wait for it.
        let pods: Vec<_> =
            view.pods_on(name).filter(|pod| !pod.forced_out).cloned().map(WorkloadAction::ForceDelete).collect();
        if !pods.is_empty() || !view.focus.attachments {
            return Task::Act(pods);
        }
        let attached: Vec<_> = view.attachments.all().filter(|one| one.node == name && !one.meta.deleting).collect();
        if !attached.is_empty() {
            let is_up_to_us = node.and_then(|node| detach_deadline(ctx, node)).is_none_or(|time| time <= ctx.now);
            return Task::Act(
                attached.into_iter().filter(|_| is_up_to_us).cloned().map(WorkloadAction::DeleteAttachment).collect(),
            );
        }
    }
    match node.filter(|node| node.is_fenced()) {
        Some(node) => Task::Act(vec![WorkloadAction::Node(node.clone(), NodeMark::Fence(false))]),
        None => Task::MarkAfterLiveRead(MachineMark::Fence(false)),
    }
}
