//! `guardDeletes`: each Machine has a pre-drain hook. When a person deletes one, V, its replacement comes first.
//!
//! ```text
//! V is deleted ─▶ begin ─▶ detach V ─▶ the gates pass, or the time runs out ─▶ remove the hook
//!              └─▶ Cluster API has deleted it, or it serves nothing ─────────▶ remove the hook
//! ```
//!
//! A Machine with a [reboot](super::reboot) has the hook too, since its remediator may have it deleted. Nobody has chosen
//! to give up its data, so that is checked before the drain.
//!
//! Nothing says who has deleted a Machine. A scale-down or a rollout shows in its set, which then has one too many.

use std::sync::Arc;

use super::method::Method;
use super::running::Running;
use super::{Decision, NextStep, begin, owners, retire};
use crate::api::attempt::Attempt;
use crate::api::claim::Target;
use crate::api::condition::Truth;
use crate::api::quantity::show_duration;
use crate::api::reason::Reason;
use crate::api::strategy::{Strategy, StrategyChoice};
use crate::plan::gate::{self, Verdict, Wait};
use crate::plan::input::{Context, is_new_to, oldest_baseline};
use crate::plan::request::Refreshes;
use crate::plan::write::{MachineMark, Report, Step};
use crate::view::Machine;

/// Whether the pool's Machines should have the hook. `None` while the policy is invalid, so the hooks stay as they are.
/// Never under `DeleteFirst`, which says that there is no room for a spare.
fn is_wanted(ctx: &Context) -> Option<bool> {
    match can_replace_first(ctx) && ctx.has_invalid_policy() {
        true => None,
        false => Some(can_replace_first(ctx) && ctx.rules.guard_deletes),
    }
}

fn can_replace_first(ctx: &Context) -> bool {
    let has_room = ctx.rules.strategy != StrategyChoice::DeleteFirst || ctx.has_invalid_policy();
    has_room && ctx.can_make_spares() && !ctx.is_control_plane() && !ctx.pool_is_deleting() && !ctx.settings.releasing
}

/// Whether a remediator may be what has had it deleted, and not its owner or `release`.
fn is_given_up(ctx: &Context, machine: &Machine) -> bool {
    let all_go = ctx.cluster_is_deleting() || (ctx.pool_is_deleting() && !machine.is_in_control_plane());
    machine.reboot.is_some() && !all_go && !ctx.settings.releasing
}

/// The writes that give each Machine the hook, or take it off.
pub fn marks(ctx: &Context) -> Vec<Report> {
    let mark = |machine: &Arc<Machine>| {
        let on = if machine.reboot.is_some() { true } else { is_wanted(ctx)? };
        let is_due = !machine.is_deleting() && machine.has_guard != on && !(on && machine.is_marked());
        is_due.then(|| Report::MarkMachine { machine: machine.clone(), mark: MachineMark::Guard(on) })
    };
    ctx.machines().filter_map(mark).collect()
}

/// For each Machine that has just been deleted: begins an attempt, or lets it pass. These steps go before any other,
/// which could change how many Machines its set has too many.
pub fn admit(ctx: &Context, refreshes: &Refreshes, decision: &mut Decision) {
    let step = |machine: &Arc<Machine>| {
        // Its replacement would be taken for its own, and the attempt that it was made for would be left with none.
        let may_be_spare = ctx.is_spare(machine) || is_new_to(oldest_baseline(ctx.machines()), machine);
        let is_ours = machine.retirement.is_some() || machine.attempt.is_some() || may_be_spare;
        if is_ours || !(has_something_to_protect(ctx, machine) || is_given_up(ctx, machine)) || is_surplus(ctx, machine)
        {
            return Step::LiftGuard { machine: machine.clone(), retirement: None, keep: false };
        }
        let record = refreshes.primary_for(machine.name()).map_or(machine.name(), |it| &it.record.meta.name);
        let attempt = begin::new(ctx, begin::first_target(machine, record), Strategy::Detach);
        // Not `Begin`: the Machine is deleted already, so no budget has a say.
        Step::AmendAttempt { machine: machine.clone(), attempt }
    };
    let deleted = ctx.machines().filter(|it| it.is_deleting() && it.has_guard && !it.is_guarded());
    let steps = Vec::from_iter(deleted.map(step));
    // A step that has just failed would otherwise be overtaken.
    if steps.iter().any(|it| matches!(it, Step::AmendAttempt { .. }) && ctx.keeps_failing(&it.id()).is_none()) {
        decision.steps.clear();
    }
    decision.steps.splice(..0, steps);
}

