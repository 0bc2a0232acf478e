//! A control plane deletes a Machine whose `HealthCheckSucceeded` and `OwnerRemediated` are both `False`, and then
//! remediates no other until it has made a new one.

use std::sync::Arc;

use crate::api::condition::Truth;
use crate::sim::capi::{Write, on, patch};
use crate::sim::{Who, World};
use crate::view::{ControlPlane, Kind, Machine, Remediating};

impl World {
    /// Returns whether the reconcile ends here. `machines` has the oldest first.
    pub(super) fn remediate(
        &self,
        pool: &Arc<ControlPlane>,
        machines: &[Arc<Machine>],
        writes: &mut Vec<Write>,
    ) -> bool {
        let is_requested = |it: &Machine| it.owner_remediation.as_ref().is_some_and(|it| it.is_requested);
        for recovered in machines.iter().filter(|it| it.health_check == Truth::True && is_requested(it)) {
            writes.push(patch(recovered, |it| {
                let state = it.owner_remediation.as_mut().unwrap();
                (state.is_requested, state.is_refused) = (false, false);
            }));
        }
        if let Some(last) = &pool.remediating {
            if !machines.iter().any(|it| it.meta.created > last.timestamp) {
                return false;
            }
            writes.push(patch(pool, |it| it.remediating = None));
        }
        let sick = machines.iter().filter(|it| it.is_left_to_its_owner());
        let Some(chosen) = sick.min_by_key(|it| (!it.remediation_forced, it.node.is_some(), it.fault().is_none()))
        else {
            return false;
        };
        let is_refused = machines.len() == 1 || !self.keeps_quorum(machines, Some(chosen));
        let is_deferred =
            machines.len() > 1 && machines.iter().any(|it| it.node.is_none() && it.health_check != Truth::False);
        if is_refused || is_deferred {
            writes.push(patch(chosen, move |it| {
                let state = it.owner_remediation.as_mut().unwrap();
                state.is_refused = state.is_requested && !is_deferred;
            }));
            return false;
        }

        let (name, timestamp, pool) = (chosen.name().to_owned(), self.clock.whole_seconds(), pool.clone());
        writes.push(on(chosen, move |world, chosen| {
            if world.admits_deletion(&name) {
                world.judge_remediation(chosen);
                world.delete::<Machine>(Who::Capi, &name);
                world.await_machine(Kind::ControlPlane, &pool.meta.name, &name);
                let note = patch(&pool, move |it| it.remediating = Some(Remediating { machine: name, timestamp }));
                world.queue_entry(Kind::ControlPlane, &pool.meta.name).writes.push_front(note);
            }
        }));
        true
    }
}
