//! A Node that is Ready once proves little. While an earlier replacement is unhealthy, the next may fail as well.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;
use crate::plan::request::replaced_by;

pub const RULE: &str = "No earlier replacement in the pool is unhealthy.";

pub fn check(candidate @ Candidate { ctx, .. }: &Candidate) -> Verdict {
    let mut unhealthy = ctx.machines().filter(|it| !it.is_deleting() && ctx.is_sick(it));
    let Some((new, old)) = unhealthy.find_map(|new| Some((new.name(), replaced_by(ctx, new)?))) else {
        return Verdict::Pass;
    };
    let why = Reason::ReplacementUnhealthy.note(format!(
        "Machine {new}, which has replaced {old}, is unhealthy, so no healthy Machine of {} goes. If new Machines are \
         at fault, mend the template. Then: kubectl refresh machine {new}",
        ctx.pool_name()
    ));
    Verdict::long_wait(candidate, None, why)
}
