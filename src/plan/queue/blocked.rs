//! Refreshes that were found blocked by something on their Nodes, so that those behind them can go first.
//!
//! Each Node costs several watches, so only a few are watched at a time, in turns. The other records keep what they say.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::api::reason::{Note, Reason};
use crate::api::refresh::Phase;
use crate::plan::gate::{self, Asked, Candidate};
use crate::plan::input::Context;
use crate::plan::strategy::Decision;

const REASONS: [Reason; 5] = [
    Reason::BudgetBlocksDrain,
    Reason::ProtectedPod,
    Reason::LocalVolume,
    Reason::VolumeStranded,
    Reason::PodDoesNotFit,
];
const WATCHED_AT_A_TIME: usize = 8;
const TURN_SECONDS: i64 = 30;

/// The blocked Machines whose turn it is to be watched.
pub struct Blocked<'a>(BTreeSet<&'a str>);

impl<'a> Blocked<'a> {
    pub fn among(ctx: &Context, waiting: &[Candidate<'a>], decision: &mut Decision) -> Self {
        let blocked: Vec<&str> =
            waiting.iter().filter(|it| last_answer(it).is_some()).map(|it| it.machine.name()).collect();
        let (turns, turn) = (blocked.len().div_ceil(WATCHED_AT_A_TIME), ctx.now.as_second() / TURN_SECONDS);
        decision.alarms.extend(Timestamp::from_second((turn + 1) * TURN_SECONDS).ok().filter(|_| turns > 1));
        let watched = blocked.chunks(WATCHED_AT_A_TIME).nth(usize::try_from(turn).unwrap_or_default() % turns.max(1));
        Self(watched.into_iter().flatten().copied().collect())
    }

    /// Why it is blocked, as far as is known. `None` if it never was, or its Node shows that it no longer is.
    pub fn still(&self, candidate: &Candidate, decision: &mut Decision) -> Option<Note> {
        let known = last_answer(candidate).filter(|_| candidate.needs_workload_checks())?;
        if matches!(known.reason, Reason::ProtectedPod | Reason::PodDoesNotFit) && !candidate.is_planned() {
            return None;
        }
        if self.0.contains(candidate.machine.name()) {
            decision.reads.queued.insert(candidate.machine.name().to_owned());
            if candidate.view.is_some() {
                let verdict = gate::before_a_vm(Asked::Node, candidate);
                decision.follow_up(&verdict);
                return verdict.why().cloned();
            }
        }
        Some(known)
    }
}

fn last_answer(candidate: &Candidate) -> Option<Note> {
    // The spare of its last attempt may still be draining.
    let is_queued = |phase| matches!(phase, Some(Phase::Pending | Phase::RollingBack));
    let status = Some(&candidate.refresh.record.status).filter(|status| is_queued(status.phase))?;
    let reason = REASONS.into_iter().find(|reason| status.waiting_on.as_deref() == Some(reason.as_str()))?;
    Some(reason.note(status.message.clone()?))
}
