//! `pool`: asking for every Machine of a pool, by its annotation.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::args::RefreshArgs;
use super::screen::count;
use super::session::{Session, failure, key};
use super::wait::{self, Goal};
use super::{Exit, dry_run, pool_names, refusals};
use crate::api::condition::whole_seconds;
use crate::api::keys;
use crate::api::pool::{PoolKind, title};
use crate::api::refresh::Trigger;
use crate::plan::Subject;
use crate::text::quoted;
use crate::view::{MachineRefresh, Pool};

/// kubectl's own place for why an object was changed.
const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";

/// `kind` is that of a name with no prefix.
pub async fn run(mut session: Session, kind: Option<PoolKind>, args: &RefreshArgs) -> Result<Exit> {
    let RefreshArgs { selection, request } = args;
    session.load(&selection.required_pool_kinds()).await?;
    // Copies, since a preview changes the cache.
    let objects = Vec::from_iter(selection.pools(&session, kind).await?.into_iter().map(Pool::to_object));
    let pools = Vec::from_iter(objects.iter().filter_map(Pool::of));
    for &pool in &pools {
        ensure!(!pool.meta().deleting, "{} is being deleted.", title(&pool.key()));
        ensure!(
            request.strategy.is_none(),
            "a whole pool takes its strategy from spec.strategy of its RefreshPolicy. Set that, or ask for each \
             Machine by name, which no window holds: {} --strategy=...",
            by_name(&session, pool)
        );
    }
    let control_planes = pools.iter().filter(|pool| pool.kind() == PoolKind::KubeadmControlPlane);
    session.look_for_control_planes_flag(control_planes.map(|pool| &*pool.meta().namespace).collect()).await;
    if request.is_dry_run() {
        return dry_run::of_pools(&mut session, &pools).await;
    }
    refusals::check_pools(&mut session, &pools)?;
    let mut requests = Vec::new();
    for &pool in &pools {
        requests.push((Subject::of(pool), ask(&session, pool, request.reason.as_deref()).await?));
    }
    let exit = match pools[..] {
        _ if request.waiting.wait => wait::follow(&session, &request.waiting, [], &requests, Goal::Replace).await?,
        [pool] => wait::say_how(&session, &pool_names::with_kind(pool), &pool.meta().namespace),
        _ => Exit::Done,
    };
    session.emit(pools.iter().map(|pool| (pool.kind().into(), key(pool.meta()))), selection.is_list()).await?;
    Ok(exit)
}

/// Whether an earlier request for the whole pool has Machines to go. To ask again would replace
/// its new Machines too, and whoever runs the command twice does not mean that.
pub fn is_under_way(session: &Session, pool: Pool) -> bool {
    let is_part = |record: &Arc<MachineRefresh>| {
        let is_asked = record.ledger.as_ref().is_some_and(|ledger| ledger.asks.contains_key(&Trigger::WholePool));
        is_asked && record.is_open() && !record.is_cancelled()
    };
    pool.request().is_some() && session.records_in(pool).any(is_part)
}

/// The annotation's time: it means the Machines created before it. It is 2 s ahead, to include a Machine that
/// was created just now: one second because `now` may be that far behind, and one because timestamps are rounded down.
pub fn cutoff(session: &Session) -> Timestamp {
    let now = whole_seconds(session.now());
    now.checked_add(SignedDuration::from_secs(2)).unwrap_or(now)
}

/// The command that asks for each of its Machines.
fn by_name(session: &Session, pool: Pool) -> String {
    session.command(&format!("machine -l {}={}", pool.kind().label(), pool.meta().name), &pool.meta().namespace)
}

/// Returns the annotation's value.
async fn ask(session: &Session, pool: Pool<'_>, reason: Option<&str>) -> Result<String> {
    let title = title(&pool.key());
    if let Some(value) = pool.request().filter(|_| is_under_way(session, pool)) {
        session.screen.say(&format!("{title} is being refreshed already, so nothing changes."));
        return Ok(value.to_owned());
    }
    let value = cutoff(session).to_string();
    let mut patch = json!({"metadata": {"annotations": {keys::REFRESH: value}}});
    if let Some(reason) = reason {
        patch["metadata"]["annotations"][CHANGE_CAUSE] = json!(format!("Refresh of {value}: {reason}"));
    }
    session.patch(pool.kind().into(), pool.meta(), patch).await.map_err(|error| match error.code() {
        Some(403) => anyhow!(
            "you may not annotate {title}. To ask for each of its Machines by name instead, \
             which no window holds: {}",
            by_name(session, pool)
        ),
        _ => failure(&format!("annotate {title}"), &error),
    })?;

    let machines = count(pool.replicas() as usize, "Machine");
    session.screen.say(&format!("Asked to refresh {title} ({machines})."));
    if let Some(earlier) = pool.request() {
        session.screen.say(&format!("This takes the place of the request {}.", quoted(earlier)));
    }
    if reason.is_some() {
        session.screen.say(&format!("The reason is kept in its annotation {CHANGE_CAUSE}."));
    }
    Ok(value)
}
