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

pub mod hand_back;
mod outdate;
mod remediation;
mod roll_back;
mod verdict;

pub use self::remediation::end_remediation;
use super::method::Method;
use super::running::Running;
use super::{Decision, NextStep, begin, retire};
use crate::api::attempt::Attempt;
use crate::api::claim::Dropped;
use crate::api::reason::{Note, Reason};
use crate::plan::gate::{self, Verdict};
use crate::plan::write::Step;

pub struct ControlPlane;

impl Method for ControlPlane {
    fn add_spare(&self, it @ &Running { ctx, machine, stored, .. }: &Running) -> NextStep {
        if !ctx.can_make_spares() || !matches!(gate::control_plane_obstacle(ctx, machine), Verdict::Pass) {
            return it.end();
        }
        let attempt = Attempt { baseline: Some(begin::baseline(ctx)), ..stored.clone() };
        Ok(match outdate::obstacle(it) {
            Some(why) => it.note_rollback(Dropped { failed: true, why, spare: None }),
            None => Step::Hold { machine: machine.clone(), attempt },
        })
    }

    fn ask_again(&self, it: &Running, decision: &mut Decision) -> Option<Step> {
        outdate::next_step(it, decision)
    }

    fn verdict(
        &self,
        it @ &Running { ctx, machine, .. }: &Running,
        can_undo: bool,
        decision: &mut Decision,
    ) -> Verdict {
        // It has deleted V in the middle of a rollback, so the spare is needed after all.
        let leaving = ctx.leaving_spare(machine.name()).filter(|spare| machine.is_deleting() && !spare.is_deleting());
        decision.steps.extend(leaving.map(|spare| Step::Unmark { machine: spare.clone() }));
        verdict::of(it, can_undo, decision)
    }

    fn let_go(&self, it @ &Running { machine, spare, .. }: &Running, decision: &mut Decision) -> Option<NextStep> {
        let retirement = Some(retire::retirement(spare));
        Some(match machine.is_held || machine.retirement != retirement {
            true => Ok(Step::LiftHold { machine: machine.clone(), retirement }),
            false => Err(awaits_deletion(it, decision)),
        })
    }

    /// Until its control plane has deleted V, a hold that was lifted can return.
    fn hold_back(&self, it: &Running, verdict: &Verdict, decision: &mut Decision) -> Option<NextStep> {
        (!it.machine.is_held).then(|| match verdict {
            Verdict::Unknown(_) => Err(awaits_deletion(it, decision)),
            _ => Ok(Step::Hold { machine: it.machine.clone(), attempt: it.stored.clone() }),
        })
    }

    /// If we may not restore the name, the control plane goes on. All we can do is to hold V until its spare is ready.
    fn can_undo(&self, it: &Running) -> bool {
        let is_refused = outdate::refused(it).is_some() || outdate::infrastructure(it).is_some_and(|it| it.is_err());
        !(is_refused && it.machine.outdated && it.spare.is_some())
    }

    fn undo(&self, it: &Running, decision: &mut Decision) -> NextStep {
        if it.stored.baseline.is_none() { it.end() } else { roll_back::next_step(it, decision) }
    }

    /// Not if the control plane is missing, since it may only be unwatched.
    fn is_abandoned(&self, Running { ctx, .. }: &Running) -> bool {
        let cluster = ctx.snapshot.cluster.as_ref();
        cluster.is_some_and(|cluster| cluster.meta.deleting || ctx.pool.is_some_and(|pool| pool.meta().deleting))
    }

    /// What would block the deletion goes first. The control plane works on until its Cluster's workers are gone, and
    /// with the name still changed it would make a spare.
    fn abandon(&self, it @ &Running { machine, .. }: &Running, decision: &mut Decision) -> NextStep {
        if machine.is_held {
            return Ok(Step::LiftHold { machine: machine.clone(), retirement: None });
        }
        let undo = (!machine.has_our_finalizer()).then(|| roll_back::undo_outdating(it, decision));
        undo.flatten().unwrap_or_else(|| it.end())
    }

    /// The attempt stays, as the proof that a remediation of V is our doing.
    fn settle(&self, it: &Running) -> Option<Step> {
        it.finish_deleted().filter(|step| !matches!(step, Step::EndAttempt { .. }) || it.ctx.settings.releasing)
    }
}

fn awaits_deletion(&Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) -> Note {
    let late_at = ctx.deadline(stored.since, stored.timeout);
    decision.alarms.push(late_at);
    let obstacle = ctx.snapshot.control_plane.as_ref().map_or("", |it| &it.obstacle);
    let reason = if late_at > ctx.now { Reason::DeletingMachine } else { Reason::ControlPlaneBlocked };
    reason.note(format!("Waits for {} to delete Machine {}. {obstacle}", ctx.pool_name(), machine.name()).trim_end())
}
