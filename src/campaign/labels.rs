//! Reads the labels that the cache does not have: those of Machines, and those of Nodes.
//!
//! Nothing of a page is kept but which candidates it matches, so a list takes no more memory for being long.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use kube::api::{ListParams, ObjectList, Request};
use kube::core::{Selector, SelectorExt};

use super::targets::Criteria;
use crate::error::Error;
use crate::error::Exceeded;
use crate::runtime::api::Api;
use crate::runtime::limits::LIST_TIME;
use crate::text::listed;
use crate::view::workload::Labelled;
use crate::view::{Kind, Machine, Meta};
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
        let mut unmatched = BTreeSet::from_iter(candidates.iter().map(|machine| machine.meta.uid.clone()));
        for namespace in BTreeSet::from_iter(candidates.iter().map(|machine| &machine.meta.namespace)) {
            let found = |machine: Meta| _ = unmatched.remove(&machine.uid);
            each_selected(api, &Kind::Machine.path(namespace), selector, found).await.map_err(|error| Unread {
                clusters: BTreeSet::new(),
                message: format!("The Machines of namespace {namespace} cannot be listed: {}.", error.clause()),
            })?;
        }
        candidates.retain(|machine| !unmatched.contains(&machine.meta.uid));
    }
    match &criteria.nodes {
        Some(selector) => on_nodes(api, candidates, selector).await,
        None => Ok(candidates),
    }
}

pub fn cluster_of(machine: &Machine) -> Key {
    (machine.meta.namespace.clone(), machine.cluster.clone())
}

/// The Machines whose Nodes match.
pub async fn on_nodes(
    api: &Api,
    mut machines: Vec<Arc<Machine>>,
    selector: &Selector,
) -> Result<Vec<Arc<Machine>>, Unread> {
    let node_of = |machine: &Machine| machine.node.clone().unwrap_or_default();
    let mut nodes: BTreeMap<Key, BTreeSet<String>> = BTreeMap::new();
    for machine in &machines {
        nodes.entry(cluster_of(machine)).or_default().insert(node_of(machine));
    }
    let reads = nodes.into_iter().map(async |(cluster, names)| (among(api, &cluster, names, selector).await, cluster));
    let mut reads = stream::iter(reads).buffered(CLUSTERS_AT_ONCE);
    let (mut matching, mut unread, mut first_cause) = (BTreeMap::new(), BTreeSet::new(), None);
    while let Some((read, cluster)) = reads.next().await {
        match read {
            Ok(found) => drop(matching.insert(cluster, found)),
            Err(cause) => {
                first_cause.get_or_insert(cause);
                unread.insert(cluster);
            }
        }
    }
    if let Some(cause) = first_cause {
        let names = listed(unread.iter().map(|(namespace, name)| format!("{namespace}/{name}")));
        return Err(Unread {
            clusters: unread,
            message: format!("The Nodes of Cluster {names} cannot be read. {cause}"),
        });
    }
    machines.retain(|machine| matching[&cluster_of(machine)].contains(&node_of(machine)));
    Ok(machines)
}

/// Those of these Nodes that match.
async fn among(
    api: &Api,
    (namespace, cluster): &Key,
    mut names: BTreeSet<String>,
    selector: &Selector,
) -> Result<BTreeSet<String>, String> {
    let (workload, mut found) =
        (workload::connect(api, namespace, cluster).await.map_err(|why| why.message)?, BTreeSet::new());
    let list = each_selected(&workload, "/api/v1/nodes", selector, |node| found.extend(names.take(&node.name)));
    let listed = tokio::time::timeout(LIST_TIME, list).await.unwrap_or(Err(Exceeded::ListTime(LIST_TIME).into()));
    listed.map(|()| found).map_err(|error| format!("The list failed: {}.", error.clause()))
}

/// The selector is applied here and not sent, since a comma in a value would change its meaning in a URL.
async fn each_selected(api: &Api, path: &str, selector: &Selector, mut found: impl FnMut(Meta)) -> Result<(), Error> {
    let mut params = ListParams::default().limit(PAGE_SIZE);
    loop {
        let request = Request::new(path).list(&params).map_err(|error| Error::Transport(error.to_string()))?;
        let page: ObjectList<Labelled> = api.get(&request.uri().to_string()).await?;
        page.items.into_iter().filter(|object| selector.matches(&object.labels)).for_each(|object| found(object.meta));
        match page.metadata.continue_ {
            Some(token) if !token.is_empty() => params = params.continue_token(&token),
            _ => return Ok(()),
        }
    }
}
