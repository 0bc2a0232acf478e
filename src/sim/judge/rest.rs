//! Once nothing more happens: every refresh has ended or names what it truly waits for, and nothing of ours is left.

use std::sync::Arc;

use super::Violation;
use crate::api::claim::{Claim, Target};
use crate::api::keys;
use crate::api::marks::SetBy;
use crate::api::pool::PoolKind;
use crate::api::reason::Reason;
use crate::api::refresh::Phase;
use crate::api::strategy::StrategyChoice;
use crate::sim::{World, cluster_of, is_ready, revision};
use crate::view::{Machine, MachineDeployment, MachineRefresh, Owner};

pub type Verdict = Result<(), Violation>;

impl World {
    pub fn judge_rest(&mut self) {
        let writes = self.judge.writes;
        let verdict = require(writes == 0, "work was left undone", || format!("a fresh process made {writes} writes"))
            .and_then(|()| self.api.records.values().try_for_each(|record| self.record_at_rest(record)))
            .and_then(|()| self.api.pools.values().try_for_each(|pool| self.pool_at_rest(pool)))
            .and_then(|()| self.api.machines.values().try_for_each(|machine| self.machine_at_rest(machine)));
        if let Err((rule, detail)) = verdict {
            self.broke(rule, detail);
        }
        self.judge_marks_at_rest();
    }

    fn record_at_rest(&self, record: &MachineRefresh) -> Verdict {
        let name = &record.meta.name;
        let phase = record.status.phase.ok_or(("a record has no status", name.clone()))?;
        if !phase.has_ended() {
            let reason = record.status.waiting_on.as_deref().and_then(Reason::named);
            let holds = reason.is_some_and(|reason| self.is_true_of(reason, record));
            return require(holds, "a refresh waits for nothing", || format!("{name} is {phase}, for {reason:?}"));
        }
        let machine = self.api.machines.get(record.machine()).filter(|_| self.is_about_its_present_vm(record));
        let is_there = machine.is_some_and(|machine| machine.owner != Owner::Kept);
        require(!(phase == Phase::Succeeded && is_there), "a record misreports", || {
            format!("{name} has succeeded, and its Machine is still there")
        })
    }

    /// And not about an earlier Machine of that name.
    pub(super) fn is_about_its_present_vm(&self, record: &MachineRefresh) -> bool {
        self.judge.vm_of_record.get(&record.meta.name) == self.vms.get(record.machine()).map(|vm| &vm.serial)
    }

