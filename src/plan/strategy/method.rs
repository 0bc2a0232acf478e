//! What a way of replacing a Machine has to say. All the rest is in [`super::lifecycle`].

use super::running::Running;
use super::{Decision, NextStep, retire};
use crate::plan::gate::{Candidate, Verdict};
use crate::plan::write::Step;

/// The defaults are for a Machine that we delete ourselves.
pub trait Method {
    /// Gives the pool cause to make the spare.
    fn add_spare(&self, it: &Running) -> NextStep {
        it.end()
    }

    /// For a pool that has to be asked more than once.
    fn ask_again(&self, _: &Running, _: &mut Decision) -> Option<Step> {
        None
    }

    /// Whether the Machine may go. `can_undo` says that a rollback is still possible.
    fn verdict(&self, it: &Running, can_undo: bool, _: &mut Decision) -> Verdict {
        it.ask_gates(can_undo)
    }

    /// The next step toward the point of no return. `None` if the attempt has lost its record.
    fn let_go(&self, it: &Running, _: &mut Decision) -> Option<NextStep> {
        it.candidate.as_ref().map(retire::flagged).map(Ok)
    }

    /// Takes back what [`Self::let_go`] has begun, since the gates no longer pass. A delete that we have sent may
    /// still land, and this write makes it fail its precondition.
    fn hold_back(&self, it: &Running, verdict: &Verdict, _: &mut Decision) -> Option<NextStep> {
        let is_right = |candidate: Candidate| it.machine.retirement == Some(retire::retirement(candidate.spare));
        let is_due = match verdict {
            Verdict::Unknown(_) => !it.candidate.is_some_and(is_right),
            verdict => matches!(verdict, Verdict::Wait(_)),
        };
        (is_due && it.has_its_own_marks() && !it.machine.is_deleting())
            .then(|| Ok(Step::Unmark { machine: it.machine.clone() }))
    }

    fn can_undo(&self, it: &Running) -> bool {
        !it.ctx.cannot_go_back(it.machine)
    }

    /// The next step of a rollback.
    fn undo(&self, it: &Running, _: &mut Decision) -> NextStep {
        it.end()
    }

    /// A step that is due whatever the gates say, since the Machine is not to stay where it is.
    fn overdue(&self, _: &Running) -> Option<Step> {
        None
    }

    fn is_abandoned(&self, it: &Running) -> bool {
        it.ctx.pool_is_deleting()
    }

    /// Gets out of the way of a pool that is being deleted.
    fn abandon(&self, it: &Running, _: &mut Decision) -> NextStep {
        let machine = it.machine.clone();
        Ok(if machine.is_marked() { Step::Unmark { machine } } else { Step::EndAttempt { machine } })
    }

    /// Removes our marks from a Machine that is draining.
    fn settle(&self, it: &Running) -> Option<Step> {
        it.finish_deleted()
    }
}
