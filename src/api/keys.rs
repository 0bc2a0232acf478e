//! Every label, annotation, finalizer and condition type that we read or write.

/// Every mark of ours starts with this: the key, or on a key of Cluster API's, the value.
pub const OURS: &str = "refresh.cluster.x-k8s.io/";

/// The user's request, on a Machine or a MachineDeployment. We never write it.
pub const REFRESH: &str = "cluster.x-k8s.io/refresh";
/// The user's request to run an ended MachineRefresh again.
pub const RETRY: &str = "refresh.cluster.x-k8s.io/retry";

/// On a MachineDeployment: the [`Claim`](super::claim::Claim).
pub const CLAIM: &str = "refresh.cluster.x-k8s.io/claim";
/// On a MachineSet: when we raised its replicas. Written and removed together with the count.
pub const SURGE: &str = "refresh.cluster.x-k8s.io/surge";
/// On a Machine: the [`Retirement`](super::marks::Retirement).
pub const RETIRING: &str = "refresh.cluster.x-k8s.io/retiring";
/// On a Machine: keeps it counted by its MachineSet until the replicas are lowered.
pub const FINALIZER: &str = "refresh.cluster.x-k8s.io/hold";
/// On a MachineRefresh: the [`Ledger`](super::ledger::Ledger).
pub const LEDGER: &str = "refresh.cluster.x-k8s.io/ledger";

/// Our condition on Machines and MachineDeployments.
pub const REFRESHING: &str = "Refreshing";

/// Cluster API's own keys.
pub mod capi {
    pub const PAUSED: &str = "cluster.x-k8s.io/paused";
    pub const DELETE_MACHINE: &str = "cluster.x-k8s.io/delete-machine";
    pub const SKIP_REMEDIATION: &str = "cluster.x-k8s.io/skip-remediation";
    pub const REMEDIATE_MACHINE: &str = "cluster.x-k8s.io/remediate-machine";
    pub const REVISION: &str = "machinedeployment.clusters.x-k8s.io/revision";
    pub const IN_PLACE_PREFIX: &str = "in-place-updates.internal.cluster.x-k8s.io/";

    pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
    pub const DEPLOYMENT_NAME: &str = "cluster.x-k8s.io/deployment-name";
    pub const MACHINE_POOL_NAME: &str = "cluster.x-k8s.io/pool-name";
    pub const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";
    pub const WATCH_FILTER: &str = "cluster.x-k8s.io/watch-filter";
}
