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
use crate::api::refresh::{Phase, Trigger};
use crate::api::{keys, pool};
use crate::text::listed;
use crate::view::{Kind, Machine, MachineRefresh, Pool};

pub async fn run(mut session: Session, selection: &Selection, is_dry_run: bool, waiting: &Waiting) -> Result<Exit> {
    session.load(&selection.required_kinds()).await?;
    let Refreshes { mut records, pools } = selection.refreshes(&session, "cancel").await?;
    // Only its name cancels a repair.
    let mut going_on = Vec::new();
    if selection.selector.is_some() {
        records.retain(|record| !record.phase().has_ended());
        going_on.extend(records.extract_if(.., |record| is_repair(record)));
    }
    for &pool in &pools {
        if pool.request().is_some() {
            remove_request(&session, pool, is_dry_run).await?;
        }
        let open = session.records_in(pool).filter(|record| !record.phase().has_ended()).cloned();
        let (its_own, others): (Vec<_>, Vec<_>) = open.partition(|record| is_the_pools_alone(record));
        records.extend(its_own);
        going_on.extend(others);
    }
    let mut seen = BTreeSet::new();
    records.retain(|record| seen.insert(record.meta.uid.clone()));
    going_on.retain(|record| seen.insert(record.meta.uid.clone()));
    going_on.iter().for_each(|record| say_that_it_goes_on(&session, record));
    // Those that wait go first, or each would start as the one before it is cancelled.
    records.sort_by_key(|record| record.phase() != Phase::Pending);
    if records.is_empty() && going_on.is_empty() {
        session.screen.say("No refresh of those is open.");
    }

    let mut cancelled = Vec::new();
    for record in &records {
        cancelled.extend(cancel(&session, record, is_dry_run).await?.then(|| Followed::existing(record)));
    }
    let mut exit = if cancelled.len() == records.len() { Exit::Done } else { Exit::BadNews };
    if is_dry_run {
        session.screen.say("Dry run: nothing was changed.");
    } else if waiting.wait && !cancelled.is_empty() {
        exit = exit.max(wait::follow(&session, waiting, cancelled, &[], Goal::Keep).await?);
    }
    let is_list = selection.is_list() || !pools.is_empty();
    session.emit(records.iter().map(|record| (Kind::MachineRefresh, key(&record.meta))), is_list).await?;
    Ok(exit)
}

fn triggers(record: &MachineRefresh) -> impl Iterator<Item = Trigger> {
    record.ledger.iter().flat_map(|ledger| ledger.asks.keys().copied())
}

fn is_repair(record: &MachineRefresh) -> bool {
    triggers(record).any(|trigger| trigger == Trigger::HealthCheck)
}

fn is_the_pools(trigger: Trigger) -> bool {
    matches!(trigger, Trigger::WholePool | Trigger::DeploymentAnnotation)
}

/// A record that no controller has taken up, or that is about to be asked for by name, is a person's.
fn is_the_pools_alone(record: &MachineRefresh) -> bool {
    record.ledger.is_some() && !record.by_name && triggers(record).all(is_the_pools)
}

fn say_that_it_goes_on(session: &Session, record: &MachineRefresh) {
    let others = listed(triggers(record).filter(|trigger| !is_the_pools(*trigger)));
    let why = match &*others {
        _ if is_repair(record) => "a health check asks for it".to_owned(),
        "" | "Direct" => "it was asked for by name".to_owned(),
        _ => format!("it has another trigger, {others}"),
    };
    let command = session.command(&format!("cancel {}", record.meta.name), &record.meta.namespace);
    session
        .screen
        .say(&format!("The refresh of Machine {} goes on: {why}. To cancel it too: {command}", record.machine()));
}

async fn remove_request(session: &Session, pool: Pool<'_>, is_dry_run: bool) -> Result<()> {
    let title = pool::title(&pool.key());
    if is_dry_run {
        session.screen.say(&format!("Would remove the request from {title}."));
        return Ok(());
    }
    let patch = json!({"metadata": {"annotations": {keys::REFRESH: null, keys::REQUEST_DETAILS: null}}});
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
async fn cancel(session: &Session, record: &MachineRefresh, is_dry_run: bool) -> Result<bool> {
    let (name, machine, phase) = (&record.meta.name, record.machine(), record.phase());
    if phase.has_ended() {
        let message = session.screen.hints.message_of(record);
        session.screen.say(&format!("MachineRefresh {name} has ended already: {phase}. {message}"));
        return Ok(phase != Phase::Succeeded);
    }
    let mut is_too_late = phase == Phase::Retiring;
    if !is_too_late && !is_dry_run {
        let patch = json!({"metadata": {"annotations": {keys::RETRY: null}}, "spec": {"cancel": true}});
        let patched = session.patch(Kind::MachineRefresh, &record.meta, patch).await;
        patched.map_err(|error| failure(&format!("cancel MachineRefresh {name}"), &error))?;
        // The status may be outdated, so only the Machine can tell whether it is being deleted.
        let live = session.find::<Machine>(&record.meta.namespace, machine).await;
        is_too_late = live.is_ok_and(|found| found.map_or(phase.can_go_either_way(), |machine| machine.is_deleting()));
    }
    session.screen.say(&match phase {
        _ if is_too_late => format!(
            "Too late to cancel: Machine {machine} is being deleted, which cannot be undone. The refresh goes on."
        ),
        _ if is_dry_run => format!("Would cancel the refresh of Machine {machine}."),
        Phase::Pending => format!("Cancelled. Machine {machine} stays."),
        _ => format!("Cancelled. Machine {machine} stays, and its spare is removed."),
    });
    if is_repair(record) && !is_too_late {
        let command = session.command(&format!("retry {name}"), &record.meta.namespace);
        print_notice(
            "warning",
            &format!("Machine {machine} is sick, and once cancelled nobody repairs it. To undo that: {command}"),
        );
    }
    Ok(!is_too_late)
}
