//! A MachineHealthCheck's own threshold stands, though it leaves the requests that it has made.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;

pub const RULE: &str = "The MachineHealthCheck's own threshold allows remediation.";

pub fn check(Candidate { ctx, machine, serves_nothing, .. }: &Candidate) -> Verdict {
    let mut checks = ctx.snapshot.health_checks.iter().map(|load| &load.check);
    // Our own spare counts against the threshold for as long as it boots or leaves.
    let is_our_doing = (ctx.claim.is_some() && !serves_nothing) || ctx.leaving_spare(machine.name()).is_some();
    match checks.find(|check| check.halted && check.watches(machine.name())) {
        Some(check) if !is_our_doing => Verdict::wait(Reason::HealthCheckHalted.note(format!(
            "MachineHealthCheck {} finds too many Machines unhealthy to allow remediation. \
             To go on regardless, ask for this Machine by name.",
            check.meta.name
        ))),
        _ => Verdict::Pass,
    }
}
