//! What holds a refresh or its Machine: closed gates, the brakes, `keep` and `guardDeletes`.

use super::Race;
use crate::api::condition::Truth;
use crate::api::reason::Reason;
use crate::api::strategy::StrategyChoice;
use crate::sim::faults::LONGEST_DELAY;
use crate::sim::setup::PROVISION_TIMEOUT;
use crate::sim::{SECOND, Sender, World, is_ready, millis};
use crate::view::{Machine, MachineDeployment, Meta, NodeLoss};

impl World {
    /// For a flagged Machine that we delete.
    pub(super) fn judge_holds(&mut self, machine: &Machine, sender: Sender) {
        let name = machine.name();
        let was_read = |version: &u64| *version <= sender.read_from;
        let is_closed =
            [name, &machine.cluster].iter().any(|it| self.judge.gate_closed_at.get(*it).is_some_and(was_read));
        // A person who deletes a record has us forget its replacement.
        let mut replacements = self.api.machines_of(machine.pool().unwrap()).filter(|it| {
            let old = self.judge.replaced.get(it.name());
            old.is_some_and(|old| !self.judge.dismissed.contains(old)) && !it.is_deleting()
        });
        let has_failed = replacements.any(|it| self.judge.sick_since.get(it.name()).is_some_and(was_read));
        let own = machine.readable_attempt().map(|attempt| &attempt.target);
        let claimed = || self.api.pools[machine.pool()?].readable_claim()?.target(name);
        let record = own.or_else(claimed).and_then(|target| self.api.records.get(&target.record));
        let is_to_be_kept = record.is_some_and(|it| it.spec.keeps() && was_read(&it.meta.version));

        drop(replacements);
        if is_to_be_kept && !machine.has_keep_hook {
            self.broke("a VM that was to be kept is destroyed", format!("we delete {name} without the hook"));
        } else if is_closed && self.is_planned(machine) {
            self.broke("a closed gate is ignored", format!("we delete {name}"));
        } else if has_failed && self.is_planned(machine) {
            self.broke("a healthy Machine goes while a replacement is sick", format!("we delete {name}"));
        }
    }

    pub(super) fn is_planned(&self, machine: &Machine) -> bool {
        let began = self.started_at(machine.name()) - LONGEST_DELAY;
        let began_as_a_repair = self.judge.recovered_at.get(machine.name()).is_some_and(|at| *at >= began);
        !self.is_repair(machine) && !began_as_a_repair && machine.node.is_some() && machine.health_check != Truth::False
    }

    /// Whether the schedule began with it.
    fn is_original(&self, machine: &Machine) -> bool {
        self.vms[machine.name()].boots_at.is_some_and(|time| time < 0)
    }

    /// Counts so that the share of sick Nodes is at its lowest: only the first Machines as sick, among all that there are.
    pub(super) fn note_outage(&mut self, cluster: &str) {
        let staying = || self.api.machines.values().filter(|it| it.cluster == cluster && !it.is_deleting());
        let is_sick = |it: &Machine| it.is_sick() && self.is_original(it);
        let sick = staying().filter(|it| is_sick(it) && !it.is_in_control_plane()).count();
        match sick > 1 && sick * 2 > staying().count() {
            true => drop(self.judge.outage_since.entry(cluster.to_owned()).or_insert(self.clock.now)),
            false => drop(self.judge.outage_since.remove(cluster)),
        }
    }

    /// Other pools are counted from the cache, and the write may be late too.
    pub(super) fn is_in_outage(&self, machine: &Machine) -> bool {
        let since = self.judge.outage_since.get(&machine.cluster);
        let may_return = machine.node.is_some() && machine.node_loss != Some(NodeLoss::Deleted);
        let lag = if self.faults.has_delayed { 2 * LONGEST_DELAY } else { SECOND };
        may_return && since.is_some_and(|since| since + lag < self.clock.now)
    }

    /// A VM is destroyed.
    pub fn judge_destruction(&mut self, name: &str) {
        if self.api.machines[name].has_keep_hook {
            self.broke("a VM that was to be kept is destroyed", name.to_owned());
        }
    }

    /// For a Machine that has had the hook of `keep` since its deletion began.
    pub(super) fn judge_discard(&mut self, machine: &Machine) {
        let is_going = |meta: Option<&Meta>| meta.is_none_or(|meta| meta.deleting);
        let pool = self.api.pools.get(&self.pool_of(machine));
        if !is_going(self.api.clusters.get(&machine.cluster).map(|it| &it.meta)) && !is_going(pool.map(|it| &it.meta)) {
            self.broke("a VM that was to be kept is destroyed", format!("we discard {}", machine.name()));
        }
    }

    /// A drain begins of a Machine that a person has deleted while it had the guard.
    pub(super) fn judge_guarded_drain(&mut self, pool: &MachineDeployment, machine: &Machine) {
        let (name, key) = (machine.name(), &pool.meta.name);
        let Some(version) = self.judge.guarded.remove(name) else { return };
        let is_late = machine.deleting_since.is_none_or(|it| millis(it) + PROVISION_TIMEOUT * SECOND <= self.clock.now);
        let is_guarding = self
            .policies
            .iter()
            .skip(1)
            .all(|it| it.policy.guard_deletes && it.policy.strategy != StrategyChoice::DeleteFirst);
        let ready = || self.api.machines_of(key).filter(|it| is_ready(it));
        let is_short = ready().count() < pool.replicas as usize && ready().all(|it| self.is_original(it));
        // These may each be why the pool is short, or why Cluster API would have deleted the Machine itself.
        let is_disturbed = self.history(key).changed_at > 0 || self.race_began(Race::LateLoss, key) > version;
        let is_guarding = is_guarding && !self.judge.goes_first.contains(name);
        if is_short && is_guarding && !is_late && !is_disturbed && self.is_planned(machine) && self.is_original(machine)
        {
            self.broke("a guarded Machine is drained too soon", name.to_owned());
        }
    }

    /// Whether a refresh can be at rest for this reason. `None` if it is not about these.
    pub(super) fn is_true_of_holds(&self, reason: Reason, machine: &Machine) -> Option<bool> {
        let is_closed = |name: &str| self.judge.gate_closed_at.contains_key(name);
        let is_failed =
            |it: &Machine| !self.is_original(it) && (it.is_sick() || self.api.remediations.contains_key(it.name()));
        match reason {
            Reason::GateClosed => Some(is_closed(machine.name()) || is_closed(&machine.cluster)),
            Reason::ReplacementUnhealthy => Some(self.api.machines_of(machine.pool()?).any(|it| is_failed(it))),
            _ => None,
        }
    }
}
