//! The recipes of `docs/holding.md`, as they are typed.

mod guard;
mod keep;
mod protected;

use bed::prelude::*;

use crate::as_typed::page;
use crate::as_typed::shell::Shell;

/// The recipe's blocks of commands. A test that leaves one out does not compile or does not pass.
fn recipe<const BLOCKS: usize>(heading: &str) -> Result<[String; BLOCKS]> {
    let blocks = page::shell_blocks(heading)?;
    blocks.try_into().ok().with_context(|| format!("'{heading}' does not have {BLOCKS} blocks of commands"))
}

/// With the variables that the page asks for.
async fn shell_for(s: &Scenario, pool: &Pool, machine: &str) -> Result<Shell> {
    Ok(Shell::on(&s.api)?
        .with("MACHINE", machine)
        .with("NODE", s.node_of(machine).await?)
        .with("POOL", &pool.name)
        .with("WORKLOAD", pool.cluster.workload.kubeconfig_for_namespace()?))
}

async fn is_cordoned(pool: &Pool, node: &str) -> Result<bool> {
    Ok(pool.cluster.workload.get(NODE, node).await?["spec"]["unschedulable"] == true)
}

/// What `machine-refresh release` prints.
async fn release(s: &Scenario) -> Result<String> {
    let kubeconfig = format!("--kubeconfig={}", s.controller_kubeconfig().await?.display());
    bed::controller::run_to_end(&["release", &kubeconfig, "--namespace", s.namespace(), "--timeout=100s"])
        .await?
        .success()
}
