//! The kinds that scenarios name.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
}

macro_rules! kinds {
    ($($constant:ident = $api_version:expr, $name:literal, $plural:literal, $namespaced:expr;)*) => {
        $(pub const $constant: Kind =
            Kind { api_version: $api_version, name: $name, plural: $plural, namespaced: $namespaced };)*
        pub(crate) const ALL_KINDS: &[Kind] = &[$($constant),*];
    };
}

const NAMESPACED: bool = true;
const GLOBAL: bool = false;
const CAPI: &str = "cluster.x-k8s.io/v1beta2";
const OURS: &str = "refresh.cluster.x-k8s.io/v1alpha1";
const INFRA: &str = "infrastructure.cluster.x-k8s.io/v1alpha1";
const CONTROL_PLANE: &str = "controlplane.cluster.x-k8s.io/v1alpha1";
const BOOTSTRAP: &str = "bootstrap.cluster.x-k8s.io/v1alpha1";
const BARE_METAL: &str = "infrastructure.cluster.x-k8s.io/v1beta1";
const DEV: &str = "infrastructure.cluster.x-k8s.io/v1beta2";
const KUBEADM: &str = "controlplane.cluster.x-k8s.io/v1beta2";
const KUBEADM_BOOTSTRAP: &str = "bootstrap.cluster.x-k8s.io/v1beta2";
const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";

