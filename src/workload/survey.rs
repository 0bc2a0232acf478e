//! The answers to a set of [`Query`]s: listed, and then kept current by watches.

use std::collections::BTreeMap;
use std::task::Poll;
use std::time::Duration;

use futures::future::{BoxFuture, ready};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use kube::core::WatchEvent;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::query::{Query, escaped};
use crate::api::reason::{Note, Reason};
use crate::runtime::api::{Api, Error};
use crate::runtime::limits::{Exceeded, LIST_TIME, MemoryQuota, Reservation};
use crate::view::workload::{
    Attachment, DaemonSet, Deployment, DisruptionBudget, DrainRule, Focus, Item, Labelled, Node, Pod, StatefulSet,
    Volume, VolumeClaim, Workload,
};

const CONCURRENT_LISTS: usize = 32;
/// A watch is renewed after this long, in case its connection has died in silence.
const WATCH_FOR: Duration = Duration::from_secs(240);
const RELIST_AFTER: Duration = Duration::from_secs(1);

pub struct Source<'a> {
    pub management: &'a Api,
    pub workload: Api,
    pub namespace: &'a str,
    pub quota: MemoryQuota,
}

pub struct Survey<'a> {
    pub source: Source<'a>,
    answers: BTreeMap<Query, Answer>,
}

struct Answer {
    /// By namespace and name.
    items: BTreeMap<(String, String), (Item, Reservation)>,
    /// The list's `resourceVersion`. A watch that began earlier has nothing new to say up to it.
    version: u64,
    /// Makes no request until it is polled.
    watch: BoxStream<'static, Result<Change, Error>>,
}

enum Change {
    Put(Item),
    Deleted(Item),
}

impl<'a> Survey<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self { source, answers: BTreeMap::new() }
    }

    /// Lists what the focus needs and is missing or `stale`, and forgets what it does not need.
    pub async fn complete(&mut self, focus: &Focus, stale: impl Fn(&Query) -> bool) -> Result<Workload, Error> {
        tokio::time::timeout(LIST_TIME, self.list_all(focus, stale)).await.or(Err(Exceeded::ListTime))?
    }

    async fn list_all(&mut self, focus: &Focus, stale: impl Fn(&Query) -> bool) -> Result<Workload, Error> {
        let mut due: Vec<Query> = self.answers.keys().filter(|query| stale(query)).cloned().collect();
        loop {
            let view = self.view(focus);
            let wanted = Query::all_for(focus, &view);
            due.retain(|query| wanted.contains(query));
            due.extend(wanted.iter().filter(|query| !self.answers.contains_key(query)).cloned());
            if due.is_empty() {
                let known = self.answers.len();
                self.answers.retain(|query, _| wanted.contains(query));
                return Ok(if self.answers.len() == known { view } else { self.view(focus) });
            }
            let lists: Vec<_> = due.drain(..).map(|query| self.source.answer(query)).collect();
            let answers: Vec<_> = stream::iter(lists).buffer_unordered(CONCURRENT_LISTS).try_collect().await?;
            for (query, mut answer) in answers {
                if let Some(earlier) = self.answers.remove(&query) {
                    answer.watch = earlier.watch;
                }
                self.answers.insert(query, answer);
            }
        }
    }

    fn view(&self, focus: &Focus) -> Workload {
        let mut view = Workload { focus: focus.clone(), ..Workload::default() };
        for (query, answer) in &self.answers {
            // A Node that was read by name, and found gone, may linger in the watch of all.
            let is_known_better = |item: &&Item| {
                *query == Query::AllNodes && self.answers.contains_key(&Query::Node(item.meta().name.clone()))
            };
            answer
                .items
                .values()
                .map(|(item, _)| item)
                .filter(|item| !is_known_better(item))
                .for_each(|item| view.put(item));
        }
        view
    }

    /// Returns when the watches have brought something, or one has ended. Safe to cancel.
    pub async fn changed(&mut self) -> Result<(), Error> {
        std::future::poll_fn(|context| {
            let (mut has_changed, mut ended) = (false, Vec::new());
            for (query, answer) in &mut self.answers {
                while let Poll::Ready(change) = answer.watch.poll_next_unpin(context) {
                    let Some(change) = change else {
                        ended.push(query.clone());
                        break;
                    };
                    has_changed |= answer.take_in(change?, &self.source.quota)?;
                }
            }
            self.answers.retain(|query, _| !ended.contains(query));
            if has_changed || !ended.is_empty() { Poll::Ready(Ok(())) } else { Poll::Pending }
        })
        .await
    }
}

impl Answer {
    fn take_in(&mut self, change: Change, quota: &MemoryQuota) -> Result<bool, Error> {
        let (Change::Put(item) | Change::Deleted(item)) = &change;
        if item.meta().version <= self.version {
            return Ok(false);
        }
        match change {
            Change::Put(item) => self.put(item, quota)?,
            Change::Deleted(item) => drop(self.items.remove(&key_of(&item))),
        }
        Ok(true)
    }

