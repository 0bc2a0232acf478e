//! The steps under a claim. For a pool of N with one flagged Machine, V:
//!
//! ```text
//! raise the set to N+1 ─▶ spare is ready ─▶ mark V, delete V ──────────┐
//!                     └─▶ V is dropped ───▶ mark the spare, delete it ─┴▶ lower to N ─▶ let go ─▶ release
//! ```
//!
//! No step is remembered. The surge mark on the set says whether it is raised, the Machines say
//! whether they are retired, and the claim says only which of them we have decided to keep.

mod roster;
mod scale;
mod verdict;

use std::sync::Arc;

use self::roster::{Roster, Seat, State};
use self::verdict::Verdict;
use super::cases::Docket;
use super::progress::{Course, Progress, Stage};
use super::scene::Scene;
use super::{Drain, Step};
use crate::api::claim::{Claim, Dropped};
use crate::api::marks::{Retirement, SetBy};
use crate::api::reason::{Note, Reason};
use crate::view::Machine;

/// The next step, or what the pool waits for.
type Move = Result<Step, Note>;

pub fn advance<'a>(scene: &Scene<'a>, claim: &'a Claim, docket: &Docket) -> Course {
    let Some(pool) = scene.deployment else { return Course::default() };
    let roster = Roster::call(scene, pool, claim);
    let verdicts: Vec<Option<Verdict>> =
        roster.seats.iter().map(|seat| verdict::on(scene, &roster, docket, seat)).collect();

    let next = next_move(scene, &roster, docket, &verdicts);
    let pool_waits_for = next.as_ref().err();
    let progress = roster.seats.iter().zip(&verdicts).map(|(seat, verdict)| {
        (seat.target.machine.clone(), progress_of(scene, &roster, seat, verdict.as_ref(), pool_waits_for))
    });
    Course { progress: progress.collect(), step: next.ok(), stuck: None }
}

fn next_move(scene: &Scene, roster: &Roster, docket: &Docket, verdicts: &[Option<Verdict>]) -> Move {
    if scene.is_frozen() {
        return Err(scene.frozen_note());
    }
    let release = Step::Release { pool: roster.pool.clone() };
    scale::await_restore(scene, roster)?;
    // A paused pool would block its own deletion. The sweep removes what marks are left.
    let Some(set) = roster.growing_set.filter(|_| !scene.is_doomed()) else { return Ok(release) };
    let pause_was_lifted = roster.pool.pause == SetBy::Nobody;

    if set.surge.is_none() && !pause_was_lifted {
        if roster.has_lost_surge_mark(set) {
            scale::await_pause(scene, roster)?;
            return Ok(Step::Scale { set: set.clone(), replicas: set.replicas, surge: Some(roster.claim.since) });
        }
        return match roster.is_untouched() {
            true => scale::raise(scene, roster, set, verdicts),
            false => finish(scene, roster, docket),
        };
    }
    if !pause_was_lifted {
        scale::await_revived(scene, roster)?;
    }
    if let Some(claim) = with_drops(roster, verdicts) {
        return Ok(Step::Amend { pool: roster.pool.clone(), claim });
    }
    if pause_was_lifted {
        // Cluster API scales the set back itself. Deleting a spare beside it would take two Machines.
        scale::await_revert(scene, roster)?;
        return await_records(scene, roster, docket).map(|()| release);
    }
    // First of all, so that a delete of ours that is still on its way fails its precondition.
    if let Some(machine) = roster.marked_in_vain(scene) {
        return Ok(Step::Unmark { machine: machine.clone() });
    }
    if let Some((spare, made_for)) = roster.surplus_spare(scene) {
        return Ok(retire(spare, Retirement::SpareFor(made_for.to_owned()), Drain::Usual));
    }

    let mut waits_for = None;
    for (seat, verdict) in roster.seats.iter().zip(verdicts) {
        match (&seat.state, verdict) {
            (State::Waiting(machine), Some(Verdict::Retire { spare, drain })) => {
                return Ok(retire(machine, Retirement::ReplacedBy(spare.clone()), *drain));
            }
            // Its Node may have come back, and whoever deletes it now must get a drain.
            (State::Waiting(machine), Some(Verdict::Wait(note) | Verdict::Hold(note)))
                if machine.skips_drain == SetBy::Us && note.reason != Reason::PreparingDrain =>
            {
                return Ok(Step::Unmark { machine: (*machine).clone() });
            }
            (_, Some(Verdict::Wait(note) | Verdict::Hold(note))) => waits_for = waits_for.or(Some(note)),
            _ => {}
        }
    }
    let Some(note) = waits_for else { return scale::lower(scene, roster, set) };
    with_clocks(scene, roster, verdicts)
        .map(|claim| Step::Amend { pool: roster.pool.clone(), claim })
        .ok_or(note.clone())
}

