//! `pool`: asking for every Machine of a MachineDeployment, by its annotation.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::args::{Request, Which};
use super::screen::count;
use super::session::{Session, failure};
use super::survey::Survey;
use super::wait::{self, Hope, Target};
use super::{Exit, dry_run, names};
use crate::api::condition::whole_seconds;
use crate::api::keys;
use crate::api::refresh::Trigger;
use crate::text::quoted;
use crate::view::{Kind, MachineDeployment, MachineRefresh, Meta};

/// kubectl's own place for why an object was changed.
const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";

pub async fn run(session: &Session, which: &Which, request: &Request) -> Result<Exit> {
    let survey = Survey::take(session, &[Kind::MachineDeployment, Kind::MachineRefresh]).await?;
    let pools = names::pools(session, &survey, which).await?;
    for pool in &pools {
        ensure!(!pool.meta.deleting, "MachineDeployment {} is being deleted.", pool.meta.name);
    }
    if request.is_dry_run() {
        return dry_run::of_pools(session, survey, &pools).await;
    }
    let mut targets = Vec::new();
    for pool in &pools {
        let value = match pool.request.clone().filter(|_| is_under_way(&survey, pool)) {
            Some(value) => {
                let name = &pool.meta.name;
                session
                    .screen
                    .say(&format!("MachineDeployment {name} is being refreshed already, so nothing changes."));
                value
            }
            None => ask(session, pool, request.reason.as_deref()).await?,
        };
        targets.push(Target::Pool { pool: pool.clone(), value, survey: &survey });
    }
    let exit = match &pools[..] {
        _ if request.waiting.wait => wait::follow(session, &request.waiting, targets, Hope::Replaced).await?,
        [pool] => wait::say_how(session, &format!("pool/{}", pool.meta.name), &pool.meta.namespace),
        _ => Exit::Done,
    };
    let written: Vec<_> = pools.iter().map(|pool| (pool.meta.namespace.as_str(), pool.meta.name.as_str())).collect();
    session.emit(Kind::MachineDeployment, &written, names::is_list(which)).await?;
    Ok(exit)
}

/// Whether an earlier request for the whole pool has Machines to go. To ask again would replace
/// its new Machines too, and whoever runs the command twice does not mean that.
pub fn is_under_way(survey: &Survey, pool: &MachineDeployment) -> bool {
    let is_part = |record: &Arc<MachineRefresh>| {
        let is_asked = record.ledger.as_ref().is_some_and(|ledger| ledger.asks.contains_key(&Trigger::WholePool));
        is_asked && record.is_open() && !record.is_cancelled()
    };
    pool.request.is_some() && survey.records_in(pool).any(is_part)
}

/// The time to ask with. It means the Machines created before it, and those are stamped in whole
/// seconds by the server's clock. That reading may be a second behind, and the present second must count.
pub fn cutoff(session: &Session) -> Timestamp {
    let now = whole_seconds(session.now());
    now.checked_add(SignedDuration::from_secs(2)).unwrap_or(now)
}

async fn ask(session: &Session, pool: &MachineDeployment, reason: Option<&str>) -> Result<String> {
    let Meta { namespace, name, .. } = &pool.meta;
    let value = cutoff(session).to_string();
    let mut annotations = json!({keys::REFRESH: value});
    if let Some(reason) = reason {
        annotations[CHANGE_CAUSE] = json!(format!("Refresh of {value}: {reason}"));
    }
    let patched =
        session.patch(Kind::MachineDeployment, &pool.meta, json!({"metadata": {"annotations": annotations}})).await;
    patched.map_err(|error| match error.code() {
        Some(403) => anyhow!(
            "you may not annotate MachineDeployment {name}. To ask for each of its Machines by name instead, \
             which no window holds: {}",
            session.command(&format!("machine -l {}={name}", keys::capi::DEPLOYMENT_NAME), namespace)
        ),
        _ => failure(&format!("annotate MachineDeployment {name}"), &error),
    })?;

    let machines = count(pool.replicas as usize, "Machine");
    session.screen.say(&format!("Asked to refresh MachineDeployment {name} ({machines})."));
    if let Some(earlier) = &pool.request {
        session.screen.say(&format!("This takes the place of the request {}.", quoted(earlier)));
    }
    if reason.is_some() {
        session.screen.say(&format!("The reason is kept in its annotation {CHANGE_CAUSE}."));
    }
    Ok(value)
}
