//! The pool's owner wins: our pause must not hold up what someone else has asked of the pool.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;
use crate::plan::input::Pool;

pub fn check(Candidate { ctx, .. }: &Candidate) -> Verdict {
    let (Some(Pool::MachineDeployment(pool)), Some(claim)) = (ctx.pool, ctx.claim) else { return Verdict::Pass };
    let name = ctx.pool_name();
    let raised = ctx.snapshot.sets.get(&claim.set).filter(|set| set.surge.is_some());
    let change = if pool.replicas != claim.replicas {
        format!("{name} was scaled from {} to {}", claim.replicas, pool.replicas)
    } else if pool.spec != claim.spec {
        format!("The spec of {name} has changed")
    } else if pool.rollout_after.is_some_and(|time| claim.since < time && time <= ctx.now) {
        format!("The time in spec.rollout.after of {name} has come")
    } else if raised.is_some_and(|set| set.replicas != claim.raised_count()) {
        format!("Someone else has scaled MachineSet {}", claim.set)
    } else if let Some(other) =
        ctx.machines().find(|m| m.is_deleting() && !ctx.is_spare(m) && claim.target(m.name()).is_none())
    {
        // Its set makes no replacement until it is gone. Our spare can be that replacement, and is there sooner.
        format!("Someone else is deleting Machine {}", other.name())
    } else {
        return Verdict::Pass;
    };
    Verdict::give_way(Reason::PoolChanged.note(format!("{change}. The refresh starts again afterwards.")))
}
