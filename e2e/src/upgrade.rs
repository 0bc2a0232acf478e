//! What the files in `e2e/upgrade/` hold: the controller's part of each object that one refresh touches.

use crate::controller::Controller;
use crate::prelude::*;

const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

/// One way through a refresh. Its fixtures are named after it, and numbered in the order in which they were taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    Surge,
    SurgeCancelled,
    Detach,
    DetachCancelled,
    /// Before the set has made a spare, in a pool that sets `minReadySeconds`.
    DetachCancelledEarly,
    StandAlone,
    /// In a set that selects by its own name.
    StandAloneCancelled,
    DeleteFirst,
    Guard,
    Keep,
    Campaign,
    ControlPlane,
    ControlPlaneCancelled,
}

impl Flow {
    pub const OF_WORKERS: [Self; 11] = [
        Self::Surge,
        Self::SurgeCancelled,
        Self::Detach,
        Self::DetachCancelled,
        Self::DetachCancelledEarly,
        Self::StandAlone,
        Self::StandAloneCancelled,
        Self::DeleteFirst,
        Self::Guard,
        Self::Keep,
        Self::Campaign,
    ];
    pub const OF_CONTROL_PLANES: [Self; 2] = [Self::ControlPlane, Self::ControlPlaneCancelled];

    /// Such as `delete-first`.
    pub fn name(self) -> String {
        let name = format!("{self:?}");
        let words = name.char_indices().map(|(at, it)| match it.is_uppercase() && at > 0 {
            true => format!("-{it}"),
            false => it.to_string(),
        });
        String::from_iter(words).to_lowercase()
    }

    pub fn is_cancelled(self) -> bool {
        self.name().contains("cancelled")
    }

    /// The spec of the RefreshPolicy under which it runs.
    pub fn policy(self) -> Value {
        match self {
            Self::Detach | Self::DetachCancelled | Self::DetachCancelledEarly => json!({"strategy": "Detach"}),
            Self::DeleteFirst => json!({"strategy": "DeleteFirst"}),
            Self::Guard => json!({"guardDeletes": true}),
            _ => json!({}),
        }
    }

    /// Makes a pool of one worker.
    pub async fn pool(self, cluster: &Cluster, name: &str) -> Result<Pool> {
        match self {
            Self::StandAlone => cluster.stand_alone_set(name, 1).await,
            Self::StandAloneCancelled => cluster.stand_alone_set_selecting(name, 1, json!({})).await,
            Self::DetachCancelledEarly => {
                let patch = json!({"spec": {"template": {"spec": {"minReadySeconds": 1}}}});
                cluster.pool(name).patched(patch).create().await
            }
            _ => cluster.pool(name).create().await,
        }
    }
}

/// With `--control-planes` if the pool is one.
pub async fn start_controller_for(s: &Scenario, pool: &Pool) -> Result<Controller> {
    s.controller().flag(&format!("--control-planes={}", pool.kind == KUBEADM_CONTROL_PLANE)).start().await
}

/// The name of the campaign that refreshes this pool. Campaigns have no namespace, so it has the scenario's.
pub fn campaign_name(s: &Scenario, pool: &Pool) -> String {
    format!("{}-{}", s.namespace(), pool.name)
}

/// One object of a refresh, and the key that a fixture has for it.
pub struct Part {
    pub key: &'static str,
    pub api: Api,
    pub kind: Kind,
    pub name: String,
}

/// The objects of a refresh in a pool of one.
pub struct Parts {
    /// In an order in which they can be restored: a spare is deleted before the old Machine returns, a Machine before
    /// its set is lowered, and that before the pool is released.
    pub all: Vec<Part>,
    /// What differs from one run to the next, by the placeholder that a fixture has for it.
    pub placeholders: Vec<(String, String)>,
    /// The name of the MachineRefresh.
    pub record: String,
}

