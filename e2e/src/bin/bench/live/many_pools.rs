//! One Machine in each of many pools, flagged at once. The script and the controller take turns on the same pools.

use std::collections::BTreeMap;
use std::sync::Arc;

use bed::Bed;
use bed::prelude::*;
use futures::future::try_join_all;

use super::script::Script;
use super::{BOOT, at_rest};
use crate::figures::{Samples, Table};
use crate::fleet::POOLS_PER_CLUSTER;
use crate::mirror::Mirror;
use crate::program::{cpu_time, idle_time, peak_memory, start_controller, stop_controller};
use crate::requests;

const REPLICAS: usize = 2;

struct Site {
    hub: Scenario,
    /// One for each Cluster.
    namespaces: Vec<Scenario>,
    pools: Vec<(Scenario, Pool)>,
    mirror: Mirror,
}

struct Run {
    /// For each pool, the seconds from the first flag until its old Machine was gone.
    gone: Samples,
    requests: usize,
    /// The requests of all clients to the management cluster, by verb and resource.
    served: BTreeMap<String, f64>,
    /// The CPU seconds of the management and workload API servers, and of the Cluster API manager.
    cpu: [f64; 3],
    /// The share of the machine's CPU time that was in use.
    busy: f64,
}

pub async fn measure(pools: usize, repeats: usize) -> Result<()> {
    eprintln!("Making {pools} pools, to flag them all at once, {repeats} times for each way.");
    let site = Site::build(pools).await?;
    let (mut ours, mut scripted, mut costs) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..repeats {
        let script = Script::start(site.hub.api_as_controller()?.within("")).await?;
        let old = site.pick().await?;
        let scripts = try_join_all(site.pools.iter().map(|(_, pool)| script.surge(&pool.name)));
        scripted.push(tokio::try_join!(site.flag_all(&old), scripts)?.0);
        drop(script);

        let budget = format!("--max-concurrent-refreshes={pools}");
        let controller = start_controller(&site.hub.controller_kubeconfig().await?, &[&budget]).await?;
        let old = site.pick().await?;
        ours.push(site.flag_all(&old).await?);
        for ((namespace, _), old) in site.pools.iter().zip(&old) {
            namespace.refresh_reaches(old, "Succeeded").await?;
        }
        requests::until_silent(&site.hub.proxy, secs(1)).await?;
        costs.push((cpu_time(&controller)?.as_secs_f64(), peak_memory(&controller)?));
        stop_controller(controller).await?;
    }
    try_join_all(site.namespaces.iter().map(|namespace| namespace.promises.verdict())).await?;

    print!("{}{}", table(pools, &ours, &scripted), served(&ours, &scripted));
    let (cpu, memory) = (Samples::of(&costs, |cost| cost.0), Samples::of(&costs, |cost| cost.1));
    println!("\nAll succeeded, and no promise was broken. The controller took {cpu:.2} s of CPU and {memory:.1} MiB.");
    Ok(())
}

impl Site {
    async fn build(count: usize) -> Result<Self> {
        let hub = Scenario::open(Arc::new(Bed::start().await?), "hub").await?;
        let (mut namespaces, mut pools) = (Vec::new(), Vec::new());
        // A few Clusters at a time, so that no pool runs into the bed's deadline.
        for batch in Vec::from_iter(0..count).chunks(5 * POOLS_PER_CLUSTER) {
            let clusters = batch.chunks(POOLS_PER_CLUSTER).map(|numbers| Self::build_cluster(&hub, numbers));
            for (namespace, its_pools) in try_join_all(clusters).await? {
                pools.extend(its_pools.into_iter().map(|pool| (namespace.clone(), pool)));
                namespaces.push(namespace);
            }
        }
        Ok(Self { mirror: Mirror::of(&hub.api.within("")).await?, hub, namespaces, pools })
    }

