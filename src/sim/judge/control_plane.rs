//! A control plane makes and deletes its own Machines, so our writes are judged by what it then does.

use std::sync::Arc;

use super::Race;
use super::rest::{Verdict, require};
use crate::api::condition::Truth;
use crate::api::keys;
use crate::api::marks::{Retirement, SetBy};
use crate::api::reason::Reason;
use crate::api::strategy::Strategy;
use crate::sim::{Reached, Sender, World, cluster_of, is_ready, name_of};
use crate::view::{Machine, MachineDeployment, MachineRefresh};

impl World {
    pub fn judge_cloned_from(&mut self, name: &str, sender: Sender) {
        let machine = self.api.machines[name].clone();
        let pool = machine.pool().unwrap();
        if self.vms[name].infrastructure.is_renamed() {
            if self.ignores_stop(pool, false, sender) {
                self.broke("a paused Cluster is touched", format!("{name} is outdated"));
            }
            self.history(pool).may_create += 1;
        }
    }

    /// Between attempts, a control plane that has no Machine too many has no spare.
    pub(super) fn forget_spares(&mut self, machine: &Machine) {
        let Some(pool) = self.lasting_pool_of(machine).filter(|_| machine.is_in_control_plane()) else { return };
        if self.api.machines_of(&pool.meta.name).count() <= pool.replicas as usize {
            self.history(&pool.meta.name).spares.clear();
        }
    }

    /// A Machine that was there before the attempt's first hold is no spare.
    pub(super) fn judge_hold(&mut self, machine: &Machine, sender: Sender) {
        if !machine.is_held && !machine.is_marked() {
            let spares = &mut self.judge.histories.get_mut(machine.pool().unwrap()).unwrap().spares;
            spares.retain(|it| self.vms[it].serial >= sender.read_from);
        }
    }

    pub(super) fn judge_lift(&mut self, machine: &Machine, retirement: Option<&Retirement>, sender: Sender) {
        let name = machine.name();
        let pool = self.lasting_pool_of(machine).filter(|_| retirement.is_some() && machine.is_held);
        self.judge.let_go.insert(name.to_owned(), sender);
        self.judge.was_down.extend(machine.fault().map(|_| name.to_owned()));
        let Some(pool) = pool.filter(|it| !self.judge.histories[&it.meta.name].revived.contains(name)) else { return };
        self.reached.push(Reached::Deleted(Strategy::Surge));
        if self.ignores_stop(&pool.meta.name, false, sender) {
            self.broke("a paused Cluster is touched", format!("{name} is let go"));
        }
        // The owner's rollout takes it whatever runs there, and one that is down has only its data to lose.
        match machine.fault() {
            _ if self.api.machines_of(&pool.meta.name).any(|it| self.has_old_template(&pool, it)) => {}
            Some(_) => self.judge_data(machine, sender),
            None => self.judge_workloads(&Machine { retirement: retirement.cloned(), ..machine.clone() }, sender),
        }
        self.judge_aim(&pool, machine, sender);
    }

    /// Its owner then deletes it with no spare.
    pub(super) fn judge_hand_back(&mut self, machine: &Machine, sender: Sender) {
        let name = machine.name();
        self.judge_boot(machine);
        let is_asked_for = self.api.remediations.contains_key(name);
        let is_about_it = |it: &&Arc<MachineRefresh>| it.machine() == name && self.is_about_its_present_vm(it);
        let mut records = self.api.records.values().filter(is_about_it).peekable();
        let is_cancelled = records.peek().is_some() && records.all(|it| it.is_cancelled() && !it.retry);
        if !is_asked_for && machine.fault().is_none() && !self.lost_race(Race::LateCancel, name, sender) {
            self.broke("a healthy Machine is handed back", name.to_owned());
        } else if is_cancelled && !self.lost_race(Race::LateCancel, name, sender) {
            self.broke("the wrong Machine is deleted", format!("we hand back {name}, whose refresh is cancelled"));
        } else if self.ignores_stop(machine.pool().unwrap(), false, sender) {
            self.broke("a paused Cluster is touched", format!("{name} is handed back"));
        }
    }

