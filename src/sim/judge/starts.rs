//! Each first step of ours, against the policy and the budgets.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Race;
use crate::api::claim::Target;
use crate::api::marks::Retirement;
use crate::sim::faults::LONGEST_DELAY;
use crate::sim::setup::Limits;
use crate::sim::{Millis, Reached, SECOND, Sender, World, millis};
use crate::view::{Machine, MachineDeployment};

/// What the judge remembers of a refresh that has started.
#[derive(Clone, Copy)]
pub struct Start {
    process: usize,
    version: u64,
    /// When the pass that made it had begun to read.
    at: Millis,
    /// False for a Machine that served nothing, and once it has excused another leader's start.
    counts: bool,
    is_repair: bool,
}

impl World {
    pub(super) fn judge_start(&mut self, pool: &MachineDeployment, targets: &[Target], sender: Sender) {
        let (name, limits) = (&pool.meta.name, self.policies[sender.policy].clone());
        let machines = Vec::from_iter(targets.iter().filter_map(|it| self.api.machines.get(&it.machine).cloned()));
        let counts =
            pool.claim.is_none() && targets.len() > 1 || !machines.iter().all(|it| self.is_given_up(it, sender));
        if limits.policy.paused || (limits.starts_nothing() && counts) {
            self.broke("a paused or invalid policy is ignored", format!("a refresh starts in {name}"));
        }
        let is_automatic = |it: &Machine| {
            it.request.is_none() && pool.request.is_none() && !self.judge.asked_by_hand.contains(it.name())
        };
        if machines.iter().any(|it| self.is_in_outage(it) && is_automatic(it))
            && !self.lost_race(Race::LateCancel, name, sender)
        {
            self.broke("the outage brake is ignored", format!("a refresh starts in {name}"));
        }
        if targets.len() > 1 {
            self.reached.push(Reached::Batch);
        } else if counts && self.api.machines_of(name).any(|it| it.is_detached() && !it.is_deleting()) {
            self.reached.push(Reached::Window);
        }

        let is_repair = machines.iter().any(|machine| self.is_repair(machine));
        // One that lands late does no harm if the policy has come to allow it.
        let exceeded = |world: &Self| {
            let under = |limits| world.exceeded_budget(pool, targets, is_repair, limits, sender);
            under(&limits).filter(|_| counts && under(&world.limits).is_some())
        };
        while let Some(budget) = exceeded(self) {
            let is_unseen = |it: &Start| it.counts && it.process != sender.process && it.version > sender.started_at;
            let in_flight = Vec::from_iter(self.api.pools.values().flat_map(|it| self.in_flight(it, false)));
            let unseen = in_flight.into_iter().find(|it| self.judge.starts.get(*it).is_some_and(is_unseen));
            let Some(unseen) = unseen.map(str::to_owned) else {
                return self.broke("a budget is exceeded", format!("a start in {name} exceeds the {budget}"));
            };
            self.judge.starts.entry(unseen).and_modify(|start| start.counts = false);
            self.excuse(Race::TwoLeaders);
        }
        let start = Start { process: sender.process, version: self.version + 1, at: sender.read_at, counts, is_repair };
        // A second leader may begin beside a claim, whose time still counts from its own start.
        let is_new = |it: &&Target| pool.readable_claim().is_none_or(|claim| claim.target(&it.machine).is_none());
        self.judge.starts.extend(targets.iter().filter(is_new).map(|target| (target.machine.clone(), start)));
        self.history(name).targets.extend(targets.iter().map(|target| target.machine.clone()));
        self.history(name).started_under = sender.policy;
    }

    /// A mark of another leader's keeps a refresh in flight, as its start does.
    pub(super) fn note_mark(&mut self, machine: &Machine, retirement: &Retirement, sender: Sender) {
        let flagged = if let Retirement::SpareFor(flagged) = retirement { flagged } else { machine.name() };
        if let Some(start) = self.judge.starts.get_mut(flagged) {
            (start.process, start.version) = (sender.process, self.version + 1);
        }
    }

    /// As for a reboot that has ended. What follows is a start of its own, or a guarded delete.
    pub(super) fn forget_start(&mut self, machine: Option<&str>) {
        machine.and_then(|it| self.judge.starts.get_mut(it)).into_iter().for_each(|start| start.counts = false);
    }

