//! What our writes mean for the pods.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Race;
use super::moves::GOES_TOO_SOON;
use crate::api::keys::kubernetes::NO_LOAD_BALANCERS;
use crate::api::marks::{Retirement, SetBy};
use crate::api::policy::{BlockedDrains, DeadNodeAction, LocalVolumes, SoleReplicas};
use crate::api::reason::Reason;
use crate::api::strategy::Strategy;
use crate::plan::{Drain, MachineMark, NodeMark, WorkloadAction};
use crate::sim::setup::{Limits, PROTECTED_PODS_TIMEOUT, SOLE_REPLICAS_TIMEOUT};
use crate::sim::workload::{Storage, WorkloadCluster, is_healthy};
use crate::sim::{Millis, SECOND, Sender, World, millis};
use crate::view::Machine;
use crate::view::workload::{Node, Pod};

/// A Machine that we delete, with the workload cluster at one instant and the policy that we had read.
pub(super) struct Deletion<'a> {
    pub world: &'a World,
    pub machine: &'a Machine,
    pub cluster: &'a WorkloadCluster,
    pub limits: &'a Limits,
}

pub(super) type Rule = (&'static str, fn(&Deletion) -> bool);

const FENCES_TOO_SOON: Rule = ("a drain is skipped too soon", |it| !it.is_dead());
const LOSES_DATA: Rule =
    ("local data is lost", |it| it.limits.policy.local_volumes == LocalVolumes::Block && it.has_local_data());
const EVICTS_PROTECTED: Rule = ("a protected pod is evicted", |it| it.is_protected());
const STRANDS_A_VOLUME: Rule = ("a volume is stranded", |it| it.pods().any(|pod| it.is_stranded(pod)));
const WITH_A_DRAIN: &[Rule] = &[
    ("a drain begins that a budget can never allow", |it| it.pods().any(|pod| it.is_blocked_for_ever(pod))),
    ("a sole replica goes down", |it| it.pods().any(|pod| it.is_sole_replica(pod))),
];
const WITH_A_SPARE: &[Rule] = &[
    ("the new Node cannot take pods", |it| it.new_node().is_none_or(|new| it.is_tainted_alone(new))),
    ("the autoscaler may remove the new Node", |it| it.new_node().is_none_or(|new| !new.has_scale_down_mark)),
];

impl Deletion<'_> {
    fn node(&self) -> Option<&Node> {
        self.cluster.nodes.get(self.machine.name()).map(AsRef::as_ref)
    }

    fn new_node(&self) -> Option<&Node> {
        let Some(Retirement::ReplacedBy(spare)) = &self.machine.retirement else { return None };
        self.cluster.nodes.get(spare).map(AsRef::as_ref)
    }

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.cluster.pods_on(self.machine.name()).filter(|pod| pod.is_active()).map(AsRef::as_ref)
    }

    /// Of a Machine that others delete, we may learn only by the cordon.
    fn stays(&self, node: &Node) -> bool {
        let stays = |it: &Machine| !it.is_deleting() || (it.retirement.is_none() && !node.unschedulable);
        node.name() != self.machine.name() && self.world.api.machines.get(node.name()).is_none_or(|it| stays(it))
    }

    pub fn has_lasted(&self, duration: Millis, since: impl Fn(&Node) -> Option<jiff::Timestamp>) -> bool {
        self.node().and_then(since).is_some_and(|since| millis(since) + duration <= self.world.clock.now)
    }

    fn is_dead(&self) -> bool {
        self.limits.policy.dead_node.action == DeadNodeAction::Fence
            && self.has_lasted(self.limits.dead_after, |node| node.unreachable_since)
    }

    fn has_local_data(&self) -> bool {
        let is_here = |volume: &Storage| matches!(volume, Storage::OnNode(node) if node == self.machine.name());
        self.node().is_some() && self.cluster.applications.values().any(|it| it.volume.iter().any(is_here))
    }

    /// The wait counts from when we first find such a pod, which is not before the Machine is made.
    fn is_protected(&self) -> bool {
        let is_in_time =
            self.world.clock.now < self.world.vms[self.machine.name()].made_at + PROTECTED_PODS_TIMEOUT * SECOND;
        is_in_time && self.world.is_planned(self.machine) && self.pods().any(|pod| pod.protection.is_some())
    }

    fn is_stranded(&self, pod: &Pod) -> bool {
        self.cluster.application_of(pod).is_some_and(|it| matches!(it.volume, Some(Storage::InZone(_))))
            && self.fits_nowhere(pod)
    }

    fn fits_nowhere(&self, pod: &Pod) -> bool {
        let application = self.cluster.application_of(pod);
        application.is_some_and(|it| !self.cluster.nodes.values().any(|node| it.can_run_on(node) && self.stays(node)))
    }

    fn is_blocked_for_ever(&self, pod: &Pod) -> bool {
        let Some(application) = self.cluster.application_of(pod).filter(|_| is_healthy(pod)) else { return false };
        let has_to_wait = match self.limits.policy.blocked_drains {
            BlockedDrains::Wait => true,
            BlockedDrains::Auto => !application.has_operator && !self.may_be_sick(),
            BlockedDrains::Drain => false,
        };
        let pods = self.cluster.pods_of(&pod.labels["app"]).count().max(application.replicas);
        has_to_wait && application.min_available >= Some(pods)
    }

    fn may_be_sick(&self) -> bool {
        self.machine.is_sick() || self.world.api.remediations.contains_key(self.machine.name())
    }

    fn is_sole_replica(&self, pod: &Pod) -> bool {
        let serves_on = |other: &Pod| is_healthy(other) && self.stays(&self.cluster.nodes[&other.node]);
        self.limits.policy.sole_replicas != SoleReplicas::Evict
            && is_healthy(pod)
            && self.node().is_some_and(|node| node.unreachable_since.is_none())
            && self.cluster.application_of(pod).is_some_and(|it| it.volume.is_none())
            && !self.cluster.pods_of(&pod.labels["app"]).any(|other| serves_on(other))
            && !self.has_lasted(SOLE_REPLICAS_TIMEOUT * SECOND, |node| node.moving_since)
    }

    fn is_tainted_alone(&self, new: &Node) -> bool {
        new.hard_taints().next().is_some() && self.node().is_some_and(|old| old.hard_taints().next().is_none())
    }
}

