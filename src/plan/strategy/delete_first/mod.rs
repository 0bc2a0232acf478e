//! `DeleteFirst`: delete the flagged Machine, V, and leave the replacement to its MachineSet.
//!
//! ```text
//! begin ─▶ the gates pass ─▶ retire V ─▶ its set makes another ─▶ the record ends
//!       └─▶ a gate aborts ──▶ end
//! ```
//!
//! It is taken where a user has chosen it, since there is no room for one more VM, and for a Machine that serves nothing.

use super::Decision;
use super::attempt::Running;
use crate::plan::gate::Candidate;
use crate::plan::write::Step;

pub fn advance(running @ Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) {
    if machine.is_detached() {
        // It was being deleted, and a move or a restore has lost that.
        return running.report(decision, Ok(Step::Delete { machine: (*machine).clone() }));
    }
    if stored.target.dropped.is_some() {
        return running.report(decision, running.end());
    }
    let (candidate, timer) = (running.candidate().map(Candidate::without_spare), running.timer(Some(stored.since)));
    decision.alarms.extend(timer.alarm(ctx));
    running.obey(&timer.apply(ctx, running.ask_gates(candidate.as_ref())), candidate.as_ref(), decision);
}
