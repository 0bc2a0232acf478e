//! Each delete of ours: the Machine is flagged or a spare, and its pool keeps its capacity.

use std::sync::Arc;

use super::Race;
use crate::api::condition::Truth;
use crate::api::marks::{Retirement, SetBy};
use crate::api::pool::PoolKind;
use crate::api::strategy::{Strategy, StrategyChoice};
use crate::sim::faults::LONGEST_DELAY;
use crate::sim::pools::pool_refresh_of;
use crate::sim::setup::Limits;
use crate::sim::{DAY, Reached, Sender, World, is_ready, millis, name_of, revision};
use crate::view::{Machine, MachineDeployment, MachineRefresh, MachineSet, NodeLoss};

impl World {
    pub(super) fn judge_delete(&mut self, machine: &Machine, sender: Sender) {
        let Some(pool) = self.lasting_pool_of(machine) else { return };
        let (name, pool_name) = (machine.name(), pool.meta.name.as_str());
        let is_target = machine.attempt.is_some() || machine.is_marked_as_flagged();
        // We had deleted it before a move.
        let is_revived =
            (machine.is_detached() || machine.attempt.is_some()) && self.history(pool_name).revived.contains(name);
        if self.ignores_stop(pool_name, is_target && !is_revived, sender) {
            self.broke("a paused or unreachable Cluster is touched", format!("{name} is deleted"));
        }
        let goes_first = machine.readable_attempt().is_some_and(|attempt| attempt.strategy == Strategy::DeleteFirst);
        match is_target {
            // Its set has made no other yet, unless it was detached before the move.
            _ if is_revived => self.history(pool_name).may_create += u32::from(goes_first && !machine.is_detached()),
            true => self.judge_flagged(&pool, machine, sender),
            false => self.judge_spare(&pool, machine, sender),
        }
    }

    fn judge_spare(&mut self, pool: &MachineDeployment, spare: &Machine, sender: Sender) {
        let (name, pool_name) = (spare.name(), &pool.meta.name);
        self.judge_data(spare, sender);
        // It was judged when it left its set.
        if spare.is_detached() {
            return;
        }
        if !self.history(pool_name).spares.contains(name) && !self.history(pool_name).revived.contains(name) {
            return self.broke("the wrong Machine is deleted", format!("we take {name} for a spare"));
        }
        self.history(pool_name).spare_deleted_at = self.version + 1;
        // No Machine goes back to an old set, which then makes another.
        let is_made_again =
            pool.claim.is_none() && spare.set().is_some_and(|set| self.api.sets[set].revision < revision(pool));
        self.history(pool_name).may_create += u32::from(is_made_again);
        // Under `Detach`, a Machine that is being deleted keeps its place until its set makes another.
        let has_place = |it: &Machine| !it.is_deleting() || (pool.claim.is_none() && it.retirement.is_none());
        let places = self.api.machines_of(pool_name).filter(|it| has_place(it)).count() as u32;
        let loses_capacity = pool.claim.is_some() && self.costs_capacity(pool, spare);
        let is_excused = |world: &mut Self| {
            [Race::LateScaleUp, Race::LateLoss].into_iter().any(|race| world.lost_race(race, pool_name, sender))
        };
        if (loses_capacity || places <= owed(pool)) && is_excused(self) {
            self.history(pool_name).may_create += 1;
        } else if loses_capacity {
            self.broke("capacity is lost", format!("we delete {name}, and nothing ready takes its place"));
        } else if places <= pool.replicas && !self.is_short_without_us(pool) {
            self.broke("a spare is wasted", format!("we delete {name}, which its pool needs"));
        }
    }

    /// Whether its sets want fewer Machines than it does, as while someone else has paused it.
    fn is_short_without_us(&self, pool: &MachineDeployment) -> bool {
        let wanted: u32 = self.api.sets_of(&pool.meta.name).map(|set| set.replicas).sum();
        pool.claim.is_none() && (wanted < pool.replicas || self.is_rolling_out(pool))
    }

