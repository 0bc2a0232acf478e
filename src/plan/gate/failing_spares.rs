//! Once a refresh has used up its attempts on spares that never became ready, the pool's others would fail too.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;

pub const RULE: &str = "No refresh in the pool has used up its attempts.";

pub fn check(candidate @ Candidate { ctx, refreshes, .. }: &Candidate) -> Verdict {
    let Some(record) = refreshes.holder else { return Verdict::Pass };
    let Some(failed) = refreshes.get(record) else {
        return Verdict::wait(Reason::PoolHeld.note(format!(
            "MachineRefresh {record} has failed, and its ledger cannot be read, so new Machines of {} may keep failing. \
             Run the release that wrote it, or delete the record: kubectl delete machinerefresh {record}",
            ctx.pool_name()
        )));
    };
    // Repairs slow down, and never stop.
    let ended = failed.ledger.ending.as_ref().filter(|_| !candidate.is_planned());
    let until = ended.map(|ending| ctx.deadline(ending.at, ctx.rules.cooldown));
    if until.is_some_and(|time| time <= ctx.now) {
        return Verdict::Pass;
    }
    let command = if failed.machine.is_some() { "kubectl refresh retry" } else { "kubectl delete machinerefresh" };
    Verdict::wait_until(
        until,
        Reason::PoolHeld.note(format!(
            "New Machines of {} keep failing: see MachineRefresh {record}. Change the pool's template, \
         or mend the cause and run: {command} {record}",
            ctx.pool_name()
        )),
    )
}
