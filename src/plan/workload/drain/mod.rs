//! Our own drain. Cluster API drains only a Machine that is being deleted, which cannot be undone. So we move the pods
//! while the Machine lives, and Cluster API then finds nothing to wait for.
//!
//! ```text
//! cordon ─▶ evict ─▶ the successors are Ready ─▶ leave the load balancers ─▶ soak ─▶ done
//!                 ├─▶ a successor is not ──────▶ uncordon ─▶ the failing pods return
//!                 └─▶ the time runs out ───────▶ done, and Cluster API evicts the rest
//! ```
//!
//! The note on the Node says what each workload had. How far the drain has come follows from the pods.

mod evictions;
mod moves;
mod words;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use self::moves::Move;
use super::NodeToDrain;
use crate::api::drain::NodeDrain;
use crate::api::keys::kubernetes;
use crate::plan::input::LONG_DRAIN;
use crate::view::workload::Pod;

/// How long load balancers get to stop sending to a Node, unless the policy says.
const SOAK_FOR_LOAD_BALANCERS: SignedDuration = SignedDuration::from_secs(30);

pub fn soak(old: &NodeToDrain) -> SignedDuration {
    let has_load_balancers = || old.view.services.all().any(|service| service.is_load_balancer);
    old.ctx.rules.soak.or_else(|| has_load_balancers().then_some(SOAK_FOR_LOAD_BALANCERS)).unwrap_or_default()
}

/// An empty Node that is no load balancer's target costs no request.
pub fn is_needed(old: &NodeToDrain) -> bool {
    old.drained().next().is_some() || soak(old).is_positive()
}

/// The note with which a drain begins now.
pub fn first_note(old: &NodeToDrain) -> NodeDrain {
    moves::counted(old, &NodeDrain { since: old.ctx.now, ..NodeDrain::default() })
}

/// A drain that has begun.
pub struct Drain<'a> {
    old: &'a NodeToDrain<'a>,
    pub note: &'a NodeDrain,
    moves: BTreeMap<&'a str, Move<'a>>,
}

/// What a drain does next.
pub enum Next<'a> {
    Note(NodeDrain),
    Evict,
    /// These would come back after each eviction, so Cluster API's drain would never end.
    Skip(Vec<&'a Arc<Pod>>),
    AwaitPods,
    Soak,
    Done,
}

impl<'a> Drain<'a> {
    /// Also one that is being taken back.
    pub fn on(old: &'a NodeToDrain<'a>) -> Option<Self> {
        let note = old.view.drain_on(old.node.name())?;
        Some(Self { old, note, moves: moves::of(old, note) })
    }

    /// One that goes forward.
    pub fn under_way(old: &'a NodeToDrain<'a>) -> Option<Self> {
        old.drain().and_then(|_| Self::on(old))
    }

    pub fn next(&self) -> Next<'a> {
        let Self { old, note, .. } = *self;
        let (now, has_pods, is_owed) = (old.ctx.now, self.remaining().next().is_some(), self.is_owed());
        if self.ends_at() <= now || (has_pods && !is_owed && self.is_late()) {
            return Next::Done;
        }
        if has_pods && self.is_late() {
            return Next::AwaitPods;
        }
        let revised = self.revised();
        // A pod that we have evicted would come back to a Node that someone has uncordoned.
        if revised != *note || !old.node.unschedulable {
            return Next::Note(revised);
        }
        let came_back = old.drained().filter(|pod| old.has_come_back(pod) && !old.view.may_refuse_eviction(pod));
        match (Vec::from_iter(came_back.filter(|pod| pod.is_active())), self.soaked_at()) {
            _ if has_pods => Next::Evict,
            _ if is_owed => Next::AwaitPods,
            (pods, _) if !pods.is_empty() => Next::Skip(pods),
            (_, None) => {
                let excluded = !old.node.labels.contains_key(kubernetes::NO_LOAD_BALANCERS);
                Next::Note(NodeDrain { emptied_at: Some(now), excluded, ..revised })
            }
            (_, Some(time)) if time > now => Next::Soak,
            (_, Some(_)) => Next::Done,
        }
    }

    /// The pods that have yet to leave.
    fn remaining(&self) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        let old = self.old;
        old.drained().filter(|pod| !old.has_come_back(pod))
    }

    /// Whether a pod that has left lacks a Ready successor.
    pub fn is_owed(&self) -> bool {
        self.moves.values().any(Move::is_owed)
    }

    /// The note that counts every workload on the Node, if the present one does not.
    pub fn with_newcomers(&self) -> Option<NodeDrain> {
        Some(self.revised()).filter(|it| it.workloads.len() > self.note.workloads.len())
    }

    fn revised(&self) -> NodeDrain {
        let mut note = moves::counted(self.old, self.note);
        for (workload, ready) in &mut note.workloads {
            if self.moves.get(workload.as_str()).is_some_and(|it| it.lacks_successor() && !it.has_replicas) {
                ready.missed_at.get_or_insert(self.old.ctx.now);
            }
        }
        note
    }

    fn limit(&self) -> SignedDuration {
        let timeout = self.old.ctx.provision_timeout();
        self.old.machine.drain_timeout().map_or(timeout, |its| its.min(timeout))
    }

    /// From then on we evict nothing, and leave the rest to Cluster API.
    fn late_at(&self) -> Timestamp {
        self.old.deadline(self.note.since, self.limit())
    }

    pub fn is_late(&self) -> bool {
        self.late_at() <= self.old.ctx.now
    }

    fn soaked_at(&self) -> Option<Timestamp> {
        Some(self.old.ctx.deadline(self.note.emptied_at?, soak(self.old)))
    }

    /// By then the successor of the last pod that we may evict has had its time.
    fn ends_at(&self) -> Timestamp {
        let last = self.soaked_at().into_iter().fold(self.late_at(), Ord::max);
        last.checked_add(self.old.ctx.rules.pod_timeout).unwrap_or(Timestamp::MAX)
    }

    /// When time alone changes what it does.
    pub fn alarms(&self) -> Vec<Timestamp> {
        let own = [self.late_at(), self.ends_at(), self.old.ctx.deadline(self.note.since, LONG_DRAIN)]
            .into_iter()
            .chain(self.soaked_at())
            .chain(self.returns_until());
        let of_pods = self.moves.values().flat_map(|it| &it.starting).map(|pod| self.fails_at(pod));
        let misses = self.note.workloads.values().filter_map(|it| moves::no_longer_missed_at(self.old, it));
        own.chain(of_pods).chain(misses).chain(self.eviction_alarms()).collect()
    }
}
