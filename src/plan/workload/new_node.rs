//! Whether a new Node that is Ready can also run the old Node's pods.
//!
//! It must be as good as the pool's other Nodes, and no better: a fault that they all have is not the spare's.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::SignedDuration;

use super::full_name;
use crate::plan::scene::Scene;
use crate::text::quoted;
use crate::view::Machine;
use crate::view::workload::{Node, Pod, Workload};

/// Parts of the keys of taints that no Node is meant to keep.
const START_UP_TAINTS: &[&str] = &["node.kubernetes.io/", "uninitialized", "not-ready", "startup"];
/// How many Nodes it is compared with besides the old one, so that a large pool costs no more reads than a small one.
const PEERS: usize = 3;
/// With only the old Node to compare with, a shared fault may be the very reason for the refresh. The new Node then
/// has this long to get over it.
const TIME_TO_DO_BETTER: SignedDuration = SignedDuration::from_secs(30);

/// Each text follows "The new Machine has Node x, ".
pub enum Lack {
    /// It is worse than another Node of the pool.
    Own(String),
    /// The old Node is no better, so this holds the drain only for a short time.
    Shared(String),
}

/// The Machines whose Nodes it is compared with, besides the old one. Those with the spare's template come first.
pub fn peers<'a>(scene: &Scene<'a>, old: &Machine, spare: &Machine) -> Vec<&'a Arc<Machine>> {
    let is_spare = |machine: &Machine| scene.deployment.is_some_and(|pool| pool.has_spare(machine.name()));
    let mut peers: Vec<_> = (scene.machines())
        .filter(|peer| peer.is_alive() && peer.node_ready.is_true() && peer.name() != old.name() && !is_spare(peer))
        .collect();
    peers.sort_by_key(|peer| peer.set() != spare.set());
    peers.truncate(PEERS);
    peers
}

pub fn lack(scene: &Scene, view: &Workload, old: &Machine, spare: &Machine) -> Option<Lack> {
    let node_of = |machine: &Machine| view.node(machine.node.as_ref()?).map(AsRef::as_ref);
    let Some(node) = node_of(spare).filter(|node| node.ready.is_true()) else {
        return Some(Lack::Own("which is not Ready".to_owned()));
    };
    if !node.takes_pods() {
        return Some(Lack::Own("which is cordoned".to_owned()));
    }
    let peers: Vec<&Node> = peers(scene, old, spare).into_iter().filter_map(|peer| node_of(peer)).collect();
    let others: Vec<&Node> = node_of(old).into_iter().chain(peers.iter().copied()).collect();

    let mut lacks = taints(node, &others, spare);
    lacks.extend(unready_daemons(view, node, &others));
    lacks.extend(missing_daemons(view, node, &others));
    lacks.extend(resources(view, node, &others, old));
    let first = lacks.into_iter().min_by_key(|lack| matches!(lack, Lack::Shared(_)))?;
    let holds =
        matches!(first, Lack::Own(_)) || (peers.is_empty() && !scene.is_over(TIME_TO_DO_BETTER, node.ready.since));
    holds.then_some(first)
}

impl Lack {
    fn new(text: String, is_shared: bool) -> Self {
        if is_shared { Self::Shared(text) } else { Self::Own(text) }
    }
}

/// A taint is the pool's own if the Machine's spec keeps it there, or at least half of the others have it.
fn taints(node: &Node, others: &[&Node], spare: &Machine) -> Vec<Lack> {
    let lack = |key: &String| {
        let tainted = others.iter().filter(|other| other.taints.iter().any(|taint| taint.key == *key)).count();
        let is_from_start_up = START_UP_TAINTS.iter().any(|part| key.contains(part)) || tainted * 2 < others.len();
        let text = format!("which still has the taint {}", quoted(key));
        is_from_start_up.then(|| Lack::new(text, tainted > 0 && tainted == others.len()))
    };
    node.barriers().map(|taint| &taint.key).filter(|key| !spare.lasting_taints.contains(key)).filter_map(lack).collect()
}

fn unready_daemons(view: &Workload, node: &Node, others: &[&Node]) -> Vec<Lack> {
    let lack = |pod: &Pod| {
        let text = format!("where the DaemonSet pod {} is not ready", full_name(&pod.meta));
        Lack::new(text, fails_on_all(view, pod, others))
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
        is_missing.then(|| Lack::new(text(), fails_on_all(view, pod, others)))
    };
    others.iter().flat_map(|other| daemons(view, other)).filter_map(lack).collect()
}

/// A device plugin's pod can be ready well before the Node offers the device.
fn resources(view: &Workload, node: &Node, others: &[&Node], old: &Machine) -> Vec<Lack> {
    let pods = old.node.iter().flat_map(|name| view.pods_on(name)).filter(|pod| pod.is_active());
    let needs: BTreeSet<&String> = pods.filter(|pod| pod.is_tenant()).flat_map(|pod| &pod.needs).collect();
    let lack = |resource: &String| {
        let text = format!("which does not offer {} yet, and pods on the old Node request that", quoted(resource));
        Lack::new(text, others.iter().all(|other| !other.offers.contains(resource)))
    };
    needs.into_iter().filter(|resource| !node.offers.contains(*resource)).map(lack).collect()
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
