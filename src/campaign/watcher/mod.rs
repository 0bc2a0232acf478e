//! Watches the campaigns, and runs a task for each that is this instance's.
//!
//! A campaign's refreshes move only while its task says so, and it has a task only while the watch works. So a pause
//! that comes while we cannot see it still holds them.

mod task;

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use futures::future::{AbortHandle, abortable};
use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use kube::runtime::watcher::{Config, Event};
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;
use tracing::{Instrument, error, info, info_span, warn};

use self::task::{RETRY_AFTER, Task};
use super::decide::{Action, orphans};
use super::{Prometheus, request};
use crate::api::{GROUP, campaign};
use crate::controller::{Events, WatchScope};
use crate::error::Error;
use crate::fleet::Change;
use crate::metrics::{CAMPAIGN_STATES, METRICS, Readings};
use crate::pass::{State, lock};
use crate::runtime::api::{Api, Verb};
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
}

struct Entry {
    campaign: watch::Sender<Campaign>,
    /// `None` unless this instance runs it.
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
        // An instance for one namespace needs no cluster-wide right. It asks, so as not to fill the audit log with refusals.
        let may_watch = async || preflight::may(&self.api, "watch", GROUP, "refreshcampaigns", None).await;
        if self.scope.namespace.is_some() && matches!(may_watch().await, Ok(false)) {
            info!("No RefreshCampaign is run until the role for campaigns is bound");
            while !matches!(may_watch().await, Ok(true)) {
                sleep(RETRY_AFTER).await;
            }
        }
        loop {
            let error = self.watch_until_error(state, &start).await;
            warn!(kind = campaign::KIND, %error, "The watch failed, and is tried again");
            let had_listed = std::mem::take(&mut *self.open()).is_whole;
            self.stop_refreshes(state);
            sleep(error.retry_after().max(if had_listed { GATHER_FOR } else { RETRY_AFTER })).await;
        }
    }

    /// kube would resume the watch, but not tell when that has caught up. A new list does.
    async fn watch_until_error(
        &self,
        state: &State,
        start: impl Fn(watch::Receiver<Campaign>) -> AbortHandle,
    ) -> Error {
        let mut events = watch::<Campaign, Campaign>(self.api.client(), campaign::PATH, Config::default());
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => {}
                Ok(Event::InitApply(campaign) | Event::Apply(campaign)) => self.take_in(campaign, &start),
                Ok(Event::InitDone) => self.open().is_whole = true,
                Ok(Event::Delete(campaign)) => drop(self.open().by_uid.remove(&campaign.meta.uid)),
                Err(error) => return error.into(),
            }
            self.stop_refreshes(state);
            state.changed.send_replace(());
        }
        Error::Transport("the watch has ended".to_owned())
    }

    /// Stops those of each campaign that has no task, or that a person has stopped: its task may be busy for seconds.
    fn stop_refreshes(&self, state: &State) {
        let going = state.fleet().campaigns_going.clone().unwrap_or_default();
        for uid in going {
            let goes_on = self.open().by_uid.get(&uid).is_some_and(|entry| {
                let campaign = entry.campaign.borrow();
                let is_stopped = campaign.is_cancelled() || campaign.spec.paused == Some(true);
                entry.task.is_some() && !is_stopped && campaign.gates.is_empty()
            });
            let_go_on(state, &uid, goes_on);
        }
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
        lock(&self.open)
    }
}

/// Tells the passes whether the campaign's refreshes may make VMs and delete Machines.
pub(super) fn let_go_on(state: &State, uid: &str, may_go_on: bool) {
    let affected = state.fleet().set_campaign_going(uid, may_go_on);
    if !affected.is_empty() {
        state.queue.wake(affected);
        state.changed.send_replace(());
    }
}

/// An instance sees only its part of the fleet, so it takes only a campaign that asks for no more than that.
pub(super) fn is_in_scope(campaign: &Campaign, scope: &WatchScope) -> bool {
    let namespaces = &campaign.spec.targets.namespaces;
    scope.namespace.as_ref().is_none_or(|ours| !namespaces.is_empty() && namespaces.iter().all(|it| it == ours))
        && (scope.filter.is_none() || scope.filter == campaign.watch_filter)
}