/// The claim, if a target's clock is to stop or to run again.
fn with_clocks(scene: &Scene, roster: &Roster, verdicts: &[Option<Verdict>]) -> Option<Claim> {
    let mut claim = roster.claim.clone();
    for (target, verdict) in claim.targets.iter_mut().zip(verdicts) {
        target.clock = match verdict {
            Some(Verdict::Wait(_)) => target.clock.running(scene.now),
            // The one lasts a moment, and after the other the time starts afresh: neither is worth a write.
            Some(Verdict::Hold(note)) if ![Reason::PreparingDrain, Reason::ContactLost].contains(&note.reason) => {
                target.clock.stopped(scene.now)
            }
            _ => target.clock,
        };
    }
    (claim != *roster.claim).then_some(claim)
}

/// The finalizer goes on first: without it the Machine could vanish while its set is still raised,
/// and the set would make another.
fn retire(machine: &Arc<Machine>, retirement: Retirement, drain: Drain) -> Step {
    let is_prepared = machine.is_held()
        && machine.delete_mark != SetBy::Nobody
        && machine.retirement.as_ref() == Some(&retirement)
        && (machine.skips_drain == SetBy::Us) == (drain == Drain::Skipped);
    if is_prepared {
        Step::Delete { machine: machine.clone() }
    } else {
        Step::Mark { machine: machine.clone(), retirement, drain }
    }
}

fn with_drops(roster: &Roster, verdicts: &[Option<Verdict>]) -> Option<Claim> {
    verdicts.iter().any(|verdict| matches!(verdict, Some(Verdict::Drop(_)))).then(|| {
        let mut claim = roster.claim.clone();
        for (target, verdict) in claim.targets.iter_mut().zip(verdicts) {
            if let Some(Verdict::Drop(dropped)) = verdict {
                target.dropped = Some(dropped.clone());
            }
        }
        claim
    })
}

/// Step 8. The sets are back at their counts, or were never raised.
fn finish(scene: &Scene, roster: &Roster, docket: &Docket) -> Move {
    scale::await_pause(scene, roster)?;
    await_records(scene, roster, docket)?;
    match scene.machines().find(|machine| machine.is_held()) {
        Some(held) => scale::await_sets(scene).map(|()| Step::LetGo { machine: held.clone() }),
        None if scene.settings.releasing => Ok(Step::Release { pool: roster.pool.clone() }),
        // An OnDelete pool that still saw the raised count would lower an old set, and delete a Machine that serves.
        None => scale::await_sets(scene).map(|()| Step::Release { pool: roster.pool.clone() }),
    }
}

/// The claim and the marks are the only proof of how the attempt went, until the records have it.
fn await_records(scene: &Scene, roster: &Roster, docket: &Docket) -> Result<(), Note> {
    let mut cases = roster.seats.iter().filter_map(|seat| docket.case(&seat.target.record));
    match cases.find(|case| !case.is_written() && !scene.settings.releasing) {
        Some(case) => Err(Reason::RestoringReplicas
            .note(format!("Waits for the outcome to be stored in MachineRefresh {}.", case.record.meta.name))),
        None => Ok(()),
    }
}

fn progress_of(
    scene: &Scene,
    roster: &Roster,
    seat: &Seat,
    verdict: Option<&Verdict>,
    waits_for: Option<&Note>,
) -> Progress {
    let restoring = || {
        let set = &roster.claim.set;
        waits_for.cloned().unwrap_or_else(|| Reason::RestoringReplicas.note(format!("Scaling MachineSet {set} back.")))
    };
    let rolling_back = |dropped: &Dropped| {
        let message = format!("{} {}", dropped.why.message, restoring().message);
        let reason = if scene.is_frozen() { Reason::ClusterPaused } else { dropped.why.reason };
        Progress::new(Stage::RollingBack { pool_released: false }, reason.note(message))
    };
    let is_raised = roster.growing_set.is_some_and(|set| set.surge.is_some());
    let surging = |note: Note| Progress {
        replacement: seat.spare.map(|spare| spare.name().to_owned()),
        ..Progress::new(Stage::Surging, waits_for.filter(|_| scene.is_frozen() || !is_raised).cloned().unwrap_or(note))
    };
    match (&seat.state, verdict) {
        (State::Retired, _) => Progress::new(Stage::Retiring { pool_released: false }, restoring()),
        (State::Dropped(dropped), _) => rolling_back(dropped),
        (_, Some(Verdict::Drop(dropped))) if !scene.is_frozen() => rolling_back(dropped),
        (_, Some(Verdict::Wait(note) | Verdict::Hold(note))) => surging(note.clone()),
        _ => surging(Reason::DeletingMachine.note(format!("Deleting Machine {}.", seat.target.machine))),
    }
}
