//! A Surge that began from a stale cache may find that its Machine is being rebooted. That comes first.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;

pub const RULE: &str = "No reboot of the Machine is under way.";

pub fn check(Candidate { machine, .. }: &Candidate) -> Verdict {
    match machine.is_rebooting() {
        true => Verdict::give_way(Reason::Rebooting.note(format!("Machine {} is being rebooted.", machine.name()))),
        false => Verdict::Pass,
    }
}
