//! The cloud's scaling group behind a MachinePool. It starts a VM for each one that has ended.
//!
//! It shows each VM as a SimMachine. Cluster API makes a Machine for that, and from there it runs like any other.

use anyhow::Result;
use serde_json::json;

use super::Cloud;
use super::keeper::{Again, keep};
use crate::api::{Api, Change, Object, kinds::*};
use crate::host::Tasks;
use crate::keys;
use crate::wait::secs;

/// Serves the MachinePool of this name.
pub(crate) async fn start_group(api: &Api, cloud: &Cloud, name: &str, tasks: &Tasks) -> Result<()> {
    let (api, cloud, name) = (api.clone(), cloud.clone(), name.to_owned());
    tasks.spawn(keep(api.watch(MACHINE_POOL).await?, cloud.knobs(), move |Change { object: pool, gone, .. }| {
        let (api, cloud, is_served) = (api.clone(), cloud.clone(), pool.name() == name && !gone && !pool.is_deleting());
        async move { if is_served { step(&api, &cloud, &pool).await } else { Ok(None) } }
    }));
    Ok(())
}

async fn step(api: &Api, cloud: &Cloud, pool: &Object) -> Again {
    let (name, wanted) = (pool.name(), pool.count("/spec/replicas"));
    let group = api.get(SIM_MACHINE_POOL, name).await?;
    let members = api.list_labelled(SIM_MACHINE, &format!("{}={name}", keys::POOL_NAME)).await?;
    if !cloud.state().refills_held {
        for _ in members.len()..wanted {
            add_member(api, pool, &group).await?;
        }
    }
    for surplus in members.iter().filter(|member| !member.is_deleting()).skip(wanted) {
        api.delete(MACHINE, surplus.name()).await?;
    }

    let ids = Vec::from_iter(members.iter().filter_map(|member| member["spec"]["providerID"].as_str()));
    if group.items("/spec/providerIDList") != ids {
        api.patch(SIM_MACHINE_POOL, name, json!({"spec": {"providerIDList": ids}})).await?;
    }
    let status = json!({
        "ready": true, "initialization": {"provisioned": true},
        "infrastructureMachineKind": SIM_MACHINE.name, "replicas": ids.len(),
    });
    if group["status"] != status {
        api.patch_status(SIM_MACHINE_POOL, name, status).await?;
    }
    let is_steady = ids.len() == wanted && !members.iter().any(Object::is_deleting);
    Ok((!is_steady).then_some(secs(1)))
}

async fn add_member(api: &Api, pool: &Object, group: &Object) -> Result<()> {
    let owner = json!({
        "apiVersion": SIM_MACHINE_POOL.api_version, "kind": SIM_MACHINE_POOL.name,
        "name": group.name(), "uid": group.uid(),
    });
    let metadata = json!({
        "generateName": format!("{}-", pool.name()), "ownerReferences": [owner],
        "labels": {keys::POOL_NAME: pool.name(), keys::CLUSTER_NAME: pool["spec"]["clusterName"]},
    });
    let spec = json!({"version": pool["spec"]["template"]["spec"]["version"]});
    api.create(json!({"kind": SIM_MACHINE.name, "metadata": metadata, "spec": spec})).await.map(drop)
}
