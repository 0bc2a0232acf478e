//! Each step of ours, at the instant when it lands.

use std::collections::BTreeSet;

use super::{Race, targets_of};
use crate::api::claim::Claim;
use crate::api::marks::{Retirement, SetBy};
use crate::plan::Step;
use crate::sim::setup::Limits;
use crate::sim::{DAY, Reached, Sender, World, cluster_of, millis};
use crate::view::{Machine, MachineDeployment, MachineSet};

impl World {
    pub fn judge_step(&mut self, step: &Step, sender: Sender) {
        let name = &step.object().1.name;
        match step {
            Step::Claim { claim, .. } => self.judge_claim(&self.api.pools[name].clone(), claim, sender),
            Step::Release { pool: seen } if seen.pause == SetBy::Us && self.api.pools[name].pause == SetBy::Others => {
                self.broke("another's pause is lifted", format!("on {name}"));
            }
            Step::Release { pool } if self.judge.histories[name].raised_at > Some(sender.read_from) => {
                self.excuse_scale_down(Race::OvertakenRaise, name, targets_of(pool));
            }
            Step::Scale { replicas, surge, .. } => {
                let set = self.api.sets[name].clone();
                self.judge_scale(&set, *replicas, surge.is_some() && *replicas > set.replicas, sender);
            }
            Step::Mark { machine, .. } => self.note_budget_use(machine.pool().unwrap(), sender),
            Step::Delete { .. } => self.judge_delete(&self.api.machines[name].clone(), sender),
            _ => {}
        }
    }

    fn judge_claim(&mut self, pool: &MachineDeployment, claim: &Claim, sender: Sender) {
        let name = &pool.meta.name;
        if pool.pause != SetBy::Nobody || pool.claim.is_some() {
            self.broke("another's pause is taken over", format!("on {name}"));
        }
        if self.policies[sender.policy].starts_nothing() {
            self.broke("a paused or invalid policy is ignored", format!("{name} is claimed"));
        }
        if claim.targets.len() > 1 {
            self.reached.push(Reached::Batch);
        }
        let is_unseen = |pool: &str| {
            let mut uses = self.judge.histories[pool].used_budget_at.iter();
            uses.any(|(process, version)| *process != sender.process && *version > sender.started_at)
        };
        let others = || self.api.pools.values().map(AsRef::as_ref).filter(|it| it.meta.name != *name);
        let exceeded = |others| self.exceeded_budget(pool, claim, others, &self.policies[sender.policy]);
        if let Some(budget) = exceeded(others().filter(|it| !is_unseen(&it.meta.name)).collect()) {
            self.broke("a budget is exceeded", format!("the claim on {name} exceeds the {budget}"));
        } else if exceeded(others().collect()).is_some() {
            self.excuse(Race::TwoLeaders);
        }
        let version = self.version + 1;
        let history = self.history(name);
        (history.claimed_at, history.raised_at, history.claimed_under) = (version, None, sender.policy);
        self.note_budget_use(name, sender);
    }

    fn note_budget_use(&mut self, pool: &str, sender: Sender) {
        let version = self.version + 1;
        self.history(pool).used_budget_at.insert(sender.process, version);
    }

