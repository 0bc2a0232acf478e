//! A policy's settings, parsed and checked.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::window::{Opening, Window};
use crate::api::policy::{
    BlockedDrains, DeadNodeAction, DrainBy, FailureTolerance, LocalVolumes, RefreshPolicySpec, SoleReplicas,
};
use crate::api::quantity::{DurationText, Share, parse_duration, parse_positive_duration};
use crate::api::strategy::StrategyChoice;

#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    pub paused: bool,
    pub per_pool: Share,
    pub per_cluster: Share,
    pub strategy: StrategyChoice,
    pub provision_timeout: Option<SignedDuration>,
    pub attempts: Option<u32>,
    pub failure_tolerance: FailureTolerance,
    pub drain_by: DrainBy,
    pub pod_timeout: SignedDuration,
    /// `None` leaves it to whether the cluster has load balancers.
    pub soak: Option<SignedDuration>,
    pub sole_replicas: SoleReplicas,
    pub sole_replicas_timeout: SignedDuration,
    /// How long a Node must be unreachable before it counts as dead.
    pub dead_after: SignedDuration,
    /// The same, if a dead Node is fenced. `None` if the action is `Wait`.
    pub fence_after: Option<SignedDuration>,
    pub also_fence: Vec<String>,
    pub local_volumes: LocalVolumes,
    pub blocked_drains: BlockedDrains,
    pub protected_pods_timeout: SignedDuration,
    pub guard_deletes: bool,
    pub max_machine_age: Option<SignedDuration>,
    pub max_unhealthy: Share,
    pub cooldown: SignedDuration,
    /// The copy of these rules that a MachineRefresh stores, for when its policy becomes invalid.
    pub settings: Value,
    pub windows: Vec<Window>,
}

impl Rules {
    /// The rules of a pool that has no policy.
    pub fn standard() -> &'static Self {
        static STANDARD: LazyLock<Rules> =
            LazyLock::new(|| Rules::of(&RefreshPolicySpec::default()).expect("the defaults are valid"));
        &STANDARD
    }

    /// The rules of a pool whose policy is invalid, if no MachineRefresh has stored the last valid ones.
    pub fn strictest() -> Self {
        Self { failure_tolerance: FailureTolerance::Zone, fence_after: None, ..Self::standard().clone() }
    }

    pub fn from_settings(settings: &Value) -> Option<Self> {
        Self::of(&RefreshPolicySpec::deserialize(settings).ok()?).ok()
    }

    pub fn of(spec: &RefreshPolicySpec) -> Result<Self, String> {
        let optional = |text: &Option<DurationText>| text.as_ref().map(|t| parse_positive_duration(&t.0)).transpose();
        let dead_after = field("deadNode.after", parse_duration(&spec.dead_node.after.0))?;
        let windows = spec.windows.iter().enumerate();
        Ok(Self {
            paused: spec.paused,
            per_pool: field("budget.perPool", spec.budget.per_pool.parse())?,
            per_cluster: field("budget.perCluster", spec.budget.per_cluster.parse())?,
            strategy: spec.strategy,
            provision_timeout: field("provisionTimeout", optional(&spec.provision_timeout))?,
            attempts: field("attempts", spec.attempts.map(attempts).transpose())?,
            failure_tolerance: spec.failure_tolerance,
            drain_by: spec.drain.by,
            pod_timeout: field("drain.podTimeout", parse_positive_duration(&spec.drain.pod_timeout.0))?,
            soak: field("drain.soak", spec.drain.soak.as_ref().map(|text| parse_duration(&text.0)).transpose())?,
            sole_replicas: spec.sole_replicas,
            sole_replicas_timeout: field("soleReplicasTimeout", parse_duration(&spec.sole_replicas_timeout.0))?,
            dead_after,
            fence_after: (spec.dead_node.action == DeadNodeAction::Fence).then_some(dead_after),
            also_fence: spec.dead_node.also_fence.iter().map(|kind| kind.trim().to_owned()).collect(),
            local_volumes: spec.local_volumes,
            blocked_drains: spec.blocked_drains,
            protected_pods_timeout: field("protectedPodsTimeout", parse_duration(&spec.protected_pods_timeout.0))?,
            guard_deletes: spec.guard_deletes,
            max_machine_age: field("maxMachineAge", optional(&spec.max_machine_age))?,
            max_unhealthy: field("brakes.maxUnhealthy", spec.brakes.max_unhealthy.parse())?,
            cooldown: field("brakes.cooldown", parse_duration(&spec.brakes.cooldown.0))?,
            settings: spec.settings(),
            windows: windows
                .map(|(index, window)| field(&format!("windows[{index}]"), Window::of(window)))
                .collect::<Result<_, _>>()?,
        })
    }

    pub fn opening(&self, now: Timestamp) -> Opening {
        Opening::of(&self.windows, now)
    }
}

pub fn field<T>(path: &str, value: Result<T, String>) -> Result<T, String> {
    value.map_err(|why| format!("spec.{path}: {why}"))
}

fn attempts(count: i32) -> Result<u32, String> {
    u32::try_from(count).ok().filter(|count| *count > 0).ok_or_else(|| "use 1 or more".to_owned())
}
