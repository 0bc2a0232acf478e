//! A controller that starts, and finds a new MachineRefresh for every Machine of its fleet.

use bed::prelude::*;

use super::{Fleet, Mould, WITHOUT_WORKLOADS, write_each};
use crate::figures::Table;
use crate::program::{cpu_time, peak_descriptors, peak_memory, stop_controller};
use crate::requests;

pub async fn measure(mould: &Mould, records: usize) -> Result<()> {
    let mut fleet = Fleet::empty(mould).await?;
    fleet.grow_to(records).await?;
    eprintln!("Asking for every Machine of it.");
    write_each(fleet.namespaces(), async |api| {
        for name in api.list(MACHINE).await?.iter().map(Object::name) {
            let spec = json!({"machineName": name});
            api.create(json!({"kind": "MachineRefresh", "metadata": {"name": name}, "spec": spec})).await?;
        }
        Ok(())
    })
    .await?;

    let head = ["start", "until all are queued, s", "requests", "CPU, s", "peak memory, MiB", "most file descriptors"];
    let mut table = Table::new(format!("{} open records", fleet.machines()), head);
    for start_on in ["on new records", "again"] {
        let start = Instant::now();
        let (controller, proxy) = fleet.start_observed(WITHOUT_WORKLOADS).await?;
        let descriptors = peak_descriptors(&controller, requests::until_silent(&proxy, secs(5))).await?;
        let sent = requests::since(&proxy, start);
        table.add([
            start_on.to_owned(),
            format!("{:.1}", sent.last().map_or(0.0, |last| (last.at - start).as_secs_f64())),
            sent.len().to_string(),
            format!("{:.1}", cpu_time(&controller)?.as_secs_f64()),
            format!("{:.1}", peak_memory(&controller)?),
            descriptors.to_string(),
        ]);
        stop_controller(controller).await?;
    }
    let all = fleet.server.api.within("").list(MACHINE_REFRESH).await?;
    let open = all.iter().filter(|record| ["Pending", "Surging", "Draining"].contains(&record.phase())).count();
    ensure!(open == fleet.machines(), "only {open} records say that they are open");
    print!("{table}");
    Ok(())
}
