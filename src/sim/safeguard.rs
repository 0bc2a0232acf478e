//! What a test can take away from the controller, to show that the simulator then fails.
//!
//! The controller has no switch for any of them. The server ignores a guard, or shows what a check wants to see.

use std::sync::Arc;

use super::clock::{DAY, timestamp};
use super::world::World;
use crate::api::condition::Truth;
use crate::api::marks::SetBy;
use crate::view::Object;
use crate::view::workload::{Focus, Item};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Safeguard {
    Finalizer,
    WaitForDeleting,
    WaitForPaused,
    WaitForSpare,
    Preconditions,
    LiveRead,
    ClusterPause,
    Contact,
    FleetBudget,
    // From here on they need workloads.
    WorkloadLiveRead,
    LocalVolumes,
    ZonalVolumes,
    DisruptionBudgets,
    SoleReplicas,
    DepartingNodes,
    StartupTaint,
    ScaleDownMark,
    NodeMarked,
    DeadNodeAfter,
    WaitForVmGone,
    FenceFinalizer,
}

impl World {
    /// The object as the controller gets it.
    pub fn as_shown(&self, mut object: Object) -> Object {
        use Safeguard::*;
        let Some(without) = self.without else { return object };
        match (without, &mut object) {
            (WaitForDeleting, Object::Machine(it)) if it.is_deleting() => {
                Arc::make_mut(it).deletion_stage.get_or_insert_default();
            }
            (WaitForVmGone, Object::Machine(it)) if it.deletion_stage.is_some() => {
                Arc::make_mut(it).deletion_stage = Some("DeletingNode".to_owned());
            }
            (WaitForSpare, Object::Machine(it)) if it.node.is_none() => {
                let it = Arc::make_mut(it);
                (it.node, it.node_ready.status, it.available) = (Some(it.meta.name.clone()), Truth::True, true);
            }
            (NodeMarked, Object::Machine(it)) => {
                let pool = self.api.pools.get(it.pool().unwrap());
                Arc::make_mut(it).node_marked &= pool.is_some_and(|pool| pool.claim.is_some());
            }
            (WaitForPaused, Object::MachineDeployment(it)) if it.pause == SetBy::Us => {
                Arc::make_mut(it).seen_paused.status = Truth::True;
            }
            (ClusterPause, Object::Cluster(it)) => Arc::make_mut(it).paused = false,
            (Contact, Object::Cluster(it)) => Arc::make_mut(it).contact.status = Truth::True,
            _ => {}
        }
        object
    }

    pub fn as_shown_in_workload(&self, mut item: Item, focus: &Focus) -> Option<Item> {
        use Safeguard::*;
        match (self.without, &mut item) {
            (Some(LocalVolumes | ZonalVolumes), Item::Volume(it)) => {
                let is_local = self.workloads.nodes.values().any(|node| it.is_local_to(node));
                return (is_local == (self.without == Some(ZonalVolumes))).then_some(item);
            }
            (Some(DisruptionBudgets), Item::DisruptionBudget(_)) | (Some(SoleReplicas), Item::Deployment(_)) => {
                return None;
            }
            (Some(DepartingNodes), Item::Pod(it)) if focus.departing.contains(&it.node) => {
                return focus.leaving.contains_key(&it.node).then_some(item);
            }
            (Some(StartupTaint), Item::Node(it)) => Arc::make_mut(it).taints.retain(|taint| taint.key != "startup"),
            (Some(ScaleDownMark), Item::Node(it)) => Arc::make_mut(it).has_scale_down_mark = true,
            (Some(DeadNodeAfter), Item::Node(it)) if it.unreachable_since.is_some() => {
                Arc::make_mut(it).unreachable_since = Some(timestamp(-DAY));
            }
            _ => {}
        }
        Some(item)
    }
}
