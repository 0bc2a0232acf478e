//! Once nothing more happens: every refresh has ended or names what it truly waits for, and nothing of ours is left.

use super::{Violation, reason_named};
use crate::api::claim::{Claim, Target};
use crate::api::ledger::Outcome;
use crate::api::marks::SetBy;
use crate::api::reason::Reason;
use crate::sim::{World, cluster_of, revision};
use crate::view::{Machine, MachineDeployment, MachineRefresh};

type Verdict = Result<(), Violation>;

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
        let Some((phase, ledger)) = record.status.phase.zip(record.ledger.as_ref()) else {
            return Err(("a record has no status", name.clone()));
        };
        if !phase.has_ended() {
            let reason = record.status.waiting_on.as_deref().and_then(reason_named);
            let holds = reason.is_some_and(|reason| self.is_true_of(reason, record));
            return require(holds, "a refresh waits for nothing", || format!("{name} is {phase}, for {reason:?}"));
        }
        let ending = ledger.ending.as_ref().ok_or(("a record ends without its ledger", name.clone()))?;
        let bound = ledger.binding.as_ref().map(|binding| &binding.machine_uid);
        let is_there = self.api.machines.get(record.machine()).is_some_and(|machine| Some(&machine.meta.uid) == bound);
        require(!(ending.outcome == Outcome::Succeeded && is_there), "a record misreports", || {
            format!("{name} has succeeded, and its Machine is still there")
        })
    }

    /// Whether a refresh can be at rest for this reason.
    fn is_true_of(&self, reason: Reason, record: &MachineRefresh) -> bool {
        let Some(name) = record.pool() else { return false };
        let cluster = cluster_of(name);
        let Some(pool) = self.api.pools.get(name) else { return self.api.is_paused(cluster) };
        let machines = || self.api.machines_of(name);
        let pools_in =
            |cluster: &str| self.api.pools.values().filter(|it| it.cluster.starts_with(cluster)).collect::<Vec<_>>();
        let in_flight = |cluster: &str| pools_in(cluster).into_iter().flat_map(|it| self.in_flight(it)).count();
        let sick = self.api.machines.values().filter(|it| it.cluster == cluster && it.is_sick()).count();
        let others =
            || self.api.records.values().filter(|it| it.pool() == Some(name) && it.meta.name != record.meta.name);
        let waits_for_batch = |claim: &Claim| {
            let goes_on = |it: &Target| it.dropped.is_none() && self.is_waiting(&it.record);
            claim.target(record.machine()).is_some_and(|it| it.dropped.is_some()) && claim.targets.iter().any(goes_on)
        };
        if let Some(holds) =
            self.api.machines.get(record.machine()).and_then(|it| self.is_true_of_workloads(reason, it))
        {
            return holds;
        }
        match reason {
            Reason::PolicyPaused | Reason::PolicyInvalid => self.limits.starts_nothing(),
            Reason::ClusterPaused => self.api.is_paused(cluster),
            Reason::ContactLost => !self.api.is_in_contact(cluster),
            Reason::PoolPaused => pool.pause == SetBy::Others || machines().any(|machine| machine.paused),
            Reason::PoolDeleting => pool.meta.deleting,
            Reason::PoolHeld => others().any(|it| {
                it.ledger.as_ref().and_then(|it| it.ending.as_ref()?.holds_template.as_ref()) == Some(&pool.template)
            }),
            Reason::RolloutInProgress => !pool.on_delete && self.is_rolling_out(pool),
            Reason::PoolSettling => {
                machines().any(|it| it.is_deleting()) || machines().count() != pool.replicas as usize
            }
            Reason::Draining | Reason::RemovingSpare => machines().any(|machine| machine.is_deleting()),
            Reason::Queued => others().any(|it| it.status.waiting_on.as_ref().is_some_and(|reason| reason != "Queued")),
            Reason::ClusterBudget => in_flight(cluster) >= self.limits.per_cluster,
            Reason::FleetBudget => in_flight("") >= self.limits.fleet,
            Reason::OtherZoneInFlight => in_flight(cluster) > 0,
            Reason::ClusterUnhealthy | Reason::ZoneUnhealthy => sick > 1,
            Reason::OtherZoneDown => sick > 0,
            Reason::HealthCheckHalted => self.api.checks.values().any(|check| check.cluster == cluster && check.halted),
            // A rollback ends with its batch. The record that holds that up is judged on its own reason.
            _ if pool.readable_claim().is_some_and(waits_for_batch) => true,
            // Under a claim, a Machine that someone has paused keeps Cluster API from acknowledging its deletion.
            _ => pool.claim.is_some() && machines().any(|machine| machine.paused && machine.is_deleting()),
        }
    }

    fn is_waiting(&self, record: &str) -> bool {
        self.api.records.get(record).is_some_and(|it| it.status.waiting_on.is_some())
    }

    fn is_rolling_out(&self, pool: &MachineDeployment) -> bool {
        let mut old = self.api.sets_of(&pool.meta.name).filter(|set| set.revision < revision(pool));
        old.any(|set| set.replicas > 0 || self.api.machines_in(&set.meta.name).next().is_some())
    }

    fn pool_at_rest(&self, pool: &MachineDeployment) -> Verdict {
        let name = &pool.meta.name;
        if self.api.is_paused(&pool.cluster) {
            return Ok(());
        }
        let machines = || self.api.machines_of(name);
        let is_stuck = machines().any(|machine| machine.paused && machine.is_deleting());
        if let Some(claim) = pool.readable_claim() {
            // A record that has not ended was judged on its reason.
            let is_explained = is_stuck || claim.targets.iter().any(|target| self.is_waiting(&target.record));
            return require(is_explained, "a mark is left", || format!("{name} is still claimed"));
        }
        let is_clean = pool.pause != SetBy::Us
            && self.api.sets_of(name).all(|set| set.surge.is_none())
            && machines()
                .all(|machine| !machine.has_our_finalizer() && (!machine.is_marked() || machine.is_deleting()));
        require(is_clean || pool.pause == SetBy::Others, "a mark is left", || format!("in {name}"))?;

        let provider = &self.providers[name];
        let cannot_drain = |machine: &Machine| {
            let is_refused = self.workloads.pods_on(machine.name()).any(|pod| self.workloads.refuses_eviction(pod));
            machine.is_deleting() && (is_refused || (self.has_workloads && !self.api.is_in_contact(&pool.cluster)))
        };
        let is_hindered = is_stuck
            || machines().any(|it| cannot_drain(it))
            || provider.blocked
            || provider.drains_hang
            || pool.pause == SetBy::Others;
        let has_its_count = !pool.meta.deleting && machines().count() == pool.replicas as usize;
        require(
            has_its_count || is_hindered || (!pool.on_delete && self.is_rolling_out(pool)),
            "the owner's count is missed",
            || format!("{name} has {} Machines for {} replicas", machines().count(), pool.replicas),
        )
    }

    fn machine_at_rest(&self, machine: &Machine) -> Verdict {
        let name = machine.name();
        if machine.is_deleting() || self.api.is_paused(&machine.cluster) {
            return Ok(());
        }
        let has_request = self.api.remediations.contains_key(name);
        require(machine.skipped_check().is_none() || has_request, "a mark is left", || format!("{name} is hidden"))?;

        let is_spare = self.api.pools.get(machine.pool().unwrap()).is_some_and(|pool| pool.has_spare(name));
        let is_sick = self.vms[name].failure.is_some() && machine.node.is_some() && !machine.paused && !is_spare;
        let check = self.api.checks.values().find(|check| check.cluster == machine.cluster && !check.halted);
        let is_due = is_sick && check.is_some() && self.api.is_in_contact(&machine.cluster);
        require(!is_due || has_request, "a sick Machine is unattended", || format!("no request for {name}"))?;

        let has_record = self.api.records.values().any(|record| record.machine() == name);
        let is_answered = has_record || self.judge.dismissed.contains(name);
        require(is_answered || !(machine.request.is_some() || is_due), "a request is ignored", || format!("for {name}"))
    }
}

fn require(holds: bool, rule: &'static str, detail: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err((rule, detail())) }
}
