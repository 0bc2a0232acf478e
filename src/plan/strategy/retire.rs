//! The last steps of every strategy: mark a Machine, and delete it.

use std::sync::Arc;

use super::{Decision, NextStep, Progress, Stage, owners};
use crate::api::claim::Dropped;
use crate::api::marks::{Retirement, SetBy};
use crate::api::reason::{Note, Reason};
use crate::plan::gate::{self, Candidate, Verdict, Wait};
use crate::plan::input::Context;
use crate::plan::workload::fence;
use crate::plan::write::{Drain, Step};
use crate::view::Machine;

/// What a record says of the gates before the delete.
pub fn note(machine: &str, verdict: &Verdict) -> Note {
    match verdict {
        Verdict::Pass => Reason::DeletingMachine.note(format!("Deleting Machine {machine}.")),
        _ => (verdict.why().cloned())
            .unwrap_or_else(|| Reason::PreparingDrain.note(format!("Getting ready to delete Machine {machine}."))),
    }
}

pub fn awaits(leaving: &Machine) -> Note {
    let name = leaving.name();
    Reason::PoolSettling
        .note(format!("Waits for Machine {name} to go; `kubectl describe` on it shows what that waits for."))
}

pub fn retirement(spare: Option<&Arc<Machine>>) -> Retirement {
    spare.map_or(Retirement::NoSpare, |spare| Retirement::ReplacedBy(spare.name().to_owned()))
}

/// For a flagged Machine whose gates have passed.
pub fn flagged(candidate @ Candidate { machine, refresh, .. }: &Candidate) -> Step {
    let is_dead = candidate.node().as_ref().is_some_and(fence::is_due);
    let drain = if is_dead && machine.skips_drain != SetBy::Others { Drain::Skipped } else { Drain::Usual };
    // A new request that would drop `keep` counts only once it is stored.
    mark_or_delete(machine, retirement(candidate.spare), drain, refresh.spec().keeps() || refresh.record.spec.keeps())
}

/// For a spare that is not needed. One that may not go yet leaves its set instead, so that the rollback can end. The
/// set makes another, which goes before it has a Node.
pub fn spare(ctx: &Context, spare: &Arc<Machine>, made_for: &str, decision: &mut Decision) -> NextStep {
    let (retirement, mut verdict) = (Retirement::SpareFor(made_for.to_owned()), gate::before_a_spare_goes(ctx, spare));
    if matches!(gate::spare_as_watched(ctx, spare), Verdict::Pass) {
        let drain = gate::spare_drain(ctx, spare, made_for);
        decision.follow_up(&drain);
        match drain.why() {
            Some(why) => return Err(Reason::RemovingSpare.note(&why.message)),
            None if matches!(drain, Verdict::Unknown(_)) => verdict = drain,
            None => {}
        }
    }
    decision.follow_up(&verdict);
    match verdict {
        Verdict::Pass => Ok(mark_or_delete(spare, retirement, Drain::Usual, spare.has_keep_hook)),
        Verdict::Unknown(_) => Err(gate::contact_lost(ctx).unwrap_or_else(|| {
            Reason::RemovingSpare.note(format!("Looking at what runs on Machine {}.", spare.name()))
        })),
        // A control plane removes the etcd member of a Machine that leaves it, so there the spare is waited for.
        Verdict::Wait(Wait { why, .. }) | Verdict::Abort(Dropped { why, .. }) => {
            owners::detach(ctx, spare, None, Some(retirement)).ok_or(why)
        }
    }
}

/// Deletes each spare that has left its set, once nothing holds it any more.
pub fn spares_set_aside(ctx: &Context, decision: &mut Decision) {
    for spare in ctx.machines().filter(|it| it.is_set_aside() && it.attempt.is_none()) {
        let verdict = gate::before_a_spare_goes(ctx, spare);
        decision.follow_up(&verdict);
        decision.steps.extend(matches!(verdict, Verdict::Pass).then(|| Step::Delete { machine: spare.clone() }));
        if let Some(why) = verdict.why() {
            decision.stuck.get_or_insert(why.clone());
            decision.progress.insert(spare.name().to_owned(), Progress::new(Stage::Pending, why.clone()));
        }
    }
}

/// The finalizer goes on first: without it the Machine could vanish while its set still wants it, and the set would
/// make another.
fn mark_or_delete(machine: &Arc<Machine>, retirement: Retirement, drain: Drain, keep: bool) -> Step {
    let is_prepared = machine.has_our_finalizer()
        && !machine.takes_delete_mark()
        && machine.has_keep_hook == keep
        && machine.retirement.as_ref() == Some(&retirement)
        && (machine.skips_drain == SetBy::Us) == (drain == Drain::Skipped);
    let machine = machine.clone();
    if is_prepared { Step::Delete { machine } } else { Step::Mark { machine, retirement, drain, keep } }
}
