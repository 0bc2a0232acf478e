//! Our marks in a workload cluster: each is made while it is wanted, and undone when it is not.
//!
//! A Machine is marked before its Node or any pod on it, and unmarked after a live read finds them
//! clean. So the management cluster alone says where to look, with no record and after any crash.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{NodeToDrain, Task, fence, sole_replicas, watch_list};
use crate::api::ledger::Ledger;
use crate::api::marks::{Retirement, SetBy};
use crate::plan::input::Context;
use crate::plan::request::Refreshes;
use crate::plan::write::{MachineMark, NodeMark, Report, WorkloadAction};
use crate::view::Machine;
use crate::view::workload::{Pod, Workload};

#[derive(Default)]
pub struct Due {
    /// Marks on Machines.
    pub marks: Vec<Report>,
    pub actions: Vec<WorkloadAction>,
    /// Of the workload cluster.
    pub wants_live_read: bool,
    pub wants_pool_read: bool,
}

/// What the Node of a Machine that is not being deleted should have now.
#[derive(Default, PartialEq)]
struct Wanted<'a> {
    /// Whether cluster-autoscaler must leave it alone.
    shield: bool,
    /// Whether it has an attempt in flight, so that what was begun stays.
    leaving: bool,
    /// Whether it is to take no new pod.
    cordon: bool,
    /// Set while the drain waits for new pods.
    moving: Option<&'a Ledger>,
}

pub fn due(ctx: &Context, refreshes: &Refreshes, is_moving_pods: impl Fn(&str) -> bool) -> Due {
    let replacements: BTreeSet<&str> = (ctx.machines())
        .filter_map(|machine| match &machine.retirement {
            Some(Retirement::ReplacedBy(name)) => Some(name.as_str()),
            _ => None,
        })
        .collect();
    let (mut due, cordons) = (Due::default(), refreshes.cordons());
    for machine in ctx.machines().filter(|_| !ctx.cluster_is_paused()) {
        let ledger = || refreshes.open_for(machine.name()).map(|refresh| &refresh.ledger);
        let task = match !machine.may_be_draining() {
            // What is on its Node goes with the Node.
            false if machine.node_marked && ctx.settings.releasing => Task::Mark(MachineMark::NodeMarked(false)),
            false => fence::task(ctx, machine, ledger().is_some()),
            true if ctx.settings.releasing || !ctx.has_workload_access() => task(ctx, machine, &Wanted::default()),
            true => {
                let shield = ctx.is_spare(machine) && !machine.is_marked() || replacements.contains(machine.name());
                let moving = is_moving_pods(machine.name()).then(ledger).flatten();
                let leaving = ctx.is_being_replaced(machine);
                let cordon = cordons.contains(machine.name()) || (leaving && stays_undrained(ctx, machine));
                task(ctx, machine, &Wanted { shield, leaving, cordon, moving })
            }
        };
        match task {
            Task::Act(actions) if !actions.is_empty() && !ctx.is_live && may_be_anothers(ctx, machine) => {
                due.wants_pool_read = true;
            }
            Task::Act(actions) => due.actions.extend(actions),
            Task::MarkAfterLiveRead(_) if machine.node.is_some() && !ctx.workload_is_live() => {
                due.wants_live_read = true
            }
            Task::Mark(mark) | Task::MarkAfterLiveRead(mark) => {
                due.marks.push(Report::MarkMachine { machine: machine.clone(), mark });
            }
        }
    }
    due
}

/// Cluster API cordons only a Node that it drains, so a kept one would go on taking new pods.
pub fn stays_undrained(ctx: &Context, machine: &Machine) -> bool {
    ctx.is_to_be_kept(machine) && machine.skips_drain == SetBy::Others
}

/// Names of Nodes are reused. One that is newer than our cache's word on it may belong to a Machine that is not marked.
fn may_be_anothers(ctx: &Context, machine: &Machine) -> bool {
    let node = machine.node.as_ref().and_then(|name| ctx.workload()?.node(name));
    node.is_some_and(|node| node.meta.created > machine.node_ready.since)
}