    pub fn judge_remediation(&mut self, machine: &Machine) {
        let pool = machine.pool().unwrap();
        let machines = || self.api.machines_of(pool);
        // In the owner's rollout or scale-down it has one Machine too many without us.
        let has_our_spare = self.api.pools.get(pool).is_some_and(|it| {
            machines().count() > it.replicas as usize && !machines().any(|machine| self.has_old_template(it, machine))
        }) && self.has_attempts(pool)
            && machines().any(|it| self.judge.histories[pool].spares.contains(it.name()));
        let history = self.history(pool);
        history.may_create += 1;
        history.remediated_beside_spare = has_our_spare;
    }

    /// `is_surge` says that it had all its replicas.
    pub fn judge_member_creation(&mut self, machine: &Machine, is_surge: bool) {
        let Some(pool) = self.lasting_pool_of(machine) else { return };
        let name = &pool.meta.name;
        let is_ours = is_surge && !self.api.machines_of(name).any(|it| self.has_old_template(&pool, it));
        let is_new = is_ours || self.has_attempts(name);
        let history = self.history(name);
        history.spares.extend(is_new.then(|| machine.name().to_owned()));
        match history.may_create.checked_sub(1) {
            Some(left) => history.may_create = left,
            None if is_ours => self.broke("a Machine too many is made", format!("{name} makes {}", machine.name())),
            None => {}
        }
    }

    fn has_old_template(&self, pool: &MachineDeployment, machine: &Machine) -> bool {
        self.vms[machine.name()].infrastructure.template != pool.template
    }

    /// `is_short` says that it has no more than its replicas.
    pub fn judge_member_deletion(&mut self, seen: &Machine, is_outdated: bool, is_short: bool) {
        let (name, machine) = (seen.name(), self.api.machines[seen.name()].clone());
        let Some(pool) = self.lasting_pool_of(&machine) else { return };
        let is_owners_wish = self.has_old_template(&pool, seen) || seen.delete_mark == SetBy::Others;
        let is_spare = matches!(seen.retirement, Some(Retirement::SpareFor(_)));
        let history = self.history(&pool.meta.name);
        if is_owners_wish || history.revived.remove(name) {
            // It makes another for the Machine that is still outdated.
            history.may_create += u32::from(!is_outdated);
        } else if is_short {
            self.broke("etcd loses a member", format!("{name} is deleted before it has a spare"));
        } else if machine.is_held || machine.is_marked_as_flagged() || seen.is_marked_as_flagged() {
            history.deleted_for_us.insert(name.to_owned());
        } else if is_spare && history.spares.contains(name) {
            history.spares.remove(name);
        } else if history.may_delete > 0 {
            history.may_delete -= 1;
        } else if machine.fault().is_none() || machine.attempt.is_none() {
            self.broke("the wrong Machine is deleted", format!("its control plane deletes {name}"));
        }
    }

    /// A drain begins. With no Machine left to take its place, waiting is no use: none is made while it is being deleted.
    pub fn judge_drain(&mut self, machine: &Machine) {
        let (name, key) = (machine.name(), &self.pool_of(machine));
        let Some(pool) = self.api.pools.get(key).cloned().filter(|it| !it.meta.deleting) else { return };
        self.judge_guarded_drain(&pool, machine);
        if !self.history(key).deleted_for_us.remove(name) || self.api.clusters[&pool.cluster].meta.deleting {
            return;
        }
        let others = Vec::from_iter(self.api.machines_of(key).filter(|it| !it.is_deleting()));
        let counts = |it: &&&Arc<Machine>| is_ready(it) || !self.judge.histories[key].spares.contains(it.name());
        let is_early = others.iter().filter(counts).count() < others.len().min(pool.replicas as usize);
        let is_serving = machine.node_ready.is_true() && machine.fault().is_none();
        let sender = self.judge.let_go.get(name).copied();
        let is_excused = |world: &mut Self| {
            [Race::LateLoss, Race::LateScaleUp]
                .into_iter()
                .any(|race| sender.is_some_and(|it| world.lost_race(race, key, it)))
        };
        if is_early && is_serving && !self.judge.was_down.contains(name) && !is_excused(self) {
            self.broke("capacity is lost", format!("{name} is drained, and nothing ready takes its place"));
        }
    }

