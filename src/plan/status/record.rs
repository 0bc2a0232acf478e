//! The status of a MachineRefresh.

use super::{is_brief, workloads_safe};
use crate::api::condition::{self, Condition, Truth, whole_seconds};
use crate::api::ledger::{Ledger, Outcome, Pods};
use crate::api::pool::PoolKind;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::{
    ADMITTED, MACHINE_DELETED, MachineRefreshStatus, Phase, REPLACEMENT_READY, REPLICAS_RESTORED, SUCCEEDED,
    TRIED_FIRST, WORKLOADS_MOVED, WORKLOADS_SAFE,
};
use crate::api::strategy::Strategy;
use crate::plan::input::Context;
use crate::plan::request::Refresh;
use crate::plan::strategy::{Progress, Stage};
use crate::plan::write::Report;

/// What the conditions are made from.
struct Steps<'a> {
    machine: &'a str,
    pool: &'a str,
    progress: &'a Progress,
    has_started: bool,
    strategy: Option<Strategy>,
    /// Whether we have deleted the Machine with no spare.
    has_vacancy: bool,
    is_gone: bool,
    ledger: &'a Ledger,
    /// Whether the attempt raises a MachineSet, or may.
    scales: bool,
}

type Finding = (Truth, Note);

pub fn change(ctx: &Context, refresh: &Refresh, progress: &Progress) -> Option<Report> {
    let Refresh { record, ledger, .. } = refresh;
    let request_time = Some(whole_seconds(ledger.requested));
    let was_reopened = record.status.request_time != request_time
        || (ledger.is_open() && record.status.phase.is_some_and(Phase::has_ended));
    let blank = MachineRefreshStatus::default();
    let before = if was_reopened { &blank } else { &record.status };

    let started = ctx.started(record.machine()).filter(|_| refresh.is_primary());
    let start_time = before.start_time.or(started.map(|it| whole_seconds(it.since)));
    // A Machine that goes first can be gone, with its attempt, before any status is written.
    let went_first = refresh.ledger.vacancy.is_some() && !ctx.is_control_plane();
    let strategy = started.map(|it| it.strategy).or(before.strategy).or(went_first.then_some(Strategy::DeleteFirst));
    let has_started = start_time.is_some() || ledger.failures > 0 || ledger.has_deleted();
    let attempts = match (started, progress.stage) {
        (Some(started), _) => started.target.attempt,
        (None, Stage::Pending) => ledger.failures,
        (None, _) => {
            let known = ledger.failures.saturating_add(ledger.has_deleted().into());
            known.max(before.attempts.unwrap_or_default())
        }
    };

    let pool = ctx.pool_name();
    let has_vacancy = ledger.vacancy.is_some();
    let is_gone = has_vacancy && refresh.machine.is_none();
    let scales = matches!(strategy, Some(Strategy::Surge) | None)
        && ctx.snapshot.subject.pool_kind() == Some(PoolKind::MachineDeployment);
    let steps = Steps {
        machine: record.machine(),
        pool: &pool,
        progress,
        has_started,
        strategy,
        has_vacancy,
        is_gone,
        ledger,
        scales,
    };
    let mut findings = vec![
        (ADMITTED, steps.admitted()),
        (REPLACEMENT_READY, steps.replacement_ready()),
        (WORKLOADS_MOVED, steps.workloads_moved()),
        (MACHINE_DELETED, steps.machine_deleted()),
        (REPLICAS_RESTORED, steps.replicas_restored()),
        (SUCCEEDED, steps.succeeded()),
    ];
    findings.splice(..0, ledger.reboot.as_ref().map(|note| (TRIED_FIRST, tried_first(note))));
    // A record that has ended under a release with no drain stays as it is.
    if before.phase.is_some_and(Phase::has_ended) && condition::find(&before.conditions, WORKLOADS_MOVED).is_none() {
        findings.retain(|(kind, _)| *kind != WORKLOADS_MOVED);
    }
    let condition = |(kind, (truth, note)): &(&str, Finding)| Condition {
        observed_generation: Some(record.meta.generation),
        ..Condition::next(kind, *truth, note, condition::find(&before.conditions, kind), ctx.now)
    };
    let (safety, warning) = workloads_safe::condition(ctx, refresh, progress.stage, before);
    let phase = progress.stage.phase();
    let is_brief = is_brief(ctx, record.machine(), progress);
    let is_same_attempt = (before.phase, before.attempts) == (Some(phase), Some(attempts));
    if is_brief && is_same_attempt && safety.as_ref() == condition::find(&before.conditions, WORKLOADS_SAFE) {
        return None;
    }
    let is_deployment = |key: &&str| PoolKind::of(key).0 == PoolKind::MachineDeployment;
    let status = MachineRefreshStatus {
        phase: Some(phase),
        waiting_on: (!phase.has_ended()).then(|| progress.note.reason.to_string()),
        message: Some(progress.note.message.clone()),
        trigger: Some(ledger.trigger),
        strategy,
        settings_from: before.settings_from.clone(),
        health_check: ledger.health_check.clone(),
        health_check_finding: ledger.finding.clone(),
        cluster_name: ledger.binding.as_ref().map(|binding| binding.cluster.clone()),
        machine_deployment: ledger.pool().filter(is_deployment).map(str::to_owned),
        pool: ledger.pool().filter(|key| !is_deployment(key)).map(str::to_owned),
        node_name: refresh.machine.and_then(|machine| machine.node.clone()).or(before.node_name.clone()),
        replacement: progress.replacement.clone(),
        replacement_node_name: progress.replacement.as_ref().and_then(|name| match ctx.machine(name) {
            Some(new) if !phase.has_ended() || before.replacement_node_name.is_none() => new.node.clone(),
            _ => before.replacement_node_name.clone(),
        }),
        attempts: Some(attempts),
        request_time,
        start_time,
        end_time: ledger.ending.as_ref().filter(|_| phase.has_ended()).map(|ending| match before.phase {
            // The ending is decided before the rollback, and reached after it.
            Some(earlier) if !earlier.has_ended() => whole_seconds(ctx.now),
            _ => before.end_time.unwrap_or(ending.at),
        }),
        conditions: safety.into_iter().chain(findings.iter().map(condition)).collect(),
    };
    let failure = untold_failure(ledger, before, &status).filter(|why| why.reason != progress.note.reason).cloned();
    (status != record.status).then(|| Report::RecordStatus {
        record: (*record).clone(),
        news: failure.into_iter().chain(news(before, &findings, progress, is_brief)).chain(warning).collect(),
        status: MachineRefreshStatus { settings_from: settings_from(ctx, before), ..status },
    })
}

