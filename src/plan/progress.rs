//! Where each refresh stands, before it is put into conditions.

use std::collections::BTreeMap;

use super::Step;
use crate::api::ledger::Outcome;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Phase;

#[derive(Clone, Debug)]
pub struct Progress {
    pub stage: Stage,
    /// What it waits for, or how it ended.
    pub note: Note,
    pub replacement: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Pending,
    Surging,
    Retiring { pool_released: bool },
    RollingBack { pool_released: bool },
    Ended(Outcome),
}

/// What the pool does next, and what that means for each Machine.
#[derive(Debug, Default)]
pub struct Course {
    pub step: Option<Step>,
    /// By the name of the flagged Machine.
    pub progress: BTreeMap<String, Progress>,
    /// What is wrong with the pool as a whole, if only a person can mend it.
    pub stuck: Option<Note>,
}

impl Progress {
    pub fn new(stage: Stage, note: Note) -> Self {
        Self { stage, note, replacement: None }
    }
}

impl Stage {
    pub fn phase(self) -> Phase {
        match self {
            Self::Pending => Phase::Pending,
            Self::Surging => Phase::Surging,
            Self::Retiring { .. } => Phase::Retiring,
            Self::RollingBack { .. } => Phase::RollingBack,
            Self::Ended(Outcome::Succeeded) => Phase::Succeeded,
            Self::Ended(Outcome::Failed) => Phase::Failed,
            Self::Ended(Outcome::Cancelled) => Phase::Cancelled,
        }
    }

    pub fn is_in_flight(self) -> bool {
        !matches!(self, Self::Pending | Self::Ended(_))
    }
}

impl Course {
    /// Tells the refreshes that the next step is for why it does not happen.
    pub fn stall(&mut self, why: &Note) {
        for progress in self.progress.values_mut() {
            if progress.stage.is_in_flight() || progress.note.reason == Reason::PausingPool {
                progress.note = why.clone();
            }
        }
    }
}
