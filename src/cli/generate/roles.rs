//! Every role that an install has. The controller's own come from the lists that it checks at start-up.

use super::markdown::{Page, code};
use crate::api::GROUP;
use crate::runtime::permissions::{self, Permission};

pub struct Role {
    /// The name of its file in the chart.
    pub id: &'static str,
    name: &'static str,
    about: &'static str,
    /// A role that it includes whole.
    includes: &'static [Permission],
    permissions: &'static [Permission],
}

pub const ALL: &[Role] = &[
    Role {
        id: "fleet",
        name: "machine-refresh",
        about: "The controller has it in every namespace that it looks after.",
        includes: &[],
        permissions: permissions::FLEET,
    },
    Role {
        id: "workload-access",
        name: "machine-refresh-workload-access",
        about: "The controller has it in the same namespaces, unless it is installed without workload access.",
        includes: &[],
        permissions: permissions::WORKLOAD_ACCESS,
    },
    Role {
        id: "leader-election",
        name: "machine-refresh-leader-election",
        about: "The controller has it in its own namespace.",
        includes: &[],
        permissions: permissions::LEADER_ELECTION,
    },
    Role {
        id: "health-checks",
        name: "machine-refresh-health-checks",
        about: "Cluster API's manager has it, by aggregation.",
        includes: &[],
        permissions: HEALTH_CHECKS,
    },
    Role {
        id: "view",
        name: "machine-refresh-view",
        about: "For people who follow refreshes. Nobody has it until you bind it.",
        includes: &[],
        permissions: VIEW,
    },
    Role {
        id: "edit",
        name: "machine-refresh-edit",
        about: "For people who ask for refreshes: all of the view role, and these. Nobody has it until you bind it.",
        includes: VIEW,
        permissions: EDIT,
    },
];

const READ: &[&str] = &["get", "list", "watch"];

const HEALTH_CHECKS: &[Permission] = &[
    Permission {
        group: GROUP,
        resources: &["refreshremediationtemplates"],
        verbs: READ,
        purpose: "To read the template that a MachineHealthCheck names.",
    },
    Permission {
        group: GROUP,
        resources: &["refreshremediations"],
        verbs: &["get", "list", "watch", "create", "delete"],
        purpose: "To ask for a sick Machine's refresh, and to withdraw the request.",
    },
];

const VIEW: &[Permission] = &[
    Permission {
        group: GROUP,
        resources: &[
            "machinerefreshes",
            "poolrefreshes",
            "refreshpolicies",
            "refreshremediations",
            "refreshremediationtemplates",
        ],
        verbs: READ,
        purpose: "To see the records and the settings.",
    },
    Permission {
        group: "cluster.x-k8s.io",
        resources: &[
            "clusters",
            "machinedeployments",
            "machinesets",
            "machines",
            "machinehealthchecks",
            "machinedrainrules",
        ],
        verbs: READ,
        purpose: "To find a Node's Machine, and to plan a dry run.",
    },
];

const EDIT: &[Permission] = &[Permission {
    group: GROUP,
    resources: &["machinerefreshes", "refreshpolicies", "refreshremediationtemplates"],
    verbs: &["create", "update", "patch", "delete"],
    purpose: "To ask for, cancel and retry refreshes, and to change the settings.",
}];

impl Role {
    /// The `rules` of a Role or a ClusterRole, in YAML.
    pub fn rules(&self) -> String {
        let rule = |Permission { group, resources, verbs, purpose }: &Permission| {
            let (resources, verbs) = (resources.join(", "), verbs.join(", "));
            format!("# {purpose}\n- apiGroups: [{group:?}]\n  resources: [{resources}]\n  verbs: [{verbs}]\n")
        };
        self.includes.iter().chain(self.permissions).map(rule).collect()
    }
}

/// The end of the security page.
pub fn tables() -> String {
    let mut page = Page::default();
    for role in ALL {
        page.block(format!("### {}", role.name));
        page.block(role.about);
        let rows = role.permissions.iter().map(|permission| {
            let group = if permission.group.is_empty() { "core".to_owned() } else { code([permission.group]) };
            [group, code(permission.resources), permission.verbs.join(", "), permission.purpose.to_owned()]
        });
        page.table(["group", "resources", "verbs", "why"], rows);
    }
    format!("\n{}", page.text())
}
