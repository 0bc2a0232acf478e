//! A planned refresh deletes a Machine only once its pods run elsewhere. These gates wait for our drain, and say when
//! it goes back, and when it leaves the rest to Cluster API.

use super::{Candidate, Need, Verdict, pool_changed, sole_replicas};
use crate::api::claim::Dropped;
use crate::api::reason::Reason;
use crate::plan::input::{Context, LONG_DRAIN};
use crate::plan::workload::drain::{self, Drain, Next};
use crate::plan::workload::{NodeToDrain, Work};
use crate::view::{Kind, Machine};

pub const RULE: &str = "The pods run elsewhere, and none has come to harm.";

/// Only on evidence: a successor that is not Ready in time, or a spare that falls sick under the pods.
pub fn harm(Candidate { ctx, machine, spare, .. }: &Candidate) -> Verdict {
    let Some(old) = NodeToDrain::read(ctx, machine).filter(|_| ctx.drains(machine)) else {
        return Verdict::Pass;
    };
    let Some(drain) = Drain::under_way(&old) else { return Verdict::Pass };
    let sick = spare.filter(|spare| ctx.is_sick(spare) && ctx.running_since().is_some() && drain.has_moved_pods());
    let sickness = || sick.map(|spare| format!("The new Machine {} has fallen sick.", spare.name()));
    let Some(harm) = drain.harm().or_else(sickness) else { return Verdict::Pass };
    if !ctx.workload_is_live() {
        return Verdict::Unknown(Need::LiveRead);
    }
    let why = Reason::PodsNotReady.note(format!("{harm} So Machine {} stays, and takes pods again.", machine.name()));
    Verdict::Abort(Dropped { failed: true, why, spare: spare.map(|spare| spare.name().to_owned()) })
}

pub fn begin(candidate: &Candidate) -> Verdict {
    let Some(old) = candidate.node().filter(|old| old.ctx.drains(old.machine)) else { return Verdict::Pass };
    match (cordon(&old), candidate.stop_limit()) {
        (Verdict::Wait(_), Some(limit)) if limit <= old.ctx.now && refusal(&old).is_some() => Verdict::Pass,
        (verdict, limit) => verdict.until(limit),
    }
}

pub fn check(candidate @ Candidate { refresh, .. }: &Candidate) -> Verdict {
    let Some(old) = candidate.node().filter(|old| old.ctx.drains(old.machine)) else { return Verdict::Pass };
    let is_refused = old.ctx.refusal(Kind::MachineRefresh, &refresh.record.meta.name).is_some();
    match evict(&old) {
        // The note goes with the Node, so the record must have what it says.
        Verdict::Pass if old.drain().is_some() && !refresh.is_written() && !is_refused => {
            Verdict::Unknown(Need::Report)
        }
        verdict => verdict,
    }
}

/// For a spare that is not needed. Its pods go back to the flagged Machine, so that must take pods again first.
pub fn of_spare(ctx: &Context, spare: &Machine, made_for: &str) -> Verdict {
    let flagged = ctx.machine(made_for).filter(|it| !it.is_deleting() && it.node_ready.is_true());
    let is_ours = flagged.is_some() && ctx.drains(spare) && !owner_waits(ctx);
    let Some(old) = NodeToDrain::read(ctx, spare).filter(|old| is_ours && refusal(old).is_none()) else {
        return Verdict::Pass;
    };
    let is_closed = |node: &String| old.view.node(node).is_some_and(|it| it.moving_since.is_some());
    if flagged
        .filter(|it| it.node_marked && !ctx.is_being_replaced(it))
        .and_then(|it| it.node.as_ref())
        .is_some_and(is_closed)
    {
        return Verdict::Unknown(Need::Action);
    }
    let Some(drain) = Drain::under_way(&old) else { return cordon(&old) };
    match drain.harm() {
        Some(_) if !ctx.workload_is_live() => Verdict::Unknown(Need::LiveRead),
        Some(harm) => Verdict::wait(Reason::EvictingPods.note(harm)).asking(spare, Work::GiveUp),
        None if is_cut_short(&old) => Verdict::Pass,
        None => Some(sole_replicas::objection(&old)).filter(|it| it.why().is_some()).unwrap_or_else(|| evict(&old)),
    }
}

/// The counts that go with the cordon must be current, and so must the wish for the refresh.
fn cordon(old @ NodeToDrain { ctx, view, machine, node }: &NodeToDrain) -> Verdict {
    let message = match refusal(old) {
        _ if !view.focus.draining.contains(node.name()) => return Verdict::Unknown(Need::FirstRead),
        _ if old.drain().is_some() || !drain::is_needed(old) => return Verdict::Pass,
        Some(why) => format!("Node {} cannot be cordoned. {why}", node.name()),
        None if !ctx.is_live || !ctx.workload_is_live() => return Verdict::Unknown(Need::LiveRead),
        None => format!("Cordoning Node {}.", node.name()),
    };
    Verdict::wait(Reason::EvictingPods.note(message)).asking(machine, Work::Drain)
}

fn refusal(old: &NodeToDrain) -> Option<String> {
    old.view.last_error.clone().or_else(|| Some(old.ctx.refusal(Kind::Machine, old.machine.name())?.message))
}

fn evict(old: &NodeToDrain) -> Verdict {
    let Some(drain) = Drain::under_way(old) else { return Verdict::Pass };
    let why = match drain.next() {
        Next::Done => return Verdict::Pass,
        _ if is_cut_short(old) && drain.troubled().is_none() => return Verdict::Pass,
        Next::Soak => drain.soaking(),
        Next::Note(_) | Next::Evict | Next::Skip(_) | Next::AwaitPods => drain.progress(),
    };
    Verdict::wait(why).asking(old.machine, Work::Drain)
}

/// Whether the drain has to end now, one way or the other, since its attempt holds up the whole pool and someone waits.
pub fn is_cut_short(old @ NodeToDrain { ctx, .. }: &NodeToDrain) -> bool {
    let Some(drain) = old.drain() else { return false };
    let holds_pool = ctx.claim.is_some() || ctx.is_control_plane();
    owner_waits(ctx)
        || (ctx.is_over(drain.since, LONG_DRAIN) && (ctx.settings.releasing || (holds_pool && ctx.repair_waits())))
}

fn owner_waits(ctx: &Context) -> bool {
    ctx.claim.is_some_and(|claim| pool_changed::by_owner(ctx, claim).is_some())
}

/// Whether it is under way, and will go on.
pub fn goes_on(old: &NodeToDrain) -> bool {
    old.ctx.drains(old.machine) && !is_cut_short(old) && Drain::under_way(old).is_some_and(|it| !it.is_late())
}

/// A drain that has begun goes forward for the owner or for a repair, if it can do so now. Otherwise it goes back.
pub fn without_waiting(Candidate { ctx, machine, .. }: &Candidate, verdict: Verdict) -> Verdict {
    let (Verdict::Wait(_), Some(claim)) = (&verdict, ctx.claim.filter(|it| it.target(machine.name()).is_some())) else {
        return verdict;
    };
    let is_cut_short = || NodeToDrain::read(ctx, machine).as_ref().is_some_and(is_cut_short);
    let for_a_repair = || is_cut_short().then(|| format!("A repair waits for {}", ctx.pool_name()));
    pool_changed::by_owner(ctx, claim).or_else(for_a_repair).map_or(verdict, |change| pool_changed::give_way(&change))
}
