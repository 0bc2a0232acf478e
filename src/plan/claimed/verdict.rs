//! The last check: whether a flagged Machine goes now, waits, or stays.

use super::roster::{Roster, Seat, State};
use crate::api::claim::Dropped;
use crate::api::marks::SetBy;
use crate::api::quantity::show_duration;
use crate::api::reason::{Note, Reason};
use crate::plan::Drain;
use crate::plan::cases::{Docket, unreadable};
use crate::plan::queue::{brakes, quiet};
use crate::plan::scene::Scene;
use crate::plan::workload::clearance::{self, Clearance};
use crate::view::{Kind, Machine};

pub enum Verdict {
    /// This spare is ready to take its place.
    Retire { spare: String, drain: Drain },
    /// The spare is not ready, and its time is running.
    Wait(Note),
    /// A brake holds, or pods are being moved, and no time runs.
    Hold(Note),
    /// The Machine stays.
    Drop(Dropped),
}

/// Empty for a Machine whose fate is settled.
pub fn on(scene: &Scene, roster: &Roster, docket: &Docket, seat: &Seat) -> Option<Verdict> {
    let State::Waiting(machine) = seat.state else { return None };
    let give_way = |why| Some(Verdict::Drop(Dropped { failed: false, why, spare: None }));
    let fail = |why| Some(Verdict::Drop(Dropped { failed: true, why, spare: None }));

    let Some(case) = docket.case(&seat.target.record).filter(|case| case.record.machine() == machine.name()) else {
        let (record, name) = (&seat.target.record, machine.name());
        let deleted = || Reason::Cancelled.note(format!("MachineRefresh {record} was deleted. Machine {name} stays."));
        return give_way(scene.seen.records.get(record).and_then(|it| unreadable(it)).unwrap_or_else(deleted));
    };
    if let Some(why) = case.withdrawal(scene) {
        return give_way(why);
    }
    if roster.pool.pause == SetBy::Nobody {
        return fail(
            Reason::PauseLifted.note(format!("Someone lifted our pause on MachineDeployment {}.", scene.pool())),
        );
    }
    if let Some(why) = owners_move(scene, roster, machine) {
        return give_way(why);
    }
    if let Some(why) = brakes::holding(scene, &case.ledger, machine) {
        return Some(Verdict::Hold(why));
    }
    if let Some(set) =
        roster.growing_set.filter(|set| set.creation_blocked && set.surge.is_some() && seat.spare.is_none())
    {
        let why = Reason::CreationBlocked.note(format!(
            "MachineSet {} makes no Machine for now, and no attempt is used. {}",
            set.meta.name, set.scaling_up_detail
        ));
        // The pool is not kept paused for all that time: what blocks the set may be waiting for a rollout.
        let is_long = seat.target.clock.stopped_at.is_some_and(|since| scene.is_over(roster.claim.timeout, since));
        return if is_long { give_way(why) } else { Some(Verdict::Hold(why)) };
    }
    let timeout = show_duration(roster.claim.timeout);
    let (reason, lack) = match seat.spare.map(|spare| (spare, clearance::of(scene, machine, spare))) {
        Some((_, Clearance::Go(_))) if case.is_in_doubt(&docket.pool_request) => {
            let why = format!("The annotation on MachineDeployment {} has changed, and is read first.", scene.pool());
            return match scene.is_refused(Kind::Receipt, scene.pool()) && is_out_of_time(scene, roster, seat) {
                true => give_way(Reason::PoolChanged.note(why)),
                false => Some(Verdict::Wait(Reason::Queued.note(why))),
            };
        }
        Some((spare, Clearance::Go(drain))) => return Some(Verdict::Retire { spare: spare.name().to_owned(), drain }),
        Some((spare, Clearance::Misplaced(why))) => {
            return Some(Verdict::Drop(Dropped { failed: true, why, spare: Some(spare.name().to_owned()) }));
        }
        Some((_, Clearance::Busy(note))) => return Some(Verdict::Hold(note)),
        Some((_, Clearance::Blocked { why, counts })) if is_out_of_time(scene, roster, seat) => {
            return Some(Verdict::Drop(Dropped { failed: counts, why, spare: None }));
        }
        Some((_, Clearance::Blocked { why, .. })) => return Some(Verdict::Wait(why)),
        Some((_, Clearance::SpareUnready(Some(note)))) => (note.reason, note.message),
        Some((_, Clearance::SpareUnready(None))) | None => what_lacks(roster, seat),
    };
    if is_out_of_time(scene, roster, seat) {
        return fail(Reason::ProvisionTimeout.note(format!("The time of {timeout} ran out. {lack}")));
    }
    Some(Verdict::Wait(reason.note(format!(
        "{lack} Attempt {} of {} may take {timeout}. To stop: kubectl refresh cancel {}",
        seat.target.attempt,
        scene.attempts().max(seat.target.attempt),
        seat.target.record
    ))))
}

