//! What a test can take away from the controller, to show that the simulator then fails.
//!
//! The controller has no switch for any of them. The server ignores a guard, or shows what a check wants to see.

use std::sync::Arc;

use super::{DAY, Request, World, timestamp};
use crate::api::condition::Truth;
use crate::api::keys;
use crate::api::marks::SetBy;
use crate::api::policy::DrainBy;
use crate::api::quantity::ShareText;
use crate::plan::Step;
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
    "a Machine too many is made": Finalizer 23;
    "the wrong Machine is deleted": WaitForDeleting 602, WaitForPaused 2072, SurplusMark 153;
    "capacity is lost": WaitForSpare 1, Barrier 1090;
    "another's pause is taken over": Preconditions 423;
    "a paused Cluster is touched": LiveRead 4470, ClusterPause 227;
    "a paused or unreachable Cluster is touched": Contact 681;
    "a budget is exceeded": FleetBudget 21;
    "a detached Machine is taken back": OneController 143;
    "another set adopts a detached Machine": Controller 1;
    "a closed gate is ignored": ClosedGates 308;
    "a VM that was to be kept is destroyed": KeepHook 25;
    "a guarded Machine is drained too soon": GuardHook 0;
    "the outage brake is ignored": OutageBrake 171;
    "a healthy Machine goes while a replacement is sick": LookBack 2902;
    "a set is raised without a pause": VoidRaise 1617;
    "stock Cluster API would have mended it": BusyPools 255;
    "VMs are made without bound": Slowdown 107;
    "a host is destroyed while it boots": WaitForBoot 22;
    // A control plane.
    "capacity is lost": PreDrainHook 1_000_000_023;
    "the wrong Machine is deleted": DeleteMark 1_000_000_022;
    "etcd loses a member": MaxSurge 1_000_000_150;
    "a control plane can no longer remediate": EndRemediation 1_000_001_018;
    "stock Cluster API would have mended it": HandBack 1_000_000_011;
    "a healthy Machine is handed back": LiveRequest 1_000_007_156;
    // A MachinePool.
    "capacity is lost": MissingMachines 3_000_000_021;
    // From here on they need workloads.
    "a sole replica goes down": WorkloadLiveRead 18029, SoleReplicas 259, DepartingNodes 247304;
    "a Machine goes before its pods run elsewhere": OwnDrain 149;
    "local data is lost": LocalVolumes 269;
    "a protected pod is evicted": ProtectedPods 319;
    "a volume is stranded": ZonalVolumes 6464;
    "a drain begins that a budget can never allow": DisruptionBudgets 564;
    "the new Node cannot take pods": StartupTaint 99;
    "the autoscaler may remove the new Node": ScaleDownMark 9;
    "a mark is left in the workload cluster": NodeMarked 199, FenceFinalizer 159;
    "a drain is skipped too soon": DeadNodeAfter 189;
    "pods are forced off a VM that may run": WaitForVmGone 269;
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

    /// Without `BusyPools`, no attempt begins until its pool is quiet, which is the only way that `Surge` works.
    pub fn holds_back(&self, request: &Request, pool: &str) -> bool {
        let is_first_step = matches!(request, Request::Step(Step::Begin { .. }));
        self.without == Some(Safeguard::BusyPools) && is_first_step && !self.is_quiet(pool)
    }

    pub fn let_through_if_quiet(&mut self) {
        for (pool, arrive) in std::mem::take(&mut self.held_back) {
            if self.is_quiet(&pool) { self.after(0, arrive) } else { self.held_back.push((pool, arrive)) }
        }
    }

    fn is_quiet(&self, name: &str) -> bool {
        let is_at_rest = |it: &Arc<Machine>| !it.is_deleting() && !it.outdated;
        self.api.pools.get(name).is_none_or(|pool| {
            self.api.machines_of(name).all(is_at_rest) && self.api.machines_of(name).count() == pool.replicas as usize
        })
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
                Arc::make_mut(it).node_marked &= it.pool().is_some_and(|pool| self.has_attempts(pool));
            }
            (WaitForPaused, Object::MachineDeployment(it)) if it.pause == SetBy::Us => {
                Arc::make_mut(it).seen_paused.status = Truth::True;
            }
            (VoidRaise, Object::MachineDeployment(it)) if self.is_changed_by_owner(it) => {
                if let Some(Ok(claim)) = &mut Arc::make_mut(it).claim {
                    Arc::make_mut(claim).set_version = None;
                }
            }
            (MaxSurge, Object::ControlPlane(it)) => Arc::make_mut(it).forbids_surge = false,
            (EndRemediation, Object::ControlPlane(it)) => Arc::make_mut(it).remediating = None,
            (HandBack, Object::Machine(it)) => Arc::make_mut(it).owner_remediation = None,
            (MissingMachines, Object::MachinePool(it)) => Arc::make_mut(it).replicas = 1,
            (ClosedGates, Object::Cluster(it)) => Arc::make_mut(it).gates.clear(),
            (OutageBrake, Object::Policy(it)) => {
                if let Ok(rules) = &mut Arc::make_mut(it).rules {
                    Arc::make_mut(rules).max_unhealthy = ShareText::Count(99).parse().unwrap();
                }
            }
            (Slowdown, Object::Policy(it)) => {
                if let Ok(rules) = &mut Arc::make_mut(it).rules {
                    Arc::make_mut(rules).cooldown = Default::default();
                }
            }
            (WaitForBoot, Object::Machine(it)) if it.is_rebooting() => {
                Arc::make_mut(Arc::make_mut(it).reboot.as_mut().unwrap()).timeout /= 10;
            }
            (OwnDrain, Object::Policy(it)) => {
                if let Ok(rules) = &mut Arc::make_mut(it).rules {
                    Arc::make_mut(rules).drain_by = DrainBy::ClusterApi;
                }
            }
            (LookBack, Object::MachineRefresh(it)) => {
                let ended = Arc::make_mut(it).ledger.iter_mut().filter(|ledger| !ledger.is_open());
                ended.for_each(|ledger| ledger.replacement = None);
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
            (Some(DepartingNodes), Item::Pod(it)) if focus.departing.contains(&it.node) && !focus.has_own(&it.node) => {
                Arc::make_mut(it).node = "one that stays".to_owned();
            }
            (Some(ProtectedPods), Item::Pod(it)) => Arc::make_mut(it).protection = None,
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