    fn judge_flagged(&mut self, pool: &MachineDeployment, machine: &Machine, sender: Sender) {
        let (name, pool_name) = (machine.name(), &pool.meta.name);
        let strategy = machine.readable_attempt().map_or(Strategy::Surge, |attempt| attempt.strategy);
        self.reached.push(Reached::Deleted(strategy));
        let keeps_capacity = match strategy {
            Strategy::Surge => !self.costs_capacity(pool, machine),
            Strategy::Detach => self.take_spare_of(machine) || self.missing_without(pool, machine) == 0,
            Strategy::DeleteFirst => self.may_go_first(pool, machine, sender),
        };
        // Whether a Node whose drain is skipped is dead is judged with the workloads.
        let serves_nothing = self.is_given_up(machine, sender) || machine.skips_drain == SetBy::Us;
        let is_late = !keeps_capacity
            && (!serves_nothing || self.is_in_outage(machine))
            && (self.lost_race(Race::LateLoss, pool_name, sender)
                || (pool.claim.is_none() && self.lost_race(Race::LateScaleUp, pool_name, sender)));
        if !keeps_capacity && !serves_nothing && !is_late {
            self.broke("capacity is lost", format!("we delete {name}, and nothing ready takes its place"));
        }

        // Another leader has deleted the spare since this one's read. Whichever delete lands second, the set refills.
        let alive = self.api.machines_of(pool_name).filter(|it| !it.is_deleting()).count() as u32;
        let history = self.history(pool_name);
        let has_lost_spare = alive <= owed(pool) && history.spare_deleted_at > sender.read_from;
        history.may_create += u32::from(has_lost_spare || strategy == Strategy::DeleteFirst);
        if !keeps_capacity && !is_late && self.is_in_outage(machine) {
            self.broke("the outage brake is ignored", format!("we delete {name} with no spare"));
        }
        self.judge_holds(machine, sender);
        self.judge_boot(machine);
        if let Some(Retirement::ReplacedBy(spare)) = &machine.retirement {
            // After a move has revived it, it is replaced once more.
            self.judge.replaced.retain(|_, old| old != name);
            self.judge.replaced.insert(spare.clone(), name.to_owned());
            if !self.api.records.values().any(|it| it.machine() == name) {
                self.note_deleted_record(&pool.meta.name, name);
            }
        }
        self.judge_workloads(machine, sender);
        self.judge_aim(pool, machine, sender);
    }

    pub(super) fn judge_aim(&mut self, pool: &MachineDeployment, machine: &Machine, sender: Sender) {
        let (name, pool_name) = (machine.name(), &pool.meta.name);
        if !self.is_flagged(pool, machine)
            && !self.is_doomed(pool, machine)
            && ![name, pool_name].iter().any(|it| self.lost_race(Race::LateCancel, it, sender))
        {
            self.broke("the wrong Machine is deleted", format!("we delete {name}, which nobody asks for"));
        }
    }

    /// Whether it names a ready Machine that was made while one was detached, and has replaced no other.
    fn take_spare_of(&mut self, machine: &Machine) -> bool {
        let Some(Retirement::ReplacedBy(spare)) = &machine.retirement else { return false };
        let history = self.history(machine.pool().unwrap());
        // The replacement of a spare is the spare from then on.
        let stays_a_spare = history.spares.contains(machine.name()) && history.spares.contains(spare);
        (stays_a_spare || history.spares.remove(spare) || history.revived.remove(spare))
            && self.api.machines.get(spare).is_some_and(|spare| is_ready(spare))
    }

    fn missing_without(&self, pool: &MachineDeployment, leaving: &Machine) -> usize {
        let others = self.api.machines_of(&pool.meta.name).filter(|it| it.name() != leaving.name() && is_ready(it));
        (pool.replicas as usize).saturating_sub(others.count())
    }

    /// Whether a user has chosen `DeleteFirst`, and no more Machines are then missing than the pool's budget.
    fn may_go_first(&mut self, pool: &MachineDeployment, machine: &Machine, sender: Sender) -> bool {
        let policies = self.policies_for(machine, sender);
        let is_chosen = self.judge.goes_first.contains(machine.name())
            || policies.iter().any(|it| it.policy.strategy == StrategyChoice::DeleteFirst);
        let is_in_budget = |it: &Limits| self.missing_without(pool, machine) <= it.per_pool;
        is_chosen && (!is_ready(machine) || policies.iter().any(is_in_budget))
    }

