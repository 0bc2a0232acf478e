//! How a Machine is replaced. A strategy is chosen when an attempt starts, and is a folder that reads as its steps.

mod attempt;
mod choice;
mod control_plane;
mod decision;
mod delete_first;
mod detach;
mod guard;
mod hand_back;
mod keep;
mod leftovers;
mod long_drain;
mod retire;
mod running;
mod surge;
mod timer;

use jiff::SignedDuration;

pub use self::choice::{choose, preferred};
pub use self::decision::{Decision, Progress, Stage};
pub use self::guard::marks as guard_marks;
pub use self::retire::awaits;
use self::running::Running;
use crate::api::reason::Note;
use crate::api::strategy::Strategy;
use crate::plan::gate::Candidate;
use crate::plan::input::Context;
use crate::plan::request::Refreshes;
use crate::plan::write::Step;
use crate::view::Pool;

/// By then Cluster API's cache has a write of ours, even if nothing says so.
const CACHED_WITHIN: SignedDuration = SignedDuration::from_secs(30);

/// The next step, or what is waited for.
type NextStep = Result<Step, Note>;

/// The first step for `first`. A `Surge` also takes all the others that are to go by it.
pub fn start(pool: Pool, first: &Candidate, strategy: Strategy, all: &[Candidate]) -> NextStep {
    match (strategy, pool) {
        (Strategy::Surge, Pool::MachineDeployment(deployment)) => surge::claim(first.ctx, deployment, all),
        _ => attempt::begin(first, strategy),
    }
}

/// The next step of each attempt in flight, and the next that removes what an earlier one has left.
pub fn advance(ctx: &Context, refreshes: &Refreshes) -> Decision {
    let mut decision = match ctx.claim.zip(ctx.snapshot.machine_deployment.as_ref()) {
        Some((claim, deployment)) => surge::advance(ctx, refreshes, deployment, claim),
        None => leftovers::remove(ctx, refreshes),
    };
    for running in ctx.machines().filter_map(|machine| Running::on(ctx, refreshes, machine)) {
        match running.stored.strategy {
            _ if running.machine.is_in_control_plane() => control_plane::advance(&running, &mut decision),
            _ if running.machine.is_guarded() => guard::advance(&running, &mut decision),
            _ if running.handle_common_state(&mut decision) => {}
            Strategy::DeleteFirst => delete_first::advance(&running, &mut decision),
            Strategy::Detach | Strategy::Surge => detach::advance(&running, &mut decision),
        }
    }
    hand_back::advance(ctx, refreshes, &mut decision);
    if !ctx.cluster_is_paused() {
        // First, since another step may remove the proof that the remediation was our doing.
        decision.steps.splice(..0, control_plane::end_remediation(ctx));
        guard::admit(ctx, refreshes, &mut decision);
        keep::advance(ctx, refreshes, &mut decision);
        detach::pause_and_resume_sets(ctx, &mut decision);
        long_drain::free_places(ctx, refreshes, &mut decision);
    }
    decision
}
