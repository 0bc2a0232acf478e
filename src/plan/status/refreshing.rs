//! The `Refreshing` condition on Machines and pools.
//!
//! It is true while a refresh is wanted, false while a request stands that nothing will come of,
//! and absent otherwise.

use std::collections::BTreeSet;

use super::is_brief;
use crate::api::condition::Condition;
use crate::api::keys;
use crate::api::ledger::Outcome;
use crate::api::pool_refresh::PoolRefreshSpec;
use crate::api::reason::{Note, Reason};
use crate::plan::input::Context;
use crate::plan::request::{PoolAnnotation, Refresh, Refreshes, holds_pool, not_due, template_refusal};
use crate::plan::strategy::{Decision, Progress, Stage};
use crate::plan::write::Report;
use crate::text::{listed, quoted};
use crate::view::{Kind, Machine, Meta, OurCondition};

/// Whether it is refreshing, and why.
type State = (bool, Note);

pub fn on_flagged_machine(ctx: &Context, refresh: &Refresh, progress: &Progress) -> Option<Report> {
    let machine = refresh.machine.filter(|_| refresh.is_primary())?;
    if is_refreshing(machine.refreshing.as_deref()) && is_brief(ctx, machine.name(), progress) {
        return None;
    }
    let state = match progress.stage {
        Stage::Ended(_) if refresh.ledger.asks.keys().all(|trigger| trigger.is_the_records_own()) => None,
        Stage::Ended(_) => Some((false, progress.note.clone())),
        _ => Some((true, in_short(machine.name(), progress))),
    };
    on_machine(ctx, machine, state)
}

pub fn on_other_machines(ctx: &Context, refreshes: &Refreshes, decision: &Decision) -> Vec<Report> {
    let flagged: BTreeSet<&str> = refreshes
        .all
        .iter()
        .filter(|refresh| refresh.is_primary())
        .filter_map(|refresh| Some(refresh.machine?.name()))
        .collect();
    let others = ctx.machines().filter(|machine| !flagged.contains(machine.name()));
    // With neither a record nor a pool, only the Machine can say what its rollback waits for.
    let rollback = |machine: &Machine| {
        decision.progress.get(machine.name()).filter(|it| ctx.pool.is_none() && it.stage.is_in_flight())
    };
    let change = |machine: &Machine| match refreshes.unrecorded.get(machine.name()) {
        _ if rollback(machine).is_some() => {
            on_machine(ctx, machine, rollback(machine).map(|it| (true, it.note.clone())))
        }
        Some(why) => on_machine(ctx, machine, Some((false, why.clone()?))),
        None => on_machine(ctx, machine, None),
    };
    others.filter_map(|machine| change(machine)).collect()
}

fn on_machine(ctx: &Context, machine: &Machine, state: Option<State>) -> Option<Report> {
    let state = state.or_else(|| Some((false, not_due(ctx, machine)?)));
    change(ctx, Kind::Machine, &machine.meta, machine.refreshing.as_deref(), state)
}

/// `progresses` has those in flight first.
pub fn on_pool(
    ctx: &Context,
    refreshes: &Refreshes,
    decision: &Decision,
    progresses: &[(&Refresh, Progress)],
) -> Option<Report> {
    let pool = ctx.pool?;
    let about = |machine: &str, note: &Note| note.reason.note(format!("Machine {machine}: {}", note.message));
    let open = progresses.iter().find(|(_, progress)| !matches!(progress.stage, Stage::Ended(_)));
    let open = open.map(|(refresh, progress)| (refresh.record.machine(), progress));
    // A claim whose record was deleted is not among them.
    let claimed = decision.progress.iter().find(|(_, progress)| progress.stage.is_in_flight());
    let current = claimed.map(|(machine, progress)| (machine.as_str(), progress)).or(open);
    if is_refreshing(pool.refreshing()) && current.is_some_and(|(machine, progress)| is_brief(ctx, machine, progress)) {
        return None;
    }
    let holder = progresses.iter().find(|(refresh, _)| holds_pool(ctx, &refresh.ledger));

    let mut state = if let Some(stuck) = &decision.stuck {
        Some((true, stuck.clone()))
    } else if let Some((machine, progress)) = current {
        Some((true, about(machine, &in_short(machine, progress))))
    } else if let Some((refresh, progress)) = holder {
        Some((false, about(refresh.record.machine(), &progress.note)))
    } else if pool.template_asks() {
        Some((false, template_refusal(ctx)))
    } else {
        idle_request(ctx, &refreshes.pool_annotation, progresses)
    };

    if let PoolAnnotation::Standing { pool_refresh, .. } = &refreshes.pool_annotation
        && !pool_refresh.unmatched.is_empty()
    {
        let names = listed(pool_refresh.unmatched.iter().map(|name| quoted(name)));
        let means_all = |name: &String| ["all", "true", "yes", "y", "on", "1", "*"].contains(&&*name.to_lowercase());
        let remedy = match pool_refresh.unmatched.iter().any(means_all) {
            true => r#"For the whole pool, write "all" alone."#,
            false => "Correct the annotation.",
        };
        let complaint = format!("No one Machine or Node of this pool is named {names}. {remedy}");
        state = Some(match state {
            Some((true, note)) => (true, note.reason.note(format!("{complaint} {}", note.message))),
            _ => (false, Reason::NameNotFound.note(complaint)),
        });
    }
    change(ctx, pool.kind().into(), pool.meta(), pool.refreshing(), state)
}

