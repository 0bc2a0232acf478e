//! What a pool does next, and where each of its refreshes stands.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::api::ledger::Outcome;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Phase;
use crate::plan::gate::{Need, Verdict};
use crate::plan::workload::Reads;
use crate::plan::write::Step;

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

#[derive(Debug, Default)]
pub struct Decision {
    pub step: Option<Step>,
    /// By the name of the flagged Machine.
    pub progress: BTreeMap<String, Progress>,
    /// What is wrong with the pool as a whole, if only a person can mend it.
    pub stuck: Option<Note>,
    pub reads: Reads,
    /// Whether a gate waits for one request to the workload cluster, which is not worth a status.
    pub is_about_to_know: bool,
    /// The times at which a wait ends by itself.
    pub alarms: Vec<Timestamp>,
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

impl Decision {
    /// Notes what it takes to get another answer from a gate: a time, or a read.
    pub fn follow_up(&mut self, verdict: &Verdict) {
        match verdict {
            Verdict::Wait(wait) => self.alarms.extend(wait.until),
            Verdict::Unknown(need) => {
                self.is_about_to_know |= *need != Need::Report;
                self.reads.pool_live |= *need == Need::LiveRead;
                self.reads.workload_live |= *need == Need::LiveRead;
            }
            Verdict::Pass | Verdict::Abort(_) => {}
        }
    }

    pub fn is_moving_pods(&self, machine: &str) -> bool {
        self.progress.get(machine).is_some_and(|progress| progress.note.reason == Reason::MovingPods)
    }

    /// Tells the refreshes that the next step is for why it does not happen.
    pub fn stall(&mut self, why: &Note) {
        for progress in self.progress.values_mut() {
            if progress.stage.is_in_flight() || progress.note.reason == Reason::PausingPool {
                progress.note = why.clone();
            }
        }
    }
}
