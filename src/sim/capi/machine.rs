//! The Machine controller, after `core/reconcilers/machine`, and the VMs behind it.

use std::sync::Arc;

use super::{Write, turn};
use crate::sim::clock::SECOND;
use crate::sim::objects::{named, revision};
use crate::sim::world::{Vm, Who, World};
use crate::view::{ConditionStatus, Kind, Machine, MachineSet, Owner};

pub const FINALIZER: &str = "machine.cluster.x-k8s.io";

impl World {
    pub fn create_machine(&mut self, set: &MachineSet, cluster: &str) -> Arc<Machine> {
        let machine = self.new_machine(set, cluster);
        let boots_at = self.clock.now + self.rng.i64(0..8 * SECOND);
        let boots_at = (!self.provider(set.pool.as_deref().unwrap()).bad_image).then_some(boots_at);
        self.vms.insert(machine.name().to_owned(), Vm { boots_at, ..Vm::default() });
        self.create(Who::Capi, machine)
    }

    pub fn new_machine(&mut self, set: &MachineSet, cluster: &str) -> Machine {
        let pool = set.pool.clone().unwrap();
        let claim = self.api.pools.get(&pool).and_then(|pool| pool.readable_claim());
        // A claim knows the UIDs of its targets only.
        let is_free =
            |name: &mut String| claim.is_none_or(|it| it.target(name).is_some() || !it.existing.contains(name));
        let provider = self.providers.get_mut(&pool).unwrap();
        let reused = if provider.reuses_name { provider.last_gone.take_if(is_free) } else { None };
        // The letter is random, as real names are: Cluster API breaks ties by name.
        let name = reused.unwrap_or_else(|| format!("{pool}-{}{}", self.rng.lowercase(), self.vms.len()));
        Machine {
            meta: named(&name),
            cluster: cluster.to_owned(),
            owner: Owner::Pool { deployment: pool, set: set.meta.name.clone() },
            zone: self.limits.has_zones.then(|| if self.rng.bool() { "east" } else { "west" }.to_owned()),
            finalizers: vec![FINALIZER.to_owned()],
            ..Machine::default()
        }
    }

    pub(super) fn reconcile_machine(&mut self, machine: &Arc<Machine>) -> Vec<Write> {
        if machine.paused || self.capi.cache.is_paused(&machine.cluster) {
            return Vec::new();
        }
        let write = if !machine.is_deleting() { self.report_node(machine) } else { self.drain(machine) };
        write.into_iter().collect()
    }

    fn report_node(&mut self, machine: &Arc<Machine>) -> Option<Write> {
        let vm = &self.vms[machine.name()];
        let (boots_at, is_sick) = (vm.boots_at?, vm.is_sick);
        let ready = ConditionStatus { status: vm.node_ready(), since: self.clock.whole_seconds() };
        if boots_at > self.clock.now {
            self.requeue_at(boots_at, Kind::Machine, machine.name());
            return None;
        }
        self.register_node(machine, true);
        // Without contact the conditions stay as they were.
        if !self.api.is_in_contact(&machine.cluster) {
            return None;
        }
        let cache = &self.capi.cache;
        let outdated = cache.sets.get(machine.set()?)?.revision != revision(cache.pools.get(machine.pool()?)?);
        (machine.node.is_none() || machine.node_ready.status != ready.status || machine.outdated != outdated).then(
            || {
                patch(machine, move |machine| {
                    machine.node = Some(machine.meta.name.clone());
                    turn(&mut machine.node_ready, ready);
                    machine.available = !is_sick;
                    machine.outdated = outdated;
                })
            },
        )
    }

    fn drain(&mut self, machine: &Arc<Machine>) -> Option<Write> {
        let takes = if self.one_in(3) { 0 } else { self.rng.i64(0..6 * SECOND) };
        let drained_at = *self.vms.get_mut(machine.name())?.drained_at.get_or_insert(self.clock.now + takes);
        if machine.deletion_stage.is_none() {
            let node = self.workloads.nodes.get(machine.name()).map(|node| node.name().to_owned());
            return Some(patch(machine, |machine| {
                (machine.deletion_stage, machine.node) =
                    (Some("DrainingNode".to_owned()), machine.node.take().or(node));
            }));
        }
        if !machine.finalizers.iter().any(|finalizer| finalizer == FINALIZER) || !self.drain_node(machine) {
            return None;
        }
        if drained_at > self.clock.now {
            self.requeue_at(drained_at, Kind::Machine, machine.name());
            return None;
        }
        let machine = machine.clone();
        (!self.provider(machine.pool()?).drains_hang).then_some(Box::new(move |world| {
            if world.exists(Kind::Machine, &machine.meta) {
                world.vms.get_mut(machine.name()).unwrap().is_destroyed = true;
                world.delete_node(machine.name());
                world.edit_machine(Who::Capi, machine.name(), |machine| {
                    machine.deletion_stage = Some("DeletionCompleted".to_owned());
                    machine.finalizers.retain(|finalizer| finalizer != FINALIZER);
                });
            }
        }))
    }

    /// The real drain tries again every 20 s, for ever. Here it tries when something has changed.
    pub fn wake_drains(&mut self) {
        for machine in Vec::from_iter(self.capi.cache.machines.values().filter(|it| it.is_deleting()).cloned()) {
            self.wake(Kind::Machine, machine.name());
        }
    }
}

pub(super) fn patch(machine: &Arc<Machine>, edit: impl FnOnce(&mut Machine) + 'static) -> Write {
    let machine = machine.clone();
    Box::new(move |world| {
        if world.exists(Kind::Machine, &machine.meta) {
            world.edit_machine(Who::Capi, machine.name(), edit);
        }
    })
}
