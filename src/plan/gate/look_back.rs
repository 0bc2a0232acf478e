//! A Node that is Ready once proves little. While an earlier replacement is unhealthy, the next may fail as well.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;
use crate::plan::input::Context;
use crate::view::Machine;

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

/// The mark tells until the record does.
fn replaced_by<'a>(ctx: &Context<'a>, new: &Machine) -> Option<&'a str> {
    let by_mark =
        ctx.machines().find(|old| old.may_be_draining() && old.is_replaced_by(new.name())).map(|old| old.name());
    let mut records = ctx.snapshot.records.values();
    let by_record = records.find(|it| it.ledger.as_ref().and_then(|it| it.replacement.as_deref()) == Some(new.name()));
    by_mark.or(by_record.map(|record| record.machine()))
}
