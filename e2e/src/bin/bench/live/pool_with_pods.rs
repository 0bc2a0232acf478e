//! A whole pool whose pods are under two disruption budgets, one Machine at a time, in three ways side by side.

use std::sync::Arc;

use bed::Bed;
use bed::prelude::*;
use futures::future::try_join_all;
use tokio::time::sleep;

use super::at_rest;
use super::script::{self, Script};
use crate::figures::{Samples, Table};
use crate::mirror::{Mirror, Seen};
use crate::plot::Group;
use crate::program::{start_controller, stop_controller};

pub struct Shape {
    machines: usize,
    pods: usize,
    max_unavailable: usize,
    boot: Duration,
    pod_start: Duration,
}

pub const QUICK: Shape = Shape { machines: 3, pods: 18, max_unavailable: 1, boot: secs(10), pod_start: secs(3) };
pub const SLOW: Shape = Shape { boot: secs(120), pod_start: secs(20), ..QUICK };
/// With the pod that every Node has, that leaves one place of the 110.
pub const FULL_NODE: Shape = Shape { machines: 1, pods: 108, max_unavailable: 14, ..QUICK };

/// The rounds overlap, since they mostly wait. They begin this far apart, so that their work does not coincide.
const STAGGER: Duration = secs(37);
const APPS: [&str; 2] = ["shop", "cart"];

#[derive(Clone, Copy, Debug)]
enum Way {
    Controller,
    Script,
    Rollout,
}

const WAYS: [Way; 3] = [Way::Controller, Way::Script, Way::Rollout];

pub async fn measure(shapes: &[Shape], repeats: usize) -> Result<Vec<Group>> {
    let mut groups = Vec::new();
    let head = ["pool", "machine-refresh, s", "script, s", "rollout, s", "times the script's", "times the rollout's"];
    let mut table = Table::new("A pool with pods, until every old Machine is gone and every pod is Ready", head);
    for shape @ Shape { machines, pods, max_unavailable, boot, pod_start } in shapes {
        let name =
            format!("{machines} × VM of {boot:?}, {pods} × pod of {pod_start:?}, maxUnavailable {max_unavailable}");
        eprintln!("Replacing {name}, in three ways, {repeats} times each.");
        let bed = Arc::new(Bed::start().await?);
        let mut rounds = Vec::new();
        for round in 0..repeats {
            rounds.push(try_join_all(WAYS.map(|way| Lane::open(&bed, shape, way, round))).await?);
        }
        let play = async |(round, lanes): (u32, &Vec<Lane>)| {
            sleep(STAGGER * round).await;
            try_join_all(lanes.iter().map(Lane::play)).await
        };
        let times = try_join_all((0..).zip(&rounds).map(play)).await?;
        let [ours, script, rollout] = [0, 1, 2].map(|way| Samples::of(&times, |round| round[way]));
        let ratio = |other: &Samples| format!("{:.2}", ours.median() / other.median());
        let bars = [("machine-refresh", &ours), ("bare script", &script), ("rollout", &rollout)];
        groups.push(Group { title: name.clone(), bars: bars.map(|(way, times)| (way, times.median())) });
        table.add([
            name,
            format!("{ours:.1}"),
            format!("{script:.1}"),
            format!("{rollout:.1}"),
            ratio(&script),
            ratio(&rollout),
        ]);
        rounds.iter().flatten().for_each(|lane| lane.scenario.stop());
    }
    print!("{table}");
    Ok(groups)
}

struct Lane {
    way: Way,
    scenario: Scenario,
    pool: Pool,
}

impl Lane {
    async fn open(bed: &Arc<Bed>, shape: &Shape, way: Way, round: usize) -> Result<Self> {
        let scenario = Scenario::open(bed.clone(), &format!("{way:?}-{round}").to_lowercase()).await?;
        let pool = scenario.pool_of(shape.machines).await?;
        for name in APPS {
            let spread = json!({"topologySpreadConstraints": [{
                "topologyKey": keys::HOSTNAME, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": {"matchLabels": {"app": name}},
            }]});
            let app = pool.cluster.deployment(name).replicas(shape.pods / APPS.len()).with_pod_spec(spread);
            app.create().await?.disruption_budget(json!({"maxUnavailable": shape.max_unavailable})).await?;
        }
        scenario.cloud.boot_in(shape.boot);
        scenario.cloud.start_pods_in(shape.pod_start);
        Ok(Self { way, scenario, pool })
    }

    async fn play(&self) -> Result<f64> {
        let Self { way, scenario: s, pool } = self;
        let scope = format!("--namespace={}", s.namespace());
        let controller = match way {
            Way::Controller => Some(start_controller(&s.controller_kubeconfig().await?, &[&scope]).await?),
            Way::Script | Way::Rollout => None,
        };
        let (mirror, old) = (Mirror::of(&s.api).await?, at_rest(pool).await?);
        let start = Instant::now();
        match way {
            Way::Controller => drop(s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH, "all").await?),
            Way::Script => self.play_script(&old).await?,
            Way::Rollout => pool.roll_out().await?,
        }
        for left in (0..old.len()).rev() {
            let has_lost_one = |seen: &Seen| old.iter().filter(|it| seen.machines.contains_key(*it)).count() <= left;
            mirror.until(&pool.name, "has lost an old Machine", has_lost_one).await?;
        }
        for app in APPS {
            let is_whole = |it: &Object| it.count("/status/readyReplicas") == it.count("/spec/replicas");
            pool.cluster.workload.wait(DEPLOYMENT, app, "is whole", is_whole).await?;
        }
        let took = start.elapsed().as_secs_f64();
        s.promises.verdict().await?;
        try_join_all(controller.map(stop_controller)).await?;
        Ok(took)
    }

    /// Like the other two ways, it keeps pods off the Nodes that are yet to go.
    async fn play_script(&self, old: &[String]) -> Result<()> {
        let Self { scenario: s, pool, .. } = self;
        let (script, workload) = (Script::start(s.api_as_controller()?).await?, &pool.cluster.workload);
        for node in pool.cluster.nodes().await? {
            let taints = [node.items("/spec/taints"), &[json!({"key": "next", "effect": "PreferNoSchedule"})]].concat();
            workload.patch(NODE, node.name(), json!({"spec": {"taints": taints}})).await?;
        }
        for machine in old {
            s.flag(machine).await?;
            script.surge_and(&pool.name, async |node| script::drain(workload, node).await).await?;
            script.until_done_with(&pool.name, machine).await?;
        }
        Ok(())
    }
}
