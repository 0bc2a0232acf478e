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

use super::method::Method;
use super::running::Running;
use super::{Decision, NextStep, begin, owners, retire};
use crate::api::attempt::Attempt;
use crate::api::claim::Dropped;
use crate::api::pool::PoolKind;
use crate::api::reason::{Note, Reason};
use crate::plan::gate::Verdict;
use crate::plan::write::{Step, StepKind};
use crate::view::Owner;

pub struct Detach;

impl Method for Detach {
    /// The same patch stores what the pool has at that moment.
    fn add_spare(&self, it @ &Running { ctx, machine, stored, .. }: &Running) -> NextStep {
        // A set that is about to be scaled down would make a spare, and delete it at once.
        if ctx.pool.zip(ctx.newest_set()).is_some_and(|(pool, set)| pool.replicas() < set.replicas) {
            roll_back::await_scaling(ctx)?;
        }
        // The Machine that is first to go would lose that mark, and a set whose cache lags would then choose for itself.
        let first_to_go = ctx.machines_of(&stored.target.set).find(|it| it.is_surplus && !it.is_deleting());
        if let Some(other) = first_to_go.filter(|it| it.name() != machine.name() && ctx.is_set_overfull(it)) {
            return Err(retire::awaits(other));
        }
        let is_as_begun = machine.set() == Some(&stored.target.set) && ctx.pool_without_claim().is_some();
        let attempt = Some(Attempt { baseline: Some(begin::baseline(ctx)), ..stored.clone() });
        let Some(detach) = owners::detach(ctx, machine, attempt, None).filter(|_| is_as_begun) else { return it.end() };
        Ok(it.failure_of(StepKind::Detach).map_or(detach, |failure| it.note_rollback(failure)))
    }

    fn verdict(&self, it: &Running, can_undo: bool, decision: &mut Decision) -> Verdict {
        let mut verdict = it.ask_gates(can_undo);
        match (&mut verdict, &it.stored.target.dropped) {
            // Of several spares, the rollback removes the one that has failed.
            (Verdict::Abort(Dropped { failed: true, spare: spare @ None, .. }), _) => {
                *spare = it.spare.map(|spare| spare.name().to_owned());
            }
            (Verdict::Wait(wait), Some(dropped)) if wait.work.is_none() => {
                wait.why = without_a_place(it, dropped, &wait.why)
            }
            _ => {}
        }
        // That wait can last, and its message should not change while a controller that has restarted reads the Nodes.
        let is_unread = it.candidate.is_some_and(|it| it.spare.is_some() && it.view.is_none());
        decision.awaits_answer |= !can_undo && is_unread && it.ctx.workload().is_some();
        verdict
    }

    fn undo(&self, it: &Running, decision: &mut Decision) -> NextStep {
        roll_back::next_step(it, decision)
    }

    fn overdue(&self, it @ &Running { ctx, machine, .. }: &Running) -> Option<Step> {
        // The Cluster owns a Machine of a stand-alone set while it is detached, so the set's deletion has missed it.
        let has_outlived_its_set = ctx.snapshot.subject.pool_kind() == Some(PoolKind::MachineSet)
            && ctx.pool.is_none()
            && !ctx.cluster_is_deleting()
            && matches!(machine.owner, Owner::Detached { is_owned: true, .. });
        match it.was_deleted_before_a_move() || has_outlived_its_set {
            true => Some(Step::Delete { machine: machine.clone() }),
            false => roll_back::hand_to_rollout(it),
        }
    }

    /// We undo our changes, so that the Machine is deleted along with its set.
    fn abandon(&self, it @ &Running { ctx, machine, stored, .. }: &Running, _: &mut Decision) -> NextStep {
        match ctx.snapshot.sets.get(&stored.target.set) {
            _ if machine.is_marked() => Ok(Step::Unmark { machine: machine.clone() }),
            Some(set) if machine.is_detached() => Ok(roll_back::reattach(it, set, stored.clone(), false)),
            None if machine.is_detached() && ctx.pool.is_some() && !ctx.settings.releasing => Err(Reason::PoolDeleting
                .note(format!("{} is being deleted, and Machine {} goes with it.", ctx.pool_name(), machine.name()))),
            _ => Ok(Step::EndAttempt { machine: machine.clone() }),
        }
    }
}

/// Explains a wait of a Machine that cannot go back.
fn without_a_place(it @ &Running { ctx, machine, stored, .. }: &Running, dropped: &Dropped, why: &Note) -> Note {
    if why.reason == Reason::Cancelled {
        return roll_back::stays_outside(it);
    }
    let stop = Some(why.reason).filter(|reason| reason.waits_for_a_person());
    // A Machine whose Node is lost would go with no spare, unless a brake forbids that. So the brake is the reason to show.
    let brake = machine.node_loss.and_then(|_| ctx.brake_on_giving_up(machine));
    stop.or(brake).unwrap_or(Reason::CannotGoBack).note(format!(
        "The attempt has ended ({}), but MachineSet {} has no place for Machine {} any more. It keeps running until the \
         pool can do without it, and is then deleted. {} If the new Machine will not do, delete it, and Cluster API \
         makes another.",
        dropped.why.reason,
        stored.target.set,
        machine.name(),
        why.message
    ))
}
