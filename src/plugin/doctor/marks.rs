//! What is stuck in the fleet, and the marks of ours that nothing explains.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Finding, Verdict, or_well};
use crate::api::marks::SetBy;
use crate::api::refresh::{Phase, REPLACEMENT_READY};
use crate::api::{condition, keys};
use crate::plan::{self, Next, Report, Scope, Settings, Snapshot};
use crate::plugin::screen::{brief, count};
use crate::plugin::session::Session;
use crate::plugin::standing;
use crate::plugin::survey::Survey;
use crate::view::{Kind, MachineRefresh};

const MARKS: &str = "Marks";
const REFRESHES: &str = "Refreshes";
const ITS_CONDITION: &str = "Its Refreshing condition says how to go on.";
/// Beyond its timeout, a claim needs only a few acknowledgements from Cluster API.
const CLAIM_GRACE: SignedDuration = SignedDuration::from_mins(5);
const LONG_DRAIN: SignedDuration = SignedDuration::from_mins(30);

pub fn examine(session: &Session, survey: &Survey) -> Vec<Finding> {
    let (store, now) = (survey.store(), session.now());
    let unknown =
        |check| vec![Verdict::Unknown.on(check, format!("Not checked: {}.", survey.gap().unwrap_or_default()))];

    let invalid = store.policies.all().filter_map(|policy| {
        let (meta, why) = (&policy.meta, policy.rules.as_ref().err()?);
        let message = format!(
            "RefreshPolicy {}/{} is invalid, so its pools start nothing. Mend {why}.",
            meta.namespace, meta.name
        );
        Some(Verdict::Fault.on("Policies", message))
    });
    let policies =
        or_well(invalid.collect(), "Policies", format!("{} found, and none is invalid.", store.policies.all().count()));

    // A brake gives a whole pool the same message.
    let mut told = BTreeSet::new();
    let stuck = store.records.all().filter(|record| told.insert(standing::message(record)));
    let open = store.records.all().filter(|record| !standing::phase(record).has_ended()).count();
    let refreshes = or_well(
        stuck.filter_map(|r| trouble(survey, r, now)).collect(),
        REFRESHES,
        format!("{open} open, and none is stuck."),
    );

    let snapshots = store.subjects().into_iter().map(|subject| store.snapshot(&subject));
    let pools = count(store.deployments.all().count(), "pool");
    let marks = snapshots.filter_map(|snapshot| misfit(snapshot, &survey.fleet.settings, now)).collect();
    let marks = or_well(marks, MARKS, format!("Nothing is stuck or left over on {pools} in {}.", session.scope()));
    [
        if survey.has_read(Kind::Policy) { policies } else { unknown("Policies") },
        if survey.has_read(Kind::MachineRefresh) { refreshes } else { unknown(REFRESHES) },
        if survey.can_rehearse() && survey.has_read(Kind::MachineRefresh) { marks } else { unknown(MARKS) },
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn trouble(survey: &Survey, record: &MachineRefresh, now: Timestamp) -> Option<Finding> {
    let phase = standing::phase(record);
    let is_history = phase.has_ended() && survey.machine_of(record).is_none();
    let handed_over = condition::find(&record.status.conditions, REPLACEMENT_READY);
    let draining_for =
        handed_over.filter(|_| phase == Phase::Retiring).map(|c| now.duration_since(c.last_transition_time));
    let state = match draining_for.filter(|time| *time > LONG_DRAIN) {
        Some(time) => format!("has been {phase} for {}", brief(time)),
        None if standing::is_troubled(record) && !is_history => format!("is {phase}"),
        None => return None,
    };
    let (meta, message) = (&record.meta, standing::message(record));
    Some(Verdict::Warning.on(REFRESHES, format!("MachineRefresh {}/{} {state}. {message}", meta.namespace, meta.name)))
}

/// The planner knows which marks are due to go, so it is asked.
fn misfit(snapshot: Snapshot, settings: &Settings, now: Timestamp) -> Option<Finding> {
    let subject = snapshot.subject.clone();
    if let Some(claim) = snapshot.deployment.as_ref().and_then(|pool| pool.claim.clone()) {
        let message = match claim {
            Ok(claim) if now.duration_since(claim.since) <= claim.timeout.saturating_add(CLAIM_GRACE) => return None,
            Ok(claim) => format!(
                "{subject} has been paused for {}, which is past its timeout. See what `kubectl refresh status` says \
                 it waits for. To end it safely, stop the controller and run `machine-refresh release`.",
                brief(now.duration_since(claim.since))
            ),
            Err(why) => format!("The annotation {} on {subject} cannot be read: {why}. {ITS_CONDITION}", keys::CLAIM),
        };
        return Some(Verdict::Fault.on(MARKS, message));
    }
    if subject.scope == Scope::Policies {
        return None;
    }
    if snapshot.deployment.as_ref().is_some_and(|pool| pool.pause == SetBy::Us)
        && snapshot.sets.values().any(|set| set.surge.is_some())
    {
        let message = format!("{subject} is paused and raised, and its claim is missing. {ITS_CONDITION}");
        return Some(Verdict::Fault.on(MARKS, message));
    }
    let plan = plan::decide_and_report(&Snapshot { read_live_at: Some(now), ..snapshot }, settings, now);
    let due = match plan.next {
        // No budget was granted, so without a claim every step is one that tidies up.
        Next::Step(step) => step.describe(),
        _ => plan.reports.iter().find_map(|report| match report {
            Report::SkipRemediation { machine, from: None } => {
                Some(format!("remove our skip-remediation from Machine {}", machine.name()))
            }
            _ => None,
        })?,
    };
    let advice = "A controller that runs does that within seconds. Without one, run `machine-refresh release`.";
    Some(Verdict::Fault.on(MARKS, format!("A mark of ours is left on {subject}: the next step is to {due}. {advice}")))
}
