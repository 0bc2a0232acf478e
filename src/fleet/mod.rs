//! What the controller keeps in memory: the watched objects, and each pool's share of the
//! budgets. There is no I/O here, so the simulator and the plugin run the same code.

mod affected;
mod barriers;
mod budgets;
mod dry_run;
mod policies;
mod pools;
mod records;
mod snapshot;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod unread;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use self::barriers::Barriers;
pub use self::barriers::CaughtUp;
use self::budgets::Budgets;
pub use self::dry_run::DryRun;
pub use self::store::{Change, Store};
use crate::error::Error;
use crate::plan::{
    self, Access, FailedStep, Next, Plan, Report, Scope, Settings, Snapshot, Step, StepId, Subject, Written,
};
use crate::text::relayed;
use crate::view::ControlPlaneVersions;

/// The default of `--max-concurrent-refreshes`.
pub const DEFAULT_BUDGET: usize = 20;

/// A step that fails is tried at least every 30 s. One that has not been for this long is no longer wanted, or is due
/// another chance.
const FORGET_FAILED_STEP_AFTER: SignedDuration = SignedDuration::from_mins(2);

pub struct Fleet {
    pub store: Store,
    pub settings: Settings,
    pub budgets: Budgets,
    pub barriers: Barriers,
    /// The UIDs of the campaigns that have been read, and go on. `None` in a process that runs none, such as a dry run.
    pub campaigns_going: Option<BTreeSet<String>>,
    /// The namespaces of which the cache lacks some objects of our kinds, because they have too many.
    pub overfull: BTreeSet<String>,
    /// False in an instance for one namespace. That cannot count a FleetRefreshPolicy's pools, so it writes no status there.
    pub has_all_namespaces: bool,
    failed_writes: BTreeMap<Subject, BTreeMap<Written, String>>,
    failed_steps: BTreeMap<Subject, BTreeMap<StepId, FailedStep>>,
    versions: BTreeMap<Subject, ControlPlaneVersions>,
}

impl Fleet {
    /// `budget` is the most Machines that may be in flight in all clusters together.
    pub fn new(settings: Settings, budget: usize) -> Self {
        let (store, campaigns_going, overfull, failed_writes, failed_steps, versions) = Default::default();
        Self {
            store,
            settings,
            budgets: Budgets::new(budget),
            barriers: Barriers::default(),
            campaigns_going,
            overfull,
            has_all_namespaces: true,
            failed_writes,
            failed_steps,
            versions,
        }
    }

    pub fn snapshot(&self, subject: &Subject, now: Timestamp) -> Snapshot {
        let failed_writes = self.failed_writes.get(subject).cloned().unwrap_or_default();
        let failed_steps = self.failed_steps.get(subject).cloned().unwrap_or_default();
        let versions = self.versions.get(subject).cloned();
        let mut snapshot = Snapshot { failed_writes, failed_steps, versions, ..self.store.snapshot(subject) };
        self.store.record_index.add_expiring(&mut snapshot, now);
        snapshot
    }

    pub fn caught_up(&mut self, pool: &Subject, now: Timestamp) -> Option<CaughtUp> {
        self.barriers.caught_up(pool, &self.store, now)
    }

    /// A pool that still needs them reads them again within seconds, so older ones are forgotten.
    pub fn note_versions(&mut self, subject: &Subject, versions: ControlPlaneVersions) {
        self.versions.retain(|_, old| versions.read_at.duration_since(old.read_at) < SignedDuration::from_mins(1));
        self.versions.insert(subject.clone(), versions);
    }

    /// Remembers a step that the API server has answered with an error, so that a decision can give up on it.
    pub fn note_step(&mut self, subject: &Subject, step: &Step, error: Option<&Error>, now: Timestamp) {
        if step.starts() > 0 && error.is_some_and(Error::is_refusal) {
            self.budgets.start_refused(subject, step);
        }
        let failed = self.failed_steps.entry(subject.clone()).or_default();
        match error {
            Some(error @ Error::Answered(_)) if !error.is_outdated() => {
                let first = failed.get(&step.id()).map_or(now, |earlier| earlier.first);
                let message =
                    format!("The API server does not let us {}: {}", step.describe(), relayed(&error.to_string()));
                failed.insert(step.id(), FailedStep { message, is_refusal: !error.is_transient(), first, last: now });
            }
            Some(error) if error.is_refusal() => {}
            // A try with no answer may have landed.
            Some(_) | None => drop(failed.remove(&step.id())),
        }
        self.failed_steps.retain(|_, failed| {
            failed.retain(|_, failed| now.duration_since(failed.last) < FORGET_FAILED_STEP_AFTER);
            !failed.is_empty()
        });
    }