    /// Whether the control plane would do no more without us: it is kept from making or deleting a Machine.
    fn is_held_up(&self, pool: &str) -> bool {
        self.api.machines_of(pool).any(|it| it.may_be_draining() || it.paused)
            || self.providers[pool].blocked
            || !self.api.is_in_contact(cluster_of(pool))
            || self.api.pools[pool].pause == SetBy::Others
    }

    fn has_fault(&self, pool: &str) -> bool {
        self.api.machines_of(pool).any(|it| it.fault().is_some())
    }

    /// Without `--control-planes` we cannot tell whether it still wants the spare of a rollback.
    fn is_blocked(&self, pool: &str) -> bool {
        self.is_held_up(pool)
            || self.has_fault(pool)
            || self.api.machines_of(pool).any(|it| it.delete_mark == SetBy::Others)
            || (!self.install.watches_control_planes && self.has_attempts(pool))
    }

    /// Whether an attempt that has lost its record cannot end yet, and a condition or `release` says so.
    pub(super) fn is_blocked_without_record(&self, machine: &Machine) -> bool {
        let Some(pool) = self.api.pools.get(machine.pool().unwrap()) else { return false };
        let mut conditions = pool.refreshing.iter().chain(&machine.refreshing);
        let says_so = self.install.is_releasing || conditions.any(|it| it.condition.status == Truth::True);
        let lacks_spare =
            machine.is_deleting() && self.api.machines_of(&pool.meta.name).any(|it| !it.is_deleting() && !it.is_well());
        let has_data = |it: &Arc<Machine>| {
            self.judge.histories[&pool.meta.name].spares.contains(it.name())
                && self.is_true_of_workloads(Reason::LocalVolume, it) == Some(true)
        };
        let spare_stays = self.api.machines_of(&pool.meta.name).any(has_data);
        machine.is_in_control_plane() && says_so && (self.is_blocked(&pool.meta.name) || lacks_spare || spare_stays)
    }

    /// Whether a refresh can be at rest for this reason. `None` if that is as in any other pool.
    pub(super) fn is_true_of_control_plane(&self, reason: Reason, record: &MachineRefresh) -> Option<bool> {
        let machine = self.api.machines.get(record.machine()).filter(|it| it.is_in_control_plane())?;
        let pool = machine.pool().filter(|pool| self.api.pools.contains_key(*pool))?;
        let machines = || self.api.machines_of(pool);
        let is_held_up = self.is_held_up(pool);
        let is_behind_another =
            machines().any(|it| it.name() != machine.name() && (it.attempt.is_some() || it.is_handed_back));
        Some(match reason {
            Reason::ControlPlaneBlocked => {
                self.is_blocked(pool) || machines().any(|it| it.is_left_to_its_owner() && !it.is_held)
            }
            Reason::PoolSettling | Reason::RolloutInProgress => is_held_up || is_behind_another,
            Reason::Queued if is_behind_another => true,
            Reason::CannotGoBack => {
                let is_closed = |it: &Machine| self.workloads.nodes.get(it.name()).is_some_and(|it| it.unschedulable);
                let has_cause =
                    is_held_up || machines().any(|it| !it.is_deleting() && (!it.is_well() || is_closed(it)));
                machine.is_held && machine.is_deleting() && has_cause
            }
            // A rollback names its cause while it waits for the spare to go.
            _ if machine.readable_attempt().is_some_and(|it| it.target.dropped.is_some()) && is_held_up => true,
            _ => return None,
        })
    }

