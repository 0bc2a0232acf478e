//! `status --wait`: what there is to wait for. To have found nothing is not to have seen a success.

use std::sync::Arc;

use anyhow::{Result, bail};

use crate::api::refresh::Phase;
use crate::api::request::Due;
use crate::plan::Subject;
use crate::plugin::Exit;
use crate::plugin::args::StatusOptions;
use crate::plugin::screen::print_notice;
use crate::plugin::session::Session;
use crate::plugin::wait::{self, Followed, Goal};
use crate::plugin::{pool_request, unclear_times};
use crate::text::quoted;
use crate::view::{MachineRefresh, Pool};

type Records = [Arc<MachineRefresh>];

/// `listed` has the records of the `pools`, or of the selector, or all.
pub async fn run(
    session: &Session,
    options: &StatusOptions,
    named: &Records,
    listed: &Records,
    pools: &[Pool<'_>],
) -> Result<Exit> {
    let store = &session.fleet.store;
    let open = listed.iter().filter(|record| !record.phase().has_ended());
    open.clone().chain(named).try_for_each(|record| record.check_readable())?;
    let mut followed = Vec::from_iter(open.chain(named).map(|record| Followed::existing(record)));
    let mut pools = pools.to_vec();
    let mut unclear = Vec::from_iter(pools.iter().copied().filter_map(unclear_times::on_pool));
    pools.retain(|pool| unclear_times::on_pool(*pool).is_none());
    match &options.selector {
        Some(selector) if listed.is_empty() => {
            bail!(
                "no MachineRefresh in {} matches {}, so there is none to wait for.",
                session.scope(),
                quoted(selector)
            )
        }
        None if options.names.is_empty() => {
            if listed.is_empty() && store.clusters.all().next().is_none() {
                bail!(
                    "there is nothing to wait for: you can see no Cluster in {}. Check -n and --context.",
                    session.scope()
                );
            }
            unclear = unclear_times::all(session);
            followed.extend(unanswered_machines(session));
            pools.extend(store.pools().filter(|pool| is_unanswered(session, *pool)));
        }
        _ => {}
    }
    let requests = Vec::from_iter(pools.iter().filter_map(|it| Some((Subject::of(*it), it.request()?.to_owned()))));
    if followed.is_empty() && requests.is_empty() {
        // A wait that began a moment after the failure must end like one that began a moment before.
        let failed = listed.iter().filter(|it| it.phase() == Phase::Failed && session.machine_of(it).is_some());
        followed.extend(failed.map(|record| Followed::existing(record)));
    }
    unclear.iter().for_each(|message| print_notice("warning", message));
    let exit = wait::follow(session, &options.waiting, followed, &requests, Goal::Replace).await?;
    Ok(if unclear.is_empty() { exit } else { exit.max(Exit::BadNews) })
}

/// Those that are annotated, and of which no controller has said anything.
fn unanswered_machines(session: &Session) -> impl Iterator<Item = Followed> {
    let silent = session.fleet.store.machines.all().filter(|it| it.refreshing.is_none() && it.dismissed.is_none());
    silent
        .filter(|it| !it.is_deleting() && is_due(session, it.request.as_deref()))
        .filter(|it| session.record_of(&it.meta.namespace, it.name()).is_none())
        .map(|it| Followed::expected(&it.meta.namespace, it.name()))
}

fn is_unanswered(session: &Session, pool: Pool) -> bool {
    let read = session.fleet.store.pool_refreshes.get(&pool.meta().namespace, &Subject::of(pool).pool_refresh_name());
    is_due(session, pool.request()) && read.is_none_or(|read| Some(&*read.spec.value) != pool.request())
}

fn is_due(session: &Session, request: Option<&str>) -> bool {
    request.is_some_and(|value| match Due::of(value) {
        Due::Now => true,
        Due::At(time) => time <= pool_request::cutoff(session),
        Due::Unclear => false,
    })
}
