//! With a set raised and no claim to say which Machine is the spare, lifting the pause would let Cluster API delete
//! any of them. So we wait for a person.

use super::{Candidate, Verdict};
use crate::api::keys::{self, capi};
use crate::api::marks::SetBy;
use crate::api::reason::{Note, Reason};
use crate::plan::input::{Context, Pool};
use crate::text::relayed;

pub fn check(Candidate { ctx, .. }: &Candidate) -> Verdict {
    fault(ctx).map_or(Verdict::Pass, Verdict::wait)
}

pub fn fault(ctx: &Context) -> Option<Note> {
    let Pool::MachineDeployment(pool) = ctx.pool.filter(|_| ctx.claim.is_none() && !ctx.pool_is_deleting())?;
    let fault = match &ctx.claim_fault {
        Some(why) => format!("cannot be read: {}", relayed(why)),
        None if pool.pause == SetBy::Us && ctx.sets().any(|set| set.surge.is_some()) => "is missing.".to_owned(),
        None => return None,
    };
    Some(Reason::ClaimUnreadable.note(format!(
        "The annotation {} on {} {fault} Give each Machine that should go the annotation {}, \
         then remove the claim and the annotation {}.",
        keys::CLAIM,
        ctx.pool_name(),
        capi::DELETE_MACHINE,
        capi::PAUSED,
    )))
}
