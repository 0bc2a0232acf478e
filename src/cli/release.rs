//! `machine-refresh release`.

use anyhow::{Result, anyhow};
use clap::ArgAction;
use jiff::SignedDuration;

use super::flags::ScopeFlags;
use crate::api::quantity::parse_positive_duration;
use crate::api::{API_VERSION, keys};
use crate::controller::{self, Controller, WatchScope};
use crate::fleet::Fleet;
use crate::plan::Settings;
use crate::runtime::connect::Connection;
use crate::runtime::{logging, permissions, preflight};
use crate::text::harmless;
use crate::view::{Kind, Meta};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    scope: ScopeFlags,

    /// Use each Cluster's kubeconfig Secret to remove our marks from its Nodes and pods
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, action = ArgAction::Set)]
    workload_access: bool,

    /// How long to wait for Cluster API before giving up
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = parse_positive_duration)]
    timeout: SignedDuration,
}

pub async fn run(connection: &Connection, options: Options) -> Result<()> {
    logging::start(logging::Format::Text);
    let mut scope = WatchScope::from(options.scope);
    let api = connection.open()?;
    preflight::cluster_api(&api).await?;
    // An uninstall in the wrong order deletes the CRDs first. What is needed to release a pool is stored on the pool.
    let served = preflight::our_resources(&api).await?;
    let is_missing =
        |kind: &Kind| kind.api_version() == API_VERSION && !served.iter().any(|name| name == kind.plural());
    scope.missing_kinds = Kind::ALL.iter().copied().filter(is_missing).collect();
    for kind in [Kind::MachinePool, Kind::ControlPlane, Kind::FleetPolicy] {
        let why_not = preflight::why_not_watched(&api, kind, scope.namespace.as_deref()).await?;
        scope.missing_kinds.extend(why_not.map(|_| kind));
    }
    preflight::permissions(&api, permissions::FLEET, scope.namespace.as_deref()).await?;

    let fleet = Fleet::new(Settings { releasing: true, unwatched: scope.unwatched_pools(), ..Settings::default() }, 0);
    let controller = Controller::new(api, scope, fleet, options.workload_access);
    let kept = controller::release(&controller, options.timeout.unsigned_abs()).await.map_err(|unfinished| {
        let pools = unfinished.into_iter().map(|(subject, why)| format!("\n  {subject}: {}", harmless(&why)));
        anyhow!("not everything was released in time. It is safe to run this again.{}", String::from_iter(pools))
    })?;
    println!("Released: no pool is paused or marked by machine-refresh.");
    if !kept.is_empty() {
        println!(
            "These Machines are kept, and their VMs stay. With no controller, each blocks its Cluster's deletion."
        );
        println!("To destroy a VM, use `kubectl refresh discard`, or:");
    }
    for Meta { namespace, name, .. } in kept {
        println!("  kubectl annotate machine {name} -n {namespace} {}-", keys::KEEP_HOOK);
    }
    Ok(())
}