    fn put(&mut self, item: Item, quota: &MemoryQuota) -> Result<(), Error> {
        let key = key_of(&item);
        // The view has a copy of the key.
        let reserved = quota.reserve_for(&(&item, &key, &key))?;
        self.items.insert(key, (item, reserved));
        Ok(())
    }
}

fn key_of(item: &Item) -> (String, String) {
    (item.meta().namespace.clone(), item.meta().name.clone())
}

impl Source<'_> {
    fn answer(&self, query: Query) -> BoxFuture<'_, Result<(Query, Answer), Error>> {
        match query {
            Query::Node(_) | Query::AllNodes => self.list::<Node>(query).boxed(),
            Query::PodsOn(_) | Query::PodsLike { .. } => self.list::<Pod>(query).boxed(),
            Query::BudgetsIn(_) => self.list::<DisruptionBudget>(query).boxed(),
            Query::AppsIn(_) => self.list::<Deployment>(query).boxed(),
            Query::StatefulSet { .. } => self.list::<StatefulSet>(query).boxed(),
            Query::DaemonSets => self.list::<DaemonSet>(query).boxed(),
            Query::Claim { .. } => self.list::<VolumeClaim>(query).boxed(),
            Query::Volume(_) | Query::AllVolumes => self.list::<Volume>(query).boxed(),
            Query::Attachments => self.list::<Attachment>(query).boxed(),
            Query::DrainRules => self.list::<DrainRule>(query).boxed(),
            Query::Namespace(_) | Query::Machine(_) => self.list::<Labelled>(query).boxed(),
        }
    }

    async fn list<V: Listed>(&self, query: Query) -> Result<(Query, Answer), Error> {
        let api = if query.is_for_management() { self.management } else { &self.workload };
        let path = query.path(self.namespace);
        // Volumes are many and small. A pod or a Node can be a hundred times as large.
        let page_size = if matches!(query, Query::AllVolumes | Query::Attachments) { 500 } else { 100 };
        let mut answer = Answer { items: BTreeMap::new(), version: 0, watch: stream::pending().boxed() };
        let mut token = String::new();
        loop {
            let page: Page<V> = api.get(&format!("{path}limit={page_size}&continue={}", escaped(&token))).await?;
            page.items.into_iter().flatten().try_for_each(|view| answer.put(view.into(), &self.quota))?;
            token = page.metadata.r#continue;
            if token.is_empty() {
                answer.version = page.metadata.resource_version.parse().unwrap_or_default();
                if query.is_watched() {
                    answer.watch = watch::<V>(api, &path, answer.version);
                }
                return Ok((query, answer));
            }
        }
    }
}

pub fn failure(cluster: &str, error: &Error) -> Note {
    match error.code() {
        Some(401) => Reason::KubeconfigUnusable.note(format!(
            "Cluster {cluster} refuses the credentials in Secret {cluster}-kubeconfig. \
             The workloads cannot be checked until they are renewed."
        )),
        _ => Reason::WorkloadUnreachable.note(format!(
            "The workloads of Cluster {cluster} cannot be read: {}. Nothing is deleted until they can.",
            error.to_string().trim_end_matches('.')
        )),
    }
}

trait Listed: DeserializeOwned + Clone + Into<Item> + Send + 'static {}

impl<V: DeserializeOwned + Clone + Into<Item> + Send + 'static> Listed for V {}

#[derive(Deserialize)]
struct Page<V> {
    metadata: PageMeta,
    items: Option<Vec<V>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMeta {
    resource_version: String,
    r#continue: String,
}

/// Fails if the server must be left alone for a while. On any other trouble it ends, and the next list finds out what it is.
fn watch<V: Listed>(api: &Api, path: &str, version: u64) -> BoxStream<'static, Result<Change, Error>> {
    let request = http::Request::get(format!("{path}watch=true&resourceVersion={version}")).body(Vec::new());
    let client = api.client().clone();
    let events =
        async move { client.request_events::<V>(request.map_err(kube::Error::HttpError)?).await.map(StreamExt::boxed) };
    let changes = stream::once(events).try_flatten().map_err(Error::from).scan((), |(), event| {
        ready(match event {
            Ok(WatchEvent::Added(view) | WatchEvent::Modified(view)) => Some(Ok(Change::Put(view.into()))),
            Ok(WatchEvent::Deleted(view)) => Some(Ok(Change::Deleted(view.into()))),
            Err(error) if !error.retry_after().is_zero() => Some(Err(error)),
            _ => None,
        })
    });
    let pause = stream::once(async { tokio::time::sleep(RELIST_AFTER).await }).filter_map(|()| ready(None));
    changes.take_until(tokio::time::sleep(WATCH_FOR)).chain(pause).boxed()
}
