//! What runs on a Node, and what we do about it in the workload cluster.

pub mod actions;
mod announce;
pub mod drain;
pub mod fence;
pub mod fit;
pub mod next_to_go;
mod node_to_drain;
pub mod sole_replicas;
pub mod volumes;
pub mod watch_list;

use jiff::Timestamp;

pub use self::node_to_drain::NodeToDrain;
pub use self::watch_list::{Reads, WatchList};
use crate::api::keys;
use crate::plan::input::Context;
use crate::plan::write::{MachineMark, WorkloadAction};
use crate::view::{Machine, Meta};

/// What comes next for one Machine.
pub enum Task {
    Mark(MachineMark),
    /// For a mark that rests on the Node being as the view shows it.
    MarkAfterLiveRead(MachineMark),
    Act(Vec<WorkloadAction>),
}

/// What a gate that waits needs done on a Node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    StartSecondCopies,
    Drain,
    /// Takes back the drain of a spare, and notes that its pods did not run elsewhere.
    GiveUp,
}

impl Task {
    pub const NONE: Self = Self::Act(Vec::new());
}

/// When a fence becomes due, or a wait for pods or volumes ends.
pub fn alarms(ctx: &Context) -> Vec<Timestamp> {
    let Some(view) = ctx.workload() else { return Vec::new() };
    let nodes = ctx.machines().filter_map(|machine| NodeToDrain::of(ctx, view, machine));
    let of_node = |old: NodeToDrain| {
        let mut alarms = drain::Drain::on(&old).map(|drain| drain.alarms()).unwrap_or_default();
        if watch_list::of_drain(ctx, old.machine).is_some() {
            alarms.extend(fence::alarms(&old).into_iter().flatten().chain(sole_replicas::alarms(&old)));
        }
        alarms
    };
    let unnamed = ctx.machines().filter(|it| (it.node_marked && it.node.is_none()) || ctx.may_find_its_node(it));
    nodes.flat_map(of_node).chain(unnamed.filter_map(|machine| ctx.dead_at(machine))).collect()
}

/// `namespace/name`.
pub fn full_name(meta: &Meta) -> String {
    format!("{}/{}", meta.namespace, meta.name)
}

/// No advice for a disruption budget, which would then hold a drain that cannot be cancelled.
pub fn how_to_skip_checks(machine: &Machine) -> String {
    format!(
        "To skip every check of its pods and volumes, which can lose data or hang the drain: kubectl annotate \
         machines.cluster.x-k8s.io {} -n {} --overwrite {}=true",
        machine.name(),
        machine.meta.namespace,
        keys::SKIP_CHECKS
    )
}
