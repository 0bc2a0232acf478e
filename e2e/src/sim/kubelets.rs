//! The kubelets of all VMs of a bed, and the CSI attacher. They share one watch per kind.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::Result;
use serde_json::json;
use tokio::sync::watch;

use super::keeper::{Again, keep};
use super::{CSI_DRIVER_NAME, Cloud, Vm, node, pod};
use crate::api::{Api, Change, Object, kinds::*};
use crate::host::{Tasks, lock};

#[derive(Clone)]
pub(crate) struct Kubelets {
    pub(super) api: Api,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    cloud_of_node: Mutex<HashMap<String, Cloud>>,
    knobs: watch::Sender<()>,
    serial: AtomicU32,
    tasks: Tasks,
}

impl Kubelets {
    pub async fn start(api: &Api) -> Result<Self> {
        let kubelets = Self { api: api.clone(), shared: Arc::default() };
        api.create(
            json!({"kind": "CSIDriver", "metadata": {"name": CSI_DRIVER_NAME}, "spec": {"attachRequired": true}}),
        )
        .await?;
        for kind in [NODE, POD, VOLUME_ATTACHMENT] {
            let this = kubelets.clone();
            kubelets
                .shared
                .tasks
                .spawn(keep(api.watch(kind).await?, kubelets.knobs(), move |change| this.clone().step(change)));
        }
        kubelets.join_anchor().await?;
        Ok(kubelets)
    }

    pub fn stop(&self) {
        self.shared.tasks.stop();
    }

    pub fn new_cloud(&self) -> Cloud {
        Cloud::new(self.shared.knobs.clone())
    }

    /// Stops the kubelets of a scenario that has ended.
    pub fn forget(&self, cloud: &Cloud) {
        for vm in cloud.vms() {
            lock(&self.shared.cloud_of_node).remove(&vm.node);
        }
    }

    pub(super) fn knobs(&self) -> watch::Receiver<()> {
        self.shared.knobs.subscribe()
    }

    /// Unique in the bed, and unlike any Machine's name, so that mixing the two up fails.
    pub(super) fn new_node_name(&self) -> String {
        format!("node-{}", self.next_serial())
    }

    pub(super) fn new_pod_ip(&self) -> String {
        std::net::Ipv4Addr::from(0x0a80_0000 + self.next_serial()).to_string()
    }

    fn next_serial(&self) -> u32 {
        self.shared.serial.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(super) fn vm_on(&self, node: &str) -> Option<(Cloud, Vm)> {
        let cloud = lock(&self.shared.cloud_of_node).get(node)?.clone();
        cloud.vm_on(node).map(|vm| (cloud, vm))
    }

    /// Registers the VM's Node, once: like a real kubelet, it does not bring back one that is deleted.
    pub(super) async fn join(&self, cloud: &Cloud, vm: &Vm, taint: Option<&str>) -> Result<()> {
        lock(&self.shared.cloud_of_node).insert(vm.node.clone(), cloud.clone());
        let node = self.api.apply("kubelet", node::registration(vm, taint)).await?;
        cloud.change_vm(&vm.node, |vm| vm.joined_at = Some(Instant::now()));
        self.shared.tasks.spawn(node::renew_lease(self.clone(), node));
        Ok(())
    }

    /// When every Node is down, Kubernetes blames itself and taints none. One Node that belongs to
    /// no Cluster keeps that from depending on which other scenarios run.
    async fn join_anchor(&self) -> Result<()> {
        let cloud = self.new_cloud();
        let vm = Vm::new("anchor", "anchor".into(), "anchor".into(), "none".into());
        cloud.state().vms.push(vm.clone());
        self.join(&cloud, &vm, Some("bed.test/anchor")).await
    }

    async fn step(self, change: Change) -> Again {
        match change.kind {
            POD => pod::step(&self, &change.object, change.gone).await,
            _ if change.gone => Ok(None),
            NODE => node::step(&self, &change.object).await,
            _ => self.attach(&change.object).await,
        }
    }

    /// Attaches and detaches at once. Which volume goes where, and when, is the real controller's decision.
    async fn attach(&self, attachment: &Object) -> Again {
        if !attachment.is_deleting() && attachment["status"]["attached"] != true {
            self.api.patch_status(VOLUME_ATTACHMENT, attachment.name(), json!({"attached": true})).await?;
        }
        Ok(None)
    }
}
