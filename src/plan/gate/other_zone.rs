//! With `failureTolerance: Zone`, healthy Machines stay while another zone is down.

use super::{Candidate, Verdict};
use crate::api::policy::FailureTolerance;
use crate::api::reason::Reason;
use crate::plan::request::Refresh;
use crate::text::quoted;

pub const RULE: &str = "With `failureTolerance: Zone`, no other zone is down.";

pub fn check(candidate @ Candidate { ctx, machine, .. }: &Candidate) -> Verdict {
    let applies = ctx.rules.failure_tolerance == FailureTolerance::Zone;
    let mut down =
        ctx.census.zones.iter().filter(|(zone, count)| **zone != machine.zone && count.sick * 2 > count.nodes);
    let Some(zone) = down.find_map(|(zone, _)| zone.as_ref()).filter(|_| applies) else { return Verdict::Pass };
    let why = Reason::OtherZoneDown.note(format!(
        "Zone {} of Cluster {} is down, so healthy Machines elsewhere stay. Bring it back, or change \
         failureTolerance in {}.",
        quoted(zone),
        ctx.cluster_name(),
        ctx.policy_name()
    ));
    // A claim would hold up the very repair that ends this wait.
    let is_repair = |it: &Refresh| it.machine.is_some_and(|other| ctx.is_sick(other));
    if candidate.claim_holds_up(is_repair) { Verdict::give_way(why) } else { Verdict::wait(why) }
}
