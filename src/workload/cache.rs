//! The objects of a workload cluster that a plan needs. Each [`Query`] has its own list and watch.

use std::collections::BTreeMap;
use std::future::ready;
use std::task::Poll;
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::runtime::watcher::{self, Event};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::query::Query;
use crate::error::Error;
use crate::error::Exceeded;
use crate::runtime::api::{Api, found};
use crate::runtime::limits::{DEADLINE, LIST_TIME};
use crate::runtime::quota::{MemoryQuota, Reservation, estimated_size};
use crate::view::workload::{Focus, Item, Workload};

const CONCURRENT_LISTS: usize = 32;
/// The pause between a watch that breaks and the list that replaces it.
const RELIST_AFTER: Duration = Duration::from_secs(1);

type Events = BoxStream<'static, watcher::Result<Event<Item>>>;

pub struct WorkloadCache<'a> {
    pub management: &'a Api,
    pub workload: Api,
    /// The Cluster's namespace, in the management cluster.
    pub namespace: &'a str,
    pub quota: MemoryQuota,
    pub lists: BTreeMap<Query, List>,
}

pub struct List {
    /// By [`Item::key`].
    items: BTreeMap<String, (Item, Reservation)>,
    /// The kind's name, if the API does not have it. Then there is no watch.
    not_served: Option<&'static str>,
    /// The watch begins only when this is polled, so a list that is read once costs none.
    events: Events,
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
            let lists = timeout_at(deadline, lists).await.or(Err(Exceeded::ListTime(LIST_TIME)))??;
            if lists.iter().any(|(query, _)| self.lists.contains_key(query)) {
                // The events of our own writes have come meanwhile.
                self.changed().now_or_never().transpose()?;
            }
            for (query, list) in lists {
                // A watch that has kept up goes on, which saves the request for another.
                if self.lists.get(&query).is_none_or(|known| !known.has_same_objects(&list)) {
                    self.lists.insert(query, list);
                }
            }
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
                            // Some Node of a large cluster changes all the time. Those of a refresh have watches of their
                            // own, so the others can wait for the next read, which comes with the resync at the latest.
                            has_changed |= *query != Query::AllNodes;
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
        let error = match Self::fill(query.watch(api.client(), home), &query, quota).await {
            Err(error) if error.may_be_unsupported() => error,
            listed => return Ok((query, listed?)),
        };
        let list = match (&query, query.optional_kind()) {
            // Cluster API's in-memory API server selects no Node by its name.
            (Query::Node(name), _) => {
                Self::fill(only(name.clone(), Query::AllNodes.watch(api.client(), home)), &query, quota).await?
            }
            (_, Some((path, plural))) if !serves(api, path, plural).await? => {
                Self { items: BTreeMap::new(), not_served: Some(plural), events: stream::pending().boxed() }
            }
            _ => return Err(error),
        };
        Ok((query, list))
    }

    async fn fill(events: Events, query: &Query, quota: &MemoryQuota) -> Result<Self, Error> {
        let mut list = Self { items: BTreeMap::new(), not_served: None, events };
        // Only a workload cluster's client has a deadline of its own for each page.
        let limit = if query.is_for_management() { DEADLINE } else { Duration::MAX };
        loop {
            match timeout(limit, list.events.try_next()).await.or(Err(Error::Timeout(DEADLINE)))?? {
                Some(Event::InitDone) | None => return Ok(list),
                Some(event) => list.apply(event, quota)?,
            }
        }
    }

    fn has_same_objects(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|list| list.items.values().map(|(item, _)| item.meta()));
        self.not_served == other.not_served && ours.eq(theirs)
    }

    fn apply(&mut self, event: Event<Item>, quota: &MemoryQuota) -> Result<(), Exceeded> {
        match event {
            Event::InitApply(item) | Event::Apply(item) => {
                let key = item.key();
                // The key counts twice, since the view has a copy of it.
                let reserved = quota.reserve(estimated_size(&(&item, &key, &key)))?;
                self.items.insert(key, (item, reserved));
            }
            Event::Delete(item) => drop(self.items.remove(&item.key())),
            Event::Init | Event::InitDone => {}
        }
        Ok(())
    }
}

fn only(name: String, events: Events) -> Events {
    let is_wanted = move |event: &Event<Item>| match event {
        Event::InitApply(item) | Event::Apply(item) | Event::Delete(item) => item.meta().name == name,
        Event::Init | Event::InitDone => true,
    };
    events.try_filter(move |event| ready(is_wanted(event))).boxed()
}

/// Only discovery can say that a kind does not exist. A failed list may be an outage, and must not pass for an empty one.
async fn serves(api: &Api, path: &str, plural: &str) -> Result<bool, Error> {
    let served = found(api.get::<APIResourceList>(path).await)?;
    Ok(served.is_some_and(|list| list.resources.is_empty() || list.resources.iter().any(|it| it.name == plural)))
}
