//! How the controller is installed, and what an administrator changes about that.

use smart_default::SmartDefault;

use super::{Act, World};
use crate::api::pool::PoolKind;
use crate::plan::Settings;
use crate::view::Kind;

#[derive(SmartDefault)]
pub struct Install {
    /// `--control-planes`.
    #[default = true]
    pub watches_control_planes: bool,
    /// Whether the DELETE of a held Machine is denied.
    pub has_admission_policy: bool,
    /// Whether `machine-refresh release` runs in the controller's place.
    pub is_releasing: bool,
}

impl World {
    pub fn settings(&self) -> Settings {
        let unwatched = Vec::from_iter((!self.install.watches_control_planes).then_some(PoolKind::KubeadmControlPlane));
        Settings { unwatched, releasing: self.install.is_releasing, ..self.limits.settings() }
    }

    /// Whether a change to an object of this kind can reach us. A schedule has pools of one kind only.
    pub fn is_watched_kind(&self, kind: Kind) -> bool {
        match kind {
            Kind::ControlPlane => self.kind == PoolKind::KubeadmControlPlane && self.install.watches_control_planes,
            Kind::MachinePool => self.kind == PoolKind::MachinePool,
            Kind::FleetPolicy => false,
            _ => true,
        }
    }

    pub fn reinstall(&mut self, act: Act) -> Option<()> {
        let install = &mut self.install;
        match act {
            Act::ToggleFlag => install.watches_control_planes ^= true,
            _ if install.is_releasing == (act == Act::Release) => return None,
            _ => install.is_releasing ^= true,
        }
        self.faults.has_delayed = true;
        // What the last process has sent may still land.
        self.judge.overlaps += 1;
        (0..self.processes.len()).for_each(|process| self.stop_process(process));
        self.start_process();
        Some(())
    }
}
