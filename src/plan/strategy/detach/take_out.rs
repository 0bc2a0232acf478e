//! Take V out of its set, and store in the same patch what the pool has at that moment.

use super::pause::await_pause;
use crate::api::attempt::Attempt;
use crate::api::claim::Target;
use crate::api::marks::Pause;
use crate::plan::gate::Verdict;
use crate::plan::strategy::Decision;
use crate::plan::strategy::attempt::baseline;
use crate::plan::strategy::running::Running;
use crate::plan::write::{Step, StepKind};

pub fn advance(running @ &Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) {
    let verdict = running.ask_gates_before_spare();
    if matches!(&verdict, Verdict::Abort(dropped) if dropped.failed) {
        return running.act_on(&verdict, None, decision);
    }
    // The attempt began from the cache. Nothing has been spent yet, so any doubt ends it.
    let set = ctx.snapshot.sets.get(&stored.target.set).filter(|set| machine.set() == Some(&set.meta.name));
    let pool = ctx.pool_without_claim().filter(|_| ctx.can_make_spares());
    let (Some(set), Some(pool), true) = (set, pool, verdict.awaits_spare()) else {
        return running.report(decision, running.end());
    };

    // The clock starts once the set is resumed.
    let target = Target { clock: stored.target.clock.stopped(ctx.now), ..stored.target.clone() };
    let attempt = Some(Attempt { baseline: Some(baseline(ctx)), target, ..stored.clone() });
    let detach = Step::Detach { machine: machine.clone(), pool: pool.to_object(), attempt };
    // The set must not stay paused until the deadline for a write that keeps failing.
    if let Some(why) = running.failure_of(StepKind::Detach) {
        return running.act_on(&Verdict::fail(why), None, decision);
    }
    let next = await_pause(set, Pause::ToDetach, decision).map(|()| detach);
    running.report(decision, next);
}
