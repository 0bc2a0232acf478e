//! A health check that uses our template asks nobody else. So where we can get no spare for its Machine, we ask the
//! Machine's owner in the way that the check would have: `HealthCheckSucceeded` and `OwnerRemediated` are both `False`.
//!
//! The owner then deletes the Machine and makes another, unless that would cost etcd its quorum. Our `handed-back`
//! annotation goes on first and comes off last, so that we never remove the conditions of another health check.

use std::sync::Arc;

use jiff::SignedDuration;

use crate::api::condition::Truth;
use crate::api::keys::{self, capi};
use crate::api::reason::{Note, Reason};
use crate::api::strategy::StrategyChoice;
use crate::plan::gate::{self, Asked, Candidate, Verdict};
use crate::plan::input::Context;
use crate::plan::request::{Refresh, Refreshes, due_reboot, health_check_asks};
use crate::plan::strategy::{Decision, Progress, Stage};
use crate::plan::workload::{NodeToDrain, how_to_skip_checks, watch_list};
use crate::plan::write::Step;
use crate::view::{Kind, Machine, OwnerRemediation};

/// How long a repair waits for a control plane that is busy with something of its own.
const PATIENCE: SignedDuration = SignedDuration::from_secs(30);

pub fn advance(ctx: &Context, refreshes: &Refreshes, decision: &mut Decision) {
    for machine in ctx.machines().filter(|it| it.is_handed_back || it.is_in_control_plane()) {
        let Some(state) = machine.owner_remediation.as_deref() else { continue };
        if ctx.cluster_is_paused() && ctx.pool.is_none() && !machine.is_deleting() {
            tell(decision, machine, ctx.cluster_paused_note());
        }
        if ctx.cluster_is_paused() || (machine.is_deleting() && !ctx.settings.releasing) {
            continue;
        }
        match cause(ctx, refreshes, machine, decision) {
            Some(cause) => {
                decision.steps.extend(hand_back(ctx, machine));
                let note = note(ctx, machine, state, &cause, decision);
                tell(decision, machine, note);
            }
            None if machine.is_handed_back => {
                decision.steps.push(take_back(machine, state));
                decision.out_of_queue.insert(machine.name().to_owned());
            }
            None => {}
        }
    }
}

/// Why the Machine is to be left to its owner now.
fn cause(ctx: &Context, refreshes: &Refreshes, machine: &Arc<Machine>, decision: &mut Decision) -> Option<String> {
    let (name, refresh) = (machine.name(), refreshes.primary_for(machine.name()));
    // A hand-back goes ahead with no record, since the API server may refuse to store one. But a record that a person
    // has deleted counts as cancelled.
    let is_dismissed = machine.dismissed.is_some() || ctx.snapshot.deleted_records.contains_key(name);
    let is_cancelled = refresh.map_or(is_dismissed, |refresh| refresh.record.is_cancelled());
    let is_paused = ctx.rules.paused;
    let needs_remediation = || {
        let is_asked_for = |it: &Arc<Machine>| health_check_asks(ctx, it) && !(is_cancelled && it.name() == name);
        (ctx.is_down(machine) && !is_cancelled) || (is_blocked(decision, machine) && ctx.machines().any(is_asked_for))
    };
    if is_paused && machine.attempt.is_some() && !machine.is_held && needs_remediation() {
        // Its attempt cannot end without a remediation, and is in no queue that would say why there is none.
        tell(decision, machine, gate::policy_paused(ctx));
    }
    let is_to_be_kept = refresh.is_some_and(|it| it.spec().keeps());
    if is_cancelled || is_paused || is_to_be_kept || ctx.settings.releasing || !machine.is_in_control_plane() {
        return None;
    }
    if ctx.may_be_booting(machine) || refresh.is_some_and(|it| due_reboot(ctx, it, machine).is_some()) {
        return None;
    }
    // Its record is about to be made, and then tells whether a reboot comes first. A spare gets none.
    let may_reboot = ctx.snapshot.remediations.get(name).is_some_and(|request| request.try_first.is_some());
    if may_reboot && refresh.is_none() && !ctx.is_spare(machine) && ctx.refusal(Kind::MachineRefresh, name).is_none() {
        return None;
    }
    // Its deletion would be denied, and its control plane would try nothing else, not even to delete the spare.
    if machine.is_held {
        return None;
    }
    if let Some(why) = gate::paused_machine(ctx, machine).why() {
        // With no pool there is no queue to say so.
        ctx.pool.is_none().then(|| tell(decision, machine, why.clone()));
        return None;
    }
    let candidate = refresh.filter(|it| it.ledger.is_open()).map(|it| Candidate::of(ctx, refreshes, it, machine));
    match candidate {
        _ if health_check_asks(ctx, machine) => no_spare_for_repair(ctx, refreshes, machine, refresh, decision)
            .filter(|_| machine.is_handed_back || loses_no_data(ctx, machine, decision)),
        Some(candidate) if ctx.pool.is_some() => given_up(&candidate, decision),
        _ => None,
    }
}

