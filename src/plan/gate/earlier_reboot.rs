//! A reboot waits until the Machine's last one is cleared away, and a control plane loses one member at a time.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;
use crate::view::Machine;

pub const RULE: &str = "The Machine's last reboot is over, and no other member of its control plane is rebooting.";

pub fn check(Candidate { ctx, machine, .. }: &Candidate) -> Verdict {
    let is_in_the_way = |other: &Machine| match other.name() == machine.name() {
        true => other.reboot.is_some() && !other.is_rebooting(),
        false => machine.is_in_control_plane() && other.is_rebooting(),
    };
    let Some(other) = ctx.machines().find(|other| is_in_the_way(other)) else { return Verdict::Pass };
    Verdict::wait(Reason::Queued.note(format!("Waits for the last work on Machine {} to end.", other.name())))
}
