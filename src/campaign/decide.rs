//! One decision for one campaign: its next status, and its writes to MachineRefreshes.
//!
//! A stage starts with a status that names its targets, and only a later decision makes their MachineRefreshes. That
//! status is stored only if the campaign is unchanged, so no stage starts behind a pause, and none starts twice.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use super::estimate::Work;
use super::hold::{self, Answer};
use super::progress::{Progress, Row, State, encode};
use super::report::{self, Pages};
use super::stages::Stages;
use super::targets::record_spec;
use crate::api::campaign::RefreshCampaignStatus as Status;
use crate::api::campaign_reason::{CampaignNote, CampaignReason};
use crate::api::campaign_report::StageStart;
use crate::api::campaign_targets::{CampaignTargetsSpec, Target};
use crate::api::condition::{Condition, Truth, whole_seconds};
use crate::api::keys;
use crate::api::reason::Reason;
use crate::api::refresh::{Phase, SUCCEEDED, Trigger};
use crate::fleet::Store;
use crate::text::listed;
use crate::view::{Campaign, MachineRefresh};

/// A hold takes a write for each open MachineRefresh, and must take effect within seconds. The pools share this number.
/// Each has at least one, so that none waits for another that stands still.
pub const MAX_OPEN: usize = 500;

/// For how long the end waits for a target that someone else deletes.
const DELETION_TIME: SignedDuration = SignedDuration::from_mins(30);

const ACTIVE: &[State] = &[State::Due, State::Open];
const TRIED: &[State] = &[State::Replaced, State::Failed];

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Create(Target),
    /// Reopens one that failed because someone else's came first.
    Retry(Arc<MachineRefresh>),
    /// Gives someone else's these options of the template, which it lacks.
    AddOptions(Arc<MachineRefresh>, Options),
    /// Undoes that, for these options.
    RemoveOptions(Arc<MachineRefresh>, Vec<&'static str>),
    Hold(Arc<MachineRefresh>, CampaignReason),
    LetGo(Arc<MachineRefresh>),
    Withdraw(Arc<MachineRefresh>),
}

/// Fields of a MachineRefresh's spec.
pub type Options = Map<String, Value>;

impl Action {
    /// Whether it stops a refresh.
    pub fn is_urgent(&self) -> bool {
        matches!(self, Self::Hold(..) | Self::Withdraw(_) | Self::RemoveOptions(..))
    }
}

#[derive(Debug)]
pub struct Plan {
    /// They do not depend on each other.
    pub actions: Vec<Action>,
    /// It must be stored before the status, which says that it has been.
    pub report: Pages,
    pub status: Status,
    /// Whether its refreshes may make VMs and delete Machines. `None` until the queries have answered.
    pub may_go_on: Option<bool>,
    /// When time alone changes the plan.
    pub wake_at: Option<Timestamp>,
}

pub struct Input<'a> {
    pub campaign: &'a Campaign,
    pub targets: &'a CampaignTargetsSpec,
    pub store: &'a Store,
    pub answer: &'a Answer,
    /// Why an action of the last plan has failed.
    pub failure: Option<&'a str>,
    /// Why the report could not be stored a moment ago. Meanwhile no stage starts, and only a cancel ends the campaign.
    pub report_failure: Option<&'a str>,
    pub now: Timestamp,
}

