//! The pool's owner wins: the pause of a `Surge` must not hold up what someone else has asked of the pool.

use super::{Candidate, Verdict};
use crate::api::claim::Claim;
use crate::api::reason::Reason;
use crate::api::strategy::Strategy;
use crate::plan::input::Context;

pub const RULE: &str = "The owner has not changed a pool that we have paused.";

pub fn check(Candidate { ctx, strategy, refresh, .. }: &Candidate) -> Verdict {
    let Some(claim) = ctx.claim.filter(|_| *strategy == Some(Strategy::Surge)) else { return Verdict::Pass };
    let change = by_owner(ctx, claim).filter(|_| !refresh.ledger.is_draining());
    change.or_else(|| by_others(ctx, claim)).map_or(Verdict::Pass, |change| give_way(&change))
}

pub fn give_way(change: &str) -> Verdict {
    Verdict::give_way(Reason::PoolChanged.note(format!("{change}. The refresh starts again afterwards.")))
}

pub fn by_owner(ctx: &Context, claim: &Claim) -> Option<String> {
    let (pool, name) = (ctx.snapshot.machine_deployment.as_ref()?, ctx.pool_name());
    if pool.replicas != claim.replicas {
        Some(format!("{name} was scaled from {} to {}", claim.replicas, pool.replicas))
    } else if pool.spec != claim.spec {
        Some(format!("The spec of {name} has changed"))
    } else {
        let has_come = pool.rollout_after.is_some_and(|time| claim.since < time && time <= ctx.now);
        has_come.then(|| format!("The time in spec.rollout.after of {name} has come"))
    }
}

fn by_others(ctx: &Context, claim: &Claim) -> Option<String> {
    let raised = ctx.snapshot.sets.get(&claim.set).filter(|set| set.surge.is_some());
    if raised.is_some_and(|set| set.replicas != claim.raised_count()) {
        return Some(format!("Someone else has scaled MachineSet {}", claim.set));
    }
    // Its set makes no replacement until it is gone. Our spare can be that replacement, and is there sooner.
    let other = ctx.machines().find(|m| m.is_deleting() && !ctx.is_spare(m) && claim.target(m.name()).is_none())?;
    let who = if other.retirement.is_some() { "A repair" } else { "Someone else" };
    Some(format!("{who} is deleting Machine {}", other.name()))
}
