//! `pool`: asking for every Machine of a pool, by its annotation.

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::args::PoolArgs;
use super::pool_request::{cutoff, is_under_way};
use super::screen::{count, print_notice, short_duration};
use super::session::{Session, failure, key};
use super::wait::{self, Goal};
use super::{Exit, dry_run, pool_names, refusals};
use crate::api::condition::whole_seconds;
use crate::api::keys;
use crate::api::pool::{PoolKind, title};
use crate::api::request::Details;
use crate::plan::Subject;
use crate::text::quoted;
use crate::view::{Kind, Pool};

/// kubectl's own place for why an object was changed.
const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";

/// `kind` is that of a name with no prefix.
pub async fn run(mut session: Session, kind: Option<PoolKind>, args: &PoolArgs) -> Result<Exit> {
    let PoolArgs { selection, age, request } = args;
    let machines = age.older_than.map(|_| Kind::Machine);
    session.load(&Vec::from_iter(selection.required_pool_kinds().into_iter().chain(machines))).await?;
    // Copies, since a preview changes the cache.
    let objects = Vec::from_iter(selection.pools(&session, kind).await?.into_iter().map(Pool::to_object));
    let mut pools = Vec::from_iter(objects.iter().filter_map(Pool::of));
    for &pool in &pools {
        ensure!(!pool.meta().deleting, "{} is being deleted.", title(&pool.key()));
        ensure!(
            request.flags().is_empty(),
            "{} is for single Machines: a whole pool takes its settings from its RefreshPolicy, such as spec.strategy. \
             To ask for each Machine by name, which no window holds: {}",
            request.flags().join(" "),
            by_name(&session, pool)
        );
    }
    let before = age.older_than.map_or(Ok(cutoff(&session)), |age| whole_seconds(session.now()).checked_sub(age))?;
    if let Some(age) = age.older_than.map(short_duration) {
        for pool in pools.extract_if(.., |pool| made_before(&session, *pool, before) == 0) {
            print_notice("note", &format!("Skipped: no Machine of {} is older than {age}.", title(&pool.key())));
        }
        ensure!(!pools.is_empty(), "no Machine of those is older than {age}, so nothing was asked for.");
    }
    let control_planes = pools.iter().filter(|pool| pool.kind() == PoolKind::KubeadmControlPlane);
    session.look_for_control_planes_flag(control_planes.map(|pool| &*pool.meta().namespace).collect()).await;
    if request.is_dry_run() {
        return dry_run::of_pools(&mut session, &pools, before).await;
    }
    refusals::check_pools(&mut session, &pools, before)?;
    let reason = request.reason.clone().filter(|reason| !reason.is_empty());
    let details = Details { value: before.to_string(), reason, requested_by: session.requester().await };
    let mut requests = Vec::new();
    for &pool in &pools {
        let machines = age.older_than.map_or(pool.replicas() as usize, |_| made_before(&session, pool, before));
        requests.push((Subject::of(pool), ask(&session, pool, &details, machines).await?));
    }
    let exit = match pools[..] {
        _ if request.waiting.wait => wait::follow(&session, &request.waiting, [], &requests, Goal::Replace).await?,
        [pool] => wait::say_how(&session, &pool_names::with_kind(pool), &pool.meta().namespace),
        _ => Exit::Done,
    };
    session.emit(pools.iter().map(|pool| (pool.kind().into(), key(pool.meta()))), selection.is_list()).await?;
    Ok(exit)
}

/// The command that asks for each of its Machines.
fn by_name(session: &Session, pool: Pool) -> String {
    session.command(&format!("machine -l {}={}", pool.kind().label(), pool.meta().name), &pool.meta().namespace)
}

fn made_before(session: &Session, pool: Pool, time: Timestamp) -> usize {
    let machines = session.fleet.store.machines.children(&pool.meta().namespace, &pool.key());
    machines.filter(|machine| !machine.is_deleting() && machine.meta.created < time).count()
}

/// Returns the annotation's value.
async fn ask(session: &Session, pool: Pool<'_>, details: &Details, machines: usize) -> Result<String> {
    let title = title(&pool.key());
    let standing = pool.request().filter(|_| is_under_way(session, pool));
    let value = standing.unwrap_or(&details.value);
    let mut annotations = match standing {
        Some(_) => json!({}),
        None => json!({keys::REFRESH: value, keys::REQUEST_DETAILS: json!(details).to_string()}),
    };
    if let Some(reason) = &details.reason {
        annotations[CHANGE_CAUSE] = json!(format!("Refresh of {value}: {reason}"));
    }
    if annotations != json!({}) {
        let patch = json!({"metadata": {"annotations": annotations}});
        session.patch(pool.kind().into(), pool.meta(), patch).await.map_err(|error| match error.code() {
            Some(403) => anyhow!(
                "you may not annotate {title}. To ask for each of its Machines by name instead, \
                 which no window holds: {}",
                by_name(session, pool)
            ),
            _ => failure(&format!("annotate {title}"), &error),
        })?;
    }

    let screen = &session.screen;
    if standing.is_some() {
        screen.say(&format!("{title} is being refreshed already, so no Machine is added."));
        if details.reason.is_some() {
            screen.say(&format!("Your reason is kept in its annotation {CHANGE_CAUSE}."));
        }
    } else {
        screen.say(&format!("Asked to refresh {title} ({}).", count(machines, "Machine")));
        if let Some(earlier) = pool.request() {
            screen.say(&format!("This takes the place of the request {}.", quoted(earlier)));
        }
    }
    Ok(value.to_owned())
}
