//! `clusterctl move`: the Cluster is paused, and its objects come back with new UIDs and no status.

use super::acts::Act;
use super::capi::FINALIZER;
use super::clock::SECOND;
use super::objects::{Stored, named};
use super::ours;
use super::world::{Event, Who, World};
use crate::view::{Cluster, Deployment, HealthCheck, Machine, Receipt, Record, Remediation, Set, Signal};

impl World {
    pub fn begin_move(&mut self, pool: &Deployment) -> Option<()> {
        // It refuses while a Machine has no Node, or a pool is being deleted.
        let is_refused = self.api.machines.values().any(|m| m.cluster == pool.cluster && m.node.is_none());
        if is_refused || self.api.pools.values().any(|pool| pool.meta.deleting) {
            return None;
        }
        self.pause_cluster(&pool.cluster, true);
        let arrive = Event::Act { act: Act::Arrive, pool: pool.meta.name.clone() };
        self.clock.after(self.rng.i64(SECOND / 2..3 * SECOND), arrive);
        Some(())
    }

    pub fn finish_move(&mut self, cluster: &str, pool: &str) -> Option<()> {
        if !self.api.is_paused(cluster) || self.api.pools.values().any(|pool| pool.meta.deleting) {
            return None;
        }
        // Whatever the source's controller still sends stays at the source.
        for process in 0..self.processes.len() {
            self.run_ours(process, ours::Event::Die);
        }
        self.trouble.first_at_target = self.processes.len();
        self.judge_move(cluster);

        self.carry(cluster, |it: &mut Cluster| it.seen_paused = Signal::default());
        self.carry(cluster, |it: &mut Deployment| {
            (it.observed_generation, it.seen_paused, it.posted) = Default::default();
        });
        self.carry(cluster, |it: &mut Set| (it.acknowledged, it.scaling_up) = Default::default());
        self.carry(cluster, |it: &mut Machine| {
            (it.node, it.node_ready, it.available, it.outdated, it.health_check) = Default::default();
            (it.deletion_stage, it.posted) = Default::default();
            if !it.finalizers.iter().any(|finalizer| finalizer == FINALIZER) {
                it.finalizers.push(FINALIZER.to_owned());
            }
        });
        self.carry(cluster, |it: &mut HealthCheck| (it.targets, it.healthy, it.halted) = Default::default());
        self.carry(cluster, |it: &mut Record| it.status = Default::default());
        self.carry(cluster, |_: &mut Receipt| {});
        self.carry(cluster, |_: &mut Remediation| {});
        self.vms.values_mut().for_each(|vm| vm.drained_at = None);
        // With every UID new, nothing tells a namesake from a Machine that went just before the move.
        self.sites.values_mut().for_each(|site| site.last_gone = None);
        self.judge.is_moving = false;

        self.restart_capi();
        self.start_process();
        let resume = Event::Act { act: Act::ResumeCluster, pool: pool.to_owned() };
        self.clock.after(self.rng.i64(0..3 * SECOND), resume);
        Some(())
    }

    /// An object's name begins with that of its Cluster. A Machine that was deleting arrives alive.
    fn carry<V: Stored>(&mut self, cluster: &str, wipe_status: impl Fn(&mut V)) {
        let views: Vec<_> =
            V::table(&self.api).values().filter(|it| it.meta().name.starts_with(cluster)).cloned().collect();
        for view in views {
            let mut view = V::clone(&view);
            *view.meta_mut() = named(&view.meta().name);
            wipe_status(&mut view);
            self.create(Who::User, view);
        }
    }
}
