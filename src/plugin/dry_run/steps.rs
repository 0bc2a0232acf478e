//! The steps of a refresh, in words.

use crate::api::policy::DrainBy;
use crate::api::pool;
use crate::api::strategy::Strategy;
use crate::plan::Step;
use crate::plugin::screen::count;
use crate::view::Pool;

const WAIT: &str = "Wait until the new Machine is Available.";
const MOVE: &str = "Cordon the old Node, evict its pods, and wait until they run elsewhere. If they do not, go back.";
const DELETE: &str = "Delete the old Machine: the point of no return.";
const DRAIN: &str = "Cluster API drains the old Node, and removes it.";

/// The MachineSet and its counts are given only if the refresh would start now, since later they may differ.
pub fn of_strategy(
    strategy: Strategy,
    first: Option<&Step>,
    pool: Pool,
    keeps: bool,
    drain: Option<DrainBy>,
) -> Vec<String> {
    let title = pool::title(&pool.key());
    let pause = format!("Pause {title}.");
    let raise = match first {
        Some(Step::Claim { claim, .. }) => {
            let from = claim.sets.get(&claim.set).copied().unwrap_or_default() as usize;
            format!("Scale MachineSet {} from {from} to {}.", claim.set, from + claim.targets.len())
        }
        _ => "Scale its newest MachineSet up.".to_owned(),
    };
    let lower = format!("Scale back to {}, and lift the pause.", count(pool.replicas() as usize, "Machine"));
    let steps: &[&str] = match (strategy, pool) {
        (_, Pool::ControlPlane(_)) => &[
            "Hold the old Machine, and mark it as the next to go.",
            &format!("Have {title} take it for outdated, and so add a Machine to etcd."),
            WAIT,
            MOVE,
            "Lift the hold. The control plane deletes the old Machine: the point of no return.",
            DRAIN,
        ],
        (_, Pool::MachinePool(_)) => &[DELETE, DRAIN, "The MachinePool's provider makes another.", WAIT],
        (Strategy::Surge, _) => &[&pause, &raise, WAIT, MOVE, DELETE, &lower, DRAIN],
        (Strategy::Detach, _) => &[
            "Take the old Machine out of its MachineSet, which makes another. Nothing is paused, and it keeps its labels.",
            WAIT,
            MOVE,
            DELETE,
            DRAIN,
        ],
        (Strategy::DeleteFirst, _) => &[DELETE, DRAIN, "Its MachineSet makes another.", WAIT],
    };
    let removal = match (drain, keeps) {
        (Some(by), _) => {
            let verb = if by == DrainBy::Refresh { "evicts what is left on" } else { "drains" };
            let end = match (keeps, pool) {
                (true, _) => ". Its VM stays until it is discarded.",
                (false, Pool::ControlPlane(_)) => ", and removes it and its etcd member.",
                (false, _) => ", and removes it.",
            };
            &format!("Cluster API {verb} the old Node{end}")
        }
        (None, false) => "Cluster API removes the old Node with no drain, since it has exclude-node-draining.",
        (None, true) => "The old Node is not drained, since it has exclude-node-draining. Its VM and its pods stay.",
    };
    let taken = steps.iter().filter(|step| **step != MOVE || drain == Some(DrainBy::Refresh));
    taken.map(|step| if *step == DRAIN { removal } else { step }.to_owned()).collect()
}

pub fn of_hand_back(pool: Pool) -> Vec<String> {
    let proviso = if let Pool::ControlPlane(_) = pool { ", unless that would cost etcd its quorum" } else { "" };
    vec![
        format!("Ask {} to remediate the old Machine, with no spare.", pool::title(&pool.key())),
        format!("It deletes the Machine{proviso}: the point of no return."),
        DRAIN.to_owned(),
        "It makes another.".to_owned(),
    ]
}
