//! The MachineHealthCheck controller, after `core/reconcilers/machinehealthcheck`. Under stock remediation, a request
//! for a worker stands for the condition `OwnerRemediated=False`.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Write, on, patch};
use crate::api::condition::Truth;
use crate::sim::remediator::try_first;
use crate::sim::{Millis, SECOND, Who, World, millis, named};
use crate::view::{HealthCheck, Kind, Machine, Remediation};

/// Shorter than our own timeout, so that the check asks for our slow spares.
const NODE_STARTUP_TIMEOUT: Millis = 40 * SECOND;

impl World {
    pub(super) fn reconcile_health_check(&mut self, check: &Arc<HealthCheck>) -> Vec<Write> {
        if self.capi.cache.is_paused(&check.cluster) || !self.api.is_in_contact(&check.cluster) {
            return Vec::new();
        }
        let is_target = |m: &&Arc<Machine>| m.cluster == check.cluster && !m.paused && m.skip_remediation.is_none();
        let targets: Vec<_> = self.capi.cache.machines.values().filter(is_target).cloned().collect();
        let (mut healthy, mut unhealthy) = (Vec::new(), Vec::new());
        for machine in &targets {
            let deadline = millis(machine.meta.created) + NODE_STARTUP_TIMEOUT;
            match &machine.node {
                None if deadline > self.clock.now => self.requeue_at(deadline, Kind::HealthCheck, &check.meta.name),
                None => unhealthy.push(machine),
                Some(_) if self.vms[machine.name()].failure.is_some() || machine.remediation_forced => {
                    unhealthy.push(machine)
                }
                Some(_) if !machine.is_deleting() => healthy.push(machine),
                Some(_) => {}
            }
        }
        let halted = targets.len() - healthy.len() > self.limits.check_threshold;

        let mut writes = Vec::new();
        for machine in unhealthy {
            if !halted && machine.is_in_control_plane() && (self.is_stock || !check.asks_us) {
                writes.extend(ask_owner(machine, self.clock.whole_seconds()));
            } else if !halted {
                // The real loop returns here, where it should go on to the next Machine.
                if self.api.remediations.contains_key(machine.name()) && !self.is_stock {
                    break;
                }
                writes.push(create_request(machine));
            }
            writes.extend(set_succeeded(machine, Truth::False));
        }
        for machine in &healthy {
            if !halted && self.api.remediations.contains_key(machine.name()) {
                let name = machine.name().to_owned();
                writes.push(Box::new(move |world: &mut World| world.remove::<Remediation>(Who::Capi, &name)));
            }
            writes.extend(set_succeeded(machine, Truth::True));
        }

        let targets = targets.iter().filter(|_| check.asks_us).map(|machine| machine.name().to_owned()).collect();
        let status = (targets, healthy.len(), halted);
        if status != (check.targets.clone(), check.healthy, check.halted) {
            writes.push(patch(check, move |it| (it.targets, it.healthy, it.halted) = status));
        }
        writes
    }
}

/// The garbage collector would at once remove a request whose Machine is gone.
fn create_request(machine: &Arc<Machine>) -> Write {
    on(machine, |world, machine| {
        if !world.api.remediations.contains_key(machine.name()) {
            let try_first = world.limits.tries_first.then(try_first);
            world.create(Who::Capi, Remediation { meta: named(machine.name()), try_first });
        }
    })
}

fn ask_owner(machine: &Arc<Machine>, now: Timestamp) -> Option<Write> {
    let is_due = !machine.is_deleting() && !machine.owner_remediation.as_ref()?.is_requested;
    is_due.then(|| {
        patch(machine, move |it| {
            let state = it.owner_remediation.as_mut().unwrap();
            (state.is_requested, state.since) = (true, now);
        })
    })
}

fn set_succeeded(machine: &Arc<Machine>, succeeded: Truth) -> Option<Write> {
    (machine.health_check != succeeded).then(|| {
        patch(machine, move |it| {
            it.health_check = succeeded;
            it.owner_remediation.iter_mut().for_each(|state| state.check_is_ours = false);
        })
    })
}
