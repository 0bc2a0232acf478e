//! What a kubelet does for its Node: register, renew the lease, report status.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::keeper::Again;
use super::{Health, Kubelets, Vm};
use crate::api::{Object, kinds::*};
use crate::keys;
use crate::wait::secs;

/// The kubeadm bootstrap provider has each Node join with this taint, and Cluster API takes it off.
const UNINITIALIZED: &str = "node.cluster.x-k8s.io/uninitialized";

pub(super) fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

pub(super) fn registration(vm: &Vm, taint: Option<&str>) -> Value {
    let resources = json!({"cpu": "8", "memory": "32Gi", "pods": "110", "ephemeral-storage": "80Gi", "hugepages-2Mi": "0", keys::GPU: vm.gpus.to_string()});
    let taints: Vec<_> = [keys::DEDICATED, UNINITIALIZED]
        .into_iter()
        .chain(taint)
        .map(|key| json!({"key": key, "effect": "NoSchedule"}))
        .collect();
    json!({
        "kind": "Node",
        "metadata": {
            "name": vm.node,
            "labels": {
                keys::TENANT: vm.tenant, keys::ZONE: vm.zone, keys::HOSTNAME: vm.node, "kubernetes.io/os": "linux",
                "topology.kubernetes.io/region": "region-1", "failure-domain.beta.kubernetes.io/zone": vm.zone,
                keys::HOST: vm.host.as_deref().unwrap_or("esx-1"),
            },
            "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
        },
        "spec": {"providerID": vm.provider_id(), "taints": taints},
        "status": {
            "capacity": resources, "allocatable": resources, "conditions": conditions(vm.health, &[]),
            "nodeInfo": {"kubeletVersion": vm.kubelet_version},
        },
    })
}

/// The conditions to report. One that has not changed is kept as it is, with its times.
fn conditions(health: Health, present: &[Value]) -> Vec<Value> {
    let known = present.iter().filter(|condition| condition["reason"] == REASON).filter_map(|one| one["type"].as_str());
    let mut wanted: BTreeMap<_, _> =
        known.chain(["DiskPressure", "MemoryPressure", "PIDPressure"]).map(|name| (name, "False")).collect();
    wanted.insert("Ready", if health == Health::NotReady { "False" } else { "True" });
    if let Health::Reports(problem) = health {
        wanted.insert(problem, "True");
    }
    let foreign = present.iter().filter(|one| !wanted.contains_key(one["type"].as_str().unwrap_or_default()));
    let ours = wanted.iter().map(|(&name, &status)| {
        present.iter().find(|one| one["type"] == name && one["status"] == status).cloned().unwrap_or_else(|| {
            json!({
                "type": name, "status": status, "reason": REASON,
                "lastHeartbeatTime": now(), "lastTransitionTime": now(),
            })
        })
    });
    ours.chain(foreign.cloned()).collect()
}

const REASON: &str = "SimulatedKubelet";

pub(super) async fn step(kubelets: &Kubelets, node: &Object) -> Again {
    let Some((_, vm)) = kubelets.vm_on(node.name()).filter(|(_, vm)| vm.kubelet_runs()) else { return Ok(None) };
    let conditions = conditions(vm.health, node.items("/status/conditions"));
    let in_use: BTreeSet<_> = vm.pods.values().flat_map(|pod| &pod.volumes).map(|volume| volume.as_str()).collect();
    let reported: BTreeSet<_> = node.items("/status/volumesInUse").iter().filter_map(Value::as_str).collect();
    if in_use != reported || conditions.iter().any(|one| !node.items("/status/conditions").contains(one)) {
        // The list is sent whole, and must not undo someone else's change to it.
        let status = json!({"conditions": conditions, "volumesInUse": in_use});
        kubelets.api.patch_status_as_of(NODE, node, status).await?;
    }
    Ok(None)
}

pub(super) async fn renew_lease(kubelets: Kubelets, node: Object) {
    let leases = kubelets.api.within("kube-node-lease");
    while let Some((_, vm)) = kubelets.vm_on(node.name()).filter(|(_, vm)| vm.destroyed_at.is_none()) {
        if vm.kubelet_runs() {
            let lease = json!({
                "kind": "Lease",
                "metadata": {"name": vm.node},
                "spec": {"holderIdentity": vm.node, "renewTime": format!("{:.6}", Timestamp::now())},
            });
            // A renewal that fails is what the lease is there to show.
            let _ = leases.apply("kubelet", lease).await;
        }
        tokio::time::sleep(secs(3)).await;
    }
    let _ = leases.delete(LEASE, node.name()).await;
}