    /// Whether a refresh can be at rest for this reason.
    fn is_true_of(&self, reason: Reason, record: &MachineRefresh) -> bool {
        let Some(name) = record.pool() else { return false };
        let cluster = cluster_of(name);
        let Some(pool) = self.api.pools.get(name) else {
            let is_true = |it: &Machine| {
                reason == Reason::Draining
                    || (reason == Reason::PoolPaused && it.paused)
                    || (reason == Reason::FreeingPods && !self.api.is_in_contact(cluster))
            };
            return self.api.is_paused(cluster)
                || self.api.machines.get(record.machine()).is_some_and(|it| is_true(it));
        };
        let machines = || self.api.machines_of(name);
        let pools_in =
            |cluster: &str| self.api.pools.values().filter(|it| it.cluster.starts_with(cluster)).collect::<Vec<_>>();
        let awaits_replacement = |it: &MachineRefresh| it.status.phase == Some(Phase::Retiring);
        let in_flight_in = |pool: &MachineDeployment| {
            let mut flagged = self.in_flight(pool, false);
            let of_pool = self.api.records.values().filter(|it| it.pool() == Some(&pool.meta.name));
            flagged.extend(of_pool.filter(|it| awaits_replacement(it)).map(|it| it.machine()));
            flagged.len()
        };
        let in_flight = |cluster: &str| pools_in(cluster).into_iter().map(|it| in_flight_in(it)).sum::<usize>();
        let sick = self.sick_in(cluster);
        let others =
            || self.api.records.values().filter(|it| it.pool() == Some(name) && it.meta.name != record.meta.name);
        let is_queued = || others().any(|it| it.status.waiting_on.as_ref().is_some_and(|reason| reason != "Queued"));
        let is_short = machines().filter(|it| is_ready(it) && !it.is_detached()).count() < pool.replicas as usize;
        let insists_on_surge = record.spec.strategy.unwrap_or(self.limits.policy.strategy) == StrategyChoice::Surge;
        let waits_for_batch = |claim: &Claim| {
            let goes_on = |it: &Target| it.dropped.is_none() && self.is_waiting(&it.record);
            claim.target(record.machine()).is_some_and(|it| it.dropped.is_some()) && claim.targets.iter().any(goes_on)
        };
        let is_about_it = |it: &&Arc<Machine>| it.is_spare_for(record.machine()) || it.name() == record.machine();
        // A control plane's spare is waited for where it is.
        let is_held_spare = |it: &&Arc<Machine>| {
            it.is_in_control_plane() && self.judge.histories[name].spares.contains(it.name()) && it.node.is_some()
        };
        let mut set_aside = machines().filter(|it| (it.is_set_aside() && is_about_it(it)) || is_held_spare(it));
        if set_aside.any(|spare| self.is_true_of_workloads(reason, spare) == Some(true) || spare.node.is_none()) {
            return true;
        }
        if let Some(holds) = self.is_true_of_control_plane(reason, record) {
            return holds;
        }
        let machine = self.api.machines.get(record.machine());
        if let Some(holds) =
            machine.and_then(|it| self.is_true_of_workloads(reason, it).or(self.is_true_of_holds(reason, it)))
        {
            return holds;
        }
        match reason {
            Reason::PolicyPaused | Reason::PolicyInvalid => self.limits.starts_nothing(),
            Reason::ClusterPaused => self.api.is_paused(cluster),
            Reason::ContactLost | Reason::Rebooting => !self.api.is_in_contact(cluster),
            Reason::PoolPaused => self.is_paused_by_others(pool) || machines().any(|machine| machine.paused),
            Reason::PoolDeleting => pool.meta.deleting || self.api.clusters[cluster].meta.deleting,
            Reason::PoolHeld => {
                let cannot_go_back =
                    |it: &MachineRefresh| it.status.waiting_on.as_deref() == Some(Reason::CannotGoBack.as_str());
                let has_failed = |it: &MachineRefresh| {
                    matches!(it.status.phase, Some(Phase::Failed | Phase::RollingBack | Phase::Retiring))
                };
                // A health check may have opened the failed record again.
                let is_reopened = |it: &MachineRefresh| self.judge.failed_under.contains_key(it.machine());
                others().any(|it| has_failed(it) || cannot_go_back(it) || is_reopened(it))
                    && self.judge.failed_under.values().any(|template| *template == pool.template)
            }
            // Only someone who insists on `Surge` waits for a quiet pool.
            Reason::RolloutInProgress => insists_on_surge && !pool.on_delete && self.is_rolling_out(pool),
            Reason::PoolSettling if insists_on_surge && !self.has_attempts(name) => {
                machines().any(|it| it.is_deleting()) || machines().count() != pool.replicas as usize
            }
            Reason::PoolSettling => machines().any(|it| it.is_deleting() && it.retirement.is_some()) || is_queued(),
            Reason::MachinesMissing => is_short,
            Reason::WaitingForReplacement => !self.api.is_in_contact(cluster),
            Reason::CannotGoBack if machine.is_some_and(|it| self.awaits_a_place(it)) => true,
            Reason::CannotGoBack => {
                let is_stopped = self.is_paused_by_others(pool) || !self.api.is_in_contact(cluster) || sick > 0;
                let is_kept = self.api.machines.get(record.machine()).is_some_and(|it| self.stays_outside(it));
                let is_gated = machine.and_then(|it| self.is_true_of_holds(Reason::GateClosed, it)) == Some(true);
                let has_cause = is_kept
                    || is_gated
                    || is_short
                    || is_stopped
                    || machines().any(|it| it.paused)
                    || self.has_workloads;
                has_cause && self.api.machines.get(record.machine()).is_some_and(|it| self.cannot_go_back(pool, it))
            }
            Reason::Draining | Reason::RemovingSpare => machines().any(|machine| machine.is_deleting()),
            Reason::Queued => {
                let is_outside = |it: &Machine| self.stays_outside(it) || self.awaits_a_place(it);
                is_queued() || machines().any(|it| self.is_rightly_set_aside(it) || is_outside(it))
            }
            Reason::ClusterBudget => in_flight(cluster) >= self.limits.per_cluster,
            Reason::FleetBudget => in_flight("") >= self.limits.fleet,
            Reason::OtherZoneInFlight => in_flight(cluster) > 0,
            Reason::ClusterUnhealthy | Reason::ZoneUnhealthy => sick > 1,
            Reason::OtherZoneDown => sick > 0,
            Reason::HealthCheckHalted => self.api.checks.values().any(|check| check.cluster == cluster && check.halted),
            // A rollback ends with its batch. The record that holds that up is judged on its own reason.
            _ if pool.readable_claim().is_some_and(waits_for_batch) => true,
            _ => false,
        }
    }

