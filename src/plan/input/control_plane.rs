//! The questions that only a control plane raises.

use jiff::{SignedDuration, Timestamp};

use super::{Context, after};
use crate::view::{Machine, OwnerRemediation};

/// A static pod that restarts, or an etcd member that another is joining, is back within this time.
const TO_RESTART_A_COMPONENT: SignedDuration = SignedDuration::from_secs(30);

impl Context<'_> {
    /// Whether its control plane has been asked to, has not refused, and has no other remediation in progress.
    pub fn is_about_to_be_remediated(&self, machine: &Machine) -> bool {
        machine.is_left_to_its_owner()
            && machine.owner_remediation.as_ref().is_some_and(|state| !state.is_refused)
            && self.snapshot.control_plane.as_ref().is_none_or(|control_plane| control_plane.remediating.is_none())
    }

    /// When a remediation that its control plane has been asked for, and has not begun, needs a person.
    pub fn remediation_late_at(&self, state: &OwnerRemediation) -> Timestamp {
        self.deadline(state.since, self.provision_timeout())
    }

    /// When a control-plane Machine counts as down: its control plane then makes no spare, and can only remediate it.
    pub fn down_at(&self, machine: &Machine) -> Option<Timestamp> {
        let (fault, running_since) = (machine.fault()?, self.running_since()?);
        match machine.node_loss {
            Some(_) => Some(self.now),
            // Its control plane calls every component of such a Machine down, whether it runs or not.
            None if machine.is_deleting() => None,
            None => Some(after(fault.down_since?.max(running_since), TO_RESTART_A_COMPONENT)),
        }
    }

    pub fn is_down(&self, machine: &Machine) -> bool {
        self.down_at(machine).is_some_and(|time| time <= self.now)
    }
}
