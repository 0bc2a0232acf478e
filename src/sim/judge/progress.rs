//! Whatever stock Cluster API mends, we must mend, unless we stand at a named stop.

use std::sync::Arc;

use crate::api::marks::SetBy;
use crate::api::reason::Reason::{self, *};
use crate::api::refresh::Phase;
use crate::sim::{World, is_ready};
use crate::view::{Machine, MachineDeployment, MachineRefresh};

/// The stops that protect data or capacity, and the pauses that a person has set. That each is true is judged at rest.
const STOPS: &[Reason] = &[
    LocalVolume,
    VolumeStranded,
    BudgetBlocksDrain,
    ClusterUnhealthy,
    ZoneUnhealthy,
    OtherZoneDown,
    MachinesMissing,
    PolicyPaused,
    PolicyInvalid,
];

impl World {
    /// `stock` is asked only if its answer matters: where we have mended everything, it cannot have done better.
    pub fn judge_progress(&mut self, stock: impl FnOnce(&World) -> World) {
        let is_watched = |pool: &&_| self.is_watched(pool);
        let left = Vec::from_iter(self.api.pools.values().map(AsRef::as_ref).filter(is_watched).filter_map(|pool| {
            let machine = self.broken_machines(pool).find(|machine| !self.stands_at_a_stop(machine))?;
            Some((pool.meta.name.clone(), machine.name().to_owned()))
        }));
        if left.is_empty() {
            return;
        }
        let stock = stock(self);
        if let Some((pool, machine)) = left.into_iter().find(|(pool, _)| stock.has_mended(pool)) {
            self.broke("stock Cluster API would have mended it", format!("{pool} still has {machine}"));
        }
    }

    /// Whether a health check is at work on it. Cluster API's own pauses and threshold stop either remediation.
    fn is_watched(&self, pool: &MachineDeployment) -> bool {
        let cluster = &pool.cluster;
        self.api.checks.values().any(|check| check.cluster == *cluster && !check.halted)
            && !pool.meta.deleting
            && !self.install.is_releasing
            && !self.api.is_paused(cluster)
            && self.api.is_in_contact(cluster)
    }

    fn broken_machines<'a>(&'a self, pool: &'a MachineDeployment) -> impl Iterator<Item = &'a Machine> {
        self.api.machines_of(&pool.meta.name).map(AsRef::as_ref).filter(|it| !it.is_deleting() && !is_ready(it))
    }

    fn has_mended(&self, pool: &str) -> bool {
        self.api.pools.get(pool).is_some_and(|pool| self.broken_machines(pool).next().is_none())
    }

    fn stands_at_a_stop(&self, machine: &Machine) -> bool {
        let name = machine.name();
        let (pool, set) = (machine.pool().unwrap(), machine.set().and_then(|set| self.api.sets.get(set)));
        // A spare stands where its attempt does.
        let is_spare = self.has_attempts(pool) && self.judge.histories[pool].spares.contains(name);
        let is_about_it = |it: &&Arc<MachineRefresh>| it.machine() == name || (is_spare && it.pool() == Some(pool));
        let sick = self.sick_in(&machine.cluster);
        let has_failed = |it: &MachineRefresh| it.status.phase == Some(Phase::Failed);
        let is_stopped =
            |record: &Arc<MachineRefresh>| match record.status.waiting_on.as_deref().and_then(Reason::named) {
                _ if record.is_cancelled() && record.machine() == name => true,
                // Someone has asked for it by name and its spares have failed. It goes when the brake lifts: the outage
                // ends, or the policy starts refreshes again.
                _ if has_failed(record) && (sick > 1 || self.limits.starts_nothing()) => true,
                // It is named before the brake, which is what holds a Machine whose Node is not Ready.
                Some(PoolHeld) => sick > 1,
                reason => reason.is_some_and(|reason| STOPS.contains(&reason)),
            };
        machine.paused
            || (machine.is_in_control_plane()
                && (self.api.pools[pool].pause == SetBy::Others || self.is_up_to_its_control_plane(machine)))
            || (machine.is_detached()
                && self.api.pools[pool].on_delete
                && self.is_paused_by_others(&self.api.pools[pool]))
            || set.is_some_and(|set| set.pause == SetBy::Others)
            || self.judge.dismissed.contains(name)
            || self.api.records.values().filter(is_about_it).any(is_stopped)
    }
}
