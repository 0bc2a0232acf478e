//! We give way to someone else's pause, and to whoever lifts ours.

use super::{Candidate, Verdict};
use crate::api::keys::capi;
use crate::api::marks::SetBy;
use crate::api::reason::Reason;
use crate::api::strategy::Strategy;
use crate::plan::input::Context;
use crate::view::{Machine, Pool};

pub const RULE: &str = "Nobody else has paused the pool, its MachineSet or the Machine, or lifted our pause.";

pub fn pool(Candidate { ctx, .. }: &Candidate) -> Verdict {
    let (Some(pool), name) = (ctx.pool, ctx.pool_name()) else { return Verdict::Pass };
    if matches!(pool, Pool::MachineDeployment(it) if it.rollouts_paused) {
        return Verdict::give_way(Reason::PoolPaused.note(format!("{name} has spec.paused. Unset it to go on.")));
    }
    match ctx.paused_set() {
        _ if pool.pause() == SetBy::Others => by_annotation(name),
        Some(set) => by_annotation(format!("MachineSet {}", set.meta.name)),
        None => Verdict::Pass,
    }
}

/// These are the pauses that would stop Cluster API's own remediation too.
pub fn machine(Candidate { ctx, machine, .. }: &Candidate) -> Verdict {
    on_machine_or_set(ctx, machine)
}

pub fn on_machine_or_set(ctx: &Context, machine: &Machine) -> Verdict {
    match ctx.set_of(machine) {
        _ if machine.paused => by_annotation(format!("Machine {}", machine.name())),
        Some(set) if set.pause == SetBy::Others => by_annotation(format!("MachineSet {}", set.meta.name)),
        _ if matches!(ctx.pool, Some(Pool::ControlPlane(it)) if it.pause == SetBy::Others) => {
            by_annotation(ctx.pool_name())
        }
        _ => Verdict::Pass,
    }
}

/// A `Surge` needs the pause on its pool to be ours, and no other pause there.
pub fn lifted(candidate @ Candidate { ctx, strategy, .. }: &Candidate) -> Verdict {
    match ctx.pool.filter(|_| *strategy == Some(Strategy::Surge)) {
        Some(Pool::MachineDeployment(pool)) if pool.pause == SetBy::Nobody => {
            Verdict::fail(Reason::PauseLifted.note(format!("Someone lifted our pause on {}.", ctx.pool_name())))
        }
        Some(_) => pool(candidate),
        None => Verdict::Pass,
    }
}

fn by_annotation(object: String) -> Verdict {
    let message = format!("Someone has paused {object}. Remove its annotation {} to go on.", capi::PAUSED);
    Verdict::give_way(Reason::PoolPaused.note(message))
}
