//! Everything that the controller must be allowed to do, and why.

use crate::api::GROUP;
use crate::api::keys::capi::INFRASTRUCTURE;

type Words = &'static [&'static str];

#[derive(Clone, Copy)]
pub struct Permission {
    pub group: &'static str,
    /// A subresource follows a slash.
    pub resources: Words,
    pub verbs: Words,
    pub purpose: &'static str,
}

pub const fn allow(verbs: Words, group: &'static str, resources: Words) -> Permission {
    Permission { group, resources, verbs, purpose: "" }
}

impl Permission {
    pub const fn purpose(self, purpose: &'static str) -> Self {
        Self { purpose, ..self }
    }
}

pub const CAPI: &str = "cluster.x-k8s.io";
pub const READ: Words = &["get", "list", "watch"];

/// In every namespace that it looks after.
pub const FLEET: &[Permission] = &[
    allow(READ, CAPI, &["clusters"]).purpose("To see whether a Cluster is paused, deleting or out of contact."),
    allow(&["list", "watch"], CAPI, &["machinehealthchecks"])
        .purpose("To name the check that asks, and to see when it overlooks a sick Machine."),
    allow(&["get", "list", "watch", "patch"], CAPI, &["machinedeployments", "machinesets"])
        .purpose("To pause and claim a pool, and to raise and lower its MachineSet."),
    allow(&["get", "list", "watch", "patch", "delete"], CAPI, &["machines"])
        .purpose("To detach, mark and delete the flagged Machine, or a spare."),
    allow(&["patch"], CAPI, &["machines/status", "machinedeployments/status"])
        .purpose("To write the Refreshing condition."),
    allow(&["get", "list", "watch", "create", "patch", "delete"], GROUP, &["machinerefreshes", "poolrefreshes"])
        .purpose("To keep the records, and remove them when they expire."),
    allow(READ, GROUP, &["refreshpolicies", "refreshremediations"])
        .purpose("To read the settings, and the health checks' requests."),
    allow(&["patch"], GROUP, &["machinerefreshes/status", "refreshpolicies/status"]).purpose("To report on them."),
    allow(&["create"], "events.k8s.io", &["events"]).purpose("To record each step."),
    allow(READ, CAPI, &["machinepools"]).purpose("To see a MachinePool's replicas, pause and annotation."),
    allow(&["patch"], CAPI, &["machinepools/status", "machinesets/status"])
        .purpose("To write the Refreshing condition on a MachinePool or a stand-alone MachineSet."),
    allow(&["get"], CONTROL_PLANE, &["*"]).purpose(
        "To see whether a Cluster's control plane, whose kind is the provider's, is being upgraded. A MachineSet makes no Machine meanwhile.",
    ),
];

pub const CONTROL_PLANE: &str = "controlplane.cluster.x-k8s.io";

/// In the same namespaces, with `--control-planes`.
pub const CONTROL_PLANES: &[Permission] = &[
    allow(&["get", "list", "watch", "patch"], CONTROL_PLANE, &["kubeadmcontrolplanes"])
        .purpose("To see whether it is busy, and to remove a remediation-in-progress that our spare has caused."),
    allow(&["patch"], CONTROL_PLANE, &["kubeadmcontrolplanes/status"]).purpose("To write the Refreshing condition."),
];

/// In the role for control planes too. A site may grant its own provider's kind in their place, so the start-up check
/// leaves them out.
pub const INFRASTRUCTURE_MACHINES: &[Permission] = &[
    allow(&["get", "patch"], INFRASTRUCTURE, &["*"]).purpose(
        "To change the cloned-from-name of the flagged Machine's infrastructure machine, whose kind is the provider's.",
    ),
    allow(&["get", "patch"], "vmware.infrastructure.cluster.x-k8s.io", &["vspheremachines"])
        .purpose("The same for vSphere in supervisor mode, which has a group of its own."),
];

/// For the whole cluster, since a campaign has no namespace. A controller for one namespace can do without them.
pub const CAMPAIGNS: &[Permission] = &[
    allow(&["list", "watch", "patch"], GROUP, &["refreshcampaigns"])
        .purpose("To run the campaigns, and to mark each so that a restored copy does not run."),
    allow(&["patch"], GROUP, &["refreshcampaigns/status"]).purpose("To report on them."),
    allow(&["get", "create"], GROUP, &["campaigntargets"]).purpose("To store which Machines each has chosen."),
    allow(&["create", "patch"], GROUP, &["campaignreports"]).purpose("To store what became of those."),
];

/// For the whole cluster too. A controller for one namespace obeys FleetRefreshPolicies only if it may watch them.
pub const FLEET_POLICIES: &[Permission] = &[
    allow(&["list", "watch"], GROUP, &["fleetrefreshpolicies"]).purpose("To read the fleet's settings."),
    allow(&["patch"], GROUP, &["fleetrefreshpolicies/status"]).purpose("To report on them."),
];

/// In its own namespace.
pub const LEADER_ELECTION: &[Permission] = &[allow(&["get", "create", "patch"], "coordination.k8s.io", &["leases"])
    .purpose("To elect one replica as the leader.")];

/// Where it looks after Clusters, unless `--workload-access=false`.
pub const WORKLOAD_ACCESS: &[Permission] = &[
    allow(&["get"], "", &["secrets"]).purpose("To read a Cluster's kubeconfig while it has a refresh under way."),
    allow(&["list"], CAPI, &["machinedrainrules"]).purpose("To know which pods the drain will skip."),
];

/// What is left of these for a controller that only observes.
pub fn watches_of(permissions: &[Permission]) -> Vec<Permission> {
    let watched = permissions.iter().filter(|permission| permission.verbs.contains(&"watch"));
    watched.map(|permission| Permission { verbs: &["list", "watch"], ..*permission }).collect()
}
