//! The queue of a pool: what each waiting refresh waits for, and which of them start.

mod blocked;
mod demand;

use std::cmp::Reverse;

use self::blocked::Blocked;
use self::demand::Class;
pub use self::demand::Demand;
use crate::api::policy::FailureTolerance;
use crate::api::reason::{Note, Reason};
use crate::plan::gate::{self, Asked, Candidate};
use crate::plan::input::Context;
use crate::plan::request::Refreshes;
use crate::plan::strategy::{self, Decision, Progress, Stage};
use crate::policy::Opening;

/// The open records that nothing is being done for, in the order in which they go.
pub fn waiting<'a>(ctx: &'a Context<'a>, refreshes: &'a Refreshes<'a>) -> Vec<Candidate<'a>> {
    let mut waiting: Vec<Candidate> = (refreshes.all.iter())
        .filter(|refresh| refresh.ledger.is_open() && refresh.is_primary())
        .filter_map(|refresh| Candidate::new(ctx, refreshes, refresh))
        .filter(|Candidate { machine, .. }| {
            !machine.is_deleting() && !machine.is_marked() && ctx.target(machine.name()).is_none()
        })
        .collect();
    waiting.sort_by_key(|candidate @ &Candidate { refresh, machine, .. }| {
        let since = if refresh.ledger.is_routine() { machine.meta.created } else { refresh.ledger.requested };
        // One that has begun uses up its attempts first, so a bad image costs no more than those.
        (Class::of(candidate), Reverse(refresh.ledger.failures), since, machine.name())
    });
    waiting
}

/// Tells each waiting refresh why it waits, and starts those that need not. Returns what the pool asks of the budgets.
pub fn advance(ctx: &Context, refreshes: &Refreshes, decision: &mut Decision) -> Option<Demand> {
    let next = next_in_line(ctx, waiting(ctx, refreshes), decision);
    let pool = ctx.pool.filter(|_| !next.is_empty())?;
    let strategy = match strategy::choose(ctx, pool) {
        Ok(strategy) if decision.step.is_none() => strategy,
        other => {
            wait(decision, &next, &other.err().unwrap_or_else(|| queued(ctx)));
            return None;
        }
    };
    let demand = Demand::of(ctx, &next);
    let grant = ctx.snapshot.grant.unwrap_or_default();
    let (granted, held_back) = next.split_at(grant.machines.min(next.len()));
    wait(decision, held_back, &demand.why_held_back(ctx, grant));

    let admitted = check_nodes(granted, decision);
    match (!admitted.is_empty()).then(|| strategy::start(ctx, pool, strategy, &admitted)) {
        Some(Ok(step)) => {
            wait(decision, &admitted, &Reason::PausingPool.note(format!("Pausing {}.", ctx.pool_name())));
            decision.step = Some(step);
        }
        Some(Err(why)) => {
            wait(decision, &next, &why);
            return None;
        }
        None => {}
    }
    Some(demand)
}

/// The first that pass the gates, as many as the pool's budget allows.
///
/// Only they are told of waits that soon pass. The rest are just `Queued`, or a pool of 1,000 would rewrite
/// 1,000 records each time one of them moved.
fn next_in_line<'a>(ctx: &Context, waiting: Vec<Candidate<'a>>, decision: &mut Decision) -> Vec<Candidate<'a>> {
    let Some(head) = waiting.first() else { return Vec::new() };
    let of_pool = ask(Asked::Pool, head, decision);
    let budget = ctx.pool.map_or(0, |pool| ctx.rules.per_pool.of(pool.replicas().max(1) as usize));
    let one_zone_at_a_time = ctx.rules.failure_tolerance == FailureTolerance::Zone;
    if let Opening::Until(end) = ctx.rules.opening(ctx.now) {
        decision.alarms.push(end);
    }

    let blocked = Blocked::among(ctx, &waiting, decision);
    let mut next: Vec<Candidate> = Vec::new();
    for candidate @ Candidate { refreshes, refresh, machine, .. } in waiting {
        let is_next = ctx.claim.is_none()
            && next.len() < budget
            && refresh.is_written()
            && !refresh.may_be_withdrawn(&refreshes.pool_annotation)
            && next.first().is_none_or(|head| !one_zone_at_a_time || head.machine.zone == machine.zone);
        let why = (of_pool.clone())
            .or_else(|| ask(Asked::Machine, &candidate, decision))
            .or_else(|| blocked.still(&candidate, decision))
            .or_else(|| if is_next { ask_next(&candidate, decision) } else { Some(queued(ctx)) });
        match why {
            Some(why) => wait(decision, &[candidate], &why),
            None => next.push(candidate),
        }
    }
    next
}

fn ask_next(candidate: &Candidate, decision: &mut Decision) -> Option<Note> {
    let why = ask(Asked::Next, candidate, decision)?;
    // To watch one Node is enough to learn that the workload cluster can be read again.
    if decision.reads.queued.is_empty() {
        decision.reads.queued.insert(candidate.machine.name().to_owned());
    }
    Some(why)
}

/// Those with nothing in the way on their Nodes, once all of the Nodes have been read. That is left until now because
/// it takes a connection to the workload cluster.
fn check_nodes<'a>(granted: &[Candidate<'a>], decision: &mut Decision) -> Vec<Candidate<'a>> {
    let (mut clear, mut is_known) = (Vec::new(), true);
    for candidate in granted {
        if candidate.needs_workload_checks() {
            decision.reads.queued.insert(candidate.machine.name().to_owned());
            is_known &= candidate.view.is_some();
        }
        match ask(Asked::Node, candidate, decision) {
            Some(why) => wait(decision, &[*candidate], &why),
            None => clear.push(*candidate),
        }
    }
    decision.is_about_to_know |= !is_known;
    if is_known { clear } else { Vec::new() }
}

fn ask(asked: Asked, candidate: &Candidate, decision: &mut Decision) -> Option<Note> {
    let verdict = gate::before_a_vm(asked, candidate);
    decision.follow_up(&verdict);
    verdict.why().cloned().or_else(|| matches!(verdict, gate::Verdict::Unknown(_)).then(|| queued(candidate.ctx)))
}

fn wait(decision: &mut Decision, candidates: &[Candidate], why: &Note) {
    let pending = |it: &Candidate| (it.machine.name().to_owned(), Progress::new(Stage::Pending, why.clone()));
    decision.progress.extend(candidates.iter().map(pending));
}

fn queued(ctx: &Context) -> Note {
    Reason::Queued.note(format!("Waits for its turn in {}. To see the queue: kubectl refresh status", ctx.pool_name()))
}