kinds! {
    MACHINE_REFRESH = OURS, "MachineRefresh", "machinerefreshes", NAMESPACED;
    POOL_REFRESH = OURS, "PoolRefresh", "poolrefreshes", NAMESPACED;
    REFRESH_POLICY = OURS, "RefreshPolicy", "refreshpolicies", NAMESPACED;
    FLEET_POLICY = OURS, "FleetRefreshPolicy", "fleetrefreshpolicies", GLOBAL;
    CAMPAIGN = OURS, "RefreshCampaign", "refreshcampaigns", GLOBAL;
    CAMPAIGN_TARGETS = OURS, "CampaignTargets", "campaigntargets", GLOBAL;
    CAMPAIGN_REPORT = OURS, "CampaignReport", "campaignreports", GLOBAL;
    REMEDIATION = OURS, "RefreshRemediation", "refreshremediations", NAMESPACED;
    REMEDIATION_TEMPLATE = OURS, "RefreshRemediationTemplate", "refreshremediationtemplates", NAMESPACED;

    CLUSTER = CAPI, "Cluster", "clusters", NAMESPACED;
    CLUSTER_CLASS = CAPI, "ClusterClass", "clusterclasses", NAMESPACED;
    HEALTH_CHECK = CAPI, "MachineHealthCheck", "machinehealthchecks", NAMESPACED;
    MACHINE_DEPLOYMENT = CAPI, "MachineDeployment", "machinedeployments", NAMESPACED;
    MACHINE_SET = CAPI, "MachineSet", "machinesets", NAMESPACED;
    MACHINE_POOL = CAPI, "MachinePool", "machinepools", NAMESPACED;
    MACHINE = CAPI, "Machine", "machines", NAMESPACED;
    DRAIN_RULE = CAPI, "MachineDrainRule", "machinedrainrules", NAMESPACED;

    SIM_CLUSTER = INFRA, "SimCluster", "simclusters", NAMESPACED;
    SIM_CLUSTER_TEMPLATE = INFRA, "SimClusterTemplate", "simclustertemplates", NAMESPACED;
    SIM_MACHINE = INFRA, "SimMachine", "simmachines", NAMESPACED;
    SIM_MACHINE_TEMPLATE = INFRA, "SimMachineTemplate", "simmachinetemplates", NAMESPACED;
    SIM_MACHINE_POOL = INFRA, "SimMachinePool", "simmachinepools", NAMESPACED;
    SIM_CONTROL_PLANE = CONTROL_PLANE, "SimControlPlane", "simcontrolplanes", NAMESPACED;
    SIM_CONTROL_PLANE_TEMPLATE = CONTROL_PLANE, "SimControlPlaneTemplate", "simcontrolplanetemplates", NAMESPACED;
    SIM_CONFIG = BOOTSTRAP, "SimConfig", "simconfigs", NAMESPACED;
    SIM_CONFIG_TEMPLATE = BOOTSTRAP, "SimConfigTemplate", "simconfigtemplates", NAMESPACED;

    METAL3_REMEDIATION = BARE_METAL, "Metal3Remediation", "metal3remediations", NAMESPACED;
    METAL3_TEMPLATE = BARE_METAL, "Metal3RemediationTemplate", "metal3remediationtemplates", NAMESPACED;
    HETZNER_REMEDIATION = BARE_METAL, "HetznerBareMetalRemediation", "hetznerbaremetalremediations", NAMESPACED;
    HETZNER_TEMPLATE = BARE_METAL, "HetznerBareMetalRemediationTemplate", "hetznerbaremetalremediationtemplates", NAMESPACED;

    DEV_CLUSTER = DEV, "DevCluster", "devclusters", NAMESPACED;
    DEV_CLUSTER_TEMPLATE = DEV, "DevClusterTemplate", "devclustertemplates", NAMESPACED;
    DEV_MACHINE = DEV, "DevMachine", "devmachines", NAMESPACED;
    DEV_MACHINE_TEMPLATE = DEV, "DevMachineTemplate", "devmachinetemplates", NAMESPACED;
    KUBEADM_CONTROL_PLANE = KUBEADM, "KubeadmControlPlane", "kubeadmcontrolplanes", NAMESPACED;
    KUBEADM_CONTROL_PLANE_TEMPLATE = KUBEADM, "KubeadmControlPlaneTemplate", "kubeadmcontrolplanetemplates", NAMESPACED;
    KUBEADM_CONFIG_TEMPLATE = KUBEADM_BOOTSTRAP, "KubeadmConfigTemplate", "kubeadmconfigtemplates", NAMESPACED;

    NAMESPACE = "v1", "Namespace", "namespaces", GLOBAL;
    NODE = "v1", "Node", "nodes", GLOBAL;
    POD = "v1", "Pod", "pods", NAMESPACED;
    EVENT = "v1", "Event", "events", NAMESPACED;
    SECRET = "v1", "Secret", "secrets", NAMESPACED;
    CONFIG_MAP = "v1", "ConfigMap", "configmaps", NAMESPACED;
    SERVICE = "v1", "Service", "services", NAMESPACED;
    SERVICE_ACCOUNT = "v1", "ServiceAccount", "serviceaccounts", NAMESPACED;
    VOLUME = "v1", "PersistentVolume", "persistentvolumes", GLOBAL;
    VOLUME_CLAIM = "v1", "PersistentVolumeClaim", "persistentvolumeclaims", NAMESPACED;
    DEPLOYMENT = "apps/v1", "Deployment", "deployments", NAMESPACED;
    REPLICA_SET = "apps/v1", "ReplicaSet", "replicasets", NAMESPACED;
    STATEFUL_SET = "apps/v1", "StatefulSet", "statefulsets", NAMESPACED;
    DAEMON_SET = "apps/v1", "DaemonSet", "daemonsets", NAMESPACED;
    JOB = "batch/v1", "Job", "jobs", NAMESPACED;
    DISRUPTION_BUDGET = "policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", NAMESPACED;
    ENDPOINT_SLICE = "discovery.k8s.io/v1", "EndpointSlice", "endpointslices", NAMESPACED;
    LEASE = "coordination.k8s.io/v1", "Lease", "leases", NAMESPACED;
    CSI_DRIVER = "storage.k8s.io/v1", "CSIDriver", "csidrivers", GLOBAL;
    VOLUME_ATTACHMENT = "storage.k8s.io/v1", "VolumeAttachment", "volumeattachments", GLOBAL;
    CRD = "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", GLOBAL;
    ROLE = RBAC, "Role", "roles", NAMESPACED;
    ROLE_BINDING = RBAC, "RoleBinding", "rolebindings", NAMESPACED;
    CLUSTER_ROLE = RBAC, "ClusterRole", "clusterroles", GLOBAL;
    CLUSTER_ROLE_BINDING = RBAC, "ClusterRoleBinding", "clusterrolebindings", GLOBAL;
    ADMISSION_POLICY = ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", GLOBAL;
    ADMISSION_POLICY_BINDING = ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", GLOBAL;
    MUTATING_WEBHOOKS = ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", GLOBAL;
    VALIDATING_WEBHOOKS = ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", GLOBAL;
}

/// Those that keep a number of Machines. A MachineSet is a pool only if it stands alone.
pub const POOL_KINDS: [Kind; 4] = [MACHINE_DEPLOYMENT, MACHINE_SET, MACHINE_POOL, KUBEADM_CONTROL_PLANE];

/// Those that machine-refresh installs.
pub fn our_kinds() -> impl Iterator<Item = Kind> {
    ALL_KINDS.iter().copied().filter(|kind| kind.api_version == OURS)
}

impl Kind {
    pub fn group(self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn version(self) -> &'static str {
        self.api_version.split_once('/').map_or(self.api_version, |(_, version)| version)
    }
}
