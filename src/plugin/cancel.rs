//! `cancel`.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use super::Exit;
use super::args::{Selection, Waiting};
use super::names::Refreshes;
use super::screen::print_notice;
use super::session::{Session, failure, key};
use super::wait::{self, Followed, Goal};
use crate::api::refresh::Phase;
use crate::api::{keys, pool};
use crate::view::{Kind, Machine, MachineRefresh, Pool};

pub async fn run(mut session: Session, selection: &Selection, waiting: &Waiting) -> Result<Exit> {
    session.load(&selection.required_kinds()).await?;
    let Refreshes { mut records, pools } = selection.refreshes(&session, "cancel").await?;
    records.retain(|record| selection.selector.is_none() || !record.phase().has_ended());
    for &pool in &pools {
        if pool.request().is_some() {
            remove_request(&session, pool).await?;
        }
        records.extend(session.records_in(pool).filter(|record| !record.phase().has_ended()).cloned());
    }
    let mut seen = BTreeSet::new();
    records.retain(|record| seen.insert(record.meta.uid.clone()));
    // Those that wait go first, or each would start as the one before it is cancelled.
    records.sort_by_key(|record| record.phase() != Phase::Pending);
    if records.is_empty() {
        session.screen.say("No refresh of those is open.");
    }

    let mut cancelled = Vec::new();
    for record in &records {
        cancelled.extend(cancel(&session, record).await?.then(|| Followed::existing(record)));
    }
    let mut exit = if cancelled.len() == records.len() { Exit::Done } else { Exit::BadNews };
    if waiting.wait && !cancelled.is_empty() {
        exit = exit.max(wait::follow(&session, waiting, cancelled, &[], Goal::Keep).await?);
    }
    let is_list = selection.is_list() || !pools.is_empty();
    session.emit(records.iter().map(|record| (Kind::MachineRefresh, key(&record.meta))), is_list).await?;
    Ok(exit)
}

async fn remove_request(session: &Session, pool: Pool<'_>) -> Result<()> {
    let title = pool::title(&pool.key());
    let patch = json!({"metadata": {"annotations": {keys::REFRESH: null}}});
    match session.patch(pool.kind().into(), pool.meta(), patch).await {
        Ok(()) => session.screen.say(&format!("Removed the request from {title}.")),
        Err(error) if error.code() == Some(403) => print_notice(
            "note",
            &format!("You may not remove the request from {title}. It reopens no cancelled refresh."),
        ),
        Err(error) => return Err(failure(&format!("remove the annotation from {title}"), &error)),
    }
    Ok(())
}

/// Returns whether the Machine stays.
async fn cancel(session: &Session, record: &MachineRefresh) -> Result<bool> {
    let (name, machine, phase) = (&record.meta.name, record.machine(), record.phase());
    if phase.has_ended() {
        session.screen.say(&format!("MachineRefresh {name} has ended already: {phase}. {}", record.message()));
        return Ok(phase != Phase::Succeeded);
    }
    let mut is_too_late = phase == Phase::Retiring;
    if !is_too_late {
        let patch = json!({"metadata": {"annotations": {keys::RETRY: null}}, "spec": {"cancel": true}});
        let patched = session.patch(Kind::MachineRefresh, &record.meta, patch).await;
        patched.map_err(|error| failure(&format!("cancel MachineRefresh {name}"), &error))?;
        // The status may be outdated, so only the Machine can tell whether it is being deleted.
        let live = session.find::<Machine>(&record.meta.namespace, machine).await;
        is_too_late = live.is_ok_and(|found| found.map_or(phase == Phase::Surging, |machine| machine.is_deleting()));
    }
    session.screen.say(&match phase {
        _ if is_too_late => format!(
            "Too late to cancel: Machine {machine} is being deleted, which cannot be undone. The refresh goes on."
        ),
        Phase::Pending => format!("Cancelled. Machine {machine} stays."),
        _ => format!("Cancelled. Machine {machine} stays, and its spare is removed."),
    });
    Ok(!is_too_late)
}