/// For a Machine that a health check asks for. `None` while a spare can be had.
fn no_spare_for_repair(
    ctx: &Context,
    refreshes: &Refreshes,
    machine: &Machine,
    refresh: Option<&Refresh>,
    decision: &mut Decision,
) -> Option<String> {
    let (pool, failures) = (ctx.pool_name(), refresh.map_or(0, |refresh| refresh.ledger.failures));
    if ctx.is_pool_unwatched() {
        // A rollback is about to have that spare deleted. Its remediation would leave a `remediation-in-progress` that
        // we have no right to remove. The attempt and its rollback each have the timeout.
        let flagged = ctx.spares.made_for(machine.name()).and_then(|it| ctx.machine(it));
        let attempt = flagged.filter(|it| it.is_held && !it.is_deleting()).and_then(|it| it.readable_attempt());
        let late_at = attempt.map(|it| ctx.deadline(it.since, it.timeout.saturating_mul(2)));
        decision.alarms.extend(late_at);
        let is_left_to_the_rollback = late_at.is_some_and(|time| time > ctx.now);
        return (!is_left_to_the_rollback).then(|| "The controller runs without --control-planes.".to_owned());
    }
    if !ctx.can_make_spares() {
        return Some(format!("We cannot have {pool} make a spare."));
    }
    decision.alarms.extend([ctx.down_at(machine), ctx.dead_at(machine)].into_iter().flatten());
    if ctx.is_down(machine) || ctx.serves_nothing(machine, failures > 0) {
        return Some(format!("{pool} makes no spare for a Machine that is down."));
    }
    // A rollback has no deadline, but lifts its hold once the deletion of its spare is overdue.
    let mut let_go = ctx.machines().filter(|flagged| !flagged.is_held);
    if let Some(spare) = let_go.find_map(|flagged| ctx.leaving_spare(flagged.name()).filter(|it| !it.is_deleting())) {
        return Some(format!("{pool} has not deleted the spare {}.", spare.name()));
    }
    if is_blocked(decision, machine) && machine.is_marked_as_flagged() {
        return Some(format!("{pool} has not deleted it for its spare."));
    }
    // An attempt has its own deadline.
    if ctx.machines().any(|it| it.attempt.is_some() && !it.may_be_draining()) {
        return None;
    }
    if failures >= ctx.attempts() || refreshes.holder.is_some() {
        return Some(format!("The spares of {pool} keep failing."));
    }
    let obstacle = gate::control_plane_obstacle(ctx, machine);
    let patience = ctx.deadline(refresh.map_or(machine.meta.created, |it| it.ledger.requested), PATIENCE);
    decision.alarms.push(patience);
    (obstacle.why().is_some() && patience <= ctx.now).then(|| format!("{pool} can make no spare now."))
}

/// Whether its attempt has waited too long for the control plane.
fn is_blocked(decision: &Decision, machine: &Machine) -> bool {
    decision.progress.get(machine.name()).is_some_and(|it| it.note.reason == Reason::ControlPlaneBlocked)
}

/// A workload cluster that cannot be read holds nothing up here: it may need this very repair.
fn loses_no_data(ctx: &Context, machine: &Machine, decision: &mut Decision) -> bool {
    if machine.node.is_none() || machine.skips_checks {
        return true;
    }
    // Also while that fails: a watch that ends is forgotten to have failed, and would be tried again at once.
    decision.reads.queued.insert(machine.name().to_owned());
    if ctx.workload().is_none() {
        return true;
    }
    let Some(view) = watch_list::of_drain(ctx, machine) else {
        decision.awaits_answer = true;
        return false;
    };
    let at_risk = NodeToDrain::of(ctx, view, machine).and_then(|node| gate::data_at_risk(&node).into_iter().next());
    let with_remedy = |why: Note| why.reason.note(format!("{} {}", why.message, how_to_skip_checks(machine)));
    at_risk.map(|why| tell(decision, machine, with_remedy(why))).is_none()
}

