//! Invalid policies, stuck refreshes, and marks of ours that are left on Cluster API's objects.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Fault, Finding, Warning, or_passed, unknown};
use crate::api::marks::SetBy;
use crate::api::refresh::{Phase, REPLACEMENT_READY};
use crate::api::{condition, keys};
use crate::plan::{self, Next, Report, Scope, Snapshot, Step, Subject};
use crate::plugin::screen::{count, short_duration};
use crate::plugin::session::Session;
use crate::plugin::unclear_times;
use crate::view::{Kind, Machine, MachineRefresh, Meta};

const ITS_CONDITION: &str = "Its Refreshing condition says how to go on.";
/// After its timeout, an attempt is rolled back in a few steps, each of which waits for Cluster API.
const ROLLBACK_GRACE: SignedDuration = SignedDuration::from_mins(5);
const LONG_DRAIN: SignedDuration = SignedDuration::from_mins(30);

pub fn policies(session: &Session) -> Vec<Finding> {
    let policies = || session.fleet.store.policies.all();
    let invalid = policies().filter_map(|policy| {
        let (Meta { namespace, name, .. }, why) = (&policy.meta, policy.rules.as_ref().err()?);
        Some((Fault, format!("RefreshPolicy {namespace}/{name} is invalid, so its pools start nothing. Mend {why}.")))
    });
    let findings = or_passed(invalid.collect(), format!("{} found, and none is invalid.", policies().count()));
    if session.may_list(&[Kind::Policy]) { findings } else { unknown(session) }
}

pub fn refreshes(session: &Session) -> Vec<Finding> {
    // Each message is shown once: under a brake, every refresh of a pool has the same.
    let (records, mut seen) = (|| session.fleet.store.records.all(), BTreeSet::new());
    let (repairs, others): (Vec<_>, Vec<_>) =
        records().partition(|it| session.fleet.store.stop_of_repair(it).is_some());
    let repairs = repairs.into_iter().map(|record| {
        let (namespace, machine) = (&record.meta.namespace, record.machine());
        (
            Fault,
            format!(
                "Machine {namespace}/{machine} is sick, and its repair waits for a person. {}",
                session.screen.hints.message_of(record)
            ),
        )
    });
    let is_reported = |machine: &Machine| {
        let record = session.record_of(&machine.meta.namespace, machine.name());
        record.is_some_and(|record| session.fleet.store.stop_of_repair(record).is_some())
    };
    let abandoned = session.fleet.store.abandoned_repairs().filter(|machine| !is_reported(machine)).map(|machine| {
        let Meta { namespace, name, .. } = &machine.meta;
        let command = session.command(&format!("machine {name}"), namespace);
        let cause = "its refresh was cancelled or deleted, or has failed";
        (
            Fault,
            format!("Machine {namespace}/{name} is sick, and nobody will repair it: {cause}. To repair it: {command}"),
        )
    });
    let others = others.into_iter().filter(|record| seen.insert(record.message()));
    let stuck = repairs.chain(abandoned).chain(others.filter_map(|record| stuck(session, record)));
    let stuck = stuck.chain(unclear_times::all(session).into_iter().map(|message| (Warning, message)));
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
        (Warning, format!("MachineRefresh {namespace}/{name} is {phase}, with a warning. {}", warning.message))
    })
}

pub fn marks(session: &Session, pools: usize) -> Vec<Finding> {
    let store = &session.fleet.store;
    let is_listed = |subject: &Subject| subject.pool_kind().is_none_or(|kind| session.may_list(&[kind.into()]));
    let snapshots = store.subjects().into_iter().filter(is_listed).map(|subject| store.snapshot(&subject));
    let faults = snapshots.filter_map(|snapshot| mark_fault(session, snapshot));
    let pools = count(pools, "pool");
    let passed = format!("Nothing is stuck or left over on {pools} in {}.", session.scope());
    let findings = or_passed(faults.map(|message| (Fault, message)).collect(), passed);
    if session.has_whole_pools() && session.may_list(&[Kind::MachineRefresh]) { findings } else { unknown(session) }
}

fn stuck(session: &Session, record: &MachineRefresh) -> Option<Finding> {
    let phase = record.phase();
    let is_history = phase.has_ended() && session.machine_of(record).is_none();
    let ready = condition::find(&record.status.conditions, REPLACEMENT_READY).filter(|_| phase == Phase::Retiring);
    let draining_for = ready.map(|condition| session.now().duration_since(condition.last_transition_time));
    let state = match draining_for.filter(|time| *time > LONG_DRAIN) {
        Some(time) => format!("has been {phase} for {}", short_duration(time)),
        None if record.needs_attention() && !is_history => format!("is {phase}"),
        None => return None,
    };
    let (meta, message) = (&record.meta, session.screen.hints.message_of(record));
    Some((Warning, format!("MachineRefresh {}/{} {state}. {message}", meta.namespace, meta.name)))
}

fn mark_fault(session: &Session, snapshot: Snapshot) -> Option<String> {
    let (subject, settings, now) = (snapshot.subject.clone(), &session.fleet.settings, session.now());
    let without_one = format!(
        "If no controller runs, this ends every refresh in the namespace, and removes our marks: {}",
        session.screen.hints.release(&subject.namespace)
    );
    let status = session.command("status", &subject.namespace);
    let past_timeout = format!("`{status}` says what it waits for, and `cancel` ends it. {without_one}");
    if let Some(claim) = snapshot.machine_deployment.as_ref().and_then(|pool| pool.claim.clone()) {
        return Some(match claim {
            Ok(claim) if now.duration_since(claim.since) <= claim.timeout.saturating_add(ROLLBACK_GRACE) => {
                return None;
            }
            Ok(claim) => format!(
                "{subject} has been paused for {}, which is past its timeout. {past_timeout}",
                short_duration(now.duration_since(claim.since))
            ),
            Err(why) => format!("The annotation {} on {subject} cannot be read: {why}. {ITS_CONDITION}", keys::CLAIM),
        });
    }
    let mut with_attempts =
        snapshot.machines.values().filter(|it| it.attempt.is_some() && !it.is_deleting()).peekable();
    if with_attempts.peek().is_some() {
        return with_attempts.find_map(|machine| attempt_fault(machine, now, &past_timeout));
    }
    if subject.scope == Scope::Policies {
        return None;
    }
    if snapshot.machine_deployment.as_ref().is_some_and(|pool| pool.pause == SetBy::Us)
        && snapshot.sets.values().any(|set| set.surge.is_some())
    {
        return Some(format!("{subject} is paused and raised, and its claim is missing. {ITS_CONDITION}"));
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
    Some(format!("A mark of ours is left on {subject}: the controller's next step is to {due}. {without_one}"))
}

fn attempt_fault(machine: &Machine, now: Timestamp, past_timeout: &str) -> Option<String> {
    let name = format!("Machine {}/{}", machine.meta.namespace, machine.name());
    let attempt = match machine.attempt.as_deref()? {
        Ok(attempt) => attempt,
        Err(why) => {
            return Some(format!("The annotation {} on {name} cannot be read: {why}. {ITS_CONDITION}", keys::ATTEMPT));
        }
    };
    let age = now.duration_since(attempt.since);
    (age > attempt.timeout.saturating_add(ROLLBACK_GRACE)).then(|| {
        let state = match machine {
            _ if machine.is_held => "has been held",
            _ if machine.is_detached() => "has been out of its MachineSet",
            _ => "has had an attempt",
        };
        format!("{name} {state} for {}, which is past its timeout. {past_timeout}", short_duration(age))
    })
}
