//! Whether a new Node that is Ready can also run pods.

use super::full_name;
use crate::text::quoted;
use crate::view::Machine;
use crate::view::workload::{Node, Pod, Taint, Workload};

/// Parts of the keys of taints that no Node is meant to keep.
const PASSING: &[&str] = &["node.kubernetes.io/", "uninitialized", "not-ready", "startup"];

/// What the spare's Node lacks, to follow "The new Machine has Node x, ".
pub fn lack(view: &Workload, old: &Machine, spare: &Machine) -> Option<String> {
    let Some(node) = spare.node.as_ref().and_then(|name| view.node(name)).filter(|node| node.ready.is_true()) else {
        return Some("which is not Ready".to_owned());
    };
    if !node.takes_pods() {
        return Some("which is cordoned".to_owned());
    }
    let old_node = old.node.as_ref().and_then(|name| view.node(name)).map(AsRef::as_ref);
    if let Some(taint) = node.barriers().find(|taint| is_from_start_up(taint, old_node, spare)) {
        return Some(format!("which still has the taint {}", quoted(&taint.key)));
    }
    let daemons = || view.pods_on(node.name()).filter(|pod| pod.daemon_set.is_some() && pod.is_active());
    if let Some(pod) = daemons().find(|pod| !pod.ready.is_true()) {
        return Some(format!("where the DaemonSet pod {} is not ready", full_name(&pod.meta)));
    }
    // A Node is Ready before the DaemonSet controller has heard of it. The old Node shows what to expect.
    let set_of = |pod: &Pod| view.daemon_sets.get(&pod.meta.namespace, pod.daemon_set.as_ref()?);
    let missing = (view.pods_on(old_node?.name()).filter_map(|pod| set_of(pod)))
        .filter(|set| !set.meta.deleting && set.placement.admits(node))
        .find(|set| !daemons().any(|pod| set_of(pod).is_some_and(|present| present.meta == set.meta)))?;
    Some(format!("where DaemonSet {} has no pod yet", full_name(&missing.meta)))
}

/// A taint is the pool's own if the old Node has it too, or the Machine's spec keeps it there.
fn is_from_start_up(taint: &Taint, old_node: Option<&Node>, spare: &Machine) -> bool {
    let is_new = old_node.is_some_and(|old| old.taints.iter().all(|kept| kept.key != taint.key));
    (is_new || PASSING.iter().any(|part| taint.key.contains(part))) && !spare.lasting_taints.contains(&taint.key)
}
