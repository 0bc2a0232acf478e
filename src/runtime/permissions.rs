//! Everything that the controller must be allowed to do, and why.

use crate::api;

pub struct Permission {
    pub group: &'static str,
    /// A subresource follows a slash.
    pub resources: &'static [&'static str],
    pub verbs: &'static [&'static str],
    pub purpose: &'static str,
}

const CAPI: &str = "cluster.x-k8s.io";

/// In every namespace that it looks after.
pub const FLEET: &[Permission] = &[
    Permission {
        group: CAPI,
        resources: &["clusters"],
        verbs: &["get", "list", "watch"],
        purpose: "To see whether a Cluster is paused, deleting or out of contact.",
    },
    Permission {
        group: CAPI,
        resources: &["machinehealthchecks"],
        verbs: &["list", "watch"],
        purpose: "To name the check that asks, and to see when it overlooks a sick Machine.",
    },
    Permission {
        group: CAPI,
        resources: &["machinedeployments", "machinesets"],
        verbs: &["get", "list", "watch", "patch"],
        purpose: "To pause and claim a pool, and to raise and lower its MachineSet.",
    },
    Permission {
        group: CAPI,
        resources: &["machines"],
        verbs: &["get", "list", "watch", "patch", "delete"],
        purpose: "To mark and delete the flagged Machine, or a spare.",
    },
    Permission {
        group: CAPI,
        resources: &["machines/status", "machinedeployments/status"],
        verbs: &["patch"],
        purpose: "To write the Refreshing condition.",
    },
    Permission {
        group: api::GROUP,
        resources: &["machinerefreshes", "poolrefreshes"],
        verbs: &["get", "list", "watch", "create", "patch", "delete"],
        purpose: "To keep the records, and remove them when they expire.",
    },
    Permission {
        group: api::GROUP,
        resources: &["refreshpolicies", "refreshremediations"],
        verbs: &["get", "list", "watch"],
        purpose: "To read the settings, and the health checks' requests.",
    },
    Permission {
        group: api::GROUP,
        resources: &["machinerefreshes/status", "refreshpolicies/status"],
        verbs: &["patch"],
        purpose: "To report on them.",
    },
    Permission { group: "events.k8s.io", resources: &["events"], verbs: &["create"], purpose: "To record each step." },
];

/// In its own namespace.
pub const LEADER_ELECTION: &[Permission] = &[Permission {
    group: "coordination.k8s.io",
    resources: &["leases"],
    verbs: &["get", "create", "patch"],
    purpose: "To elect one replica as the leader.",
}];

/// Where it looks after Clusters, unless `--workload-access=false`.
pub const WORKLOAD_ACCESS: &[Permission] = &[
    Permission {
        group: "",
        resources: &["secrets"],
        verbs: &["get"],
        purpose: "To read a Cluster's kubeconfig while it has a refresh under way.",
    },
    Permission {
        group: CAPI,
        resources: &["machinedrainrules"],
        verbs: &["list"],
        purpose: "To know which pods the drain will skip.",
    },
];

/// What is left of these for a controller that only observes.
pub fn watches_of(permissions: &[Permission]) -> Vec<Permission> {
    let watched = permissions.iter().filter(|permission| permission.verbs.contains(&"watch"));
    watched.map(|permission| Permission { verbs: &["list", "watch"], ..*permission }).collect()
}
