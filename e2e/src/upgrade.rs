//! What the files in `e2e/upgrade/` hold: the controller's part of each object that one refresh touches.

use crate::prelude::*;

const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

/// One object of a refresh, and the key that a fixture has for it.
pub struct Part {
    pub key: &'static str,
    pub api: Api,
    pub kind: Kind,
    pub name: String,
}

/// The objects of a refresh in a pool of one.
pub struct Parts {
    /// In an order in which they can be restored: a Machine is deleted before its set is lowered, and that before the
    /// pool is released.
    pub all: Vec<Part>,
    /// What differs from one run to the next, by the placeholder that a fixture has for it.
    pub placeholders: Vec<(String, String)>,
}

impl Parts {
    pub async fn of(s: &Scenario, pool: &Pool, old: &str, spare: Option<&str>) -> Result<Self> {
        let workload = &pool.cluster.workload;
        let node_of = |machine| Some(s.cloud.vm(machine).ok()?.node);
        let (old_node, spare_node) = (node_of(old), spare.and_then(node_of));
        let pods = workload.list_labelled(POD, "app=web").await?;
        let pod = pods.iter().find(|pod| Some(pod.node()) == old_node.as_deref());
        let set = pool.machine_set().await?;
        let named = [
            ("oldNode", workload, NODE, old_node.as_deref()),
            ("spareNode", workload, NODE, spare_node.as_deref()),
            ("oldPod", workload, POD, pod.map(Object::name)),
            ("oldMachine", &s.api, MACHINE, Some(old)),
            ("spareMachine", &s.api, MACHINE, spare),
            ("machineSet", &s.api, MACHINE_SET, Some(set.name())),
            ("machineDeployment", &s.api, MACHINE_DEPLOYMENT, Some(&pool.name)),
            ("machineRefresh", &s.api, MACHINE_REFRESH, Some(old)),
            ("poolRefresh", &s.api, POOL_REFRESH, Some(&pool.name)),
        ]
        .map(|(key, api, kind, name)| Some(Part { key, api: api.clone(), kind, name: name?.to_owned() }));
        let all: Vec<Part> = named.into_iter().flatten().collect();

        let deployment = pool.deployment().await?;
        let (spec, template) = digests(&deployment["spec"]);
        let cluster = s.api.get(CLUSTER, &pool.cluster.name).await?;
        let mut placeholders = vec![
            ("<specDigest>".to_owned(), spec),
            ("<templateDigest>".to_owned(), template),
            ("<cluster.uid>".to_owned(), cluster.uid().to_owned()),
            ("<machineDeployment.uid>".to_owned(), deployment.uid().to_owned()),
            ("<workloadNamespace>".to_owned(), workload.namespace().to_owned()),
        ];
        if let Some(machine) = s.api.find(MACHINE, old).await? {
            placeholders.push(("<oldMachine.uid>".to_owned(), machine.uid().to_owned()));
        }
        if let Some(set) = workload.list_labelled(REPLICA_SET, "app=web").await?.first() {
            placeholders.push(("<replicaSet>".to_owned(), set.name().to_owned()));
        }
        let generated = all.iter().filter(|part| [NODE, POD, MACHINE, MACHINE_SET].contains(&part.kind));
        placeholders.extend(generated.map(|part| (format!("<{}>", part.key), part.name.clone())));
        // A Machine's name starts with that of its set.
        placeholders.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        Ok(Self { all, placeholders })
    }
}

/// Has a health check ask for the refresh of the pool's one Machine.
pub async fn fall_sick(s: &Scenario, pool: &Pool) -> Result<()> {
    let machine = &pool.originals[0];
    s.cloud.set_health(machine, Health::Reports("DiskPressure"))?;
    s.api.wait(MACHINE, machine, "is unhealthy", |machine| !machine.is("NodeHealthy")).await?;
    pool.health_check().after(Duration::ZERO).that_refreshes().create().await?;
    s.api.wait(REMEDIATION, machine, "is requested", |_| true).await.map(drop)
}

/// The annotations and the finalizers that only the controller puts on an object.
pub fn marks(object: &Object) -> (serde_json::Map<String, Value>, Vec<&str>) {
    let mut annotations = object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.retain(|key, value| {
        key.starts_with(keys::OURS)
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
    let fnv_1a = |value: &Value| {
        let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        format!("{:016x}", value.to_string().bytes().fold(0xcbf2_9ce4_8422_2325, step))
    };
    (fnv_1a(&spec), fnv_1a(&spec["template"]))
}
