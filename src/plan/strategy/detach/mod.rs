//! `Detach`: take the flagged Machine, V, out of its MachineSet, which then makes another.
//!
//! ```text
//! begin ─▶ detach V ─▶ the gates pass ─▶ retire V
//!                   └─▶ a gate aborts ──▶ retire the spare ─▶ reattach V ─▶ end
//! ```
//!
//! The pool's `spec` is never written, so its owner scales and rolls out as ever. Each attempt goes its own way: V
//! is retired when its own spare is usable. Which spare that is, `input::spares` works out.

mod roll_back;
mod take_out;

use super::Decision;
use super::running::Running;
use crate::api::claim::Dropped;
use crate::api::reason::Reason;
use crate::plan::gate::{Candidate, Verdict};
use crate::view::Machine;

pub fn advance(running @ &Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) {
    if let Some(step) = roll_back::hand_to_rollout(running) {
        return running.report(decision, Ok(step));
    }
    match &stored.target.dropped {
        Some(dropped) if ctx.cannot_go_back(machine) => retire_regardless(running, dropped, decision),
        Some(_) => {
            let next = roll_back::next_step(running, decision);
            running.report(decision, next);
        }
        None if !machine.is_detached() => take_out::advance(running, decision),
        None => {
            let detached_at = stored.baseline.as_ref().map(|baseline| baseline.at);
            running.retire_or_time_out(with_its_spare(running).as_ref(), detached_at, decision);
        }
    }
}

fn with_its_spare<'a>(running @ Running { ctx, machine, .. }: &Running<'a>) -> Option<Candidate<'a>> {
    let (candidate, spare) = (running.candidate()?, ctx.spares.assigned_to(machine.name()));
    // No time runs out for one that cannot go back, so it must not wait for a spare that the pool does not need.
    let is_of_no_use = |spare: &Machine| ctx.cannot_go_back(machine) && !spare.is_serving();
    let has_none = spare.is_none_or(|spare| is_of_no_use(spare));
    Some(if has_none && ctx.pool_is_whole() { candidate.without_spare() } else { candidate.with_spare(spare) })
}

/// With no way back, V goes as it would have. No time runs out, and what would abort the attempt is waited for.
fn retire_regardless(running @ &Running { ctx, machine, .. }: &Running, dropped: &Dropped, decision: &mut Decision) {
    let (candidate, name) = (with_its_spare(running), machine.name());
    let verdict = match running.ask_gates(candidate.as_ref()) {
        Verdict::Abort(Dropped { why, .. }) => Verdict::wait(why),
        verdict => verdict,
    };
    running.act_on(&verdict, candidate.as_ref(), decision);
    // This wait can last, and its message should not change while a controller that has restarted reads the Nodes.
    let is_unread = candidate.is_some_and(|it| it.spare.is_some() && it.view.is_none());
    decision.awaits_answer |= is_unread && ctx.workload().is_some();
    if let Some((progress, why)) = decision.progress.get_mut(name).zip(verdict.why()) {
        if why.reason == Reason::Cancelled {
            progress.note = roll_back::stays_outside(running);
            return;
        }
        let stop = Some(why.reason).filter(|reason| reason.waits_for_a_person());
        // A Machine whose Node is lost would go with no spare, unless a brake forbids that. So the brake is the reason
        // to show.
        let brake = machine.node_loss.and_then(|_| ctx.brake_on_giving_up(machine));
        let reason = stop.or(brake).unwrap_or(Reason::CannotGoBack);
        progress.note = reason.note(format!(
            "The attempt has ended ({}), but MachineSet {} has no place for Machine {name} any more. It keeps running \
             until the pool can do without it, and is then deleted. {} If the new Machine will not do, delete it, and \
             Cluster API makes another.",
            dropped.why.reason, running.stored.target.set, why.message
        ));
    }
}
