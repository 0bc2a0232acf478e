//! Watches the campaigns, and runs a task for each that is this instance's.
//!
//! Nothing else depends on this. Without the CRD or the rights it says so once, and keeps looking.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::AssertUnwindSafe;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::{AbortHandle, abortable};
use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Event};
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;
use tracing::{Instrument, error, info, info_span, warn};

use super::decide::{Action, orphans};
use super::task::{RETRY_AFTER, Task};
use super::{Prometheus, request};
use crate::api::{GROUP, campaign};
use crate::controller::{Events, WatchScope};
use crate::fleet::Change;
use crate::pass::State;
use crate::runtime::api::{Api, Error, Verb};
use crate::runtime::metrics::{CAMPAIGN_STATES, METRICS, Readings};
use crate::runtime::preflight;
use crate::runtime::watch::watch;
use crate::view::{Campaign, Kind};

const CONCURRENT_WRITES: usize = 8;
/// Each look for the MachineRefreshes of campaigns that are over goes through all, so changes are gathered first.
const GATHER_FOR: Duration = Duration::from_secs(1);

pub struct Campaigns {
    pub(super) api: Api,
    pub(super) workload_access: bool,
    pub(super) prometheus: Prometheus,
    pub(super) events: Events,
    scope: WatchScope,
    open: Mutex<Open>,
}

/// The campaigns that have not ended, of every instance.
#[derive(Default)]
struct Open {
    by_uid: BTreeMap<String, Entry>,
    /// Whether a campaign that is not here is known to be over.
    is_whole: bool,
    /// Whether the log says that they cannot be watched.
    is_unavailable: bool,
}

struct Entry {
    campaign: watch::Sender<Campaign>,
    /// Empty unless this instance runs it.
    task: Option<AbortHandle>,
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.task.iter().for_each(AbortHandle::abort);
    }
}

impl Campaigns {
    pub fn new(api: Api, scope: WatchScope, workload_access: bool, prometheus: Prometheus) -> Self {
        Self { events: Events::start(api.clone()), api, scope, workload_access, prometheus, open: Mutex::default() }
    }

    /// `state` is that of a running controller.
    pub async fn run(&self, state: &State) -> ! {
        // With half a cache, a target would seem to be gone.
        let mut cache = state.changed.subscribe();
        while !state.fleet().store.is_synced() {
            drop(cache.changed().await);
        }
        let (sender, mut started) = mpsc::unbounded_channel();
        let start = |watched: watch::Receiver<Campaign>| {
            let span = info_span!("campaign", name = watched.borrow().meta.name);
            let (task, handle) = abortable(self.run_one(state, watched).instrument(span));
            drop(sender.send(task));
            handle
        };
        let run_tasks = async {
            let mut tasks = FuturesUnordered::new();
            loop {
                tokio::select! {
                    Some(task) = started.recv() => tasks.push(task),
                    Some(_) = tasks.next() => {}
                }
            }
        };
        tokio::select! {
            never = self.follow(state, start) => never,
            never = self.withdraw_orphans(state) => never,
            never = run_tasks => never,
        }
    }

    async fn run_one(&self, state: &State, watched: watch::Receiver<Campaign>) {
        while AssertUnwindSafe(Task::new(self, state, watched.clone()).run()).catch_unwind().await.is_err() {
            error!("A campaign's task has panicked, and is started again. This is a bug: please report it");
            METRICS.panics.inc();
            sleep(RETRY_AFTER).await;
        }
    }

    async fn follow(&self, state: &State, start: impl Fn(watch::Receiver<Campaign>) -> AbortHandle) -> ! {
        let mut lacked_crd = false;
        loop {
            // It asks first, so that an install without the role does not fill the audit log with refusals.
            let refusal = match preflight::may(&self.api, "watch", GROUP, "refreshcampaigns", None).await {
                Ok(false) => None,
                _ => Some(self.watch_until_refused(state, &start).await),
            };
            let cause = refusal.as_ref().map_or("the controller may not watch refreshcampaigns".into(), Error::clause);
            if !self.open().is_unavailable {
                warn!(cause, "No RefreshCampaign is run without this release's CRDs and the role for campaigns");
            }
            // Without the CRD no campaign exists, so their requests are withdrawn. That takes two such answers in a
            // row.
            let lacks_crd = refusal.is_some_and(|error| error.is_not_found());
            let is_whole = std::mem::replace(&mut lacked_crd, lacks_crd) && lacks_crd;
            *self.open() = Open { is_unavailable: true, is_whole, ..Open::default() };
            self.withdraw_now(state).await;
            sleep(RETRY_AFTER).await;
        }
    }

