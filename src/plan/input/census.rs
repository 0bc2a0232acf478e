//! A count of a Cluster's worker Nodes, for the rules that look beyond one pool.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::oldest_baseline;
use crate::api::marks::Retirement;
use crate::view::{Machine, MachineDeployment};

#[derive(Clone, Debug, Default)]
pub struct Census {
    pub replicas: usize,
    pub zones: BTreeMap<Option<String>, NodeCount>,
    /// The Nodes whose Machines are being deleted, or are about to be.
    pub leaving: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NodeCount {
    pub nodes: usize,
    pub sick: usize,
}

impl Census {
    /// Adds a pool. Its spares are left out: they would make an outage look smaller.
    ///
    /// A Machine that a health check asks for counts as sick, also if another check has called it well.
    pub fn count<'a>(
        &mut self,
        pool: &MachineDeployment,
        machines: impl IntoIterator<Item = &'a Arc<Machine>>,
        has_request: impl Fn(&str) -> bool,
    ) {
        self.replicas += pool.replicas as usize;
        let machines = Vec::from_iter(machines);
        let baseline = oldest_baseline(machines.iter().copied());
        for machine in machines {
            let is_in_attempt = machine.readable_attempt().is_some_and(|attempt| attempt.target.dropped.is_none());
            let is_retired = machine.is_deleting() || matches!(machine.retirement, Some(Retirement::SpareFor(_)));
            if is_retired || is_in_attempt || pool.replacing().any(|name| name == machine.name()) {
                self.leaving.extend(machine.node.clone());
            }
            // Also one with an attempt of its own, or to begin that could trip the brake, and to end it lift it.
            let is_new = baseline.is_some_and(|baseline| !baseline.existing.contains(machine.name()));
            let is_spare = pool.has_spare(machine.name()) || is_new;
            if !machine.is_deleting() && machine.node.is_some() && !is_spare {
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