/// A Machine that a health check has failed is one that Cluster API remediates, unless that check has asked us.
fn has_something_to_protect(ctx: &Context, machine: &Machine) -> bool {
    if machine.reboot.is_some() {
        return can_replace_first(ctx) && !ctx.serves_nothing(machine, false);
    }
    let may_serve = machine.node_ready.is_true() && machine.health_check != Truth::False;
    let has_just_arrived =
        ctx.may_find_its_node(machine) && !ctx.is_over(machine.meta.created, ctx.provision_timeout());
    is_wanted(ctx) != Some(false) && (may_serve || has_just_arrived)
}

/// A set that has too many Machines counts those that are being deleted as the ones to go, the earliest first.
fn is_surplus(ctx: &Context, machine: &Arc<Machine>) -> bool {
    let Some(set) = ctx.set_of(machine) else { return machine.reboot.is_none() };
    let all = Vec::from_iter(ctx.machines_of(&set.meta.name));
    let turn = |it: &Machine| (it.has_guard, it.deleting_since, it.meta.name.clone());
    let ahead = all.iter().filter(|it| it.is_deleting() && turn(it) < turn(machine)).count();
    // In a pool that we have paused, it is we who scale. One under `OnDelete` lowers an old set to take our raise back.
    let is_booting = |it: &Arc<Machine>| it.node.is_none() && !it.is_deleting();
    let may_be_ours = ctx.claim.is_some() || (ctx.is_on_delete() && ctx.machines().any(is_booting));
    set.meta.deleting || (!may_be_ours && ahead < all.len().saturating_sub(set.replicas as usize))
}

pub struct Guard;

impl Method for Guard {
    fn verdict(
        &self,
        it @ &Running { ctx, machine, stored, .. }: &Running,
        _: bool,
        decision: &mut Decision,
    ) -> Verdict {
        // It may have had its attempt before it was deleted.
        let since = stored.since.max(machine.deleting_since.unwrap_or(stored.since));
        let (name, deadline) = (machine.name(), ctx.deadline_while_running(since, stored.timeout));
        let is_late = deadline.is_some_and(|time| time <= ctx.now);
        let arrived_by = machine.node.is_none().then(|| ctx.deadline(machine.meta.created, ctx.provision_timeout()));
        decision.alarms.extend([deadline, ctx.dead_at(machine), arrived_by].into_iter().flatten());
        let has_no_room = stored.strategy == Strategy::DeleteFirst
            && it.refresh.is_none_or(|it| it.wanted_strategy(ctx) == StrategyChoice::DeleteFirst);
        let mut verdict = match &it.candidate {
            _ if is_late || has_no_room || !has_something_to_protect(ctx, machine) => Verdict::Pass,
            _ if !machine.is_detached() => {
                decision.steps.extend(detach(it));
                let freeing = || Reason::DetachingMachine.note(format!("Freeing the place of Machine {name}."));
                Verdict::wait(gate::contact_lost(ctx).unwrap_or_else(freeing))
            }
            Some(candidate) => gate::before_a_guarded_drain(candidate),
            // The API server refuses the record, and the gates need one.
            None if it.spare.map_or(ctx.pool_is_whole(), |spare| spare.is_serving()) => Verdict::Pass,
            None => Verdict::wait(Reason::WaitingForReplacement.note("The new Machine is not Available.")),
        };
        if let Verdict::Wait(Wait { why, .. }) = &mut verdict {
            let (limit, by) =
                (show_duration(stored.timeout), machine.reboot.as_ref().map_or("guardDeletes", |_| "tryFirst"));
            why.message
                .insert_str(0, &format!("Machine {name} is deleted, and {by} holds its drain for up to {limit}. "));
        }
        match verdict {
            Verdict::Pass if is_given_up(ctx, machine) => gate::before_a_spare_goes(ctx, machine),
            verdict => verdict,
        }
    }

    fn let_go(&self, it: &Running, _: &mut Decision) -> Option<NextStep> {
        let retirement = Some(retire::retirement(it.spare.filter(|spare| spare.is_well())));
        let can_keep = it.ctx.can_make_spares() && !it.ctx.is_control_plane();
        let keep = can_keep && it.refresh.is_some_and(|refresh| refresh.spec().keeps());
        Some(Ok(Step::LiftGuard { machine: it.machine.clone(), retirement, keep }))
    }

    /// The gates pass at once in a pool that is being deleted.
    fn is_abandoned(&self, _: &Running) -> bool {
        false
    }
}

/// A `Surge` gives way first.
fn detach(&Running { ctx, machine, stored, .. }: &Running) -> Option<Step> {
    let target = Target { dropped: None, ..stored.target.clone() };
    let (strategy, baseline) = (Strategy::Detach, Some(begin::baseline(ctx)));
    let attempt = Attempt { strategy, baseline, reattached_at: None, target, ..stored.clone() };
    let attempt = Some(attempt).filter(begin::fits);
    owners::detach(ctx, machine, attempt, None).filter(|_| ctx.pool_without_claim().is_some())
}
