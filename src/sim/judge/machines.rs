//! Each Machine that Cluster API makes or deletes must be explained by what someone has asked for.

use super::Race;
use crate::api::marks::SetBy;
use crate::sim::objects::{is_ready, revision};
use crate::sim::world::World;
use crate::view::{Machine, MachineDeployment, MachineSet};

impl World {
    pub fn judge_creation(&mut self, set: &MachineSet, machine: &str) {
        let pool = set.pool.as_deref().unwrap();
        if self.api.pools.get(pool).is_none_or(|pool| pool.meta.deleting) {
            return;
        }
        let replaces_write_off = self.api.machines_of(pool).any(|it| !it.is_deleting() && self.is_written_off(it));
        let version = self.version;
        let account = self.account(pool);
        account.spares.insert(machine.to_owned());
        account.created_at = version;
        if account.may_create > 0 {
            account.may_create -= 1;
        } else if let Some(race) = account.excused_creations.pop() {
            self.excuse(race);
        } else if replaces_write_off {
            self.excuse(Race::LateTemplate);
        } else {
            self.broke("a Machine too many is made", format_args!("{} makes {machine}", set.meta.name));
        }
    }

    pub fn judge_scale_down(&mut self, name: &str) {
        let machine = self.api.machines[name].clone();
        let pool_name = machine.pool().unwrap();
        let Some(pool) =
            self.api.pools.get(pool_name).cloned().filter(|it| !it.meta.deleting && !machine.is_deleting())
        else {
            return;
        };
        let is_rolled_out = !pool.on_delete && self.api.sets[machine.set().unwrap()].revision < revision(&pool);
        let is_harmless = !self.costs_capacity(&pool, &machine);
        let vanished = self.judge.races.get(&(Race::LateCreation, pool_name.to_owned())).copied().unwrap_or_default();
        let is_rival = machine.delete_mark == SetBy::Others && self.has_revived_retiree(&machine);
        let is_written_off = self.is_written_off(&machine);
        let account = self.account(pool_name);
        if is_written_off {
            account.written_off.remove(machine.set().unwrap());
            account.may_create += 1;
            return self.excuse(Race::LateTemplate);
        }
        if is_rolled_out || account.revived.remove(name) || (account.spares.contains(name) && is_harmless) {
            return;
        }
        if is_rival {
            self.excuse(Race::MarkedSiblingInMove);
        } else if account.may_delete > 0 {
            account.may_delete -= 1;
        } else if let Some(race) = account.excused_deletions.pop() {
            self.excuse(race);
        } else if account.lowered_from > 0
            && account.created_at > account.lowered_from
            && (account.was_blocked || vanished > account.lowered_from)
        {
            account.created_at = 0;
            self.excuse(Race::LateCreation);
        } else {
            self.broke(
                "the wrong Machine is deleted",
                format_args!("Cluster API deletes {name}, which we did not retire"),
            );
        }
    }

    /// Whether it is new in an old set, which Cluster API has lowered for lack of it.
    fn is_written_off(&self, machine: &Machine) -> bool {
        let account = self.judge.accounts.get(machine.pool().unwrap());
        account.is_some_and(|it| it.spares.contains(machine.name()) && it.written_off.contains(machine.set().unwrap()))
    }

    /// Whether a Machine of the same set, which we had deleted, is alive again after a move.
    fn has_revived_retiree(&self, sibling: &Machine) -> bool {
        let Some(account) = self.judge.accounts.get(sibling.pool().unwrap()) else { return false };
        let mut machines = self.api.machines_in(sibling.set().unwrap());
        machines.any(|it| it.retirement.is_some() && account.revived.contains(it.name()))
    }

    /// Whether the pool is short without this Machine. A spare counts only once it is ready.
    pub(super) fn costs_capacity(&self, pool: &MachineDeployment, leaving: &Machine) -> bool {
        let is_spare = |name: &str| self.judge.accounts.get(&pool.meta.name).is_some_and(|it| it.spares.contains(name));
        let counts = |machine: &Machine| !machine.is_deleting() && (is_ready(machine) || !is_spare(machine.name()));
        let owed = pool.readable_claim().map_or(pool.replicas, |claim| claim.replicas.min(pool.replicas));
        counts(leaving) && self.api.machines_of(&pool.meta.name).filter(|it| counts(it)).count() <= owed as usize
    }

    /// A deleting Machine arrives alive, and its set must delete one again.
    pub fn judge_move(&mut self, cluster: &str) {
        self.judge.is_moving = true;
        let deleting: Vec<_> =
            self.api.machines.values().filter(|m| m.cluster == cluster && m.is_deleting()).cloned().collect();
        for machine in deleting {
            let account = self.account(machine.pool().unwrap());
            account.revived.insert(machine.name().to_owned());
            account.may_delete += u32::from(machine.retirement.is_none());
        }
    }
}
