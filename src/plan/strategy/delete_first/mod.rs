//! `DeleteFirst`: delete the flagged Machine, V, and leave the replacement to its MachineSet.
//!
//! ```text
//! begin ─▶ the gates pass ─▶ retire V ─▶ its set makes another ─▶ the record ends
//!       └─▶ a gate aborts ──▶ end
//! ```
//!
//! It is taken where a user has chosen it, since there is no room for one more VM, and for a Machine that serves nothing.

use super::Decision;
use super::running::Running;
use crate::plan::gate::Candidate;
use crate::plan::write::Step;

pub fn advance(running @ Running { machine, stored, .. }: &Running, decision: &mut Decision) {
    if machine.is_detached() {
        // It was being deleted, and a move or a restore has lost that.
        return running.report(decision, Ok(Step::Delete { machine: (*machine).clone() }));
    }
    if stored.target.dropped.is_some() {
        return running.report(decision, running.end());
    }
    let candidate = running.candidate().map(Candidate::without_spare);
    running.retire_or_time_out(candidate.as_ref(), Some(stored.since), decision);
}
