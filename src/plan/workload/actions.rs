//! Our marks in a workload cluster: each is made while it is wanted, and undone when it is not.
//!
//! A Machine is marked before its Node or any pod on it, and unmarked after a live read finds them
//! clean. So the management cluster alone says where to look, with no record and after any crash.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::drain::{self, Drain, Next};
use super::{NodeToDrain, Task, Work, announce, fence, next_to_go, sole_replicas, watch_list};
use crate::api::drain::NodeDrain;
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
struct Wanted {
    /// Whether cluster-autoscaler must leave it alone.
    shield: bool,
    /// Whether it has an attempt in flight, so that what was begun stays.
    leaving: bool,
    /// Whether it is to take no new pod.
    cordon: bool,
    taint: bool,
    /// Whether it is a spare that is to go, so that its drain stays.
    is_unneeded: bool,
    /// Whether it is leaving and has been read, so that its conditions can say so.
    announces: bool,
    /// What a gate waits for, and when the refresh was asked for.
    work: Option<(Work, Timestamp)>,
}

pub fn due(ctx: &Context, refreshes: &Refreshes, work: &BTreeMap<String, Work>) -> Due {
    let replacements: BTreeSet<&str> = (ctx.machines())
        .filter_map(|machine| match &machine.retirement {
            Some(Retirement::ReplacedBy(name)) => Some(name.as_str()),
            _ => None,
        })
        .collect();
    let (mut due, cordons) = (Due::default(), refreshes.cordons());
    let (tainted, mut tried) = (next_to_go::machines(ctx, refreshes), BTreeSet::new());
    for machine in ctx.machines().filter(|_| !ctx.cluster_is_paused()) {
        let ledger = || refreshes.open_for(machine.name()).map(|refresh| &refresh.ledger);
        let task = match !machine.may_be_draining() {
            // What is on its Node goes with the Node.
            false if machine.node_marked && ctx.settings.releasing => Task::Mark(MachineMark::NodeMarked(false)),
            false => fence::task(ctx, machine, ledger().is_some()),
            true if !ctx.has_workload_access() => task(ctx, machine, &Wanted::default(), &mut tried),
            true => {
                let (name, leaving) = (machine.name(), ctx.is_being_replaced(machine));
                let work = work.get(name).map(|work| (*work, ledger().map_or(machine.meta.created, |it| it.requested)));
                let is_unneeded = machine.node_marked && ctx.is_unneeded_spare(machine);
                let mut wanted = Wanted { work, is_unneeded, ..Wanted::default() };
                if !ctx.settings.releasing {
                    let has_spare = || ctx.spares.assigned_to(name).is_some_and(|spare| spare.is_serving());
                    let keeps_pods_off =
                        || refreshes.open_for(name).is_some_and(|it| it.keeps_pods_off(ctx)) && has_spare();
                    wanted.shield = ctx.is_spare(machine) && !machine.is_marked() || replacements.contains(name);
                    wanted.leaving = leaving;
                    wanted.cordon =
                        cordons.contains(name) || (leaving && (stays_undrained(ctx, machine) || keeps_pods_off()));
                    wanted.taint = tainted.contains(name);
                    wanted.announces = leaving && NodeToDrain::read(ctx, machine).is_some();
                }
                task(ctx, machine, &wanted, &mut tried)
            }
        };
        match with_conditions(ctx, machine, task) {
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

/// The conditions wait for any other write to the Node, and go before the Node is no longer watched.
fn with_conditions(ctx: &Context, machine: &Machine, task: Task) -> Task {
    let is_on_node =
        |action: &WorkloadAction| matches!(action, WorkloadAction::Node(..) | WorkloadAction::NoteDrain(..));
    let ends_watch = |mark| {
        let is_last =
            matches!(mark, MachineMark::NodeMarked(false) | MachineMark::NodeTainted | MachineMark::NodeCordoned);
        is_last && (ctx.settings.releasing || !ctx.is_being_replaced(machine)) && !machine.is_deleting()
    };
    match (task, announce::change(ctx, machine)) {
        (Task::Act(mut actions), Some(change)) if !actions.iter().any(is_on_node) => {
            actions.push(change);
            Task::Act(actions)
        }
        (Task::Mark(mark) | Task::MarkAfterLiveRead(mark), Some(change)) if ends_watch(mark) => Task::Act(vec![change]),
        (task, _) => task,
    }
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

/// `tried` is for [`Drain::evictions`].
fn task(ctx: &Context, machine: &Machine, wanted: &Wanted, tried: &mut BTreeSet<String>) -> Task {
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
    let needs_mark = wanted.shield || wanted.cordon || wanted.taint || wanted.announces || wanted.work.is_some();
    let only_taint = *wanted == Wanted { taint: true, ..Wanted::default() };
    // These notes end the watch of the Node, so each goes before anything else changes there.
    let is_note_outdated = (machine.node_cordoned && !wanted.cordon) || (machine.node_tainted && !only_taint);
    if (needs_mark && !machine.node_marked && machine.node.is_some()) || is_note_outdated {
        return Task::Mark(MachineMark::NodeMarked(true));
    }
    // A marked Machine has had a Node. If it names none, a move has lost its status, and Cluster API will restore that.
    if machine.node.is_none() && !(ctx.settings.releasing && ctx.dead_at(machine).is_some_and(|time| time <= ctx.now)) {
        return Task::NONE;
    }
    let is_going = wanted.leaving || wanted.is_unneeded;
    let view = if is_going { watch_list::of_drain(ctx, machine) } else { watch_list::of_node(ctx, machine) };
    let Some(view) = view else { return Task::NONE };
    let old = NodeToDrain::of(ctx, view, machine);
    // A Machine that is being deleted takes no new finalizer.
    let can_fence = machine.is_fenced() || !machine.is_deleting();
    let to_fence = wanted.leaving && can_fence && old.as_ref().is_some_and(fence::is_expected);
    if to_fence && !machine.is_fenced() {
        return Task::Mark(MachineMark::Fence(true));
    }

    // A drain that is not under way is taken back, also if the next attempt has begun.
    let stays = is_going && old.as_ref().is_none_or(|old| old.node.drain.is_none() || old.drain().is_some());
    let mut actions = old.as_ref().map(|old| on_node(old, wanted, stays, to_fence, tried)).unwrap_or_default();
    if !stays {
        actions.extend(undo_on_pods(view, machine));
    }
    let is_returning = old.is_some_and(|old| old.node.drain.is_some()) && !stays;
    if is_returning {
        Task::Act(actions)
    } else if actions.is_empty() && machine.is_fenced() && !to_fence {
        Task::MarkAfterLiveRead(MachineMark::Fence(false))
    } else if actions.is_empty() && machine.node_marked && *wanted == Wanted::default() {
        Task::MarkAfterLiveRead(MachineMark::NodeMarked(false))
    } else if actions.is_empty() && wanted.cordon && !machine.node_cordoned && machine.node.is_some() {
        Task::MarkAfterLiveRead(MachineMark::NodeCordoned)
    } else if actions.is_empty() && only_taint && !machine.node_tainted {
        Task::MarkAfterLiveRead(MachineMark::NodeTainted)
    } else {
        Task::Act(actions)
    }
}

/// One write to the Node at a time, and pods only once the cordon is there.
fn on_node(
    old: &NodeToDrain,
    wanted: &Wanted,
    stays: bool,
    to_fence: bool,
    tried: &mut BTreeSet<String>,
) -> Vec<WorkloadAction> {
    let node = old.node;
    // The autoscaler would remove the empty Node in the middle of its soak.
    let shield = wanted.shield || (stays && node.drain.is_some() && drain::soak(old).is_positive());
    let mark = match (node.moving_since, wanted.work) {
        _ if shield && !node.has_scale_down_mark => NodeMark::Shield(true),
        _ if !shield && node.shielded => NodeMark::Shield(false),
        _ if to_fence != node.is_fenced() && !(to_fence && node.meta.deleting) => NodeMark::Fence(to_fence),
        _ if node.cordoned && node.cordoned_by_others => NodeMark::ForgetCordon,
        (Some(_), _) if !stays => NodeMark::StopMoving { keeps_cordon: wanted.cordon },
        // Once only: whoever uncordons it means that.
        _ if wanted.cordon && !old.machine.node_cordoned && !node.cordoned && !node.unschedulable => {
            NodeMark::Cordon(true)
        }
        (None, None) if node.cordoned && !wanted.cordon => NodeMark::Cordon(false),
        (_, Some((Work::Drain, _))) if stays || node.moving_since.is_none() => return go_forward(old, tried),
        (_, Some((Work::GiveUp, _))) => {
            return note(old, node.drain.clone().map(|it| NodeDrain { failed: true, ..it }));
        }
        _ if !wanted.taint && !stays && node.is_next_to_go() => NodeMark::NextToGo(false),
        _ if !stays && node.drain.is_some() => return go_back(old),
        (None, Some(_)) => NodeMark::StartMoving(old.ctx.now),
        (Some(_), Some((_, requested))) => return start_second_copies(old, requested),
        _ if wanted.taint && !node.is_next_to_go() && !node.unschedulable => NodeMark::NextToGo(true),
        _ => return Vec::new(),
    };
    vec![WorkloadAction::Node(node.clone(), mark)]
}

fn note(old: &NodeToDrain, drain: Option<NodeDrain>) -> Vec<WorkloadAction> {
    vec![WorkloadAction::NoteDrain(old.node.clone(), drain)]
}

fn go_forward(old: &NodeToDrain, tried: &mut BTreeSet<String>) -> Vec<WorkloadAction> {
    let Some(drain) = Drain::under_way(old) else { return note(old, Some(drain::first_note(old))) };
    match drain.next() {
        Next::Note(revised) => note(old, Some(revised)),
        Next::Evict => drain.evictions(tried),
        Next::Skip(pods) => pods.into_iter().map(|pod| WorkloadAction::SkipInDrain(pod.clone(), true)).collect(),
        Next::AwaitPods | Next::Soak | Next::Done => Vec::new(),
    }
}

/// Only a workload that the note counts can come to harm, so one that has arrived since is counted first.
fn start_second_copies(old: &NodeToDrain, requested: Timestamp) -> Vec<WorkloadAction> {
    match Drain::under_way(old).and_then(|drain| drain.with_newcomers()) {
        Some(revised) => note(old, Some(revised)),
        None => sole_replicas::all(old).iter().flat_map(|sole| sole.actions(old, requested)).collect(),
    }
}

/// The Node takes pods again. The note of a spare whose pods did not run elsewhere stays, and keeps that spare.
fn go_back(old @ NodeToDrain { ctx, machine, .. }: &NodeToDrain) -> Vec<WorkloadAction> {
    let Some(drain) = Drain::on(old) else { return Vec::new() };
    let (is_over, keeps_spare) = (
        drain.has_returned() || ctx.settings.releasing,
        drain.note.failed && (machine.is_set_aside() || ctx.is_unneeded_spare(machine)),
    );
    match drain.note.returned_at {
        _ if is_over && !keeps_spare => note(old, None),
        None => note(old, Some(NodeDrain { returned_at: Some(ctx.now), excluded: false, ..drain.note.clone() })),
        Some(_) if is_over => Vec::new(),
        Some(_) => drain.returns(),
    }
}

fn undo_on_pods(view: &Workload, machine: &Machine) -> Vec<WorkloadAction> {
    let pods = machine.node.iter().flat_map(|node| view.pods_on(node));
    let undo = |pod: &Arc<Pod>| match view.deployment_of(pod) {
        _ if pod.is_skipped_by_us => WorkloadAction::SkipInDrain(pod.clone(), false),
        Some(_) => WorkloadAction::Reattach(pod.clone()),
        None => WorkloadAction::DeleteDetached(pod.clone()),
    };
    pods.filter(|pod| (pod.is_detached() || pod.is_skipped_by_us) && !pod.meta.deleting).map(undo).collect()
}