    /// Whether it serves nothing. A Node that is not Ready does once a spare has failed: its own, or one from its pool's
    /// template as we can have read it.
    pub(super) fn is_given_up(&self, machine: &Machine, sender: Sender) -> bool {
        let is_long_lost = |it: &Limits| millis(machine.node_ready.since) + it.dead_after <= self.clock.now;
        let (name, pool) = (machine.name(), machine.pool().unwrap());
        let earlier = self.judge.histories[pool].earlier_template.iter().filter(|(_, until)| *until > sender.read_from);
        let templates = Vec::from_iter(earlier.map(|it| &it.0).chain(self.api.pools.get(pool).map(|it| &it.template)));
        let mut in_pool = self.judge.failed_under.iter().filter(|(it, _)| it.starts_with(name_of(pool)));
        let is_failing = machine.health_check == Truth::False
            || self.api.remediations.contains_key(name)
            || self.policies.iter().any(is_long_lost);
        let has_spare_failed = is_failing
            && (self.judge.failed_under.contains_key(name) || in_pool.any(|(_, it)| templates.contains(&it)));
        match machine.node_loss {
            None if machine.node.is_some() => false,
            None => machine.health_check == Truth::False || self.api.remediations.contains_key(machine.name()),
            Some(NodeLoss::Deleted) => true,
            Some(NodeLoss::Unreachable) => has_spare_failed || self.policies.iter().any(is_long_lost),
            Some(NodeLoss::NotReady) if self.kind == PoolKind::MachinePool => self.policies.iter().any(is_long_lost),
            Some(NodeLoss::NotReady) => has_spare_failed,
        }
    }

    /// Whether it is detached, and a rollout or a scale-down has taken its place.
    pub(super) fn cannot_go_back(&self, pool: &MachineDeployment, machine: &Machine) -> bool {
        let Some(attempt) = machine.readable_attempt().filter(|_| machine.is_detached()) else { return false };
        let set = self.api.sets.get(&attempt.target.set);
        let has_failed = attempt.target.dropped.as_ref().is_some_and(|dropped| dropped.failed);
        // The owner's change takes a while to reach the set, and our cache.
        let history = &self.judge.histories[&pool.meta.name];
        let began = self.started_at(machine.name()).min(history.detached_since) - 2 * LONGEST_DELAY;
        let was_scaled_down = history.scaled_down_at.is_some_and(|at| at >= began);
        let was_deleted = history.revived.contains(machine.name());
        // It is a spare itself, and the set is full without it.
        let is_full = |set: &Arc<MachineSet>| {
            self.api.machines_in(&set.meta.name).filter(|it| !it.is_deleting()).count() >= set.replicas as usize
        };
        let is_unneeded = history.spares.contains(machine.name()) && set.is_some_and(is_full);
        set.is_none_or(|set| set.revision < revision(pool))
            || is_unneeded
            || (has_failed && (was_scaled_down || was_deleted))
    }

    /// Whether it is out of its set for good, and its owner would remove it too. `OnDelete` removes no Machine.
    fn is_doomed(&self, pool: &MachineDeployment, machine: &Machine) -> bool {
        let is_cancelled = |it: &Arc<MachineRefresh>| it.is_cancelled() && !it.retry;
        let is_kept = self.api.records.values().filter(|it| it.machine() == machine.name()).all(is_cancelled);
        let stays = self.kind == PoolKind::MachineDeployment && pool.on_delete && machine.delete_mark != SetBy::Others;
        self.cannot_go_back(pool, machine) && !(stays && is_kept)
    }

    pub(super) fn is_flagged(&self, pool: &MachineDeployment, machine: &Machine) -> bool {
        let name = machine.name();
        let pool_refresh = self
            .api
            .pool_refreshes
            .get(&pool_refresh_of(&pool.meta.name))
            .filter(|it| Some(&it.spec.value) == pool.request.as_ref());
        let is_asked_for = machine.request.is_some()
            || self.judge.asked_by_hand.contains(name)
            || self.api.remediations.contains_key(name)
            || self.keeps_relapsing(machine)
            || pool_refresh.is_some_and(|pool_refresh| pool_refresh.spec.machines.contains(name))
            || (self.limits.has_max_age && self.was_old(machine));
        let is_asked_for = is_asked_for && !self.judge.cancelled_at.contains_key(name);
        is_asked_for && self.api.records.values().any(|it| it.machine() == name && (!it.is_cancelled() || it.retry))
    }

    /// A move resets the time of creation, so the VM's counts.
    fn was_old(&self, machine: &Machine) -> bool {
        self.vms[machine.name()].boots_at.unwrap_or(millis(machine.meta.created)) < self.clock.now - 100 * DAY
    }
}

/// A claim gives back the count that it found, even if the owner has lowered it since.
fn owed(pool: &MachineDeployment) -> u32 {
    pool.readable_claim().map_or(pool.replicas, |claim| claim.replicas.max(pool.replicas))
}
