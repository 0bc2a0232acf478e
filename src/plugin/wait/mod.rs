//! `--wait`: following refreshes to their end. It only reads, so it is safe to stop at any moment.

mod board;
mod followed;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::stream::select_all;
use futures::{Stream, StreamExt, TryStreamExt};
use kube::api::DynamicObject;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use tokio::time::{Instant, interval, interval_at, sleep, timeout};

use self::board::Board;
pub use self::followed::Followed;
use super::Exit;
use super::args::Waiting;
use super::screen::complain;
use super::session::{Session, failure};
use super::survey::Survey;
use crate::api::refresh::Phase;
use crate::runtime::api::Error;
use crate::view::{Kind, Machine, MachineDeployment, MachineRefresh, PoolRefresh};

const FRAME: Duration = Duration::from_millis(100);
const RECEIPT_POLL: Duration = Duration::from_millis(500);
/// How long a request may go unanswered before we ask why.
const PATIENCE: Duration = Duration::from_secs(10);
/// The most Machines that are looked up each time that patience runs out.
const MAX_INQUIRIES: usize = 10;
const SILENCE: &str = "No controller has taken this up yet. To see why: kubectl refresh doctor";

pub enum Target<'a> {
    Refresh(Followed),
    /// The Machines that this value of the pool's annotation means. The survey is from before it was set.
    Pool {
        pool: Arc<MachineDeployment>,
        value: String,
        survey: &'a Survey,
    },
}

/// The ending that makes the exit code 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hope {
    Replaced,
    Kept,
}

/// For a command without `--wait`.
pub fn say_how(session: &Session, name: &str, namespace: &str) -> Exit {
    if session.screen.width().is_some() {
        session.screen.say(&format!("To follow it: {}", session.command(&format!("status {name} --wait"), namespace)));
    }
    Exit::Done
}

pub async fn follow(session: &Session, waiting: &Waiting, targets: Vec<Target<'_>>, hope: Hope) -> Result<Exit> {
    let mut board = Board::new(session);
    let limit = waiting.timeout.unwrap_or(Duration::MAX);
    let exit = tokio::select! {
        _ = tokio::signal::ctrl_c() => Ok(Exit::Interrupted),
        ended = timeout(limit, to_the_end(session, &mut board, targets, hope)) => ended.unwrap_or(Ok(Exit::TimedOut)),
    };
    board.leave();
    match exit {
        Ok(Exit::Done | Exit::Unmet) => {}
        Ok(Exit::TimedOut) => {
            complain("note", "The timeout ran out. Only the watching has stopped: the refresh goes on.")
        }
        _ => complain("note", "Only the watching has stopped: the refresh goes on. To stop that too, cancel it."),
    }
    exit
}

async fn to_the_end(session: &Session, board: &mut Board<'_>, targets: Vec<Target<'_>>, hope: Hope) -> Result<Exit> {
    let mut all = BTreeMap::new();
    for target in targets {
        let some = match target {
            Target::Refresh(followed) => vec![followed],
            Target::Pool { pool, value, survey } => meant_by(session, board, &pool, &value, survey).await?,
        };
        all.extend(some.into_iter().map(|one| ((one.key().0.to_owned(), one.key().1.to_owned()), one)));
    }
    let mut events = watch(session, &all);
    let (mut frames, mut inquiries) = (interval(FRAME), interval_at(Instant::now() + PATIENCE, PATIENCE));
    while all.values().any(|one| one.outcome().is_none()) {
        tokio::select! {
            Some((namespace, event)) = events.next() => take_in(board, &mut all, &namespace, event)?,
            _ = frames.tick() => board.draw(&all.values().collect::<Vec<_>>()),
            _ = inquiries.tick() => inquire(session, board, &mut all).await,
        }
    }
    board.conclude(&all.values().collect::<Vec<_>>());
    let is_hoped_for = |one: &Followed| (one.outcome() == Some(Phase::Succeeded)) == (hope == Hope::Replaced);
    Ok(if all.values().all(is_hoped_for) { Exit::Done } else { Exit::Unmet })
}

/// By namespace and the name of the record.
type All = BTreeMap<(String, String), Followed>;
type Watched = Result<Event<DynamicObject>, Error>;

