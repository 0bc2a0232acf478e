//! What `hack/bench` runs. Each row prints Markdown tables; `docs/performance.md` explains them.

mod figures;
mod fleet;
mod live;
mod mirror;
mod plot;
mod program;
mod requests;

use std::path::PathBuf;

use anyhow::Result;
use bed::wait::secs;
use clap::{Parser, ValueEnum};

use self::fleet::Fleet;

use crate::live::pool_with_pods::{FULL_NODE, QUICK, SLOW};

#[derive(Parser)]
#[command(name = "hack/bench", about = "Measures the release build against real API servers")]
struct Options {
    /// The rows to measure [default: all]
    rows: Vec<Row>,

    /// How often each row repeats its measurement [default: from 3 to 50, by row]
    #[arg(long, value_name = "COUNT", value_parser = count::<1, 1000>)]
    repeats: Option<usize>,

    /// The sizes of the static fleet, each rounded up to whole Clusters of 50 Machines
    #[arg(long, value_name = "COUNTS", value_delimiter = ',', default_value = "100,1000,10000", value_parser = count::<1, 200_000>)]
    machines: Vec<usize>,

    /// The sizes of the pools that are flagged whole
    #[arg(long, value_name = "COUNTS", value_delimiter = ',', default_value = "100,1000", value_parser = count::<20, 2000>)]
    queued: Vec<usize>,

    /// How many records are open at once
    #[arg(long, value_name = "COUNT", default_value_t = 5000, value_parser = count::<1, 20_000>)]
    open: usize,

    /// How many pools are flagged at once
    #[arg(long, value_name = "COUNT", default_value_t = 100, value_parser = count::<1, 500>)]
    pools: usize,

    /// How many Nodes the large workload cluster has
    #[arg(long, value_name = "COUNT", default_value_t = 5000, value_parser = count::<1, 5000>)]
    nodes: usize,

    /// How many pods it has
    #[arg(long, value_name = "COUNT", default_value_t = 30_000, value_parser = count::<1, 150_000>)]
    pods: usize,

    /// Where to draw the rows with pods, as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,

    /// How long the idle fleet is watched
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = count::<1, 86_400>)]
    idle: usize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Row {
    /// One refresh by each strategy beside its script, and a rollout: times and requests
    OnePool,
    /// Many pools flagged at once, beside the script
    ManyPools,
    /// A whole pool in which every third VM is slow, beside a rollout
    UnevenPool,
    /// A whole pool with pods under budgets, and a full Node, beside a script and a rollout
    Pods,
    /// The same pool with VMs of two minutes and pods of 20 s
    SlowPods,
    /// One refresh with no pods, with pods to move, and in a large workload cluster
    WorkloadSize,
    /// Incidents that Cluster API mends by itself, with the controller and without it
    Incidents,
    /// Start-up time and peak memory, beside the Cluster API manager
    Memory,
    /// Reaction times, and the CPU time and requests of one refresh
    Reaction,
    /// The requests for a pool that is flagged whole
    Queue,
    /// The requests when all Machines of such a pool vanish
    Vanished,
    /// The CPU time of one refresh beside many ended records, and in a large pool
    Surroundings,
    /// Memory and file descriptors with many open records
    OpenRecords,
    /// Time and requests of a campaign over the static fleet, at each size
    Campaign,
    /// The plugin's commands for scripts beside kubectl, with 10 Machines and at the largest size
    Plugin,
    /// CPU time and requests while there is nothing to do
    Idle,
}

fn count<const LEAST: usize, const MOST: usize>(text: &str) -> Result<usize, String> {
    let count = text.parse().ok().filter(|count| (LEAST..=MOST).contains(count));
    count.ok_or_else(|| format!("give a whole number from {LEAST} to {MOST}"))
}

impl Options {
    fn wants(&self, row: Row) -> bool {
        self.rows.is_empty() || self.rows.contains(&row)
    }