pub fn decide(input: &Input) -> Plan {
    let Input { campaign, targets, store, .. } = *input;
    let progress = Progress::of(campaign, &targets.machines, store);
    let hold = hold::of(campaign, &progress, input.answer);
    let is_stopped = hold.is_some() || campaign.is_cancelled();
    let may_go_on = (is_stopped || *input.answer != Answer::Unknown).then_some(!is_stopped);
    let status = Status { replacements: progress.replacements.stored.clone(), ..campaign.status.clone() };
    let plan = Plan { actions: Vec::new(), report: Pages::new(), status, may_go_on, wake_at: None };
    let mut decision = Decision { campaign, progress, plan, started: None, now: whole_seconds(input.now) };
    let stages = Stages::new(&campaign.spec.stages, targets.machines.len()).ok();

    decision.note_end_of_stage();
    decision.note_recovery();
    let note = match (&hold, &stages) {
        _ if decision.progress.count(&[State::Pending, State::Due, State::Open]) == 0 && !campaign.is_cancelled() => {
            decision.deletions().unwrap_or_else(|| decision.ending(targets))
        }
        _ if campaign.is_cancelled() => decision.cancel(),
        (Some(hold), _) => decision.hold(hold),
        (None, Some(stages)) if *input.answer == Answer::Clear => {
            decision.go_on(stages, input.report_failure.is_none())
        }
        // Until the queries have answered, as after a restart, everything stays as it is.
        (None, _) => return Plan { status: campaign.status.clone(), ..decision.plan },
    };
    let waits_for_report = !campaign.is_cancelled() && (hold.is_none() || note.reason.is_ending());
    let failure = input.failure.filter(|_| !decision.plan.actions.is_empty());
    let note = match failure.or(input.report_failure.filter(|_| waits_for_report)) {
        Some(failure) => CampaignReason::WriteFailed.note(format!("A write fails, and is tried again: {failure}")),
        None => note,
    };
    decision.count(targets);
    if input.report_failure.is_none() {
        decision.plan.report = report::news(campaign, &decision.progress.rows, decision.started.as_ref(), store);
        decision.plan.status.reported = decision.plan.status.progress.clone();
    }
    let stages = stages.as_ref().filter(|_| !note.reason.is_ending() && !campaign.is_cancelled());
    decision.note_lacking_approval(stages);
    decision.look_ahead(stages.filter(|_| hold.is_none()), store);
    Plan { status: with_note(decision.plan.status, campaign, &note, input.now), ..decision.plan }
}

/// The status, with what the campaign waits for or how it has ended.
pub fn with_note(status: Status, campaign: &Campaign, note: &CampaignNote, now: Timestamp) -> Status {
    let has_ended = note.reason.is_ending();
    let truth = if has_ended { Truth::from(note.reason == CampaignReason::Completed) } else { Truth::Unknown };
    let unchanged = status.succeeded().filter(|previous| previous.status == truth);
    let succeeded = Condition {
        kind: SUCCEEDED.to_owned(),
        status: truth,
        reason: note.reason.to_string(),
        message: note.message.clone(),
        last_transition_time: unchanged.map_or(whole_seconds(now), |previous| previous.last_transition_time),
        observed_generation: Some(campaign.meta.generation),
    };
    Status {
        waiting_on: (!has_ended).then(|| note.reason.to_string()),
        message: Some(note.message.clone()),
        end_time: has_ended.then_some(succeeded.last_transition_time),
        conditions: vec![succeeded],
        ..status
    }
}

/// Withdraws the requests of campaigns that have ended or are gone. A MachineRefresh that has failed gets the mark too,
/// so that a later retry is its user's own request.
pub fn orphans(store: &Store, is_running: impl Fn(&str) -> bool) -> Vec<Action> {
    let is_orphan = |record: &&Arc<MachineRefresh>| {
        record.campaign_uid().is_some_and(|uid| !is_running(uid))
            && !record.is_withdrawn
            && !record.ledger.as_ref().is_some_and(|ledger| ledger.has_deleted() && !ledger.is_open())
    };
    let added = store.records.all().filter_map(|record| remove_options(record, |uid| !is_running(uid)));
    store.records.all().filter(is_orphan).cloned().map(Action::Withdraw).chain(added).collect()
}

struct Decision<'a> {
    campaign: &'a Campaign,
    progress: Progress<'a>,
    plan: Plan,
    /// The stage that this decision starts.
    started: Option<StageStart>,
    now: Timestamp,
}

