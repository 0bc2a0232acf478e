//! Whether a pod can run on another Node. Only what is certain is judged: the drain itself finds out the rest.

use super::NodeToDrain;
use crate::text::quoted;
use crate::view::workload::{Node, Pod};

/// The Nodes that have been read, and that take pods and stay.
pub fn staying<'a>(old: &NodeToDrain<'a>) -> Vec<&'a Node> {
    let stays = |node: &&Node| node.name() != old.node.name() && !old.ctx.census.leaving.contains(node.name());
    old.view.nodes.all().map(AsRef::as_ref).filter(|node| node.takes_pods()).filter(stays).collect()
}

/// What the pod needs, and this Node lacks whatever runs there. It follows "it needs".
pub fn lack(old: &NodeToDrain, pod: &Pod, node: &Node) -> Option<String> {
    let resource = || {
        let offered = |name| node.offers.get(name).copied().unwrap_or_default();
        let (name, amount) = pod.needs.iter().find(|(name, amount)| offered(*name) < **amount)?;
        Some(format!("{amount} of {}, where the Node has {}", quoted(name), offered(name)))
    };
    let volume = || {
        old.view.volumes_of(pod).find_map(|(claim, volume)| {
            let driver = volume.driver.iter().find(|it| old.node.drivers.contains(*it) && !node.drivers.contains(*it));
            let out_of_reach = || (!volume.reaches(node)).then(|| format!("the volume of claim {}", claim.meta.name));
            driver.map(|driver| format!("the CSI driver {}", quoted(driver))).or_else(out_of_reach)
        })
    };
    pod.placement.unmet_on(node).or_else(resource).or_else(volume)
}

/// The same, or else what a pod that has been read keeps it from.
pub fn obstacle(old: &NodeToDrain, pod: &Pod, node: &Node) -> Option<String> {
    let port = || {
        let is_taken = |port: &&_| old.view.pods_on(node.name()).any(|it| !it.finished && it.host_ports.contains(port));
        pod.host_ports.iter().find(is_taken).map(|taken| format!("the host port {}", taken.port))
    };
    let neighbour = || {
        pod.placement.anti_affinity().iter().find_map(|term| {
            let domain = node.labels.get(&term.topology_key)?;
            let is_near =
                |it: &Pod| old.view.node(&it.node).and_then(|its| its.labels.get(&term.topology_key)) == Some(domain);
            let mut staying = old.view.pods.all().filter(|it| it.is_active() && it.node != old.node.name());
            let other = staying.find(|other| term.keeps_apart(pod, other) && is_near(other))?;
            Some(format!("to keep away from pod {}, by its anti-affinity", other.meta.name))
        })
    };
    lack(old, pod, node).or_else(port).or_else(neighbour)
}
