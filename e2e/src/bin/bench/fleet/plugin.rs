//! The plugin's commands for scripts, each beside `kubectl get machines -A`.
//!
//! No controller runs while they are timed. The campaign has replaced every Machine but one, so its report is whole.

use bed::prelude::*;

use super::{Fleet, Mould, WITHOUT_WORKLOADS, cluster_name, write_each};
use crate::figures::{Samples, Table, milliseconds};
use crate::program::stop_controller;

const NAME: &str = "benchmark";
const ADDRESS: &str = "10.200.0.1";
const PROVIDER_ID: &str = "cloud:///zone-a/i-0123456789";
const BASELINE: &str = "get machines -A";
const TARGETS_PER_PAGE: usize = 100;

pub async fn measure(mould: &Mould, largest: usize, repeats: usize) -> Result<()> {
    let mut table = Table::new("The plugin", ["Machines", "kubectl", "ms", "against the first"]);
    let small = Fleet::empty(mould).await?;
    small.add_cluster(&cluster_name(0), 1, 10).await?;
    add_rows(&mut table, &small, repeats).await?;
    drop(small);
    let mut large = Fleet::empty(mould).await?;
    large.grow_to(largest).await?;
    add_rows(&mut table, &large, repeats).await?;
    print!("{table}");
    Ok(())
}

async fn add_rows(table: &mut Table<4>, fleet: &Fleet, repeats: usize) -> Result<()> {
    let api = fleet.server.api.within(&cluster_name(0));
    let machines = store_campaign(fleet, &api).await?;
    let machine = api.list(MACHINE).await?.remove(0);
    api.patch(MACHINE, machine.name(), json!({"spec": {"providerID": PROVIDER_ID}})).await?;
    api.patch_status(MACHINE, machine.name(), json!({"addresses": [{"type": "InternalIP", "address": ADDRESS}]}))
        .await?;

    let mut baseline = None;
    for line in [
        BASELINE.to_owned(),
        "refresh status --stuck -A".to_owned(),
        format!("refresh node {ADDRESS} -A"),
        format!("refresh node {PROVIDER_ID} -A"),
        format!("refresh campaign status {NAME}"),
        format!("refresh campaign status {NAME} -o json"),
        format!("refresh campaign approve {NAME} --stage 2"),
        format!("refresh campaign pause {NAME}"),
        format!("refresh campaign resume {NAME}"),
        format!("refresh campaign cancel {NAME}"),
    ] {
        let mut times = Vec::new();
        // The first run fills kubectl's cache of the API's kinds.
        for _ in 0..=repeats {
            api.patch(CAMPAIGN, NAME, json!({"spec": {"approvedStage": null}})).await?;
            let start = Instant::now();
            api.kubectl(&Vec::from_iter(line.split(' '))).await?;
            times.push(milliseconds(start.elapsed()));
        }
        let times = Samples::from_iter(times.split_off(1));
        let ratio = times.median() / *baseline.get_or_insert(times.median());
        table.add([machines.to_string(), format!("`{line}`"), format!("{times:.0}"), format!("{ratio:.2}")]);
    }
    Ok(())
}

/// Returns the number of its targets.
async fn store_campaign(fleet: &Fleet, api: &Api) -> Result<usize> {
    let (controller, _proxy) = fleet.start_observed(WITHOUT_WORKLOADS).await?;
    let spec = json!({"targets": {"createdBefore": "2999-01-01"}, "paused": true});
    api.create(json!({"kind": "RefreshCampaign", "metadata": {"name": NAME}, "spec": spec})).await?;
    let targets = api.wait(CAMPAIGN, NAME, "has its targets", |it| it.count("/status/targets") > 0).await?;
    let count = targets.count("/status/targets");
    stop_controller(controller).await?;
    api.patch_status(CAMPAIGN, NAME, json!({"stage": 1, "progress": format!("{}R1P", count - 1)})).await?;

    let (list, name) = (api.list(CAMPAIGN_TARGETS).await?.remove(0), "production-0000-md-0-x7k2p-9fz4q");
    let refresh = json!({
        "node": name, "replacement": name, "replacementNode": name, "reason": "Refreshed",
        "startTime": "2027-01-01T00:00:00Z", "endTime": "2027-01-01T00:05:00Z", "warnings": [],
    });
    let entry = json!({"stage": {"number": 1, "approvedBy": "on-call"}, "refresh": refresh});
    write_each(Vec::from_iter(0..count).chunks(TARGETS_PER_PAGE).enumerate(), async |(page, places)| {
        let targets = Value::from_iter(places.iter().map(|place| (place.to_string(), entry.clone())));
        let metadata = json!({"name": format!("{}-{page}", list.name()), "labels": {keys::CAMPAIGN: NAME}});
        api.create(json!({"kind": CAMPAIGN_REPORT.name, "metadata": metadata, "spec": {"targets": targets}}))
            .await
            .map(drop)
    })
    .await?;
    Ok(count)
}
