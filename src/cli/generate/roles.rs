//! Every role that an install has. The controller's own come from the lists that it checks at start-up.

use super::markdown::{code, table};
use crate::api::keys::capi::INFRASTRUCTURE;
use crate::api::{GROUP, MANAGER};
use crate::runtime::permissions::{
    CAMPAIGNS, CAPI, CONTROL_PLANE, CONTROL_PLANES, FLEET, FLEET_POLICIES, INFRASTRUCTURE_MACHINES, LEADER_ELECTION,
    Permission, READ, WORKLOAD_ACCESS, allow,
};

/// A role: the name of its file in the chart, who has it, and its permissions.
pub struct Role(pub &'static str, &'static str, &'static [&'static [Permission]]);

pub const ALL: &[Role] = &[
    Role("fleet", "The controller has it in every namespace that it looks after.", &[FLEET]),
    Role(
        "workload-access",
        "The controller has it in the same namespaces, unless it is installed without workload access.",
        &[WORKLOAD_ACCESS],
    ),
    Role(
        "control-planes",
        "The controller has it in the same namespaces, if it is installed with control planes.",
        &[CONTROL_PLANES, INFRASTRUCTURE_MACHINES],
    ),
    Role(
        "campaigns",
        "The controller has it for the whole cluster, unless it is installed for one namespace.",
        &[CAMPAIGNS],
    ),
    Role(
        "fleet-policies",
        "The same. An instance for one namespace obeys FleetRefreshPolicies only if you bind this for the whole cluster.",
        &[FLEET_POLICIES],
    ),
    Role(
        "reboots",
        "The controller has it in every namespace that it looks after. So it has `machine-refresh-remediators`, which \
         gathers every ClusterRole with the label `refresh.cluster.x-k8s.io/aggregate-to-remediators: \"true\"`.",
        &[REBOOTS],
    ),
    Role("leader-election", "The controller has it in its own namespace.", &[LEADER_ELECTION]),
    Role("health-checks", "Cluster API's manager has it, by aggregation.", &[HEALTH_CHECKS]),
    Role("view", "For people who follow refreshes. Nobody has it until you bind it.", &[VIEW]),
    Role(
        "on-call",
        "For people who ask for refreshes and change no setting: all of the view role, and these. Nobody has it until you bind it.",
        &[ON_CALL],
    ),
    Role(
        "doctor",
        "A Role in the controller's namespace, beside any of these. Nobody has it until you bind it.",
        &[DOCTOR],
    ),
    Role(
        "edit",
        "For people who ask for refreshes: all of the view role, and these. Nobody has it until you bind it.",
        &[EDIT],
    ),
];

const HEALTH_CHECKS: &[Permission] = &[
    allow(READ, GROUP, &["refreshremediationtemplates"])
        .purpose("To read the template that a MachineHealthCheck names."),
    allow(&["get", "list", "watch", "create", "delete"], GROUP, &["refreshremediations"])
        .purpose("To ask for a sick Machine's refresh, and to withdraw the request."),
];

const REBOOTS: &[Permission] = &[
    allow(
        &["get"],
        INFRASTRUCTURE,
        &["metal3remediationtemplates", "hetznerbaremetalremediationtemplates", "hcloudremediationtemplates"],
    )
    .purpose("To read the template that `tryFirst` names."),
    allow(
        &["get", "create", "delete"],
        INFRASTRUCTURE,
        &["metal3remediations", "hetznerbaremetalremediations", "hcloudremediations"],
    )
    .purpose("To ask for a sick Machine's reboot, and to withdraw the request."),
];

const OURS: &[&str] =
    &["machinerefreshes", "poolrefreshes", "refreshpolicies", "refreshremediations", "refreshremediationtemplates"];
const CLUSTER_APIS: &[&str] = &[
    "clusters",
    "machinedeployments",
    "machinesets",
    "machinepools",
    "machines",
    "machinehealthchecks",
    "machinedrainrules",
];
const VIEW: &[Permission] = &[
    allow(READ, GROUP, OURS).purpose("To see the records and the settings."),
    allow(READ, GROUP, &["refreshcampaigns", "campaigntargets", "campaignreports"])
        .purpose("To follow campaigns. Only a ClusterRoleBinding grants this."),
    allow(READ, GROUP, &["fleetrefreshpolicies"])
        .purpose("To see the fleet's settings, also in a dry run. Only a ClusterRoleBinding grants this."),
    allow(READ, CAPI, CLUSTER_APIS).purpose("To find a Node's Machine, and to plan a dry run."),
    allow(READ, CONTROL_PLANE, &["kubeadmcontrolplanes"]).purpose("To plan a dry run for a control plane."),
];

const ON_CALL: &[Permission] = &[
    allow(WRITE, GROUP, &["machinerefreshes"])
        .purpose("To ask for, cancel and retry refreshes, also outside a window."),
    allow(READ, "", &["events"]).purpose("To see a refresh's steps with `kubectl describe` and `kubectl events`."),
    allow(READ, "events.k8s.io", &["events"]).purpose("The same, for tools that use this API."),
];

const DOCTOR: &[Permission] = &[
    allow(&["list"], "apps", &["deployments"]).purpose("To see the controller's release, flags and replicas."),
    allow(&["list"], "coordination.k8s.io", &["leases"]).purpose("To see whether a replica leads."),
];

const WRITE: &[&str] = &["create", "update", "patch", "delete"];
const EDIT: &[Permission] = &[
    allow(WRITE, GROUP, &["machinerefreshes", "refreshpolicies", "refreshremediationtemplates"])
        .purpose("To ask for, cancel and retry refreshes, and to change the settings."),
    allow(WRITE, GROUP, &["fleetrefreshpolicies"])
        .purpose("To change the settings of every namespace. Only a ClusterRoleBinding grants this."),
    allow(WRITE, GROUP, &["refreshcampaigns"]).purpose(
        "To create, pause, approve and cancel campaigns, in any namespace. Only a ClusterRoleBinding grants this.",
    ),
];

/// The `rules` of a Role or a ClusterRole, in YAML.
pub fn rules(Role(id, _, permissions): &Role) -> String {
    let rule = |Permission { group, resources, verbs, purpose }: &Permission| {
        let (resources, verbs) = (resources.join(", ").replace('*', "\"*\""), verbs.join(", "));
        format!("# {purpose}\n- apiGroups: [{group:?}]\n  resources: [{resources}]\n  verbs: [{verbs}]\n")
    };
    let included = if matches!(*id, "on-call" | "edit") { VIEW } else { &[] };
    included.iter().chain(permissions.iter().copied().flatten()).map(rule).collect()
}

/// The role's section of the reference.
pub fn section(Role(id, about, permissions): &Role) -> String {
    let rows = permissions.iter().copied().flatten().map(|permission| {
        let group = if permission.group.is_empty() { "core".to_owned() } else { code([permission.group]) };
        [group, code(permission.resources), permission.verbs.join(", "), permission.purpose.to_owned()]
    });
    let name = if *id == "fleet" { MANAGER.to_owned() } else { format!("{MANAGER}-{id}") };
    format!("\n### {name}\n\n{about}\n{}", table(["group", "resources", "verbs", "why"], rows))
}
