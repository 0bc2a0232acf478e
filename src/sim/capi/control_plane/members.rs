//! The Machines of a control plane: their components, their `UpToDate`, and their members of etcd.

use std::sync::Arc;

use super::key;
use crate::api::condition::Truth;
use crate::sim::World;
use crate::sim::capi::machine::AWAITS_PRE_TERMINATE_HOOK;
use crate::sim::capi::{Write, on, patch};
use crate::sim::infrastructure::Infrastructure;
use crate::view::{ControlPlane, Fault, Kind, Machine, Member, Owner, Reference};

pub const UNKNOWN_HEALTH: Fault = Fault { condition: "APIServerPodHealthy", down_since: None };

impl World {
    /// A Machine of the control plane, and its VM. The caller stores it.
    pub fn new_member(&mut self, pool: &str, template: &str) -> Machine {
        let machine = self.new_machine(Owner::ControlPlane { pool: pool.to_owned() });
        let vm = self.vm(machine.name());
        (vm.infrastructure, vm.has_pre_terminate_hook) = (Infrastructure::of(template), true);
        let infrastructure = Reference { name: machine.name().to_owned(), ..Reference::default() };
        Machine { member: Some(Box::new(Member { infrastructure, fault: Some(UNKNOWN_HEALTH) })), ..machine }
    }

    /// The Machine with the conditions that this reconcile finds, and acts on. Adds the write that stores them.
    pub(super) fn inspect(
        &self,
        pool: &Arc<ControlPlane>,
        seen: &Arc<Machine>,
        writes: &mut Vec<Write>,
    ) -> Arc<Machine> {
        let vm = &self.vms[seen.name()];
        let Infrastructure { template, cached, .. } = &vm.infrastructure;
        let outdated = pool.template != *if self.providers[&key(pool)].ignores_cloned_from { template } else { cached };
        let down_since = seen.fault().and_then(|it| it.down_since).or(Some(self.clock.whole_seconds()));
        // Static pods run on a Node that is not Ready, but nothing is known of them if its kubelet is silent.
        let fault = match seen.node {
            _ if !self.api.is_in_contact(&pool.cluster) => seen.fault().cloned(),
            None => Some(UNKNOWN_HEALTH),
            Some(_) if vm.is_destroyed || vm.component_fails || !vm.has_pre_terminate_hook => {
                Some(Fault { down_since, ..UNKNOWN_HEALTH })
            }
            Some(_) => (vm.failure == Some(Truth::Unknown)).then_some(UNKNOWN_HEALTH),
        };
        let set = move |it: &mut Machine| (it.outdated, it.member.as_mut().unwrap().fault) = (outdated, fault.clone());
        let mut found = Machine::clone(seen);
        set(&mut found);
        writes.extend((found != **seen).then(|| patch(seen, set)));
        found.into()
    }

    /// Once the Machine has been drained, its member is removed, unless that would cost the quorum.
    pub(super) fn leave_etcd(&self, leaving: &Arc<Machine>, machines: &[Arc<Machine>]) -> Option<Write> {
        let is_due = leaving.deletion_stage.as_deref() == Some(AWAITS_PRE_TERMINATE_HOOK)
            && self.vms[leaving.name()].has_pre_terminate_hook
            && (machines.len() == 1 || self.keeps_quorum(machines, Some(leaving)));
        is_due.then(|| on(leaving, |world, leaving| world.remove_pre_terminate_hook(leaving.name())))
    }

    pub(super) fn remove_pre_terminate_hook(&mut self, name: &str) {
        if std::mem::take(&mut self.vm(name).has_pre_terminate_hook) {
            self.say("capi", || format!("{name} leaves etcd"));
            self.wake(Kind::Machine, name);
        }
    }

    /// Whether an API server and etcd's quorum are left without this Machine, or else with one more that may fail.
    pub(super) fn keeps_quorum(&self, machines: &[Arc<Machine>], leaving: Option<&Arc<Machine>>) -> bool {
        let is_member = |it: &&Arc<Machine>| it.node.is_some() && self.vms[it.name()].has_pre_terminate_hook;
        let members = Vec::from_iter(machines.iter().filter(is_member).filter(|it| Some(*it) != leaving));
        let healthy = members.iter().filter(|it| it.fault().is_none()).count();
        match leaving {
            Some(leaving) if leaving.node.is_none() => healthy > 0,
            Some(_) => healthy > members.len() / 2,
            None if members.len() == 1 => healthy == 1,
            None => healthy > members.len().div_ceil(2),
        }
    }
}
