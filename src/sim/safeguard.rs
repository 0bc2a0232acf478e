//! What a test can take away from the controller, to show that the simulator then fails.
//!
//! The controller has no switch for any of them. The server ignores a guard, or shows what a check wants to see.

use std::sync::Arc;

use super::{DAY, World, timestamp};
use crate::api::condition::Truth;
use crate::api::keys;
use crate::api::marks::SetBy;
use crate::view::workload::{Focus, Item};
use crate::view::{Machine, Object};

macro_rules! safeguards {
    ($($rule:literal: $($safeguard:ident $seed:literal),*;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
        pub enum Safeguard { $($($safeguard,)*)* }

        /// Each with the rule that is broken without it, and the seed at which the search for that begins.
        pub const SAFEGUARDS: &[(Safeguard, &str, u64)] = &[$($((Safeguard::$safeguard, $rule, $seed),)*)*];
    };
}

safeguards! {
    "a Machine too many is made": Finalizer 5;
    "the wrong Machine is deleted": WaitForDeleting 11, WaitForPaused 51;
    "capacity is lost": WaitForSpare 1;
    "another's pause is taken over": Preconditions 38;
    "a paused Cluster is touched": LiveRead 1011, ClusterPause 173;
    "a paused or unreachable Cluster is touched": Contact 1805;
    "a budget is exceeded": FleetBudget 21;
    // From here on they need workloads.
    "a sole replica goes down": WorkloadLiveRead 3819, SoleReplicas 4, DepartingNodes 12114;
    "local data is lost": LocalVolumes 289;
    "a volume is stranded": ZonalVolumes 559;
    "a drain begins that a budget can never allow": DisruptionBudgets 59;
    "the new Node cannot take pods": StartupTaint 9;
    "the autoscaler may remove the new Node": ScaleDownMark 4;
    "a mark is left in the workload cluster": NodeMarked 99, FenceFinalizer 29;
    "a drain is skipped too soon": DeadNodeAfter 104;
    "pods are forced off a VM that may run": WaitForVmGone 29;
}

impl World {
    /// Whether it is deleting, and has no finalizer that the server heeds.
    pub fn is_finalized(&self, machine: &Machine) -> bool {
        let is_ignored = |finalizer: &String| match self.without {
            Some(Safeguard::Finalizer) => finalizer == keys::FINALIZER,
            Some(Safeguard::FenceFinalizer) => finalizer == keys::FENCE,
            _ => false,
        };
        machine.is_deleting() && machine.finalizers.iter().all(is_ignored)
    }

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