    async fn build_cluster(hub: &Scenario, numbers: &[usize]) -> Result<(Scenario, Vec<Pool>)> {
        let namespace = hub.neighbour(&format!("team-{}", numbers[0])).await?;
        let spec = json!({"budget": {"perCluster": POOLS_PER_CLUSTER}});
        namespace.api.create(json!({"kind": "RefreshPolicy", "metadata": {"name": "all"}, "spec": spec})).await?;
        let cluster = namespace.cluster("prod").create().await?;
        let pools = numbers.iter().map(|number| cluster.pool(&format!("md-{number}")).of(REPLICAS).create());
        let pools = try_join_all(pools).await?;
        namespace.cloud.boot_in(BOOT);
        Ok((namespace, pools))
    }

    /// One Machine of each pool, once all are at rest.
    async fn pick(&self) -> Result<Vec<String>> {
        try_join_all(self.pools.iter().map(async |(_, pool)| Ok(at_rest(pool).await?.remove(0)))).await
    }

    async fn flag_all(&self, old: &[String]) -> Result<Run> {
        let management = self.hub.management();
        let servers =
            [&management.server.process, &self.hub.bed.workload()?.server.process, &management.manager.process];
        let cpu_times = || servers.into_iter().map(cpu_time).collect::<Result<Vec<_>>>();
        let served_before = requests::served(&self.hub.api).await?;
        let (start, before, idle_before) = (Instant::now(), cpu_times()?, idle_time()?);
        let gone = try_join_all(self.pools.iter().zip(old).map(async |((namespace, pool), old)| {
            namespace.flag(old).await?;
            self.mirror.until_gone(&pool.name, old).await.map(|()| start.elapsed().as_secs_f64())
        }));
        let (gone, after) = (gone.await?.into_iter().collect(), cpu_times()?);
        let busy = 1.0 - (idle_time()? - idle_before).div_duration_f64(start.elapsed());
        let mut served = requests::served(&self.hub.api).await?;
        served.iter_mut().for_each(|(name, count)| *count -= served_before.get(name).unwrap_or(&0.0));
        Ok(Run {
            gone,
            busy,
            served,
            requests: requests::since(&self.hub.proxy, start).len(),
            cpu: std::array::from_fn(|server| after[server].saturating_sub(before[server]).as_secs_f64()),
        })
    }
}

fn table(pools: usize, ours: &[Run], script: &[Run]) -> Table<9> {
    let head = [
        "way",
        "last old Machine gone, s",
        "times the script's",
        "half of them gone, s",
        "requests",
        "cores busy, %",
        "API server's CPU, s",
        "workload API server's CPU, s",
        "manager's CPU, s",
    ];
    let mut table = Table::new(format!("{pools} pools at once"), head);
    let last = |runs| Samples::of(runs, |run: &Run| run.gone.percentile(100));
    for (way, runs) in [("machine-refresh", ours), ("script", script)] {
        table.add([
            way.to_owned(),
            format!("{:.1}", last(runs)),
            format!("{:.2}", last(runs).median() / last(script).median()),
            format!("{:.1}", Samples::of(runs, |run| run.gone.median())),
            Samples::of(runs, |run| run.requests as f64).to_string(),
            Samples::of(runs, |run| run.busy * 100.0).to_string(),
            format!("{:.1}", Samples::of(runs, |run| run.cpu[0])),
            format!("{:.1}", Samples::of(runs, |run| run.cpu[1])),
            format!("{:.1}", Samples::of(runs, |run| run.cpu[2])),
        ]);
    }
    table
}

/// Our writes make Cluster API reconcile, so they cost more requests than our own.
fn served(ours: &[Run], script: &[Run]) -> Table<3> {
    let mut table = Table::new("Requests of all clients", ["request", "with machine-refresh", "with the script"]);
    let count = |runs, name: &str| Samples::of(runs, |run: &Run| run.served.get(name).copied().unwrap_or_default());
    let total = |runs| Samples::of(runs, |run: &Run| run.served.values().sum()).to_string();
    table.add(["all".to_owned(), total(ours), total(script)]);
    let mut names = Vec::from_iter(ours.iter().take(1).flat_map(|run| run.served.keys()));
    names.sort_by(|one, other| count(ours, other).median().total_cmp(&count(ours, one).median()));
    for name in names.into_iter().take(20) {
        table.add([name.clone(), count(ours, name).to_string(), count(script, name).to_string()]);
    }
    table
}