    /// The budget that the claim exceeds, together with what is in flight in these other pools.
    fn exceeded_budget(
        &self,
        pool: &MachineDeployment,
        claim: &Claim,
        others: Vec<&MachineDeployment>,
        limits: &Limits,
    ) -> Option<&'static str> {
        let mut in_cluster: BTreeSet<&str> = claim.targets.iter().map(|target| target.machine.as_str()).collect();
        let mut elsewhere = 0;
        for other in others {
            match other.cluster == pool.cluster {
                true => in_cluster.extend(self.in_flight(other)),
                false => elsewhere += self.in_flight(other).len(),
            }
        }
        let zones: BTreeSet<_> =
            in_cluster.iter().filter_map(|name| self.api.machines.get(*name)?.zone.as_ref()).collect();
        [
            (claim.targets.len() > limits.per_pool, "pool's budget"),
            (in_cluster.len() > limits.per_cluster, "Cluster's budget"),
            (in_cluster.len() + elsewhere > self.limits.fleet, "fleet's budget"),
            (zones.len() > 1, "limit of one zone"),
        ]
        .into_iter()
        .find_map(|(is_exceeded, budget)| is_exceeded.then_some(budget))
    }

    /// The flagged Machines of a pool, from their claim until what we deleted for them is gone.
    pub(super) fn in_flight<'a>(&'a self, pool: &'a MachineDeployment) -> BTreeSet<&'a str> {
        let claimed = pool.readable_claim().into_iter().flat_map(|claim| &claim.targets).map(|it| it.machine.as_str());
        let leaving =
            self.api.machines_of(&pool.meta.name).filter_map(|machine| match machine.retirement.as_ref()? {
                Retirement::ReplacedBy(_) => Some(machine.name()),
                Retirement::SpareFor(flagged) => Some(flagged.as_str()),
            });
        claimed.chain(leaving).collect()
    }

    fn judge_scale(&mut self, set: &MachineSet, replicas: u32, is_raise: bool, sender: Sender) {
        let name = set.pool.as_deref().unwrap();
        let cluster = cluster_of(name);
        if replicas != set.replicas && self.api.is_paused(cluster) && !self.lost_race(Race::LateStop, cluster, sender) {
            self.broke("a paused Cluster is touched", format!("{} is scaled", set.meta.name));
        }
        if replicas < set.replicas {
            self.history(name).lowered_from = sender.read_from;
        }
        let Some(pool) = self.api.pools.get(name).cloned().filter(|_| is_raise) else { return };
        let (more, version) = (replicas.saturating_sub(set.replicas), self.version + 1);
        let was_released = self.race_began(Race::OvertakenRaise, name) > sender.read_from;
        let history = self.history(name);
        let is_overtaken = was_released && (pool.claim.is_none() || history.claimed_at > sender.read_from);
        let is_repeated = history.raised_at.replace(version).is_some();
        if !is_overtaken {
            history.spares.clear();
        }
        history.may_create += more;

        if is_overtaken {
            self.excuse_scale_down(Race::OvertakenRaise, name, more as usize);
        } else if pool.pause == SetBy::Nobody && self.lost_race(Race::LiftedPause, name, sender) {
            self.excuse_scale_down(Race::LiftedPause, name, more as usize);
        } else if pool.pause == SetBy::Nobody {
            self.broke("a set is raised without a pause", set.meta.name.clone());
        } else if is_repeated || more as usize > targets_of(&pool) {
            self.broke("too many spares are asked for", format!("{} is raised to {replicas}", set.meta.name));
        }
    }

    fn judge_delete(&mut self, machine: &Machine, sender: Sender) {
        let (name, cluster, pool_name) = (machine.name(), &machine.cluster, machine.pool().unwrap());
        let Some(pool) = self.lasting_pool_of(machine) else { return };
        let is_spare = self.history(pool_name).spares.contains(name);
        let is_stopped = self.api.is_paused(cluster) || (!is_spare && !self.api.is_in_contact(cluster));
        if is_stopped && !self.lost_race(Race::LateStop, cluster, sender) {
            self.broke("a paused or unreachable Cluster is touched", format!("{name} is deleted"));
        }
        // A dead Node has no capacity to lose. Whether it is dead is judged with the workloads.
        if self.costs_capacity(&pool, machine)
            && machine.skips_drain != SetBy::Us
            && !self.lost_race(Race::LateLoss, pool_name, sender)
            && !(pool.claim.is_none() && self.lost_race(Race::LateScaleUp, pool_name, sender))
        {
            self.broke("capacity is lost", format!("we delete {name}, and nothing ready takes its place"));
        }
        // A claim gives back the count that it found, even if the owner has lowered it since.
        let owed = pool.readable_claim().map_or(pool.replicas, |claim| claim.replicas.max(pool.replicas));
        let alive = self.api.machines_of(pool_name).filter(|it| !it.is_deleting()).count() as u32;
        if is_spare {
            self.history(pool_name).spare_deleted_at = self.version + 1;
            let races = [Race::LateScaleUp, Race::LateLoss];
            if alive <= owed && races.into_iter().any(|race| self.lost_race(race, pool_name, sender)) {
                self.history(pool_name).may_create += 1;
            } else if alive <= pool.replicas {
                self.broke("a spare is wasted", format!("we delete {name}, which its pool needs"));
            }
            return;
        }

        // Another leader has deleted the spare since this one's read. Whichever delete lands second, the set refills.
        let history = self.history(pool_name);
        history.may_create += u32::from(alive <= owed && history.spare_deleted_at > sender.read_from);
        self.judge_workloads(machine, sender);
        if !self.is_flagged(&pool, machine)
            && ![name, pool_name].iter().any(|it| self.lost_race(Race::LateCancel, it, sender))
        {
            self.broke("the wrong Machine is deleted", format!("we delete {name}, which nobody asks for"));
        }
    }

    fn is_flagged(&self, pool: &MachineDeployment, machine: &Machine) -> bool {
        let name = machine.name();
        let pool_refresh =
            self.api.pool_refreshes.get(&pool.meta.name).filter(|it| Some(&it.spec.value) == pool.request.as_ref());
        let is_asked_for = machine.request.is_some()
            || self.judge.asked_by_hand.contains(name)
            || self.api.remediations.contains_key(name)
            || pool_refresh.is_some_and(|pool_refresh| pool_refresh.spec.machines.contains(name))
            || (self.limits.has_max_age && self.was_old(machine));
        is_asked_for && self.api.records.values().any(|it| it.machine() == name && (!it.is_cancelled() || it.retry))
    }

    /// A move resets the time of creation, so the VM's counts.
    fn was_old(&self, machine: &Machine) -> bool {
        self.vms[machine.name()].boots_at.unwrap_or(millis(machine.meta.created)) < self.clock.now - 100 * DAY
    }
}
