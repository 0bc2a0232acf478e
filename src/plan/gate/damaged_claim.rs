//! With a set raised and no claim to say which Machine is the spare, lifting the pause would let Cluster API delete
//! any of them. So we wait for a person, as we do for a Machine whose attempt cannot be read.

use super::{Candidate, Verdict};
use crate::api::keys::{self, capi};
use crate::api::marks::SetBy;
use crate::api::reason::{Note, Reason};
use crate::plan::input::Context;
use crate::text::relayed;
use crate::view::Machine;

pub const RULE: &str = "Our annotations on the pool and the Machine can be read.";

pub fn check(Candidate { ctx, .. }: &Candidate) -> Verdict {
    fault(ctx).map_or(Verdict::Pass, Verdict::wait)
}

pub fn fault(ctx: &Context) -> Option<Note> {
    let pool = ctx.snapshot.machine_deployment.as_ref().filter(|_| ctx.claim.is_none() && !ctx.pool_is_deleting())?;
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

pub fn attempt(Candidate { machine, .. }: &Candidate) -> Verdict {
    attempt_fault(machine).map_or(Verdict::Pass, Verdict::wait)
}

pub fn attempt_fault(machine: &Machine) -> Option<Note> {
    let why = machine.attempt.as_deref().filter(|_| !machine.is_deleting())?.as_ref().err()?;
    let remedy = match machine.is_detached() {
        true => "The Machine is out of its MachineSet: delete it once the pool is whole.",
        false => "Remove that annotation.",
    };
    let (key, name, why) = (keys::ATTEMPT, machine.name(), relayed(why));
    Some(Reason::ClaimUnreadable.note(format!("The annotation {key} on Machine {name} cannot be read: {why} {remedy}")))
}
