//! The queue of a pool: what each waiting refresh waits for, and which of them start.

mod blocked;
mod demand;
mod line;

use std::cmp::Reverse;

use self::demand::Class;
pub use self::demand::Demand;
use self::line::Line;
use crate::api::reason::{Note, Reason};
use crate::api::strategy::Strategy;
use crate::plan::gate::{self, Asked, Candidate, Verdict};
use crate::plan::input::Context;
use crate::plan::request::Refreshes;
use crate::plan::strategy::{self, Decision, Progress, Stage};

/// The open records that nothing is being done for, in the order in which they go.
pub fn waiting<'a>(ctx: &'a Context<'a>, refreshes: &'a Refreshes<'a>) -> Vec<Candidate<'a>> {
    let mut waiting: Vec<Candidate> = (refreshes.all.iter())
        .filter(|refresh| refresh.ledger.is_open() && refresh.is_primary())
        .filter_map(|refresh| Candidate::new(ctx, refreshes, refresh))
        .filter(|Candidate { machine, .. }| {
            !machine.is_deleting() && !machine.is_marked() && ctx.target(machine.name()).is_none()
        })
        .collect();
    waiting.sort_by_cached_key(|candidate @ &Candidate { refresh, machine, .. }| {
        let since = if refresh.ledger.is_routine() { machine.meta.created } else { refresh.ledger.requested };
        // One that has begun uses up its attempts first, so a bad image costs no more than those.
        (Class::of(candidate), Reverse(refresh.ledger.failures), since, machine.name())
    });
    waiting
}

/// Tells each waiting refresh why it waits, and starts those that need not. Returns what the pool asks of the budgets.
pub fn advance(ctx: &Context, refreshes: &Refreshes, decision: &mut Decision) -> Option<Demand> {
    let mut waiting = waiting(ctx, refreshes);
    waiting.retain(|candidate| !decision.out_of_queue.contains(candidate.machine.name()));
    let Line { at_once, next, .. } = Line::of(ctx, waiting, decision);
    for candidate in at_once {
        // One by one, so that a Node that cannot be read holds up no other.
        start(&check_nodes(&[candidate], decision), decision).ok();
    }
    if next.is_empty() {
        return None;
    }
    let demand = Demand::of(ctx, &next);
    let grant = ctx.snapshot.grant.unwrap_or_default();
    let (granted, held_back) = next.split_at(grant.machines.min(next.len()));
    wait(decision, held_back, &demand.why_held_back(ctx, grant));
    match start(&check_nodes(granted, decision), decision) {
        Ok(()) => Some(demand),
        Err(why) => {
            wait(decision, &next, &why);
            None
        }
    }
}

/// Starts the first. Any that it does not take along are started by the decisions that follow.
fn start(admitted: &[Candidate], decision: &mut Decision) -> Result<(), Note> {
    let Some(first @ &Candidate { ctx, .. }) = admitted.first() else { return Ok(()) };
    wait(decision, admitted, &queued(ctx));
    let Some((pool, strategy)) = ctx.pool.zip(first.strategy) else {
        decision.steps.extend(strategy::begin_reboot(first));
        return Ok(());
    };
    if strategy != Strategy::DeleteFirst && gate::versions_to_read(ctx).is_some() {
        decision.reads.versions = true;
        return Ok(());
    }
    let alike = Vec::from_iter(admitted.iter().copied().filter(|it| it.strategy == first.strategy));
    if strategy == Strategy::Surge && !ctx.is_control_plane() {
        if !decision.steps.is_empty() {
            return Err(queued(ctx));
        }
        wait(decision, &alike, &Reason::PausingPool.note(format!("Pausing {}.", ctx.pool_name())));
    }
    decision.steps.push(strategy::start(pool, first, strategy, &alike)?);
    Ok(())
}

/// Those with nothing in the way on their Nodes, once all of the Nodes have been read. That is left until now because
/// it takes a connection to the workload cluster.
fn check_nodes<'a>(granted: &[Candidate<'a>], decision: &mut Decision) -> Vec<Candidate<'a>> {
    let (mut clear, mut is_known) = (Vec::new(), true);
    for candidate in granted {
        if candidate.awaits_reboot {
            clear.push(*candidate);
            continue;
        }
        if candidate.needs_workload_checks() {
            decision.reads.queued.insert(candidate.machine.name().to_owned());
            is_known &= candidate.view.is_some();
        }
        match ask(Asked::Node, candidate, decision) {
            Some(why) => {
                // Also a Node that Cluster API says is gone: only its watch can lift the objection.
                decision.reads.queued.insert(candidate.machine.name().to_owned());
                wait(decision, &[*candidate], &why);
            }
            None => clear.push(*candidate),
        }
    }
    decision.awaits_answer |= !is_known;
    if is_known { clear } else { Vec::new() }
}

fn ask(asked: Asked, candidate: &Candidate, decision: &mut Decision) -> Option<Note> {
    objection(&gate::before_a_vm(asked, candidate), candidate.ctx, decision)
}

fn objection(verdict: &Verdict, ctx: &Context, decision: &mut Decision) -> Option<Note> {
    decision.follow_up(verdict);
    verdict.why().cloned().or_else(|| matches!(verdict, Verdict::Unknown(_)).then(|| queued(ctx)))
}

fn wait(decision: &mut Decision, candidates: &[Candidate], why: &Note) {
    let pending = |it: &Candidate| (it.machine.name().to_owned(), Progress::new(Stage::Pending, why.clone()));
    decision.progress.extend(candidates.iter().map(pending));
}

fn queued(ctx: &Context) -> Note {
    Reason::Queued.note(format!("Waits for its turn in {}. To see the queue: kubectl refresh status", ctx.pool_name()))
}
