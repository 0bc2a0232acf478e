//! A spare is discarded if the provider has put it in a zone where it cannot take over.

use super::{Candidate, Verdict};
use crate::api::policy::FailureTolerance;
use crate::api::reason::Reason;
use crate::plan::workload::{NodeToDrain, volumes};
use crate::view::Machine;

pub const RULE: &str = "The spare is in a zone where it can take over.";

pub fn check(candidate: &Candidate) -> Verdict {
    let (Some(old), Some(spare)) = (candidate.checked_node(), candidate.spare) else { return Verdict::Pass };
    let Some(harm) = harm(&old, spare) else { return Verdict::Pass };
    let why =
        Reason::WrongZone.note(format!("The new Machine {} is in {}. {harm}", spare.name(), old.zone_in_words(spare)));
    Verdict::reject_spare(candidate.ctx, spare, why)
}

fn harm(old: &NodeToDrain, spare: &Machine) -> Option<String> {
    let NodeToDrain { ctx, machine, .. } = old;
    let (zone, _) = old.zone_of(machine).zip(old.zone_of(spare))?;
    let staying = ctx.machines().filter(|other| !other.is_deleting() && !ctx.is_being_replaced(other));
    // A Machine that is still booting may yet turn out to be in the zone.
    let in_zone: Vec<_> =
        staying.filter(|other| old.zone_of(other).map_or(other.node.is_none(), |its| its == zone)).collect();
    if in_zone.iter().any(|other| ctx.is_spare(other)) {
        return None;
    }
    // On some providers each hypervisor is a zone, so only the policy can say that zones matter. A sick Machine adds
    // nothing to its zone, and where the template names a zone, the move is the owner's wish.
    let must_keep_zone = ctx.rules.failure_tolerance == FailureTolerance::Zone
        && !ctx.is_sick(machine)
        && ctx.pool.is_some_and(|pool| pool.zone().is_none());
    let emptied = || format!("That would leave {} with no Machine in {}.", ctx.pool_name(), old.zone_in_words(machine));
    // With no way back there is no other attempt, and the gate for zonal volumes tells a person what to do.
    let stranded = volumes::stranded(old).into_iter().next().filter(|_| !ctx.cannot_go_back(machine));
    stranded.or((in_zone.is_empty() && must_keep_zone).then(emptied))
}
