//! The pods on the Node: checks before the drain, sole replicas, dead Nodes and zones.
