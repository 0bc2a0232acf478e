//! `clusterctl move`: the Cluster is paused, and its objects come back with new UIDs and no status.

use super::capi::{FINALIZER, UNKNOWN_HEALTH};
use super::{Act, SECOND, Stored, Who, World, named, set_finalizer};
use crate::view::{
    Cluster, ConditionStatus, ControlPlane, HealthCheck, Machine, MachineDeployment, MachinePool, MachineRefresh,
    MachineSet, PoolRefresh, Remediation,
};

impl World {
    pub fn begin_move(&mut self, pool: &MachineDeployment) -> Option<()> {
        // It refuses while a Machine has no Node, or a pool is being deleted.
        let is_refused = self.api.machines.values().any(|m| m.cluster == pool.cluster && m.node.is_none());
        if is_refused || self.api.pools.values().any(|pool| pool.meta.deleting) {
            return None;
        }
        self.pause_cluster(&pool.cluster, true);
        self.act_within(SECOND / 2..3 * SECOND, Act::Arrive, &pool.meta.name);
        Some(())
    }

    pub fn finish_move(&mut self, cluster: &str, pool: &str) -> Option<()> {
        let lacks_vm = self.has_workloads && self.api.machines.keys().any(|name| self.vms[name].is_destroyed);
        let is_paused = self.api.clusters.get(cluster).is_some_and(|it| it.paused && !it.meta.deleting);
        let has_lost_its_pool = |it: &Machine| it.pool().is_some_and(|pool| !self.api.pools.contains_key(pool));
        let is_deleting_pool = self.api.pools.values().any(|pool| pool.meta.deleting)
            || self.api.machines.values().any(|it| has_lost_its_pool(it));
        if !is_paused || is_deleting_pool || lacks_vm {
            return None;
        }
        // Whatever the source's controller still sends stays at the source.
        (0..self.processes.len()).for_each(|process| self.stop_process(process));
        self.faults.first_at_target = self.processes.len();
        self.judge_move(cluster);

        self.copy_to_target(cluster, |it: &mut Cluster| it.seen_paused = ConditionStatus::default());
        self.copy_to_target(cluster, |it: &mut MachineDeployment| {
            (it.observed_generation, it.seen_paused, it.refreshing) = Default::default();
        });
        self.copy_to_target(cluster, |it: &mut MachineSet| {
            (it.acknowledged, it.scaling_up, it.seen_paused, it.counted) = Default::default();
            it.refreshing = None;
        });
        self.copy_to_target(cluster, |it: &mut ControlPlane| (it.acknowledged, it.refreshing) = Default::default());
        self.copy_to_target(cluster, |it: &mut MachinePool| it.refreshing = None);
        self.copy_to_target(cluster, |it: &mut Machine| {
            it.owner_remediation.iter_mut().for_each(|state| **state = Default::default());
            it.member.iter_mut().for_each(|member| member.fault = Some(UNKNOWN_HEALTH));
            (it.node, it.node_ready, it.available, it.outdated, it.health_check) = Default::default();
            (it.deletion_stage, it.deleting_since, it.node_loss, it.refreshing, it.seen_paused) = Default::default();
            set_finalizer(it, FINALIZER, true);
        });
        self.copy_to_target(cluster, |it: &mut HealthCheck| (it.targets, it.healthy, it.halted) = Default::default());
        self.copy_to_target(cluster, |it: &mut MachineRefresh| it.status = Default::default());
        self.copy_to_target(cluster, |_: &mut PoolRefresh| {});
        self.copy_to_target(cluster, |_: &mut Remediation| {});
        self.vms.values_mut().for_each(|vm| vm.drained_at = None);
        // With every UID new, nothing tells a namesake from a Machine that went just before the move.
        self.providers.values_mut().for_each(|provider| provider.last_gone = None);
        self.judge.is_moving = false;

        self.restart_capi();
        self.start_process();
        self.act_within(0..3 * SECOND, Act::ResumeCluster, pool);
        Some(())
    }

    /// An object's name begins with that of its Cluster. A Machine that was deleting arrives alive.
    fn copy_to_target<V: Stored>(&mut self, cluster: &str, wipe_status: impl Fn(&mut V)) {
        for (_, view) in V::table(&self.api).clone().into_iter().filter(|(name, _)| name.starts_with(cluster)) {
            let mut view = V::clone(&view);
            *view.meta_mut() = named(&view.meta().name);
            wipe_status(&mut view);
            self.create(Who::User, view);
        }
    }
}
