//! The objects that one [`Query`] finds, and the watch that keeps them current. Several pools can follow one list.

use std::collections::BTreeMap;
use std::future::ready;
use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::runtime::watcher::{self, Event};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::query::Query;
use crate::error::{Error, Exceeded};
use crate::runtime::api::{Api, found};
use crate::runtime::limits::DEADLINE;
use crate::runtime::quota::{MemoryQuota, Reservation, estimated_size};
use crate::view::workload::Item;

/// The pause between a watch that breaks and the list that replaces it.
const RELIST_AFTER: Duration = Duration::from_secs(1);

type Events = BoxStream<'static, watcher::Result<Event<Item>>>;
/// By [`Item::key`].
pub type Items = BTreeMap<String, (Item, Reservation)>;

pub struct List {
    pub items: watch::Receiver<Items>,
    /// The kind's name, if the API does not have it. Then there is no watch.
    pub not_served: Option<&'static str>,
    /// Runs while anyone awaits it, so a list that is read once costs no watch. It ends when the watch breaks, and fails
    /// only if the server must be left alone for a while.
    pub watch: Shared<BoxFuture<'static, Result<(), Error>>>,
}

impl List {
    pub async fn read(api: &Api, home: &str, query: &Query, quota: &MemoryQuota) -> Result<Self, Error> {
        let error = match Self::fill(query.watch(api.client(), home), query, quota).await {
            Err(error) if error.may_be_unsupported() => error,
            listed => return listed,
        };
        match (query, query.optional_kind()) {
            // Cluster API's in-memory API server selects no Node by its name.
            (Query::Node(name), _) => {
                Self::fill(only(name.clone(), Query::AllNodes.watch(api.client(), home)), query, quota).await
            }
            (_, Some((path, plural))) if !serves(api, path, plural).await? => Ok(Self {
                not_served: Some(plural),
                ..Self::new(Items::new(), stream::pending().boxed(), quota.clone())
            }),
            _ => Err(error),
        }
    }

    async fn fill(mut events: Events, query: &Query, quota: &MemoryQuota) -> Result<Self, Error> {
        // Only a workload cluster's client has a deadline of its own for each page.
        let (mut items, limit) = (Items::new(), if query.is_for_management() { DEADLINE } else { Duration::MAX });
        loop {
            match timeout(limit, events.try_next()).await.or(Err(Error::Timeout(DEADLINE)))?? {
                Some(Event::InitDone) | None => return Ok(Self::new(items, events, quota.clone())),
                Some(event) => apply(&mut items, event, quota)?,
            }
        }
    }

    fn new(items: Items, events: Events, quota: MemoryQuota) -> Self {
        let (sender, items) = watch::channel(items);
        Self { items, not_served: None, watch: follow(events, sender, quota).boxed().shared() }
    }

    /// Takes in the events that have come, and returns whether the watch goes on.
    pub fn catch_up(&self) -> bool {
        self.watch.clone().now_or_never().is_none()
    }

    pub fn has_same_objects(&self, other: &Self) -> bool {
        let lists = [self, other].map(|list| list.items.borrow());
        let [ours, theirs] = lists.each_ref().map(|items| items.values().map(|(item, _)| item.meta()));
        self.not_served == other.not_served && ours.eq(theirs)
    }
}

async fn follow(mut events: Events, items: watch::Sender<Items>, quota: MemoryQuota) -> Result<(), Error> {
    while let Some(event) = events.next().await {
        match event.map_err(Error::from) {
            Ok(event) => {
                let mut applied = Ok(());
                items.send_modify(|items| applied = apply(items, event, &quota));
                applied?;
            }
            Err(error) if !error.retry_after().is_zero() => return Err(error),
            // kube would retry on its own, while the list goes stale.
            Err(_) => break,
        }
    }
    drop(events);
    sleep(RELIST_AFTER).await;
    Ok(())
}

fn apply(items: &mut Items, event: Event<Item>, quota: &MemoryQuota) -> Result<(), Exceeded> {
    match event {
        Event::InitApply(item) | Event::Apply(item) => {
            let key = item.key();
            // The key counts twice, since the view has a copy of it.
            let reserved = quota.reserve(estimated_size(&(&item, &key, &key)))?;
            items.insert(key, (item, reserved));
        }
        Event::Delete(item) => drop(items.remove(&item.key())),
        Event::Init | Event::InitDone => {}
    }
    Ok(())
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