    /// Whether it is detached, and only a person can tell whether the pool needs it. Its set makes none and might
    /// delete it on its return, or else one that does not serve has its place.
    fn awaits_a_place(&self, machine: &Machine) -> bool {
        let (name, attempt) = (machine.pool().unwrap(), machine.readable_attempt().filter(|_| machine.is_detached()));
        let Some((pool, attempt)) = self.api.pools.get(name).zip(attempt) else { return false };
        let set = &attempt.target.set;
        let is_no_spare = |it: &Arc<Machine>| self.vms[it.name()].made_at < self.started_at(machine.name());
        let is_at_risk = pool.on_delete || machine.delete_mark == SetBy::Others;
        (is_at_risk && (self.providers[name].blocked || self.is_paused_by_others(pool)))
            || (self.room_in(set) <= 0 && self.api.machines_in(set).any(|it| !is_ready(it) && is_no_spare(it)))
    }

    /// How many more Machines the set wants than it has, without those that are being deleted.
    fn room_in(&self, set: &str) -> i64 {
        let wanted = self.api.sets.get(set).filter(|it| !it.meta.deleting).map_or(0, |it| it.replicas);
        i64::from(wanted) - self.api.machines_in(set).filter(|it| !it.is_deleting()).count() as i64
    }

    /// A spare whose Node has data, or cannot be looked at.
    pub(super) fn is_rightly_set_aside(&self, spare: &Machine) -> bool {
        let is_true = |reason| self.is_true_of_workloads(reason, spare) == Some(true);
        spare.is_set_aside()
            && (is_true(Reason::LocalVolume)
                || is_true(Reason::PodsNotReady)
                || is_true(Reason::WorkloadUnreachable)
                || spare.node.is_none())
    }

    /// Under `OnDelete`, a Machine that nobody asks for any more, and whose set has no place for it.
    pub(super) fn stays_outside(&self, machine: &Machine) -> bool {
        let pool = self.api.deployments.get(machine.pool().unwrap());
        let is_wanted = |pool| self.is_flagged(pool, machine) && !self.judge.asked_in_vain.contains(machine.name());
        pool.is_some_and(|pool| pool.on_delete && self.cannot_go_back(pool, machine) && !is_wanted(pool))
    }

    pub(super) fn is_waiting(&self, record: &str) -> bool {
        self.api.records.get(record).is_some_and(|it| it.status.waiting_on.is_some())
    }

    pub(super) fn sick_in(&self, cluster: &str) -> usize {
        let is_sick = |it: &Machine| it.is_sick() || self.api.remediations.contains_key(it.name());
        self.api.machines.values().filter(|it| it.cluster == cluster && is_sick(it)).count()
    }

    pub(super) fn is_paused_by_others(&self, pool: &MachineDeployment) -> bool {
        pool.pause == SetBy::Others || self.api.sets_of(&pool.meta.name).any(|set| set.pause == SetBy::Others)
    }

