//! A controller that starts, and finds that every Machine of a flagged pool is gone.

use bed::prelude::*;

use super::{Fleet, GATE, Mould, WITHOUT_WORKLOADS, cluster_name, pool_name, write_each};
use crate::figures::Table;
use crate::program::{cpu_time, stop_controller};
use crate::requests;

pub async fn measure(mould: &Mould, sizes: &[usize]) -> Result<()> {
    let head = ["Machines", "GETs of Machines", "all requests", "CPU, s"];
    let mut table = Table::new("Flagged Machines that vanish together", head);
    for &size in sizes {
        eprintln!("Flagging a pool of {size} whole, and deleting its Machines.");
        let (fleet, cluster) = (Fleet::empty(mould).await?, cluster_name(0));
        fleet.add_cluster(&cluster, 1, size).await?;
        let api = fleet.server.api.within(&cluster);
        // So that no refresh starts.
        api.annotate(CLUSTER, &cluster, GATE, "").await?;
        api.annotate(MACHINE_DEPLOYMENT, &pool_name(&cluster, 0), keys::REFRESH, "all").await?;
        let (controller, proxy) = fleet.start_observed(WITHOUT_WORKLOADS).await?;
        requests::until_silent(&proxy, secs(2)).await?;
        stop_controller(controller).await?;
        write_each(api.list(MACHINE).await?, async |machine| {
            api.patch(MACHINE, machine.name(), json!({"metadata": {"finalizers": null}})).await?;
            api.delete(MACHINE, machine.name()).await
        })
        .await?;

        let (controller, proxy) = fleet.start_observed(WITHOUT_WORKLOADS).await?;
        let start = Instant::now();
        requests::until_silent(&proxy, secs(3)).await?;
        let ended = api.list(MACHINE_REFRESH).await?.iter().filter(|record| record.phase() == "Succeeded").count();
        ensure!(ended == size, "only {ended} of {size} records have ended");
        let sent = requests::since(&proxy, start);
        let gets = sent.iter().filter(|request| request.verb == "get" && request.is_for(MACHINE)).count();
        let cpu = cpu_time(&controller)?.as_secs_f64();
        table.add([size.to_string(), gets.to_string(), sent.len().to_string(), format!("{cpu:.1}")]);
        stop_controller(controller).await?;
    }
    print!("{table}");
    Ok(())
}
