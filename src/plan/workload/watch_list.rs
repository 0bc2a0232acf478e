//! What a plan asks to see of the workload cluster, and whether that has been read yet.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::SignedDuration;

use super::next_to_go;
use crate::api::policy::LocalVolumes;
use crate::plan::input::Context;
use crate::plan::request::Refreshes;
use crate::view::Machine;
use crate::view::workload::{Focus, Workload};

/// How many departing Nodes are read. Each costs a watch, and a scale-down may delete hundreds.
const MAX_DEPARTING: usize = 32;
/// How many Nodes are read at a time only to be cordoned or cleaned, since a campaign may ask for a thousand.
const MAX_MARKED: usize = 32;
/// How many Nodes a new one is compared with besides the old one, so that a large pool costs no more than a small one.
const PEERS: usize = 3;
/// A new Node mostly has its DaemonSet pods after this time, so only then do we ask why it has not.
const TO_PLACE_DAEMONS: SignedDuration = SignedDuration::from_secs(5);

/// What is to be watched until the next plan.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WatchList {
    pub focus: Focus,
    /// Whether to read it live now.
    pub live: bool,
}

/// What a decision needs read, besides the Nodes of the work in flight.
#[derive(Debug, Default)]
pub struct Reads {
    /// The queued Machines whose Nodes are checked.
    pub queued: BTreeSet<String>,
    /// Whether a gate waits for a live read of the pool.
    pub pool_live: bool,
    pub workload_live: bool,
    /// Whether a pod has to be tried on every Node.
    pub all_nodes: bool,
    /// Whether it needs the present versions of the Cluster's control plane.
    pub versions: bool,
}

impl WatchList {
    pub fn of(ctx: &Context, refreshes: &Refreshes, reads: &Reads) -> Option<Self> {
        if !ctx.has_workload_access() || ctx.cluster_is_deleting() {
            return None;
        }
        let mut focus = Focus::default();
        let (cordons, mut marked) = (refreshes.cordons(), Vec::new());
        let tainted = next_to_go::machines(ctx, refreshes);
        let has_spares = ctx.machines().any(|machine| ctx.is_spare(machine));
        for machine in ctx.machines() {
            if ctx.is_being_replaced(machine) && !machine.may_be_draining() {
                focus.departing = departing(ctx);
                if has_spares {
                    focus.peers.extend(peers(ctx, machine).iter().filter_map(|peer| peer.node.clone()));
                    focus.all_nodes |= needs_node_zones(ctx, machine);
                    let spare =
                        ctx.spares.assigned_to(machine.name()).filter(|it| it.is_serving() && ctx.is_sick(machine));
                    focus.unplaced_daemons |=
                        spare.is_some_and(|it| ctx.is_over(it.node_ready.since, TO_PLACE_DAEMONS));
                }
                // They stay read, or the gate that has asked would pass and ask in turns.
                focus.all_nodes |= reads.all_nodes || ctx.workload().is_some_and(|view| view.focus.all_nodes);
            }
            let Some(node) = machine.node.clone() else { continue };
            let is_leaving = ctx.is_being_replaced(machine)
                || machine.is_marked_as_flagged()
                || machine.is_fenced()
                || machine.is_deleting() && refreshes.open_for(machine.name()).is_some();
            // A spare may have to go too, and not with data on it.
            let may_be_removed = !machine.is_deleting() && (ctx.is_spare(machine) || machine.is_marked());
            if is_leaving || may_be_removed || reads.queued.contains(machine.name()) {
                let is_going = ctx.is_being_replaced(machine) || ctx.is_unneeded_spare(machine);
                focus.draining.extend((is_going && ctx.drains(machine)).then(|| node.clone()));
                focus.leaving.insert(node, machine.name().to_owned());
                focus.discards_data = ctx.rules.local_volumes == LocalVolumes::Discard;
                focus.attachments |= machine.is_fenced() && machine.is_infrastructure_gone();
            } else if !machine.is_deleting() && machine.node_marked {
                let has_drain = || refreshes.open_for(machine.name()).is_some_and(|it| it.ledger.pods.is_some());
                let has_more = || ctx.target(machine.name()).is_some() || has_drain();
                let is_settled = (machine.node_cordoned && cordons.contains(machine.name()) && !has_more())
                    || (machine.node_tainted && tainted.contains(machine.name()) && !cordons.contains(machine.name()));
                marked.extend((!is_settled).then_some(node));
            }
        }
        // The Node of a replacement stays marked for the whole drain, and must not take another's turn.
        let draining = ctx.machines().filter(|it| it.is_marked_as_flagged()).count();
        focus.others.extend(marked.into_iter().take(MAX_MARKED + draining));
        (focus != Focus::default()).then(|| Self { focus, live: reads.workload_live && !ctx.workload_is_live() })
    }
}

/// The view, once it has this Machine's Node and pods.
pub fn of_node<'a>(ctx: &Context<'a>, machine: &Machine) -> Option<&'a Workload> {
    ctx.workload().filter(|view| machine.node.iter().all(|node| view.focus.has_own(node)))
}

/// The view, once it also has the budgets, volumes and controllers of those pods.
pub fn of_drain<'a>(ctx: &Context<'a>, machine: &Machine) -> Option<&'a Workload> {
    let has_volumes = |view: &Workload| !view.focus.discards_data || ctx.rules.local_volumes == LocalVolumes::Discard;
    ctx.workload()
        .filter(|view| machine.node.iter().all(|node| view.focus.leaving.contains_key(node) && has_volumes(view)))
}

/// The view, once it also has the Nodes that leave along with this one.
pub fn of_departure<'a>(ctx: &Context<'a>, machine: &Machine) -> Option<&'a Workload> {
    of_drain(ctx, machine).filter(|view| machine.node.is_none() || view.focus.departing == departing(ctx))
}

/// The view, once it has all that is needed to judge whether the spare can take over.
pub fn of_replacement<'a>(ctx: &Context<'a>, machine: &Machine, spare: &'a Arc<Machine>) -> Option<&'a Workload> {
    of_departure(ctx, machine).filter(|view| {
        (view.focus.all_nodes || !needs_node_zones(ctx, machine))
            && peers(ctx, machine).into_iter().flat_map(|peer| &peer.node).all(|node| view.focus.peers.contains(node))
            && of_node(ctx, spare).is_some()
    })
}

/// The Machines that a new one is compared with, besides the old one. Those with the newest template come first.
pub fn peers<'a>(ctx: &Context<'a>, old: &Machine) -> Vec<&'a Arc<Machine>> {
    let mut peers: Vec<_> = (ctx.machines())
        .filter(|peer| {
            !peer.is_deleting() && peer.node_ready.is_true() && peer.name() != old.name() && !ctx.is_spare(peer)
        })
        .collect();
    let newest = ctx.newest_set().map(|set| set.meta.name.as_str());
    peers.sort_by_key(|peer| peer.set() != newest);
    peers.truncate(PEERS);
    peers
}

/// The Nodes of any pool that are being replaced or deleted.
fn departing(ctx: &Context) -> BTreeSet<String> {
    ctx.census.leaving.iter().take(MAX_DEPARTING).cloned().collect()
}

/// Not every provider reports the zone on the Machine. Then the Nodes' labels must tell.
fn needs_node_zones(ctx: &Context, machine: &Machine) -> bool {
    machine.zone.is_none() && machine.node.as_ref().and_then(|name| ctx.workload()?.node(name)?.zone()).is_some()
}