fn task(ctx: &Context, machine: &Machine, wanted: &Wanted) -> Task {
    if *wanted == Wanted::default() && !machine.node_marked && !machine.is_fenced() {
        return Task::NONE;
    }
    if !ctx.has_workload_access() {
        // The note that there is something to undo stays, for a controller that can undo it.
        return match machine.is_fenced() {
            true => Task::Mark(MachineMark::Fence(false)),
            false if ctx.settings.releasing => Task::Mark(MachineMark::NodeMarked(false)),
            false => Task::NONE,
        };
    }
    let needs_mark = wanted.shield || wanted.cordon || wanted.moving.is_some();
    // The note of a cordon goes before the cordon, or a new request for one would seem to be met.
    if (needs_mark && !machine.node_marked && machine.node.is_some()) || (machine.node_cordoned && !wanted.cordon) {
        return Task::Mark(MachineMark::NodeMarked(true));
    }
    // A marked Machine has had a Node. If it names none, a move has lost its status, and Cluster API will restore that.
    if machine.node.is_none() && !ctx.settings.releasing {
        return Task::NONE;
    }
    let view = if wanted.leaving { watch_list::of_drain(ctx, machine) } else { watch_list::of_node(ctx, machine) };
    let Some(view) = view else { return Task::NONE };
    let old = NodeToDrain::of(ctx, view, machine);
    let to_fence = wanted.leaving && old.as_ref().is_some_and(fence::is_expected);
    if to_fence && !machine.is_fenced() {
        return Task::Mark(MachineMark::Fence(true));
    }

    let mut actions = old.map(|old| on_node(&old, wanted, to_fence)).unwrap_or_default();
    if !wanted.leaving {
        actions.extend(undo_detached(view, machine));
    }
    if actions.is_empty() && machine.is_fenced() && !to_fence {
        Task::MarkAfterLiveRead(MachineMark::Fence(false))
    } else if actions.is_empty() && machine.node_marked && *wanted == Wanted::default() {
        Task::MarkAfterLiveRead(MachineMark::NodeMarked(false))
    } else if actions.is_empty() && wanted.cordon && !machine.node_cordoned && machine.node.is_some() {
        Task::MarkAfterLiveRead(MachineMark::NodeCordoned)
    } else {
        Task::Act(actions)
    }
}

/// One write to the Node at a time, and pods only once the cordon is there.
fn on_node(old: &NodeToDrain, wanted: &Wanted, to_fence: bool) -> Vec<WorkloadAction> {
    let node = old.node;
    let mark = match (node.moving_since, wanted.moving) {
        _ if wanted.shield && !node.has_scale_down_mark => NodeMark::Shield(true),
        _ if !wanted.shield && node.shielded => NodeMark::Shield(false),
        _ if to_fence != node.is_fenced() && !(to_fence && node.meta.deleting) => NodeMark::Fence(to_fence),
        _ if node.cordoned && node.cordoned_by_others => NodeMark::ForgetCordon,
        (Some(_), _) if !wanted.leaving => NodeMark::StopMoving { keeps_cordon: wanted.cordon },
        // Once only: whoever uncordons it means that.
        _ if wanted.cordon && !old.machine.node_cordoned && !node.cordoned && !node.unschedulable => {
            NodeMark::Cordon(true)
        }
        (None, None) if node.cordoned && !wanted.cordon => NodeMark::Cordon(false),
        (None, Some(_)) => NodeMark::StartMoving(old.ctx.now),
        (Some(_), Some(ledger)) => {
            return sole_replicas::all(old).iter().flat_map(|sole| sole.actions(old, ledger)).collect();
        }
        _ => return Vec::new(),
    };
    vec![WorkloadAction::Node(node.clone(), mark)]
}

fn undo_detached(view: &Workload, machine: &Machine) -> Vec<WorkloadAction> {
    let pods = machine.node.iter().flat_map(|node| view.pods_on(node));
    let undo = |pod: &Arc<Pod>| match view.deployment_of(pod) {
        Some(_) => WorkloadAction::Reattach(pod.clone()),
        None => WorkloadAction::DeleteDetached(pod.clone()),
    };
    pods.filter(|pod| pod.is_detached() && !pod.meta.deleting).map(undo).collect()
}
