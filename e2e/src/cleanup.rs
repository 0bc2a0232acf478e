//! Removes a finished scenario by force, so that it costs the others nothing.
//!
//! Its namespaces are deleted in etcd. Deleting them through the API server is costly: the namespace controller asks
//! for every kind, and Cluster API reports each stage of each deletion.

use std::sync::Weak;

use anyhow::Result;
use serde_json::json;

use crate::api::{Api, kinds::*};
use crate::promises::Site;
use crate::wait::secs;
use crate::{Bed, keys};

const ROUNDS: usize = 60;

pub(crate) async fn remove(bed: Weak<Bed>, managements: Vec<Site>, mut workloads: Vec<Site>) {
    // An in-memory workload cluster has nothing in etcd, and costs nothing once its Cluster is gone.
    workloads.retain(Site::is_shared);
    // A request that was on its way can still create something.
    for _ in 0..ROUNDS {
        // A private bed stops with its scenario.
        let Some(etcd) = bed.upgrade().map(|bed| bed.management.server.etcd.clone()) else { return };
        let namespaces = Vec::from_iter(managements.iter().chain(&workloads).map(|site| site.api.namespace()));
        let mut has_found = etcd.erase(&namespaces).await.unwrap_or(true);
        for Site { api, .. } in &workloads {
            let ours = format!("{}={}", keys::TENANT, api.namespace());
            for kind in [NODE, VOLUME] {
                has_found |= force_out(api, kind, &ours).await.map_or(true, |count| count > 0);
            }
        }
        if !has_found {
            return;
        }
        tokio::time::sleep(secs(2)).await;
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
