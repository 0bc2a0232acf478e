//! Stuck refreshes, and marks of ours that are left on Cluster API's objects.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Fault, Finding, Warning, or_passed, unknown};
use crate::api::keys;
use crate::api::marks::SetBy;
use crate::plan::{self, Next, Report, Scope, Snapshot, Step, Subject};
use crate::plugin::screen::{count, short_duration};
use crate::plugin::session::Session;
use crate::plugin::unclear_times;
use crate::view::{Kind, Machine, MachineRefresh, Meta};

const PAST_TIMEOUT: &str = "PastTimeout";
const DAMAGED: &str = "MarkDamaged";
const ITS_CONDITION: &str = "Its Refreshing condition says how to go on.";
/// After its timeout, an attempt is rolled back in a few steps, each of which waits for Cluster API.
const ROLLBACK_GRACE: SignedDuration = SignedDuration::from_mins(5);

pub fn refreshes(session: &Session) -> Vec<Finding> {
    // Each message is shown once: under a brake, every refresh of a pool has the same.
    let (records, mut seen) = (|| session.fleet.store.records.all(), BTreeSet::new());
    let (repairs, others): (Vec<_>, Vec<_>) =
        records().partition(|it| session.fleet.store.stop_of_repair(it).is_some());
    let repairs = repairs.into_iter().map(|record| {
        let (namespace, machine) = (&record.meta.namespace, record.machine());
        let problem = format!("Machine {namespace}/{machine} is sick, and its repair waits for a person.");
        let finding =
            Fault.because("RepairWaitsForAPerson", problem).about_any(Kind::Machine.name(), namespace, machine);
        finding.remedy(session.screen.hints.message_of(record))
    });
    let is_reported = |machine: &Machine| {
        let record = session.record_of(&machine.meta.namespace, machine.name());
        record.is_some_and(|record| session.fleet.store.stop_of_repair(record).is_some())
    };
    let abandoned = session.fleet.store.abandoned_repairs().filter(|machine| !is_reported(machine)).map(|machine| {
        let Meta { namespace, name, .. } = &machine.meta;
        let command = session.command(&format!("machine {name}"), namespace);
        let cause = "its refresh was cancelled or deleted, or has failed";
        let problem = format!("Machine {namespace}/{name} is sick, and nobody will repair it: {cause}.");
        Fault
            .because("RepairAbandoned", problem)
            .about(Kind::Machine, &machine.meta)
            .remedy(format!("To repair it: {command}"))
    });
    let others = others.into_iter().filter(|record| seen.insert(record.message()));
    let stuck = repairs.chain(abandoned).chain(others.filter_map(|record| stuck(session, record)));
    let stuck = stuck.chain(unclear_times::each(session).map(|(kind, meta, message)| {
        Warning.because("TimeUnclear", message).about(kind, meta).remedy(unclear_times::REMEDY)
    }));
    let open = records().filter(|record| !record.phase().has_ended()).count();
    let findings = or_passed(
        stuck.chain(pod_warnings(session)).collect(),
        format!("{open} open in {}, and none is stuck.", session.scope()),
    );
    if session.may_list(&[Kind::MachineRefresh]) { findings } else { unknown(session) }
}

/// Those of open refreshes come first, since a person can still act on them.
fn pod_warnings(session: &Session) -> impl Iterator<Item = Finding> {
    let mut all = Vec::from_iter(session.fleet.store.records.all().filter_map(|it| Some((it, it.pod_warning()?))));
    all.sort_by_key(|(record, _)| record.phase().has_ended());
    let mut seen = BTreeSet::new();
    all.into_iter().filter(move |(_, warning)| seen.insert(&warning.message)).map(|(record, warning)| {
        let (Meta { namespace, name, .. }, phase) = (&record.meta, record.phase());
        let problem = format!("MachineRefresh {namespace}/{name} is {phase}, with a warning. {}", warning.message);
        Warning.because("WorkloadsNotSafe", problem).about(Kind::MachineRefresh, &record.meta)
    })
}

pub fn marks(session: &Session, pools: usize) -> Vec<Finding> {
    let store = &session.fleet.store;
    let is_listed = |subject: &Subject| subject.pool_kind().is_none_or(|kind| session.may_list(&[kind.into()]));
    let snapshots = store.subjects().into_iter().filter(is_listed).map(|subject| store.snapshot(&subject));
    let faults = snapshots.filter_map(|snapshot| mark_fault(session, snapshot));
    let pools = count(pools, "pool");
    let passed = format!("Nothing is stuck or left over on {pools} in {}.", session.scope());
    let findings = or_passed(faults.collect(), passed);
    if session.has_whole_pools() && session.may_list(&[Kind::MachineRefresh]) { findings } else { unknown(session) }
}

