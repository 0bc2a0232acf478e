//! Static objects are copies of what the real manager makes, under other names.

use std::sync::Arc;

use bed::Bed;
use bed::prelude::*;

const NAMESPACE_NAME: &str = "the-namespace";
const CLUSTER_NAME: &str = "the-cluster";
const POOL_NAME: &str = "the-pool";

#[derive(Clone)]
pub struct Mould {
    cluster: Object,
    deployment: Object,
    set: Object,
    machine: Object,
}

/// An object to be stored.
pub struct Cast {
    kind: Kind,
    object: Value,
}

impl Mould {
    pub async fn take() -> Result<Self> {
        eprintln!("Having Cluster API make the objects to copy.");
        let s = Scenario::open(Arc::new(Bed::start().await?), NAMESPACE_NAME).await?;
        // The static fleet has no health checks, and its Machines are up to date.
        s.cloud.use_upstream_kubelets();
        let pool = s.cluster(CLUSTER_NAME).without_health_check().create().await?.pool(POOL_NAME).create().await?;
        let is_settled = |set: &Object| set.is("MachinesReady") && set.is("MachinesUpToDate") && !set.is("ScalingUp");
        Ok(Self {
            cluster: s.api.wait(CLUSTER, CLUSTER_NAME, "is in reach", |it| it.is("RemoteConnectionProbe")).await?,
            set: s.api.wait(MACHINE_SET, pool.machine_set().await?.name(), "is settled", is_settled).await?,
            deployment: s.api.wait(MACHINE_DEPLOYMENT, POOL_NAME, "is settled", is_settled).await?,
            machine: as_a_cloud_has_it(&s.api.get(MACHINE, &pool.originals[0]).await?),
        })
    }

    pub fn cluster(&self, cluster: &str) -> Result<Cast> {
        Cast::of(CLUSTER, &self.cluster.to_string(), cluster, "")
    }

    /// The MachineDeployment, its MachineSet and its Machines.
    pub fn pool(&self, cluster: &str, pool: &str, replicas: usize) -> Result<Vec<Cast>> {
        let owners = [(MACHINE_DEPLOYMENT, &self.deployment), (MACHINE_SET, &self.set)].map(|(kind, original)| {
            let mut cast = Cast::of(kind, &original.to_string(), cluster, pool)?;
            cast.object["spec"]["replicas"] = json!(replicas);
            for count in ["replicas", "readyReplicas", "availableReplicas", "upToDateReplicas"] {
                cast.object["status"][count] = json!(replicas);
            }
            Ok(cast)
        });
        owners.into_iter().chain((0..replicas).map(|_| self.machine(cluster, pool))).collect()
    }

    /// A serving Machine with a new name.
    pub fn machine(&self, cluster: &str, pool: &str) -> Result<Cast> {
        let suffix: String = std::iter::repeat_with(fastrand::lowercase).take(8).collect();
        let name = format!("{}-{suffix}", self.set.name());
        let text = self.machine.to_string().replace(self.machine.name(), &name).replace(self.machine.node(), &name);
        Cast::of(MACHINE, &text, cluster, pool)
    }
}

/// Adds what real bootstrap and infrastructure providers and kubelets fill in, and the simulated ones do not.
fn as_a_cloud_has_it(machine: &Object) -> Object {
    let (name, mut full) = (machine.name(), (**machine).clone());
    let config = json!({"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfig", "name": name});
    full["spec"]["bootstrap"] = json!({"configRef": config, "dataSecretName": name});
    full["status"]["addresses"] = json!([
        {"type": "InternalIP", "address": "10.0.113.207"},
        {"type": "InternalDNS", "address": format!("{name}.region-1.compute.internal")},
        {"type": "Hostname", "address": name},
    ]);
    full["status"]["nodeInfo"] = json!({
        "architecture": "amd64", "operatingSystem": "linux", "osImage": "Ubuntu 24.04.3 LTS",
        "kernelVersion": "6.8.0-1036-generic", "containerRuntimeVersion": "containerd://2.1.4",
        "kubeletVersion": machine["spec"]["version"], "kubeProxyVersion": "",
        "bootID": machine.uid(), "machineID": machine.uid(), "systemUUID": machine.uid(),
    });
    full.into()
}

impl Cast {
    /// A copy of an ended MachineRefresh, about a Machine that another number tells from the original's.
    pub fn of_record(original: &Object, cluster: &str, number: usize) -> Result<Self> {
        let text = original.to_string().replace(original.name(), &format!("{}-{number}", original.name()));
        Self::of(MACHINE_REFRESH, &text.replace(original.namespace(), cluster), cluster, "")
    }

    fn of(kind: Kind, original: &str, cluster: &str, pool: &str) -> Result<Self> {
        let text = original.replace(NAMESPACE_NAME, cluster).replace(CLUSTER_NAME, cluster).replace(POOL_NAME, pool);
        let mut object: Value = serde_json::from_str(&text)?;
        for assigned in ["uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"] {
            object["metadata"].as_object_mut().context("an object has no metadata")?.remove(assigned);
        }
        // A copy is at its first generation.
        let status = &mut object["status"];
        status.get_mut("observedGeneration").into_iter().for_each(|generation| *generation = json!(1));
        for condition in status["conditions"].as_array_mut().into_iter().flatten() {
            condition["observedGeneration"] = json!(1);
        }
        Ok(Self { kind, object })
    }

    pub async fn store(&self, api: &Api) -> Result<()> {
        self.create(api).await?;
        self.fill_status(api).await
    }

    pub async fn create(&self, api: &Api) -> Result<()> {
        api.create(self.object.clone()).await.map(drop)
    }

    pub async fn fill_status(&self, api: &Api) -> Result<()> {
        let name = self.object["metadata"]["name"].as_str().unwrap_or_default();
        api.patch_status(self.kind, name, self.object["status"].clone()).await.map(drop)
    }
}