impl World {
    /// For a spare that is not needed, or a Machine that is down. No pod holds up a control plane's member that is.
    pub(super) fn judge_data(&mut self, spare: &Machine, sender: Sender) {
        if self.has_workloads {
            let rules = if spare.fault().is_some() { &[LOSES_DATA][..] } else { &[LOSES_DATA, EVICTS_PROTECTED] };
            self.apply_rules(rules, spare, sender);
        }
    }

    /// For a flagged Machine.
    pub(super) fn judge_workloads(&mut self, machine: &Machine, sender: Sender) {
        if !self.has_workloads {
            return;
        }
        let is_fenced = machine.skips_drain == SetBy::Us;
        let goes_first = machine.readable_attempt().is_some_and(|it| it.strategy == Strategy::DeleteFirst);
        let mut rules = vec![LOSES_DATA, EVICTS_PROTECTED];
        rules.extend(is_fenced.then_some(FENCES_TOO_SOON));
        // The pods of a Node that is given up do not run, whatever we do.
        if !self.is_given_up(machine, sender) {
            rules.extend([STRANDS_A_VOLUME, GOES_TOO_SOON].iter().filter(|_| !goes_first));
            rules.extend(WITH_A_DRAIN.iter().filter(|_| !is_fenced));
            let has_spare = matches!(machine.retirement, Some(Retirement::ReplacedBy(_)));
            rules.extend(WITH_A_SPARE.iter().filter(|_| !is_fenced && has_spare));
        }
        self.apply_rules(&rules, machine, sender);
    }

