//! What a Machine belongs to once we have taken it out of its MachineSet, and what we do for it in that set's place.

use std::sync::Arc;

use super::Decision;
use crate::api::attempt::Attempt;
use crate::api::marks::Retirement;
use crate::plan::input::Context;
use crate::plan::write::{MachineMark, Owners, Report, Step};
use crate::view::{Machine, MachineSet, Object, Owner, Pool};

/// With `nodeReuse`, Metal3 finds the pool for which it reserves a host through the MachineSet that owns the Machine.
const FINDS_ITS_POOL_BY_THE_SET: &str = "Metal3Machine";

/// `None` if the pool has no sets, or is not there.
pub fn detach(
    ctx: &Context,
    machine: &Arc<Machine>,
    attempt: Option<Attempt>,
    retirement: Option<Retirement>,
) -> Option<Step> {
    let controller = match ctx.pool? {
        Pool::MachineDeployment(pool) => Object::MachineDeployment(pool.clone()),
        Pool::MachineSet(_) => Object::Cluster(ctx.snapshot.cluster.clone()?),
        Pool::ControlPlane(_) | Pool::MachinePool(_) => return None,
    };
    let (Owner::Set { set: from, .. } | Owner::Detached { from, .. }) = &machine.owner else { return None };
    let selector = ctx.snapshot.sets.get(from).map(|set| set.selector.clone()).unwrap_or_default();
    let owners = Owners { controller, plain_set: plain_set(ctx, machine).cloned(), from: from.clone(), selector };
    Some(Step::Detach { machine: machine.clone(), owners, attempt, retirement })
}

/// Not before we retire the Machine, or cluster-autoscaler would take it for one of that set. And only a set that
/// lasts: Cluster API fails every reconcile of a Machine whose set is gone.
fn plain_set<'a>(ctx: &Context<'a>, machine: &Machine) -> Option<&'a Arc<MachineSet>> {
    let is_going = machine.is_deleting() || machine.is_marked();
    let is_needed = is_going && machine.infrastructure_kind == FINDS_ITS_POOL_BY_THE_SET;
    ctx.newest_set().filter(|set| is_needed && !set.meta.deleting && !set.is_stand_alone())
}

/// These steps go before any other. They are taken in a paused Cluster too: a restore drops the controller, and the
/// set would adopt the Machine as soon as it is resumed.
pub fn keep_right(ctx: &Context, decision: &mut Decision) {
    let is_wrong = |machine: &&Arc<Machine>| match &machine.owner {
        Owner::Detached { is_owned, plain_set: its, .. } => {
            !is_owned || its.as_ref() != plain_set(ctx, machine).map(|set| &set.meta.name)
        }
        _ => false,
    };
    decision.steps.splice(..0, ctx.machines().filter(is_wrong).filter_map(|it| detach(ctx, it, None, None)));
}

/// The owner may set a timeout just to end a drain that hangs.
pub fn pass_on_timeouts<'a>(ctx: &Context<'a>) -> impl Iterator<Item = Report> + use<'a> {
    let wanted = ctx.newest_set().map(|set| set.deletion_timeouts);
    ctx.machines().filter(|machine| machine.is_detached()).filter_map(move |machine| {
        let timeouts = wanted.filter(|wanted| *wanted != machine.deletion_timeouts)?;
        Some(Report::MarkMachine { machine: machine.clone(), mark: MachineMark::Timeouts(timeouts) })
    })
}
