//! `machine-refresh release`.

use std::fmt::Write;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::ArgAction;

use super::flags::{self, ReachFlags};
use crate::api::API_VERSION;
use crate::controller::{self, Controller, WatchScope};
use crate::fleet::Fleet;
use crate::plan::Settings;
use crate::runtime::api::Api;
use crate::runtime::connect::{Connected, Connection};
use crate::runtime::leader::LeaseTerm;
use crate::runtime::preflight::Preflight;
use crate::runtime::{logging, permissions};
use crate::text::harmless;
use crate::view::Kind;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    reach: ReachFlags,

    /// Use each Cluster's kubeconfig Secret to remove our marks from its Nodes and pods
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, action = ArgAction::Set)]
    workload_access: bool,

    /// How long to wait for Cluster API before giving up
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = flags::duration)]
    timeout: Duration,
}

pub async fn run(connection: &Connection, options: Options) -> Result<()> {
    logging::start(logging::Format::Text);
    let mut reach = WatchScope::from(options.reach);
    let Connected { client, server } = connection.open()?;
    let api = Api::new(client, LeaseTerm::Unlimited);
    let preflight = Preflight { api: &api, server: &server };
    preflight.cluster_api().await?;
    // An uninstall in the wrong order deletes the CRDs first. What is needed to release a pool is stored on the pool.
    let served = preflight.our_resources().await?;
    let is_missing =
        |kind: &Kind| kind.api_version() == API_VERSION && !served.iter().any(|name| name == kind.plural());
    reach.missing_kinds = Kind::ALL.iter().copied().filter(is_missing).collect();
    preflight.permissions(permissions::FLEET, reach.namespace.as_deref()).await?;

    let fleet = Fleet::new(Settings { releasing: true, ..Settings::default() }, 0);
    let controller = Controller::new(api, reach, fleet, options.workload_access);
    if let Err(unfinished) = controller::release(&controller, options.timeout).await {
        let mut message = "not everything was released in time. It is safe to run this again.".to_owned();
        for (subject, why) in unfinished {
            write!(message, "\n  {subject}: {}", harmless(&why))?;
        }
        bail!(message);
    }
    println!("Released: no pool is paused or marked by machine-refresh.");
    Ok(())
}
