//! `machine-refresh run`.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::ArgAction;
use jiff::SignedDuration;
use tracing::info;

use super::flags::{self, ReachFlags};
use crate::api::MANAGER;
use crate::api::quantity::parse_positive_duration;
use crate::controller::{Controller, WatchScope};
use crate::fleet::{self, Fleet};
use crate::plan::Settings;
use crate::runtime::api::Api;
use crate::runtime::connect::{Connected, Connection};
use crate::runtime::health::{self, Address, Readiness};
use crate::runtime::leader::{Election, LeaseTerm, Timing};
use crate::runtime::preflight::Preflight;
use crate::runtime::{logging, metrics, permissions, shutdown};
use crate::text::digest;
use crate::view::parse_boot_id;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    reach: ReachFlags,

    /// How long a new Machine has to become ready, where no policy says
    #[arg(long, value_name = "DURATION", default_value = "20m", value_parser = parse_positive_duration)]
    provision_timeout: SignedDuration,

    /// How many new Machines are tried before a refresh fails, where no policy says
    #[arg(long, value_name = "COUNT", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=100))]
    attempts: u32,

    /// The fleet's budget: the most Machines in flight in all clusters together
    #[arg(long, value_name = "COUNT", default_value_t = fleet::DEFAULT_BUDGET)]
    max_concurrent_refreshes: usize,

    /// Use each Cluster's kubeconfig Secret to check and protect its workloads
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, action = ArgAction::Set)]
    workload_access: bool,

    /// Log what would be done, and write nothing; needs only read permissions, and no Lease
    #[arg(long, alias = "dry-run")]
    observe_only: bool,

    /// The Node that runs this controller; its Machine is refreshed last
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    node_name: Option<String>,

    /// Where to serve /healthz and /readyz, such as :9440; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0")]
    health_addr: Address,

    /// Where to serve /metrics, such as :8080; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0")]
    metrics_addr: Address,

    /// The format of the log; RUST_LOG sets its level
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t, alias = "log-format")]
    logging_format: logging::Format,

    #[command(flatten)]
    election: ElectionFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Leader election")]
struct ElectionFlags {
    /// Let only the replica that holds a Lease act
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, action = ArgAction::Set)]
    leader_elect: bool,

    /// The Lease's namespace [default: the pod's, or the context's]
    #[arg(long, value_name = "NAME", value_parser = flags::namespace)]
    leader_elect_namespace: Option<String>,

    /// How long the other replicas wait for a silent leader
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = flags::duration)]
    leader_elect_lease_duration: Duration,

    /// How long a leader that cannot renew goes on
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = flags::duration)]
    leader_elect_renew_deadline: Duration,

    /// How often the Lease is renewed, or asked for
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = flags::duration)]
    leader_elect_retry_period: Duration,
}

pub async fn run(connection: &Connection, options: Options) -> Result<()> {
    logging::start(options.logging_format);
    let mut election = None;
    let result = tokio::select! {
        () = shutdown::requested()? => {
            info!("Stopping");
            Ok(())
        }
        failure = serve(connection, options, &mut election) => failure,
    };
    // `serve` has been dropped, so we write nothing more. All state is in the objects, for the next leader to read.
    if let (Ok(()), Some(election)) = (&result, &mut election) {
        election.resign().await;
    }
    result
}

/// Returns only on failure.
async fn serve(connection: &Connection, options: Options, election: &mut Option<Election>) -> Result<()> {
    let timing = options.election.timing()?;
    let reach = WatchScope::from(options.reach);
    let Connected { client, server } = connection.open()?;
    let readiness = Readiness::default();
    health::serve(readiness.routes(), options.health_addr, "--health-addr").await?;
    let leading: Arc<OnceLock<Arc<Controller>>> = Arc::default();
    let measured = leading.clone();
    let readings = move || measured.get().map(|controller| controller.readings()).unwrap_or_default();
    health::serve(metrics::routes(readings), options.metrics_addr, "--metrics-addr").await?;

    let preflight = Preflight { api: &Api::new(client.clone(), LeaseTerm::Unlimited), server: &server };
    preflight.cluster_api().await?;
    preflight.crds().await?;
    let needed = if options.observe_only { &permissions::watches_of(permissions::FLEET) } else { permissions::FLEET };
    preflight.permissions(needed, reach.namespace.as_deref()).await?;
    if options.workload_access && !options.observe_only {
        (preflight.permissions(permissions::WORKLOAD_ACCESS, reach.namespace.as_deref()).await)
            .map_err(|error| anyhow!("{error} Or run with --workload-access=false."))?;
    }

    if options.election.leader_elect && !options.observe_only {
        let namespace = options.election.leader_elect_namespace.as_deref().unwrap_or(client.default_namespace());
        preflight.permissions(permissions::LEADER_ELECTION, Some(namespace)).await?;
        let election = election.insert(Election::new(client.clone(), namespace, lease_name(&reach), timing));
        election.win(|| readiness.set(true)).await;
        readiness.set(false);
    }

    // The caches are filled only now, so they have every claim that the last leader made.
    let settings = Settings {
        provision_timeout: options.provision_timeout,
        attempts: options.attempts,
        own_node: options.node_name,
        // A container shares its host's kernel, whose boot ID the kubelet reports.
        own_boot_id: std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().and_then(|id| parse_boot_id(&id)),
        releasing: false,
        started_at: None,
    };
    let api = Api::new(client, election.as_ref().map_or(LeaseTerm::Unlimited, Election::lease_term));
    let fleet = Fleet::new(settings, options.max_concurrent_refreshes);
    let controller = Controller::new(api, reach, fleet, options.workload_access);
    let on_synced = || {
        info!(version = env!("CARGO_PKG_VERSION"), server, "Watching");
        readiness.set(true);
    };
    if options.observe_only {
        controller.observe(on_synced).await;
    }
    let control = leading.get_or_init(|| controller).run(on_synced);
    match election {
        Some(election) => tokio::select! {
            never = control => never,
            lost = election.keep() => Err(lost),
        },
        None => control.await,
    }
}

/// Instances that look after different parts of the fleet each have a leader.
fn lease_name(reach: &WatchScope) -> String {
    match (reach.namespace.as_deref(), reach.filter.as_deref()) {
        (None, None) => MANAGER.to_owned(),
        (namespace, filter) => {
            format!("{MANAGER}-{:.8}", digest(&format!("{}/{}", namespace.unwrap_or(""), filter.unwrap_or(""))))
        }
    }
}

impl ElectionFlags {
    fn timing(&self) -> Result<Timing> {
        let (lease, renew_deadline) = (self.leader_elect_lease_duration, self.leader_elect_renew_deadline);
        Timing { lease, renew_deadline, retry: self.leader_elect_retry_period }.checked()
    }
}
