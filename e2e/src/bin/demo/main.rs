//! What `hack/demo` runs: one Machine of three is refreshed, and each step is shown as it happens.

mod bad_image;
mod control_plane;
mod narrator;

use std::sync::Arc;

use anyhow::Result;
use bed::host::tools::{product, tool};
use bed::prelude::*;
use bed::{Bed, Providers};
use clap::Parser;
use narrator::Narrator;

#[derive(Parser)]
struct Options {
    /// Stay up afterwards, until Ctrl-C
    #[arg(long)]
    keep: bool,
    /// Refresh a Machine of a KubeadmControlPlane, on Cluster API's in-memory provider
    #[arg(long)]
    control_plane: bool,
    /// Refresh a Machine while new Nodes cannot pull an image, so that the refresh goes back
    #[arg(long, conflicts_with = "control_plane")]
    bad_image: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::parse();
    println!("Starting etcd, Kubernetes and Cluster API. Only VMs and kubelets are simulated.");
    let providers = if options.control_plane { Providers::Real } else { Providers::Simulated };
    let scenario = Scenario::open(Arc::new(Bed::start_with(providers).await?), "demo").await?;
    let shown = match providers {
        Providers::Real => control_plane::refresh_one_of_three(&scenario).await,
        Providers::Simulated if options.bad_image => bad_image::go_back(&scenario).await,
        Providers::Simulated => refresh_one_of_three(&scenario).await,
    };
    let pool = match shown {
        Ok(pool) => pool,
        Err(error) => {
            eprintln!("{}", scenario.describe("the demo").await);
            return Err(error);
        }
    };
    if options.keep {
        print_things_to_try(&scenario, &pool).await?;
        tokio::signal::ctrl_c().await?;
    }
    Ok(())
}

async fn refresh_one_of_three(s: &Scenario) -> Result<Pool> {
    println!("Making a Cluster with a pool of three Machines, and starting the controller.");
    let pool = s.pool_of(3).await?;
    let old = pool.originals[1].clone();
    let old_node = s.node_of(&old).await?;
    let db = pool.cluster.database_with_primary_on(&old_node).await?;
    s.start_controller().await?;
    s.cloud.boot_in(secs(3));
    s.cloud.start_pods_in(secs(1));

    println!(
        "\nThe kubelets are a vendor's build, and a database operator's budget protects its primary on {old_node}."
    );
    let columns = "NAME:.metadata.name,NODE:.status.nodeRef.name,VERSION:.spec.version,\
                   KUBELET:.status.nodeInfo.kubeletVersion";
    show(&s.api, &["get", "machines", "-o", &format!("custom-columns={columns}")]).await?;
    show(&pool.cluster.workload, &["get", "poddisruptionbudgets"]).await?;

    let narrator = Narrator::follow(&pool, &s.api).await?;
    show(&s.api, &["annotate", "machine", &old, &format!("{}=bad NIC", keys::REFRESH)]).await?;
    tokio::try_join!(narrator.tell_until_ended(&old), db.switch_over_once_cordoned())?;

    s.refresh_reaches(&old, "Succeeded").await?;
    pool.settles_at(3).await?;
    db.app.runs_away_from(&old_node).await?;
    s.promises.verdict().await?;
    show(&s.api, &["get", "machinerefreshes"]).await?;

    let tally = pool.tally().await?;
    println!(
        "\nMade {}. Deleted {}. Never fewer than {} Machines were ready.",
        tally.made.join(", "),
        tally.deleted.join(", "),
        tally.least_ready
    );
    ensure!(tally.made.len() == 1 && tally.deleted == [old] && tally.least_ready == 3, "that is not what was promised");
    Ok(pool)
}

async fn show(api: &Api, args: &[&str]) -> Result<()> {
    let quoted = args.iter().map(|arg| if arg.contains(' ') { format!("'{arg}'") } else { (*arg).to_owned() });
    println!("\n$ kubectl {}", quoted.collect::<Vec<_>>().join(" "));
    print!("{}", api.kubectl(args).await?);
    Ok(())
}

async fn print_things_to_try(s: &Scenario, pool: &Pool) -> Result<()> {
    let folder_of =
        |program: std::path::PathBuf| program.parent().map(|dir| dir.display().to_string()).unwrap_or_default();
    let machine = pool.settles_at(3).await?.remove(0);
    // Nobody plays the database's operator any more, and the stock health check would get ahead of a user's own.
    for (api, kind) in [(&pool.cluster.workload, DISRUPTION_BUDGET), (&s.api, HEALTH_CHECK)] {
        for object in api.list(kind).await? {
            api.delete(kind, object.name()).await?;
        }
    }
    println!(
        "
The cluster stays up until Ctrl-C. In another terminal:

  export KUBECONFIG='{management}'
  export PATH='{tools}':'{product}':\"$PATH\"

  kubectl get machines
  kubectl annotate machine {machine} {refresh}='trying it out'
  kubectl annotate {kind} {pool} {refresh}=all
  kubectl get machinerefreshes --watch
  kubectl --kubeconfig '{workload}' get pods -o wide",
        management = s.api.kubeconfig_for_namespace()?.display(),
        workload = pool.cluster.workload.kubeconfig_for_namespace()?.display(),
        tools = folder_of(tool("kubectl")?),
        product = folder_of(product("machine-refresh")?),
        refresh = keys::REFRESH,
        kind = pool.kind.name.to_lowercase(),
        pool = pool.name,
    );
    Ok(())
}
