//! The simulated infrastructure, control plane and bootstrap providers, to Cluster API's v1beta2 contract.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::keeper::{Again, keep};
use super::{Cloud, Kubelets, Vm, ZONES, tenant};
use crate::api::{Api, Change, Object, kinds::*};
use crate::host::Tasks;
use crate::keys;

const FINALIZER: &str = "bed.test/vm";
/// Cluster API 1.14 says that a pool is rolling out for as long as a kubelet's version differs from `spec.version`.
const VENDOR_SUFFIX: &str = "-eks-473151a";

#[derive(Clone)]
struct Provider {
    api: Api,
    cloud: Cloud,
    kubelets: Kubelets,
}

/// Serves the namespace of `api`. After a move, a second provider finds the same VMs in the same cloud.
pub(crate) async fn start_provider(api: &Api, cloud: &Cloud, kubelets: &Kubelets, tasks: &Tasks) -> Result<()> {
    for kind in [SIM_CLUSTER, SIM_CONTROL_PLANE, SIM_CONFIG, SIM_MACHINE] {
        let provider = Provider { api: api.clone(), cloud: cloud.clone(), kubelets: kubelets.clone() };
        tasks.spawn(keep(api.watch(kind).await?, kubelets.knobs(), move |change| provider.clone().step(change)));
    }
    Ok(())
}

impl Provider {
    async fn step(self, Change { kind, object, gone }: Change) -> Again {
        match kind {
            SIM_MACHINE if object.is_deleting() || gone => self.delete_machine(&object, gone).await,
            _ if gone => Ok(None),
            SIM_MACHINE => self.run_machine(&object).await,
            SIM_CLUSTER => {
                let zones = ZONES.map(|zone| json!({"name": zone}));
                self.report(kind, &object, json!({"initialization": {"provisioned": true}, "failureDomains": zones}))
                    .await
            }
            SIM_CONTROL_PLANE if self.cloud.state().upgrades_held && !object["status"].is_null() => Ok(None),
            SIM_CONTROL_PLANE => {
                // Without the first, Node conditions stay Unknown. Without the second, the drain is skipped.
                let status = json!({
                    "initialization": {"controlPlaneInitialized": true},
                    "externalManagedControlPlane": true,
                    "version": object["spec"]["version"],
                });
                self.report(kind, &object, status).await
            }
            _ => {
                let status = json!({"initialization": {"dataSecretCreated": true}, "dataSecretName": "unused"});
                self.report(kind, &object, status).await
            }
        }
    }

    async fn report(&self, kind: Kind, object: &Object, status: Value) -> Again {
        if status.as_object().into_iter().flatten().any(|(field, value)| object["status"][field] != *value) {
            self.api.patch_status(kind, object.name(), status).await?;
        }
        Ok(None)
    }

    fn running_vm(&self, infra: &Object) -> Option<Vm> {
        self.cloud.vm(infra.name()).ok().filter(|vm| vm.destroyed_at.is_none())
    }

    async fn run_machine(&self, infra: &Object) -> Again {
        let Some(owner) = infra.owner(MACHINE) else { return Ok(None) };
        if !infra.finalizers().contains(&FINALIZER) {
            self.api.patch(SIM_MACHINE, infra.name(), json!({"metadata": {"finalizers": [FINALIZER]}})).await?;
        }
        let vm = match self.running_vm(infra) {
            None => self.make_vm(infra, &self.api.get(MACHINE, owner).await?),
            running => running,
        };
        let Some(vm) = vm else { return Ok(None) };
        if infra["spec"]["providerID"].is_null() {
            self.api.patch(SIM_MACHINE, infra.name(), json!({"spec": {"providerID": vm.provider_id()}})).await?;
        }
        let zone = self.cloud.state().reports_zones.then_some(&vm.zone);
        self.report(SIM_MACHINE, infra, json!({"initialization": {"provisioned": true}, "failureDomain": zone}))
            .await?;

        let (left, taint) = {
            let state = self.cloud.state();
            (state.boot_time_left(&vm).filter(|_| vm.joined_at.is_none()), state.startup_taint.clone())
        };
        if left != Some(Duration::ZERO) {
            return Ok(left);
        }
        self.kubelets.join(&self.cloud, &vm, taint.as_deref()).await.map(|()| None)
    }

    /// None if there is no room.
    fn make_vm(&self, infra: &Object, machine: &Object) -> Option<Vm> {
        let mut state = Some(self.cloud.state()).filter(|state| !state.is_full())?;
        let pool = machine.pool().unwrap_or_default().to_owned();
        let zone = match machine.text("/spec/failureDomain") {
            "" => state.next_zones.pop_front().unwrap_or_else(|| ZONES[0].to_owned()),
            pinned => pinned.to_owned(),
        };
        let tenant = tenant(machine.namespace(), machine.text("/spec/clusterName"));
        let suffix = if state.upstream_kubelets { "" } else { VENDOR_SUFFIX };
        // The Machine of a MachinePool learns its version from its Node.
        let version = infra["spec"]["version"].as_str().unwrap_or(machine.text("/spec/version"));
        let kubelet_version = format!("{version}{suffix}");
        let node = self.kubelets.new_node_name();
        Some(state.add(Vm { pool, kubelet_version, ..Vm::new(infra.name(), node, zone, tenant) }))
    }

    async fn delete_machine(&self, infra: &Object, gone: bool) -> Again {
        let moving = infra.annotation(keys::DELETE_FOR_MOVE).is_some();
        if let Some(vm) = self.running_vm(infra).filter(|_| !moving && !gone) {
            let Some(asked_at) = vm.delete_asked_at else {
                self.cloud.change_vm(&vm.node, |vm| vm.delete_asked_at = Some(Instant::now()));
                return Ok(None);
            };
            let (held, delay) = {
                let state = self.cloud.state();
                (state.deletions_held, state.deletion_delay)
            };
            let left = delay.checked_sub(asked_at.elapsed());
            if held || left.is_some() {
                return Ok(left);
            }
            self.cloud.change_vm(&vm.node, |vm| vm.destroyed_at = Some(Instant::now()));
            // As a cloud controller does, which is often quicker than Cluster API.
            self.kubelets.api.delete(NODE, &vm.node).await?;
        }
        if !gone && infra.finalizers().contains(&FINALIZER) {
            self.api.patch(SIM_MACHINE, infra.name(), json!({"metadata": {"finalizers": null}})).await?;
        }
        Ok(None)
    }
}
