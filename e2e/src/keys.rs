//! Label and annotation keys, spelled out here so that a typo in the controller cannot hide.

pub const REFRESH: &str = "cluster.x-k8s.io/refresh";
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
pub const DELETE_MACHINE: &str = "cluster.x-k8s.io/delete-machine";
pub const REMEDIATE_MACHINE: &str = "cluster.x-k8s.io/remediate-machine";
pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
pub const DEPLOYMENT_NAME: &str = "cluster.x-k8s.io/deployment-name";
pub const SET_NAME: &str = "cluster.x-k8s.io/set-name";
pub const POOL_NAME: &str = "cluster.x-k8s.io/pool-name";
pub const CLONED_FROM_NAME: &str = "cluster.x-k8s.io/cloned-from-name";
pub const SKIP_REMEDIATION: &str = "cluster.x-k8s.io/skip-remediation";
pub const REMEDIATION_IN_PROGRESS: &str = "controlplane.cluster.x-k8s.io/remediation-in-progress";
/// The prefix of every pre-drain hook.
pub const PRE_DRAIN: &str = "pre-drain.delete.hook.machine.cluster.x-k8s.io/";
pub const TEMPLATE_HASH: &str = "machine-template-hash";
pub const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";
pub const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const HOST: &str = "example.com/host";
pub const GPU: &str = "example.com/gpu";
pub const NO_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
pub const HOSTNAME: &str = "kubernetes.io/hostname";

/// The prefix of every mark that the controller makes.
pub const OURS: &str = "refresh.cluster.x-k8s.io/";
pub const CAMPAIGN: &str = "refresh.cluster.x-k8s.io/campaign";
pub const CLAIM: &str = "refresh.cluster.x-k8s.io/claim";
pub const ATTEMPT: &str = "refresh.cluster.x-k8s.io/attempt";
pub const DETACHED: &str = "refresh.cluster.x-k8s.io/detached-from";
pub const HELD: &str = "refresh.cluster.x-k8s.io/held";
pub const FINALIZER: &str = "refresh.cluster.x-k8s.io/hold";
pub const GUARD_HOOK: &str = "pre-drain.delete.hook.machine.cluster.x-k8s.io/machine-refresh-guard";
pub const KEEP_HOOK: &str = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/machine-refresh-keep";
/// The prefix of every gate.
pub const GATE: &str = "gate.refresh.cluster.x-k8s.io/";
pub const RETRY: &str = "refresh.cluster.x-k8s.io/retry";
pub const DISMISSED: &str = "refresh.cluster.x-k8s.io/dismissed";
pub const FIELD_MANAGER: &str = "machine-refresh";

/// On Nodes and volumes: which Cluster's share of the one workload API server they belong to.
pub const TENANT: &str = "bed.test/tenant";
/// The label by which a stand-alone MachineSet selects its Machines, beside their Cluster's name.
pub const MEMBER_OF: &str = "bed.test/member-of";
/// An annotation that is changed only to have Cluster API look at an object again.
pub const NUDGE: &str = "bed.test/nudge";
/// The `NoSchedule` taint that every Node keeps, as those of a dedicated pool do.
pub const DEDICATED: &str = "bed.test/dedicated";
