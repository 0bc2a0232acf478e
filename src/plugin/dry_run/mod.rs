//! `--dry-run`: the request is made in the survey alone, and the controller's planner answers it.

mod forecast;
mod workloads;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use futures::{StreamExt, stream};
use jiff::Timestamp;

use self::forecast::{Forecast, Outlook, Prospect};
use super::ask::Ask;
use super::screen::{Screen, Tone, complain, count};
use super::session::Session;
use super::survey::Survey;
use super::{Exit, pool};
use crate::plan::{Scope, Settings, Subject};
use crate::view::{Machine, MachineDeployment};

const CONCURRENT_VISITS: usize = 8;

pub async fn of_machines(session: &Session, mut survey: Survey, asks: &[Ask]) -> Result<Exit> {
    check_sight(&survey)?;
    let forecasts = dry_run(&mut survey, asks.iter(), session.now());
    present(session, &survey.fleet.settings, forecasts).await
}

pub async fn of_pools(session: &Session, mut survey: Survey, pools: &[Arc<MachineDeployment>]) -> Result<Exit> {
    check_sight(&survey)?;
    let now = pool::cutoff(session);
    survey.fleet.prime(now);
    let mut forecasts = Vec::new();
    for pool in pools {
        if !pool::is_under_way(&survey, pool) {
            survey.put(MachineDeployment { request: Some(now.to_string()), ..MachineDeployment::clone(pool) });
        }
        let dry_run = survey.fleet.dry_run(&Subject::pool(&pool.meta.namespace, &pool.meta.name), now);
        let open = dry_run.snapshot.records.values().filter(|record| record.is_open());
        let records: Vec<&str> = open.map(|record| record.meta.name.as_str()).collect();
        forecasts.push(Forecast::of(&dry_run, &records, &survey.fleet.settings, now));
    }
    present(session, &survey.fleet.settings, forecasts).await
}

/// The controller would only fail the record of a Machine outside any pool, so none is made.
pub fn refuse_the_hopeless(session: &Session, survey: &mut Survey, asks: &[Ask]) -> Result<()> {
    let outsiders = asks.iter().filter(|ask| ask.machine.pool().is_none());
    let forecasts = dry_run(survey, outsiders, session.now());
    let refused = forecasts.iter().flat_map(|forecast| &forecast.machines).filter(|m| m.outlook == Outlook::Refused);
    let messages: Vec<&str> = refused.map(|prospect| prospect.message.as_str()).collect();
    ensure!(messages.is_empty(), "nothing was asked for. {}", messages.join("\n"));
    Ok(())
}

fn check_sight(survey: &Survey) -> Result<()> {
    match survey.gap() {
        Some(gap) if !survey.can_rehearse() => bail!("a dry run must see the whole pool, and {gap}."),
        Some(gap) => complain("note", &format!("The dry run may be wrong: {gap}.")),
        None => {}
    }
    Ok(())
}

fn dry_run<'a>(survey: &mut Survey, asks: impl Iterator<Item = &'a Ask>, now: Timestamp) -> Vec<Forecast> {
    let mut subjects: BTreeMap<Subject, Vec<&str>> = BTreeMap::new();
    for ask in asks {
        ask.pretend(survey, now);
        subjects.entry(subject_of(&ask.machine)).or_default().push(ask.record_name());
    }
    if !subjects.is_empty() {
        survey.fleet.prime(now);
    }
    let forecast = |(subject, records): (Subject, Vec<&str>)| {
        Forecast::of(&survey.fleet.dry_run(&subject, now), &records, &survey.fleet.settings, now)
    };
    subjects.into_iter().map(forecast).collect()
}

fn subject_of(machine: &Machine) -> Subject {
    let scope = machine.pool().map_or(Scope::Machine(machine.name().into()), |pool| Scope::Pool(pool.into()));
    Subject { namespace: machine.meta.namespace.clone(), scope }
}