/// What someone else has done that our pause must not hold up.
fn owners_move(scene: &Scene, roster: &Roster, machine: &Machine) -> Option<Note> {
    let Roster { pool, claim, .. } = roster;
    let changed =
        |what: String| Some(Reason::PoolChanged.note(format!("{what}. The refresh starts again afterwards.")));
    let name = scene.pool();

    if let Some(paused) = quiet::foreign_pause(scene, pool) {
        return Some(paused);
    }
    if machine.paused {
        return Some(quiet::paused("Machine", machine.name()));
    }
    if pool.replicas != claim.replicas {
        return changed(format!("MachineDeployment {name} was scaled from {} to {}", claim.replicas, pool.replicas));
    }
    if pool.spec != claim.spec {
        return changed(format!("The spec of MachineDeployment {name} has changed"));
    }
    if pool.rollout_after.is_some_and(|time| time > claim.since && scene.has_come(time)) {
        return changed(format!("The time in spec.rollout.after of MachineDeployment {name} has come"));
    }
    if roster.growing_set.is_some_and(|set| set.surge.is_some() && set.replicas != roster.raised_count()) {
        return changed(format!("Someone else has scaled MachineSet {}", claim.set));
    }
    // Its set makes no replacement until it is gone. The spare is that replacement, and is there sooner.
    let sibling =
        scene.machines().find(|m| !m.is_alive() && !pool.has_spare(m.name()) && claim.target(m.name()).is_none())?;
    changed(format!("Someone else is deleting Machine {}", sibling.name()))
}

fn what_lacks(roster: &Roster, seat: &Seat) -> (Reason, String) {
    let Some(spare) = seat.spare else {
        let detail = roster.growing_set.map_or("", |set| &set.scaling_up_detail);
        let lack = format!("MachineSet {} has not made the new Machine. {detail}", roster.claim.set);
        return (Reason::AddingMachine, lack.trim_end().to_owned());
    };
    let lack = match &spare.node {
        _ if spare.delete_mark != SetBy::Nobody => "is marked for deletion".to_owned(),
        None => "has no Node".to_owned(),
        Some(node) if !spare.node_ready.is_true() => format!("has Node {node}, which is not Ready"),
        Some(_) => "is not Available".to_owned(),
    };
    (Reason::WaitingForReplacement, format!("The new Machine {} {lack}.", spare.name()))
}

/// The time starts afresh when the Cluster is resumed or contact returns, so neither counts.
fn is_out_of_time(scene: &Scene, roster: &Roster, seat: &Seat) -> bool {
    let stopped_for = seat.target.clock.running(scene.now).stopped_for;
    let start = roster.growing_set.and_then(|set| set.surge).map(|time| time.checked_add(stopped_for).unwrap_or(time));
    let running_since = scene.seen.cluster.as_ref().and_then(|cluster| cluster.running_since());
    start.zip(running_since).is_some_and(|(start, running)| scene.is_over(roster.claim.timeout, start.max(running)))
}
