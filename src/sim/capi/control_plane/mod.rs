//! The KubeadmControlPlane controller, after `controlplane/kubeadm/reconcilers/kubeadmcontrolplane`.
//!
//! A reconcile writes its Machines' conditions, and then does the first of these that is due: let a deleting Machine
//! leave etcd, remediate, roll out, scale.

mod members;
mod remediation;

use std::sync::Arc;

pub use self::members::UNKNOWN_HEALTH;
use super::{Write, on, patch};
use crate::api::marks::SetBy;
use crate::sim::{Safeguard, Who, World};
use crate::view::{Cluster, ControlPlane, HealthCheck, Kind, Machine, MachineRefresh, Pool};

impl World {
    pub(super) fn reconcile_control_plane(&mut self, pool: &Arc<ControlPlane>) -> Vec<Write> {
        if pool.pause != SetBy::Nobody || self.capi.cache.is_paused(&pool.cluster) {
            return Vec::new();
        }
        let cached = Vec::from_iter(self.capi.cache.machines_of(&key(pool)).cloned());
        if pool.meta.deleting {
            return self.delete_control_plane(pool, &cached);
        }
        if self.capi.cache.clusters[&pool.cluster].meta.deleting {
            return vec![patch(pool, |it| it.meta.deleting = true)];
        }
        let (mut machines, mut writes) = (Vec::new(), Vec::new());
        for machine in &cached {
            machines.push(self.inspect(pool, machine, &mut writes));
        }
        machines.sort_by_key(|it| it.meta.created);
        if self.api.is_in_contact(&pool.cluster) {
            match machines.iter().filter(|it| it.is_deleting()).min_by_key(|it| it.deleting_since) {
                Some(leaving) => writes.extend(self.leave_etcd(leaving, &machines)),
                None if self.remediate(pool, &machines, &mut writes) => {}
                None => writes.extend(self.scale_control_plane(pool, &machines)),
            }
        }
        if !pool.acknowledged {
            let generation = pool.meta.generation;
            writes.push(patch(pool, move |it| it.acknowledged = it.meta.generation == generation));
        }
        writes
    }

    /// `machines` has the oldest first, and none that is being deleted.
    fn scale_control_plane(&self, pool: &Arc<ControlPlane>, machines: &[Arc<Machine>]) -> Option<Write> {
        let is_rolling_out = machines.iter().any(|it| it.outdated);
        if machines.len() < pool.replicas as usize + usize::from(is_rolling_out && !pool.forbids_surge) {
            let passes_preflight = machines.iter().all(|it| it.fault().is_none())
                || (pool.remediating.is_some() && self.keeps_quorum(machines, None));
            let is_surge = machines.len() >= pool.replicas as usize;
            return (passes_preflight && !self.providers[&key(pool)].blocked).then(|| add_machine(pool, is_surge));
        }
        let chosen =
            self.choose_for_deletion(machines).filter(|_| is_rolling_out || machines.len() > pool.replicas as usize)?;
        let is_short = machines.len() <= pool.replicas as usize;
        let (name, is_outdated) = (pool.meta.name.clone(), chosen.outdated);
        machines.iter().all(|it| it.fault().is_none() || it == chosen).then_some(on(chosen, move |world, chosen| {
            if world.admits_deletion(chosen.name()) {
                world.judge_member_deletion(chosen, is_outdated, is_short);
                world.delete::<Machine>(Who::Capi, chosen.name());
                world.await_machine(Kind::ControlPlane, &name, chosen.name());
            }
        }))
    }

    fn choose_for_deletion<'a>(&self, machines: &'a [Arc<Machine>]) -> Option<&'a Arc<Machine>> {
        let is_marked = |it: &Machine| match it.delete_mark {
            SetBy::Us => self.without != Some(Safeguard::DeleteMark),
            by => by == SetBy::Others,
        };
        machines
            .iter()
            .min_by_key(|it| (!is_marked(it), !it.outdated, is_marked(it) || !it.outdated || it.fault().is_none()))
    }

    /// Our admission policy denies the DELETE of a held Machine.
    pub fn admits_deletion(&mut self, name: &str) -> bool {
        let is_denied = self.install.has_admission_policy && self.api.machines[name].is_held;
        if is_denied {
            self.say("", || format!("the deletion of {name} is denied"));
        }
        !is_denied
    }

    /// It removes its pre-terminate hook first, so the admission policy lets these deletes pass.
    fn delete_control_plane(&self, pool: &Arc<ControlPlane>, machines: &[Arc<Machine>]) -> Vec<Write> {
        let delete = |machine: &Arc<Machine>| {
            on(machine, |world, machine| {
                world.remove_pre_terminate_hook(machine.name());
                world.delete::<Machine>(Who::Capi, machine.name());
            })
        };
        let remove = on(pool, |world, pool| {
            if world.api.machines_of(&key(pool)).next().is_none() {
                world.remove::<ControlPlane>(Who::Capi, &pool.meta.name);
                world.collect_garbage_of(&key(pool));
                world.finish_deleting_cluster(&pool.cluster);
            }
        });
        machines.iter().map(delete).chain([remove]).collect()
    }

    /// A schedule with a control plane has no other pool in its Cluster.
    fn finish_deleting_cluster(&mut self, name: &str) {
        if self.api.clusters.get(name).is_some_and(|it| it.meta.deleting) {
            self.remove::<Cluster>(Who::Capi, name);
            self.remove::<HealthCheck>(Who::Kube, &format!("{name}-check"));
            for record in Vec::from_iter(self.api.records.values().filter(|it| it.cluster() == Some(name)).cloned()) {
                self.remove::<MachineRefresh>(Who::Kube, &record.meta.name);
            }
        }
    }
}

fn key(pool: &Arc<ControlPlane>) -> String {
    Pool::ControlPlane(pool).key()
}

/// A new Machine ends the remediation that is in progress.
fn add_machine(pool: &Arc<ControlPlane>, is_surge: bool) -> Write {
    on(pool, move |world, pool| {
        let machine = world.new_member(&key(pool), &pool.template);
        world.create(Who::Capi, machine.clone());
        world.judge_member_creation(&machine, is_surge);
        world.await_machine(Kind::ControlPlane, &pool.meta.name, machine.name());
        if pool.remediating.is_some() {
            world.patch(Who::Capi, pool, |it| it.remediating = None);
        }
    })
}
