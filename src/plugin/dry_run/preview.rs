//! What a dry run says of the Machines that were asked for. This is also the output of `-o json`.

use jiff::Timestamp;
use serde::Serialize;

use super::settings::{self, Setting};
use super::steps;
use crate::api::marks::SetBy;
use crate::api::policy::DrainBy;
use crate::api::quantity::show_duration;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Phase;
use crate::api::strategy::Strategy;
use crate::fleet::DryRun;
use crate::plan::{self, Answer, Explanation, Settings, Snapshot, Step};
use crate::plugin::hints::Hints;
use crate::plugin::screen::count;
use crate::policy::{Opening, Rules};
use crate::view::{Kind, MachineRefresh, Policy, Pool};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub namespace: String,
    pub cluster: String,
    pub pool: Option<PoolPreview>,
    pub machines: Vec<MachinePreview>,
    /// Why the workload cluster could not be read.
    pub workloads_unchecked: Option<String>,
    /// The kinds of policy that could not be listed. One of those may give the pool other settings.
    pub policies_unread: Vec<&'static str>,
    #[serde(skip)]
    pub snapshot: Snapshot,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolPreview {
    pub kind: &'static str,
    pub name: String,
    pub replicas: u32,
    /// The name of the RefreshPolicy that applies.
    pub policy: Option<String>,
    /// The name of the FleetRefreshPolicy that applies.
    pub fleet_policy: Option<String>,
    #[serde(skip)]
    pub policy_in_words: String,
    pub settings: Vec<Setting>,
    pub steps: Vec<String>,
    pub queue_length: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MachinePreview {
    pub machine: String,
    pub node: Option<String>,
    pub outlook: Outlook,
    /// The one that an attempt would take now.
    pub strategy: Option<Strategy>,
    /// Whether its owner is asked to remediate it. Then it has no strategy, and no gate is asked.
    pub handed_back: bool,
    /// What `cordon`, `avoid` and `keep` do to it.
    pub options: Vec<String>,
    #[serde(skip)]
    is_kept: bool,
    /// Names another, where that one may find no room.
    pub advice: Option<String>,
    /// In the pool's queue, from 1.
    pub place: Option<usize>,
    pub reason: String,
    pub message: String,
    /// What each gate before a VM says.
    pub gates: Vec<Answer>,
    /// Each disruption budget, sole replica and volume in the way. `None` if that is not known.
    pub findings: Option<Vec<Note>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Outlook {
    Starts,
    Waits,
    /// Something on its Node would stop the drain.
    Blocked,
    UnderWay,
    Refused,
}

impl Preview {
    pub fn of(dry_run: &DryRun, records: &[String], settings: &Settings, now: Timestamp) -> Self {
        let snapshot = &dry_run.snapshot;
        let records = records.iter().filter_map(|name| snapshot.records.get(name));
        let mut machines: Vec<_> = records.map(|record| MachinePreview::of(dry_run, record)).collect();
        machines.sort_by_key(|machine| machine.place);
        let names: Vec<&str> = machines.iter().map(|it| it.machine.as_str()).collect();
        let explanations = plan::explain(snapshot, settings, now, &names);
        for (machine, Explanation { strategy, advice, gates, .. }) in machines.iter_mut().zip(explanations) {
            if !machine.handed_back {
                (machine.strategy, machine.advice, machine.gates) = (strategy, advice, gates);
            }
        }
        Self {
            namespace: snapshot.subject.namespace.clone(),
            cluster: snapshot.cluster_name().unwrap_or_default().to_owned(),
            pool: PoolPreview::of(dry_run, &machines, settings, now),
            machines,
            workloads_unchecked: None,
            policies_unread: Vec::new(),
            snapshot: snapshot.clone(),
        }
    }

    /// The planner's messages suggest commands that know nothing of this being a dry run.
    pub fn complete_commands(&mut self, hints: &Hints) {
        for MachinePreview { message, gates, findings, .. } in &mut self.machines {
            let notes = gates.iter_mut().flat_map(|gate| &mut gate.objections).chain(findings.iter_mut().flatten());
            for text in notes.map(|note| &mut note.message).chain([message]) {
                *text = hints.within(text, Some(&self.namespace));
            }
        }
    }
}

impl MachinePreview {
    fn of(dry_run: &DryRun, record: &MachineRefresh) -> Self {
        let name = record.machine();
        let is_with_its_owner = dry_run.snapshot.machines.get(name).is_some_and(|machine| machine.is_handed_back);
        let handed_back = is_with_its_owner || record.reason() == Reason::HandedBack.as_str();
        let starts = match &dry_run.step {
            Some(Step::Claim { claim, .. }) => claim.target(name).is_some(),
            Some(Step::Begin { machine, .. }) => machine.name() == name,
            _ => false,
        };
        Self {
            machine: name.to_owned(),
            node: dry_run.snapshot.machines.get(name).and_then(|machine| machine.node.clone()),
            outlook: match record.phase() {
                _ if starts => Outlook::Starts,
                Phase::Pending if is_with_its_owner => Outlook::UnderWay,
                Phase::Pending if handed_back => Outlook::Starts,
                Phase::Pending => Outlook::Waits,
                phase if phase.has_ended() => Outlook::Refused,
                _ => Outlook::UnderWay,
            },
            strategy: None,
            handed_back,
            options: record.options_in_words(),
            is_kept: record.keeps_vm(),
            advice: None,
            place: dry_run.queue.iter().position(|queued| queued == name).map(|index| index + 1),
            reason: record.reason().to_owned(),
            message: record.message().to_owned(),
            gates: Vec::new(),
            findings: None,
        }
    }
}

impl PoolPreview {
    fn of(dry_run: &DryRun, machines: &[MachinePreview], settings: &Settings, now: Timestamp) -> Option<Self> {
        let snapshot = &dry_run.snapshot;
        let pool = snapshot.pool()?;
        let policies = snapshot.governing();
        let name = |policy: &Policy| policy.meta.name.clone();
        let source = policies.iter().map(Policy::title).reduce(|own, fleet| format!("{own} over {fleet}"));
        let rules = policies.rules();
        let policy_in_words = match &rules {
            Ok(rules) => {
                let terms = describe_rules(rules, pool, settings, now);
                format!("{}: {terms}.", source.as_deref().unwrap_or("None, so the defaults"))
            }
            Err(fault) => fault.clone(),
        };
        let steps = match machines.iter().find_map(|machine| machine.strategy) {
            Some(strategy) => {
                let old = || machines.iter().filter_map(|it| snapshot.machines.get(&it.machine));
                let is_ours =
                    rules.as_ref().is_ok_and(|it| it.drain_by == DrainBy::Refresh) && strategy != Strategy::DeleteFirst;
                let drain = if is_ours && old().any(|machine| machine.leaves_its_drain_to_us()) {
                    Some(DrainBy::Refresh)
                } else {
                    old().any(|machine| machine.skips_drain != SetBy::Others).then_some(DrainBy::ClusterApi)
                };
                steps::of_strategy(strategy, dry_run.step.as_ref(), pool, machines.iter().all(|it| it.is_kept), drain)
            }
            None if machines.iter().any(|machine| machine.handed_back) => steps::of_hand_back(pool),
            None => Vec::new(),
        };
        Some(Self {
            kind: Kind::from(pool.kind()).name(),
            name: pool.meta().name.clone(),
            replicas: pool.replicas(),
            policy: policies.own.map(name),
            fleet_policy: policies.fleet.map(name),
            policy_in_words,
            settings: settings::of(policies, pool, settings),
            steps,
            queue_length: dry_run.queue.len(),
        })
    }
}

fn describe_rules(rules: &Rules, pool: Pool, settings: &Settings, now: Timestamp) -> String {
    let at_a_time = count(pool.budget(rules), "Machine");
    let attempts = count(rules.attempts.unwrap_or(settings.attempts) as usize, "attempt");
    let timeout = show_duration(settings.provision_timeout_for(rules, Some(pool)));
    let is_left_to_flags = rules.attempts.is_none() || rules.provision_timeout.is_none();
    let caveat = if is_left_to_flags { " (unless the controller's flags differ)" } else { "" };
    let window = match rules.opening(now) {
        Opening::Always => "",
        Opening::Until(_) => "; a window is open",
        Opening::Closed(_) => "; no window is open, so only repairs and Machines that are asked for by name start now",
    };
    format!("{at_a_time} at a time, {attempts} of {timeout}{caveat}{window}")
}
