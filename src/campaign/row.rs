//! One target of a campaign, and how the states of all are stored.

use std::iter::repeat_n;
use std::sync::Arc;

use serde::Serialize;
use strum::{Display, EnumIter, IntoEnumIterator};

use crate::api::campaign_targets::Target;
use crate::api::ledger::Ledger;
use crate::view::{Machine, MachineRefresh};

/// The first letter of each is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, Serialize)]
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
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Due | Self::Open)
    }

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
    /// The Machine while it is on its way: its VM may still run.
    pub leaving: Option<&'a Arc<Machine>>,
    /// The campaign's MachineRefresh.
    pub own: Option<&'a Arc<MachineRefresh>>,
    /// Someone else's that is open. A second one would fail, so the campaign follows this one.
    pub other: Option<&'a Arc<MachineRefresh>>,
}

impl<'a> Row<'a> {
    /// The open MachineRefresh on which it depends.
    pub fn followed(&self) -> Option<&'a Arc<MachineRefresh>> {
        if self.state == State::Open { self.own } else { self.other }
    }

    /// Whether the campaign leaves something to do: its Machine is still there, or was deleted and not replaced.
    pub fn is_left_undone(&self) -> bool {
        let has_deleted = self.own.and_then(|own| own.ledger.as_ref()).is_some_and(Ledger::has_deleted);
        matches!(self.state, State::Failed | State::Skipped) && (self.machine.is_some() || has_deleted)
    }
}
