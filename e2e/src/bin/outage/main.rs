//! Measures what pods go through when their Machine is replaced: each way side by side, in one run.

use std::sync::Arc;

use anyhow::Result;
use bed::Bed;
use bed::fixtures::App;
use bed::prelude::*;
use futures::future::try_join_all;

const POD_START: Duration = secs(5);
/// How long a pod gets to come back from a dead Node.
const GIVE_UP_AFTER: Duration = secs(130);

#[derive(Clone, Copy)]
enum Way {
    PlainDelete,
    /// With this `soleReplicas`, and `deadNode.action: Fence`.
    Refresh(&'static str),
}

#[derive(Clone, Copy)]
enum Trial {
    SoleReplica(Way),
    DeadNode { way: Way, budget: bool, volume: bool },
}

const TRIALS: [Trial; 9] = [
    Trial::SoleReplica(Way::PlainDelete),
    Trial::SoleReplica(Way::Refresh("Evict")),
    Trial::SoleReplica(Way::Refresh("Surge")),
    Trial::SoleReplica(Way::Refresh("Restart")),
    Trial::DeadNode { way: Way::PlainDelete, budget: false, volume: false },
    Trial::DeadNode { way: Way::PlainDelete, budget: true, volume: false },
    Trial::DeadNode { way: Way::PlainDelete, budget: false, volume: true },
    Trial::DeadNode { way: Way::Refresh("Evict"), budget: true, volume: false },
    Trial::DeadNode { way: Way::Refresh("Evict"), budget: true, volume: true },
];

#[tokio::main]
async fn main() -> Result<()> {
    let bed = Arc::new(Bed::start().await?);
    let stages = try_join_all(TRIALS.iter().enumerate().map(|(index, trial)| Stage::set(&bed, index, *trial))).await?;
    let times = try_join_all(stages.iter().map(Stage::measure)).await?;

    println!("| workload | its Machine is replaced by | time with no ready pod |\n|---|---|---|");
    for (trial, time) in TRIALS.iter().zip(times) {
        let time = time.map_or(format!("not back after {} s", GIVE_UP_AFTER.as_secs()), |time| {
            format!("{:.1} s", time.as_secs_f32())
        });
        let (workload, way) = trial.describe();
        println!("| {workload} | {way} | {time} |");
    }
    Ok(())
}

impl Trial {
    fn way(self) -> Way {
        let (Self::SoleReplica(way) | Self::DeadNode { way, .. }) = self;
        way
    }

    fn describe(self) -> (String, String) {
        let workload = match self {
            Self::SoleReplica(_) => "Deployment of one replica".to_owned(),
            Self::DeadNode { budget, volume, .. } => {
                let extras =
                    [(budget, ", budget"), (volume, ", volume")].map(|(has, text)| if has { text } else { "" });
                format!("StatefulSet on a dead Node{}", extras.concat())
            }
        };
        let way = match (self, self.way()) {
            (_, Way::PlainDelete) => "`kubectl delete machine`".to_owned(),
            (Self::SoleReplica(_), Way::Refresh(mode)) => format!("a refresh, `{mode}`"),
            (Self::DeadNode { .. }, _) => "a refresh, `Fence`".to_owned(),
        };
        (workload, way)
    }
}

/// A pool of two, whose first Machine runs the app.
struct Stage {
    trial: Trial,
    scenario: Scenario,
    pool: Pool,
    node: String,
    app: App,
}

impl Stage {
    async fn set(bed: &Arc<Bed>, index: usize, trial: Trial) -> Result<Self> {
        let s = Scenario::open(bed.clone(), &format!("outage-{index}")).await?;
        let pool = s.pool_of(2).await?;
        let (cluster, old) = (&pool.cluster, &pool.originals[0]);
        let node = s.node_of(old).await?;
        let app = match trial {
            Trial::SoleReplica(_) => cluster.deployment("app"),
            Trial::DeadNode { volume: false, .. } => cluster.stateful_set("app"),
            Trial::DeadNode { volume: true, .. } => {
                cluster.zonal_volume("data", &s.cloud.vm(old)?.zone).await?;
                cluster.stateful_set("app").mounting("data")
            }
        };
        let app = app.preferring(&node).create().await?;
        ensure!(app.pods().await?.iter().all(|pod| pod.node() == node), "the app is not on the Node");
        if matches!(trial, Trial::DeadNode { budget: true, .. }) {
            app.disruption_budget(json!({"minAvailable": 1})).await?;
        }
        if let Way::Refresh(mode) = trial.way() {
            let dead_node = json!({"action": "Fence", "after": "1s", "alsoFence": [SIM_MACHINE.name]});
            let spec = json!({"soleReplicas": mode, "deadNode": dead_node});
            s.api.create(json!({"kind": "RefreshPolicy", "metadata": {"name": "all"}, "spec": spec})).await?;
            s.start_controller().await?;
        }
        s.cloud.start_pods_in(POD_START);
        Ok(Self { trial, scenario: s, pool, node, app })
    }

    /// For a dead Node the clock starts with the command, after Cluster API has noticed.
    async fn measure(&self) -> Result<Option<Duration>> {
        let Self { scenario: s, pool, node, app, .. } = self;
        let old = &pool.originals[0];
        let endpoints = app.serve().await?;
        let is_dead = matches!(self.trial, Trial::DeadNode { .. });
        if is_dead {
            s.cloud.set_health(old, Health::Dead)?;
            s.api.wait(MACHINE, old, "is not serving", |machine| !machine.is_serving()).await?;
            until("the app has no endpoint", async || Ok(endpoints.ready() == 0)).await?;
        }

        let before = endpoints.outage();
        match self.trial.way() {
            Way::PlainDelete => pool.delete_machine(old).await?,
            Way::Refresh(_) => s.flag(old).await?,
        }
        if !is_dead {
            app.runs_away_from(node).await?;
        }
        let is_back = until_within(GIVE_UP_AFTER, "the app serves", async || Ok(endpoints.ready() > 0)).await.is_ok();
        Ok(is_back.then(|| endpoints.outage().saturating_sub(before)))
    }
}
