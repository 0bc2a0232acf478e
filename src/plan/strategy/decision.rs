//! What a pool does next, and where each of its refreshes stands.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use crate::api::claim::Dropped;
use crate::api::ledger::Outcome;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Phase;
use crate::plan::gate::{Need, Verdict};
use crate::plan::input::Context;
use crate::plan::workload::{Reads, Work};
use crate::plan::write::Step;
use crate::view::Machine;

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
    Draining,
    Retiring { pool_released: bool },
    RollingBack { pool_released: bool },
    Ended(Outcome),
}

#[derive(Debug, Default)]
pub struct Decision {
    /// The next step of each attempt. Any one of them may be taken first.
    pub steps: Vec<Step>,
    /// By the name of the flagged Machine.
    pub progress: BTreeMap<String, Progress>,
    /// The Machines that are left to their owner's remediation or to a reboot, and so are in no queue.
    pub out_of_queue: BTreeSet<String>,
    /// What is wrong with the pool as a whole, if only a person can mend it.
    pub stuck: Option<Note>,
    pub reads: Reads,
    /// By Machine: what a gate needs done on its Node.
    pub work: BTreeMap<String, Work>,
    /// Whether a gate waits only for one request to the workload cluster. No status is written meanwhile, since it
    /// would be out of date at once.
    pub awaits_answer: bool,
    /// The times at which a wait ends by itself.
    pub alarms: Vec<Timestamp>,
}

impl Progress {
    pub fn new(stage: Stage, note: Note) -> Self {
        Self { stage, note, replacement: None }
    }

    pub fn surging(note: Note, spare: Option<&Arc<Machine>>) -> Self {
        Self { stage: Stage::Surging, note, replacement: spare.map(|spare| spare.name().to_owned()) }
    }

    /// Once the gates before the delete have answered.
    pub fn after(verdict: &Verdict, note: Note, spare: Option<&Arc<Machine>>) -> Self {
        let is_aborted = matches!(verdict, Verdict::Abort(_));
        let stage = if is_aborted { Stage::RollingBack { pool_released: false } } else { Stage::Surging };
        Self { stage, ..Self::surging(note, spare) }
    }

    /// Says why the attempt was given up, and then what the rollback is doing. The reason stays the former, unless the
    /// rollback is stuck or waits for contact, or the pool is being deleted.
    pub fn rolling_back(Dropped { why, .. }: &Dropped, doing: &Note) -> Self {
        let matters_more =
            doing.reason.waits_for_a_person() || matches!(doing.reason, Reason::PoolDeleting | Reason::ContactLost);
        let reason = if matters_more { doing.reason } else { why.reason };
        let note = reason.note(format!("{} {}", why.message, doing.message));
        Self::new(Stage::RollingBack { pool_released: false }, note)
    }
}

impl Stage {
    pub fn phase(self) -> Phase {
        match self {
            Self::Pending => Phase::Pending,
            Self::Surging => Phase::Surging,
            Self::Draining => Phase::Draining,
            Self::Retiring { .. } => Phase::Retiring,
            Self::RollingBack { .. } => Phase::RollingBack,
            Self::Ended(outcome) => outcome.into(),
        }
    }

    pub fn is_in_flight(self) -> bool {
        !matches!(self, Self::Pending | Self::Ended(_))
    }
}

impl Decision {
    /// A step that fails holds up no other. A mark comes off before anything else is deleted, so that a delete of ours
    /// that is still on its way fails its precondition.
    pub fn take_step(&mut self, ctx: &Context) -> Option<Step> {
        let failed_at = |step: &Step| ctx.snapshot.failed_steps.get(&step.id()).map(|failed| failed.last);
        let turn = |step: &Step| match step {
            // Another step may remove the proof that the remediation was our doing.
            Step::EndRemediation { .. } => 0,
            Step::Unmark { .. } => 1,
            _ => 2,
        };
        self.steps.drain(..).min_by_key(|step| (failed_at(step), turn(step)))
    }

    /// Notes what it takes to get another answer from a gate: a time, a read, or work on a Node.
    pub fn follow_up(&mut self, verdict: &Verdict) {
        match verdict {
            Verdict::Wait(wait) => {
                self.alarms.extend(wait.until);
                self.work.extend(wait.work.clone());
            }
            Verdict::Unknown(need) => {
                self.awaits_answer |= !matches!(need, Need::Report | Need::NodeName);
                self.reads.all_nodes |= *need == Need::AllNodes;
                self.reads.pool_live |= *need == Need::LiveRead;
                self.reads.workload_live |= *need == Need::LiveRead;
            }
            Verdict::Pass | Verdict::Abort(_) => {}
        }
    }

    /// Tells the refreshes that the next step is for why it does not happen. `object` is what that step writes to.
    pub fn stall(&mut self, object: Option<&str>, why: &Note) {
        let flagged = object.filter(|name| self.progress.contains_key(*name));
        for (machine, progress) in &mut self.progress {
            let is_moving = progress.stage.is_in_flight() || progress.note.reason == Reason::PausingPool;
            if flagged.map_or(is_moving, |flagged| flagged == machine) {
                progress.note = why.clone();
            }
        }
    }
}
