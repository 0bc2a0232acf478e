//! Whether a new Node that is Ready can also run the old Node's pods.
//!
//! It must be as good as the pool's other Nodes, and no better: a fault that they all have is not the spare's.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::{Candidate, Timeout, Verdict};
use crate::api::reason::Reason;
use crate::plan::workload::{full_name, watch_list};
use crate::text::quoted;
use crate::view::Machine;
use crate::view::workload::{Node, Pod, Workload};

/// Parts of the keys of taints that no Node is meant to keep.
const START_UP_TAINTS: &[&str] = &["node.kubernetes.io/", "uninitialized", "not-ready", "startup"];
/// With only the old Node to compare with, a shared fault may be the very reason for the refresh. The new Node then
/// has this long to get over it.
const TIME_TO_DO_BETTER: SignedDuration = SignedDuration::from_secs(30);

struct Lack {
    /// It follows "The new Machine has Node x, ".
    text: String,
    /// Whether the other Nodes are no better.
    is_shared: bool,
}

pub fn check(candidate @ Candidate { ctx, machine: old, .. }: &Candidate) -> Verdict {
    let (Some(view), Some(spare), false) = (candidate.view, candidate.spare, old.skips_checks) else {
        return Verdict::Pass;
    };
    let (name, node_name) = (spare.name(), spare.node.as_deref().unwrap_or_default());
    let note =
        |lack: &str| Reason::NewNodeNotReady.note(format!("The new Machine {name} has Node {node_name}, {lack}."));
    let node_of = |machine: &Machine| view.node(machine.node.as_ref()?).map(AsRef::as_ref);
    let Some(node) = node_of(spare).filter(|node| node.ready.is_true()) else {
        return Verdict::timed(note("which is not Ready"), Timeout::Spare);
    };
    if !node.takes_pods() {
        return Verdict::timed(note("which is cordoned"), Timeout::Spare);
    }
    let peers: Vec<&Node> = watch_list::peers(ctx, old).into_iter().filter_map(|peer| node_of(peer)).collect();
    let others: Vec<&Node> = node_of(old).into_iter().chain(peers.iter().copied()).collect();

    let mut lacks = taints(node, &others, spare);
    lacks.extend(unready_daemons(view, node, &others));
    lacks.extend(missing_daemons(view, node, &others));
    lacks.extend(resources(view, node, &others, old));
    let deadline = ctx.deadline(node.ready.since, TIME_TO_DO_BETTER);
    match lacks.iter().min_by_key(|lack| lack.is_shared) {
        Some(lack) if !lack.is_shared => Verdict::timed(note(&lack.text), Timeout::Spare),
        Some(lack) if peers.is_empty() && deadline > ctx.now => Verdict::wait_until(Some(deadline), note(&lack.text)),
        _ => Verdict::Pass,
    }
}

/// A taint is the pool's own if the Machine's spec keeps it there, or at least half of the others have it.
fn taints(node: &Node, others: &[&Node], spare: &Machine) -> Vec<Lack> {
    let lack = |key: &String| {
        let tainted = others.iter().filter(|other| other.taints.iter().any(|taint| taint.key == *key)).count();
        let is_from_start_up = START_UP_TAINTS.iter().any(|part| key.contains(part)) || tainted * 2 < others.len();
        let text = format!("which still has the taint {}", quoted(key));
        is_from_start_up.then_some(Lack { text, is_shared: tainted > 0 && tainted == others.len() })
    };
    node.hard_taints()
        .map(|taint| &taint.key)
        .filter(|key| !spare.lasting_taints.contains(key))
        .filter_map(lack)
        .collect()
}

fn unready_daemons(view: &Workload, node: &Node, others: &[&Node]) -> Vec<Lack> {
    let lack = |pod: &Pod| {
        let text = format!("where the DaemonSet pod {} is not ready", full_name(&pod.meta));
        Lack { text, is_shared: fails_on_all(view, pod, others) }
    };
    daemons(view, node).filter(|pod| !pod.ready.is_true()).map(lack).collect()
}

/// A Node is Ready before the DaemonSet controller has heard of it. The others show what to expect.
fn missing_daemons(view: &Workload, node: &Node, others: &[&Node]) -> Vec<Lack> {
    let lack = |pod: &Pod| {
        let set = view.daemon_sets.get(&pod.meta.namespace, pod.daemon_set.as_ref()?)?;
        let is_expected = !set.meta.deleting && set.placement.admits(node);
        let is_missing = is_expected && !daemons(view, node).any(|present| is_same_daemon(present, pod));
        let text = || format!("where DaemonSet {} has no pod yet", full_name(&set.meta));
        is_missing.then(|| Lack { text: text(), is_shared: fails_on_all(view, pod, others) })
    };
    others.iter().flat_map(|other| daemons(view, other)).filter_map(lack).collect()
}

/// A device plugin's pod can be ready well before the Node offers the device.
fn resources(view: &Workload, node: &Node, others: &[&Node], old: &Machine) -> Vec<Lack> {
    let pods = old.node.iter().flat_map(|name| view.pods_on(name)).filter(|pod| pod.is_active());
    let needs: BTreeSet<&String> = pods.filter(|pod| pod.is_workload()).flat_map(|pod| pod.needs.keys()).collect();
    let lack = |resource: &String| {
        let text = format!("which does not offer {} yet, and pods on the old Node request that", quoted(resource));
        Lack { text, is_shared: others.iter().all(|other| !other.offers.contains_key(resource)) }
    };
    needs.into_iter().filter(|resource| !node.offers.contains_key(*resource)).map(lack).collect()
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