/// With no health check to ask, a Machine goes with no spare only if it serves nothing or the user has chosen that.
fn given_up(
    candidate @ &Candidate { ctx, refresh, machine, .. }: &Candidate,
    decision: &mut Decision,
) -> Option<String> {
    let is_chosen = refresh.wanted_strategy(ctx) == StrategyChoice::DeleteFirst;
    let is_lost = machine.node_loss.is_some() && ctx.serves_nothing(machine, true);
    if !machine.is_failed_member() || !(is_chosen || is_lost) || refresh.withdrawal(ctx).is_some() {
        return None;
    }
    // It skips the queue, so the queue's checks of its Node, as for local data, are made here.
    if candidate.needs_workload_checks() && !machine.is_handed_back {
        decision.reads.queued.insert(machine.name().to_owned());
        let verdict = match gate::before_a_vm(Asked::Next, candidate) {
            Verdict::Pass => gate::before_a_vm(Asked::Node, candidate),
            verdict => verdict,
        };
        decision.awaits_answer |= candidate.view.is_none() && verdict.why().is_none();
        verdict.why().inspect(|why| tell(decision, machine, (*why).clone()));
        if verdict.why().is_some() || candidate.view.is_none() {
            return None;
        }
    }
    Some(format!("{} makes no spare for a Machine that is down.", ctx.pool_name()))
}

fn hand_back(ctx: &Context, machine: &Arc<Machine>) -> Option<Step> {
    let is_found_well = machine.health_check == Truth::True && !ctx.snapshot.remediations.contains_key(machine.name());
    let ours = is_found_well.then(|| keys::SKIPPED_WHILE_HANDED_BACK.to_owned());
    let (machine, skip_remediation) = (machine.clone(), machine.skip_remediation.clone().or(ours));
    let is_noted = machine.is_handed_back && machine.skip_remediation == skip_remediation;
    match machine.is_left_to_its_owner() {
        // We have asked already, or another health check has.
        true => None,
        false if is_noted => Some(Step::HandBack { machine, at: ctx.now }),
        false => Some(Step::NoteHandBack { machine, is_handed_back: true, skip_remediation }),
    }
}

fn take_back(machine: &Arc<Machine>, state: &OwnerRemediation) -> Step {
    let machine = machine.clone();
    match (state.is_requested || state.check_is_ours) && !machine.is_deleting() {
        true => Step::TakeBack { machine },
        false => {
            let skip_remediation = machine.skip_remediation.clone().filter(|it| it != keys::SKIPPED_WHILE_HANDED_BACK);
            Step::NoteHandBack { machine, is_handed_back: false, skip_remediation }
        }
    }
}

fn note(ctx: &Context, machine: &Machine, state: &OwnerRemediation, cause: &str, decision: &mut Decision) -> Note {
    let (name, pool, answer) = (machine.name(), ctx.pool_name(), &state.answer);
    if state.is_refused {
        return Reason::ControlPlaneBlocked.note(format!(
            "{cause} Nor does {pool} remediate Machine {name}: {answer} Mend the Machine, or those that etcd needs."
        ));
    }
    if state.is_requested {
        let late_at = ctx.remediation_late_at(state);
        decision.alarms.push(late_at);
        if late_at <= ctx.now {
            return Reason::ControlPlaneBlocked.note(
                format!(
                    "{cause} Nor has {pool} remediated Machine {name}. It does not while it is paused, deletes another \
                 Machine, or has the annotation {}. If it has that and lacks no Machine, remove it. {answer}",
                    capi::REMEDIATING
                )
                .trim_end(),
            );
        }
    }
    let message = format!("{cause} So Machine {name} is left to {pool}, which deletes it and makes another. {answer}");
    Reason::HandedBack.note(message.trim_end())
}

/// An attempt that is in flight keeps its stage.
fn tell(decision: &mut Decision, machine: &Machine, note: Note) {
    let name = machine.name().to_owned();
    let progress = decision.progress.entry(name.clone()).or_insert_with(|| Progress::new(Stage::Pending, note.clone()));
    progress.note = note;
    decision.out_of_queue.insert(name);
}
