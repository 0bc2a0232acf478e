//! `--wait`: following refreshes to their end. It only reads, so it is safe to stop at any moment.

mod followed;
mod progress;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, bail};
use futures::stream::select_all;
use futures::{Stream, StreamExt, TryStreamExt};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use tokio::time::{Instant, interval, interval_at, sleep, timeout};

pub use self::followed::Followed;
use self::progress::Progress;
pub use self::progress::live_area;
use super::Exit;
use super::args::Waiting;
use super::screen::print_notice;
use super::session::{Key, Session, failure, key};
use crate::api::pool::{PoolKind, title};
use crate::api::refresh::Phase;
use crate::error::Error;
use crate::plan::Subject;
use crate::runtime::watch::watch;
use crate::view::{Kind, Machine, MachineRefresh, Pool, PoolRefresh};

const FRAME: Duration = Duration::from_millis(100);
const POOL_REFRESH_POLL: Duration = Duration::from_millis(500);
/// How long a request may go unanswered before we look for the cause.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// The most Machines that are read each time that we do.
const MAX_LOOKUPS: usize = 10;
const NO_CONTROLLER: &str = "No controller has taken this up yet. To see why: kubectl refresh doctor";

type All = BTreeMap<Key, Followed>;
type Watched = Result<Event<MachineRefresh>, Error>;

/// What must become of every Machine for the exit code to be 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Replace,
    Keep,
}

/// For a command without `--wait`.
pub fn say_how(session: &Session, name: &str, namespace: &str) -> Exit {
    if session.screen.width().is_some() {
        session.screen.say(&format!("To follow it: {}", session.command(&format!("status {name} --wait"), namespace)));
    }
    Exit::Done
}

/// Follows the `refreshes`, and those of the `pools`. Each pool comes with the value of its annotation.
pub async fn follow(
    session: &Session,
    waiting: &Waiting,
    refreshes: impl IntoIterator<Item = Followed>,
    pools: &[(Subject, String)],
    goal: Goal,
) -> Result<Exit> {
    let mut progress = Progress::new(session);
    let to_the_end = async {
        let mut all = Vec::from_iter(refreshes);
        for (pool, value) in pools {
            all.extend(refreshes_of_pool(session, &mut progress, pool, value).await?);
        }
        let mut all: All = all.into_iter().map(|one| (one.key.clone(), one)).collect();
        until_all_have_ended(session, &mut progress, &mut all).await?;
        let is_met = all.values().all(|one| (one.phase() == Phase::Succeeded) == (goal == Goal::Replace));
        Ok(if is_met { Exit::Done } else { Exit::BadNews })
    };
    let exit = unless_stopped(waiting, to_the_end).await;
    progress.stop();
    let note = match exit {
        Ok(Exit::Done | Exit::BadNews) => return exit,
        Ok(Exit::TimedOut) => "The timeout ran out. Only the watching has stopped: the refresh goes on.",
        _ => "Only the watching has stopped: the refresh goes on. To stop that too, cancel it.",
    };
    print_notice("note", note);
    exit
}

/// Gives up at Ctrl-C, or when `--timeout` runs out.
pub async fn unless_stopped(waiting: &Waiting, wait: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    tokio::select! {
        _ = tokio::signal::ctrl_c() => Ok(Exit::Interrupted),
        ended = timeout(waiting.timeout.unwrap_or(Duration::MAX), wait) => ended.unwrap_or(Ok(Exit::TimedOut)),
    }
}

async fn until_all_have_ended(session: &Session, progress: &mut Progress<'_>, all: &mut All) -> Result<()> {
    let mut events = watch_records(session, all);
    let (mut frames, mut lookups) = (interval(FRAME), interval_at(Instant::now() + ANSWER_TIMEOUT, ANSWER_TIMEOUT));
    while all.values().any(|one| !one.phase().has_ended()) {
        tokio::select! {
            Some((namespace, event)) = events.next() => apply(progress, all, &namespace, event)?,
            _ = frames.tick() => progress.draw(all),
            _ = lookups.tick() => check_unanswered(session, progress, all).await,
        }
    }
    progress.finish(all);
    Ok(())
}