fn stuck(session: &Session, record: &MachineRefresh) -> Option<Finding> {
    let phase = record.phase();
    let (reason, state) = match session.long_drain(record) {
        Some(time) => ("LongDrain", format!("has been {phase} for {}", short_duration(time))),
        None if session.is_in_trouble(record) => ("RefreshNeedsAttention", format!("is {phase}")),
        None => return None,
    };
    let (meta, message) = (&record.meta, session.screen.hints.message_of(record));
    let problem = format!("MachineRefresh {}/{} {state}.", meta.namespace, meta.name);
    Some(Warning.because(reason, problem).about(Kind::MachineRefresh, meta).remedy(message))
}

fn mark_fault(session: &Session, snapshot: Snapshot) -> Option<Finding> {
    let (subject, settings, now) = (snapshot.subject.clone(), &session.fleet.settings, session.now());
    let without_one = format!(
        "If no controller runs, this ends every refresh in the namespace, and removes our marks: {}",
        session.screen.hints.release(&subject.namespace)
    );
    let kind = subject.pool_kind().map_or(Kind::Machine, Kind::from);
    let fault = |reason, problem: String| {
        Fault.because(reason, problem).about_any(kind.name(), &subject.namespace, subject.name())
    };
    let status = session.command("status", &subject.namespace);
    let past_timeout = format!("`{status}` says what it waits for, and `cancel` ends it. {without_one}");
    if let Some(claim) = snapshot.machine_deployment.as_ref().and_then(|pool| pool.claim.clone()) {
        return Some(match claim {
            Ok(claim) if now.duration_since(claim.since) <= claim.timeout.saturating_add(ROLLBACK_GRACE) => {
                return None;
            }
            Ok(claim) => {
                let age = short_duration(now.duration_since(claim.since));
                fault(PAST_TIMEOUT, format!("{subject} has been paused for {age}, which is past its timeout."))
                    .remedy(past_timeout)
            }
            Err(why) => fault(DAMAGED, format!("The annotation {} on {subject} cannot be read: {why}.", keys::CLAIM))
                .remedy(ITS_CONDITION),
        });
    }
    let mut with_attempts =
        snapshot.machines.values().filter(|it| it.attempt.is_some() && !it.is_deleting()).peekable();
    if with_attempts.peek().is_some() {
        return with_attempts
            .find_map(|machine| Some(attempt_fault(machine, now, &past_timeout)?.about(Kind::Machine, &machine.meta)));
    }
    if subject.scope == Scope::Policies {
        return None;
    }
    if snapshot.machine_deployment.as_ref().is_some_and(|pool| pool.pause == SetBy::Us)
        && snapshot.sets.values().any(|set| set.surge.is_some())
    {
        return Some(
            fault(DAMAGED, format!("{subject} is paused and raised, and its claim is missing.")).remedy(ITS_CONDITION),
        );
    }
    let requests = snapshot.remediations.clone();
    let plan = plan::decide_and_report(&Snapshot { read_live_at: Some(now), ..snapshot }, settings, now);
    let due = match plan.next {
        Next::Step(Step::Begin { .. } | Step::Detach { .. } | Step::EndRemediation { .. }) => return None,
        Next::Step(Step::HandBack { .. } | Step::NoteHandBack { is_handed_back: true, .. }) => return None,
        // A controller whose flags we cannot see may have a cause to hand it back.
        Next::Step(Step::TakeBack { machine }) if requests.contains_key(machine.name()) => return None,
        // Nothing is in flight, so any other step is one that removes a mark.
        Next::Step(step) => step.describe(),
        _ => plan.reports.iter().find_map(|report| match report {
            Report::SkipRemediation { machine, from: None } => {
                Some(format!("remove our skip-remediation from Machine {}", machine.name()))
            }
            _ => None,
        })?,
    };
    let problem = format!("A mark of ours is left on {subject}: the controller's next step is to {due}.");
    Some(fault("MarkLeftOver", problem).remedy(without_one))
}

fn attempt_fault(machine: &Machine, now: Timestamp, past_timeout: &str) -> Option<Finding> {
    let name = format!("Machine {}/{}", machine.meta.namespace, machine.name());
    let attempt = match machine.attempt.as_deref()? {
        Ok(attempt) => attempt,
        Err(why) => {
            let problem = format!("The annotation {} on {name} cannot be read: {why}.", keys::ATTEMPT);
            return Some(Fault.because(DAMAGED, problem).remedy(ITS_CONDITION));
        }
    };
    let age = now.duration_since(attempt.since);
    (age > attempt.timeout.saturating_add(ROLLBACK_GRACE)).then(|| {
        let state = match machine {
            _ if machine.is_held => "has been held",
            _ if machine.is_detached() => "has been out of its MachineSet",
            _ => "has had an attempt",
        };
        let problem = format!("{name} {state} for {}, which is past its timeout.", short_duration(age));
        Fault.because(PAST_TIMEOUT, problem).remedy(past_timeout)
    })
}
