//! Once a refresh has used up its attempts on spares that never became ready, the pool's others would fail too.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;
use crate::plan::request::holds_pool;

pub fn check(Candidate { ctx, refreshes, .. }: &Candidate) -> Verdict {
    let Some(failed) = refreshes.all.iter().find(|refresh| holds_pool(ctx, &refresh.ledger)) else {
        return Verdict::Pass;
    };
    let record = &failed.record.meta.name;
    let command = if failed.machine.is_some() { "kubectl refresh retry" } else { "kubectl delete machinerefresh" };
    Verdict::wait(Reason::PoolHeld.note(format!(
        "New Machines of {} keep failing: see MachineRefresh {record}. Change the pool's template, \
         or mend the cause and run: {command} {record}",
        ctx.pool_name()
    )))
}
