//! What is read and done in a workload cluster.
