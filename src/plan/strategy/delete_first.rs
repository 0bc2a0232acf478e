//! `DeleteFirst`: delete the flagged Machine once the gates pass, and leave the replacement to its pool.
//!
//! It is taken where a user has chosen it, since there is no room for one more VM, and for a Machine that serves nothing.

use super::method::Method;
use super::running::Running;
use super::{Decision, NextStep, retire};
use crate::plan::write::Step;

pub struct DeleteFirst;

impl Method for DeleteFirst {
    /// A Machine that a move has revived is about to be deleted again, and our mark would tie with its own.
    fn let_go(&self, it @ &Running { ctx, machine, .. }: &Running, _: &mut Decision) -> Option<NextStep> {
        let mut siblings = ctx.machines().filter(|other| other.set() == machine.set() && other.attempt.is_none());
        let revived = siblings.find(|other| other.is_marked() && !other.is_deleting());
        match revived.filter(|_| ctx.claim.is_none() && ctx.is_set_overfull(machine)) {
            Some(other) => Some(Err(retire::awaits(other))),
            None => it.candidate.as_ref().map(retire::flagged).map(Ok),
        }
    }

    /// It is detached only while it is being deleted, so a move or a restore has lost that.
    fn overdue(&self, it @ &Running { machine, .. }: &Running) -> Option<Step> {
        (it.was_deleted_before_a_move() || machine.is_detached()).then(|| Step::Delete { machine: machine.clone() })
    }
}
