//! `node -l`: the Machines whose Nodes have some labels. Only the workload clusters know those.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use futures::{StreamExt, stream};
use kube::api::ListParams;

use crate::plugin::screen::print_notice;
use crate::plugin::session::{Session, list_pages};
use crate::text::{listed, quoted};
use crate::view::Machine;
use crate::view::workload::Labelled;
use crate::workload;

const CONCURRENT_READS: usize = 8;
/// A Node can be a hundred times as large as a Machine.
const PAGE_SIZE: u32 = 100;

/// A cluster that cannot be read is an error, or the user would take some of the Nodes for all.
pub async fn select(session: &Session, selector: &str) -> Result<Vec<Arc<Machine>>> {
    let with_nodes = || session.fleet.store.machines.all().filter(|machine| machine.node.is_some());
    let clusters = BTreeSet::from_iter(with_nodes().map(|machine| (&machine.meta.namespace, &machine.cluster)));
    let reads = stream::iter(&clusters).map(|(namespace, cluster)| nodes(session, namespace, cluster, selector));
    let answers: Vec<_> = reads.buffered(CONCURRENT_READS).collect().await;

    let (mut chosen, mut unread, mut without_machine) = (Vec::new(), Vec::new(), Vec::new());
    for ((namespace, cluster), answer) in clusters.into_iter().zip(answers) {
        match answer {
            Ok(mut nodes) => {
                let its = with_nodes().filter(|it| it.meta.namespace == *namespace && it.cluster == *cluster);
                chosen.extend(its.filter(|it| it.node.as_ref().is_some_and(|node| nodes.remove(node))).cloned());
                without_machine.extend(nodes);
            }
            Err(why) => unread.push(format!("\n  Cluster {namespace}/{cluster}: {why}")),
        }
    }
    ensure!(
        unread.is_empty(),
        "nothing was asked for, since not every cluster's Nodes can be listed. Mend that, narrow the search with -n, \
         or give the Nodes' names.{}",
        unread.concat()
    );
    if !without_machine.is_empty() {
        print_notice("note", &format!("Skipped: no Machine has Node {}.", listed(without_machine)));
    }
    ensure!(!chosen.is_empty(), "no Node of a Machine in {} matches {}.", session.scope(), quoted(selector));
    Ok(chosen)
}

async fn nodes(session: &Session, namespace: &str, cluster: &str, selector: &str) -> Result<BTreeSet<String>, String> {
    let api = workload::connect(&session.api, namespace, cluster).await.map_err(|why| why.message)?;
    let params = ListParams::default().labels(selector).limit(PAGE_SIZE);
    let nodes: Vec<Labelled> = list_pages(&api, "/api/v1/nodes", params).await.map_err(|error| error.to_string())?;
    Ok(nodes.into_iter().map(|node| node.meta.name).collect())
}