    pub(super) fn is_rolling_out(&self, pool: &MachineDeployment) -> bool {
        let mut old = self.api.sets_of(&pool.meta.name).filter(|set| set.revision < revision(pool));
        old.any(|set| set.replicas > 0 || self.api.machines_in(&set.meta.name).next().is_some())
    }

    fn pool_at_rest(&self, pool: &MachineDeployment) -> Verdict {
        let name = &pool.meta.name;
        if self.api.is_paused(&pool.cluster) {
            return Ok(());
        }
        if self.kind == PoolKind::KubeadmControlPlane {
            return self.control_plane_at_rest(pool);
        }
        let machines = || self.api.machines_of(name);
        let is_stuck = machines().any(|machine| machine.paused && machine.is_deleting());
        if let Some(claim) = pool.readable_claim() {
            // A record that has not ended was judged on its reason.
            let is_explained = claim.targets.iter().any(|target| self.is_waiting(&target.record));
            return require(is_explained, "a mark is left", || format!("{name} is still claimed"));
        }
        // A mark tells a set with one Machine too many which to delete, once someone resumes that.
        let awaits_set = |it: &Machine| it.set().is_some_and(|set| self.api.sets[set].pause == SetBy::Others);
        let is_revived = |it: &Machine| self.judge.histories[name].revived.contains(it.name());
        let is_one_too_many = |it: &Machine| it.set().is_some_and(|set| self.room_in(set) < 0);
        let may_be_first = |it: &Machine| it.is_deleting() || self.has_attempts(name) || awaits_set(it);
        let may_be_marked = |it: &Machine| {
            it.is_deleting()
                || self.is_rightly_set_aside(it)
                || ((is_revived(it) || is_one_too_many(it)) && awaits_set(it))
        };
        let keeps_a_place = |it: &Machine| {
            (awaits_set(it) || (pool.on_delete && self.providers[name].blocked)) && self.has_attempts(name)
        };
        let is_clean = pool.pause != SetBy::Us
            && self.api.sets_of(name).all(|set| set.surge.is_none() && !set.is_voided && set.pause != SetBy::Us)
            && machines().all(|it| !it.has_our_finalizer() || keeps_a_place(it) || self.is_rightly_set_aside(it))
            && machines().all(|it| !it.is_marked() || may_be_marked(it))
            && machines().all(|it| !it.is_surplus || it.is_marked() || may_be_first(it));
        require(is_clean || pool.pause == SetBy::Others, "a mark is left", || format!("in {name}"))?;

        let in_the_way = machines().find(|it| self.holds_a_place(pool, it) && !keeps_a_place(it));
        require(in_the_way.is_none(), "a drain of ours holds up its pool", || format!("in {name}"))?;

        let provider = &self.providers[name];
        let cannot_drain = |machine: &Machine| {
            let is_refused = self.workloads.pods_on(machine.name()).any(|pod| self.workloads.refuses_eviction(pod));
            machine.is_deleting() && (is_refused || (self.has_workloads && !self.api.is_in_contact(&pool.cluster)))
        };
        let is_hindered = is_stuck
            || machines().any(|it| cannot_drain(it) || self.is_guarded_for_its_data(it))
            || provider.blocked
            || provider.drains_hang
            || self.is_paused_by_others(pool);
        let in_sets = machines().filter(|it| !it.is_detached()).count();
        let has_its_count = !pool.meta.deleting && in_sets == pool.replicas as usize;
        require(
            has_its_count || is_hindered || (!pool.on_delete && self.is_rolling_out(pool)),
            "the owner's count is missed",
            || format!("{name} has {} Machines for {} replicas", machines().count(), pool.replicas),
        )
    }

    /// Whether it has been deleted after a reboot, and its drain waits for a local volume.
    pub(super) fn is_guarded_for_its_data(&self, machine: &Machine) -> bool {
        machine.is_deleting()
            && machine.has_guard
            && machine.reboot.is_some()
            && self.is_true_of_workloads(Reason::LocalVolume, machine) == Some(true)
    }