async fn present(session: &Session, settings: &Settings, mut forecasts: Vec<Forecast>) -> Result<Exit> {
    let visits = forecasts.iter_mut().map(|forecast| workloads::look_at(session, settings, forecast));
    stream::iter(visits).for_each_concurrent(CONCURRENT_VISITS, |visit| visit).await;

    let screen = &session.screen;
    let machines = || forecasts.iter().flat_map(|forecast| &forecast.machines);
    if screen.is_for_a_program() {
        screen.emit(&forecasts, machines().map(|m| format!("machine.cluster.x-k8s.io/{}", m.machine)))?;
    } else {
        forecasts.iter().for_each(|forecast| show(screen, forecast));
    }
    screen.say("Dry run: nothing was changed.");
    Ok(if machines().any(|machine| matches!(machine.outlook, Outlook::Blocked | Outlook::Refused)) {
        Exit::Unmet
    } else {
        Exit::Done
    })
}

fn show(screen: &Screen, forecast: &Forecast) {
    if let Some(pool) = &forecast.pool {
        let title = format!("MachineDeployment {} of Cluster {}", pool.name, forecast.cluster);
        screen.show(&format!("{}, {}", screen.paint(Tone::Strong, &title), count(pool.replicas as usize, "Machine")));
        screen.field("Policy", Tone::Plain, [&pool.policy_in_words]);
        screen.field(
            "Steps",
            Tone::Plain,
            pool.steps.iter().zip(1..).map(|(step, number)| format!("{number}. {step}")),
        );
        screen.field(
            "Pods",
            Tone::Warning,
            forecast.workloads_unchecked.iter().map(|why| format!("Not checked. {why}")),
        );
        screen.show("");
    }
    forecast.machines.iter().for_each(|prospect| show_machine(screen, forecast, prospect));
}

fn show_machine(screen: &Screen, forecast: &Forecast, prospect: &Prospect) {
    let node =
        prospect.node.as_ref().map_or(String::new(), |node| screen.paint(Tone::Plain, &format!(" (Node {node})")));
    screen.show(&format!("{}{node}", screen.paint(Tone::Strong, &format!("Machine {}", prospect.machine))));
    let length = forecast.pool.as_ref().map_or(0, |pool| pool.queue_length);
    let place =
        prospect.place.map_or(String::new(), |place| format!("Number {place} of {length} in the pool's queue."));
    match prospect.outlook {
        Outlook::Starts => screen.field("Starts", Tone::Good, ["At once."]),
        Outlook::Waits if prospect.reason == "Queued" => screen.field("Waits", Tone::Plain, [place]),
        Outlook::Waits => screen.field("Waits", Tone::Warning, [format!("{place} {}", prospect.message).trim_start()]),
        Outlook::Blocked => screen.field("Blocked", Tone::Bad, ["Until its pods can leave."]),
        Outlook::UnderWay => screen.field("Started", Tone::Busy, [&prospect.message]),
        Outlook::Refused => screen.field("Refused", Tone::Bad, [&prospect.message]),
    }
    let gates = prospect.gates.iter().filter(|_| prospect.outlook != Outlook::UnderWay);
    let objections: Vec<_> = gates.clone().flat_map(|it| it.objections.iter().map(|note| (it.gate, note))).collect();
    let passed = gates.filter(|it| it.objections.is_empty()).count();
    screen.field("Gates", Tone::Warning, objections.iter().map(|(gate, note)| format!("{gate}: {}", note.message)));
    screen.field("Gates", Tone::Good, (objections.is_empty() && passed > 0).then(|| format!("All {passed} pass.")));

    let is_clear = prospect.findings.as_ref().is_some_and(Vec::is_empty);
    screen.field("Pods", Tone::Good, is_clear.then_some("No budget, sole replica or volume is in the way."));
    let warnings = prospect.findings.iter().flatten().filter(|note| objections.iter().all(|(_, shown)| shown != note));
    screen.field("Pods", Tone::Warning, warnings.map(|note| &note.message));
    screen.show("");
}
