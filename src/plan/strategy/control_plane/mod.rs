//! The `Surge` of a control plane: have KubeadmControlPlane take the flagged Machine, V, for outdated. It then makes a
//! spare, joins it to etcd, and deletes V, all by its own rules. We never delete or detach such a Machine.
//!
//! ```text
//! begin ─▶ hold V ─▶ outdate V ─▶ the gates pass ─▶ lift the hold ─▶ the control plane deletes V
//!                              └─▶ a gate aborts ──▶ undo the outdating ─▶ mark the spare ─▶ unmark V ─▶ end
//! ```
//!
//! Left alone it would delete V once the spare's etcd member is well, even with a Node that is not Ready. The hold is
//! two annotations. For one, our ValidatingAdmissionPolicy denies that delete. The other is a pre-drain hook: without
//! the policy it holds the drain, but V is then being deleted, and cannot be kept.

mod hold;
mod outdate;
mod remediation;
mod roll_back;

pub use self::remediation::end_remediation;
use super::running::Running;
use super::{Decision, NextStep, Progress, Stage};
use crate::api::reason::Reason;
use crate::plan::write::Step;

pub fn advance(running @ &Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) {
    // Not `pool_is_deleting`, which is also true of a control plane that is missing. That one may only be unwatched, or
    // not restored yet.
    let is_going = ctx
        .snapshot
        .cluster
        .as_ref()
        .is_some_and(|cluster| cluster.meta.deleting || ctx.pool.is_some_and(|pool| pool.meta().deleting));
    if ctx.cluster_is_paused() {
        report(running, decision, Err(ctx.cluster_paused_note()));
    } else if machine.may_be_draining() {
        // The attempt stays, as the proof that a remediation of V is our doing.
        let step =
            running.finish_deleted().filter(|step| !matches!(step, Step::EndAttempt { .. }) || ctx.settings.releasing);
        decision.steps.extend(step);
    } else if is_going {
        let next = undo_at_once(running, decision);
        report(running, decision, next);
    } else if stored.baseline.is_none() {
        hold::begin(running, decision);
    } else if stored.target.dropped.is_none() || machine.is_deleting() {
        hold::advance(running, decision);
    } else {
        roll_back::advance(running, decision);
    }
}

/// The control plane is being deleted, so what would block that goes first. It works on until its Cluster's workers are
/// gone, and with the name still changed it would make a spare.
fn undo_at_once(running @ &Running { machine, .. }: &Running, decision: &mut Decision) -> NextStep {
    if machine.is_held {
        Ok(Step::LiftHold { machine: machine.clone(), retirement: None })
    } else if machine.has_our_finalizer() {
        running.end()
    } else {
        roll_back::undo_outdating(running, decision).unwrap_or_else(|| running.end())
    }
}

/// Takes the step, or tells the record what it waits for.
fn report(Running { machine, stored, .. }: &Running, decision: &mut Decision, next: NextStep) {
    let about_to = |step: &Step| Reason::AddingMachine.note(format!("About to {}.", step.describe()));
    let note = next.as_ref().map_or_else(Clone::clone, about_to);
    let progress = match stored.target.dropped.as_ref().filter(|_| !machine.is_deleting()) {
        None => Progress::new(Stage::Surging, note),
        Some(dropped) => Progress::rolling_back(dropped, &note),
    };
    decision.progress.insert(machine.name().to_owned(), progress);
    decision.steps.extend(next.ok());
}
