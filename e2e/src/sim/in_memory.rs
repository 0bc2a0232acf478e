//! Makes the in-memory VMs of Cluster API's test provider obey a scenario's [`Cloud`].
//!
//! A template cannot be changed without a rollout, and a change to a new DevMachine would race its boot. So every
//! template says that a VM takes a day to start, and each VM is let go here. The provider creates a Node and its
//! pods and never looks at them again, so their health is written here too.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::keeper::{Again, keep};
use super::node::now;
use super::{Cloud, Health, Vm};
use crate::api::{Api, Change, Object, kinds::*};
use crate::host::Tasks;
use crate::keys;

const STATIC_PODS: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
const CONTROL_PLANE_ROLE: &str = "node-role.kubernetes.io/control-plane";
const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

/// The `spec` of a DevMachine whose VM waits to be let go.
pub(crate) fn held_at_boot() -> Value {
    starting_in("24h")
}

fn starting_in(duration: &str) -> Value {
    json!({"backend": {"inMemory": {"vm": {"provisioning": {"startupDuration": duration}}}}})
}

#[derive(Clone)]
struct Steering {
    api: Api,
    cloud: Cloud,
    cluster: String,
    workload: Api,
}

pub(crate) async fn steer_in_memory_vms(
    api: &Api,
    cloud: &Cloud,
    cluster: &str,
    workload: &Api,
    tasks: &Tasks,
) -> Result<()> {
    let steering =
        Steering { api: api.clone(), cloud: cloud.clone(), cluster: cluster.to_owned(), workload: workload.clone() };
    tasks.spawn(keep(api.watch(DEV_MACHINE).await?, cloud.knobs(), move |change| steering.clone().step(change)));
    Ok(())
}

impl Steering {
    async fn step(self, Change { object: infra, gone, .. }: Change) -> Again {
        let is_ours = infra.label(keys::CLUSTER_NAME) == Some(&self.cluster);
        let Some(owner) = infra.owner(MACHINE).filter(|_| is_ours) else { return Ok(None) };
        if gone {
            self.cloud.change_vm(infra.name(), |vm| vm.destroyed_at = Some(Instant::now()));
        }
        if gone || infra.is_deleting() {
            return Ok(None);
        }
        let vm = match self.cloud.vm_on(infra.name()) {
            Some(vm) => vm,
            None => self.register(&infra, &self.api.get(MACHINE, owner).await?),
        };
        if vm.joined_at.is_none() {
            return self.boot(&infra, &vm).await;
        }
        if vm.health != vm.shown_health {
            self.show_health(&infra, &vm).await?;
        }
        Ok(None)
    }

    fn register(&self, infra: &Object, machine: &Object) -> Vm {
        let zone = machine.text("/spec/failureDomain").to_owned();
        self.cloud.state().add(Vm {
            pool: machine.pool().unwrap_or_default().to_owned(),
            kubelet_version: machine.text("/spec/version").to_owned(),
            ..Vm::new(machine.name(), infra.name().to_owned(), zone, String::new())
        })
    }

    async fn boot(&self, infra: &Object, vm: &Vm) -> Again {
        let left = self.cloud.state().boot_time_left(vm);
        if left != Some(Duration::ZERO) {
            return Ok(left);
        }
        // The provider's own Node would be Ready for a moment. It keeps one that is there already.
        if vm.health != Health::Healthy && self.workload.find(NODE, &vm.node).await?.is_none() {
            self.workload.create(sick_node(infra, vm)).await?;
        }
        self.api.patch(DEV_MACHINE, infra.name(), json!({"spec": starting_in("0s")})).await?;
        self.cloud.change_vm(&vm.node, |booted| {
            (booted.joined_at, booted.shown_health) = (Some(Instant::now()), vm.health);
        });
        Ok(None)
    }

    /// The pods come first: KubeadmControlPlane does not watch them, and looks when the Node's change reaches it.
    async fn show_health(&self, infra: &Object, vm: &Vm) -> Result<()> {
        if infra.label(keys::CONTROL_PLANE).is_some() {
            let ready = json!([{"type": "Ready", "status": if vm.health == Health::Dead { "False" } else { "True" }}]);
            for pod in STATIC_PODS.map(|component| format!("{component}-{}", vm.node)) {
                let edit = |pod: &mut Value| pod["status"]["conditions"] = ready.clone();
                self.workload.within("kube-system").update(POD, &pod, edit).await?;
            }
        }
        self.workload.update(NODE, &vm.node, |node| set_health(node, vm.health)).await?;
        self.cloud.change_vm(&vm.node, |shown| shown.shown_health = vm.health);
        Ok(())
    }
}

fn sick_node(infra: &Object, vm: &Vm) -> Value {
    let mut node = json!({
        "kind": "Node", "metadata": {"name": vm.node},
        "spec": {"providerID": format!("in-memory://{}", vm.node)},
        "status": {"nodeInfo": {"kubeletVersion": vm.kubelet_version}},
    });
    if infra.label(keys::CONTROL_PLANE).is_some() {
        node["metadata"]["labels"] = json!({CONTROL_PLANE_ROLE: ""});
        node["spec"]["taints"] = json!([{"key": CONTROL_PLANE_ROLE, "effect": "NoSchedule"}]);
    }
    set_health(&mut node, vm.health);
    node
}

/// What a kubelet and the node lifecycle controller would write between them.
fn set_health(node: &mut Value, health: Health) {
    let (ready, pressure, taint) = match health {
        Health::Healthy | Health::Reports(_) => ("True", "False", None),
        Health::NotReady => ("False", "False", Some(NOT_READY)),
        Health::Dead => ("Unknown", "Unknown", Some(UNREACHABLE)),
    };
    let mut conditions =
        vec![("Ready", ready), ("DiskPressure", pressure), ("MemoryPressure", pressure), ("PIDPressure", pressure)];
    if let Health::Reports(problem) = health {
        conditions.retain(|&(name, _)| name != problem);
        conditions.push((problem, "True"));
    }
    node["status"]["conditions"] = Value::from_iter(conditions.into_iter().map(
        |(name, status)| json!({"type": name, "status": status, "reason": "SetByTheBed", "lastTransitionTime": now()}),
    ));

    let mut taints = node["spec"]["taints"].as_array().cloned().unwrap_or_default();
    taints.retain(|old| old["key"] != NOT_READY && old["key"] != UNREACHABLE);
    for effect in ["NoSchedule", "NoExecute"] {
        taints.extend(taint.map(|key| json!({"key": key, "effect": effect, "timeAdded": now()})));
    }
    node["spec"]["taints"] = taints.into();
}
