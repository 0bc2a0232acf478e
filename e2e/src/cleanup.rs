//! Removes a finished scenario by force, so that it costs the others nothing.

use std::sync::Weak;

use anyhow::Result;
use serde_json::json;

use crate::api::{Api, kinds::*};
use crate::promises::Site;
use crate::wait::secs;
use crate::{Bed, keys};

/// The kinds that can hold a finalizer, owners first.
const IN_MANAGEMENT: [Kind; 8] =
    [CLUSTER, MACHINE_DEPLOYMENT, MACHINE_SET, MACHINE_POOL, MACHINE, SIM_MACHINE, MACHINE_REFRESH, REMEDIATION];
const ROUNDS: usize = 60;

pub(crate) async fn remove(bed: Weak<Bed>, managements: Vec<Site>, workloads: Vec<Site>) {
    // A private bed stops with its scenario.
    for _ in (0..ROUNDS).take_while(|_| bed.strong_count() > 0) {
        let mut done = true;
        for Site { api, .. } in &managements {
            done &= sweep_management(api).await.unwrap_or(false);
        }
        for Site { api, .. } in &workloads {
            done &= sweep_workload(api).await.unwrap_or(false);
        }
        if done {
            return;
        }
        tokio::time::sleep(secs(2)).await;
    }
}

/// One pass. True if it found nothing; the namespace controller does the rest.
async fn sweep_management(api: &Api) -> Result<bool> {
    close_namespace(api).await?;
    let mut found = 0;
    for kind in IN_MANAGEMENT {
        found += force_out(api, kind, "").await?;
    }
    Ok(found == 0)
}

async fn sweep_workload(api: &Api) -> Result<bool> {
    close_namespace(api).await?;
    let ours = format!("{}={}", keys::TENANT, api.namespace());
    Ok(force_out(api, POD, "").await? + force_out(api, NODE, &ours).await? + force_out(api, VOLUME, &ours).await? == 0)
}

/// Nothing can be created in a namespace that is being deleted.
async fn close_namespace(api: &Api) -> Result<()> {
    match api.find(NAMESPACE, api.namespace()).await? {
        Some(namespace) if !namespace.is_deleting() => api.delete(NAMESPACE, api.namespace()).await,
        _ => Ok(()),
    }
}

async fn force_out(api: &Api, kind: Kind, selector: &str) -> Result<usize> {
    let objects = api.list_labelled(kind, selector).await?;
    for object in &objects {
        api.delete_with(kind, object.name(), json!({"gracePeriodSeconds": 0})).await?;
        if !object.finalizers().is_empty() {
            // If it is not gone already, the next pass finds it.
            let _ = api.patch(kind, object.name(), json!({"metadata": {"finalizers": null}})).await;
        }
    }
    Ok(objects.len())
}