/// What there is to say of the pool's annotation while no record is open.
fn idle_request(ctx: &Context, request: &PoolAnnotation, progresses: &[(&Refresh, Progress)]) -> Option<State> {
    match request {
        PoolAnnotation::None => None,
        PoolAnnotation::Unread if ctx.cluster_is_paused() => Some((true, ctx.cluster_paused_note())),
        PoolAnnotation::Unread => {
            Some((true, reading(ctx, Kind::PoolRefresh, &ctx.snapshot.subject.pool_refresh_name())))
        }
        PoolAnnotation::NotDue(why) => Some((false, why.clone())),
        PoolAnnotation::Standing { pool_refresh, .. } => Some(summary(ctx, pool_refresh, progresses)),
    }
}

/// While what the annotation leads to is yet to be stored.
fn reading(ctx: &Context, kind: Kind, name: &str) -> Note {
    ctx.refusal(kind, name).unwrap_or_else(|| Reason::Queued.note("Reading the annotation."))
}

fn summary(ctx: &Context, pool_refresh: &PoolRefreshSpec, progresses: &[(&Refresh, Progress)]) -> State {
    let mut remaining = pool_refresh.machines.iter().filter_map(|name| ctx.machine(name)).peekable();
    let Some(first) = remaining.peek().copied() else {
        let message = "Every Machine that the annotation meant is replaced. A new value asks again.";
        return (false, Reason::Refreshed.note(message));
    };
    let found = progresses.iter().find(|(refresh, _)| refresh.is_primary() && refresh.record.machine() == first.name());
    let reason = match found.map(|(_, progress)| progress) {
        Some(Progress { stage: Stage::Ended(Outcome::Failed), note, .. }) => note.reason,
        None if !first.is_deleting()
            && (first.refreshing.is_none() || ctx.refusal(Kind::MachineRefresh, first.name()).is_some()) =>
        {
            return (true, reading(ctx, Kind::MachineRefresh, first.name()));
        }
        _ => Reason::Cancelled,
    };
    let names = listed(remaining.map(|machine| machine.name()));
    (
        false,
        reason.note(format!("Of the Machines that the annotation meant, these stay: {names}. A new value asks again.")),
    )
}

/// The words of the long waits change often. Only the record follows those.
fn in_short(machine: &str, Progress { note, replacement, stage }: &Progress) -> Note {
    let fact = match (note.reason, replacement) {
        (Reason::WaitingForReplacement, Some(new)) if *stage == Stage::Surging => {
            format!("The new Machine {new} cannot take over yet.")
        }
        (Reason::EvictingPods, _) => "Its pods are being moved.".to_owned(),
        (Reason::Draining, _) => "Waits for Cluster API to delete it.".to_owned(),
        _ => return note.clone(),
    };
    note.reason.note(format!("{fact} To see more: kubectl refresh status {machine}"))
}

fn is_refreshing(ours: Option<&OurCondition>) -> bool {
    ours.is_some_and(|ours| ours.condition.is_true())
}

fn change(
    ctx: &Context,
    kind: Kind,
    on: &Meta,
    refreshing: Option<&OurCondition>,
    state: Option<State>,
) -> Option<Report> {
    let Some((is_true, note)) = state.filter(|_| !ctx.settings.releasing) else {
        return refreshing.map(|refreshing| Report::RemoveCondition { kind, on: on.clone(), index: refreshing.index });
    };
    let previous = refreshing.map(|refreshing| &refreshing.condition);
    let condition = Condition::next(keys::REFRESHING, is_true.into(), &note, previous, ctx.now);
    (previous != Some(&condition)).then(|| Report::SetCondition { kind, on: on.clone(), condition })
}
