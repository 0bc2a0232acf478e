//! What one refresh costs as its workload cluster grows: first by pods to move, and then by other Nodes and their pods.

use std::sync::Arc;

use bed::Bed;
use bed::prelude::*;

use super::{BOOT, at_rest};
use crate::figures::{Samples, Table};
use crate::fleet::write_each;
use crate::program::{cpu_time, peak_memory, start_controller, stop_controller};
use crate::requests;

const PODS_TO_MOVE: usize = 50;

pub async fn measure(nodes: usize, pods: usize, repeats: usize) -> Result<()> {
    let s = Scenario::open(Arc::new(Bed::start().await?), "size").await?;
    let pool = s.cluster("prod").create().await?.pool("md-0").of(1).in_zone("zone-a").create().await?;
    s.cloud.boot_in(BOOT);
    let head = ["workload cluster", "s", "requests", "CPU, s", "peak memory, MiB"];
    let mut table = Table::new("One refresh, by its workload cluster", head);
    table.add(refresh(&s, &pool, "no pods".to_owned(), repeats).await?);

    // The second tells what each pod costs apart from what any drain does.
    for (name, case) in [("shop", "pods to move"), ("cart", "more")] {
        pool.cluster.deployment(name).replicas(PODS_TO_MOVE).create().await?;
        table.add(refresh(&s, &pool, format!("{PODS_TO_MOVE} {case}"), repeats).await?);
    }

    // A zonal volume is the costliest case, since every Node is read for it.
    pool.cluster.zonal_volume("data", "zone-a").await?;
    pool.cluster.stateful_set("db").mounting("data").create().await?;
    table.add(refresh(&s, &pool, "and one with a zonal volume".to_owned(), repeats).await?);

    grow(&pool.cluster, nodes, pods).await?;
    table.add(refresh(&s, &pool, format!("and {nodes} other Nodes with {pods} pods"), repeats).await?);
    print!("{table}");
    Ok(())
}

async fn refresh(s: &Scenario, pool: &Pool, case: String, repeats: usize) -> Result<[String; 5]> {
    eprintln!("Refreshing one Machine, {repeats} times: {case}.");
    let mut runs = Vec::new();
    for _ in 0..repeats {
        let controller = start_controller(&s.controller_kubeconfig().await?, &[]).await?;
        let old = at_rest(pool).await?.remove(0);
        let (start, cpu_before) = (Instant::now(), cpu_time(&controller)?);
        s.flag(&old).await?;
        s.refresh_reaches(&old, "Succeeded").await?;
        let took = start.elapsed().as_secs_f64();
        let sent = [&s.proxy, &pool.cluster.relay].map(|it| requests::since(it, start).len() as f64);
        let cpu = (cpu_time(&controller)? - cpu_before).as_secs_f64();
        runs.push([took, sent.iter().sum(), cpu, peak_memory(&controller)?]);
        stop_controller(controller).await?;
    }
    let [took, sent, cpu, memory] = [0, 1, 2, 3].map(|index| Samples::of(&runs, |run| run[index]));
    Ok([case, format!("{took:.1}"), sent.to_string(), format!("{cpu:.2}"), format!("{memory:.1}")])
}

/// Copies of the pool's Node, cordoned and with no kubelet. The Cluster's DaemonSet gives each one more pod.
async fn grow(cluster: &Cluster, nodes: usize, pods: usize) -> Result<()> {
    eprintln!("Adding {nodes} Nodes and {pods} pods.");
    let (api, model) = (&cluster.workload, cluster.nodes().await?.remove(0));
    let name = |number: usize| format!("other-{}", number % nodes);
    write_each(0..nodes, async |number| {
        let mut metadata = json!({"name": name(number), "labels": model["metadata"]["labels"]});
        metadata["labels"][keys::HOSTNAME] = json!(name(number));
        let spec = json!({"unschedulable": true});
        api.create(json!({"kind": "Node", "metadata": metadata, "spec": spec, "status": model["status"]}))
            .await
            .map(drop)
    })
    .await?;
    write_each(0..pods, async |number| {
        let containers = json!([{"name": "main", "image": "never-pulled"}]);
        let spec = json!({"nodeName": name(number), "tolerations": [{"operator": "Exists"}], "containers": containers});
        api.create(json!({"kind": "Pod", "metadata": {"name": format!("other-{number}")}, "spec": spec}))
            .await
            .map(drop)
    })
    .await
}
