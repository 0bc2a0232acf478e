//! A spare may have served for as long as its attempt, so it is no more exempt from the checks of data and protected
//! pods than a flagged Machine. Nor is a Machine that a remediator has given up on, and has had deleted.

use super::{Need, Verdict, local_volumes, protected_pods};
use crate::api::keys;
use crate::api::reason::{Note, Reason};
use crate::plan::input::Context;
use crate::plan::workload::{NodeToDrain, watch_list};
use crate::view::{Machine, NodeLoss};

/// By what has been read so far.
pub fn as_watched(ctx: &Context, spare: &Machine) -> Verdict {
    let wait = |until, why: Note| {
        let (name, key) = (spare.name(), keys::SKIP_CHECKS);
        let fact = match spare.is_deleting() {
            true => format!("Machine {name} is deleted, but is not drained for now."),
            false => format!("The new Machine {name} is not needed, but stays for now."),
        };
        let message =
            format!("{fact} {} To have it deleted regardless: kubectl annotate machine {name} {key}=true", why.message);
        Verdict::wait_until(until, why.reason.note(message))
    };
    if !is_checked(ctx, spare) {
        return Verdict::Pass;
    }
    if may_have_joined_unseen(ctx, spare) && !spare.paused {
        return Verdict::Unknown(Need::NodeName);
    }
    if let Some(why) = ctx.workload_error() {
        return wait(None, why.clone());
    }
    if spare.node.is_none() {
        return wait(None, Reason::PreparingDrain.note("Cluster API has yet to find its Node again."));
    }
    let Some(view) = watch_list::of_drain(ctx, spare) else { return Verdict::Unknown(Need::FirstRead) };
    let Some(node) = NodeToDrain::of(ctx, view, spare) else { return Verdict::Pass };
    if let Some(why) = local_volumes::at_risk(&node).into_iter().next() {
        return wait(None, why);
    }
    if node.node.drain.as_ref().is_some_and(|drain| drain.failed) && !ctx.is_sick(spare) {
        return wait(None, Reason::PodsNotReady.note("The pods that we moved off it did not run elsewhere."));
    }
    // No such pod can have been there for longer than the Machine.
    let protected = protected_pods::objection(&node, spare.meta.created).filter(|_| !ctx.is_sick(spare));
    protected.map_or(Verdict::Pass, |(until, why)| wait(Some(until), why))
}

/// Either answer costs a VM, so it needs a live read.
pub fn check(ctx: &Context, spare: &Machine) -> Verdict {
    let verdict = as_watched(ctx, spare);
    let has_read = is_checked(ctx, spare) && spare.node.is_some() && watch_list::of_drain(ctx, spare).is_some();
    let is_final = matches!(verdict, Verdict::Pass) || (spare.set().is_some() && !spare.is_deleting());
    if has_read && is_final && !ctx.workload_is_live() { Verdict::Unknown(Need::LiveRead) } else { verdict }
}

/// A move leaves the status behind. Then only our marks, or in time Cluster API, show that it has a Node.
fn is_checked(ctx: &Context, spare: &Machine) -> bool {
    let is_marked = spare.node_marked || spare.is_set_aside();
    let has_node = (spare.node.is_some() || is_marked || may_have_joined_unseen(ctx, spare))
        && spare.node_loss != Some(NodeLoss::Deleted);
    has_node && ctx.has_workload_access() && !spare.skips_checks && !ctx.cluster_is_deleting()
}

/// Only after a move. Otherwise the bootstrap taint `uninitialized` keeps pods off a Node that Cluster API has not seen.
fn may_have_joined_unseen(ctx: &Context, spare: &Machine) -> bool {
    ctx.may_find_its_node(spare) && ctx.was_moved()
}
