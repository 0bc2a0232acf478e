//! How far each workload has moved: how many ready pods it had, how many have left, and how many it lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::Drain;
use crate::api::condition::whole_seconds;
use crate::api::drain::{NodeDrain, ReadyPods};
use crate::plan::workload::NodeToDrain;
use crate::view::workload::{Node, Pod, Trouble};

/// The API server's clock dates a pod, and ours the drain.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(5);
/// How long a controller whose replicas we cannot read has to make a successor. It may not want one.
const TO_MAKE_A_SUCCESSOR: SignedDuration = SignedDuration::from_secs(30);
/// All annotations of a Node share 256 KiB. The pods of any further workloads go last, and are not waited for.
const MAX_WORKLOADS: usize = 500;

pub struct Move<'a> {
    /// How many of its ready pods have left the Node.
    pub gone: usize,
    /// How many it lacks, of those that it had or now wants.
    pub short: usize,
    /// Its new pods that are not Ready.
    pub starting: Vec<&'a Arc<Pod>>,
    /// Whether we can read how many pods it wants.
    pub has_replicas: bool,
    /// Whether one of its pods is still stopping on the Node. A StatefulSet makes the next only after that.
    is_stopping: bool,
}

impl Move<'_> {
    pub fn is_owed(&self) -> bool {
        self.gone > 0 && self.short > 0
    }

    /// Whether a pod that has left has a Ready successor.
    pub fn is_proven(&self) -> bool {
        self.short < self.gone
    }

    pub fn lacks_successor(&self) -> bool {
        self.is_owed() && self.starting.is_empty() && !self.is_stopping
    }
}

pub fn of<'a>(old: &'a NodeToDrain<'a>, note: &'a NodeDrain) -> BTreeMap<&'a str, Move<'a>> {
    let by_workload = old.view.pods_by_workload();
    let one = |(workload, before): (&'a String, &ReadyPods)| {
        let pods = by_workload.get(workload.as_str()).map_or(&[][..], Vec::as_slice);
        let is_here = |pod: &&Arc<Pod>| pod.node == old.node.name();
        let is_new = |pod: &&Arc<Pod>| pod.meta.created.duration_since(note.since) >= -CLOCK_SLACK;
        let unready = pods.iter().copied().filter(|pod| pod.is_active() && !pod.ready.is_true() && !is_here(pod));
        let (mut starting, others): (Vec<_>, Vec<_>) = unready.partition(is_new);
        // Neither of these is evidence against the move.
        let fallen = others.iter().filter(|pod| !pod.pending && pod.ready.since >= whole_seconds(note.since)).count();
        let held_up = starting.extract_if(.., |pod| waits_for_the_node_to_go(old, pod, pods)).count();

        let replicas = old.view.replicas_of(workload);
        let has = pods.iter().filter(|pod| pod.serves()).count() + fallen + held_up;
        let is_given_up = starting.is_empty() && no_longer_missed_at(old, before).is_some_and(|it| it <= old.ctx.now);
        let short = if is_given_up { 0 } else { before.all.min(replicas.unwrap_or(usize::MAX)).saturating_sub(has) };
        let left = pods.iter().filter(|pod| is_here(pod) && is_counted(old, pod)).count();
        let is_stopping = pods.iter().any(|pod| is_here(pod) && pod.meta.deleting);
        let gone = before.here.saturating_sub(left);
        (workload.as_str(), Move { gone, short, starting, has_replicas: replicas.is_some(), is_stopping })
    };
    note.workloads.iter().map(one).collect()
}

pub fn no_longer_missed_at(old: &NodeToDrain, before: &ReadyPods) -> Option<Timestamp> {
    Some(old.ctx.deadline(before.missed_at?, TO_MAKE_A_SUCCESSOR))
}

fn is_counted(old: &NodeToDrain, pod: &Pod) -> bool {
    pod.serves() && old.moves_on(pod) && old.is_evicted(pod) && !old.has_come_back(pod)
}