    /// Whether we have deleted it, and its set would make a Machine without it. `DeleteFirst` has no room for one.
    fn holds_a_place(&self, pool: &MachineDeployment, machine: &Machine) -> bool {
        let set = machine.set().and_then(|set| self.api.sets.get(set));
        let Some(set) = set.filter(|set| set.pause != SetBy::Others) else { return false };
        let is_short =
            self.api.machines_in(&set.meta.name).filter(|it| !it.is_deleting()).count() < set.replicas as usize;
        let has_room = !self.judge.goes_first.contains(machine.name())
            && self.policies.iter().all(|it| it.policy.strategy != StrategyChoice::DeleteFirst);
        machine.deleting_since.is_some() && machine.retirement.is_some() && is_short && has_room && !pool.meta.deleting
    }

    fn machine_at_rest(&self, machine: &Machine) -> Verdict {
        let name = machine.name();
        if self.api.is_paused(&machine.cluster) {
            return Ok(());
        }
        self.reboot_at_rest(machine)?;
        if machine.is_deleting() {
            let has_data = self.is_guarded_for_its_data(machine);
            // A control plane's hold is judged with its attempt, and the guard goes right after it.
            let is_held_up =
                machine.has_guard && !machine.is_held && self.api.is_in_contact(&machine.cluster) && !has_data;
            return require(!is_held_up, "a mark is left", || format!("{name} is guarded"));
        }
        let is_asked_to_keep =
            |it: &Arc<MachineRefresh>| it.machine() == name && it.spec.keeps() && self.is_waiting(&it.meta.name);
        require(!machine.has_keep_hook || self.api.records.values().any(is_asked_to_keep), "a mark is left", || {
            format!("{name} is to be kept")
        })?;
        let has_request = self.api.remediations.contains_key(name);
        require(machine.skipped_check().is_none() || has_request, "a mark is left", || format!("{name} is hidden"))?;

        // A record that has not ended was judged on its reason.
        let is_awaited = || self.api.records.values().any(|it| it.machine() == name && it.status.waiting_on.is_some());
        let is_named_by_its_pool = || {
            let told = self.api.pools.get(machine.pool().unwrap()).and_then(|pool| pool.refreshing.as_ref());
            told.is_some_and(|it| it.condition.reason == Reason::CannotGoBack.as_str())
        };
        let is_explained = match machine.readable_attempt() {
            Some(_) if self.is_blocked_without_record(machine) || self.stays_outside(machine) => true,
            Some(_) if self.awaits_a_place(machine) && machine.refreshing.is_some() => true,
            Some(_) => is_awaited(),
            None if machine.is_adrift() && is_named_by_its_pool() => true,
            None => !machine.is_detached() || self.is_rightly_set_aside(machine) || is_awaited(),
        };
        require(is_explained, "a mark is left", || format!("{name} has an attempt, or is detached"))?;

        if self.install.is_releasing {
            return Ok(());
        }

        let pool = machine.pool().unwrap();
        let is_spare = self.has_attempts(pool) && self.judge.histories[pool].spares.contains(name);
        let is_sick = self.vms[name].failure.is_some()
            && machine.node.is_some()
            && !machine.paused
            && !is_spare
            && !machine.is_held
            && machine.skip_remediation.as_deref() != Some(keys::SKIPPED_WHILE_HANDED_BACK);
        let check =
            self.api.checks.values().find(|check| check.cluster == machine.cluster && check.asks_us && !check.halted);
        let is_due = is_sick && check.is_some() && self.api.is_in_contact(&machine.cluster);
        require(!is_due || has_request, "a sick Machine is unattended", || format!("no request for {name}"))?;

        let has_record = self.api.records.values().any(|record| record.machine() == name);
        let is_answered = has_record || self.judge.dismissed.contains(name);
        require(is_answered || !(machine.request.is_some() || is_due), "a request is ignored", || format!("for {name}"))
    }
}

pub fn require(holds: bool, rule: &'static str, detail: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err((rule, detail())) }
}
