//! What a pool asks of the budgets that it shares with other pools.

use jiff::Timestamp;

use crate::api::policy::FailureTolerance;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Trigger;
use crate::api::strategy::Strategy;
use crate::plan::gate::Candidate;
use crate::plan::input::{Context, Grant};

/// Who goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Sick,
    Named,
    WholePool,
    Aged,
    /// Its drain interrupts us, so it goes last.
    RunsController {
        is_sick: bool,
    },
}

/// What a pool would start now.
#[derive(Clone, Debug, PartialEq)]
pub struct Demand {
    pub cluster: String,
    pub cluster_budget: usize,
    /// The name of the most urgent Machine.
    pub first: String,
    /// One for each Machine, most urgent first.
    pub classes: Vec<Class>,
    pub since: Timestamp,
    /// The zone of each Machine.
    pub zones: Vec<Option<String>>,
    /// Whether it may start only while nothing is in flight in another zone.
    pub one_zone_at_a_time: bool,
    /// Whether its first step is a claim.
    pub claims: bool,
}

impl Class {
    pub fn of(Candidate { ctx, refresh, machine, .. }: &Candidate) -> Self {
        let is_other_host = machine.boot_id.zip(ctx.settings.own_boot_id).is_some_and(|(its, ours)| its != ours);
        let is_sick = machine.is_sick() || refresh.ledger.trigger == Trigger::HealthCheck;
        match refresh.ledger.trigger {
            _ if machine.node.is_some() && machine.node == ctx.settings.own_node && !is_other_host => {
                Self::RunsController { is_sick }
            }
            _ if is_sick => Self::Sick,
            Trigger::HealthCheck => Self::Sick,
            Trigger::GuardedDelete | Trigger::Direct | Trigger::MachineAnnotation | Trigger::DeploymentAnnotation => {
                Self::Named
            }
            Trigger::Campaign | Trigger::WholePool => Self::WholePool,
            Trigger::MaxAge => Self::Aged,
        }
    }

    /// A repair does not wait for refreshes that stand still: they may be waiting for it.
    pub fn is_repair(self) -> bool {
        matches!(self, Self::Sick | Self::RunsController { is_sick: true })
    }
}

impl Demand {
    pub(super) fn of(ctx: &Context, next: &[Candidate]) -> Self {
        Self {
            cluster: ctx.cluster_name().to_owned(),
            cluster_budget: ctx.rules.per_cluster.of(ctx.census.replicas.max(1)),
            first: next.first().map(|head| head.machine.name().to_owned()).unwrap_or_default(),
            classes: next.iter().map(Class::of).collect(),
            since: next.first().map_or(ctx.now, |head| head.refresh.ledger.requested),
            zones: next.iter().map(|candidate| candidate.machine.zone.clone()).collect(),
            one_zone_at_a_time: ctx.rules.failure_tolerance == FailureTolerance::Zone,
            claims: next.first().is_some_and(|head| head.strategy == Some(Strategy::Surge)),
        }
    }

    pub(super) fn why_held_back(&self, ctx: &Context, grant: Grant) -> Note {
        let (Self { cluster, cluster_budget, .. }, policy) = (self, ctx.policy_name());
        match grant.limit {
            Some(Reason::Queued) => super::queued(ctx),
            Some(Reason::ClusterBudget) => Reason::ClusterBudget.note(format!(
                "Waits for other refreshes in Cluster {cluster}, whose budget is {cluster_budget}. \
                 Raise budget.perCluster in {policy} for more."
            )),
            Some(Reason::OtherZoneInFlight) => Reason::OtherZoneInFlight.note(format!(
                "Waits for the refreshes in another zone of Cluster {cluster}: one zone goes at a time."
            )),
            _ => Reason::FleetBudget.note(
                "Waits for other refreshes in the fleet, whose last places are kept for namespaces that have none. Raise \
                 the controller's --max-concurrent-refreshes for more.",
            ),
        }
    }
}