/// The note, with every ready pod on the Node that it does not count yet, and every pod that has become ready.
pub fn counted(old: &NodeToDrain, note: &NodeDrain) -> NodeDrain {
    let mut note = note.clone();
    for (workload, pods) in old.view.pods_by_workload() {
        let here = pods.iter().filter(|pod| pod.node == old.node.name() && is_counted(old, pod)).count();
        let serving = pods.iter().filter(|pod| pod.serves()).count();
        // A pod that recovers elsewhere must not pass for a successor.
        let wanted = serving.min(old.view.replicas_of(workload).unwrap_or(usize::MAX));
        note.workloads
            .get_mut(workload)
            .filter(|it| here <= it.here)
            .into_iter()
            .for_each(|it| it.all = it.all.max(wanted));
        let known = note.workloads.get(workload).copied();
        if here > known.map_or(0, |it| it.here) && (known.is_some() || note.workloads.len() < MAX_WORKLOADS) {
            // Another drain may have a pod on its way at this moment, so its count stands.
            let by_others = old.view.nodes.all().filter(|node| node.name() != old.node.name());
            let by_others = by_others.filter_map(|node| Some(node.drain.as_ref()?.workloads.get(workload)?.all));
            let all = by_others.fold(serving, Ord::max);
            let all = known.map_or(all, |it| it.all + here - it.here);
            note.workloads.insert(workload.to_owned(), ReadyPods { all, here, missed_at: None });
        }
    }
    note
}

/// A cordoned Node still counts as a domain of a topology spread, and as the emptiest. Such a pod is scheduled only
/// once the Node is gone.
fn waits_for_the_node_to_go(old: &NodeToDrain, pod: &Pod, siblings: &[&Arc<Pod>]) -> bool {
    let is_skewed = |(key, max_skew): (&str, usize)| {
        let domain = |name: &str| old.view.node(name)?.labels.get(key);
        let in_domain_of = |node: &Node| {
            siblings.iter().filter(|it| it.is_active() && domain(&it.node) == node.labels.get(key)).count()
        };
        let open = old.view.nodes.all().filter(|node| node.takes_pods() && pod.placement.admits(node));
        open.map(|node| in_domain_of(node)).min().is_some_and(|least| least >= in_domain_of(old.node) + max_skew)
    };
    matches!(pod.trouble, Some(Trouble::Unschedulable(_))) && pod.placement.hard_spreads().any(is_skewed)
}

impl<'a> Drain<'a> {
    /// A pod that has been Ready has its time again when it stops being so during the soak.
    pub(super) fn fails_at(&self, successor: &Pod) -> Timestamp {
        let relapse = self.note.emptied_at.map(|_| successor.ready.since);
        self.old
            .ctx
            .deadline(relapse.into_iter().fold(successor.meta.created, Ord::max), self.old.ctx.rules.pod_timeout)
    }

    /// The workloads that wait for a new pod. `copied` are those of which a second copy starts before any eviction.
    pub(super) fn awaited(&self, copied: &BTreeSet<String>) -> Vec<(&'a str, &Move<'a>)> {
        let is_awaited = |(workload, it): &(&str, &Move)| it.is_owed() || copied.contains(*workload);
        self.moves.iter().map(|(workload, it)| (*workload, it)).filter(is_awaited).collect()
    }

    /// Whether any pod has left, or has a second copy on its way.
    pub fn has_moved_pods(&self) -> bool {
        self.moves.values().any(|it| it.gone > 0) || self.old.pods().any(|pod| pod.is_detached())
    }

    /// A new pod that is waited for, and is more than slow.
    pub fn troubled(&self) -> Option<&'a Arc<Pod>> {
        self.moves
            .values()
            .filter(|it| it.is_owed())
            .flat_map(|it| &it.starting)
            .copied()
            .find(|it| it.trouble.is_some())
    }

    pub fn is_successor(&self, pod: &Pod) -> bool {
        let its = pod.workload.as_deref().and_then(|workload| self.moves.get(workload));
        its.is_some_and(|it| it.starting.iter().any(|new| new.meta == pod.meta))
    }

    pub(super) fn is_stopping(&self, workload: &str) -> bool {
        self.moves[workload].is_stopping
    }
}
