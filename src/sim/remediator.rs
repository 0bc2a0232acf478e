//! A provider's remediation, as those of Metal3 and Hetzner are: it reboots the host, and may give up.

use super::requests::status;
use super::{Millis, SECOND, Who, World, named};
use crate::api::condition::Truth;
use crate::api::keys;
use crate::api::marks::SetBy;
use crate::api::reboot::Reboot;
use crate::api::remediation::{TemplateRef, TryFirst};
use crate::error::Error;
use crate::runtime::api::Write;
use crate::view::{Machine, Meta, ProviderRequest, Remediator, RequestTemplate};

pub const REBOOT_TIMEOUT: Millis = 90 * SECOND;

/// What the remediator has done for one VM.
#[derive(Default)]
pub struct Host {
    pub request: Option<ProviderRequest>,
    /// When we last began to wait for a reboot.
    pub asked_at: Millis,
    pub is_booting: bool,
    pub has_given_up: bool,
}

pub fn try_first() -> Box<TryFirst> {
    let (api_version, kind, name) = ("provider/v1".into(), "HostRemediationTemplate".into(), "reboot".into());
    let timeout = format!("{}s", REBOOT_TIMEOUT / SECOND).as_str().into();
    Box::new(TryFirst { template_ref: TemplateRef { api_version, kind, name }, timeout })
}

impl World {
    pub fn read_remediator(&self, machine: &str, reboot: &Reboot) -> Result<Remediator, Error> {
        match &self.vms[machine].host.request {
            Some(request) if self.api.machines.contains_key(machine) => Ok(Remediator::Asked(request.clone())),
            _ if reboot.is_asked || reboot.ending.is_some() => Ok(Remediator::Idle(None)),
            _ if self.limits.lacks_template => Err(status(404)),
            _ => Ok(Remediator::Idle(Some(RequestTemplate { kind: reboot.kind.clone(), ..Default::default() }))),
        }
    }

    pub fn create_provider_request(&mut self, Write { body, .. }: Write) -> Result<(), Error> {
        let (metadata, uid) = (&body["metadata"], format!("r{}", self.clock.now));
        let name = metadata["name"].as_str().unwrap().to_owned();
        // The garbage collector takes a request whose Machine is gone.
        if self.api.machines.get(&name).is_none_or(|it| metadata["ownerReferences"][0]["uid"] != it.meta.uid) {
            return Ok(());
        }
        if self.vm(&name).host.request.is_some() {
            return Err(status(409));
        }
        let made_for = metadata["annotations"][keys::REBOOT].as_str().map(|since| since.parse().unwrap());
        let meta = Meta { uid: uid.clone(), ..named(&name) };
        self.vm(&name).host.request = Some(ProviderRequest { meta, made_for, ..Default::default() });
        self.say("provider", || format!("is asked to reboot {name}"));

        // Boots outlast `deadNode.after` in most schedules.
        let (boots_in, outcome) = (self.rng.i64(SECOND..35 * SECOND), self.rng.u32(..6));
        if outcome > 0 {
            self.reboot(&name, boots_in, outcome > 3);
        }
        if outcome < 3 {
            let delay = self.rng.i64(0..2 * SECOND) + if outcome > 0 { boots_in } else { 0 };
            self.after(delay, move |world| world.give_up(&name, &uid, outcome < 2));
        }
        Ok(())
    }

    /// A finalizer may keep it for a while.
    pub fn delete_provider_request(&mut self, name: &str, Write { body, .. }: Write) -> Result<(), Error> {
        let request = self.vm(name).host.request.as_mut().filter(|it| body["preconditions"]["uid"] == it.meta.uid);
        request.ok_or(status(404))?.meta.deleting = true;
        self.say("provider", || format!("is no longer asked to reboot {name}"));
        let (name, delay) = (name.to_owned(), self.rng.i64(0..5 * SECOND));
        self.after(delay, move |world| drop(world.vm(&name).host.request.take_if(|it| it.meta.deleting)));
        Ok(())
    }

    fn reboot(&mut self, name: &str, boots_in: Millis, cures: bool) {
        let (name, vm) = (name.to_owned(), self.vm(name));
        if vm.is_lost || std::mem::replace(&mut vm.host.is_booting, true) {
            return;
        }
        let (serial, before) = (vm.serial, vm.failure.replace(Truth::Unknown));
        self.wake_all();
        self.report_node_health();
        self.after(boots_in, move |world| {
            let vm = world.vm(&name);
            if vm.serial == serial && std::mem::take(&mut vm.host.is_booting) && !vm.is_lost {
                vm.failure = vm.failure.and(before).filter(|_| !cures);
                world.say("provider", || format!("{name} has booted"));
                world.wake_all();
                world.report_node_health();
            }
        });
    }

    /// `asks_owner` is `OwnerRemediated=False`, on which the owner deletes a Machine that fails its check.
    fn give_up(&mut self, name: &str, uid: &str, asks_owner: bool) {
        let host = &mut self.vm(name).host;
        let Some(request) = host.request.as_mut().filter(|it| it.meta.uid == uid) else { return };
        (request.has_given_up, host.has_given_up) = (true, true);
        self.say("provider", || format!("gives up on {name}"));
        let Some(machine) = self.api.machines.get(name).cloned() else { return };
        let fails = machine.health_check == Truth::False && self.vms[name].failure.is_some();
        if !asks_owner || !fails || machine.is_deleting() || self.api.is_paused(&machine.cluster) {
            return;
        }
        if machine.is_in_control_plane() {
            let now = self.clock.whole_seconds();
            self.patch(Who::Capi, &machine, |it| {
                it.owner_remediation.iter_mut().for_each(|state| (state.is_requested, state.since) = (true, now));
            });
        } else if machine.set().is_some_and(|set| self.api.sets[set].pause == SetBy::Nobody) {
            self.judge_given_up(&machine);
            self.delete::<Machine>(Who::Capi, name);
        }
    }
}