fn watch(session: &Session, all: &All) -> impl Stream<Item = (String, Watched)> + Unpin + use<> {
    let mut namespaces: Vec<String> = all.keys().map(|(namespace, _)| namespace.clone()).collect();
    namespaces.dedup();
    let only = all.keys().next().filter(|_| all.len() == 1).map(|(_, name)| format!("metadata.name={name}"));
    let config = watcher::Config { field_selector: only, ..Default::default() };
    select_all(namespaces.into_iter().map(|namespace| {
        let events =
            watcher::watcher(session.objects(Kind::MachineRefresh, &namespace), config.clone()).default_backoff();
        let events = events.map_err(Error::from).or_else(async |error| {
            sleep(error.retry_after()).await;
            Err(error)
        });
        events.map(move |event| (namespace.clone(), event)).boxed()
    }))
}

fn take_in(board: &mut Board, all: &mut All, namespace: &str, event: Watched) -> Result<()> {
    let is_deleted = matches!(event, Ok(Event::Delete(_)));
    match event {
        Ok(Event::InitApply(object) | Event::Apply(object) | Event::Delete(object)) => {
            let record: MachineRefresh = serde_json::from_value(serde_json::to_value(object)?)?;
            if let Some(one) = all.get_mut(&(record.meta.namespace.clone(), record.meta.name.clone())) {
                one.see(record);
                if is_deleted {
                    one.lose();
                }
                board.report(one);
            }
        }
        Ok(Event::Init) => all.values_mut().filter(|one| one.key().0 == namespace).for_each(Followed::begin_listing),
        Ok(Event::InitDone) => {
            for one in all.values_mut().filter(|one| one.key().0 == namespace) {
                one.end_listing();
                board.report(one);
            }
        }
        Err(error) => match error.code() {
            Some(401 | 403) => bail!("cannot watch machinerefreshes in namespace {namespace}: {error}"),
            // The watch has expired, and begins again with a list.
            Some(410) => {}
            _ => board.warn(&format!("The watch broke, and is tried again: {error}")),
        },
    }
    Ok(())
}

/// A request goes unanswered if no controller runs, or if its Machine went before it was taken up.
async fn inquire(session: &Session, board: &mut Board<'_>, all: &mut All) {
    let is_all_silent = all.values().all(Followed::is_unanswered);
    for one in all.values_mut().filter(|one| one.is_unanswered()).take(MAX_INQUIRIES) {
        if let Ok(None) = session.find::<Machine>(one.key().0, &one.machine).await {
            one.machine_is_gone();
            board.report(one);
        }
    }
    if is_all_silent && all.values().any(Followed::is_unanswered) {
        board.warn(SILENCE);
    }
}

/// Waits for the controller to say, in its PoolRefresh, which Machines the annotation means.
async fn meant_by(
    session: &Session,
    board: &mut Board<'_>,
    pool: &MachineDeployment,
    value: &str,
    survey: &Survey,
) -> Result<Vec<Followed>> {
    let (namespace, name, began) = (&pool.meta.namespace, &pool.meta.name, Instant::now());
    loop {
        let read = tokio::try_join!(
            session.find::<PoolRefresh>(namespace, name),
            session.find::<MachineDeployment>(namespace, name)
        );
        match read {
            Ok((Some(pool_refresh), _)) if pool_refresh.spec.value == value => {
                let is_new =
                    survey.store().pool_refreshes.get(namespace, name).is_none_or(|old| old.spec.value != value);
                let machines = pool_refresh.spec.machines.iter();
                return Ok(machines.filter_map(|m| Followed::in_pool(survey, namespace, m, is_new)).collect());
            }
            Ok((_, Some(now))) if now.request.as_deref() == Some(value) => {
                if began.elapsed() > PATIENCE {
                    // A paused Cluster or a time that has not come is no silence: the condition names those.
                    board.warn(
                        now.refreshing
                            .as_ref()
                            .filter(|p| p.condition.reason != "Refreshed")
                            .map_or(SILENCE, |p| &p.condition.message),
                    );
                }
            }
            Ok(_) => bail!("someone has changed the request on MachineDeployment {name}, or removed it."),
            Err(error) if error.is_refusal() => {
                return Err(failure(&format!("follow MachineDeployment {name}"), &error));
            }
            Err(error) => board.warn(&format!("A read failed, and is tried again: {error}")),
        }
        sleep(RECEIPT_POLL).await;
    }
}
