//! A campaign whose one stage has the whole fleet.
//!
//! A closed gate keeps each refresh from starting, and each is cancelled once it says so. What is measured is then the
//! campaign and the records, and not the refreshes, whose cost is the same for each.

use std::collections::BTreeSet;

use bed::prelude::*;
use http::Method;

use super::{Fleet, GATE, WITHOUT_WORKLOADS, write_each};
use crate::figures::Table;
use crate::program::{cpu_time, peak_memory, stop_controller};
use crate::requests;

const NAME: &str = "benchmark";
const WAITS_FOR: Duration = secs(30);

pub fn table() -> Table<7> {
    let head = [
        "targets",
        "to choose them, s",
        "writes in 30 s of waiting",
        "to go through them, s",
        "requests",
        "CPU, s",
        "peak memory, MiB",
    ];
    Table::new("A campaign", head)
}

pub async fn measure(fleet: &Fleet) -> Result<[String; 7]> {
    eprintln!("Running a campaign of {} targets.", fleet.machines());
    write_each(fleet.namespaces(), async |api| api.annotate(CLUSTER, api.namespace(), GATE, "").await.map(drop))
        .await?;
    let (controller, proxy) = fleet.start_observed(WITHOUT_WORKLOADS).await?;
    requests::until_silent(&proxy, secs(1)).await?;

    let (api, start, cpu_before) = (fleet.server.api.within(""), Instant::now(), cpu_time(&controller)?);
    let spec = json!({"targets": {"createdBefore": "2999-01-01"}});
    api.create(json!({"kind": "RefreshCampaign", "metadata": {"name": NAME}, "spec": spec})).await?;
    api.wait(CAMPAIGN, NAME, "has its targets", |it| it.count("/status/targets") == fleet.machines()).await?;
    let to_choose = start.elapsed();

    // Longer than the campaign may gather changes for.
    requests::until_silent(&proxy, secs(11)).await?;
    // The first records are made before the wait, and they are a larger share of a small campaign.
    let to_open = requests::since(&proxy, start).last().context("no request was made")?.at - start;
    let waiting_since = Instant::now();
    tokio::time::sleep(WAITS_FOR).await;
    let writes = requests::since(&proxy, waiting_since).iter().filter(|request| request.is_write()).count();

    let moving_since = Instant::now();
    cancel_each(&api, fleet.machines()).await?;
    api.wait(CAMPAIGN, NAME, "has ended", |it| it.count("/status/skipped") == fleet.machines()).await?;
    let row = [
        fleet.machines().to_string(),
        format!("{:.1}", to_choose.as_secs_f64()),
        writes.to_string(),
        format!("{:.0}", (to_open + moving_since.elapsed()).as_secs_f64()),
        requests::since(&proxy, start).len().to_string(),
        format!("{:.1}", (cpu_time(&controller)? - cpu_before).as_secs_f64()),
        format!("{:.1}", peak_memory(&controller)?),
    ];
    stop_controller(controller).await?;
    restore(fleet).await.map(|()| row)
}

async fn cancel_each(api: &Api, count: usize) -> Result<()> {
    let (mut changes, mut cancelled) = (api.watch(MACHINE_REFRESH).await?, BTreeSet::new());
    while cancelled.len() < count {
        let record = tokio::time::timeout(secs(120), changes.next()).await.context("the campaign stands still")?.object;
        if record.phase() == "Pending" && cancelled.insert(record.uid().to_owned()) {
            let cancel = json!({"spec": {"cancel": true}});
            api.within(record.namespace()).patch(MACHINE_REFRESH, record.name(), cancel).await?;
        }
    }
    Ok(())
}

/// The next size starts from the same state.
async fn restore(fleet: &Fleet) -> Result<()> {
    fleet.server.api.delete(CAMPAIGN, NAME).await?;
    write_each(fleet.namespaces(), async |api| {
        api.request(Method::DELETE, api.path(MACHINE_REFRESH, "").trim_end_matches('/'), &json!({})).await?;
        api.unannotate(CLUSTER, api.namespace(), GATE).await.map(drop)
    })
    .await
}
