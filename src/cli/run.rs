//! `machine-refresh run`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use clap::ArgAction;
use jiff::SignedDuration;
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;

use super::flags::{self, ScopeFlags};
use crate::api::MANAGER;
use crate::api::quantity::parse_positive_duration;
use crate::campaign::{Campaigns, Prometheus, PrometheusUrl};
use crate::controller::{Controller, WatchScope};
use crate::fleet::{self, Fleet};
use crate::metrics;
use crate::plan::Settings;
use crate::runtime::connect::Connection;
use crate::runtime::health::{self, Address};
use crate::runtime::leader::{Election, Timing};
use crate::runtime::{logging, permissions, preflight};
use crate::text::digest;
use crate::view::parse_boot_id;

const ELECTION: &str = "Leader election";

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    scope: ScopeFlags,

    /// How long a new Machine has to become ready, where no policy says [default: 20m, or 12m in an autoscaled pool]
    #[arg(long, value_name = "DURATION", value_parser = parse_positive_duration)]
    provision_timeout: Option<SignedDuration>,

    /// How many new Machines are tried before a refresh fails, where no policy says
    #[arg(long, value_name = "COUNT", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=100))]
    attempts: u32,

    /// The fleet's budget: the most Machines in flight in all clusters together
    #[arg(long, value_name = "COUNT", default_value_t = fleet::DEFAULT_BUDGET)]
    max_concurrent_refreshes: usize,

    /// Use each Cluster's kubeconfig Secret to check and protect its workloads
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, action = ArgAction::Set)]
    workload_access: bool,

    /// Replace Machines of a KubeadmControlPlane too; needs the rights in deploy/control-planes
    #[arg(long, value_name = "BOOL", default_value_t = false, default_missing_value = "true", num_args = 0..=1, action = ArgAction::Set)]
    control_planes: bool,

    /// The Prometheus that answers the queries of campaigns, such as http://prometheus.monitoring:9090
    #[arg(long, value_name = "URL")]
    prometheus_url: Option<PrometheusUrl>,

    /// Log what would be done, and write nothing; needs only read permissions, and no Lease
    #[arg(long, alias = "dry-run")]
    observe_only: bool,

    /// The Node that runs this controller; its Machine is refreshed last
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    node_name: Option<String>,

    /// Where to serve /healthz and /readyz, such as :9440; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0", value_parser = health::address)]
    health_addr: Address,

    /// Where to serve /metrics, such as :8080; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0", value_parser = health::address)]
    metrics_addr: Address,

    /// The format of the log; RUST_LOG sets its level
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t, alias = "log-format")]
    logging_format: logging::Format,

    /// Let only the replica that holds a Lease act
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, action = ArgAction::Set)]
    #[arg(help_heading = ELECTION)]
    leader_elect: bool,

    /// The Lease's namespace [default: the pod's, or the context's]
    #[arg(long, value_name = "NAME", value_parser = flags::namespace, help_heading = ELECTION)]
    leader_elect_namespace: Option<String>,

    #[command(flatten, next_help_heading = ELECTION)]
    timing: Timing,
}

pub async fn run(connection: &Connection, options: Options) -> Result<()> {
    logging::start(options.logging_format);
    let mut election = None;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::select! {
        failure = serve(connection, options, &mut election) => return failure,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    // `serve` has been dropped, so we write nothing more. All state is in the objects, for the next leader to read.
    info!("Stopping");
    if let Some(election) = &mut election {
        election.resign().await;
    }
    Ok(())
}

/// Returns only on failure.
async fn serve(connection: &Connection, options: Options, election: &mut Option<Election>) -> Result<()> {
    let timing = options.timing.checked()?;
    let prometheus = Prometheus::new(options.prometheus_url)?;
    let mut scope = WatchScope::from(options.scope);
    let api = connection.open()?;
    let is_ready = Arc::new(AtomicBool::new(false));
    health::serve(health::routes(is_ready.clone()), options.health_addr, "--health-addr").await?;
    let leading: Arc<OnceLock<(Arc<Controller>, Campaigns)>> = Arc::default();
    let measured = leading.clone();
    let readings = move || {
        measured.get().map(|(controller, campaigns)| campaigns.measure(controller.readings())).unwrap_or_default()
    };
    health::serve(metrics::routes(readings), options.metrics_addr, "--metrics-addr").await?;

    let needs = preflight::Needs {
        namespace: scope.namespace.as_deref(),
        workload_access: options.workload_access,
        control_planes: options.control_planes,
        observe_only: options.observe_only,
    };
    scope.missing_kinds = preflight::controller(&api, needs).await?;

    if options.leader_elect && !options.observe_only {
        let namespace = options.leader_elect_namespace.as_deref().unwrap_or(api.client().default_namespace());
        preflight::permissions(&api, permissions::LEADER_ELECTION, Some(namespace)).await?;
        let election = election.insert(Election::new(api.clone(), namespace, lease_name(&scope), timing));
        election.win(|| is_ready.store(true, Ordering::Relaxed)).await;
        is_ready.store(false, Ordering::Relaxed);
    }

    // The caches are filled only now, so they have every claim that the last leader made.
    let settings = Settings {
        provision_timeout_flag: options.provision_timeout,
        attempts: options.attempts,
        own_node: options.node_name,
        // A container shares its host's kernel, whose boot ID the kubelet reports.
        own_boot_id: std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().and_then(|id| parse_boot_id(&id)),
        unwatched: scope.unwatched_pools(),
        workload_access: options.workload_access,
        ..Settings::default()
    };
    let (server, api) = (api.server.clone(), api.under(election.as_ref().map(Election::lease_term)));
    let fleet = Fleet::new(settings, options.max_concurrent_refreshes);
    let campaigns = Campaigns::new(api.clone(), scope.clone(), options.workload_access, prometheus);
    let controller = Controller::new(api, scope, fleet, options.workload_access);
    let on_synced = || {
        info!(version = env!("CARGO_PKG_VERSION"), server, "Watching");
        is_ready.store(true, Ordering::Relaxed);
    };
    if options.observe_only {
        controller.observe(on_synced).await;
    }
    let (controller, campaigns) = leading.get_or_init(|| (controller, campaigns));
    let control = async {
        tokio::select! {
            never = controller.run(on_synced) => never,
            never = campaigns.run(&controller.state) => never,
        }
    };
    match election {
        Some(election) => tokio::select! {
            never = control => never,
            lost = election.keep() => Err(lost),
        },
        None => control.await,
    }
}

/// Instances that look after different parts of the fleet each have a leader.
fn lease_name(scope: &WatchScope) -> String {
    let part = format!("{}/{}", scope.namespace.as_deref().unwrap_or(""), scope.filter.as_deref().unwrap_or(""));
    if part == "/" { MANAGER.to_owned() } else { format!("{MANAGER}-{:.8}", digest(&part)) }
}
