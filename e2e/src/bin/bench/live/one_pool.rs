//! One Machine of three, replaced by each strategy and by its script, side by side, each in a namespace of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bed::Bed;
use bed::prelude::*;
use bed::promises::Tally;
use bed::proxy::Request;

use super::script::Script;
use super::{BOOT, at_rest};
use crate::figures::{Samples, Table};
use crate::mirror::Mirror;
use crate::program::{start_controller, stop_controller};
use crate::requests::{self, Load};

const REPLICAS: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Way {
    Surge,
    Detach,
    DeleteFirst,
}

struct Lane {
    scenario: Scenario,
    pool: Pool,
    mirror: Mirror,
}

struct Run {
    old_gone: Duration,
    /// Until the pool also has all its Machines serving.
    whole: Duration,
    management: Vec<Request>,
    workload: Vec<Request>,
}

struct Outcome {
    runs: Vec<Run>,
    tally: Tally,
}

pub async fn measure(repeats: usize) -> Result<()> {
    let bed = Arc::new(Bed::start().await?);
    let mut times = times();
    for way in [Way::Surge, Way::Detach, Way::DeleteFirst] {
        eprintln!("Replacing one Machine by {way:?} and by its script, {repeats} times each.");
        let lane = |who| Lane::open(bed.clone(), format!("{who}-{way:?}").to_lowercase());
        let (ours, scripted) = tokio::try_join!(lane("controller"), lane("script"))?;
        ours.scenario.policy(json!({"strategy": format!("{way:?}")})).await?;
        let (kubeconfig, scope) =
            (ours.scenario.controller_kubeconfig().await?, format!("--namespace={}", ours.scenario.namespace()));
        let controller = start_controller(&kubeconfig, &[&scope]).await?;
        let (ours, scripted) = tokio::try_join!(
            ours.repeat(repeats, 1, async |old| ours.scenario.flag(old).await),
            scripted.play_script(way, repeats)
        )?;
        stop_controller(controller).await?;
        times.add(ours.row(&format!("{way:?}"), Some(&scripted)));
        times.add(scripted.row("its script", None));
        print!("{}", counts(way, &ours, &scripted));
    }
    let (deleted, rolled) =
        tokio::try_join!(Lane::open(bed.clone(), "delete".into()), Lane::open(bed, "rollout".into()))?;
    let (deleted, rolled) = tokio::try_join!(
        deleted.repeat(repeats, 1, async |old| deleted.pool.delete_machine(old).await),
        rolled.repeat(repeats.div_ceil(3), REPLICAS, async |_| rolled.pool.roll_out().await),
    )?;
    times.add(deleted.row("a plain delete", None));
    times.add(rolled.row("a rollout", None));
    print!("{times}");
    Ok(())
}

impl Lane {
    async fn open(bed: Arc<Bed>, name: String) -> Result<Self> {
        let scenario = Scenario::open(bed, &name).await?;
        let pool = scenario.pool_of(REPLICAS).await?;
        scenario.cloud.boot_in(BOOT);
        Ok(Self { mirror: Mirror::of(&scenario.api).await?, scenario, pool })
    }

    async fn play_script(&self, way: Way, repeats: usize) -> Result<Outcome> {
        let Self { scenario, pool, .. } = self;
        scenario.policy(json!({"strategy": format!("{way:?}")})).await?;
        let script = Script::start(scenario.api_as_controller()?).await?;
        let act = async |old: &str| match way {
            Way::Surge => tokio::try_join!(scenario.flag(old), script.surge(&pool.name)).map(drop),
            Way::Detach => tokio::try_join!(scenario.flag(old), script.detach(&pool.name)).map(drop),
            Way::DeleteFirst => tokio::try_join!(scenario.flag(old), script.delete_first(&pool.name)).map(drop),
        };
        self.repeat(repeats, 1, act).await
    }

    /// `act` is given a Machine, and must lead to the loss of `doomed` Machines from that one on.
    async fn repeat(&self, repeats: usize, doomed: usize, act: impl AsyncFn(&str) -> Result<()>) -> Result<Outcome> {
        let Self { scenario, pool, mirror } = self;
        let mut runs = Vec::new();
        let mut machines = at_rest(pool).await?;
        for _ in 0..repeats {
            let start = Instant::now();
            let stopwatch = async {
                for old in &machines[..doomed] {
                    mirror.until_gone(&pool.name, old).await?;
                }
                let old_gone = start.elapsed();
                let serving = |all: &BTreeMap<_, Object>| all.values().filter(|machine| machine.is_serving()).count();
                mirror.until(&pool.name, "is whole", |seen| serving(&seen.machines) == REPLICAS).await?;
                Ok((old_gone, start.elapsed()))
            };
            let ((), (old_gone, whole)) = tokio::try_join!(act(&machines[0]), stopwatch)?;
            machines = at_rest(pool).await?;
            let [management, workload] = [&scenario.proxy, &pool.cluster.relay].map(|it| requests::since(it, start));
            runs.push(Run { old_gone, whole, management, workload });
        }
        scenario.promises.verdict().await?;
        Ok(Outcome { runs, tally: pool.tally().await? })
    }
}

impl Outcome {
    fn whole(&self) -> Samples {
        Samples::of(&self.runs, |run| run.whole.as_secs_f64())
    }

    fn row(&self, way: &str, script: Option<&Self>) -> [String; 7] {
        let Self { runs, tally } = self;
        [
            way.to_owned(),
            runs.len().to_string(),
            format!("{:.2}", Samples::of(runs, |run| run.old_gone.as_secs_f64())),
            format!("{:.2}", self.whole()),
            script.map(|it| format!("{:.3}", self.whole().median() / it.whole().median())).unwrap_or_default(),
            (tally.made.len() as f64 / runs.len() as f64).to_string(),
            tally.least_ready.to_string(),
        ]
    }
}

fn times() -> Table<7> {
    let head = ["way", "runs", "old Machine gone, s", "and pool whole, s", "times the script's", "made", "least ready"];
    Table::new("One Machine of three", head)
}

fn counts(way: Way, ours: &Outcome, script: &Outcome) -> Table<5> {
    let loads = |run: &Run| {
        let mut loads = requests::by_verb(&run.management);
        loads.extend(requests::by_verb(&run.workload).into_iter().map(|(name, it)| (format!("workload: {name}"), it)));
        loads
    };
    let ways = [ours, script].map(|way| Vec::from_iter(way.runs.iter().map(loads)));
    let names: BTreeSet<&String> = ways.iter().flatten().flat_map(BTreeMap::keys).collect();
    let head = ["request", "machine-refresh", "in the API server, ms", "script", "in the API server, ms"];
    let mut table = Table::new(format!("The requests of one {way:?}"), head);
    let mut add = |title: &str, is_counted: &dyn Fn(&str) -> bool| {
        let [ours, script] = ways.each_ref().map(|runs| {
            let sum = |figure: fn(&Load) -> f64| {
                Samples::of(runs, |loads| {
                    loads.iter().filter(|it| is_counted(it.0)).fold(0.0, |sum, it| sum + figure(it.1))
                })
            };
            (sum(|load| load.count as f64), sum(|load| load.took.as_secs_f64() * 1000.0).median())
        });
        table.add([
            title.to_owned(),
            ours.0.to_string(),
            format!("{:.0}", ours.1),
            script.0.to_string(),
            format!("{:.0}", script.1),
        ]);
    };
    for name in names {
        add(name, &|other| other == name);
    }
    add("all to the management cluster", &|name| !name.starts_with("workload"));
    add("all", &|_| true);
    table
}
