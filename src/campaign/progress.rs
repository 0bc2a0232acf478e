//! The state of each target.
//!
//! The cache shows most of it. The status remembers the rest, since a MachineRefresh expires or is deleted.
//!
//! A tenant can write anything into a MachineRefresh. So only the status says which stages have started, and only the
//! Machine says that it is gone.

use std::collections::HashMap;
use std::iter::repeat_n;
use std::sync::Arc;

use strum::{Display, EnumIter, IntoEnumIterator};

use super::replacements::Replacements;
use super::request::{record_name, unique_name};
use super::stages::Stages;
use super::targets::is_leaving;
use crate::api::campaign_targets::Target;
use crate::api::ledger::{Ledger, Outcome};
use crate::api::reason::Reason;
use crate::fleet::Store;
use crate::view::{Campaign, Machine, MachineRefresh};

/// The first letter of each is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
pub enum State {
    /// Its stage has not started.
    Pending,
    /// Its stage has started, and it has no open MachineRefresh of the campaign's yet.
    Due,
    Open,
    Replaced,
    Gone,
    Failed,
    Skipped,
}

impl State {
    fn letter(self) -> char {
        self.to_string().remove(0)
    }
}

/// Runs of one state, such as `40R1F959P`.
pub fn encode(states: &[State]) -> String {
    states.chunk_by(PartialEq::eq).map(|run| format!("{}{}", run.len(), run[0].letter())).collect()
}

/// `None` unless it has a state for each of the targets.
pub fn decode(text: &str, targets: usize) -> Option<Vec<State>> {
    let mut states = Vec::with_capacity(targets);
    for run in text.split_inclusive(char::is_alphabetic) {
        let (state, count) = State::iter().find_map(|state| Some((state, run.strip_suffix(state.letter())?)))?;
        states.extend(repeat_n(state, count.parse().ok().filter(|count| *count <= targets - states.len())?));
    }
    (states.len() == targets).then_some(states)
}

pub struct Row<'a> {
    pub target: &'a Target,
    pub state: State,
    /// `None` once it is gone, or on its way.
    pub machine: Option<&'a Arc<Machine>>,
    /// The campaign's MachineRefresh.
    pub own: Option<&'a Arc<MachineRefresh>>,
    /// Someone else's that is open. A second one would fail, so the campaign follows this one.
    pub other: Option<&'a Arc<MachineRefresh>>,
}

impl Row<'_> {
    /// Whether the campaign leaves something to do: its Machine is still there, or was deleted and not replaced.
    pub fn is_left_undone(&self) -> bool {
        let has_deleted = self.own.and_then(|own| own.ledger.as_ref()).is_some_and(Ledger::has_deleted);
        matches!(self.state, State::Failed | State::Skipped) && (self.machine.is_some() || has_deleted)
    }
}

pub struct Progress<'a> {
    pub rows: Vec<Row<'a>>,
    /// The number of the last stage that has started.
    pub stage: u32,
    pub replacements: Replacements,
}

impl<'a> Progress<'a> {
    pub fn of(campaign: &Campaign, targets: &'a [Target], store: &'a Store) -> Self {
        let mut open: HashMap<_, Vec<_>> = HashMap::new();
        for record in store.records.all().filter(|record| record.is_open()) {
            open.entry((record.meta.namespace.as_str(), record.machine())).or_default().push(record);
        }
        let prefix = unique_name(campaign);
        let row = |target: &'a Target| {
            let (namespace, name) = (target.namespace.as_str(), target.name.as_str());
            let machine =
                store.machines.get(namespace, name).filter(|it| target.has_uid(&it.meta.uid) && !is_leaving(it));
            let own = (store.records.get(namespace, &record_name(&prefix, target)))
                .filter(|record| record.machine() == name && record.campaign_uid() == Some(&campaign.meta.uid));
            let mut open = open.get(&(namespace, name)).into_iter().flatten().copied();
            let other = open.rfind(|record| own.is_none_or(|own| !Arc::ptr_eq(own, record)));
            Row { target, state: State::Pending, machine, own, other }
        };
        let mut rows = Vec::from_iter(targets.iter().map(row));

