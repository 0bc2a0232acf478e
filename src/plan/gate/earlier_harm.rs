//! No refresh repeats the harm that the last one did: each try would be another outage.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;

pub const RULE: &str = "No earlier drain in the pool was taken back.";

pub fn check(Candidate { ctx, refreshes, refresh, .. }: &Candidate) -> Verdict {
    let Some(record) = refreshes.harmful.filter(|it| *it != refresh.record.meta.name) else { return Verdict::Pass };
    let why = Reason::PoolHeld.note(format!(
        "The pods that MachineRefresh {record} moved did not run, so no healthy Machine of {} goes. Change the pool's \
         template, or mend the cause and run: kubectl refresh retry {record}",
        ctx.pool_name()
    ));
    Verdict::give_way(why)
}
