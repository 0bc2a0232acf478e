//! Each step of ours, at the instant when it lands.

use std::sync::Arc;

use super::{Race, targets_of};
use crate::api::claim::Target;
use crate::api::marks::SetBy;
use crate::api::reason::Reason;
use crate::plan::Step;
use crate::sim::setup::PROVISION_TIMEOUT;
use crate::sim::{SECOND, Sender, World, cluster_of};
use crate::view::{Machine, MachineSet};

impl World {
    pub fn judge_step(&mut self, step: &Step, sender: Sender) {
        let name = &step.object().1.name;
        if matches!(step, Step::EndAttempt { .. } | Step::Release { .. }) {
            // The attempt was over when the record went.
            self.judge.cancelled_at.retain(|_, version| *version <= sender.read_from);
        }
        match step {
            Step::Delete { machine } | Step::Detach { machine, .. } if machine.is_in_control_plane() => {
                self.broke("a control plane's Machine is taken from it", step.describe());
            }
            Step::Hold { machine, .. } => self.judge_hold(machine, sender),
            Step::Discard { machine } => self.judge_discard(machine),
            Step::LiftHold { machine, retirement } => self.judge_lift(machine, retirement.as_ref(), sender),
            Step::HandBack { machine, .. } => self.judge_hand_back(machine, sender),
            Step::NoteReboot { machine, reboot } => self.judge_reboot(machine, reboot.as_ref(), sender),
            Step::LiftGuard { machine, retirement: Some(how), .. } => {
                self.judge_drain_after_reboot(machine, how, sender)
            }
            Step::Claim { claim, .. } => {
                let (pool, version) = (self.api.pools[name].clone(), self.version + 1);
                if pool.pause != SetBy::Nobody || pool.claim.is_some() {
                    self.broke("another's pause is taken over", format!("on {name}"));
                }
                self.judge_start(&pool, &claim.targets, sender);
                (self.history(name).claimed_at, self.history(name).is_raised) = (version, false);
            }
            Step::EndAttempt { machine } => self.forget_spares(machine),
            Step::Begin { machine, attempt } => {
                self.forget_spares(machine);
                let Some(pool) = self.api.pools.get(machine.pool().unwrap()).cloned() else { return };
                self.judge_start(&pool, std::slice::from_ref(&attempt.target), sender);
            }
            Step::Release { pool: seen } if seen.pause == SetBy::Us && self.api.pools[name].pause == SetBy::Others => {
                self.broke("another's pause is lifted", format!("on {name}"));
            }
            Step::ResumeSet { .. } if self.api.sets[name].pause == SetBy::Others => {
                self.broke("another's pause is lifted", format!("on {name}"));
            }
            Step::Scale { replicas, surge, .. } => {
                let set = self.api.sets[name].clone();
                self.judge_scale(&set, *replicas, surge.is_some() && *replicas > set.replicas, sender);
            }
            Step::Detach { machine, .. } if !machine.is_deleting() => self.judge_detach(machine, sender),
            // Someone else has deleted it, and that asks no budget.
            Step::Detach { machine, .. } if machine.retirement.is_none() && machine.attempt.is_none() => {
                self.forget_start(Some(name))
            }
            Step::Amend { claim, .. } => self.note_failures(name, &claim.targets),
            Step::AmendAttempt { machine, attempt } => {
                self.note_failures(machine.pool().unwrap(), std::slice::from_ref(&attempt.target));
            }
            Step::Mark { machine, retirement, .. } => self.note_mark(machine, retirement, sender),
            Step::Delete { .. } => self.judge_delete(&self.api.machines[name].clone(), sender),
            _ => {}
        }
    }

    fn note_failures(&mut self, pool: &str, targets: &[Target]) {
        for Target { machine, dropped, .. } in targets {
            let Some(why) = dropped.as_ref().filter(|it| it.failed).map(|it| it.why.reason) else { continue };
            if why == Reason::ProvisionTimeout && self.started_at(machine) + PROVISION_TIMEOUT * SECOND > self.clock.now
            {
                self.broke("an attempt fails before its time", machine.clone());
            }
            self.judge.failed_under.extend(self.api.pools.get(pool).map(|it| (machine.clone(), it.template.clone())));
        }
    }

    /// Whether nothing may be scaled or deleted in the pool, and the write cannot be excused.
    pub(super) fn ignores_stop(&mut self, pool: &str, needs_contact: bool, sender: Sender) -> bool {
        let cluster = cluster_of(pool);
        let is_stopped = self.api.is_paused(cluster) || (needs_contact && !self.api.is_in_contact(cluster));
        is_stopped && !self.lost_race(Race::LateStop, pool, sender)
    }

    fn judge_scale(&mut self, set: &MachineSet, replicas: u32, is_raise: bool, sender: Sender) {
        let name = set.pool.as_str();
        if replicas != set.replicas && self.ignores_stop(name, false, sender) {
            self.broke("a paused Cluster is touched", format!("{} is scaled", set.meta.name));
        }
        if replicas < set.replicas {
            self.history(name).lowered_from = sender.read_from;
        }
        let Some(pool) = self.api.pools.get(name).cloned().filter(|it| is_raise && !it.meta.deleting) else { return };
        let (more, history) = (replicas - set.replicas, self.history(name));
        let is_repeated = std::mem::replace(&mut history.is_raised, true);
        history.spares.clear();
        history.may_create += more;

        let is_for_an_earlier_claim = history.claimed_at > sender.read_from && !pool.seen_paused.is_true();
        let is_unguarded = pool.pause == SetBy::Nobody || pool.claim.is_none() || is_for_an_earlier_claim;
        if is_unguarded && self.race_began(Race::LiftedPause, name) > sender.read_from {
            self.excuse_scale_down(Race::LiftedPause, name, more as usize);
        } else if is_unguarded {
            self.broke("a set is raised without a pause", set.meta.name.clone());
        } else if is_repeated || more as usize > targets_of(&pool) {
            self.broke("too many spares are asked for", format!("{} is raised to {replicas}", set.meta.name));
        }
    }

    fn judge_detach(&mut self, machine: &Machine, sender: Sender) {
        let (name, pool) = (machine.name(), machine.pool().unwrap());
        if self.ignores_stop(pool, false, sender) {
            self.broke("a paused Cluster is touched", format!("{name} is detached"));
        }
        if !self.api.machines_of(pool).any(|it| it.is_detached() && !it.may_be_draining()) {
            self.history(pool).detached_since = self.started_at(name);
            // An earlier attempt's spare may still wait for its set to delete it.
            let spares = &self.judge.histories[pool].spares;
            let is_new = |it: &&Arc<Machine>| {
                self.vms[it.name()].serial >= sender.read_from || (it.is_surplus && spares.contains(it.name()))
            };
            let new = Vec::from_iter(self.api.machines_of(pool).filter(is_new).map(|it| it.name().to_owned()));
            let staying = self.api.machines_of(pool).filter(|it| !it.is_deleting()).count();
            let has_surplus = self.api.pools.get(pool).is_some_and(|it| staying > it.replicas as usize);
            // The last detached Machine may have been deleted only after our read.
            if self.race_began(Race::LateLoss, pool) <= sender.read_from && !has_surplus {
                self.history(pool).spares.clear();
            }
            self.history(pool).spares.extend(new);
        }
        self.history(pool).may_create += 1;
    }
}
