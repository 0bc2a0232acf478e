//! The CPU time of one refresh beside many ended records, and in a large pool. One controller takes the cases in turn.

use bed::prelude::*;

use super::mould::Cast;
use super::stand_in::StandIn;
use super::{Fleet, Mould, WITHOUT_WORKLOADS, cluster_name, pool_name, write_each};
use crate::figures::{Samples, Table, milliseconds};
use crate::program::{cpu_time, stop_controller};
use crate::requests;

/// The pool's Machines, and its ended records. The first is the small case.
const CASES: [(usize, usize); 6] = [(10, 0), (10, 200), (10, 2000), (10, 5000), (100, 0), (1000, 0)];
const SILENCE: Duration = Duration::from_millis(200);

pub async fn measure(mould: &Mould, repeats: usize) -> Result<()> {
    eprintln!("Refreshing one Machine beside ended records and in large pools, {repeats} times each.");
    let fleet = Fleet::empty(mould).await?;
    let (ended, mut pools) = (ended_record(&fleet, &cluster_name(CASES.len())).await?, Vec::new());
    for (number, (machines, records)) in CASES.into_iter().enumerate() {
        let cluster = cluster_name(number);
        fleet.add_cluster(&cluster, 1, machines).await?;
        let stand_in = StandIn::of(&fleet, &cluster).await?;
        write_each(0..records, async |number| Cast::of_record(&ended, &cluster, number)?.store(&stand_in.api).await)
            .await?;
        pools.push((stand_in, pool_name(&cluster, 0), Vec::new()));
    }

    let (controller, proxy) = fleet.start_observed(WITHOUT_WORKLOADS).await?;
    requests::until_silent(&proxy, secs(2)).await?;
    for _ in 0..repeats {
        for (stand_in, pool, costs) in &mut pools {
            let cpu_before = cpu_time(&controller)?;
            stand_in.refresh_one(pool).await?;
            requests::until_silent(&proxy, SILENCE).await?;
            costs.push(milliseconds(cpu_time(&controller)? - cpu_before));
        }
    }

    let costs = Vec::from_iter(pools.into_iter().map(|(_, _, costs)| Samples::from_iter(costs)));
    let head = ["Machines in the pool", "ended records", "CPU, ms", "times the small case"];
    let mut table = Table::new("One refresh, by its surroundings", head);
    for ((machines, records), cost) in CASES.iter().zip(&costs) {
        let ratio = cost.median() / costs[0].median();
        table.add([machines.to_string(), records.to_string(), format!("{cost:.1}"), format!("{ratio:.2}")]);
    }
    print!("{table}");
    stop_controller(controller).await
}

/// The record of a real refresh, to be copied.
async fn ended_record(fleet: &Fleet, cluster: &str) -> Result<Object> {
    fleet.add_cluster(cluster, 1, 1).await?;
    let (stand_in, (controller, _proxy)) =
        tokio::try_join!(StandIn::of(fleet, cluster), fleet.start_observed(WITHOUT_WORKLOADS))?;
    stand_in.refresh_one(&pool_name(cluster, 0)).await?;
    stop_controller(controller).await?;
    stand_in.api.list(MACHINE_REFRESH).await?.pop().context("the refresh has left no record")
}