impl Parts {
    /// `old` and `old_uid` are the flagged Machine's, which may be gone.
    pub async fn of(s: &Scenario, pool: &Pool, old: &str, old_uid: &str, spare: Option<&str>) -> Result<Self> {
        let workload = &pool.cluster.workload;
        let node_of = |machine| Some(s.cloud.vm(machine).ok()?.node);
        let (old_node, spare_node) = (node_of(old), spare.and_then(node_of));
        let pods = workload.list_labelled(POD, "app=web").await?;
        let pod = pods.iter().find(|pod| Some(pod.node()) == old_node.as_deref());
        let set = pool.machine_sets().await?.pop();
        let campaign = s.api.find(CAMPAIGN, &campaign_name(s, pool)).await?;
        let targets = campaign.as_ref().map(|it| format!("{}-{:.6}", it.name(), fnv_1a(it.uid())));
        let record = targets.as_ref().map_or(old.to_owned(), |targets| format!("{targets}-{old}"));
        let in_pool_of = |kind, name| (pool.kind == kind).then_some(name);
        let named = [
            ("oldNode", workload, NODE, old_node.as_deref()),
            ("spareNode", workload, NODE, spare_node.as_deref()),
            ("oldPod", workload, POD, pod.map(Object::name)),
            ("oldInfrastructure", &s.api, DEV_MACHINE, in_pool_of(KUBEADM_CONTROL_PLANE, old)),
            ("spareMachine", &s.api, MACHINE, spare),
            ("oldMachine", &s.api, MACHINE, Some(old)),
            ("machineSet", &s.api, MACHINE_SET, set.as_ref().map(Object::name)),
            ("machineDeployment", &s.api, MACHINE_DEPLOYMENT, in_pool_of(MACHINE_DEPLOYMENT, &pool.name)),
            ("controlPlane", &s.api, KUBEADM_CONTROL_PLANE, in_pool_of(KUBEADM_CONTROL_PLANE, &pool.name)),
            ("machineRefresh", &s.api, MACHINE_REFRESH, Some(&record)),
            ("poolRefresh", &s.api, POOL_REFRESH, Some(&pool.name)),
            ("campaign", &s.api, CAMPAIGN, campaign.as_ref().map(Object::name)),
            ("campaignTargets", &s.api, CAMPAIGN_TARGETS, targets.as_deref()),
        ]
        .map(|(key, api, kind, name)| Some(Part { key, api: api.clone(), kind, name: name?.to_owned() }));
        let all: Vec<Part> = named.into_iter().flatten().collect();

        let (owner, cluster) = (pool.owner().await?, s.api.get(CLUSTER, &pool.cluster.name).await?);
        let (spec, template) = digests(&owner["spec"]);
        let baseline = fnv_1a(&json!([1, [old]]).to_string());
        let values = [
            ("specDigest", Some(&*spec)),
            ("templateDigest", Some(&template)),
            ("baselineDigest", Some(&baseline)),
            ("cluster.uid", Some(cluster.uid())),
            ("machineDeployment.uid", in_pool_of(MACHINE_DEPLOYMENT, owner.uid())),
            ("machineSet.uid", set.as_ref().map(Object::uid)),
            ("campaign.uid", campaign.as_ref().map(Object::uid)),
            ("oldMachine.uid", Some(old_uid)),
            ("oldMachine.shortUid", old_uid.get(..8)),
            ("templateHash", set.as_ref().and_then(|set| set.label(keys::TEMPLATE_HASH))),
            ("replicaSet", pod.and_then(|pod| pod.owner(REPLICA_SET))),
            ("pool", Some(&pool.name)),
            ("namespace", Some(s.namespace())),
            ("workloadNamespace", Some(workload.namespace()).filter(|name| !name.is_empty())),
        ];
        let is_generated =
            |part: &&Part| [NODE, POD, MACHINE, MACHINE_SET, CAMPAIGN, CAMPAIGN_TARGETS].contains(&part.kind);
        // Machines first, since the Node of a control plane has its Machine's name.
        let names = all.iter().rev().filter(is_generated).map(|part| (part.key, Some(&*part.name)));
        let known = values.into_iter().chain(names).filter_map(|(key, value)| Some((key, value?)));
        let mut placeholders = Vec::from_iter(known.map(|(key, value)| (format!("<{key}>"), value.to_owned())));
        // A Machine's name starts with that of its set.
        placeholders.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        Ok(Self { all, placeholders, record })
    }
}

/// The annotations and the finalizers that only the controller puts on an object.
pub fn marks(object: &Object) -> (serde_json::Map<String, Value>, Vec<&str>) {
    let mut annotations = object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.retain(|key, value| {
        key.contains(keys::OURS)
            || key == keys::GUARD_HOOK
            || key == SCALE_DOWN_DISABLED
            || value.as_str().is_some_and(|value| value.starts_with(keys::OURS))
    });
    (annotations, object.finalizers().into_iter().filter(|name| name.starts_with(keys::OURS)).collect())
}

/// The digests that format 1 has of a MachineDeployment's spec: of all but its replicas, and of its template.
///
/// With these a fixture fits any pool, whatever the bed and Cluster API put in a spec by default.
pub fn digests(spec: &Value) -> (String, String) {
    let mut spec = spec.clone();
    spec.as_object_mut().map(|spec| spec.remove("replicas"));
    spec.sort_all_objects();
    (fnv_1a(&spec.to_string()), fnv_1a(&spec["template"].to_string()))
}

fn fnv_1a(text: &str) -> String {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}
