//! What a kubelet does for a pod: wait for its volumes, start it, make it Ready, finish its deletion.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::cloud::PodRun;
use super::keeper::Again;
use super::{CSI_DRIVER_NAME, Kubelets, node::now};
use crate::api::{Api, Object, kinds::*};

const ATTACH_POLL: Duration = Duration::from_millis(250);

pub(super) async fn step(kubelets: &Kubelets, pod: &Object, gone: bool) -> Again {
    let Some((cloud, vm)) = kubelets.vm_on(pod.node()) else { return Ok(None) };
    let api = kubelets.api.within(pod.namespace());
    let store = |run: &PodRun| cloud.change_vm(&vm.node, |vm| drop(vm.pods.insert(pod.uid().to_owned(), run.clone())));
    let known = vm.pods.get(pod.uid()).cloned();

    if (gone || pod.is_deleting()) && known.is_some() {
        cloud.change_vm(&vm.node, |vm| drop(vm.pods.remove(pod.uid())));
    }
    if gone || !vm.kubelet_runs() {
        return Ok(None);
    }
    if pod.is_deleting() {
        if pod["metadata"]["deletionGracePeriodSeconds"] != 0 {
            api.delete_with(POD, pod.name(), json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid()}}))
                .await?;
        }
        return Ok(None);
    }
    if matches!(pod.phase(), "Succeeded" | "Failed") {
        return Ok(None);
    }

    if vm.cannot_pull.contains(pod.label("app").unwrap_or_default()) {
        if pod.items("/status/containerStatuses").is_empty() {
            let waiting = json!({"reason": "ImagePullBackOff", "message": "Back-off pulling image"});
            let container = json!({
                "name": "main", "image": "", "imageID": "", "ready": false, "restartCount": 0,
                "state": {"waiting": waiting},
            });
            api.patch_status(POD, pod.name(), json!({"containerStatuses": [container]})).await?;
        }
        return Ok(None);
    }
    let Some(mut run) = known else {
        store(&PodRun {
            ip: kubelets.new_pod_ip(),
            volumes: disks_of(&api, pod).await?,
            started_at: None,
            ready: false,
        });
        return Ok(Some(Duration::ZERO));
    };
    let Some(started_at) = run.started_at else {
        if !are_attached(&api, &vm.node, &run.volumes).await? {
            return Ok(Some(ATTACH_POLL));
        }
        run.started_at = Some(Instant::now());
        store(&run);
        return Ok(Some(Duration::ZERO));
    };
    let (held, left) = {
        let state = cloud.state();
        let held = state.held_apps.contains(pod.label("app").unwrap_or_default());
        (held, state.pod_start_delay.checked_sub(started_at.elapsed()))
    };
    if !run.ready && !held && left.is_none() {
        run.ready = true;
        store(&run);
    }
    if pod.phase() != "Running" || pod.is("Ready") != run.ready {
        // The revision keeps a stale view from erasing a condition that someone has just added.
        let patch = json!({"metadata": {"resourceVersion": pod.revision().to_string()}, "status": status(pod, &run)});
        api.patch(POD, &format!("{}/status", pod.name()), patch).await?;
    }
    Ok(left.filter(|_| !run.ready))
}

fn status(pod: &Object, run: &PodRun) -> Value {
    let ready = if run.ready { "True" } else { "False" };
    let ours = [("Initialized", "True"), ("ContainersReady", ready), ("Ready", ready)];
    let others = pod.items("/status/conditions").iter().filter(|one| ours.iter().all(|&(name, _)| one["type"] != name));
    let conditions = ours.map(|(name, status)| json!({"type": name, "status": status, "lastTransitionTime": now()}));
    let conditions: Vec<_> = others.cloned().chain(conditions).collect();
    let running = |container: &Value| {
        json!({
            "name": container["name"], "image": container["image"], "imageID": "",
            "ready": run.ready, "restartCount": 0, "state": {"running": {}},
        })
    };
    let containers: Vec<_> = pod.items("/spec/containers").iter().map(running).collect();
    json!({
        "phase": "Running", "podIP": run.ip, "podIPs": [{"ip": run.ip}],
        "conditions": conditions, "containerStatuses": containers,
    })
}

/// The pod's attachable volumes, as a Node's status names them.
async fn disks_of(api: &Api, pod: &Object) -> Result<Vec<String>> {
    let mut disks = Vec::new();
    for claim in pod.items("/spec/volumes").iter().filter_map(|one| one["persistentVolumeClaim"]["claimName"].as_str())
    {
        let claim = api.get(VOLUME_CLAIM, claim).await?;
        let volume = api.get(VOLUME, claim.text("/spec/volumeName")).await?;
        if let Some(handle) = volume["spec"]["csi"]["volumeHandle"].as_str() {
            disks.push(format!("kubernetes.io/csi/{CSI_DRIVER_NAME}^{handle}"));
        }
    }
    Ok(disks)
}

async fn are_attached(api: &Api, node: &str, disks: &[String]) -> Result<bool> {
    if disks.is_empty() {
        return Ok(true);
    }
    let node = api.get(NODE, node).await?;
    Ok(disks.iter().all(|disk| node.items("/status/volumesAttached").iter().any(|one| one["name"] == *disk)))
}
