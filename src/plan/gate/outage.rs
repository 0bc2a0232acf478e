//! Many Nodes that fail together point to the network or to a false alarm, and new Machines cure neither.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;
use crate::text::quoted;

pub fn check(Candidate { ctx, machine, .. }: &Candidate) -> Verdict {
    let Some(reason) = ctx.outage(machine) else { return Verdict::Pass };
    let zone = machine.zone.as_ref().filter(|_| reason == Reason::ZoneUnhealthy);
    Verdict::wait(reason.note(format!(
        "Too many Nodes of {}Cluster {} are unhealthy at once. Look for a common cause. To go on regardless, ask for \
         this Machine by name, or raise brakes.maxUnhealthy in {}.",
        zone.map(|zone| format!("zone {} of ", quoted(zone))).unwrap_or_default(),
        ctx.cluster_name(),
        ctx.policy_name()
    )))
}