/// It goes with other changes and causes no write, or an edit to a policy would rewrite every record in the queue.
fn settings_from(ctx: &Context, before: &MachineRefreshStatus) -> Option<String> {
    let is_settled = before.phase.is_some_and(Phase::has_ended) || ctx.has_invalid_policy() || ctx.pool_is_deleting();
    if is_settled { before.settings_from.clone() } else { ctx.policies.sources_in_words() }
}

/// Steps come before reports, so a rollback with nothing to wait for can be over before any status tells of it.
fn untold_failure<'a>(
    ledger: &'a Ledger,
    before: &MachineRefreshStatus,
    after: &MachineRefreshStatus,
) -> Option<&'a Note> {
    let attempts_over = |status: &MachineRefreshStatus| {
        Some(status.attempts?.saturating_sub(status.phase.is_some_and(Phase::can_go_either_way).into()))
    };
    let is_untold = attempts_over(before)? < ledger.failures && ledger.failures <= attempts_over(after)?;
    ledger.last_failure.as_ref().filter(|_| is_untold)
}

/// The steps that were completed since the last status, and then what it waits for now.
fn news(before: &MachineRefreshStatus, findings: &[(&str, Finding)], progress: &Progress, is_brief: bool) -> Vec<Note> {
    let was = |kind| condition::find(&before.conditions, kind);
    let has_begun = progress.stage.is_in_flight() || before.start_time.is_some();
    let completed = findings.iter().filter(|(kind, (truth, _))| {
        has_begun
            && ![TRIED_FIRST, SUCCEEDED, WORKLOADS_MOVED].contains(kind)
            && *truth == Truth::True
            && !was(kind).is_some_and(Condition::is_true)
    });
    let reason = progress.note.reason;
    let is_new =
        was(SUCCEEDED).is_none_or(|c| c.reason != reason.as_str()) || before.phase != Some(progress.stage.phase());
    let is_worth_telling = is_new && !is_brief && !matches!(reason, Reason::Queued | Reason::PoolSettling);
    let tried = findings.iter().filter(|(kind, (truth, _))| {
        *kind == TRIED_FIRST && *truth != Truth::Unknown && was(kind).is_none_or(|it| it.status != *truth)
    });
    tried
        .chain(completed)
        .map(|(_, (_, note))| note.clone())
        .chain(is_worth_telling.then(|| progress.note.clone()))
        .collect()
}

