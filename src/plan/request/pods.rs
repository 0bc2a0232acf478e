//! What a record must remember of the pods on its Node, which goes with the Machine.

use jiff::Timestamp;

use crate::api::condition::whole_seconds;
use crate::api::drain::NodeDrain;
use crate::api::ledger::{Ledger, Pods};
use crate::api::marks::SetBy;
use crate::plan::input::Context;
use crate::view::Machine;
use crate::view::workload::Workload;

/// A message names each of them.
const MAX_OUTAGES: usize = 16;

pub fn note(ctx: &Context, machine: &Machine, ledger: &mut Ledger) {
    let read = ctx.workload().zip(machine.node.as_deref()).filter(|(view, node)| view.focus.has_own(node));
    if let Some((view, node)) = read {
        // Only once its turn has come: until then its Node is read, if at all, to be compared with another.
        if ledger.is_open() && !machine.may_be_draining() && view.focus.leaving.contains_key(node) {
            note_protected(ctx, view, node, ledger);
        }
        if let Some(drain) = view.drain_on(node) {
            return note_drain(ctx, view, machine, drain, ledger);
        }
        // Cluster API cordons before it evicts, so this Node has had no pod to move, unless its drain was skipped.
        let is_empty =
            view.node(node).is_some_and(|it| !it.unschedulable) && !view.pods_on(node).any(|it| it.is_workload());
        if machine.is_deleting() && machine.is_marked_as_flagged() && machine.skips_drain == SetBy::Nobody && is_empty {
            ledger.pods.get_or_insert(Pods::Absent);
        }
    }
    if !machine.is_deleting() && !machine.is_marked() && (read.is_some() || !machine.node_marked) {
        // The note goes as soon as the pods are back. If their time has run out, the outage is not over.
        let is_recent = |since: Timestamp| !ctx.is_over(since, ctx.provision_timeout());
        let ended = ledger.outages.values_mut().filter(|outage| outage.since.is_some_and(is_recent));
        ended.for_each(|outage| outage.end(ctx.now));
        // Once Cluster API has drained the Node, nothing shows whether it had any.
        let was_empty = ledger.pods == Some(Pods::Absent);
        let is_empty = read.map_or(was_empty, |(view, node)| !view.pods_on(node).any(|pod| pod.is_workload()));
        ledger.pods = (is_empty && ctx.is_being_replaced(machine) && ctx.drains(machine)).then_some(Pods::Absent);
    }
}

fn note_protected(ctx: &Context, view: &Workload, node: &str, ledger: &mut Ledger) {
    let Some(newest) = view.pods_on(node).filter(|pod| pod.is_protected(ctx.now)).map(|it| it.meta.created).max()
    else {
        return;
    };
    let since = ledger.protected_since.get_or_insert(whole_seconds(ctx.now));
    // The wait begins again, once: the pod that has just landed gets its time too, and later ones are kept off.
    if newest > *since && !ledger.protected_again {
        (*since, ledger.protected_again) = (whole_seconds(ctx.now), true);
    }
}

fn note_drain(ctx: &Context, view: &Workload, machine: &Machine, drain: &NodeDrain, ledger: &mut Ledger) {
    let is_of_this_attempt = ctx.started(machine.name()).is_none_or(|it| it.since < drain.since);
    let is_going = ctx.is_being_replaced(machine) || machine.is_deleting() || machine.is_marked_as_flagged();
    ledger.pods = Some(match drain.emptied_at {
        _ if drain.returned_at.is_some() || !is_going || !is_of_this_attempt => Pods::Returning,
        Some(_) => Pods::Moved,
        None => Pods::Moving,
    });
    let by_workload = view.pods_by_workload();
    for (workload, before) in &drain.workloads {
        let serves = by_workload.get(workload.as_str()).is_some_and(|pods| pods.iter().any(|pod| pod.serves()));
        let is_wanted = view.replicas_of(workload).map_or(before.missed_at.is_none(), |replicas| replicas > 0);
        if serves || !is_wanted {
            ledger.outages.get_mut(workload).into_iter().for_each(|outage| outage.end(ctx.now));
        } else if ledger.outages.len() < MAX_OUTAGES || ledger.outages.contains_key(workload) {
            ledger.outages.entry(workload.clone()).or_default().since.get_or_insert(ctx.now);
        }
    }
}
