//! A count of a Cluster's worker Nodes, for the rules that look beyond one pool.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::view::{Machine, MachineDeployment};

#[derive(Clone, Debug, Default)]
pub struct Census {
    pub replicas: usize,
    pub zones: BTreeMap<Option<String>, NodeCount>,
    /// The Nodes whose Machines are being deleted, or are claimed for that.
    pub leaving: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NodeCount {
    pub nodes: usize,
    pub sick: usize,
}

impl Census {
    /// Adds a pool. Its spares are left out: they would make an outage look smaller.
    pub fn count<'a>(&mut self, pool: &MachineDeployment, machines: impl IntoIterator<Item = &'a Arc<Machine>>) {
        self.replicas += pool.replicas as usize;
        for machine in machines {
            if machine.is_deleting() || pool.replacing().any(|name| name == machine.name()) {
                self.leaving.extend(machine.node.clone());
            }
            if !machine.is_deleting() && machine.node.is_some() && !pool.has_spare(machine.name()) {
                let tally = self.zones.entry(machine.zone.clone()).or_default();
                tally.nodes += 1;
                tally.sick += usize::from(machine.is_sick());
            }
        }
    }

    pub fn total(&self) -> NodeCount {
        let add =
            |sum: NodeCount, zone: &NodeCount| NodeCount { nodes: sum.nodes + zone.nodes, sick: sum.sick + zone.sick };
        self.zones.values().fold(NodeCount::default(), add)
    }
}
