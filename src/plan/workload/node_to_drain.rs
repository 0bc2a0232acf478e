//! A Node that is to be drained: which pods Cluster API will evict.

use std::sync::Arc;

use super::watch_list;
use crate::api::keys::capi;
use crate::plan::input::Context;
use crate::text::quoted;
use crate::view::Machine;
use crate::view::workload::{Labels, Node, Pod, Workload};

pub struct NodeToDrain<'a> {
    pub ctx: &'a Context<'a>,
    pub view: &'a Workload,
    pub machine: &'a Machine,
    pub node: &'a Arc<Node>,
}

impl<'a> NodeToDrain<'a> {
    /// `None` for a Machine with no Node, which has nothing to drain.
    pub fn of(ctx: &'a Context<'a>, view: &'a Workload, machine: &'a Machine) -> Option<Self> {
        Some(Self { ctx, view, machine, node: view.node(machine.node.as_ref()?)? })
    }

    /// Also `None` until the Node has been read.
    pub fn read(ctx: &'a Context<'a>, machine: &'a Machine) -> Option<Self> {
        Self::of(ctx, watch_list::of_drain(ctx, machine)?, machine)
    }

    /// The zone of any Machine of the pool. A Node's label may spell it otherwise than a Machine, so the two are never mixed.
    pub fn zone_of(&self, machine: &'a Machine) -> Option<&'a str> {
        match self.machine.zone {
            Some(_) => machine.zone.as_deref(),
            None => self.view.node(machine.node.as_ref()?)?.zone(),
        }
    }

    pub fn zone_in_words(&self, machine: &'a Machine) -> String {
        self.zone_of(machine).map_or("a part of the cluster".to_owned(), |zone| format!("zone {}", quoted(zone)))
    }

    /// Its pods, without static pods and those of DaemonSets.
    pub fn pods(&self) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.view.pods_on(self.node.name()).filter(|pod| pod.is_workload())
    }

    pub fn evicted(&self) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.pods().filter(|pod| pod.is_active() && self.is_evicted(pod))
    }

    /// Those that ask not to be disrupted. One that the drain leaves alone still ends with the VM.
    pub fn protected(&self) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.pods().filter(|pod| pod.is_protected(self.ctx.now))
    }

    /// The label comes first, and then the first rule by name that matches.
    fn is_evicted(&self, pod: &Pod) -> bool {
        let label = pod.labels.get(capi::DRAIN).map(|value| value.to_lowercase().replacen('-', "", 1));
        if matches!(label.as_deref(), Some("skip" | "waitcompleted")) {
            return false;
        }
        let none = Labels::new();
        let labels = |namespace, name| self.view.labelled.get(namespace, name).map_or(&none, |found| &found.labels);
        let of_cluster = self.ctx.snapshot.cluster.as_ref().map_or(&none, |cluster| &cluster.labels);
        let of_machine = labels(&self.machine.meta.namespace, self.machine.name());
        let of_namespace = labels("", &pod.meta.namespace);
        (self.view.drain_rules.all())
            .find(|rule| rule.machines.include(of_machine, of_cluster) && rule.pods.include(&pod.labels, of_namespace))
            .is_none_or(|rule| rule.evicts)
    }
}