        let (stage, stored) = match campaign.status.progress.as_ref().and_then(|text| decode(text, targets.len())) {
            Some(stored) => (campaign.status.stage.unwrap_or(0), stored),
            None => without_status(campaign, &rows),
        };
        for (row, before) in rows.iter_mut().zip(stored) {
            row.state = state(before, row);
        }
        Self { replacements: Replacements::of(campaign, &rows, store), rows, stage }
    }

    pub fn with(&self, state: State) -> impl Iterator<Item = &Row<'a>> {
        self.rows.iter().filter(move |row| row.state == state)
    }

    pub fn count(&self, states: &[State]) -> usize {
        self.rows.iter().filter(|row| states.contains(&row.state)).count()
    }
}

/// The stage and the states, as far as the MachineRefreshes show them and the spec vouches for them: up to the stage that
/// is approved, or else the first, if that needs no approval.
fn without_status(Campaign { spec, .. }: &Campaign, rows: &[Row]) -> (u32, Vec<State>) {
    let mut stage_of = Vec::new();
    if let Ok(stages) = Stages::new(&spec.stages, rows.len()) {
        let last = spec.approved_stage.unwrap_or(0).max(u32::from(!stages.get(1).needs_approval));
        let vouched_for = stages.after(0, rows.len()).zip(1..=last);
        stage_of.extend(vouched_for.flat_map(|(stage, number)| repeat_n(number, stage.machines)));
    }
    // Targets go in order. So one that has no MachineRefresh, before one that has, has had its turn.
    let started = rows[..stage_of.len()].iter().rposition(|row| row.own.is_some()).map_or(0, |last| last + 1);
    let had_its_turn = |row: &Row| if row.other.is_some() { State::Due } else { State::Skipped };
    let states = rows[..started].iter().map(had_its_turn).chain(repeat_n(State::Pending, rows.len() - started));
    (stage_of[..started].last().copied().unwrap_or(0), states.collect())
}

fn state(before: State, row: &Row) -> State {
    // Once the Machine is gone, its MachineRefresh can only be reopened for a later one of its name.
    if matches!(before, State::Replaced | State::Gone) {
        return before;
    }
    let stays = row.machine.is_some();
    let due = if stays || row.other.is_some() { State::Due } else { State::Gone };
    let Some(own) = row.own.filter(|_| before != State::Pending) else {
        return match before {
            State::Due => due,
            State::Failed => State::Failed,
            _ if !stays => State::Gone,
            State::Open => State::Skipped,
            _ => before,
        };
    };
    let ending = own.ledger.as_ref().and_then(|ledger| ledger.ending.as_ref());
    // A failure stands until a person retries it, also if a health check reopens the record meanwhile.
    let is_for_others =
        |it: &Ledger| !it.trigger.is_the_records_own() && !it.asks.keys().any(|ask| ask.is_the_records_own());
    let has_succeeded = !stays && ending.is_some_and(|ending| ending.outcome == Outcome::Succeeded);
    if before == State::Failed && !has_succeeded && !own.retry && own.ledger.as_ref().is_some_and(is_for_others) {
        return State::Failed;
    }
    match ending.filter(|_| !(own.retry && stays)).map(|ending| (ending.outcome, ending.why.reason)) {
        None => State::Open,
        Some((_, Reason::AlreadyRequested)) => due,
        Some((_, Reason::DeletedByOthers | Reason::MachineNotFound)) if !stays => State::Gone,
        Some((Outcome::Failed, reason)) if reason != Reason::MachineNotFound => State::Failed,
        Some(_) if stays => State::Skipped,
        Some((Outcome::Succeeded, _)) => State::Replaced,
        Some(_) => State::Gone,
    }
}
