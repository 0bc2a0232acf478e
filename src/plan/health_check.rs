//! Keeps one sick Machine from hiding the others.
//!
//! A MachineHealthCheck's loop stops at the first sick Machine that already has a request, and ours
//! stand for as long as a refresh waits. So while the check has an unhealthy target with no request,
//! the Machines that have one step out of its sight with `skip-remediation`. They step back as soon
//! as it has caught up: only in its sight do they count toward its threshold, and is a recovery noticed.

use std::sync::Arc;

use super::scene::Scene;
use super::{CheckLoad, Report};
use crate::view::Machine;

pub fn step_aside(scene: &Scene) -> Vec<Report> {
    if scene.is_frozen() {
        return Vec::new();
    }
    scene.machines().filter_map(|machine| change(scene, machine)).collect()
}

fn change(scene: &Scene, machine: &Arc<Machine>) -> Option<Report> {
    let is_in_the_way = |load: &CheckLoad| {
        scene.seen.remediations.contains(machine.name()) && load.has_unattended() && !scene.settings.releasing
    };
    let mut loads = scene.seen.health_checks.iter();
    let from = match machine.hidden_from() {
        Some(check) if loads.any(|load| load.check.meta.name == check && is_in_the_way(load)) => return None,
        Some(_) => None,
        None if machine.skip_remediation.is_some() => return None,
        None => {
            let load =
                loads.find(|load| load.check.watches(machine.name()) && is_in_the_way(load) && load.can_spare_all())?;
            Some(load.check.meta.name.clone())
        }
    };
    Some(Report::Hide { machine: machine.clone(), from })
}

impl CheckLoad {
    fn unattended(&self) -> usize {
        self.check.targets.len().saturating_sub(self.check.healthy + self.explained)
    }

    fn has_unattended(&self) -> bool {
        self.unattended() > 0 && !self.check.halted
    }

    /// Under `unhealthyInRange`, too few unhealthy Machines in sight would halt the check.
    fn can_spare_all(&self) -> bool {
        self.unattended() >= self.check.least_unhealthy
    }
}
