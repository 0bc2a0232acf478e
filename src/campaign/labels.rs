//! Reads the labels that the cache does not have: those of Machines, and those of Nodes.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, stream};
use kube::api::{ListParams, ObjectList, Request};
use kube::core::{Selector, SelectorExt};

use super::targets::Criteria;
use crate::runtime::api::{Api, Error};
use crate::runtime::limits::{Exceeded, LIST_TIME};
use crate::text::listed;
use crate::view::workload::Labelled;
use crate::view::{Kind, Machine};
use crate::workload;

const PAGE_SIZE: u32 = 100;
const CLUSTERS_AT_ONCE: usize = 8;

/// A namespace and a name.
pub type Key = (String, String);

/// What could not be read. A choice without it could miss Machines, so none is made.
#[derive(Debug)]
pub struct Unread {
    pub clusters: BTreeSet<Key>,
    pub message: String,
}

/// The candidates whose own labels and whose Nodes' labels match.
pub async fn matching(
    api: &Api,
    criteria: &Criteria,
    mut candidates: Vec<Arc<Machine>>,
) -> Result<Vec<Arc<Machine>>, Unread> {
    if let Some(selector) = &criteria.machines {
        let mut uids = BTreeSet::new();
        for namespace in BTreeSet::from_iter(candidates.iter().map(|machine| machine.meta.namespace.clone())) {
            let machines = selected(api, &Kind::Machine.path(&namespace), selector).await.map_err(|error| Unread {
                clusters: BTreeSet::new(),
                message: format!("The Machines of namespace {namespace} cannot be listed: {}.", error.clause()),
            })?;
            uids.extend(machines.into_iter().map(|machine| machine.meta.uid));
        }
        candidates.retain(|machine| uids.contains(&machine.meta.uid));
    }
    if let Some(selector) = &criteria.nodes {
        let nodes = nodes(api, candidates.iter().map(|machine| cluster_of(machine)).collect(), selector).await?;
        candidates.retain(|machine| nodes.contains(&(cluster_of(machine), machine.node.clone().unwrap_or_default())));
    }
    Ok(candidates)
}

pub fn cluster_of(machine: &Machine) -> Key {
    (machine.meta.namespace.clone(), machine.cluster.clone())
}

/// The Nodes that match, each with its Cluster.
pub async fn nodes(api: &Api, clusters: BTreeSet<Key>, selector: &Selector) -> Result<BTreeSet<(Key, String)>, Unread> {
    let reads = clusters.into_iter().map(async |cluster| (nodes_of(api, &cluster, selector).await, cluster));
    let mut reads = stream::iter(reads).buffered(CLUSTERS_AT_ONCE);
    let (mut nodes, mut unread, mut first_cause) = (BTreeSet::new(), BTreeSet::new(), None);
    while let Some((read, cluster)) = reads.next().await {
        match read {
            Ok(found) => nodes.extend(found.into_iter().map(|node| (cluster.clone(), node.meta.name))),
            Err(cause) => {
                first_cause.get_or_insert(cause);
                unread.insert(cluster);
            }
        }
    }
    let Some(cause) = first_cause else { return Ok(nodes) };
    let names = listed(unread.iter().map(|(namespace, name)| format!("{namespace}/{name}")));
    Err(Unread { clusters: unread, message: format!("The Nodes of Cluster {names} cannot be read. {cause}") })
}

async fn nodes_of(api: &Api, (namespace, cluster): &Key, selector: &Selector) -> Result<Vec<Labelled>, String> {
    let workload = workload::connect(api, namespace, cluster).await.map_err(|why| why.message)?;
    let list = tokio::time::timeout(LIST_TIME, selected(&workload, "/api/v1/nodes", selector)).await;
    list.unwrap_or(Err(Exceeded::ListTime.into())).map_err(|error| format!("The list failed: {}.", error.clause()))
}

/// The selector is applied here and not sent, since a comma in a value would change its meaning in a URL.
async fn selected(api: &Api, path: &str, selector: &Selector) -> Result<Vec<Labelled>, Error> {
    let (mut params, mut found) = (ListParams::default().limit(PAGE_SIZE), Vec::new());
    loop {
        let request = Request::new(path).list(&params).map_err(|error| Error::Transport(error.to_string()))?;
        let page: ObjectList<Labelled> = api.get(&request.uri().to_string()).await?;
        let matching = page.items.into_iter().filter(|object| selector.matches(&object.labels));
        found.extend(matching.map(|object| Labelled { labels: Default::default(), ..object }));
        match page.metadata.continue_ {
            Some(token) if !token.is_empty() => params = params.continue_token(&token),
            _ => return Ok(found),
        }
    }
}
