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
use super::attempt::Running;
use super::{Decision, NextStep, Progress, Stage};
use crate::api::reason::Reason;
use crate::plan::write::Step;

pub fn advance(running @ &Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) {
    let is_going = ctx.cluster_is_deleting() || (ctx.pool_is_deleting() && !ctx.is_pool_unwatched());
    if ctx.cluster_is_paused() {
        report(running, decision, Err(ctx.cluster_paused_note()));
    } else if machine.may_be_draining() {
        decision.steps.extend(running.let_go());
    } else if is_going && ctx.snapshot.cluster.is_some() && (ctx.pool.is_some() || ctx.cluster_is_deleting()) {
        let lift = machine.is_held.then(|| Step::LiftHold { machine: machine.clone(), retirement: None });
        report(running, decision, lift.map_or_else(|| running.end(), Ok));
    } else if stored.baseline.is_none() {
        hold::begin(running, decision);
    } else if stored.target.dropped.is_none() || machine.is_deleting() {
        hold::advance(running, decision);
    } else {
        roll_back::advance(running, decision);
    }
}

/// Takes the step, or tells the record what it waits for.
fn report(Running { machine, stored, .. }: &Running, decision: &mut Decision, next: NextStep) {
    let about_to = |step: &Step| Reason::AddingMachine.note(format!("About to {}.", step.describe()));
    let note = next.as_ref().map_or_else(Clone::clone, about_to);
    let progress = match stored.target.dropped.as_ref().filter(|_| !machine.is_deleting()) {
        None => Progress::new(Stage::Surging, note),
        Some(dropped) => {
            let reason = if note.reason.waits_for_a_person() { note.reason } else { dropped.why.reason };
            let note = reason.note(format!("{} {}", dropped.why.message, note.message));
            Progress::new(Stage::RollingBack { pool_released: false }, note)
        }
    };
    decision.progress.insert(machine.name().to_owned(), progress);
    decision.steps.extend(next.ok());
}
