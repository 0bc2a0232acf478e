//! The objects of a workload cluster that a plan needs. Each [`Query`] has its own list and watch.

use std::collections::BTreeMap;
use std::task::Poll;
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use kube::runtime::watcher::{self, Event};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::query::Query;
use crate::runtime::api::{Api, DEADLINE, Error};
use crate::runtime::limits::{Exceeded, LIST_TIME, MemoryQuota, Reservation};
use crate::view::workload::{Focus, Item, Workload};

const CONCURRENT_LISTS: usize = 32;
/// The pause between a watch that breaks and the list that replaces it.
const RELIST_AFTER: Duration = Duration::from_secs(1);

pub struct WorkloadCache<'a> {
    pub management: &'a Api,
    pub workload: Api,
    /// The Cluster's namespace, in the management cluster.
    pub namespace: &'a str,
    pub quota: MemoryQuota,
    pub lists: BTreeMap<Query, List>,
}

pub struct List {
    /// By namespace and name.
    items: BTreeMap<(String, String), (Item, Reservation)>,
    /// The kind's name, if the API does not have it. Then there is no watch.
    not_served: Option<&'static str>,
    /// The watch begins only when this is polled, so a list that is read once costs none.
    events: BoxStream<'static, watcher::Result<Event<Item>>>,
}

impl WorkloadCache<'_> {
    /// Lists what the focus needs and is missing or stale, and forgets what it does not need.
    pub async fn read(&mut self, focus: &Focus, is_stale: impl Fn(&Query) -> bool) -> Result<Workload, Error> {
        let mut due: Vec<Query> = self.lists.keys().filter(|query| is_stale(query)).cloned().collect();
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
                let api = if query.is_for_management() { self.management } else { &self.workload };
                List::read(api, self.namespace, query, &self.quota)
            });
            let lists = stream::iter(Vec::from_iter(lists)).buffer_unordered(CONCURRENT_LISTS).try_collect::<Vec<_>>();
            let lists = timeout_at(deadline, lists).await.or(Err(Exceeded::ListTime))??;
            self.lists.extend(lists);
        }
    }

    fn view(&self, focus: &Focus) -> Workload {
        let mut view = Workload { focus: focus.clone(), ..Workload::default() };
        for (query, list) in &self.lists {
            // The watch of all Nodes may lag. If a Node was also listed by name and is gone, it must not come back.
            let is_listed_by_name = |item: &&Item| {
                *query == Query::AllNodes && self.lists.contains_key(&Query::Node(item.meta().name.clone()))
            };
            view.not_served.extend(list.not_served);
            let items = list.items.values().map(|(item, _)| item);
            items.filter(|item| !is_listed_by_name(item)).for_each(|item| view.put(item));
        }
        view
    }

    /// Returns when a watch has brought a change, or has broken. Safe to cancel.
    ///
    /// A broken watch's list is forgotten, and the next [`Self::read`] finds out whether the cluster is down.
    /// This fails only if the server must be left alone for a while.
    pub async fn changed(&mut self) -> Result<(), Error> {
        std::future::poll_fn(|context| {
            let (mut has_changed, mut broken) = (false, Vec::new());
            for (query, list) in self.lists.iter_mut().filter(|(query, _)| query.is_watched()) {
                while let Poll::Ready(event) = list.events.poll_next_unpin(context) {
                    match event.map(|event| event.map_err(Error::from)) {
                        Some(Ok(event)) => {
                            list.apply(event, &self.quota)?;
                            has_changed = true;
                        }
                        Some(Err(error)) if !error.retry_after().is_zero() => return Poll::Ready(Err(error)),
                        // kube would retry on its own, while the list goes stale. This stream ends after a pause.
                        Some(Err(_)) => list.events = stream::pending().take_until(sleep(RELIST_AFTER)).boxed(),
                        None => {
                            broken.push(query.clone());
                            break;
                        }
                    }
                }
            }
            self.lists.retain(|query, _| !broken.contains(query));
            if has_changed || !broken.is_empty() { Poll::Ready(Ok(())) } else { Poll::Pending }
        })
        .await
    }
}

impl List {
    async fn read(api: &Api, home: &str, query: Query, quota: &MemoryQuota) -> Result<(Query, Self), Error> {
        let mut list = Self { items: BTreeMap::new(), not_served: None, events: query.watch(api.client(), home) };
        // Only a workload cluster's client has a deadline of its own for each page.
        let limit = if query.is_for_management() { DEADLINE } else { Duration::MAX };
        loop {
            let event = timeout(limit, list.events.try_next()).await.or(Err(Error::Timeout(DEADLINE)))?;
            match event.map_err(Error::from) {
                Ok(Some(Event::InitDone) | None) => return Ok((query, list)),
                Ok(Some(event)) => list.apply(event, quota)?,
                // A list is never "not found" because it is empty.
                Err(error) if error.is_not_found() && query.optional_kind().is_some() => {
                    (list.not_served, list.events) = (query.optional_kind(), stream::pending().boxed());
                    return Ok((query, list));
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn apply(&mut self, event: Event<Item>, quota: &MemoryQuota) -> Result<(), Exceeded> {
        let key_of = |item: &Item| (item.meta().namespace.clone(), item.meta().name.clone());
        match event {
            Event::InitApply(item) | Event::Apply(item) => {
                let key = key_of(&item);
                // The key counts twice, since the view has a copy of it.
                let reserved = quota.reserve_for(&(&item, &key, &key))?;
                self.items.insert(key, (item, reserved));
            }
            Event::Delete(item) => drop(self.items.remove(&key_of(&item))),
            Event::Init | Event::InitDone => {}
        }
        Ok(())
    }
}
