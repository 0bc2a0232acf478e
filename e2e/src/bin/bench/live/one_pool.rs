//! Four ways to replace one Machine of three, side by side on one bed, each in a namespace of its own.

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
use crate::program::start_controller;
use crate::requests::{self, Load};

const REPLICAS: usize = 3;

struct Lane {
    scenario: Scenario,
    pool: Pool,
    mirror: Mirror,
}

struct Run {
    start: Instant,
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
    eprintln!("Replacing one Machine in four ways, {repeats} times each.");
    let bed = Arc::new(Bed::start().await?);
    let lane = |name| Lane::open(bed.clone(), name);
    let (ours, scripted, deleted, rolled) =
        tokio::try_join!(lane("controller"), lane("script"), lane("delete"), lane("rollout"))?;
    let kubeconfig = ours.scenario.controller_kubeconfig().await?;
    let _controller = start_controller(&kubeconfig, &["--namespace=controller"]).await?;
    let script = Script::start(scripted.scenario.api_as_controller()?).await?;

    let (ours, scripted, deleted, rolled) = tokio::try_join!(
        ours.repeat(repeats, 1, async |old| ours.scenario.flag(old).await),
        scripted.repeat(repeats, 1, async |old| {
            tokio::try_join!(scripted.scenario.flag(old), script.refresh(&scripted.pool.name)).map(drop)
        }),
        deleted.repeat(repeats, 1, async |old| deleted.pool.delete_machine(old).await),
        rolled.repeat(repeats.div_ceil(2), REPLICAS, async |_| rolled.pool.roll_out().await),
    )?;
    let ways = [("machine-refresh", &ours), ("script", &scripted), ("delete", &deleted), ("rollout", &rolled)];
    print!("{}{}{}", times(ways, &scripted), steps(&ours, &scripted), counts(&ours, &scripted));
    Ok(())
}

impl Lane {
    async fn open(bed: Arc<Bed>, name: &str) -> Result<Self> {
        let scenario = Scenario::open(bed, name).await?;
        let pool = scenario.pool_of(REPLICAS).await?;
        scenario.cloud.boot_in(BOOT);
        Ok(Self { mirror: Mirror::of(&scenario.api).await?, scenario, pool })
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
            runs.push(Run { start, old_gone, whole, management, workload });
        }
        scenario.promises.verdict().await?;
        Ok(Outcome { runs, tally: pool.tally().await? })
    }
}

impl Outcome {
    fn old_gone(&self) -> Samples {
        Samples::of(&self.runs, |run| run.old_gone.as_secs_f64())
    }
}

fn times(ways: [(&str, &Outcome); 4], script: &Outcome) -> Table<7> {
    let head = ["way", "runs", "old Machine gone, s", "times the script's", "and pool whole, s", "made", "least ready"];
    let mut table = Table::new("One Machine of three", head);
    for (way, outcome @ Outcome { runs, tally }) in ways {
        table.add([
            way.to_owned(),
            runs.len().to_string(),
            format!("{:.2}", outcome.old_gone()),
            format!("{:.3}", outcome.old_gone().median() / script.old_gone().median()),
            format!("{:.2}", Samples::of(runs, |run| run.whole.as_secs_f64())),
            (tally.made.len() as f64 / runs.len() as f64).to_string(),
            tally.least_ready.to_string(),
        ]);
    }
    table
}

fn steps(ours: &Outcome, script: &Outcome) -> Table<3> {
    let mut table = Table::new("When each step is sent, in seconds", ["step", "machine-refresh", "script"]);
    let steps = [
        ("pause", "patch", MACHINE_DEPLOYMENT, 0),
        ("raise", "patch", MACHINE_SET, 0),
        ("delete", "delete", MACHINE, 0),
        ("lower", "patch", MACHINE_SET, 1),
        ("release", "patch", MACHINE_DEPLOYMENT, 1),
    ];
    for (step, verb, kind, nth) in steps {
        let is_step = |it: &&Request| it.verb == verb && it.is_for(kind) && it.subresource.is_empty() && it.landed();
        let sent = |run: &Run| Some((run.management.iter().filter(is_step).nth(nth)?.at - run.start).as_secs_f64());
        let [ours, script] =
            [ours, script].map(|way| format!("{:.2}", Samples::from_iter(way.runs.iter().filter_map(sent))));
        table.add([step.to_owned(), ours, script]);
    }
    table
}

fn counts(ours: &Outcome, script: &Outcome) -> Table<5> {
    let loads = |run: &Run| {
        let mut loads = requests::by_verb(&run.management);
        loads.extend(requests::by_verb(&run.workload).into_iter().map(|(name, it)| (format!("workload: {name}"), it)));
        loads
    };
    let ways = [ours, script].map(|way| Vec::from_iter(way.runs.iter().map(loads)));
    let names: BTreeSet<&String> = ways.iter().flatten().flat_map(BTreeMap::keys).collect();
    let head = ["request", "machine-refresh", "in the API server, ms", "script", "in the API server, ms"];
    let mut table = Table::new("The requests of one refresh", head);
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
    add("all", &|_| true);
    table
}
