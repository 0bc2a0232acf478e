//! An attempt's timeout. It counts from when the set is given cause to make the spare, and only while we wait for
//! something that the attempt is to blame for.

use jiff::{SignedDuration, Timestamp};

use crate::api::claim::{Clock, Dropped, Target};
use crate::api::quantity::show_duration;
use crate::api::reason::Reason;
use crate::plan::gate::{Timeout, Verdict, Wait};
use crate::plan::input::{Context, after};

pub struct Timer<'a> {
    pub target: &'a Target,
    /// When the attempt began.
    pub since: Timestamp,
    /// When the set was raised, or the Machine detached.
    pub started: Option<Timestamp>,
    pub timeout: SignedDuration,
    /// The MachineSet that the attempt writes to.
    pub set: &'a str,
}

impl Timer<'_> {
    /// Empty while the Cluster is paused or out of contact. Afterwards the timeout starts from zero.
    fn deadline_from(&self, ctx: &Context, start: Timestamp) -> Option<Timestamp> {
        let start = after(start, self.target.clock.running(ctx.now).stopped_for);
        ctx.deadline_while_running(start, self.timeout)
    }

    pub fn alarm(&self, ctx: &Context) -> Option<Timestamp> {
        self.deadline_from(ctx, self.started.unwrap_or(self.since)).filter(|_| self.target.clock.stopped_at.is_none())
    }

    /// Once the time has run out, turns the verdict into a rollback if it is a timed wait, or if a step keeps failing.
    pub fn apply(&self, ctx: &Context, verdict: Verdict) -> Verdict {
        let Self { target, set, .. } = *self;
        let is_over = |start| self.deadline_from(ctx, start).is_some_and(|time| time <= ctx.now);
        let limit = show_duration(self.timeout);
        let ran_out = |reason: Reason, why| Verdict::fail(reason.note(format!("The time of {limit} ran out. {why}")));

        let mut failed = ctx.snapshot.failed_steps.iter().filter(|(_, failed)| failed.last >= self.since);
        if let Some((_, failed)) = failed.find(|(id, _)| id.object == target.machine || id.object == set)
            && failed.is_lasting()
            && is_over(self.started.unwrap_or(self.since))
            && !matches!(verdict, Verdict::Abort(_))
        {
            return ran_out(Reason::WriteFailed, &failed.message);
        }
        let Verdict::Wait(Wait { why, timeout, .. }) = &verdict else { return verdict };
        match (*timeout, self.started.is_some_and(is_over)) {
            (Timeout::Spare, true) => ran_out(Reason::ProvisionTimeout, &why.message),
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
}

/// What should be stored of the clock.
pub fn next(clock: Clock, verdict: &Verdict, now: Timestamp) -> Clock {
    match verdict {
        Verdict::Wait(wait) if wait.timeout == Timeout::Stopped => clock.stopped(now),
        Verdict::Wait(_) => clock.running(now),
        _ => clock,
    }
}
