//! A Machine is deleted only while somebody still asks for that, or once its owner removes it anyway.

use super::{Candidate, Need, Timeout, Verdict};
use crate::api::reason::{Note, Reason};
use crate::view::Kind;

pub const RULE: &str = "Someone still asks for the refresh.";

pub fn check(Candidate { ctx, refresh, machine, .. }: &Candidate) -> Verdict {
    let binds = |why: &Note| {
        !ctx.cannot_go_back(machine) || (why.reason == Reason::Cancelled && ctx.outlasts_a_cancel(machine))
    };
    refresh.withdrawal(ctx).filter(binds).map_or(Verdict::Pass, Verdict::give_way)
}

/// Waits until a new value of the pool's annotation is stored in its PoolRefresh, since that value may no longer mean
/// this Machine.
pub fn unread(Candidate { ctx, refreshes, refresh, .. }: &Candidate) -> Verdict {
    match ctx.refusal(Kind::PoolRefresh, &ctx.snapshot.subject.pool_refresh_name()) {
        _ if !refresh.may_be_withdrawn(&refreshes.pool_annotation) => Verdict::Pass,
        Some(why) => Verdict::timed(why, Timeout::RollsBack { counts: false }),
        None => Verdict::Unknown(Need::Report),
    }
}