    fn repeats_or(&self, default: usize) -> usize {
        self.repeats.unwrap_or(default)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::parse();
    println!("{}", program::hardware()?);
    let fleet = static_rows(&options).await?;
    // The idle row counts one process's CPU time and requests, so it need not have the machine to itself.
    let idle = async {
        match &fleet {
            Some(fleet) => fleet::idle::measure(fleet, secs(options.idle as u64)).await,
            None => Ok(()),
        }
    };
    tokio::try_join!(idle, live_rows(&options)).map(drop)
}

/// One fleet grows through the sizes. Returns it at its largest, if the idle row needs it.
async fn static_rows(options: &Options) -> Result<Option<Fleet>> {
    let wants_any = |rows: &[Row]| rows.iter().any(|&row| options.wants(row));
    let on_one_fleet = [Row::Memory, Row::Reaction, Row::Campaign, Row::Idle];
    let on_their_own = [Row::Queue, Row::Vanished, Row::Surroundings, Row::OpenRecords, Row::Plugin];
    if !wants_any(&on_one_fleet) && !wants_any(&on_their_own) {
        return Ok(None);
    }
    let mould = fleet::Mould::take().await?;
    if options.wants(Row::Queue) {
        fleet::queue::measure(&mould, &options.queued, options.repeats_or(10)).await?;
    }
    if options.wants(Row::Vanished) {
        fleet::vanished::measure(&mould, &options.queued).await?;
    }
    if options.wants(Row::Surroundings) {
        fleet::surroundings::measure(&mould, options.repeats_or(10)).await?;
    }
    if options.wants(Row::OpenRecords) {
        fleet::open_records::measure(&mould, options.open).await?;
    }
    if options.wants(Row::Plugin) {
        let largest = options.machines.iter().copied().max().unwrap_or_default();
        fleet::plugin::measure(&mould, largest, options.repeats_or(5)).await?;
    }
    if !wants_any(&on_one_fleet) {
        return Ok(None);
    }

    let mut fleet = Fleet::empty(&mould).await?;
    let (mut memory, mut reaction, mut campaign) =
        (fleet::memory::table(), fleet::reaction::table(), fleet::campaign::table());
    let mut sizes = options.machines.clone();
    sizes.sort_unstable();
    for size in sizes {
        fleet.grow_to(size).await?;
        if options.wants(Row::Memory) {
            memory.add(fleet::memory::measure(&fleet, options.repeats_or(3)).await?);
        }
        if options.wants(Row::Reaction) {
            reaction.add(fleet::reaction::measure(&fleet, options.repeats_or(50)).await?);
        }
        if options.wants(Row::Campaign) {
            campaign.add(fleet::campaign::measure(&fleet).await?);
        }
    }
    print!("{memory}{reaction}{campaign}");
    Ok(options.wants(Row::Idle).then_some(fleet))
}

async fn live_rows(options: &Options) -> Result<()> {
    if options.wants(Row::OnePool) {
        live::one_pool::measure(options.repeats_or(9)).await?;
    }
    if options.wants(Row::UnevenPool) {
        live::uneven_pool::measure(options.repeats_or(3)).await?;
    }
    let shapes = [(Row::Pods, QUICK), (Row::Pods, FULL_NODE), (Row::SlowPods, SLOW)];
    let shapes = Vec::from_iter(shapes.into_iter().filter(|(row, _)| options.wants(*row)).map(|(_, shape)| shape));
    if !shapes.is_empty() {
        let groups = live::pool_with_pods::measure(&shapes, options.repeats_or(3)).await?;
        if let Some(path) = &options.plot {
            std::fs::write(path, plot::bars(&groups))?;
        }
    }
    if options.wants(Row::WorkloadSize) {
        live::workload_size::measure(options.nodes, options.pods, options.repeats_or(3)).await?;
    }
    if options.wants(Row::Incidents) {
        live::incidents::measure(options.repeats_or(3)).await?;
    }
    if options.wants(Row::ManyPools) {
        live::many_pools::measure(options.pools, options.repeats_or(3)).await?;
    }
    Ok(())
}
