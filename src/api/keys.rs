//! Every label, annotation, finalizer and condition type that we read or write.

/// Every mark of ours starts with this: the key, or on a key of Cluster API's, the value.
pub const OURS: &str = "refresh.cluster.x-k8s.io/";

/// The user's request, on a Machine or a pool. We never write it.
pub const REFRESH: &str = "cluster.x-k8s.io/refresh";
/// The user's request to run an ended MachineRefresh again.
pub const RETRY: &str = "refresh.cluster.x-k8s.io/retry";
/// The value of [`RETRY`] that asks for the Machine by name, so that no window or brake holds it.
pub const BY_NAME: &str = "by-name";
/// Beside [`REFRESH`]: the [`Details`](super::request::Details) of that request.
pub const REQUEST_DETAILS: &str = "refresh.cluster.x-k8s.io/request-details";
/// The prefix of an annotation that closes a gate. Its value says why.
pub const GATE: &str = "gate.refresh.cluster.x-k8s.io/";
/// The name of the gate by which a campaign holds its own MachineRefreshes.
pub const CAMPAIGN_GATE: &str = "campaign";
/// A label on a MachineRefresh: the RefreshCampaign that has made it.
pub const CAMPAIGN: &str = "refresh.cluster.x-k8s.io/campaign";
/// On such a MachineRefresh: that campaign's UID, since a later one may have its name. On the campaign too, to tell it from a
/// restored copy.
pub const CAMPAIGN_UID: &str = "refresh.cluster.x-k8s.io/campaign-uid";
/// On such a MachineRefresh: the number of its stage.
pub const CAMPAIGN_STAGE: &str = "refresh.cluster.x-k8s.io/campaign-stage";
/// On such a MachineRefresh: the campaign no longer asks. It goes on if others do.
pub const WITHDRAWN: &str = "refresh.cluster.x-k8s.io/withdrawn";
/// The options that a campaign adds to someone else's MachineRefresh for one of its targets.
pub const LENDABLE: [&str; 3] = ["cordon", "keep", "avoid"];
/// On that MachineRefresh, and followed by such an option: the UID of the campaign, which takes it off when it ends.
pub const LENT: &str = "refresh.cluster.x-k8s.io/campaign-added-";

