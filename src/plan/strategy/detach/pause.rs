//! A MachineSet is paused for the moment in which V leaves or joins it. Otherwise it may act on a cache that is behind:
//! take V back, or make a Machine in its place. It stays paused until that cache is known to have the change.

use crate::api::marks::{Pause, SetBy};
use crate::api::reason::{Note, Reason};
use crate::plan::input::Context;
use crate::plan::strategy::Decision;
use crate::plan::write::Step;
use crate::view::{Machine, MachineSet};

/// Asks for the pause, and passes once the set has stopped.
pub fn await_pause(set: &MachineSet, purpose: Pause, decision: &mut Decision) -> Result<(), Note> {
    let wanted = decision.sets_to_pause.entry(set.meta.name.clone()).or_default();
    *wanted = purpose.max(*wanted);
    if set.has_stopped() && !must_renew(set, purpose) {
        return Ok(());
    }
    let reason = if purpose == Pause::ToDetach { Reason::DetachingMachine } else { Reason::ReattachingMachine };
    let name = &set.meta.name;
    Err(reason.note(format!("Waits for Cluster API to pause MachineSet {name}. If this lasts, check its manager.")))
}

/// A rollback gives our pause a new value. An earlier write that lifts the pause may have timed out and still land, and
/// the new value makes it fail its precondition.
fn must_renew(set: &MachineSet, purpose: Pause) -> bool {
    set.pause == SetBy::Us && set.paused_for < purpose
}

/// `Paused=True` acknowledges a pause only if it was false before. So each change waits for the answer to the last.
pub fn pause_and_resume_sets(ctx: &Context, decision: &mut Decision) {
    for set in ctx.sets() {
        let is_going = ctx.pool_is_deleting() || set.meta.deleting;
        let has_answered = set.seen_paused.is_true() || ctx.settings.releasing;
        // Its deletion is a change too, but the clock of its attempt runs only once the set has been resumed.
        let has_moved = |machine: &Machine| {
            let target = machine.readable_attempt().map(|it| &it.target).filter(|it| it.set == set.meta.name);
            target.is_some_and(|target| !machine.is_deleting() || target.clock.stopped_at.is_some())
        };
        let may_resume = || is_going || (has_answered && !ctx.machines().any(|it| it.is_unseen && has_moved(it)));
        let pause = |purpose| Some(Step::PauseSet { set: set.clone(), purpose });
        decision.steps.extend(match (set.pause, decision.sets_to_pause.get(&set.meta.name)) {
            (SetBy::Nobody, Some(&purpose)) if set.seen_paused.is_false() => pause(purpose),
            (_, Some(&purpose)) if must_renew(set, purpose) => pause(purpose),
            (SetBy::Us, None) if may_resume() => Some(Step::ResumeSet { set: set.clone() }),
            _ => None,
        });
    }
}
