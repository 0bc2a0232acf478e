//! The real providers of the second bed: kubeadm's two, and Cluster API's test provider for its in-memory backend.
//!
//! `Health::Dead` makes a Node unreachable and its static pods unready. The in-memory etcd has no quorum, and goes on
//! listing that member as healthy. A Machine, its DevMachine, its Node and its etcd member all have the same name.
//!
//! The in-memory API server is no kube-apiserver:
//!
//! - Kinds: Nodes, Pods, Deployments, DaemonSets, PodDisruptionBudgets, VolumeAttachments and a few more. For any
//!   other, such as ReplicaSets, StatefulSets, volumes and their claims, EndpointSlices or Leases, it answers 500, not
//!   404.
//! - Objects: They have no UID and no subresources, so no pod can be evicted. No controller or scheduler acts on them.
//! - Lists: Label selectors work. The only field selector is `spec.nodeName=` on pods; any other gets 500.
//! - Watches: An event is indented over many lines and ends with no line break. Selectors apply only to the first
//!   events.
//!
//! Two things differ from an installation. `hack/tools` builds the test provider with its listeners on free ports of
//! 127.0.0.1; as released it listens on every interface and takes port 19000. And the kubeconfig Secret points at
//! `cluster.relay`, unless the test asks for `with_its_own_kubeconfig`. Until the first Machine is up, the relay
//! answers discovery itself, which spares Cluster API a wait of 30 s. `BED_CAPI=1.13` changes the core and kubeadm
//! managers, and keeps the test provider of 1.14.

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::cluster_api::Component;
use super::{ApiServer, Manager};
use crate::host::scratch_dir;
use crate::host::tools::{cluster_api, test_provider};

const CONTRACT: &str = "v1beta2";

const PROVIDERS: [Component; 3] = [
    Component {
        name: "capi-kubeadm-bootstrap",
        config: "capi-kubeadm-bootstrap-config",
        locate: cluster_api,
        feature_gates: "MachinePool=false",
    },
    Component {
        name: "capi-kubeadm-controlplane",
        config: "capi-kubeadm-controlplane-config",
        locate: cluster_api,
        feature_gates: "ClusterTopology=true,MachinePool=false",
    },
    Component {
        name: "capi-test-provider",
        config: "capi-test-provider-config",
        locate: test_provider,
        feature_gates: "ClusterTopology=true,MachinePool=false",
    },
];

pub(super) fn crds() -> Result<Vec<Value>> {
    let mut crds = Vec::new();
    for provider in &PROVIDERS {
        crds.extend(provider.crds(CONTRACT)?);
    }
    for crd in &mut crds {
        crd["metadata"]["labels"][format!("cluster.x-k8s.io/{CONTRACT}")] = json!(CONTRACT);
    }
    Ok(crds)
}

pub(super) async fn start(server: &ApiServer) -> Result<Vec<Manager>> {
    let env = [
        // The address that the test provider gives to its workload clusters.
        ("POD_IP".to_owned(), "127.0.0.1".to_owned()),
        // It asks Docker for the capacity of every template, in-memory ones too, and must not find the host's.
        ("DOCKER_HOST".to_owned(), format!("unix://{}/absent.sock", scratch_dir("docker")?.display())),
    ];
    let start = async |provider: &Component| {
        provider.install_role(&server.api).await?;
        Manager::start(server, provider, &env).await
    };
    try_join_all(PROVIDERS.iter().map(start)).await
}