/// On a MachineDeployment: the [`Claim`](super::claim::Claim).
pub const CLAIM: &str = "refresh.cluster.x-k8s.io/claim";
/// On a Machine: the [`Attempt`](super::attempt::Attempt).
pub const ATTEMPT: &str = "refresh.cluster.x-k8s.io/attempt";
/// On a MachineSet: when we raised its replicas. Written and removed together with the count.
pub const SURGE: &str = "refresh.cluster.x-k8s.io/surge";
/// The prefix of a value of [`SURGE`] that raises nothing. Writing it makes a raise that is on its way fail.
pub const VOID: &str = "void-";
/// The value of `delete-machine` on the Machine that its set should delete if it has one too many because of us.
pub const SURPLUS: &str = "refresh.cluster.x-k8s.io/surplus";
/// On a Machine: the [`Retirement`](super::marks::Retirement).
pub const RETIRING: &str = "refresh.cluster.x-k8s.io/retiring";
/// On a Machine: keeps it until its MachineSet would not replace it, and its record has the outcome.
pub const FINALIZER: &str = "refresh.cluster.x-k8s.io/hold";
/// On a control-plane Machine: its spare is not usable yet. Our ValidatingAdmissionPolicy denies its deletion.
pub const HELD: &str = "refresh.cluster.x-k8s.io/held";
/// Goes with [`HELD`], and holds the drain where that policy is not installed.
pub const PRE_DRAIN_HOOK: &str = "pre-drain.delete.hook.machine.cluster.x-k8s.io/machine-refresh";
/// The value of `skip-remediation` that goes with [`HELD`]. With its capital letter it names no MachineHealthCheck.
pub const SKIPPED_WHILE_HELD: &str = "refresh.cluster.x-k8s.io/Held";
/// Its value on a Machine that is handed back though a health check finds it well, and would undo our request.
pub const SKIPPED_WHILE_HANDED_BACK: &str = "refresh.cluster.x-k8s.io/HandedBack";
/// On a Machine: the [`Reboot`](super::reboot::Reboot). On the request that we make for it: since when that lasts.
pub const REBOOT: &str = "refresh.cluster.x-k8s.io/reboot";
/// On each Machine under `guardDeletes`, and on one that has [`REBOOT`].
pub const GUARD_HOOK: &str = "pre-drain.delete.hook.machine.cluster.x-k8s.io/machine-refresh-guard";
/// On a Machine whose VM is to stay. To remove it discards the VM.
pub const KEEP_HOOK: &str = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/machine-refresh-keep";
/// On such a Machine: since when it is drained, and out of its pool.
pub const KEPT: &str = "refresh.cluster.x-k8s.io/kept";
/// The value of `skip-remediation` that goes with [`KEPT`].
pub const SKIPPED_WHILE_KEPT: &str = "refresh.cluster.x-k8s.io/Kept";
/// On a Machine: we have asked its owner to remediate it.
pub const HANDED_BACK: &str = "refresh.cluster.x-k8s.io/handed-back";
/// The reason of the conditions by which we ask that.
pub const BY_US: &str = "HandedBackByMachineRefresh";
/// In format 2, the `set-name` of a Machine that is detached from a set which selects by that label.
pub const NO_SET: &str = "machine-refresh.detached";
/// On a MachineRefresh: the [`Ledger`](super::ledger::Ledger).
pub const LEDGER: &str = "refresh.cluster.x-k8s.io/ledger";
/// On a Machine: the requests that are ignored, because a user deleted their MachineRefresh.
pub const DISMISSED: &str = "refresh.cluster.x-k8s.io/dismissed";
/// On a Machine: its Node, or a pod on it, may have marks of ours.
pub const NODE_MARKED: &str = "refresh.cluster.x-k8s.io/node-marked";
/// The value of [`NODE_MARKED`] once the Node is cordoned for `spec.cordon`, and need not be watched any more.
pub const NODE_IS_CORDONED: &str = "cordoned";
/// Its value once the Node has the taint [`NEXT_TO_GO`], and need not be watched any more.
pub const NODE_IS_TAINTED: &str = "tainted";
/// A `PreferNoSchedule` taint on a Node whose refresh waits, so that a pod does not have to move twice.
pub const NEXT_TO_GO: &str = "refresh.cluster.x-k8s.io/next-to-go";
/// On a Node: the [`NodeDrain`](super::drain::NodeDrain).
pub const DRAIN: &str = "refresh.cluster.x-k8s.io/drain";
/// On a pod that has come back to a cordoned Node: its label `cluster.x-k8s.io/drain=skip` is ours.
pub const CAME_BACK: &str = "refresh.cluster.x-k8s.io/came-back";
/// On a Machine and its unreachable Node: the finalizer that keeps them until their pods are freed.
pub const FENCE: &str = "refresh.cluster.x-k8s.io/fence";
/// On a new Node: its `scale-down-disabled` is ours.
pub const SHIELDED: &str = "refresh.cluster.x-k8s.io/shielded";
/// On an old Node: since when pods are being moved off it.
pub const MOVING: &str = "refresh.cluster.x-k8s.io/moving-since";
/// On an old Node: its cordon is ours.
pub const CORDONED: &str = "refresh.cluster.x-k8s.io/cordoned";
/// On a Machine or a pod: the MachineSet or ReplicaSet that we took it out of.
pub const DETACHED: &str = "refresh.cluster.x-k8s.io/detached-from";