fn watch_records(session: &Session, all: &All) -> impl Stream<Item = (String, Watched)> + Unpin + use<> {
    let namespaces: BTreeSet<String> = all.keys().map(|(namespace, _)| namespace.clone()).collect();
    let only = all.keys().next().filter(|_| all.len() == 1).map(|(_, name)| format!("metadata.name={name}"));
    let config = watcher::Config { field_selector: only, ..Default::default() };
    select_all(namespaces.into_iter().map(|namespace| {
        let path = Kind::MachineRefresh.path(&namespace);
        let events =
            watch::<MachineRefresh, MachineRefresh>(session.api.client(), &path, config.clone()).default_backoff();
        let events = events.map_err(Error::from).or_else(async |error| {
            sleep(error.retry_after()).await;
            Err(error)
        });
        events.map(move |event| (namespace.clone(), event)).boxed()
    }))
}

fn apply(progress: &mut Progress, all: &mut All, namespace: &str, event: Watched) -> Result<()> {
    let is_deleted = matches!(event, Ok(Event::Delete(_)));
    match event {
        Ok(Event::InitApply(record) | Event::Apply(record) | Event::Delete(record)) => {
            let Some(one) = all.get_mut(&key(&record.meta)) else { return Ok(()) };
            record.check_readable()?;
            one.update(record);
            if is_deleted {
                one.note_absence();
            }
            progress.report(one);
        }
        Ok(Event::Init) => all.values_mut().filter(|one| one.key.0 == namespace).for_each(|one| one.is_listed = false),
        // A record may be deleted while the watch is broken. Then it is missing from the next list.
        Ok(Event::InitDone) => {
            for one in all.values_mut().filter(|one| one.key.0 == namespace && !one.is_listed) {
                one.note_absence();
                progress.report(one);
            }
        }
        Err(error) => match error.code() {
            Some(401 | 403) => bail!("cannot watch machinerefreshes in namespace {namespace}: {error}"),
            // The watch has expired, and begins again with a list.
            Some(410) => {}
            _ => progress.warn(&format!("The watch broke, and is tried again: {error}")),
        },
    }
    Ok(())
}

/// A request goes unanswered if no controller runs, or if its Machine went before it was taken up.
async fn check_unanswered(session: &Session, progress: &mut Progress<'_>, all: &mut All) {
    let is_none_answered = all.values().all(Followed::is_unanswered);
    for one in all.values_mut().filter(|one| one.is_unanswered()).take(MAX_LOOKUPS) {
        if let Ok(None) = session.find::<Machine>(&one.key.0, &one.machine).await {
            one.inferred_end = Some((Phase::Succeeded, "The Machine is gone: someone else deleted it."));
            progress.report(one);
        }
    }
    if is_none_answered && all.values().any(Followed::is_unanswered) {
        progress.warn(NO_CONTROLLER);
    }
}

/// Waits for the controller to say, in its PoolRefresh, which Machines this value of the annotation means.
async fn refreshes_of_pool(
    session: &Session,
    progress: &mut Progress<'_>,
    pool: &Subject,
    value: &str,
) -> Result<Vec<Followed>> {
    let (namespace, name) = (&pool.namespace, &pool.pool_refresh_name());
    let key = pool.pool_key().unwrap_or_default();
    let (kind, title) = (PoolKind::of(key).0.into(), title(key));
    // The cache was filled before the annotation was set.
    let is_new = session.fleet.store.pool_refreshes.get(namespace, name).is_none_or(|old| old.spec.value != value);
    let began = Instant::now();
    loop {
        let read = tokio::try_join!(session.find(namespace, name), session.find_object(kind, namespace, pool.name()));
        match read.as_ref().map(|(pool_refresh, object)| (pool_refresh, object.as_ref().and_then(Pool::of))) {
            Ok((Some(PoolRefresh { spec, .. }), _)) if spec.value == value => {
                let followed = |machine: &String| Followed::in_pool(session, namespace, machine, is_new);
                return Ok(spec.machines.iter().filter_map(followed).collect());
            }
            Ok((_, Some(pool))) if pool.request() == Some(value) => {
                // If the Cluster is paused or the time has not come, the controller says so in its condition.
                let cause = pool.refreshing().filter(|ours| ours.condition.reason != "Refreshed");
                if began.elapsed() > ANSWER_TIMEOUT {
                    progress.warn(cause.map_or(NO_CONTROLLER, |ours| &ours.condition.message));
                }
            }
            Ok(_) => bail!("someone has changed the request on {title}, or removed it."),
            Err(error) if error.is_refusal() => bail!(failure(&format!("follow {title}"), error)),
            Err(error) => progress.warn(&format!("A read failed, and is tried again: {error}")),
        }
        sleep(POOL_REFRESH_POLL).await;
    }
}
