//! The sixth promise: a planned refresh deletes a Machine only once its pods run elsewhere.

use super::workloads::{Deletion, Rule};
use crate::api::marks::SetBy;
use crate::api::policy::DrainBy;
use crate::sim::setup::PROVISION_TIMEOUT;
use crate::sim::workload::{Storage, is_healthy};
use crate::sim::{SECOND, World};
use crate::view::workload::Pod;

pub const GOES_TOO_SOON: Rule = ("a Machine goes before its pods run elsewhere", |it| {
    let is_promised = it.limits.policy.drain.by == DrainBy::Refresh && it.machine.skips_drain == SetBy::Nobody;
    is_promised && it.world.is_planned(it.machine) && (it.has_pods_to_move() || it.lacks_a_successor())
});

impl Deletion<'_> {
    /// Evictions that are still refused when the time is over are left to Cluster API.
    fn has_pods_to_move(&self) -> bool {
        let is_late = self.has_lasted(PROVISION_TIMEOUT * SECOND, |node| node.moving_since);
        !is_late && !self.is_cut_short() && self.pods().any(is_healthy)
    }

    /// Whoever waits for the pool does not wait for a successor that is only slow.
    fn lacks_a_successor(&self) -> bool {
        let mut moved = self.world.judge.moved.get(self.machine.name()).into_iter().flatten();
        moved.any(|(application, healthy)| {
            let pods = || self.cluster.pods_of(application).filter(|pod| pod.is_active());
            let is_awaited = |pod: &Pod| pod.pending && (pod.trouble.is_some() || !self.is_cut_short());
            self.cluster.applications.contains_key(application)
                && pods().filter(|pod| !pod.pending).count() < *healthy
                && pods().any(|pod| is_awaited(pod))
        })
    }

    /// Whether the pool's owner waits for the drain, or a repair has done so for 30 s.
    fn is_cut_short(&self) -> bool {
        let (world, pool) = (self.world, self.machine.pool().unwrap());
        let holds_pool = world.api.pools[pool].claim.is_some() || self.machine.is_in_control_plane();
        let repair_waits = holds_pool && world.api.machines_of(pool).any(|it| world.is_repair(it));
        world.is_changed_by_owner(&world.api.pools[pool])
            || (repair_waits && self.has_lasted(30 * SECOND, |node| node.moving_since))
    }
}

impl World {
    pub fn judge_eviction(&mut self, pod: &Pod) {
        let application = &pod.labels["app"];
        let can_move = |volume: &Option<Storage>| !matches!(volume, Some(Storage::OnNode(_)));
        if is_healthy(pod) && self.workloads.application_of(pod).is_some_and(|it| can_move(&it.volume)) {
            let healthy = self.workloads.pods_of(application).filter(|pod| is_healthy(pod)).count();
            let healthy = healthy.min(self.workloads.applications[application].replicas);
            self.judge.moved.entry(pod.node.clone()).or_default().entry(application.clone()).or_insert(healthy);
        }
    }
}
