//! What to tell the user: the status of records and policies, and our condition on Machines and pools.

mod policy;
mod record;
mod refreshing;
mod workloads_safe;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

pub use self::policy::policy_statuses;
pub use self::workloads_safe::findings;
use crate::api::ledger::Pods;
use crate::api::reason::Reason;
use crate::api::refresh::{MachineRefreshStatus, Phase};
use crate::plan::gate;
use crate::plan::input::{Context, after};
use crate::plan::request::{Refresh, Refreshes, skip_remediation, unreadable};
use crate::plan::strategy::{Decision, Progress, Stage};
use crate::plan::workload::fence;
use crate::plan::write::Report;
use crate::view::{Kind, Machine, MachineRefresh};

/// The longest that an ending waits for marks that will not come off.
const TIDY_UP_FOR: SignedDuration = SignedDuration::from_secs(3);
/// Cluster API answers a step in about a second. A wait for that is told once it has lasted this long.
const BRIEF_WAIT: SignedDuration = SignedDuration::from_secs(3);

/// Every write that is due, those about work in flight first.
pub fn all(ctx: &Context, refreshes: &Refreshes, decision: &Decision) -> Vec<Report> {
    let mut progresses: Vec<(&Refresh, Progress)> =
        refreshes.all.iter().map(|refresh| (refresh, progress_of(ctx, refresh, decision))).collect();
    progresses.sort_by_key(|(_, progress)| (!progress.stage.is_in_flight(), progress.note.reason == Reason::Queued));

    let mut reports: Vec<Report> = ctx.machines().filter_map(|machine| skip_remediation(ctx, machine)).collect();
    let on_pool = refreshing::on_pool(ctx, refreshes, decision, &progresses);
    let is_leaving_pool = matches!(on_pool, Some(Report::RemoveCondition { .. }));
    reports.extend(on_pool);
    for (refresh, progress) in &progresses {
        // The status follows the ledger, so that an ending is announced only once it is stored.
        let is_due = refresh.is_written() && !is_tidying_up(ctx, refresh, progress, is_leaving_pool);
        reports.extend(is_due.then(|| record::change(ctx, refresh, progress)).flatten());
        reports.extend(refreshing::on_flagged_machine(ctx, refresh, progress));
    }
    reports.extend(of_unwritable_records(ctx));
    reports.extend(refreshing::on_other_machines(ctx, refreshes, decision));
    reports
}

/// When an ending is announced at the latest, a wait is no longer brief, or a warning is due.
pub fn alarms(ctx: &Context, refreshes: &Refreshes, decision: &Decision) -> Vec<Timestamp> {
    let unannounced = refreshes.all.iter().filter(|refresh| !refresh.record.status.phase.is_some_and(Phase::has_ended));
    let endings = unannounced.filter_map(|refresh| Some(after(refresh.ledger.ending.as_ref()?.at, TIDY_UP_FOR)));
    let warnings = decision.progress.keys().filter_map(|machine| gate::new_node_warns_at(ctx, ctx.machine(machine)?));
    let waits = decision.progress.iter().filter_map(|(machine, it)| brief_until(ctx, machine, it));
    endings.chain(waits).chain(warnings).collect()
}

/// Each write to a Machine or a pool has Cluster API reconcile it, and the next step will outdate these words at once.
fn is_brief(ctx: &Context, machine: &str, progress: &Progress) -> bool {
    brief_until(ctx, machine, progress).is_some_and(|time| time > ctx.now)
}

fn brief_until(ctx: &Context, machine: &str, progress: &Progress) -> Option<Timestamp> {
    let since = match progress.note.reason {
        Reason::PausingPool | Reason::DetachingMachine | Reason::AddingMachine => ctx.started(machine)?.since,
        Reason::PreparingDrain => ctx.machine(progress.replacement.as_ref()?)?.node_ready.since,
        Reason::DeletingMachine | Reason::RestoringReplicas => ctx.machine(machine)?.deleting_since?,
        _ => return None,
    };
    Some(since).filter(|since| *since <= ctx.now).map(|since| after(since, BRIEF_WAIT))
}

/// A record whose ledger cannot be read or stored gets no full status, but says why.
pub fn of_unwritable_records(ctx: &Context) -> Vec<Report> {
    let tell = |record: &Arc<MachineRefresh>| {
        let why = unreadable(record).or_else(|| ctx.refusal(Kind::MachineRefresh, &record.meta.name))?;
        let (waiting_on, message) = (Some(why.reason.to_string()), Some(why.message.clone()));
        let status = MachineRefreshStatus { waiting_on, message, ..record.status.clone() };
        let is_due = status != record.status && !status.phase.is_some_and(Phase::has_ended);
        is_due.then(|| Report::RecordStatus { record: record.clone(), status, news: vec![why] })
    };
    ctx.snapshot.records.values().filter_map(tell).collect()
}

