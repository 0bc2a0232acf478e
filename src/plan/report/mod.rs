//! Saying where things stand: the records' status, and our condition on Machines and pools.

mod refreshing;
mod status;

use std::sync::Arc;

use jiff::SignedDuration;

use super::cases::{Case, Docket, unreadable};
use super::progress::{Course, Progress, Stage};
use super::scene::Scene;
use super::{Report, health_check, workload};
use crate::api::marks::Retirement;
use crate::api::reason::Reason;
use crate::api::refresh::{MachineRefreshStatus, Phase};
use crate::view::{Kind, Machine, Record};

/// The longest that an ending waits for marks that will not come off.
const TIDY_UP_FOR: SignedDuration = SignedDuration::from_secs(3);

/// Every write that is due, those about work in flight first.
pub fn all(scene: &Scene, docket: Docket, course: &Course) -> Vec<Report> {
    let chores = workload::chores::all(scene, &docket, course);
    if scene.gaze.is_waiting() {
        return chores.into_iter().chain(docket.writes).collect();
    }
    let mut stories: Vec<(&Case, Progress)> =
        docket.cases.iter().map(|case| (case, progress_of(scene, case, course))).collect();
    stories.sort_by_key(|(_, progress)| (!progress.stage.is_in_flight(), progress.note.reason == Reason::Queued));

    let mut reports = health_check::step_aside(scene);
    let on_pool = refreshing::on_pool(scene, &docket, course, &stories);
    let is_leaving_pool = matches!(on_pool, Some(Report::Retract { .. }));
    reports.extend(on_pool);
    for (case, progress) in &stories {
        // The status follows the ledger, so that an ending is announced only once it is stored.
        let is_due = case.is_written() && !is_tidying_up(scene, case, progress, is_leaving_pool);
        reports.extend(is_due.then(|| status::change(scene, case, progress)).flatten());
        reports.extend(refreshing::on_flagged_machine(scene, case, progress));
    }
    reports.extend(of_unwritable_records(scene));
    reports.extend(refreshing::on_other_machines(scene, &docket));
    chores.into_iter().chain(docket.writes).chain(reports).collect()
}

/// A record whose ledger cannot be read or stored gets no full status, but says why.
pub fn of_unwritable_records(scene: &Scene) -> Vec<Report> {
    let tell = |record: &Arc<Record>| {
        let why = unreadable(record).or_else(|| scene.refusal(Kind::Record, &record.meta.name))?;
        let (waiting_on, message) = (Some(why.reason.to_string()), Some(why.message.clone()));
        let status = MachineRefreshStatus { waiting_on, message, ..record.status.clone() };
        let is_due = status != record.status && !status.phase.is_some_and(Phase::has_ended);
        is_due.then(|| Report::RecordStatus { record: record.clone(), status, news: vec![why] })
    };
    scene.seen.records.values().filter_map(tell).collect()
}

/// Whoever waits for the end should find nothing of ours left, so it is announced after the last marks are off.
fn is_tidying_up(scene: &Scene, case: &Case, progress: &Progress, is_leaving_pool: bool) -> bool {
    let is_news = matches!(progress.stage, Stage::Ended(_)) && !case.record.status.phase.is_some_and(Phase::has_ended);
    let Some(ending) = case.ledger.ending.as_ref().filter(|_| is_news) else { return false };
    let replacement = case.ledger.replacement.as_ref().and_then(|name| scene.machine(name));
    let has_marks = case.machine.into_iter().chain(replacement).any(|machine| machine.node_marked);
    (is_leaving_pool || has_marks) && !scene.is_over(TIDY_UP_FOR, ending.at)
}

fn progress_of(scene: &Scene, case: &Case, course: &Course) -> Progress {
    let name = case.record.machine();
    let planned = course.progress.get(name).filter(|_| case.is_lead());
    let mut progress = match planned {
        Some(planned) if planned.stage.is_in_flight() => planned.clone(),
        _ => aftermath(scene, case).or(planned.cloned()).unwrap_or_else(|| at_rest(scene, case)),
    };
    if matches!(progress.stage, Stage::Retiring { .. } | Stage::Ended(_)) {
        progress.replacement.clone_from(&case.ledger.replacement);
    }
    progress
}

/// The drain that goes on after the pool is released.
fn aftermath(scene: &Scene, case: &Case) -> Option<Progress> {
    let has_succeeded = case.machine.is_none() && !case.ledger.is_open();
    if !case.is_lead() || has_succeeded {
        return None;
    }
    let is_leaving =
        |machine: &Machine| !machine.is_alive() || matches!(machine.retirement, Some(Retirement::ReplacedBy(_)));
    let (stage, reason, leaving) = match case.machine.filter(|machine| case.ledger.is_open() && is_leaving(machine)) {
        Some(machine) => (Stage::Retiring { pool_released: true }, Reason::Draining, machine),
        None => (
            Stage::RollingBack { pool_released: true },
            Reason::RemovingSpare,
            scene.leaving_spare(case.record.machine())?,
        ),
    };
    if scene.is_frozen() {
        return Some(Progress::new(stage, scene.frozen_note()));
    }
    if let Some(note) = workload::fence::waiting(scene, leaving) {
        return Some(Progress::new(stage, note));
    }
    let message = format!("Waits for Cluster API to delete Machine {}. {}", leaving.name(), leaving.detail);
    Some(Progress::new(stage, reason.note(message.trim_end())))
}

fn at_rest(scene: &Scene, case: &Case) -> Progress {
    if let Some(ending) = &case.ledger.ending {
        return Progress::new(Stage::Ended(ending.outcome), ending.why.clone());
    }
    // Open, and in no queue: its Machine is out of sight, as in the middle of a move.
    let stage =
        if case.ledger.replacement.is_some() { Stage::Retiring { pool_released: true } } else { Stage::Pending };
    let unsure = || Reason::PoolSettling.note(format!("Looking for Machine {}.", case.record.machine()));
    Progress::new(stage, if scene.is_frozen() { scene.frozen_note() } else { unsure() })
}
