//! Whether a new Node that is Ready can also run the old Node's pods.
//!
//! It must be as good as the pool's other Nodes, and no better: a fault that they all have is not the spare's.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Candidate, Timeout, Verdict};
use crate::api::reason::{Note, Reason};
use crate::plan::input::{Context, after};
use crate::plan::workload::{NodeToDrain, full_name, watch_list};
use crate::text::quoted;
use crate::view::Machine;
use crate::view::workload::{Node, Pod, Workload};

pub const RULE: &str = "The new Node is as good as the pool's others.";

/// Parts of the keys of taints that no Node is meant to keep.
const START_UP_TAINTS: &[&str] = &["node.kubernetes.io/", "uninitialized", "not-ready", "startup"];
/// With only the old Node to compare with, a shared fault may be the very reason for the refresh. The new Node then
/// has this long to get over it. So has one that is Ready only as a repair's attempt ends.
const TIME_TO_DO_BETTER: SignedDuration = SignedDuration::from_secs(30);

/// A sick Machine waits no longer than this for a Node that is Ready, or than its attempt lasts.
const TIME_FOR_A_REPAIR: SignedDuration = SignedDuration::from_mins(5);
/// The record then has this long to warn of it.
const TIME_TO_WARN: SignedDuration = SignedDuration::from_secs(3);

struct Lack {
    /// It follows "The new Machine has Node x, ".
    text: String,
    kind: Kind,
}

/// The most serious first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Fault,
    /// A DaemonSet pod is there, and starts with no sign of trouble.
    Starting,
    /// The other Nodes are no better.
    Shared,
}

impl Kind {
    fn unless_shared(self, is_shared: bool) -> Self {
        if is_shared { Self::Shared } else { self }
    }
}

/// Our drain sees for itself whether pods run. So where no workload depends on one pod, they start beside the Node's own.
pub fn before_the_drain(candidate @ Candidate { ctx, refresh, machine, .. }: &Candidate) -> Verdict {
    let may_begin = || {
        let is_first_drain = refresh.ledger.failures == 0 && ctx.drains(machine);
        is_first_drain && candidate.node().as_ref().is_some_and(has_copies_elsewhere)
    };
    verdict(candidate, |lack| lack.kind != Kind::Starting || !may_begin())
}

pub fn check(candidate: &Candidate) -> Verdict {
    verdict(candidate, |_| true)
}

fn verdict(candidate @ Candidate { ctx, machine: old, .. }: &Candidate, counts: impl Fn(&Lack) -> bool) -> Verdict {
    let (Some(view), Some(spare), false) = (candidate.view, candidate.spare, old.skips_checks) else {
        return Verdict::Pass;
    };
    let note = |text: &str| Reason::NewNodeNotReady.note(in_words(spare, text));
    let Some(node) = ready_node(view, spare) else { return Verdict::timed(note("which is not Ready"), Timeout::Spare) };
    let Some(lack) = worst_lack(ctx, view, old, spare, node).filter(counts) else { return Verdict::Pass };
    let has_peers = || watch_list::peers(ctx, old).into_iter().any(|peer| node_of(view, peer).is_some());
    let until = match overdue_at(ctx, old, node) {
        _ if lack.kind == Kind::Shared && has_peers() => return Verdict::Pass,
        _ if lack.kind == Kind::Shared => ctx.deadline(node.ready.since, TIME_TO_DO_BETTER),
        Some(time) if time <= ctx.now => after(ctx.restarted_at(old).map_or(time, |it| it.max(time)), TIME_TO_WARN)
            .max(ctx.deadline(node.ready.since, TIME_TO_DO_BETTER)),
        until => return Verdict::timed(note(&lack.text), Timeout::Spare).until(until),
    };
    if until > ctx.now { Verdict::wait_until(Some(until), note(&lack.text)) } else { Verdict::Pass }
}

/// For a repair that goes on without what the new Node lacks.
pub fn warning(ctx: &Context, old: &Machine) -> Option<Note> {
    let spare = ctx.spares.assigned_to(old.name())?;
    let view = watch_list::of_replacement(ctx, old, spare)?;
    let node = ready_node(view, spare).filter(|node| overdue_at(ctx, old, node).is_some_and(|time| time <= ctx.now))?;
    let lack = worst_lack(ctx, view, old, spare, node).filter(|lack| lack.kind != Kind::Shared)?;
    let message =
        format!("{} Machine {} is sick, and is replaced all the same.", in_words(spare, &lack.text), old.name());
    Some(Reason::NewNodeUnproven.note(message))
}

/// From when [`warning`] may have something to say.
pub fn warns_at(ctx: &Context, old: &Machine) -> Option<Timestamp> {
    overdue_at(ctx, old, ready_node(ctx.workload()?, ctx.spares.assigned_to(old.name())?)?)
}

/// `None` unless the old Machine is sick.
fn overdue_at(ctx: &Context, old: &Machine, node: &Node) -> Option<Timestamp> {
    let started = ctx.started(old.name()).filter(|_| ctx.is_sick(old))?;
    let last = ctx.deadline_since_resume(started.since, started.timeout).max(node.ready.since);
    Some(ctx.deadline(node.ready.since, TIME_FOR_A_REPAIR).min(last))
}

fn has_copies_elsewhere(old: &NodeToDrain) -> bool {
    let by_workload = old.view.pods_by_workload();
    let has_copy = |pod: &Pod| {
        let siblings = pod.workload.as_deref().and_then(|workload| by_workload.get(workload));
        siblings.is_some_and(|pods| pods.iter().any(|it| it.serves() && it.node != pod.node))
    };
    old.evicted().all(|pod| old.moves_on(pod) && has_copy(pod))
}

