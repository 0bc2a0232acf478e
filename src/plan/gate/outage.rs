//! Many Nodes that fail together point to the network or to a false alarm, and new Machines cure neither.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;
use crate::plan::request::Refresh;
use crate::text::quoted;

pub const RULE: &str = "No more Nodes are unhealthy than `brakes.maxUnhealthy` allows.";

pub fn check(candidate @ Candidate { ctx, machine, .. }: &Candidate) -> Verdict {
    let Some(reason) = ctx.outage(machine) else { return Verdict::Pass };
    let zone = machine.zone.as_ref().filter(|_| reason == Reason::ZoneUnhealthy);
    let why = reason.note(format!(
        "Too many Nodes of {}Cluster {} are unhealthy at once. Look for a common cause. To go on regardless, ask for \
         this Machine by name, or raise brakes.maxUnhealthy in {}.",
        zone.map(|zone| format!("zone {} of ", quoted(zone))).unwrap_or_default(),
        ctx.cluster_name(),
        ctx.policy_name()
    ));
    // A claim would hold up the Machines that someone has asked for by name.
    let is_named = |it: &Refresh| !it.ledger.is_automatic() && ctx.target(it.record.machine()).is_none();
    if candidate.claim_holds_up(is_named) { Verdict::give_way(why) } else { Verdict::wait(why) }
}