    /// Excuses a write if it would have been right at some instant that the live read behind it may have seen.
    fn apply_rules(&mut self, rules: &[Rule], machine: &Machine, sender: Sender) {
        // Kubernetes takes a while to write a status.
        let earliest = self.earliest_read(sender) - if self.faults.is_slow { 3 * SECOND } else { SECOND };
        let mut changes = BTreeMap::new();
        for (rule, is_broken) in rules {
            let is_broken_in = |cluster| {
                let mut policies = self.policies_for(machine, sender).iter();
                policies.all(|limits| is_broken(&Deletion { world: self, machine, cluster, limits }))
            };
            if is_broken_in(&self.workloads) {
                let ago = self.workloads_since(earliest).iter().rev().position(|(_, it)| !is_broken_in(it));
                changes.insert(ago.map(|ago| self.workload_history.len() - ago), *rule);
            }
        }
        for (change, rule) in changes {
            match change.map(|change| self.judge.spent_changes.insert(change)) {
                Some(true) => self.excuse(Race::LateWorkloadChange),
                Some(false) if self.was_second_writer() => {}
                _ => self.broke(rule, format!("for {}", machine.name())),
            }
        }
    }

    /// A live read of the workload cluster stands for 2 s after its reply has arrived.
    fn earliest_read(&self, sender: Sender) -> Millis {
        sender.read_at - 2 * SECOND - if self.faults.is_slow { 400 } else { 10 }
    }

    pub fn judge_mark(&mut self, machine: &Arc<Machine>, mark: MachineMark, sender: Sender) {
        match mark {
            MachineMark::NodeMarked(false) | MachineMark::Fence(false) => {
                self.judge.cleared.insert(machine.name().to_owned(), sender);
            }
            MachineMark::Drain(Drain::Skipped) => self.apply_rules(&[FENCES_TOO_SOON], machine, sender),
            _ => {}
        }
    }

    pub fn judge_action(&mut self, action: &WorkloadAction, sender: Sender) {
        let mark = (sender, self.clock.now);
        match action {
            WorkloadAction::Node(
                node,
                NodeMark::Shield(true)
                | NodeMark::StartMoving(_)
                | NodeMark::Fence(true)
                | NodeMark::Cordon(true)
                | NodeMark::NextToGo(true),
            )
            | WorkloadAction::Announce { node, .. }
            | WorkloadAction::NoteDrain(node, Some(_)) => {
                self.judge.marked.insert(node.name().to_owned(), mark);
            }
            WorkloadAction::Node(node, NodeMark::StopMoving { .. }) => drop(self.judge.moved.remove(node.name())),
            WorkloadAction::Detach(pod) => self.judge.marked.extend([(pod.node.clone(), mark)]),
            WorkloadAction::Node(node, NodeMark::OutOfService(_)) => self.judge_force(node.name()),
            WorkloadAction::ForceDelete(pod) => self.judge_force(&pod.node),
            WorkloadAction::DeleteAttachment(attachment) => self.judge_force(&attachment.node),
            WorkloadAction::DeleteDetached(pod) if self.workloads.application_of(pod).is_some() => {
                self.judge_force(&pod.node)
            }
            _ => {}
        }
    }

    fn judge_force(&mut self, node: &str) {
        if !self.vms[node].is_destroyed {
            self.broke("pods are forced off a VM that may run", format!("on {node}"));
        }
    }