/// The user's instruction, on a Machine, to go on whatever the workloads say.
pub const SKIP_CHECKS: &str = "refresh.cluster.x-k8s.io/skip-workload-checks";
/// The user's request, on a pod, to let it end before its Node is drained.
pub const DO_NOT_DISRUPT: &str = "refresh.cluster.x-k8s.io/do-not-disrupt";
/// The user's choice, on a Deployment, in place of the policy's `soleReplicas`.
pub const SOLE_REPLICAS: &str = "refresh.cluster.x-k8s.io/sole-replicas";

/// Our condition on Machines and pools.
pub const REFRESHING: &str = "Refreshing";

/// Cluster API's own keys.
pub mod capi {
    pub const PAUSED: &str = "cluster.x-k8s.io/paused";
    pub const DELETE_MACHINE: &str = "cluster.x-k8s.io/delete-machine";
    pub const SKIP_REMEDIATION: &str = "cluster.x-k8s.io/skip-remediation";
    pub const REMEDIATE_MACHINE: &str = "cluster.x-k8s.io/remediate-machine";
    pub const EXCLUDE_DRAINING: &str = "machine.cluster.x-k8s.io/exclude-node-draining";
    pub const EXCLUDE_VOLUME_WAIT: &str = "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach";
    /// The API group that most infrastructure providers share.
    pub const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";
    pub const MACHINE_FINALIZER: &str = "machine.cluster.x-k8s.io";
    pub const DRAIN: &str = "cluster.x-k8s.io/drain";
    pub const PRE_DRAIN_PREFIX: &str = "pre-drain.delete.hook.machine.cluster.x-k8s.io";
    pub const REVISION: &str = "machinedeployment.clusters.x-k8s.io/revision";
    pub const AUTOSCALER_MIN: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
    pub const AUTOSCALER_MAX: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";
    pub const AUTOSCALER_TIME_LIMIT: &str = "cluster.x-k8s.io/autoscaling-options-maxnodeprovisiontime";
    pub const SKIP_PREFLIGHT: &str = "machineset.cluster.x-k8s.io/skip-preflight-checks";
    pub const IN_PLACE_PREFIX: &str = "in-place-updates.internal.cluster.x-k8s.io/";
    pub const CLONED_FROM_NAME: &str = "cluster.x-k8s.io/cloned-from-name";
    pub const CLONED_FROM_KIND: &str = "cluster.x-k8s.io/cloned-from-groupkind";
    pub const REMEDIATING: &str = "controlplane.cluster.x-k8s.io/remediation-in-progress";

    pub const HEALTH_CHECK_SUCCEEDED: &str = "HealthCheckSucceeded";
    pub const OWNER_REMEDIATED: &str = "OwnerRemediated";

    pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
    pub const DEPLOYMENT_NAME: &str = "cluster.x-k8s.io/deployment-name";
    pub const TOPOLOGY_DEPLOYMENT_NAME: &str = "topology.cluster.x-k8s.io/deployment-name";
    pub const SET_NAME: &str = "cluster.x-k8s.io/set-name";
    pub const TEMPLATE_HASH: &str = "machine-template-hash";
    pub const MACHINE_POOL_NAME: &str = "cluster.x-k8s.io/pool-name";
    pub const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";
    pub const CONTROL_PLANE_NAME: &str = "cluster.x-k8s.io/control-plane-name";
    pub const WATCH_FILTER: &str = "cluster.x-k8s.io/watch-filter";
}

/// The keys of Kubernetes and its add-ons, in a workload cluster.
pub mod kubernetes {
    pub const ZONE: &str = "topology.kubernetes.io/zone";
    pub const HOSTNAME: &str = "kubernetes.io/hostname";
    pub const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";
    pub const NO_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
    pub const CSI_DRIVERS: &str = "csi.volume.kubernetes.io/nodeid";
    pub const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";
    pub const TEMPLATE_HASH: &str = "pod-template-hash";
    pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
    pub const KARPENTER_DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
    pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    pub const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
}
