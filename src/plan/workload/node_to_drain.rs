//! A Node that is to be drained: what becomes of each pod, by Cluster API's rules.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::watch_list;
use crate::api::condition::whole_seconds;
use crate::api::drain::NodeDrain;
use crate::api::keys::capi;
use crate::plan::input::Context;
use crate::text::quoted;
use crate::view::Machine;
use crate::view::workload::{Behavior, Labels, Node, Pod, Workload};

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

    /// The note of our drain, unless that is being taken back, or an earlier attempt has left it.
    pub fn drain(&self) -> Option<&'a NodeDrain> {
        let began = self.ctx.started(self.machine.name()).map_or(Timestamp::UNIX_EPOCH, |it| it.since);
        // Taking it back begins with the Node's mark, and the note follows.
        let note = self.view.drain_on(self.node.name()).filter(|_| self.node.moving_since.is_some());
        note.filter(|it| it.returned_at.is_none() && !it.failed && it.since > began)
    }

    /// The end of a wait that began with our cordon. The time starts from zero when the controller starts or the Cluster
    /// is resumed, since we may have had no chance to act.
    pub fn deadline(&self, since: Timestamp, wait: SignedDuration) -> Timestamp {
        let Self { ctx, machine, .. } = self;
        let Some(running_since) = ctx.running_since() else { return Timestamp::MAX };
        let fresh_starts = [running_since].into_iter().chain(ctx.restarted_at(machine));
        fresh_starts.map(|it| ctx.deadline(it, wait)).fold(ctx.deadline(since, wait), Ord::max)
    }

    /// The pods that a drain evicts or waits for, finished ones too. Cluster API's in-memory provider has stand-ins with
    /// no UID, which cannot be evicted.
    pub fn drained(&self) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.view.pods_on(self.node.name()).filter(|it| !it.meta.uid.is_empty() && self.behavior(it) != Behavior::Skip)
    }

    /// Whether a successor is to be expected on another Node.
    pub fn moves_on(&self, pod: &Pod) -> bool {
        pod.is_workload() && pod.workload.is_some() && !pod.ends && !self.is_bound_here(pod)
    }

    pub fn is_bound_here(&self, pod: &Pod) -> bool {
        pod.placement.singles_out(self.node) || self.view.volumes_of(pod).any(|(_, it)| it.is_local_to(self.node))
    }

    /// Whether the scheduler has put it here in spite of our cordon, as it would its successor.
    pub fn has_come_back(&self, pod: &Pod) -> bool {
        let since = self.drain().map(|drain| drain.since).or(self.node.moving_since);
        pod.node == self.node.name()
            && pod.placement.ignores_a_cordon()
            && since.is_some_and(|it| pod.meta.created >= whole_seconds(it))
    }

    pub fn is_evicted(&self, pod: &Pod) -> bool {
        matches!(self.behavior(pod), Behavior::Evict(_))
    }

    /// What belongs to the Node is skipped. Then the label decides, and then the first rule by name that matches.
    pub fn behavior(&self, pod: &Pod) -> Behavior {
        let has_daemon_set = |name: &String| self.view.daemon_sets.get(&pod.meta.namespace, name).is_some();
        if pod.mirror || (!pod.finished && pod.daemon_set.as_ref().is_some_and(has_daemon_set)) {
            return Behavior::Skip;
        }
        match pod.labels.get(capi::DRAIN).map(|value| value.to_lowercase().replacen('-', "", 1)).as_deref() {
            Some("skip") => return Behavior::Skip,
            Some("waitcompleted") => return Behavior::WaitCompleted,
            _ => {}
        }
        let none = Labels::new();
        let labels = |namespace, name| self.view.labelled.get(namespace, name).map_or(&none, |found| &found.labels);
        let of_cluster = self.ctx.snapshot.cluster.as_ref().map_or(&none, |cluster| &cluster.labels);
        let of_machine = labels(&self.machine.meta.namespace, self.machine.name());
        let of_namespace = labels("", &pod.meta.namespace);
        (self.view.drain_rules.all())
            .find(|rule| rule.machines.include(of_machine, of_cluster) && rule.pods.include(&pod.labels, of_namespace))
            .map_or(Behavior::Evict(0), |rule| rule.behavior)
    }
}
