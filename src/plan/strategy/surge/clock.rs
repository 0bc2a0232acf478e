//! An attempt's timeout. It counts from the raise, and only while we wait for something that the attempt is to blame for.

use jiff::Timestamp;

use crate::api::claim::{Claim, Clock, Dropped, Target};
use crate::api::quantity::show_duration;
use crate::api::reason::Reason;
use crate::plan::gate::{Timeout, Verdict, Wait};
use crate::plan::input::{Context, after};

/// It starts from zero when the Cluster is resumed or contact returns, and there is none until then.
pub fn deadline(ctx: &Context, claim: &Claim, target: &Target) -> Option<Timestamp> {
    let start = after(ctx.snapshot.sets.get(&claim.set)?.surge?, target.clock.running(ctx.now).stopped_for);
    Some(ctx.deadline(start.max(ctx.snapshot.cluster.as_ref()?.running_since()?), claim.timeout))
}

/// Turns a wait that has run out of time into a rollback.
pub fn apply(ctx: &Context, claim: &Claim, target: &Target, verdict: Verdict) -> Verdict {
    let Verdict::Wait(Wait { why, timeout, .. }) = &verdict else { return verdict };
    let limit = show_duration(claim.timeout);
    match (*timeout, deadline(ctx, claim, target).is_some_and(|time| time <= ctx.now)) {
        (Timeout::Spare, true) => {
            Verdict::fail(Reason::ProvisionTimeout.note(format!("The time of {limit} ran out. {}", why.message)))
        }
        (Timeout::Spare, false) => {
            let (attempt, attempts) = (target.attempt, ctx.attempts().max(target.attempt));
            let message = format!(
                "{} Attempt {attempt} of {attempts} may take {limit}. To stop: kubectl refresh cancel {}",
                why.message, target.record
            );
            Verdict::timed(why.reason.note(message), Timeout::Spare)
        }
        (Timeout::RollsBack { counts }, true) => {
            Verdict::Abort(Dropped { failed: counts, why: why.clone(), spare: None })
        }
        _ => verdict,
    }
}

/// What the claim should store of the clock.
pub fn next(clock: Clock, verdict: &Verdict, now: Timestamp) -> Clock {
    match verdict {
        Verdict::Wait(wait) if wait.timeout == Timeout::Stopped => clock.stopped(now),
        Verdict::Wait(_) => clock.running(now),
        _ => clock,
    }
}