impl<'a> Decision<'a> {
    fn open_records(&self) -> Vec<&'a Arc<MachineRefresh>> {
        // After a lost status, a target can have one before its stage has started again.
        let is_early = |row: &Row| row.state == State::Pending && row.own.is_some_and(|own| own.is_open());
        self.progress
            .rows
            .iter()
            .filter(|row| row.state == State::Open || is_early(row))
            .filter_map(|row| row.own)
            .collect()
    }

    fn note_end_of_stage(&mut self) {
        let status = &mut self.plan.status;
        if self.progress.count(ACTIVE) > 0 {
            // A retry has reopened the stage, so its soak starts over.
            if status.stage_end_time.take().is_some() {
                status.stage_start_time = None;
            }
            status.stage_start_time.get_or_insert(self.now);
        } else if self.progress.stage > 0 && status.stage_end_time.is_none() {
            status.stage_end_time = Some(self.now);
        }
    }

    /// A soak that a sick replacement has held starts over when that is well again.
    fn note_recovery(&mut self) {
        let Campaign { spec, status, .. } = self.campaign;
        let faults =
            self.progress.count(&[State::Failed]) + status.replacements.iter().filter(|it| it.unhealthy).count();
        if self.progress.replacements.has_recovered && faults > spec.max_failures.unwrap_or(0) as usize {
            self.plan.status.stage_end_time = self.plan.status.stage_end_time.and(Some(self.now));
        }
    }

    /// Whether the last stage has tested nothing, as when its canary was cancelled, or a scale-down has removed that or
    /// its replacement.
    fn has_shown_nothing(&self) -> bool {
        let is_untried = self.plan.status.tried_before_stage == Some(self.progress.count(TRIED) as i32);
        self.progress.stage > 0 && (is_untried || !self.progress.replacements.has_result)
    }

    /// An approval is for one try. So if that has shown nothing, a person decides on the next stage too.
    fn needs_approval(&self, stages: &Stages) -> bool {
        let last = self.progress.stage;
        stages.get(last + 1).needs_approval || (stages.get(last).needs_approval && self.has_shown_nothing())
    }

    fn lacks_approval(&self, stages: &Stages) -> bool {
        self.needs_approval(stages) && self.campaign.spec.approved_stage != Some(self.progress.stage + 1)
    }

    /// A script may turn the host off as soon as the campaign ends, so a target that is being deleted is waited for.
    fn deletions(&mut self) -> Option<CampaignNote> {
        let otherwise = self.plan.status.stage_end_time.unwrap_or(self.campaign.meta.created);
        let ends = self.progress.rows.iter().filter_map(|row| {
            let since = row.leaving.filter(|machine| !machine.is_kept())?.deleting_since.unwrap_or(otherwise);
            Some((row.target, since.checked_add(DELETION_TIME).ok().filter(|end| *end > self.now)?))
        });
        let (targets, ends): (Vec<_>, Vec<_>) = ends.unzip();
        self.plan.wake_at = Some(ends.into_iter().min()?);
        Some(CampaignReason::Refreshing.note(format!("Cluster API has yet to finish deleting {}.", listed(targets))))
    }

    fn ending(&self, targets: &CampaignTargetsSpec) -> CampaignNote {
        let those = |is_one: &dyn Fn(&Row) -> bool| {
            listed(self.progress.rows.iter().filter(|row| is_one(row)).map(|row| row.target))
        };
        let keeps = record_spec(&self.campaign.spec, "").keeps();
        let lingers = |row: &Row| row.leaving.is_some_and(|machine| !(keeps && machine.is_kept()));
        let faults = [
            (
                "Not every target was replaced. Retry these, or create another campaign",
                those(&|it| it.is_left_undone()),
            ),
            ("These are kept or being deleted, and their VMs may still run", those(&lingers)),
            ("These new Machines are unhealthy", listed(&self.progress.replacements.sick)),
        ];
        let mut rest = String::from_iter(
            faults.iter().filter(|(_, names)| !names.is_empty()).map(|(fault, names)| format!(" {fault}: {names}.")),
        );
        if targets.left_out > 0 {
            rest += &format!(" {} more matched, and stay. {}", targets.left_out, targets.left_out_message);
        }
        match rest.is_empty() {
            true => CampaignReason::Completed.note(format!("No target is left: {}.", self.outcomes())),
            false => CampaignReason::MachinesRemain.note(format!("It has ended with {}.{rest}", self.outcomes())),
        }
    }

    /// "5 replaced, 1 failed".
    fn outcomes(&self) -> String {
        let counts = [State::Replaced, State::Gone, State::Failed, State::Skipped].into_iter().filter_map(|state| {
            let count = self.progress.count(&[state]);
            (count > 0 || state == State::Replaced).then(|| format!("{count} {}", state.to_string().to_lowercase()))
        });
        listed(counts)
    }

    fn cancel(&mut self) -> CampaignNote {
        let open = self.open_records();
        let standing = open.iter().filter(|record| !record.is_withdrawn);
        self.plan.actions.extend(standing.map(|record| Action::Withdraw(Arc::clone(record))));
        let others = self.progress.rows.iter().filter_map(|row| row.other);
        self.plan.actions.extend(others.filter_map(|other| remove_options(other, |uid| uid == self.campaign.meta.uid)));
        // One that others ask for too goes on, and is theirs from now on. One that is unreadable never ends.
        let is_ours = |record: &MachineRefresh| {
            let mut asks = record.ledger.iter().flat_map(|ledger| ledger.asks.keys());
            record.is_open() && asks.all(|trigger| *trigger == Trigger::Campaign)
        };
        match open.iter().filter(|record| !record.is_withdrawn || is_ours(record)).count() {
            0 => CampaignReason::Cancelled.note(format!("It was cancelled, with {}.", self.outcomes())),
            open => CampaignReason::Cancelling
                .note(format!("It is cancelled, and waits for its refreshes to roll back or finish: {open} to go.")),
        }
    }

    fn hold(&mut self, why: &CampaignNote) -> CampaignNote {
        // The gate has only the reason, so that a query whose samples change rewrites no MachineRefresh.
        let mut unheld = self.open_records();
        unheld.retain(|record| gate(record) != Some(&why.reason.to_string()));
        // Those that are under way first.
        unheld.sort_by_key(|record| record.status.phase == Some(Phase::Pending));
        self.plan.actions.extend(unheld.into_iter().map(|record| Action::Hold(record.clone(), why.reason)));
        why.clone()
    }

    fn go_on(&mut self, stages: &Stages, may_start: bool) -> CampaignNote {
        let open = self.progress.with(State::Open).filter_map(|row| row.own);
        let held = open.filter(|record| gate(record).is_some());
        self.plan.actions.extend(held.map(|record| Action::LetGo(record.clone())));
        if self.progress.count(ACTIVE) == 0 && may_start {
            return self.next_stage(stages).unwrap_or_else(|| self.refreshing());
        }
        self.ask_for_due_targets();
        self.refreshing()
    }

    fn ask_for_due_targets(&mut self) {
        let pool_of = |row: &Row<'a>| (&row.target.namespace, row.machine.and_then(|machine| machine.pool()));
        let mut open_in = BTreeMap::new();
        for row in self.progress.rows.iter().filter(|row| ACTIVE.contains(&row.state)) {
            *open_in.entry(pool_of(row)).or_insert(0) += usize::from(row.state == State::Open);
        }
        let share = (MAX_OPEN / open_in.len().max(1)).max(1);
        for row in self.progress.with(State::Due) {
            let open = open_in.entry(pool_of(row)).or_default();
            self.plan.actions.extend(match (row.other, row.own) {
                (Some(other), _) => add_options(self.campaign, other).filter(|_| row.machine.is_some()),
                _ if *open >= share => None,
                (None, Some(own)) => Some(Action::Retry(own.clone())),
                (None, None) => Some(Action::Create(row.target.clone())),
            });
            *open += usize::from(row.other.is_none());
        }
    }

    /// Starts it, or says what it waits for.
    fn next_stage(&mut self, stages: &Stages) -> Option<CampaignNote> {
        let (last, tried) = (self.progress.stage, self.progress.count(TRIED) as i32);
        // An automatic stage that has shown nothing takes other targets.
        let is_void = self.has_shown_nothing() && !stages.get(last).needs_approval;
        let lacks_approval = !is_void && self.lacks_approval(stages);
        let is_approved = !is_void && self.needs_approval(stages);
        let status = &mut self.plan.status;
        let number = if is_void { last } else { last + 1 };
        let stage = stages.get(number);
        if let Some(end) = soak_end(status, stages, last).filter(|end| !is_void && *end > self.now) {
            self.plan.wake_at = Some(end);
            return Some(CampaignReason::Soaking.note(format!("Stage {last} has ended, and soaks until {end}.")));
        }
        if lacks_approval {
            return Some(CampaignReason::Approval.note(format!(
                "Stage {number}, with {} of the targets, waits for approval. To give it: kubectl refresh campaign approve {} --stage {number}",
                stage.machines.min(self.progress.count(&[State::Pending])),
                self.campaign.meta.name
            )));
        }
        status.first_of_stage =
            self.progress.rows.iter().position(|row| row.state == State::Pending).map(|it| it as u32);
        status.replacements.retain(|replacement| replacement.unhealthy);
        let pending = self.progress.rows.iter_mut().filter(|row| row.state == State::Pending);
        pending.take(stage.machines).for_each(|row| row.state = State::Due);
        self.progress.stage = number;
        let approver = self.campaign.spec.approved_by.as_ref().filter(|it| it.stage == number);
        let approved_by = is_approved.then(|| approver.map_or("unknown", |it| &it.user).to_owned());
        self.started = Some(StageStart { number, approved_by });
        (status.stage_start_time, status.stage_end_time, status.tried_before_stage) =
            (Some(self.now), None, Some(tried));
        None
    }

    /// If none of the stage's refreshes moves, it names one that waits for more than its turn.
    fn refreshing(&self) -> CampaignNote {
        let active = self.progress.rows.iter().filter(|row| ACTIVE.contains(&row.state));
        let records = active.filter_map(Row::followed);
        let (waiting, moving): (Vec<_>, Vec<_>) = records.partition(|it| it.status.phase == Some(Phase::Pending));
        let cause = waiting.iter().filter(|_| moving.is_empty()).find_map(|record| {
            let reason =
                record.status.waiting_on.as_deref().and_then(Reason::named).filter(|it| *it != Reason::Queued)?;
            Some(format!(" MachineRefresh {}/{} waits on {reason}.", record.meta.namespace, record.meta.name))
        });
        let (stage, active) = (self.progress.stage, self.progress.count(ACTIVE));
        CampaignReason::Refreshing.note(format!("Stage {stage} has {active} to go.{}", cause.unwrap_or_default()))
    }

    fn count(&mut self, targets: &CampaignTargetsSpec) {
        let count = |states: &[State]| Some(self.progress.count(states) as i32);
        self.plan.status = Status {
            targets: Some(targets.machines.len() as i32),
            pending: count(&[State::Pending]),
            active: count(ACTIVE),
            replaced: count(&[State::Replaced]),
            gone: count(&[State::Gone]),
            failed: count(&[State::Failed]),
            skipped: count(&[State::Skipped]),
            left_out: Some(targets.left_out),
            left_out_message: Some(targets.left_out_message.clone()).filter(|message| !message.is_empty()),
            stage: Some(self.progress.stage),
            progress: Some(encode(&Vec::from_iter(self.progress.rows.iter().map(|row| row.state)))),
            ..std::mem::take(&mut self.plan.status)
        };
    }

    /// `stages` is `None` if no stage will start.
    fn note_lacking_approval(&mut self, stages: Option<&Stages>) {
        let is_lacking = self.progress.count(ACTIVE) == 0 && stages.is_some_and(|stages| self.lacks_approval(stages));
        self.plan.status.unapproved_stage = is_lacking.then_some(self.progress.stage + 1);
    }

    /// Times the work so far, and estimates the rest. `stages` is `None` while the campaign does not go on.
    fn look_ahead(&mut self, stages: Option<&Stages>, store: &Store) {
        let going = stages.map(|stages| (stages, Work::left(&self.progress.rows, store, self.now)));
        let (before, status) = (&self.campaign.status, &mut self.plan.status);
        let running = status.working_since.map_or(0, |since| self.now.duration_since(since).as_secs().max(0));
        let spent = status.stage_seconds.unwrap_or(0).saturating_add(running);
        if going.as_ref().is_some_and(|(_, work)| work.can_move()) {
            status.working_since.get_or_insert(self.now);
        } else if status.working_since.take().is_some() {
            status.stage_seconds = Some(spent);
        }

        let is_unchanged = (&before.progress, before.working_since) == (&status.progress, status.working_since)
            && self.campaign.has_current_status();
        self.plan.status.estimated_end_time = going.and_then(|(stages, work)| {
            let fresh = self.estimate(stages, &work, SignedDuration::from_secs(spent))?;
            // The clock alone makes the estimate later all the time, and that must cause no write.
            let stands = |old: &Timestamp| *old <= fresh && work.last_opening().is_none_or(|opening| opening <= *old);
            Some(before.estimated_end_time.filter(|old| is_unchanged && stands(old)).unwrap_or(fresh))
        });
    }

    fn estimate(&self, stages: &Stages, work: &Work, spent: SignedDuration) -> Option<Timestamp> {
        let (pace, stage) = (spent.checked_div(self.progress.count(TRIED) as i32)?, self.progress.stage);
        let soak_left = |end: Timestamp| end.duration_since(self.now).max(SignedDuration::ZERO);
        let mut soak = soak_end(&self.plan.status, stages, stage).map_or(stages.get(stage).soak, soak_left);
        let to_come = stages.after(stage, self.progress.count(&[State::Pending]));
        work.end(pace, to_come.map(|it| (std::mem::replace(&mut soak, it.soak), it.machines))).map(whole_seconds)
    }
}

