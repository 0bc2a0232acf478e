//! A Node that is Ready once proves little. While an earlier replacement is unhealthy, the next may fail as well.

use super::{Candidate, Need, Verdict};
use crate::api::reason::Reason;
use crate::plan::request::replaced_by;

pub const RULE: &str = "No earlier replacement in the pool is unhealthy.";

pub fn check(candidate @ Candidate { ctx, refreshes, .. }: &Candidate) -> Verdict {
    let unhealthy = || ctx.machines().filter(|it| !it.is_deleting() && ctx.is_sick(it));
    let Some((new, old)) = unhealthy().find_map(|new| Some((new.name(), replaced_by(ctx, new)?))) else {
        let is_unsure = unhealthy().next().is_some() && refreshes.all.iter().any(|it| it.may_be_stale(ctx));
        return if is_unsure { Verdict::Unknown(Need::Report) } else { Verdict::Pass };
    };
    let why = Reason::ReplacementUnhealthy.note(format!(
        "Machine {new}, which has replaced {old}, is unhealthy, so no healthy Machine of {} goes. If new Machines are \
         at fault, mend the template. Then: kubectl refresh machine {new}",
        ctx.pool_name()
    ));
    Verdict::long_wait(candidate, None, why)
}
