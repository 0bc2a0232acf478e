//! How a Machine is replaced. A strategy is chosen when an attempt starts, and is a folder that reads as its steps.

mod decision;
mod leftovers;
mod surge;

pub use self::decision::{Decision, Progress, Stage};
use crate::api::claim::Strategy;
use crate::api::reason::Note;
use crate::plan::gate::Candidate;
use crate::plan::input::{Context, Pool};
use crate::plan::request::Refreshes;
use crate::plan::write::Step;

/// The strategy for an attempt that starts now, or what the pool must finish first.
pub fn choose(ctx: &Context, pool: Pool) -> Result<Strategy, Note> {
    let Pool::MachineDeployment(deployment) = pool;
    surge::await_quiet(ctx, deployment).map(|()| Strategy::Surge)
}

/// The first step of an attempt for these Machines.
pub fn start(ctx: &Context, pool: Pool, strategy: Strategy, admitted: &[Candidate]) -> Result<Step, Note> {
    match (strategy, pool) {
        (Strategy::Surge, Pool::MachineDeployment(deployment)) => surge::claim(ctx, deployment, admitted),
    }
}

/// The next step of the attempts in flight. With none, the next step that removes what one has left.
pub fn advance(ctx: &Context, refreshes: &Refreshes) -> Decision {
    let Some((claim, pool)) = ctx.claim.zip(ctx.pool) else { return leftovers::remove(ctx, refreshes) };
    match (claim.strategy(), pool) {
        (Strategy::Surge, Pool::MachineDeployment(deployment)) => surge::advance(ctx, refreshes, deployment, claim),
    }
}
