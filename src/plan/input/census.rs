//! A count of a Cluster's worker Nodes, for the rules that look beyond one pool.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::oldest_baseline;
use crate::api::marks::Retirement;
use crate::view::{Machine, Pool};

#[derive(Clone, Debug, Default)]
pub struct Census {
    pub replicas: usize,
    pub zones: BTreeMap<Option<String>, NodeCount>,
    /// The Nodes whose Machines are being deleted, or are about to be.
    pub leaving: BTreeSet<String>,
    /// Whether a move has made one of those Machines forget its Node.
    pub has_unnamed: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NodeCount {
    pub nodes: usize,
    pub sick: usize,
}

impl Census {
    /// Adds a pool, with its Machines in the order of their names. Its spares are left out: they would make an outage look smaller. Of a control plane only the
    /// Nodes that leave count.
    ///
    /// A Machine that a health check asks for counts as sick, also if another check has called it well.
    pub fn count<'a>(
        &mut self,
        pool: Pool,
        machines: impl IntoIterator<Item = &'a Arc<Machine>>,
        has_request: impl Fn(&str) -> bool,
    ) {
        let is_of_workers = !matches!(pool, Pool::ControlPlane(_));
        self.replicas += if is_of_workers { pool.replicas() as usize } else { 0 };
        let claim = pool.readable_claim();
        let machines = Vec::from_iter(machines);
        let unclaimed = claim.map(|claim| claim.unknown(machines.iter().map(|it| it.name()))).unwrap_or_default();
        let baseline = oldest_baseline(machines.iter().copied());
        for machine in machines {
            let own = machine.readable_attempt().map(|attempt| &attempt.target);
            let mut targets = own.into_iter().chain(claim.and_then(|claim| claim.target(machine.name())));
            let is_retired = machine.is_deleting() || matches!(machine.retirement, Some(Retirement::SpareFor(_)));
            if is_retired || targets.any(|target| target.dropped.is_none()) {
                self.leaving.extend(machine.node.clone());
                self.has_unnamed |= machine.node.is_none() && machine.has_moved_attempt();
            }
            // A new Machine is left out even if it has an attempt of its own. Otherwise the start of that attempt could
            // trip the brake, and its end would lift the brake again.
            let is_new = baseline.is_some_and(|baseline| !baseline.existing.contains(machine.name()));
            let is_spare = is_new || unclaimed.contains(machine.name());
            if is_of_workers && !machine.is_deleting() && machine.node.is_some() && !is_spare {
                let tally = self.zones.entry(machine.zone.clone()).or_default();
                tally.nodes += 1;
                tally.sick +=
                    usize::from(machine.is_sick() || (has_request(machine.name()) && !machine.remediation_forced));
            }
        }
    }

    pub fn total(&self) -> NodeCount {
        let add =
            |sum: NodeCount, zone: &NodeCount| NodeCount { nodes: sum.nodes + zone.nodes, sick: sum.sick + zone.sick };
        self.zones.values().fold(NodeCount::default(), add)
    }
}