impl Steps<'_> {
    fn admitted(&self) -> Finding {
        let Self { machine, pool, .. } = self;
        match self.progress.stage {
            Stage::Pending => self.not_yet(),
            Stage::Retiring { pool_released: true } | Stage::Ended(_) if !self.has_started => self.not_yet(),
            _ => holds(
                Reason::Admitted,
                match self.strategy {
                    Some(Strategy::Detach) => {
                        format!("Machine {machine} is detached from its set in {pool}, which makes another.")
                    }
                    Some(Strategy::DeleteFirst) => format!("Machine {machine} goes first, and {pool} makes another."),
                    Some(Strategy::Surge) if self.scales => format!("Paused {pool} to refresh Machine {machine}."),
                    Some(Strategy::Surge) => format!("{pool} adds a Machine before it removes {machine}."),
                    // As after a hand-back, or a restore that has lost the status.
                    None => format!("The refresh of Machine {machine} in {pool} has begun."),
                },
            ),
        }
    }

    fn replacement_ready(&self) -> Finding {
        match (self.progress.stage, &self.progress.replacement) {
            (Stage::Pending, _) => later(format!("{} gets a new Machine once this is admitted.", self.pool)),
            (Stage::Draining | Stage::Retiring { .. } | Stage::Ended(Outcome::Succeeded), Some(new)) => {
                holds(Reason::ReplacementReady, format!("Machine {new} takes over from {}.", self.machine))
            }
            (Stage::Retiring { .. }, None) if !self.has_vacancy => {
                (Truth::False, Reason::DeletedByOthers.note(format!("Someone else deleted Machine {}.", self.machine)))
            }
            _ => self.not_yet(),
        }
    }

    fn workloads_moved(&self) -> Finding {
        let (machine, is_deleted) =
            (self.machine, matches!(self.progress.stage, Stage::Retiring { .. } | Stage::Ended(Outcome::Succeeded)));
        let (truth, mut note) = match (self.progress.stage, self.ledger.pods) {
            (stage, Some(Pods::Moved | Pods::Absent)) if is_deleted || stage == Stage::Draining => {
                holds(Reason::WorkloadsMoved, format!("No pod is left to move off Machine {machine}."))
            }
            _ if is_deleted || self.strategy == Some(Strategy::DeleteFirst) => (
                Truth::False,
                Reason::LeftToClusterApi.note(format!("The drain of Machine {machine} is up to Cluster API.")),
            ),
            (Stage::Pending | Stage::Surging, _) => later("Its pods move once the replacement is ready.".to_owned()),
            _ => self.not_yet(),
        };
        self.ledger
            .outages_in_words()
            .inspect(|outages| note = note.reason.note(format!("{} {outages}", note.message)));
        (truth, note)
    }

    fn machine_deleted(&self) -> Finding {
        let machine = self.machine;
        let fate = match self.ledger.kept {
            true => &format!("{}, and its VM is kept", self.ledger.drain_in_words()),
            false => "is gone",
        };
        let gone = || holds(Reason::MachineDeleted, format!("Machine {machine} {fate}."));
        match self.progress.stage {
            Stage::Surging if self.strategy == Some(Strategy::DeleteFirst) => self.not_yet(),
            _ if self.is_gone => gone(),
            Stage::Draining => later(format!("Machine {machine} stays until its pods run elsewhere.")),
            Stage::Pending | Stage::Surging => {
                later(format!("Machine {machine} stays until its replacement is ready."))
            }
            Stage::Ended(Outcome::Succeeded) => gone(),
            _ => self.not_yet(),
        }
    }

    fn replicas_restored(&self) -> Finding {
        let Self { machine, pool, scales, .. } = self;
        match self.progress.stage {
            Stage::Pending => later(format!("{pool} is scaled only once this is admitted.")),
            Stage::Surging | Stage::Draining if !scales => {
                later(format!("{pool} is done with Machine {machine} once that is deleting."))
            }
            Stage::Surging | Stage::Draining => {
                later(format!("{pool} is scaled back once Machine {machine} is deleting."))
            }
            Stage::Retiring { pool_released: false } | Stage::RollingBack { pool_released: false } => self.not_yet(),
            _ if !self.has_started || !scales => holds(Reason::ReplicasRestored, "Nothing was scaled.".to_owned()),
            _ => holds(Reason::ReplicasRestored, format!("{pool} has its own count again, and no pause of ours.")),
        }
    }

    fn succeeded(&self) -> Finding {
        let truth = match self.progress.stage {
            Stage::Ended(outcome) => (outcome == Outcome::Succeeded).into(),
            _ => Truth::Unknown,
        };
        (truth, self.progress.note.clone())
    }

    fn not_yet(&self) -> Finding {
        (Truth::False, self.progress.note.clone())
    }
}

fn tried_first(note: &Note) -> Finding {
    let truth =
        if note.reason == Reason::Rebooting { Truth::Unknown } else { (note.reason == Reason::Recovered).into() };
    (truth, note.clone())
}

fn holds(reason: Reason, message: String) -> Finding {
    (Truth::True, reason.note(message))
}

fn later(message: String) -> Finding {
    (Truth::False, Reason::NotStarted.note(message))
}