/// Copies `cordon`, `keep` and `avoid` to someone else's MachineRefresh for a target. Without them the target could
/// lose its VM, or come back on the same host.
fn add_options(campaign: &Campaign, other: &Arc<MachineRefresh>) -> Option<Action> {
    let (wanted, present) = (json!(record_spec(&campaign.spec, "")), json!(other.spec));
    let lacking = keys::LENDABLE.into_iter().filter(|it| !wanted[it].is_null() && present[it].is_null());
    let options = Options::from_iter(lacking.map(|field| (field.to_owned(), wanted[field].clone())));
    (!options.is_empty()).then(|| Action::AddOptions(other.clone(), options))
}

/// Takes off what campaigns that are over have added. Past the point of no return the options are history.
fn remove_options(record: &Arc<MachineRefresh>, is_over: impl Fn(&str) -> bool) -> Option<Action> {
    let options = Vec::from_iter(record.lent_options.iter().filter(|(_, uid)| is_over(uid)).map(|(option, _)| *option));
    let is_too_late = record.ledger.as_ref().is_some_and(|ledger| ledger.has_deleted());
    (!options.is_empty() && !is_too_late).then(|| Action::RemoveOptions(record.clone(), options))
}

fn soak_end(status: &Status, stages: &Stages, stage: u32) -> Option<Timestamp> {
    status.stage_end_time?.checked_add(stages.get(stage).soak).ok()
}

fn gate(record: &MachineRefresh) -> Option<&String> {
    record.gates.iter().find(|gate| gate.name == keys::CAMPAIGN_GATE).map(|gate| &gate.why)
}
