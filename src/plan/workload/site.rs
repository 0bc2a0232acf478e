//! A Node that is to be drained: which pods Cluster API will evict.

use std::sync::Arc;

use crate::api::keys::{self, capi};
use crate::api::reason::Note;
use crate::plan::scene::Scene;
use crate::view::Machine;
use crate::view::workload::{Labels, Node, Pod, Workload};

pub struct Site<'a> {
    pub scene: &'a Scene<'a>,
    pub view: &'a Workload,
    pub machine: &'a Machine,
    pub node: &'a Arc<Node>,
}

impl<'a> Site<'a> {
    /// Empty for a Machine with no Node, which has nothing to drain.
    pub fn of(scene: &'a Scene<'a>, view: &'a Workload, machine: &'a Machine) -> Option<Self> {
        Some(Self { scene, view, machine, node: view.node(machine.node.as_ref()?)? })
    }

    /// The pods that do not belong to the Node itself.
    pub fn tenants(&self) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.view.pods_on(self.node.name()).filter(|pod| pod.is_tenant())
    }

    pub fn evicted(&self) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.tenants().filter(|pod| pod.is_active() && self.is_evicted(pod))
    }

    /// The label comes first, and then the first rule by name that matches.
    fn is_evicted(&self, pod: &Pod) -> bool {
        let label = pod.labels.get(capi::DRAIN).map(|value| value.to_lowercase().replacen('-', "", 1));
        if matches!(label.as_deref(), Some("skip" | "waitcompleted")) {
            return false;
        }
        let none = Labels::new();
        let labels = |namespace, name| self.view.labelled.get(namespace, name).map_or(&none, |found| &found.labels);
        let of_cluster = self.scene.seen.cluster.as_ref().map_or(&none, |cluster| &cluster.labels);
        let of_machine = labels(&self.machine.meta.namespace, self.machine.name());
        let of_namespace = labels("", &pod.meta.namespace);
        (self.view.drain_rules.all())
            .find(|rule| rule.machines.include(of_machine, of_cluster) && rule.pods.include(&pod.labels, of_namespace))
            .is_none_or(|rule| rule.evicts)
    }
}

/// The first blocker in full, how many follow, and the way past them all.
pub fn summed_up(blockers: &[Note], machine: &Machine) -> Option<Note> {
    let (first, rest) = blockers.split_first()?;
    let more = match rest.len() {
        0 => String::new(),
        count => format!(" `kubectl refresh machine {} --dry-run` lists {count} more.", machine.name()),
    };
    Some(first.reason.note(format!("{}{more} {}", first.message, way_past(machine))))
}

pub fn way_past(machine: &Machine) -> String {
    format!("To go on regardless: kubectl annotate machine {} {}=true", machine.name(), keys::SKIP_CHECKS)
}