fn in_words(spare: &Machine, lack: &str) -> String {
    let node = spare.node.as_deref().unwrap_or_default();
    format!("The new Machine {} has Node {node}, {}.", spare.name(), lack.trim_end_matches('.'))
}

fn node_of<'a>(view: &'a Workload, machine: &Machine) -> Option<&'a Node> {
    view.node(machine.node.as_ref()?).map(AsRef::as_ref)
}

fn ready_node<'a>(view: &'a Workload, machine: &Machine) -> Option<&'a Node> {
    node_of(view, machine).filter(|node| node.ready.is_true())
}

fn worst_lack(ctx: &Context, view: &Workload, old: &Machine, spare: &Machine, node: &Node) -> Option<Lack> {
    if !node.takes_pods() {
        return Some(Lack { text: "which is cordoned".to_owned(), kind: Kind::Fault });
    }
    let peers = watch_list::peers(ctx, old).into_iter().filter_map(|peer| node_of(view, peer));
    let others: Vec<&Node> = node_of(view, old).into_iter().chain(peers).collect();
    let mut lacks = taints(node, &others, spare);
    lacks.extend(unready_daemons(view, node, &others));
    lacks.extend(missing_daemons(view, node, &others));
    lacks.extend(resources(view, node, &others, old));
    lacks.into_iter().min_by_key(|lack| lack.kind)
}

/// A taint is the pool's own if the Machine's spec keeps it there, or at least half of the others have it.
fn taints(node: &Node, others: &[&Node], spare: &Machine) -> Vec<Lack> {
    let lack = |key: &String| {
        let tainted = others.iter().filter(|other| other.taints.iter().any(|taint| taint.key == *key)).count();
        let is_from_start_up = START_UP_TAINTS.iter().any(|part| key.contains(part)) || tainted * 2 < others.len();
        let text = format!("which still has the taint {}", quoted(key));
        is_from_start_up
            .then_some(Lack { text, kind: Kind::Fault.unless_shared(tainted > 0 && tainted == others.len()) })
    };
    node.hard_taints()
        .map(|taint| &taint.key)
        .filter(|key| !spare.lasting_taints.contains(key))
        .filter_map(lack)
        .collect()
}

fn unready_daemons(view: &Workload, node: &Node, others: &[&Node]) -> Vec<Lack> {
    let lack = |pod: &Pod| {
        let text = format!("where the DaemonSet pod {} is not ready{}", full_name(&pod.meta), trouble_of(pod));
        let kind = if pod.trouble.is_some() { Kind::Fault } else { Kind::Starting };
        Lack { text, kind: kind.unless_shared(fails_on_all(view, pod, others)) }
    };
    daemons(view, node).filter(|pod| !pod.ready.is_true()).map(lack).collect()
}

/// A Node is Ready before the DaemonSet controller has heard of it. The others show what to expect.
fn missing_daemons(view: &Workload, node: &Node, others: &[&Node]) -> Vec<Lack> {
    let lack = |pod: &Pod| {
        let set = view.daemon_sets.get(&pod.meta.namespace, pod.daemon_set.as_ref()?)?;
        let is_expected = !set.meta.deleting && set.placement.admits(node);
        let is_missing = is_expected && !daemons(view, node).any(|present| is_same_daemon(present, pod));
        is_missing.then(|| {
            let unplaced = view.pods_on("").find(|it| is_same_daemon(it, pod) && it.placement.admits(node));
            let trouble = unplaced.map(|it| trouble_of(it)).unwrap_or_default();
            let text = format!("where DaemonSet {} has no pod yet{trouble}", full_name(&set.meta));
            Lack { text, kind: Kind::Fault.unless_shared(fails_on_all(view, pod, others)) }
        })
    };
    others.iter().flat_map(|other| daemons(view, other)).filter_map(lack).collect()
}

/// A device plugin's pod can be ready well before the Node offers the device.
fn resources(view: &Workload, node: &Node, others: &[&Node], old: &Machine) -> Vec<Lack> {
    let pods = old.node.iter().flat_map(|name| view.pods_on(name)).filter(|pod| pod.is_active());
    let needs: BTreeSet<&String> = pods.filter(|pod| pod.is_workload()).flat_map(|pod| pod.needs.keys()).collect();
    let lack = |resource: &String| {
        let text = format!("which does not offer {} yet, and pods on the old Node request that", quoted(resource));
        Lack { text, kind: Kind::Fault.unless_shared(others.iter().all(|other| !other.offers.contains_key(resource))) }
    };
    needs.into_iter().filter(|resource| !node.offers.contains_key(*resource)).map(lack).collect()
}

fn trouble_of(pod: &Pod) -> String {
    pod.trouble.as_ref().map(|trouble| format!(". {}", trouble.words())).unwrap_or_default()
}

/// Whether the pod's DaemonSet has pods on these Nodes, and none of them is ready.
fn fails_on_all(view: &Workload, pod: &Pod, nodes: &[&Node]) -> bool {
    let mut siblings =
        nodes.iter().flat_map(|node| daemons(view, node)).filter(|other| is_same_daemon(other, pod)).peekable();
    siblings.peek().is_some() && siblings.all(|sibling| !sibling.ready.is_true())
}

fn daemons<'a>(view: &'a Workload, node: &'a Node) -> impl Iterator<Item = &'a Pod> {
    view.pods_on(node.name()).map(AsRef::as_ref).filter(|pod| pod.daemon_set.is_some() && pod.is_active())
}

fn is_same_daemon(one: &Pod, other: &Pod) -> bool {
    one.meta.namespace == other.meta.namespace && one.daemon_set == other.daemon_set
}
