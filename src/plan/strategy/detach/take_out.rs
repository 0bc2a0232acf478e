//! Take V out of its set, and store in the same patch what the pool has at that moment.

use crate::api::attempt::Attempt;
use crate::plan::gate::Verdict;
use crate::plan::strategy::attempt::baseline;
use crate::plan::strategy::running::Running;
use crate::plan::strategy::{Decision, owners};
use crate::plan::write::StepKind;

pub fn advance(running @ &Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) {
    let verdict = running.ask_gates_before_spare();
    if matches!(&verdict, Verdict::Abort(dropped) if dropped.failed) {
        return running.act_on(&verdict, None, decision);
    }
    // The attempt began from the cache. Nothing has been spent yet, so any doubt ends it.
    let is_as_begun = machine.set() == Some(&stored.target.set) && ctx.pool_without_claim().is_some();
    let attempt = Some(Attempt { baseline: Some(baseline(ctx)), ..stored.clone() });
    match owners::detach(ctx, machine, attempt, None).filter(|_| is_as_begun && verdict.awaits_spare()) {
        None => running.report(decision, running.end()),
        Some(detach) => match running.failure_of(StepKind::Detach) {
            Some(why) => running.act_on(&Verdict::fail(why), None, decision),
            None => running.report(decision, Ok(detach)),
        },
    }
}
