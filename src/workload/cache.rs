//! The objects of a workload cluster that one pool's plan needs.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;

use futures::stream::{self, FuturesUnordered};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::connection::Connection;
use super::list::{Items, List};
use super::query::Query;
use crate::error::{Error, Exceeded};
use crate::runtime::api::Api;
use crate::runtime::limits::LIST_TIME;
use crate::view::workload::{Focus, Item, Workload};

const CONCURRENT_LISTS: usize = 32;

pub struct WorkloadCache<'a> {
    management: &'a Api,
    connection: &'a Connection,
    /// The Cluster's namespace, in the management cluster.
    namespace: &'a str,
    /// Each with what the last view has seen of it.
    lists: BTreeMap<Query, (Arc<List>, watch::Receiver<Items>)>,
}

impl<'a> WorkloadCache<'a> {
    pub fn new(management: &'a Api, connection: &'a Connection, namespace: &'a str) -> Self {
        Self { management, connection, namespace, lists: BTreeMap::new() }
    }

    /// Lists what the focus needs and is stale, or that no pool has yet. Forgets what it does not need.
    pub async fn read(&mut self, focus: &Focus, is_stale: impl Fn(&Query) -> bool) -> Result<Workload, Error> {
        let mut due: Vec<Query> = self.lists.keys().filter(|query| is_stale(query)).cloned().collect();
        let Self { management, connection, namespace, .. } = *self;
        let deadline = Instant::now() + LIST_TIME;
        loop {
            let view = self.view(focus);
            let wanted = Query::all_for(focus, &view);
            due.retain(|query| wanted.contains(query));
            due.extend(wanted.iter().filter(|query| !self.lists.contains_key(query)).cloned());
            if due.is_empty() {
                let known = self.lists.len();
                self.lists.retain(|query, _| wanted.contains(query));
                return Ok(if self.lists.len() == known { view } else { self.view(focus) });
            }
            let lists = due.drain(..).map(|query| {
                let must_be_live = is_stale(&query);
                async move {
                    let api = if query.is_for_management() { management } else { &connection.api };
                    let read = List::read(api, namespace, &query, &connection.quota);
                    let list = connection.list(&query, must_be_live, read).await?;
                    Ok::<_, Error>((query, (list.clone(), list.items.clone())))
                }
            });
            let lists = stream::iter(Vec::from_iter(lists)).buffer_unordered(CONCURRENT_LISTS).try_collect::<Vec<_>>();
            self.lists.extend(timeout_at(deadline, lists).await.or(Err(Exceeded::ListTime(LIST_TIME)))??);
        }
    }

    fn view(&mut self, focus: &Focus) -> Workload {
        let mut view = Workload { focus: focus.clone(), ..Workload::default() };
        self.lists.values_mut().for_each(|(_, seen)| seen.mark_unchanged());
        for (query, (list, _)) in &self.lists {
            // The watch of all Nodes may lag. If a Node was also listed by name and is gone, it must not come back.
            let is_listed_by_name = |item: &&Item| {
                *query == Query::AllNodes && self.lists.contains_key(&Query::Node(item.meta().name.clone()))
            };
            view.not_served.extend(list.not_served);
            let items = list.items.borrow();
            items.values().map(|(item, _)| item).filter(|it| !is_listed_by_name(it)).for_each(|item| view.put(item));
        }
        view
    }

    /// Returns when a watch has brought a change, or has broken. Safe to cancel.
    ///
    /// A broken watch's list is forgotten, and the next [`Self::read`] finds out whether the cluster is down.
    /// This fails only if the server must be left alone for a while.
    pub async fn changed(&mut self) -> Result<(), Error> {
        let watched = self.lists.iter_mut().filter(|(query, _)| query.is_watched());
        // Some Node of a large cluster changes all the time. Those of a refresh have watches of their own, so the others
        // can wait for the next read, which comes with the resync at the latest.
        let changes = FuturesUnordered::from_iter(watched.map(|(query, (list, seen))| async move {
            tokio::select! {
                _ = list.watch.clone() => {}
                Ok(()) = seen.changed(), if *query != Query::AllNodes => {}
            }
        }));
        if changes.into_future().await.0.is_none() {
            return pending().await;
        }
        let broken = self.lists.extract_if(.., |query, (list, _)| query.is_watched() && !list.catch_up());
        let endings = Vec::from_iter(broken.filter_map(|(_, (list, _))| list.watch.peek().cloned()));
        endings.into_iter().collect()
    }
}
