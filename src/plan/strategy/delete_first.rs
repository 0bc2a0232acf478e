//! `DeleteFirst`: delete the flagged Machine once the gates pass, and leave the replacement to its pool.
//!
//! It is taken where a user has chosen it, since there is no room for one more VM, and for a Machine that serves nothing.

use super::method::Method;
use super::running::Running;
use crate::plan::write::Step;

pub struct DeleteFirst;

impl Method for DeleteFirst {
    /// It is detached only while it is being deleted, so a move or a restore has lost that.
    fn overdue(&self, it @ &Running { machine, .. }: &Running) -> Option<Step> {
        (it.was_deleted_before_a_move() || machine.is_detached()).then(|| Step::Delete { machine: machine.clone() })
    }
}
