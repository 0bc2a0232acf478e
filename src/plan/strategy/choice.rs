//! Which strategy an attempt takes.

use jiff::SignedDuration;

use super::surge;
use crate::api::marks::SetBy;
use crate::api::strategy::{Strategy, StrategyChoice};
use crate::plan::gate::{self, Candidate, Verdict};
use crate::view::Pool;

/// How long `Auto` gives Cluster API to acknowledge a change, before it takes the pool for busy.
const TO_ACKNOWLEDGE: SignedDuration = SignedDuration::from_secs(10);

/// The strategy that it takes in a quiet pool.
pub fn preferred(Candidate { ctx, refresh, machine, serves_nothing, .. }: &Candidate) -> Strategy {
    let is_in_old_set = ctx.is_on_delete() && ctx.set_of(machine) != ctx.newest_set();
    let is_autoscaled = ctx.pool.is_some_and(Pool::is_autoscaled);
    match refresh.wanted_strategy(ctx) {
        _ if ctx.is_control_plane() => Strategy::Surge,
        _ if *serves_nothing || (ctx.pool.is_some() && !ctx.can_make_spares()) => Strategy::DeleteFirst,
        StrategyChoice::DeleteFirst => Strategy::DeleteFirst,
        // Its replicas are its owner's.
        _ if matches!(ctx.pool, Some(Pool::MachineSet(_))) => Strategy::Detach,
        _ if surge::leaves_a_choice(ctx, machine) || surge::stays_unquiet(ctx) => Strategy::Detach,
        // Its drain would be cut short again, each time at a cost to its pods.
        _ if refresh.ledger.gave_way && ctx.repair_waits() => Strategy::Detach,
        StrategyChoice::Surge => Strategy::Surge,
        // No pool is kept paused while protected pods end.
        _ if refresh.keeps_pods_off(ctx) => Strategy::Detach,
        // An old set is lowered for good as soon as it lacks a Machine, so only a `Surge` can be taken back there.
        StrategyChoice::Auto if is_in_old_set && !refresh.ledger.gave_way => Strategy::Surge,
        StrategyChoice::Auto if ctx.rules.soak.is_some_and(|soak| soak.is_positive()) => Strategy::Detach,
        StrategyChoice::Auto if !is_autoscaled && ctx.budget() == 1 && !refresh.ledger.gave_way => Strategy::Surge,
        StrategyChoice::Auto | StrategyChoice::Detach => Strategy::Detach,
    }
}

/// The strategy for an attempt that starts now, or what the pool must finish first.
pub fn choose(candidate @ Candidate { ctx, refresh, .. }: &Candidate, pool: Pool) -> Result<Strategy, Verdict> {
    let (pool, why_not) = match (preferred(candidate), pool) {
        (Strategy::Surge, Pool::MachineDeployment(pool)) => match surge::await_quiet(ctx, pool) {
            Ok(()) => return Ok(Strategy::Surge),
            Err(why) => (pool, why),
        },
        (Strategy::DeleteFirst, _) if !candidate.serves_nothing => {
            let verdict = gate::machines_missing(candidate);
            return if matches!(verdict, Verdict::Pass) { Ok(Strategy::DeleteFirst) } else { Err(verdict) };
        }
        (strategy, _) => return Ok(strategy),
    };
    // A repair never waits for a quiet pool: what the pool is busy with may be waiting for this very Machine.
    if refresh.wanted_strategy(ctx) == StrategyChoice::Surge && candidate.is_healthy() {
        let message = format!("{} The strategy Auto would not wait.", why_not.message);
        return Err(Verdict::wait(why_not.reason.note(message)));
    }
    let patience = ctx.deadline(refresh.ledger.requested.max(pool.seen_paused.since), TO_ACKNOWLEDGE);
    let is_resuming = pool.pause == SetBy::Nobody && pool.seen_paused.is_true();
    match surge::await_counts(ctx, pool).is_ok() && (is_resuming || patience > ctx.now) {
        true => Err(Verdict::wait_until(Some(patience), why_not)),
        false => Ok(Strategy::Detach),
    }
}