    /// Whether the workloads give this reason to wait. `None` if it is not about them.
    pub(super) fn is_true_of_workloads(&self, reason: Reason, machine: &Machine) -> Option<bool> {
        let it = Deletion { world: self, machine, cluster: &self.workloads, limits: &self.limits };
        let may_wait_for = |pod: &Pod| match self.limits.policy.blocked_drains {
            BlockedDrains::Auto => self.workloads.application_of(pod).is_some_and(|it| !it.has_operator),
            policy => policy == BlockedDrains::Wait,
        };
        Some(match reason {
            // An invalid policy cannot give up data, and none governs a control plane that is not watched.
            Reason::LocalVolume => {
                let is_ungoverned = machine.is_in_control_plane() && !self.install.watches_control_planes;
                (self.limits.policy.local_volumes == LocalVolumes::Block
                    || self.limits.starts_nothing()
                    || is_ungoverned)
                    && it.has_local_data()
            }
            Reason::VolumeStranded => it.pods().any(|pod| it.is_stranded(pod)),
            Reason::PodDoesNotFit => it.pods().any(|pod| it.fits_nowhere(pod)),
            Reason::BudgetBlocksDrain => it.pods().any(|pod| self.workloads.refuses_eviction(pod) && may_wait_for(pod)),
            Reason::PodsNotReady if it.node()?.drain.as_ref().is_some_and(|it| it.failed) => true,
            Reason::WorkloadUnreachable | Reason::FreeingPods => !self.api.is_in_contact(&machine.cluster),
            _ => return None,
        })
    }

    /// Nothing of ours is left on a Machine, its Node or its pods, unless a refresh still needs it or cannot undo it.
    pub(super) fn judge_marks_at_rest(&mut self) {
        for (name, node) in self.workloads.nodes.clone() {
            let machine = self.api.machines.get(&name);
            // An attempt that still stands is judged with its pool. The new Node keeps its mark until the old one is gone.
            let is_in_use = |it: &Arc<Machine>| {
                let successor = Some(Retirement::ReplacedBy(name.clone()));
                it.is_deleting()
                    || it.is_marked()
                    || self.is_rightly_set_aside(it)
                    || self.api.machines_of(it.pool().unwrap()).any(|it| it.is_held || it.is_guarded())
                    || self.has_attempts(it.pool().unwrap())
                    || self.api.records.values().any(|record| {
                        record.machine() == name
                            && record.spec.cordon == Some(true)
                            && self.is_waiting(&record.meta.name)
                    })
                    || self.api.machines.values().any(|old| old.retirement == successor)
            };
            // After a move, a paused Machine does not name its Node.
            let is_hidden = machine.is_some_and(|it| it.paused && it.node.is_none());
            if self.api.is_paused("a")
                || self.api.clusters["a"].meta.deleting
                || !self.api.is_in_contact("a")
                || machine.is_some_and(is_in_use)
                || is_hidden
            {
                continue;
            }
            let is_next = self.api.records.values().any(|it| it.machine() == name && self.is_waiting(&it.meta.name));
            let on_machine = machine.is_some_and(|it| {
                (it.node_marked && !(is_next && (it.node_tainted || node.unschedulable)))
                    || it.is_fenced()
                    || it.skips_drain == SetBy::Us
            });
            let on_node = node.shielded
                || !node.lifecycle.is_empty()
                || node.cordoned
                || node.moving_since.is_some()
                || node.is_fenced()
                || node.drain.is_some()
                || (node.is_next_to_go() && !is_next)
                || node.labels.contains_key(NO_LOAD_BALANCERS);
            let on_pods = self.workloads.pods_on(&name).any(|pod| pod.is_detached() && pod.is_active());
            if (on_node || on_pods) && !on_machine && self.was_mark_overtaken(&name) {
                // It is still there at each later rest.
                if self.judge.overtaken_marks.insert(name) {
                    self.excuse(Race::OvertakenMark);
                }
            } else if on_machine || on_node || on_pods {
                self.broke("a mark is left in the workload cluster", format!("for {name}"));
            }
        }
    }

    /// Whether the last mark landed after the read that found the Node clean, and the reader could not wait for it.
    fn was_mark_overtaken(&self, node: &str) -> bool {
        let Some((marker, landed_at)) = self.judge.marked.get(node) else { return false };
        self.judge.cleared.get(node).is_some_and(|reader| {
            *landed_at >= self.earliest_read(*reader) && (marker.has_given_up || marker.process != reader.process)
        })
    }
}
