//! Start-up time and peak memory, beside the Cluster API manager on the same objects.

use bed::controller::{NAMESPACE, SERVICE_ACCOUNT};
use bed::host::{Port, Process, scratch_dir, tools::cluster_api};
use bed::prelude::*;

use super::{Fleet, cluster_name};
use crate::figures::{Samples, Table};
use crate::program::{cpu_time, peak_memory, start_controller, stop_controller};
use crate::requests;

struct Start {
    seconds: f64,
    cpu_seconds: f64,
    peak: f64,
}

pub fn table() -> Table<8> {
    let head = [
        "Machines",
        "one Machine, kB",
        "start-up, s",
        "its CPU time, s",
        "peak memory, MiB",
        "after a second list, MiB",
        "the manager's, MiB",
        "times the manager's",
    ];
    Table::new("Start-up and memory", head)
}

pub async fn measure(fleet: &Fleet, repeats: usize) -> Result<[String; 8]> {
    let (mut starts, mut relisted, mut managers) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..repeats {
        starts.push(start_ours(fleet).await?);
        relisted.push(peak_after_a_second_list(fleet).await?);
        managers.push(peak_of_manager(fleet).await?);
    }
    let machines = fleet.server.api.within(&cluster_name(0)).list(MACHINE).await?;
    let (ours, managers) = (Samples::of(&starts, |start| start.peak), Samples::from_iter(managers));
    Ok([
        fleet.machines().to_string(),
        format!("{:.1}", Samples::of(&machines, |machine| machine.to_string().len() as f64 / 1000.0).median()),
        format!("{:.2}", Samples::of(&starts, |start| start.seconds)),
        format!("{:.2}", Samples::of(&starts, |start| start.cpu_seconds)),
        format!("{ours:.1}"),
        format!("{:.1}", Samples::from_iter(relisted)),
        format!("{managers:.0}"),
        format!("{:.3}", ours.median() / managers.median()),
    ])
}

async fn start_ours(fleet: &Fleet) -> Result<Start> {
    let kubeconfig = fleet.server.kubeconfig_of(NAMESPACE, SERVICE_ACCOUNT).await?;
    let started = Instant::now();
    let controller = start_controller(&kubeconfig, &[]).await?;
    let seconds = started.elapsed().as_secs_f64();
    until_at_rest(&controller).await?;
    let start = Start { seconds, cpu_seconds: cpu_time(&controller)?.as_secs_f64(), peak: peak_memory(&controller)? };
    stop_controller(controller).await.map(|()| start)
}

/// As when its watches have expired.
async fn peak_after_a_second_list(fleet: &Fleet) -> Result<f64> {
    let (controller, proxy) = fleet.start_observed(&[]).await?;
    until_at_rest(&controller).await?;
    let expired_at = Instant::now();
    proxy.expire_watches();
    until("the Machines are listed again", async || {
        let again = requests::since(&proxy, expired_at);
        let mut from_the_list = again.iter().skip_while(|it| !(it.verb == "list" && it.is_for(MACHINE)));
        Ok(from_the_list.any(|it| it.verb == "watch" && it.is_for(MACHINE)))
    })
    .await?;
    until_at_rest(&controller).await?;
    let peak = peak_memory(&controller)?;
    stop_controller(controller).await.map(|()| peak)
}

/// Its filter matches nothing, so it caches every object and reconciles none. At work it needs more.
async fn peak_of_manager(fleet: &Fleet) -> Result<f64> {
    let (health, webhooks) = (Port::free()?, Port::free()?);
    let args = [
        format!("--kubeconfig={}", fleet.server.api.kubeconfig().display()),
        format!("--health-addr={}", health.address()),
        format!("--webhook-port={webhooks}"),
        format!("--webhook-cert-dir={}", fleet.server.pki.dir.display()),
        "--diagnostics-address=0".into(),
        "--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields".into(),
        "--watch-filter=nothing".into(),
    ];
    let default_collector = [("GOGC".into(), "100".into())];
    let manager =
        Process::start(&cluster_api("bin/capi-manager")?, &args, &default_collector, &scratch_dir("manager")?)?;
    let has_caches = |line: &str| line.contains("Starting workers") && line.contains(r#"controller="machine" "#);
    manager
        .until_ready(async || manager.log().lines().find(|it| has_caches(it)).map(drop).context("no caches"))
        .await?;
    until_at_rest(&manager).await?;
    peak_memory(&manager)
}

/// Start-up is over when the first look at every object is.
async fn until_at_rest(process: &Process) -> Result<()> {
    until("a process comes to rest", async || {
        let before = cpu_time(process)?;
        tokio::time::sleep(Duration::from_millis(500)).await;
        Ok(cpu_time(process)?.saturating_sub(before) < Duration::from_millis(5))
    })
    .await
}
