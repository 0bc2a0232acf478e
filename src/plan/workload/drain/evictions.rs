//! Which pods are evicted now: off the Node while the drain goes forward, and back to it afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::Drain;
use crate::plan::write::WorkloadAction;
use crate::view::workload::{Behavior, Pod, Trouble};

/// A pod that names its Node is not stopped by the cordon. It is evicted again no sooner than Cluster API would.
const EVICT_AGAIN_AFTER: SignedDuration = SignedDuration::from_secs(20);
/// A pod that is sent back may land on another Node that cannot run it, and is then sent again.
const RETURN_AGAIN_AFTER: SignedDuration = SignedDuration::from_secs(5);

impl<'a> Drain<'a> {
    /// `tried` has the workloads of which another Node's first pod goes in this same plan.
    pub fn evictions(&self, tried: &mut BTreeSet<String>) -> Vec<WorkloadAction> {
        let old = self.old;
        let order = self.remaining().filter_map(|pod| old.behavior(pod).order()).min();
        let turn = self.remaining().filter(|pod| Some(old.behavior(pod)) == order.map(Behavior::Evict));
        // Nothing starts the others again, or they lose their work. So they go only once there is no cause to go back.
        let (mut first, last): (Vec<_>, Vec<_>) =
            turn.partition(|pod| self.move_of(pod).is_some() || self.is_tied(pod));
        if first.is_empty() && !self.is_owed() {
            first = last;
        }
        first.retain(|pod| !pod.meta.deleting && self.again_at(pod).is_none_or(|time| time <= old.ctx.now));
        first.sort_by_cached_key(|pod| old.view.may_refuse_eviction(pod));

        let mut taken = BTreeMap::new();
        let mut has_room = |pod: &'a Pod, is_owed: bool| {
            old.view.budgets_of(pod).all(|budget| {
                let count =
                    taken.entry((&budget.meta.namespace, &budget.meta.name)).and_modify(|it| *it += 1).or_insert(1);
                // Some operators open a budget only once an eviction has been tried.
                *count <= budget.allows.max(usize::from(!is_owed)) || (budget.never_allows && !is_owed)
            })
        };
        let may_go = |pod: &&'a Arc<Pod>| match self.move_of(pod).filter(|_| pod.serves() && !self.is_tied(pod)) {
            Some((_, its)) if its.is_proven() => has_room(pod, its.is_owed()),
            // One pod goes first, and shows whether the others can follow.
            Some((workload, its)) => its.short == 0 && tried.insert(workload.to_owned()) && has_room(pod, false),
            None => true,
        };
        first.into_iter().filter(may_go).map(|pod| self.evict(pod)).collect()
    }

    fn move_of(&self, pod: &Pod) -> Option<(&'a str, &super::Move<'a>)> {
        let (workload, its) = self.moves.get_key_value(pod.workload.as_deref()?)?;
        self.old.moves_on(pod).then_some((*workload, its))
    }

    /// Whether it can run elsewhere only once another pod has left too, or the other way round.
    fn is_tied(&self, pod: &Pod) -> bool {
        let mut exclusive = self.old.view.claims_of(pod).filter(|claim| !claim.shared);
        let is_used_by_another = |name: &String| {
            let mut others =
                self.old.pods().filter(|it| it.meta.namespace == pod.meta.namespace && it.meta != pod.meta);
            others.any(|other| other.claims.contains(name))
        };
        pod.placement.follows_pods() || exclusive.any(|claim| is_used_by_another(&claim.meta.name))
    }

    fn again_at(&self, pod: &Pod) -> Option<Timestamp> {
        (pod.meta.created > self.note.since).then(|| self.old.ctx.deadline(pod.meta.created, EVICT_AGAIN_AFTER))
    }

    fn evict(&self, pod: &Arc<Pod>) -> WorkloadAction {
        let open = self.old.view.budgets_of(pod).find(|budget| budget.allows > 0);
        WorkloadAction::Evict { pod: pod.clone(), budget_version: open.map_or(0, |budget| budget.meta.version) }
    }

    /// For a drain that is taken back: the successors that fail where they are. One with no Node comes by itself.
    pub fn returns(&self) -> Vec<WorkloadAction> {
        let is_due = |pod: &&Arc<Pod>| !pod.node.is_empty() && self.returns_at(pod) <= self.old.ctx.now;
        self.failing().filter(is_due).map(|pod| self.evict(pod)).collect()
    }

    fn failing(&self) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.moves.values().filter(|it| it.short > 0).flat_map(|it| &it.starting).copied()
    }

    fn returns_at(&self, successor: &Pod) -> Timestamp {
        match successor.trouble {
            Some(Trouble::Failing(_)) => self.old.ctx.deadline(successor.meta.created, RETURN_AGAIN_AFTER),
            _ => self.fails_at(successor),
        }
    }

    pub(super) fn returns_until(&self) -> Option<Timestamp> {
        Some(self.old.ctx.deadline(self.note.returned_at?, self.old.ctx.provision_timeout()))
    }

    /// Whether a drain that is taken back has nothing more to do.
    pub fn has_returned(&self) -> bool {
        let is_short = self.moves.values().any(|it| it.short > 0 && (it.has_replicas || !it.starting.is_empty()));
        !is_short || self.old.machine.is_sick() || self.returns_until().is_some_and(|time| time <= self.old.ctx.now)
    }

    pub(super) fn eviction_alarms(&self) -> impl Iterator<Item = Timestamp> {
        self.remaining().filter_map(|pod| self.again_at(pod)).chain(self.failing().map(|pod| self.returns_at(pod)))
    }
}
