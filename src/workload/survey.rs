//! The answers to a set of [`Query`]s: listed, and then kept current by watches.

use std::collections::BTreeMap;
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
use crate::view::workload::{
    App, Attachment, Budget, DaemonSet, DrainRule, Focus, Item, Labelled, Node, Pod, StatefulSet, Volume, VolumeClaim,
    Workload,
};

const PAGE_SIZE: usize = 250;
/// A workload cluster must not be able to fill our memory.
const MAX_OBJECTS: usize = 50_000;
const CONCURRENT_LISTS: usize = 32;
/// A watch is renewed after this long, in case its connection has died in silence.
const WATCH_FOR: Duration = Duration::from_secs(240);
const RELIST_AFTER: Duration = Duration::from_secs(1);

pub struct Source<'a> {
    pub management: &'a Api,
    pub workload: Api,
    pub namespace: &'a str,
    pub cluster: &'a str,
}

pub struct Survey<'a> {
    pub source: Source<'a>,
    answers: BTreeMap<Query, Answer>,
}

struct Answer {
    /// By namespace and name.
    items: BTreeMap<(String, String), Item>,
    /// The list's `resourceVersion`. A watch that began earlier has nothing new to say up to it.
    version: u64,
    /// Makes no request until it is polled.
    watch: BoxStream<'static, Change>,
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
    pub async fn complete(&mut self, focus: &Focus, stale: impl Fn(&Query) -> bool) -> Result<Workload, Note> {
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
            answer.items.values().filter(|item| !is_known_better(item)).for_each(|item| view.put(item));
        }
        view
    }

    /// Returns when the watches have brought something, or one has ended. Safe to cancel.
    pub async fn changed(&mut self) {
        std::future::poll_fn(|context| {
            let mut has_changed = false;
            self.answers.retain(|_, answer| {
                while let std::task::Poll::Ready(change) = answer.watch.poll_next_unpin(context) {
                    let Some(change) = change else {
                        has_changed = true;
                        return false;
                    };
                    has_changed |= answer.take_in(change);
                }
                true
            });
            if has_changed { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
        })
        .await;
    }
}

impl Answer {
    fn take_in(&mut self, change: Change) -> bool {
        let (Change::Put(item) | Change::Deleted(item)) = &change;
        if item.meta().version <= self.version {
            return false;
        }
        let key = key_of(item);
        match change {
            Change::Put(item) => self.items.insert(key, item),
            Change::Deleted(_) => self.items.remove(&key),
        };
        true
    }
}

fn key_of(item: &Item) -> (String, String) {
    (item.meta().namespace.clone(), item.meta().name.clone())
}

impl Source<'_> {
    fn answer(&self, query: Query) -> BoxFuture<'_, Result<(Query, Answer), Note>> {
        match query {
            Query::Node(_) | Query::AllNodes => self.list::<Node>(query).boxed(),
            Query::PodsOn(_) | Query::PodsLike { .. } => self.list::<Pod>(query).boxed(),
            Query::BudgetsIn(_) => self.list::<Budget>(query).boxed(),
            Query::AppsIn(_) => self.list::<App>(query).boxed(),
            Query::StatefulSet { .. } => self.list::<StatefulSet>(query).boxed(),
            Query::DaemonSets => self.list::<DaemonSet>(query).boxed(),
            Query::Claim { .. } => self.list::<VolumeClaim>(query).boxed(),
            Query::Volume(_) | Query::AllVolumes => self.list::<Volume>(query).boxed(),
            Query::Attachments => self.list::<Attachment>(query).boxed(),
            Query::DrainRules => self.list::<DrainRule>(query).boxed(),
            Query::Namespace(_) | Query::Machine(_) => self.list::<Labelled>(query).boxed(),
        }
    }

    async fn list<V: Listed>(&self, query: Query) -> Result<(Query, Answer), Note> {
        let api = if query.is_for_management() { self.management } else { &self.workload };
        let path = query.path(self.namespace);
        let (mut items, mut token) = (BTreeMap::new(), String::new());
        for _ in 0..MAX_OBJECTS / PAGE_SIZE {
            let page = api.get::<Page<V>>(&format!("{path}limit={PAGE_SIZE}&continue={}", escaped(&token))).await;
            let Page { metadata, items: listed } = page.map_err(|error| self.failure(&error))?;
            items.extend(listed.into_iter().flatten().map(V::into).map(|item| (key_of(&item), item)));
            token = metadata.r#continue;
            if token.is_empty() {
                let version = metadata.resource_version.parse().unwrap_or_default();
                let watch =
                    if query.is_watched() { watch::<V>(api, &path, version) } else { stream::pending().boxed() };
                return Ok((query, Answer { items, version, watch }));
            }
        }
        Err(self.failure(&Error::Transport(format!("a list has more than {MAX_OBJECTS} objects"))))
    }

    pub fn failure(&self, error: &Error) -> Note {
        let Self { cluster, .. } = self;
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

/// Ends on any trouble. The list that follows finds out what it is.
fn watch<V: Listed>(api: &Api, path: &str, version: u64) -> BoxStream<'static, Change> {
    let request = http::Request::get(format!("{path}watch=true&resourceVersion={version}")).body(Vec::new());
    let client = api.client().clone();
    let events = async move { client.request_events::<V>(request.ok()?).await.ok() };
    let changes = stream::once(events).filter_map(ready).flatten().scan((), |(), event| {
        ready(match event {
            Ok(WatchEvent::Added(view) | WatchEvent::Modified(view)) => Some(Change::Put(view.into())),
            Ok(WatchEvent::Deleted(view)) => Some(Change::Deleted(view.into())),
            _ => None,
        })
    });
    let pause = stream::once(async { tokio::time::sleep(RELIST_AFTER).await }).filter_map(|()| ready(None));
    changes.take_until(tokio::time::sleep(WATCH_FOR)).chain(pause).boxed()
}