    /// Nothing of ours is left that no waiting refresh explains, and it can still remediate.
    pub(super) fn control_plane_at_rest(&self, pool: &MachineDeployment) -> Verdict {
        let key = &pool.meta.name;
        let machines = || self.api.machines_of(key);
        let is_waiting =
            |name: &str| self.api.records.values().any(|it| it.machine() == name && it.status.waiting_on.is_some());
        let in_flight =
            machines().any(|it| it.attempt.is_some() && (is_waiting(it.name()) || self.is_blocked_without_record(it)));
        for machine in machines().filter(|it| !it.may_be_draining()) {
            let name = machine.name();
            let skips_for_hand_back =
                machine.is_handed_back && machine.skip_remediation.as_deref() == Some(keys::SKIPPED_WHILE_HANDED_BACK);
            let has_marks = machine.is_held
                || machine.is_marked()
                || machine.has_our_finalizer()
                || machine.attempt.is_some()
                || (machine.skip_remediation.is_some() && machine.skipped_check().is_none() && !skips_for_hand_back);
            // After a move, the mark or the changed name tells the control plane which Machine to delete again.
            let is_revived = self.judge.histories[key].revived.contains(name) && !machine.is_held;
            require(in_flight || !has_marks || is_revived, "a mark is left", || format!("on {name}"))?;
            let is_renamed = self.vms[name].infrastructure.is_renamed();
            let is_yet_to_go = is_revived && (self.is_held_up(key) || self.has_fault(key));
            require(!is_renamed || machine.attempt.is_some() || is_yet_to_go, "a changed name is left", || {
                format!("on {name}")
            })?;
            let is_handed_back = machine.is_handed_back || machine.owner_remediation.as_ref().unwrap().check_is_ours;
            // A spare gets no record of its own.
            let is_asked_for = is_waiting(name) || (in_flight && self.api.remediations.contains_key(name));
            require(!is_handed_back || is_asked_for, "a mark is left", || format!("{name} is handed back"))?;
        }
        let stuck = machines().find(|it| it.may_be_draining() && it.has_our_finalizer());
        require(stuck.is_none(), "a mark is left", || format!("a finalizer in {key}"))?;

        let has_its_count = !pool.meta.deleting && machines().count() == pool.replicas as usize;
        let is_stuck_remediating = self.api.control_planes[name_of(key)].remediating.is_some()
            && self.judge.histories[key].remediated_beside_spare
            && has_its_count
            && !machines().any(|it| it.is_deleting() || it.outdated)
            && self.install.watches_control_planes;
        require(!is_stuck_remediating, "a control plane can no longer remediate", || key.clone())?;
        let is_hindered = in_flight || self.is_held_up(key) || self.has_fault(key);
        require(has_its_count || is_hindered, "the owner's count is missed", || format!("in {key}"))
    }

    /// Whether its control plane has been asked as the stock check asks, and nothing of ours is in the way. Or whether a
    /// Machine that is being deleted keeps its pods for lack of a usable spare, which is a stop for capacity.
    pub(super) fn is_up_to_its_control_plane(&self, machine: &Machine) -> bool {
        let pool = machine.pool().unwrap();
        let stands_still = |it: &Arc<Machine>| {
            (it.may_be_draining() && (self.providers[pool].drains_hang || it.paused))
                || self.is_guarded_for_its_data(it)
        };
        match self.api.machines_of(pool).find(|it| it.is_held) {
            // It remediates nothing during a drain, whoever asks.
            _ if self.api.machines_of(pool).any(stands_still) => true,
            Some(held) => held.is_deleting() || (machine.is_left_to_its_owner() && !machine.is_held),
            // No health check sees a component fail.
            None => {
                machine.is_left_to_its_owner() || (machine.health_check == Truth::True && machine.node_ready.is_true())
            }
        }
    }
}