    async fn watch_until_refused(
        &self,
        state: &State,
        start: impl Fn(watch::Receiver<Campaign>) -> AbortHandle,
    ) -> Error {
        let events = watch::<Campaign, Campaign>(self.api.client(), campaign::PATH, Config::default());
        let (mut events, mut listed) = (events.default_backoff().boxed(), BTreeSet::new());
        while let Some(event) = events.next().await {
            match event.map_err(Error::from) {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(campaign) | Event::Apply(campaign)) => {
                    listed.insert(campaign.meta.uid.clone());
                    self.take_in(campaign, &start);
                }
                Ok(Event::InitDone) => {
                    let mut open = self.open();
                    open.by_uid.retain(|uid, _| listed.contains(uid));
                    open.is_whole = true;
                    if std::mem::take(&mut open.is_unavailable) {
                        info!("RefreshCampaigns are available, and are run from now on");
                    }
                }
                Ok(Event::Delete(campaign)) => {
                    listed.remove(&campaign.meta.uid);
                    self.open().by_uid.remove(&campaign.meta.uid);
                }
                Err(error) if matches!(error.code(), Some(403 | 404)) => return error,
                Err(error) => {
                    warn!(kind = campaign::KIND, %error, "The watch failed, and is tried again");
                    sleep(error.retry_after()).await;
                }
            }
            state.changed.send_replace(());
        }
        Error::Transport("the watch has ended".to_owned())
    }

    fn take_in(&self, campaign: Campaign, start: impl Fn(watch::Receiver<Campaign>) -> AbortHandle) {
        let (mut open, uid) = (self.open(), campaign.meta.uid.clone());
        if campaign.status.has_ended() {
            // Its task may still be waiting for the reply to that write, and ends by itself once it has it.
            if let Some(mut entry) = open.by_uid.remove(&uid) {
                entry.task = None;
                entry.campaign.send_replace(campaign);
            }
            return;
        }
        let is_ours = is_in_scope(&campaign, &self.scope);
        let entry = (open.by_uid.entry(uid)).or_insert_with(|| Entry { campaign: Default::default(), task: None });
        entry.campaign.send_replace(campaign);
        if !is_ours {
            entry.task.take().iter().for_each(AbortHandle::abort);
        } else if entry.task.is_none() {
            entry.task = Some(start(entry.campaign.subscribe()));
        }
    }

    async fn withdraw_orphans(&self, state: &State) -> ! {
        let mut changes = state.changed.subscribe();
        loop {
            changes.mark_unchanged();
            if self.withdraw_now(state).await {
                drop(changes.changed().await);
                sleep(GATHER_FOR).await;
            } else {
                sleep(RETRY_AFTER).await;
            }
        }
    }

    /// Whether every write has succeeded.
    async fn withdraw_now(&self, state: &State) -> bool {
        let actions = {
            let open = self.open();
            orphans(&state.fleet().store, |uid| !open.is_whole || open.by_uid.contains_key(uid))
        };
        self.act(state, &actions, &Campaign::default()).await.is_ok()
    }

    /// Makes the writes, and puts their replies in the cache. One that fails stops no other.
    pub(super) async fn act(&self, state: &State, actions: &[Action], campaign: &Campaign) -> Result<(), String> {
        let write = async |action| {
            let write = request::of_action(action, campaign, self.scope.filter.as_deref());
            let lists = state.fleet().store.lists_of(Kind::MachineRefresh);
            match self.api.write(&write).await.and_then(|reply| Ok(Kind::MachineRefresh.parse(&reply)?)) {
                Ok(record) => state.take_in(Change::Replied(record, lists)),
                // The cache is behind. The wait is for the watch, so that the same write does not follow at once.
                Err(error) if error.is_outdated() && write.verb != Verb::Create => sleep(GATHER_FOR).await,
                Err(error) => {
                    sleep(error.retry_after()).await;
                    return Some(error.to_string());
                }
            }
            None
        };
        let failures: Vec<_> = stream::iter(actions).map(write).buffered(CONCURRENT_WRITES).collect().await;
        let Some(error) = failures.into_iter().flatten().next() else { return Ok(()) };
        warn!(error, "A write to a campaign's MachineRefresh has failed, and is tried again");
        Err(error)
    }

    /// What tells this instance from others.
    pub(super) fn instance(&self) -> String {
        [&self.scope.namespace, &self.scope.filter].map(|part| part.as_deref().unwrap_or_default()).join("/")
    }

    /// Adds the gauges of campaigns.
    pub fn measure(&self, mut readings: Readings) -> Readings {
        for entry in self.open().by_uid.values().filter(|entry| entry.task.is_some()) {
            let status = &entry.campaign.borrow().status;
            status.reason().into_iter().for_each(|reason| *readings.campaigns.entry(reason).or_default() += 1);
            let counts = [status.pending, status.active, status.replaced, status.gone, status.failed, status.skipped];
            for (state, count) in CAMPAIGN_STATES.into_iter().zip(counts) {
                *readings.campaign_targets.entry(state).or_default() += i64::from(count.unwrap_or(0));
            }
        }
        readings
    }

    fn open(&self) -> MutexGuard<'_, Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An instance sees only its part of the fleet, so it takes only a campaign that asks for no more than that.
pub(super) fn is_in_scope(campaign: &Campaign, scope: &WatchScope) -> bool {
    let namespaces = &campaign.spec.targets.namespaces;
    scope.namespace.as_ref().is_none_or(|ours| !namespaces.is_empty() && namespaces.iter().all(|it| it == ours))
        && (scope.filter.is_none() || scope.filter == campaign.watch_filter)
}