    /// Remembers a report that has failed, so that the next decision can say so where users look.
    pub fn note_write(&mut self, subject: &Subject, report: &Report, error: Option<String>) {
        match error {
            Some(error) => drop(self.failed_writes.entry(subject.clone()).or_default().insert(report.written(), error)),
            None => self.forget_failures(subject, |failed| *failed == report.written()),
        }
    }

    fn forget_failures(&mut self, subject: &Subject, is_past: impl Fn(&Written) -> bool) {
        let Some(failed) = self.failed_writes.get_mut(subject) else { return };
        failed.retain(|written, _| !is_past(written));
        if failed.is_empty() {
            self.failed_writes.remove(subject);
        }
    }

    /// A deleted record is remembered only while the plan still has to note the deletion on its Machine.
    fn forget_deleted_records(&mut self, snapshot: &Snapshot, plan: &Plan) {
        let mut done: BTreeSet<&str> = snapshot.deleted_records.keys().map(String::as_str).collect();
        for report in &plan.reports {
            if let Report::Dismiss { machine, .. } = report {
                done.remove(machine.name());
            }
        }
        for machine in done {
            self.store.deleted_records.remove(&(snapshot.subject.namespace.clone(), machine.to_owned()));
        }
    }

    /// Collects every pool's demand before any is granted, so that after a restart the most urgent goes first.
    pub fn prime(&mut self, now: Timestamp) {
        self.settings.started_at = Some(now);
        for subject in self.store.subjects() {
            // No Node has been read yet, so what a record last said of its Node stands.
            let snapshot = Snapshot { workload: Access::Open(Default::default()), ..self.store.snapshot(&subject) };
            let demand = plan::decide(&snapshot, &self.settings, now).demand;
            self.budgets.set_demand(&subject, demand);
        }
    }

    /// Decides for one subject. If the plan starts a refresh, its share of the budgets is taken from now on.
    pub fn plan(&mut self, snapshot: &mut Snapshot, now: Timestamp) -> Plan {
        if snapshot.subject.scope == Scope::Policies {
            return Plan { reports: self.policy_statuses(&snapshot.subject.namespace, now), ..Plan::default() };
        }
        self.note_unread(snapshot);
        let plan = self.decide_with_grant(snapshot, now, plan::decide);
        if matches!(plan.next, Next::Wait) && !snapshot.failed_writes.is_empty() {
            let wanted: BTreeSet<Written> = plan.reports.iter().map(Report::written).collect();
            self.forget_failures(&snapshot.subject, |written| !wanted.contains(written));
        }
        if matches!(plan.next, Next::Wait) && snapshot.cluster.as_ref().is_none_or(|cluster| !cluster.paused) {
            self.forget_deleted_records(snapshot, &plan);
        }
        if snapshot.subject.pool_key().is_some() && snapshot.pool().is_none() {
            self.budgets.forget_turns(&snapshot.subject, &self.store);
        }
        if snapshot.last_error.is_some() {
            // A pool that cannot be written to must not take a share that others could use.
            self.budgets.set_demand(&snapshot.subject, None);
        } else if let Next::Step(step) = &plan.next
            && step.starts() > 0
        {
            self.budgets.reserve(&snapshot.subject, step, now);
        }
        plan
    }

    fn policy_statuses(&self, namespace: &str, now: Timestamp) -> Vec<Report> {
        if namespace.is_empty() && !self.has_all_namespaces {
            return Vec::new();
        }
        let pools = self.store.pools_under(namespace).into_iter().map(|pool| (pool, self.store.governing(pool)));
        plan::policy_statuses(self.store.policies_in(namespace), &Vec::from_iter(pools), now)
    }

    /// The first decision says what the pool wants, and the second what it does with what it gets.
    fn decide_with_grant(
        &mut self,
        snapshot: &mut Snapshot,
        now: Timestamp,
        decide: impl Fn(&Snapshot, &Settings, Timestamp) -> Plan,
    ) -> Plan {
        snapshot.grant = None;
        let mut plan = decide(snapshot, &self.settings, now);
        self.budgets.set_demand(&snapshot.subject, plan.demand.clone());
        if plan.demand.is_some() {
            snapshot.grant = Some(self.budgets.grant(&snapshot.subject, &self.store, now));
            plan = decide(snapshot, &self.settings, now);
        }
        plan
    }

    /// The pools whose grant has changed since their last decision.
    pub fn regranted(&mut self, now: Timestamp) -> Vec<Subject> {
        self.budgets.regranted(&self.store, now)
    }

    #[cfg(test)]
    pub fn turns_remembered(&self) -> usize {
        self.budgets.cluster_turns.len() + self.budgets.pool_turns.len()
    }
}