    pub(super) fn started_at(&self, machine: &str) -> Millis {
        self.judge.starts.get(machine).map_or(0, |start| start.at)
    }

    pub(super) fn is_repair(&self, machine: &Machine) -> bool {
        // A first step comes from the cache, which may be this far behind.
        let was_just_sick = |at: &Millis| self.clock.now <= at + 20 * SECOND;
        machine.is_sick()
            || self.keeps_relapsing(machine)
            || self.judge.recovered_at.get(machine.name()).is_some_and(was_just_sick)
            || self.api.remediations.contains_key(machine.name())
    }

    fn exceeded_budget(
        &self,
        pool: &MachineDeployment,
        targets: &[Target],
        is_repair: bool,
        limits: &Limits,
        sender: Sender,
    ) -> Option<&'static str> {
        // A repair may pass this start, also while that is on its way.
        let counts = |it: &Start| it.counts && (is_repair || !it.is_repair || it.version <= sender.sent_at);
        let count_in = |fits: &dyn Fn(&MachineDeployment) -> bool| -> BTreeSet<&str> {
            let in_flight = self.api.pools.values().filter(|it| fits(it)).flat_map(|it| self.in_flight(it, is_repair));
            // A guarded delete asks no budget, so it may begin beside any start.
            let counted = in_flight.filter(|name| self.judge.starts.get(*name).is_some_and(counts));
            counted.chain(targets.iter().map(|target| target.machine.as_str())).collect()
        };
        let in_cluster = count_in(&|it| it.cluster == pool.cluster);
        let zones =
            BTreeSet::from_iter(in_cluster.iter().filter_map(|name| self.api.machines.get(*name)?.zone.as_ref()));
        [
            (count_in(&|it| it.meta.name == pool.meta.name).len() > limits.per_pool, "pool's budget"),
            (in_cluster.len() > limits.per_cluster, "Cluster's budget"),
            (count_in(&|_| true).len() > self.limits.fleet, "fleet's budget"),
            (zones.len() > 1, "limit of one zone"),
        ]
        .into_iter()
        .find_map(|(is_exceeded, budget)| is_exceeded.then_some(budget))
    }

    /// The flagged Machines of a pool, from their start until what we deleted for them is gone. A repair passes those
    /// that have stood still for 30 s, and those during which the Cluster has been paused or out of contact.
    pub(super) fn in_flight<'a>(&'a self, pool: &'a MachineDeployment, for_a_repair: bool) -> BTreeSet<&'a str> {
        let is_stopped = self.api.is_paused(&pool.cluster) || !self.api.is_in_contact(&pool.cluster);
        let resumed_at = self.judge.resumed_at.get(&pool.cluster);
        let was_stopped =
            |name: &str| is_stopped || resumed_at.is_some_and(|at| at + LONGEST_DELAY >= self.started_at(name));
        let is_recent = |time: Timestamp| !for_a_repair || millis(time) + 30 * SECOND > self.clock.now;
        let moves = |it: &Target| !for_a_repair || (it.clock == Default::default() && it.dropped.is_none());
        let is_rolling_back = |name: &str| self.api.machines.get(name).is_some_and(|it| it.attempt.is_some());
        let claimed = pool.readable_claim().into_iter().flat_map(|claim| &claim.targets).filter(|it| moves(it));
        let by_machine = self.api.machines_of(&pool.meta.name).filter_map(|machine| {
            let flagged = match (&machine.retirement, machine.readable_attempt()) {
                (Some(Retirement::SpareFor(flagged)), _) if for_a_repair && is_rolling_back(flagged) => return None,
                _ if for_a_repair && machine.is_set_aside() => return None,
                (Some(Retirement::SpareFor(flagged)), _) => flagged,
                (_, Some(attempt)) => moves(&attempt.target).then_some(machine.name())?,
                (None, None) if machine.is_rebooting() => machine.name(),
                (retirement, None) => retirement.as_ref().map(|_| machine.name())?,
            };
            machine.deleting_since.is_none_or(is_recent).then_some(flagged)
        });
        claimed.map(|it| it.machine.as_str()).chain(by_machine).filter(|it| !for_a_repair || !was_stopped(it)).collect()
    }
}
