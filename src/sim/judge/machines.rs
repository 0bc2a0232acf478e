//! Each Machine that Cluster API makes or deletes must be explained by what someone has asked for.

use super::Race;
use crate::api::marks::{Retirement, SetBy};
use crate::sim::{Sender, World, is_ready, revision};
use crate::view::{Machine, MachineDeployment, MachineSet};

impl World {
    /// `seen` is the last version of a Machine that the set's cache had.
    pub fn judge_creation(&mut self, set: &MachineSet, machine: &str, seen: u64) {
        let pool = set.pool.as_str();
        if self.api.pools.get(pool).is_none_or(|pool| pool.meta.deleting) {
            return;
        }
        self.judge_cost(pool);
        let replaces_one_in_lowered_set =
            self.api.machines_of(pool).any(|it| !it.is_deleting() && self.is_in_lowered_set(it));
        // A Machine has returned to an empty place, and the set has not seen that.
        if self.race_began(Race::LateCreation, &set.meta.name) > seen {
            self.excuse_scale_down(Race::LateCreation, pool, 1);
        }
        let version = self.version;
        let history = self.history(pool);
        history.spares.insert(machine.to_owned());
        history.created_at = version;
        if history.lowered_early.get(&set.meta.name) > Some(&0) {
            history.missed.insert(machine.to_owned());
        }
        if history.may_create > 0 {
            history.may_create -= 1;
        } else if let Some(race) = history.excused_creations.pop() {
            self.excuse(race);
        } else if replaces_one_in_lowered_set {
            self.excuse(Race::LateTemplate);
        } else {
            self.broke("a Machine too many is made", format!("{} makes {machine}", set.meta.name));
        }
    }

    /// A set that lacks a Machine may be making one at this moment.
    pub fn judge_reattach(&mut self, machine: &Machine, sender: Sender) {
        let Some(now) = self.api.machines.get(machine.name()).cloned() else { return };
        let (set, pool) = (now.set().unwrap(), now.pool().unwrap());
        if !now.is_surplus {
            return;
        }
        self.begin_race(Race::LateCreation, set);
        if self.history(pool).created_at > sender.read_from {
            self.history(pool).excused_deletions.push(Race::LateCreation);
        }
    }

    /// A set applies a Machine that its cache still shows as its own.
    pub fn judge_reapplied(&mut self, seen: &Machine) {
        let name = seen.name();
        let machine = self.api.machines[name].clone();
        if machine.is_detached() && self.lasting_pool_of(&machine).is_some() {
            self.broke("a detached Machine is taken back", name.to_owned());
        }
    }

    /// `seen` is the Machine as the set's cache has it.
    pub fn judge_scale_down(&mut self, set: &str, seen: &Machine) {
        let name = seen.name();
        let machine = self.api.machines[name].clone();
        let pool_name = machine.pool().unwrap();
        let Some(pool) = self.lasting_pool_of(&machine) else { return };
        let is_rolled_out = !pool.on_delete && self.api.sets[set].revision < revision(&pool);
        let is_harmless = !self.costs_capacity(&pool, &machine);
        let vanished = self.race_began(Race::LateCreation, pool_name);
        let is_revived =
            |it: &Machine| it.retirement.is_some() && self.judge.histories[pool_name].revived.contains(it.name());
        let is_marked_sibling =
            machine.delete_mark == SetBy::Others && self.api.machines_in(set).any(|it| is_revived(it));
        let is_in_lowered_set = self.api.machines_in(set).any(|it| !it.is_deleting() && self.is_in_lowered_set(it));
        // No race excuses the loss of any other Machine.
        let history = &self.judge.histories[pool_name];
        let is_in_a_refresh = history.spares.contains(name) || history.targets.contains(name);
        let is_owners_choice = seen.delete_mark == SetBy::Others;
        let history = self.history(pool_name);
        if is_in_lowered_set {
            history.lowered_early.entry(set.to_owned()).and_modify(|missed| *missed -= 1);
            history.may_create += 1;
            return self.excuse(Race::LateTemplate);
        }
        if is_rolled_out || history.revived.remove(name) || (history.spares.contains(name) && is_harmless) {
            return;
        }
        if is_marked_sibling {
            self.excuse(Race::MarkedSiblingInMove);
        } else if history.may_delete > 0 {
            history.may_delete -= 1;
            history.deleted_in_refresh += u32::from(is_in_a_refresh);
        } else if !is_in_a_refresh && !is_owners_choice && !take_one(&mut history.deleted_in_refresh) {
            self.broke("the wrong Machine is deleted", format!("Cluster API deletes {name}, which nobody has flagged"));
        } else if let Some(race) = history.excused_deletions.pop() {
            self.excuse(race);
        } else if history.lowered_from > 0
            && history.created_at > history.lowered_from
            && (history.was_blocked || vanished > history.lowered_from)
        {
            history.created_at = 0;
            self.excuse(Race::LateCreation);
        } else {
            self.broke("the wrong Machine is deleted", format!("Cluster API deletes {name}"));
        }
    }

    /// Whether it is new in an old set, which Cluster API has lowered for lack of it.
    fn is_in_lowered_set(&self, machine: &Machine) -> bool {
        let history = &self.judge.histories[machine.pool().unwrap()];
        (history.spares.contains(machine.name()) || history.missed.contains(machine.name()))
            && machine.set().is_some_and(|it| history.lowered_early.get(it) > Some(&0))
    }

    /// Whether the pool is short without this Machine. A spare counts only once it is ready.
    pub(super) fn costs_capacity(&self, pool: &MachineDeployment, leaving: &Machine) -> bool {
        let is_spare = |name: &str| self.judge.histories[&pool.meta.name].spares.contains(name);
        let counts = |machine: &Machine| !machine.is_deleting() && (is_ready(machine) || !is_spare(machine.name()));
        let owed = pool.readable_claim().map_or(pool.replicas, |claim| claim.replicas.min(pool.replicas));
        counts(leaving) && self.api.machines_of(&pool.meta.name).filter(|it| counts(it)).count() <= owed as usize
    }

    /// A deleting Machine arrives alive, and its set must delete one again.
    pub fn judge_move(&mut self, cluster: &str) {
        self.judge.is_moving = true;
        for machine in
            self.api.machines.values().filter(|it| it.cluster == cluster && it.is_deleting() && it.pool().is_some())
        {
            let history = self.judge.histories.get_mut(machine.pool().unwrap()).unwrap();
            history.revived.insert(machine.name().to_owned());
            if let Some(Retirement::ReplacedBy(spare)) = &machine.retirement {
                history.spares.insert(spare.clone());
            }
            history.may_delete += u32::from(machine.retirement.is_none());
        }
    }
}

fn take_one(count: &mut u32) -> bool {
    count.checked_sub(1).map(|left| *count = left).is_some()
}
