//! `DeleteFirst` gives up capacity, but never more Machines at a time than the pool's budget.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;
use crate::api::strategy::Strategy;
use crate::view::Machine;

pub const RULE: &str = "Under `DeleteFirst`, the pool lacks fewer Machines than its budget.";

/// Each attempt that has begun counts as a missing Machine.
pub fn before_a_start(candidate: &Candidate) -> Verdict {
    verdict(candidate, |other| other.attempt.is_some())
}

pub fn check(candidate: &Candidate) -> Verdict {
    match (candidate.strategy == Some(Strategy::DeleteFirst)).then(|| verdict(candidate, Machine::is_marked)) {
        Some(Verdict::Wait(wait)) => Verdict::give_way(wait.why),
        _ => Verdict::Pass,
    }
}

fn verdict(Candidate { ctx, machine, .. }: &Candidate, is_about_to_go: impl Fn(&Machine) -> bool) -> Verdict {
    let name = machine.name();
    let found_by = ctx.dead_at(machine);
    if machine.node.is_none() && found_by.is_none_or(|time| time > ctx.now) {
        let message = format!("Waits a minute for Machine {name} to have a Node, since it is new or just resumed.");
        return Verdict::wait_until(found_by, Reason::PoolSettling.note(message));
    }
    let others = ctx.machines().filter(|it| it.name() != name && it.runs_pods() && !is_about_to_go(it));
    let missing = ctx.pool.map_or(0, |pool| pool.replicas() as usize).saturating_sub(others.count() + 1);
    if missing < ctx.budget() || machine.node.is_none() || machine.node_loss.is_some() {
        return Verdict::Pass;
    }
    Verdict::wait(Reason::MachinesMissing.note(format!(
        "{} lacks {missing} of its Machines, so DeleteFirst deletes no other until a Node is Ready in their place. \
         If none comes, mend those Machines, or raise budget.perPool in {}.",
        ctx.pool_name(),
        ctx.policy_name()
    )))
}
