//! What is tried before a repair, and what repairs may cost.

use super::rest::{Verdict, require};
use crate::api::claim::Target;
use crate::api::marks::Retirement;
use crate::api::reboot::Reboot;
use crate::api::strategy::StrategyChoice;
use crate::sim::remediator::REBOOT_TIMEOUT;
use crate::sim::setup::PROVISION_TIMEOUT;
use crate::sim::{Act, SECOND, Sender, World, millis, name_of};
use crate::view::{Machine, NodeLoss};

/// In one pool whose new Machines fall sick. With no slowing down there would be over a hundred.
const MAX_VMS: usize = 60;
/// After these a person has a say in what becomes of a sick Machine.
const BY_PEOPLE: &[Act] = &[
    Act::AnnotateMachine,
    Act::AnnotatePool,
    Act::CreateRecord,
    Act::KillNode,
    Act::Remediate,
    Act::Retry,
    Act::Cancel,
    Act::DeleteRecord,
    Act::Keep,
    Act::Release,
];

impl World {
    /// Whether a check has asked for it so often that its request stands.
    pub(super) fn keeps_relapsing(&self, machine: &Machine) -> bool {
        self.vms[machine.name()].bad_spells >= 3
    }

    pub(super) fn judge_reboot(&mut self, machine: &Machine, reboot: Option<&Reboot>, sender: Sender) {
        let name = machine.name();
        if machine.reboot.is_some() {
            let has_ended = machine.is_rebooting() && reboot.is_none_or(|it| it.ending.is_some());
            return self.forget_start(has_ended.then_some(name));
        }
        let host = &mut self.vm(name).host;
        (host.asked_at, host.has_given_up) = (sender.read_at, false);
        let pool = self.api.pools.get(machine.pool().unwrap()).cloned();
        if let Some(pool) = pool.filter(|_| !machine.is_in_control_plane() || self.install.watches_control_planes) {
            let (machine, (uid, set, record, attempt, dropped, clock)) = (name.to_owned(), Default::default());
            self.judge_start(&pool, &[Target { machine, uid, set, record, attempt, dropped, clock }], sender);
        }
    }

    /// For a flagged Machine that we delete, or hand back.
    pub(super) fn judge_boot(&mut self, machine: &Machine) {
        let host = &self.vms[machine.name()].host;
        let is_awaited = host.is_booting && !host.has_given_up && self.clock.now < host.asked_at + REBOOT_TIMEOUT;
        let is_left_to_us = !self.deeds.iter().any(|deed| BY_PEOPLE.contains(&deed.act));
        let was_deleted = self.judge.histories[machine.pool().unwrap()].revived.contains(machine.name());
        if is_awaited && is_left_to_us && !was_deleted && !self.keeps_relapsing(machine) {
            self.broke("a host is destroyed while it boots", machine.name().to_owned());
        }
    }

    /// A remediator has a MachineSet delete it.
    pub fn judge_given_up(&mut self, machine: &Machine) {
        self.history(machine.pool().unwrap()).may_create += 1;
        // A move may revive it.
        self.judge.asked_by_hand.insert(machine.name().to_owned());
        if !machine.has_guard && !machine.is_marked() && self.judge.overlaps == 0 {
            self.broke("a remediator has a Machine deleted that nothing guards", machine.name().to_owned());
        }
    }

    /// We let the drain of a Machine begin that was deleted after a reboot was asked for.
    pub(super) fn judge_drain_after_reboot(&mut self, machine: &Machine, how: &Retirement, sender: Sender) {
        let pool = self.api.pools.get(&self.pool_of(machine)).filter(|it| !it.meta.deleting).cloned();
        let is_going = self.api.clusters[&machine.cluster].meta.deleting || sender.is_releasing;
        let Some(pool) = pool.filter(|_| machine.reboot.is_some() && !is_going) else { return };
        self.judge_data(machine, sender);
        let is_late = machine.deleting_since.is_none_or(|it| millis(it) + PROVISION_TIMEOUT * SECOND <= self.clock.now);
        let may_serve = machine.node.is_some() && matches!(machine.node_loss, None | Some(NodeLoss::NotReady));
        let has_room = self.policies.iter().all(|it| it.policy.strategy != StrategyChoice::DeleteFirst);
        let is_first = *how == Retirement::NoSpare && machine.set().is_some() && pool.replicas > 0;
        if is_first && may_serve && has_room && !is_late && !self.judge.goes_first.contains(machine.name()) {
            self.broke("a guarded Machine is drained too soon", machine.name().to_owned());
        }
    }

    pub(super) fn judge_cost(&mut self, pool: &str) {
        if self.limits.has_dying_vms && self.vms.keys().filter(|it| it.starts_with(name_of(pool))).count() > MAX_VMS {
            self.broke("VMs are made without bound", format!("in {pool}"));
        }
    }

    pub(super) fn reboot_at_rest(&self, machine: &Machine) -> Verdict {
        let name = machine.name();
        let is_stopped = !self.api.is_in_contact(&machine.cluster);
        let is_waiting = self.api.records.values().any(|it| it.machine() == name && it.status.waiting_on.is_some());
        let is_left = self.vms[name].host.request.is_some() && !(is_stopped && machine.is_rebooting());
        let is_noted = machine.reboot.is_some() && !is_waiting && !is_stopped && !machine.is_deleting();
        require(!is_left && !is_noted, "a mark is left", || format!("{name} has a reboot"))
    }
}
