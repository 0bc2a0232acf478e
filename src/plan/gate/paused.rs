//! We give way to someone else's pause, and to whoever lifts ours.

use super::{Candidate, Verdict};
use crate::api::keys::capi;
use crate::api::marks::SetBy;
use crate::api::reason::Reason;
use crate::plan::input::Pool;

pub fn pool(Candidate { ctx, .. }: &Candidate) -> Verdict {
    let (Some(Pool::MachineDeployment(pool)), name) = (ctx.pool, ctx.pool_name()) else { return Verdict::Pass };
    if pool.rollouts_paused {
        return Verdict::give_way(Reason::PoolPaused.note(format!("{name} has spec.paused. Unset it to go on.")));
    }
    match ctx.sets().find(|set| set.paused && set.replicas > 0) {
        _ if pool.pause == SetBy::Others => by_annotation(name),
        Some(set) => by_annotation(format!("MachineSet {}", set.meta.name)),
        None => Verdict::Pass,
    }
}

pub fn machine(Candidate { machine, .. }: &Candidate) -> Verdict {
    if machine.paused { by_annotation(format!("Machine {}", machine.name())) } else { Verdict::Pass }
}

pub fn lifted(Candidate { ctx, .. }: &Candidate) -> Verdict {
    match ctx.pool {
        Some(Pool::MachineDeployment(pool)) if pool.pause == SetBy::Nobody => {
            Verdict::fail(Reason::PauseLifted.note(format!("Someone lifted our pause on {}.", ctx.pool_name())))
        }
        _ => Verdict::Pass,
    }
}

fn by_annotation(object: String) -> Verdict {
    let message = format!("Someone has paused {object}. Remove its annotation {} to go on.", capi::PAUSED);
    Verdict::give_way(Reason::PoolPaused.note(message))
}
