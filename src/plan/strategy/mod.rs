//! How a Machine is replaced. Every attempt has the same [`lifecycle`], and a [`method`] says what differs.

mod begin;
mod choice;
mod control_plane;
mod decision;
mod delete_first;
mod detach;
mod guard;
mod keep;
mod leftovers;
mod lifecycle;
mod long_drain;
mod method;
mod owners;
mod reboot;
mod retire;
mod running;
mod surge;
mod surplus;

use jiff::SignedDuration;

pub use self::choice::{choose, preferred};
pub use self::decision::{Decision, Progress, Stage};
use self::method::Method;
pub use self::reboot::begin as begin_reboot;
pub use self::retire::awaits;
use self::running::Running;
use crate::api::marks::SetBy;
use crate::api::reason::Note;
use crate::api::strategy::Strategy;
use crate::plan::gate::{self, Candidate};
use crate::plan::input::Context;
use crate::plan::request::Refreshes;
use crate::plan::write::{Report, Step};
use crate::view::Pool;

/// By then Cluster API's cache has a write of ours, even if nothing says so.
const CACHED_WITHIN: SignedDuration = SignedDuration::from_secs(30);

/// The next step, or what is waited for.
type NextStep = Result<Step, Note>;

/// The first step for `first`. A `Surge` also takes all the others that are to go by it.
pub fn start(pool: Pool, first: &Candidate, strategy: Strategy, all: &[Candidate]) -> NextStep {
    match (strategy, pool) {
        (Strategy::Surge, Pool::MachineDeployment(deployment)) => surge::claim(first.ctx, deployment, all),
        _ => begin::begin(first, strategy),
    }
}

/// The next step of each attempt in flight, and the next that removes what an earlier one has left.
pub fn advance(ctx: &Context, refreshes: &Refreshes) -> Decision {
    let mut decision = match ctx.claim.zip(ctx.snapshot.machine_deployment.as_ref()) {
        Some((claim, deployment)) => surge::advance(ctx, refreshes, deployment, claim),
        None => leftovers::remove(ctx, refreshes),
    };
    for (machine, stored) in ctx.machines().filter_map(|machine| Some((machine, machine.readable_attempt()?))) {
        let method: &dyn Method = match stored.strategy {
            Strategy::Surge if machine.is_in_control_plane() => &control_plane::ControlPlane,
            _ if machine.is_guarded() => &guard::Guard,
            _ if machine.is_in_control_plane() => &control_plane::ControlPlane,
            Strategy::DeleteFirst => &delete_first::DeleteFirst,
            Strategy::Detach | Strategy::Surge => &detach::Detach,
        };
        lifecycle::advance(method, &Running::new(ctx, refreshes, machine, stored), &mut decision);
    }
    reboot::advance(ctx, refreshes, &mut decision);
    control_plane::hand_back::advance(ctx, refreshes, &mut decision);
    if !ctx.cluster_is_paused() {
        decision.steps.extend(control_plane::end_remediation(ctx));
        keep::advance(ctx, refreshes, &mut decision);
        long_drain::free_places(ctx, refreshes, &mut decision);
        retire::spares_set_aside(ctx, &mut decision);
        guard::admit(ctx, refreshes, &mut decision);
        if ctx.pool_without_claim().is_some() {
            decision.steps.splice(..0, surplus::step(ctx, &surplus::without_claim(ctx)));
            // Last, so that a Machine which is to go back does so before its set makes a spare.
            let paused_in_format_2 = ctx.sets().filter(|set| set.pause == SetBy::Us);
            decision.steps.extend(paused_in_format_2.map(|set| Step::ResumeSet { set: set.clone() }));
        }
    }
    owners::keep_right(ctx, &mut decision);
    watch_short_sets(ctx, &mut decision);
    decision.alarms.extend(surplus::alarms(ctx));
    decision
}

/// A set that does not make the spare may be blocked by the control plane, which we do not watch.
fn watch_short_sets(ctx: &Context, decision: &mut Decision) {
    for machine in ctx.machines().filter(|it| !it.may_be_draining()) {
        let Some((set, target)) = ctx.growing_set(machine).zip(ctx.target(machine.name())) else { continue };
        decision.alarms.extend(gate::stalled_at(ctx, set));
        let may_give_way =
            target.dropped.is_none() && target.clock.stopped_at.is_none() && !ctx.cannot_go_back(machine);
        if may_give_way && gate::is_stalled(ctx, set) && ctx.running_since().is_some() {
            decision.reads.versions = true;
            decision.alarms.extend(gate::next_read_of_versions(ctx));
        }
    }
}

/// The hooks and timeouts that Machines should have.
pub fn marks(ctx: &Context, refreshes: &Refreshes) -> Vec<Report> {
    if ctx.cluster_is_paused() {
        return Vec::new();
    }
    guard::marks(ctx).into_iter().chain(keep::marks(ctx, refreshes)).chain(owners::pass_on_timeouts(ctx)).collect()
}
