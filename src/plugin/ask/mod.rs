//! `machine`, `node` and `retry`: asking for the refresh of single Machines.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

use super::args::{MachineArgs, Request, Selection};
use super::machine_request::Ask;
use super::names::Noun;
use super::screen::{print_notice, short_duration};
use super::session::Session;
use super::wait::{self, Goal};
use super::{Exit, dry_run, refusals};
use crate::api::refresh::Phase;
use crate::text::listed;
use crate::view::{Kind, Machine, MachineRefresh, Owner};

pub async fn machines(mut session: Session, noun: Noun, args: &MachineArgs) -> Result<Exit> {
    let MachineArgs { selection, request, .. } = args;
    session.load(&[Kind::Machine, Kind::MachineRefresh]).await?;
    let is_named = !selection.names.is_empty();
    let mut asks = Vec::new();
    for machine in choose(&session, noun, args).await? {
        match Ask::by_name(&session, machine, request) {
            Ok(ask) => asks.push(Ask { is_named, ..ask }),
            Err(why) if is_named => return Err(why),
            Err(why) => print_notice("note", &why.to_string()),
        }
    }
    submit(&mut session, asks, request, selection.is_list()).await
}

async fn choose(session: &Session, noun: Noun, args: &MachineArgs) -> Result<Vec<Arc<Machine>>> {
    let MachineArgs { selection, age, .. } = args;
    let machines = match selection.names.is_empty() && selection.selector.is_none() {
        true => {
            session.fleet.store.machines.all().filter(|it| noun != Noun::Node || it.node.is_some()).cloned().collect()
        }
        false => selection.machines(session, noun).await?,
    };
    let Some(age) = age.older_than else { return Ok(machines) };
    let (old, young): (Vec<_>, Vec<_>) =
        machines.into_iter().partition(|machine| session.now().duration_since(machine.meta.created) > age);
    let age = short_duration(age);
    ensure!(!old.is_empty(), "no such Machine in {} is older than {age}, so nothing was asked for.", session.scope());
    if !selection.names.is_empty() && !young.is_empty() {
        let names = listed(young.iter().map(|machine| machine.name()));
        print_notice("note", &format!("Skipped: Machine {names} is not older than {age}."));
    }
    Ok(old)
}

pub async fn retry(mut session: Session, selection: &Selection, request: &Request) -> Result<Exit> {
    session.load(&[selection.required_kinds(), vec![Kind::Machine]].concat()).await?;
    let named = selection.refreshes(&session, "retry").await?;
    let ask = |record: &Arc<MachineRefresh>| {
        let (name, machine) = (&record.meta.name, record.machine());
        ensure!(record.phase() != Phase::Succeeded, "MachineRefresh {name} has succeeded: nothing is left to retry.");
        let found = session.machine_of(record);
        let found = found.ok_or(anyhow!("Machine {machine} is gone, so {name} cannot be retried."))?;
        Ask::new(&session, found.clone(), Some(record), request)
    };
    // What cannot be retried is an error if it was named, and is skipped if it came with a selector or a pool.
    let (mut asks, mut selected) = match selection.selector {
        Some(_) => (Vec::new(), named.records),
        None => (named.records.iter().map(ask).collect::<Result<_>>()?, Vec::new()),
    };
    selected.extend(named.pools.iter().flat_map(|pool| session.records_in(*pool)).cloned());
    let selected = selected.iter().filter(|record| !record.is_open()).filter_map(|record| ask(record).ok());
    asks.extend(selected.map(|ask| Ask { is_named: false, ..ask }));
    let is_list = selection.is_list() || !named.pools.is_empty();
    submit(&mut session, asks, request, is_list).await
}

async fn submit(session: &mut Session, mut asks: Vec<Ask>, request: &Request, is_list: bool) -> Result<Exit> {
    let members = asks.iter().filter(|ask| matches!(ask.machine.owner, Owner::ControlPlane { .. }));
    session.look_for_control_planes_flag(members.map(|ask| &*ask.machine.meta.namespace).collect()).await;
    if !request.is_dry_run() {
        asks = refusals::without_refused(session, asks)?;
    }
    ensure!(!asks.is_empty(), "none of those can be refreshed now, so nothing was asked for.");
    if request.is_dry_run() {
        return dry_run::of_machines(session, &asks).await;
    }
    let requester = session.requester().await;
    for ask in &asks {
        ask.write(session, requester.as_deref()).await?;
        session.screen.say(&ask.confirmation());
    }
    let followed = || asks.iter().map(Ask::followed);
    let exit = match &asks[..] {
        _ if request.waiting.wait => wait::follow(session, &request.waiting, followed(), &[], Goal::Replace).await?,
        [ask] => wait::say_how(session, &ask.followed().key.1, &ask.machine.meta.namespace),
        _ => Exit::Done,
    };
    session.emit(followed().map(|one| (Kind::MachineRefresh, one.key)), is_list).await?;
    Ok(exit)
}
