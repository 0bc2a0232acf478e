//! The state of each target.
//!
//! The cache shows most of it. The status remembers the rest, since a MachineRefresh expires or is deleted.
//!
//! A tenant can write anything into a MachineRefresh. So only the status says which stages have started, and only the
//! Machine says that it is gone.

use std::collections::HashMap;
use std::iter::repeat_n;
use std::sync::Arc;

use super::names::{record_name, unique_name};
use super::replacements::Replacements;
pub use super::row::{Row, State, decode, encode};
use super::stages::Stages;
use super::targets::is_leaving;
use crate::api::campaign_targets::Target;
use crate::api::ledger::{Ledger, Outcome};
use crate::api::reason::Reason;
use crate::fleet::Store;
use crate::view::Campaign;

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
            let found = store.machines.get(namespace, name).filter(|it| target.has_uid(&it.meta.uid));
            let leaving = found.filter(|it| is_leaving(it, store));
            let machine = found.filter(|_| leaving.is_none());
            let own = (store.records.get(namespace, &record_name(&prefix, target)))
                .filter(|record| record.machine() == name && record.campaign_uid() == Some(&campaign.meta.uid));
            let mut open = open.get(&(namespace, name)).into_iter().flatten().copied();
            let other = open.rfind(|record| own.is_none_or(|own| !Arc::ptr_eq(own, record)));
            Row { target, state: State::Pending, machine, leaving, own, other }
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