/// Whoever waits for the end should find nothing of ours left, so it is announced after the last marks are off.
fn is_tidying_up(ctx: &Context, refresh: &Refresh, progress: &Progress, is_leaving_pool: bool) -> bool {
    let is_news =
        matches!(progress.stage, Stage::Ended(_)) && !refresh.record.status.phase.is_some_and(Phase::has_ended);
    let Some(ending) = refresh.ledger.ending.as_ref().filter(|_| is_news) else { return false };
    let replacement = refresh.ledger.replacement.as_ref().and_then(|name| ctx.machine(name));
    let has_marks = refresh.machine.into_iter().chain(replacement).any(|machine| machine.node_marked);
    (is_leaving_pool || has_marks) && !ctx.is_over(ending.at, TIDY_UP_FOR)
}

fn progress_of(ctx: &Context, refresh: &Refresh, decision: &Decision) -> Progress {
    let name = refresh.record.machine();
    // Its Machine is gone, and whatever is planned under that name is about a later one.
    if refresh.machine.is_none() && !refresh.ledger.is_open() {
        return Progress { replacement: refresh.ledger.replacement.clone(), ..not_in_flight(ctx, refresh) };
    }
    let planned = decision.progress.get(name).filter(|_| refresh.is_primary());
    let mut progress = match planned {
        Some(planned) if planned.stage.is_in_flight() => planned.clone(),
        _ => after_release(ctx, refresh, decision).or(planned.cloned()).unwrap_or_else(|| not_in_flight(ctx, refresh)),
    };
    // The next attempt's stop matters more than the last one's spare, whose drain may last.
    if let Some(planned) = planned.filter(|planned| planned.note.reason.waits_for_a_person()) {
        progress.note = planned.note.clone();
    }
    match (progress.stage, refresh.ledger.pods) {
        (Stage::Surging, _) if refresh.ledger.is_draining() => progress.stage = Stage::Draining,
        (Stage::Ended(_), Some(Pods::Returning))
            if !ctx.settings.releasing
                && refresh.is_primary()
                && !refresh.record.status.phase.is_some_and(Phase::has_ended)
                && refresh.machine.is_some_and(|it| !it.is_deleting())
                && ctx.workload().is_some() =>
        {
            let message = format!("{} Waits for its pods to run again.", progress.note.message);
            let note =
                if ctx.cluster_is_paused() { ctx.cluster_paused_note() } else { Reason::ReturningPods.note(message) };
            progress = Progress::new(Stage::RollingBack { pool_released: true }, note);
        }
        _ => {}
    }
    if matches!(progress.stage, Stage::Retiring { .. } | Stage::Ended(_)) {
        progress.replacement.clone_from(&refresh.ledger.replacement);
    }
    progress
}

/// The drain that goes on after the pool is released.
fn after_release(ctx: &Context, refresh: &Refresh, decision: &Decision) -> Option<Progress> {
    if !refresh.is_primary() {
        return None;
    }
    let is_leaving = |machine: &Machine| machine.is_deleting() || machine.is_marked_as_flagged();
    let (stage, reason, leaving) =
        match refresh.machine.filter(|machine| refresh.ledger.is_open() && is_leaving(machine)) {
            Some(machine) => (Stage::Retiring { pool_released: true }, Reason::Draining, machine),
            None => (
                Stage::RollingBack { pool_released: true },
                Reason::RemovingSpare,
                ctx.leaving_spare(refresh.record.machine())?,
            ),
        };
    if ctx.cluster_is_paused() {
        return Some(Progress::new(stage, ctx.cluster_paused_note()));
    }
    if let Some(note) = fence::waiting(ctx, leaving).or(decision.stuck.clone().filter(|_| !leaving.is_deleting())) {
        return Some(Progress::new(stage, note));
    }
    // A paused Machine is not drained. After a move, a paused set does not delete it again.
    if let Some(why) = gate::paused_machine(ctx, leaving).why().filter(|_| leaving.paused || !leaving.is_deleting()) {
        return Some(Progress::new(stage, why.clone()));
    }
    let message = format!("Waits for Cluster API to delete Machine {}. {}", leaving.name(), leaving.detail);
    Some(Progress::new(stage, reason.note(message.trim_end())))
}

fn not_in_flight(ctx: &Context, refresh: &Refresh) -> Progress {
    if let Some(ending) = &refresh.ledger.ending {
        return Progress::new(Stage::Ended(ending.outcome), ending.why.clone());
    }
    // Open, and in no queue: its Machine is gone with no spare, or missing for now, as in the middle of a move.
    let stage = if refresh.ledger.has_deleted() { Stage::Retiring { pool_released: true } } else { Stage::Pending };
    let name = refresh.record.machine();
    let note = match refresh.ledger.vacancy {
        _ if ctx.cluster_is_paused() => ctx.cluster_paused_note(),
        Some(_) => {
            Reason::WaitingForReplacement.note(format!("Machine {name} is gone, and its replacement is not ready yet."))
        }
        None => Reason::PoolSettling.note(format!("Looking for Machine {name}.")),
    };
    Progress::new(stage, note)
}
