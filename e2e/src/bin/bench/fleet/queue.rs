//! A large pool that is flagged whole: what it takes to queue every Machine, and then to move the queue.

use std::collections::BTreeSet;

use bed::prelude::*;

use super::stand_in::StandIn;
use super::{Fleet, Mould, WITHOUT_WORKLOADS, cluster_name, pool_name};
use crate::figures::{Samples, Table};
use crate::program::{cpu_time, peak_memory, stop_controller};
use crate::requests;

const SILENCE: Duration = secs(1);

pub async fn measure(mould: &Mould, sizes: &[usize], turns: usize) -> Result<()> {
    let head = [
        "Machines",
        "requests to queue all",
        "CPU for that, s",
        "requests for one turn",
        "CPU for that, ms",
        "writes for Machines that stayed queued",
        "peak memory, MiB",
    ];
    let mut table = Table::new("A pool flagged whole", head);
    for &size in sizes {
        ensure!(turns < size, "a pool of {size} has no queue left after {turns} turns. Lower --repeats.");
        eprintln!("Flagging a pool of {size} whole, and moving its queue {turns} times.");
        table.add(measure_one(&Fleet::empty(mould).await?, size, turns).await?);
    }
    print!("{table}");
    Ok(())
}

async fn measure_one(fleet: &Fleet, size: usize, turns: usize) -> Result<[String; 7]> {
    let cluster = cluster_name(0);
    let pool = pool_name(&cluster, 0);
    fleet.add_cluster(&cluster, 1, size).await?;
    let stand_in = StandIn::of(fleet, &cluster).await?;
    let (controller, proxy) = fleet.start_observed(WITHOUT_WORKLOADS).await?;
    requests::until_silent(&proxy, SILENCE).await?;

    let (start, cpu_before) = (Instant::now(), cpu_time(&controller)?);
    stand_in.api.annotate(MACHINE_DEPLOYMENT, &pool, keys::REFRESH, "all").await?;
    stand_in.mirror.until(&pool, "is queued", |seen| seen.machines.values().all(|it| it.is("Refreshing"))).await?;
    requests::until_silent(&proxy, SILENCE).await?;
    let (to_queue, cpu_to_queue) = (requests::since(&proxy, start).len(), cpu_time(&controller)? - cpu_before);

    let (moving_since, mut costs) = (Instant::now(), Vec::new());
    for _ in 0..turns {
        let (start, cpu_before) = (Instant::now(), cpu_time(&controller)?);
        stand_in.serve_refresh(&pool).await?;
        requests::until_silent(&proxy, SILENCE).await?;
        costs.push((requests::since(&proxy, start).len(), cpu_time(&controller)? - cpu_before));
    }

    let records = stand_in.api.list(MACHINE_REFRESH).await?;
    let named = |phase: &'static str| records.iter().filter(move |record| record.phase() == phase).map(Object::name);
    let succeeded = named("Succeeded").count();
    ensure!((records.len(), succeeded) == (size, turns), "{succeeded} of {} records have succeeded", records.len());
    let queued: BTreeSet<&str> = named("Pending").collect();
    let sent = requests::since(&proxy, moving_since);
    let rewrites = sent.iter().filter(|request| request.is_write() && queued.contains(request.name.as_str())).count();
    let row = [
        size.to_string(),
        to_queue.to_string(),
        format!("{:.2}", cpu_to_queue.as_secs_f64()),
        Samples::of(&costs, |cost| cost.0 as f64).to_string(),
        Samples::of(&costs, |cost| cost.1.as_secs_f64() * 1000.0).to_string(),
        rewrites.to_string(),
        format!("{:.1}", peak_memory(&controller)?),
    ];
    stop_controller(controller).await.map(|()| row)
}
