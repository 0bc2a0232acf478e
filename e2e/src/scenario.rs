//! One scenario's world: a namespace, its VMs, its proxy and its watcher.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::api::{Api, Object, kinds::*};
use crate::controller::Controller;
use crate::host::{Tasks, lock, output_of, tools::cluster_api};
use crate::plane::Management;
use crate::promises::{Promises, Site};
use crate::proxy::Proxy;
use crate::sim::{Cloud, start_provider};
use crate::{Bed, Providers, keys};

#[derive(Clone)]
pub struct Scenario {
    pub bed: Arc<Bed>,
    /// The management cluster, in this scenario's namespace.
    pub api: Api,
    /// Between the controller and the management cluster.
    pub proxy: Proxy,
    pub cloud: Cloud,
    pub promises: Arc<Promises>,
    management: Arc<Management>,
    controllers: Arc<Mutex<Vec<Controller>>>,
    /// What is simulated or recorded for this scenario alone.
    pub(crate) tasks: Arc<Tasks>,
}

impl Scenario {
    /// Tests get theirs from [`crate::scenario`], which also judges and removes it.
    pub async fn open(bed: Arc<Bed>, namespace: &str) -> Result<Self> {
        let management = bed.management.clone();
        let scenario = Self {
            api: management.server.api.within(namespace),
            proxy: Proxy::start(&management.server).await?,
            cloud: new_cloud(&bed),
            promises: Arc::new(Promises::new(bed.providers)),
            controllers: Arc::default(),
            tasks: Arc::default(),
            management,
            bed,
        };
        scenario.settle_in().await?;
        Ok(scenario)
    }

    /// Another namespace, with VMs and a watcher of its own, for the same controller: it shares this one's proxy.
    pub async fn neighbour(&self, namespace: &str) -> Result<Self> {
        let neighbour = Self {
            api: self.api.within(namespace),
            cloud: new_cloud(&self.bed),
            promises: Arc::new(Promises::new(self.bed.providers)),
            ..self.clone()
        };
        neighbour.settle_in().await?;
        Ok(neighbour)
    }

    /// A namespace that is unique in this process, and hints at the test.
    pub(crate) fn namespace_for(test: &str) -> String {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        let name = test.rsplit("::").next().unwrap_or(test).to_lowercase();
        let hint: String = name.chars().take(24).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        format!("s{}-{hint}", NEXT.fetch_add(1, Ordering::Relaxed)).trim_end_matches('-').to_owned()
    }

    async fn settle_in(&self) -> Result<()> {
        self.api.create(json!({"kind": "Namespace", "metadata": {"name": self.namespace()}})).await?;
        self.promises.watch_management(Site { api: self.api.clone(), proxy: self.proxy.clone() }).await?;
        match self.bed.providers {
            Providers::Simulated => {
                start_provider(&self.api, &self.cloud, &self.bed.workload()?.kubelets, &self.tasks).await
            }
            Providers::Real => Ok(()),
        }
    }

    pub fn namespace(&self) -> &str {
        self.api.namespace()
    }

    /// Restart its server or its manager only in a [`crate::private_scenario`].
    pub fn management(&self) -> &Management {
        &self.management
    }

    /// Requests that the proxy and the watcher take for the controller's.
    pub fn api_as_controller(&self) -> Result<Api> {
        Ok(self.management.server.api_at(&self.proxy.url)?.within(self.namespace()))
    }

    /// Asks for a refresh of a Machine, by its annotation.
    pub async fn flag(&self, machine: &str) -> Result<()> {
        self.api.annotate(MACHINE, machine, keys::REFRESH, "flagged by a test").await.map(drop)
    }

    pub async fn unflag(&self, machine: &str) -> Result<()> {
        self.api.unannotate(MACHINE, machine, keys::REFRESH).await.map(drop)
    }

    pub async fn node_of(&self, machine: &str) -> Result<String> {
        Ok(self.api.wait(MACHINE, machine, "has a Node", |machine| !machine.node().is_empty()).await?.node().to_owned())
    }

    /// Waits until a MachineRefresh is in this phase. Fails at once if it ends in another.
    pub async fn refresh_reaches(&self, name: &str, phase: &str) -> Result<Object> {
        let reached = |record: &Object| [phase, "Succeeded", "Failed", "Cancelled"].contains(&record.phase());
        let record = self.api.wait(MACHINE_REFRESH, name, &format!("is {phase}"), reached).await?;
        ensure!(
            record.phase() == phase,
            "MachineRefresh {name} is {}, not {phase}: {}",
            record.phase(),
            record.message()
        );
        Ok(record)
    }

    /// Waits until the message of a MachineRefresh contains this text.
    pub async fn refresh_says(&self, name: &str, text: &str) -> Result<Object> {
        self.api.wait(MACHINE_REFRESH, name, &format!("says '{text}'"), |record| record.message().contains(text)).await
    }

    /// This scenario in the second management cluster: the same VMs and watcher, and no controller yet.
    pub async fn second_management(&self) -> Result<Self> {
        let management = self.bed.second_management().await?;
        let api = management.server.api.within(self.namespace());
        let target = Self { api, proxy: Proxy::start(&management.server).await?, management, ..self.clone() };
        target.settle_in().await?;
        Ok(target)
    }

    /// Runs the real `clusterctl move` on this namespace.
    pub async fn move_to(&self, target: &Self) -> Result<()> {
        let from = format!("--kubeconfig={}", self.api.kubeconfig().display());
        let to = format!("--to-kubeconfig={}", target.api.kubeconfig().display());
        let args = ["move", "--namespace", self.namespace(), &from, &to];
        let env = [("CLUSTERCTL_DISABLE_VERSIONCHECK", "true".as_ref())];
        output_of(&cluster_api("bin/clusterctl")?, &args, &env).await?.success().map(drop).context("clusterctl move")
    }

    pub(crate) fn add_workload(&self, api: &Api, relay: &Proxy) {
        self.promises.watch_workload(Site { api: api.clone(), proxy: relay.clone() });
    }

    pub(crate) fn add_controller(&self, controller: &Controller) {
        lock(&self.controllers).push(controller.clone());
    }

    pub(crate) fn controllers(&self) -> Vec<Controller> {
        lock(&self.controllers).clone()
    }

    /// Stops everything that acts for this scenario.
    pub fn stop(&self) {
        self.controllers().iter().for_each(|controller| controller.kill());
        self.tasks.stop();
        self.promises.stop();
        if let Ok(workload) = self.bed.workload() {
            workload.kubelets.forget(&self.cloud);
        }
    }
}

fn new_cloud(bed: &Bed) -> Cloud {
    bed.workload().map_or_else(|_| Cloud::new(Default::default()), |workload| workload.kubelets.new_cloud())
}
