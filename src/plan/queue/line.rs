//! Which of a pool's waiting refreshes are next: the first that pass the gates, as many as its budget allows.
//!
//! Only they are told of waits that soon pass. The rest are just `Queued`, or a pool of 1,000 would rewrite
//! 1,000 records each time one of them moved.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use jiff::Timestamp;

use super::blocked::Blocked;
use super::{Class, ask, objection, queued, wait};
use crate::api::policy::FailureTolerance;
use crate::api::reason::Note;
use crate::api::strategy::{Strategy, StrategyChoice};
use crate::plan::gate::{self, Asked, Candidate};
use crate::plan::input::{Context, in_flight};
use crate::plan::strategy::{self, Decision};
use crate::policy::Opening;

/// How many Machines that serve nothing are got ready for deletion at a time. Each Node costs several watches.
const AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Line<'a> {
    /// Those that serve nothing, and so wait for no budget. Each has its strategy.
    pub at_once: Vec<Candidate<'a>>,
    /// Those that the pool's budget has room for. Each has its strategy, or awaits a reboot.
    pub next: Vec<Candidate<'a>>,
    in_flight: BTreeMap<&'a str, Timestamp>,
    /// Of those in flight, how many hold up a repair.
    moving: usize,
    /// How many attempts of `DeleteFirst` have yet to delete.
    preparing: usize,
    /// The kinds of refresh whose strategy waits for the pool.
    held_back: BTreeSet<Kind>,
    has_told_of_drain: bool,
}

/// All that the gates of the pool, and the choice of a strategy, ask about a refresh. They answer once for each kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    serves_nothing: bool,
    is_healthy: bool,
    is_planned: bool,
    was_blocked: bool,
    has_ready_node: bool,
    is_automatic: bool,
    is_routine: bool,
    gave_way: bool,
    keeps_pods_off: bool,
    wanted: StrategyChoice,
}

impl Kind {
    fn of(candidate @ Candidate { ctx, refresh, machine, .. }: &Candidate) -> Self {
        Self {
            serves_nothing: candidate.serves_nothing,
            is_healthy: candidate.is_healthy(),
            is_planned: candidate.is_planned(),
            was_blocked: refresh.ledger.was_blocked,
            has_ready_node: machine.node_ready.is_true(),
            is_automatic: refresh.ledger.is_automatic(),
            is_routine: refresh.ledger.is_routine(),
            gave_way: refresh.ledger.gave_way,
            keeps_pods_off: refresh.keeps_pods_off(ctx),
            wanted: refresh.wanted_strategy(ctx),
        }
    }
}

impl<'a> Line<'a> {
    /// Tells all the others why they wait.
    pub fn of(ctx: &'a Context<'a>, waiting: Vec<Candidate<'a>>, decision: &mut Decision) -> Self {
        let mut line = Self::default();
        if let Some(pool) = ctx.pool {
            line.in_flight = in_flight(pool, ctx.machines(), ctx.snapshot.records.values());
            line.moving = line.in_flight.values().filter(|time| **time > ctx.now).count();
            // Repairs in other pools wait for these times too.
            decision.alarms.extend(line.in_flight.values().filter(|time| **time < Timestamp::MAX));
        }
        let attempts = ctx.machines().filter(|it| !it.is_deleting()).filter_map(|it| it.readable_attempt());
        line.preparing = attempts.filter(|attempt| attempt.strategy == Strategy::DeleteFirst).count();
        if let Opening::Until(end) = ctx.rules.opening(ctx.now)
            && !waiting.is_empty()
        {
            decision.alarms.push(end);
        }

        let blocked = Blocked::among(ctx, &waiting, decision);
        let mut of_pool = BTreeMap::new();
        for candidate in waiting {
            let why = match candidate.awaits_reboot {
                true => objection(&gate::before_a_reboot(&candidate), ctx, decision)
                    .or_else(|| line.join_to_reboot(candidate).err()),
                false => (of_pool
                    .entry(Kind::of(&candidate))
                    .or_insert_with(|| ask(Asked::Pool, &candidate, decision))
                    .clone())
                .or_else(|| ask(Asked::Machine, &candidate, decision))
                .or_else(|| blocked.still(&candidate, decision))
                .or_else(|| line.join(candidate, decision).err()),
            };
            why.inspect(|why| wait(decision, &[candidate], why));
        }
        line
    }

    /// A control plane that we do not watch has no budget, and its gate lets one Machine go at a time.
    fn join_to_reboot(&mut self, candidate @ Candidate { ctx, refresh, .. }: Candidate<'a>) -> Result<(), Note> {
        match ctx.pool {
            _ if !refresh.is_written() => return Err(queued(ctx)),
            Some(_) => self.await_room(&candidate).map(|()| self.next.push(candidate))?,
            None => self.at_once.push(candidate),
        }
        Ok(())
    }

    fn join(&mut self, candidate: Candidate<'a>, decision: &mut Decision) -> Result<(), Note> {
        let Candidate { ctx, refreshes, refresh, machine, .. } = candidate;
        let is_settled = refresh.is_written_before_its_turn() && !refresh.may_be_withdrawn(&refreshes.pool_annotation);
        let Some(pool) = ctx.pool.filter(|_| is_settled && !self.held_back.contains(&Kind::of(&candidate))) else {
            return Err(queued(ctx));
        };
        self.await_room(&candidate)?;
        if let Some(why) = ask(Asked::Next, &candidate, decision) {
            // To watch one Node is enough to learn that the workload cluster can be read again.
            if decision.reads.queued.is_empty() {
                decision.reads.queued.insert(machine.name().to_owned());
            }
            return Err(why);
        }
        match strategy::choose(&candidate, pool) {
            Ok(strategy) => {
                let line = if candidate.serves_nothing { &mut self.at_once } else { &mut self.next };
                line.push(Candidate { strategy: Some(strategy), ..candidate });
                Ok(())
            }
            Err(verdict) => {
                self.held_back.insert(Kind::of(&candidate));
                Err(objection(&verdict, ctx, decision).unwrap_or_else(|| queued(ctx)))
            }
        }
    }

    fn await_room(&mut self, candidate @ &Candidate { ctx, machine, .. }: &Candidate) -> Result<(), Note> {
        // The claim counts on its spares, and removes one that fails.
        if candidate.serves_nothing && !(ctx.claim.is_some() && ctx.is_spare(machine)) {
            return if self.at_once.len() + self.preparing < AT_ONCE { Ok(()) } else { Err(queued(ctx)) };
        }
        let in_another_zone = ctx.rules.failure_tolerance == FailureTolerance::Zone
            && self.next.first().is_some_and(|head| head.machine.zone != machine.zone);
        // Out of its set, a spare would have no place to go back to.
        let is_needed_as_spare = candidate.is_healthy() && ctx.is_spare(machine);
        if ctx.claim.is_some() || in_another_zone || is_needed_as_spare {
            return Err(queued(ctx));
        }
        let ahead = if Class::of(candidate).is_repair() { self.moving } else { self.in_flight.len() };
        let is_rolling_back = self.in_flight.get(machine.name()).is_some_and(|time| *time > ctx.now);
        if ahead + self.next.len() < ctx.budget() && !is_rolling_back {
            return Ok(());
        }
        let is_first = self.next.is_empty() && !mem::replace(&mut self.has_told_of_drain, true);
        let leaving = is_first.then(|| ctx.machines().find(|it| it.is_deleting() && it.retirement.is_some())).flatten();
        Err(leaving.map_or_else(|| queued(ctx), |leaving| strategy::awaits(leaving)))
    }
}
