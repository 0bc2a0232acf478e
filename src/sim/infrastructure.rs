//! The infrastructure machines of a control plane. We do not watch them, and its manager's cache of them wakes nothing.

use super::requests::status;
use super::{Millis, SECOND, Sender, Who, World};
use crate::api::keys;
use crate::error::Error;
use crate::view::{InfrastructureMachine, Kind};

/// The manager's `--sync-period`, after which it reconciles an object that has not changed.
const SYNC_PERIOD: Millis = 600 * SECOND;

#[derive(Default)]
pub struct Infrastructure {
    /// The template that it was made from, and the one that it says it was made from.
    pub template: String,
    pub cloned_from: String,
    /// What the manager's cache has of the latter.
    pub cached: String,
    version: u64,
}

impl Infrastructure {
    pub fn of(template: &str) -> Self {
        let [template, cloned_from, cached] = [template; 3].map(str::to_owned);
        Self { template, cloned_from, cached, version: 1 }
    }

    pub fn is_renamed(&self) -> bool {
        self.cloned_from.starts_with(keys::OURS)
    }
}

impl World {
    /// It has the name of its Machine, and goes with it.
    pub fn read_infrastructure(&self, name: &str) -> Result<InfrastructureMachine, Error> {
        let found = self.api.machines.get(name).map(|_| &self.vms[name].infrastructure).ok_or(status(404))?;
        let cloned_from = Some(found.cloned_from.clone());
        Ok(InfrastructureMachine { path: name.to_owned(), version: found.version, cloned_from })
    }

    pub fn set_cloned_from(&mut self, seen: &InfrastructureMachine, to: &str, sender: Sender) -> Result<(), Error> {
        let (name, to) = (seen.path.clone(), to.to_owned());
        if self.read_infrastructure(&name)?.version != seen.version {
            return Err(status(409));
        }
        self.say(Who::Us(sender.process), || format!("the infrastructure of {name} is cloned from {to}"));
        let infrastructure = &mut self.vm(&name).infrastructure;
        (infrastructure.cloned_from, infrastructure.version) = (to.clone(), seen.version + 1);
        self.judge_cloned_from(&name, sender);

        let lag = self.watch_lag();
        let delay = self.delay_infrastructure_cache(lag);
        self.after(delay, move |world| {
            // A later Machine of this name has an infrastructure machine of its own, which nobody has changed.
            let infrastructure = &mut world.vm(&name).infrastructure;
            if infrastructure.version > 1 {
                infrastructure.cached = to;
            }
        });
        self.after(SYNC_PERIOD, |world| world.wake_every(Kind::ControlPlane));
        Ok(())
    }

    /// Lets no change reach the manager's cache for at least this long. Returns how long.
    pub fn delay_infrastructure_cache(&mut self, delay: Millis) -> Millis {
        let until = &mut self.faults.infrastructure_cached_at;
        *until = (*until).max(self.clock.now + delay);
        *until - self.clock.now
    }
}
