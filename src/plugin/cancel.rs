//! `cancel`.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::args::{Waiting, Which};
use super::screen::complain;
use super::session::{Session, failure};
use super::survey::Survey;
use super::wait::{self, Followed, Hope, Target};
use super::{Exit, names, standing};
use crate::api::keys;
use crate::api::refresh::Phase;
use crate::view::{Kind, Machine, MachineDeployment, MachineRefresh};

pub async fn run(session: &Session, which: &Which, waiting: &Waiting) -> Result<Exit> {
    let needed = if names::has_pool(&which.names) {
        &[Kind::MachineRefresh, Kind::MachineDeployment][..]
    } else {
        &[Kind::MachineRefresh]
    };
    let survey = Survey::take(session, needed).await?;
    let mut named = names::refreshes(session, &survey, "cancel", which).await?;
    let is_live = |record: &Arc<MachineRefresh>| !standing::phase(record).has_ended();
    if which.selector.is_some() {
        named.records.retain(is_live);
    }
    for pool in &named.pools {
        withdraw(session, pool).await?;
        named.records.extend(survey.records_in(pool).filter(|record| is_live(record)).cloned());
    }
    let mut seen = BTreeSet::new();
    named.records.retain(|record| seen.insert(record.meta.uid.clone()));
    // Those that wait go first, or each would start as the one before it is cancelled.
    named.records.sort_by_key(|record| standing::phase(record) != Phase::Pending);
    if named.records.is_empty() {
        session.screen.say("No refresh of those is open.");
    }

    let (mut exit, mut cancelled) = (Exit::Done, Vec::new());
    for record in &named.records {
        if cancel(session, record).await? {
            cancelled.push(Target::Refresh(Followed::as_it_is(record)));
        } else {
            exit = Exit::Unmet;
        }
    }
    if waiting.wait && !cancelled.is_empty() {
        exit = exit.max(wait::follow(session, waiting, cancelled, Hope::Kept).await?);
    }
    let records: Vec<_> = named.records.iter().map(|r| (r.meta.namespace.as_str(), r.meta.name.as_str())).collect();
    session.emit(Kind::MachineRefresh, &records, names::is_list(which) || !named.pools.is_empty()).await?;
    Ok(exit)
}

async fn withdraw(session: &Session, pool: &MachineDeployment) -> Result<()> {
    if pool.request.is_some() {
        let name = &pool.meta.name;
        let patch = json!({"metadata": {"annotations": {keys::REFRESH: null}}});
        match session.patch(Kind::MachineDeployment, &pool.meta, patch).await {
            Ok(()) => session.screen.say(&format!("Removed the request from MachineDeployment {name}.")),
            Err(error) if error.code() == Some(403) => complain(
                "note",
                &format!(
                    "You may not remove the request from MachineDeployment {name}. It reopens no cancelled refresh."
                ),
            ),
            Err(error) => return Err(failure(&format!("remove the annotation from MachineDeployment {name}"), &error)),
        }
    }
    Ok(())
}

/// Returns whether the Machine stays.
async fn cancel(session: &Session, record: &MachineRefresh) -> Result<bool> {
    let (name, machine, phase) = (&record.meta.name, record.machine(), standing::phase(record));
    if phase.has_ended() {
        session.screen.say(&format!("MachineRefresh {name} has ended already: {phase}. {}", standing::message(record)));
        return Ok(phase != Phase::Succeeded);
    }
    let mut is_too_late = phase == Phase::Retiring;
    if !is_too_late {
        let patch = json!({"metadata": {"annotations": {keys::RETRY: null}}, "spec": {"cancel": true}});
        let patched = session.patch(Kind::MachineRefresh, &record.meta, patch).await;
        patched.map_err(|error| failure(&format!("cancel MachineRefresh {name}"), &error))?;
        // The status may be behind. The Machine is not.
        let live = session.find::<Machine>(&record.meta.namespace, machine).await;
        is_too_late = live.is_ok_and(|found| found.map_or(phase == Phase::Surging, |machine| machine.is_deleting()));
    }
    session.screen.say(&match phase {
        _ if is_too_late => {
            format!(
                "Too late to cancel: Machine {machine} is being deleted, which cannot be undone. The refresh goes on."
            )
        }
        Phase::Pending => format!("Cancelled. Machine {machine} stays."),
        _ => format!("Cancelled. Machine {machine} stays, and its spare is removed."),
    });
    Ok(!is_too_late)
}
