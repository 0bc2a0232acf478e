//! `--dry-run`: the request is made in the cache alone, and the controller's planner answers it.

mod preview;
mod workloads;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use futures::{StreamExt, stream};

use self::preview::{MachinePreview, Outlook, Preview};
use super::ask::Ask;
use super::screen::{Screen, Tone, count, print_notice};
use super::session::Session;
use super::{Exit, pool};
use crate::plan::{Scope, Subject};
use crate::text::harmless;
use crate::view::MachineDeployment;

/// How many pools have their workloads checked at a time.
const CONCURRENT_CHECKS: usize = 8;

pub async fn of_machines(session: &mut Session, asks: &[Ask]) -> Result<Exit> {
    check_rights(session)?;
    let previews = preview(session, asks.iter());
    present(session, previews).await
}

pub async fn of_pools(session: &mut Session, pools: &[Arc<MachineDeployment>]) -> Result<Exit> {
    check_rights(session)?;
    let now = pool::cutoff(session);
    session.fleet.prime(now);
    let mut previews = Vec::new();
    for pool in pools {
        if !pool::is_under_way(session, pool) {
            session.put(MachineDeployment { request: Some(now.to_string()), ..MachineDeployment::clone(pool) });
        }
        let dry_run = session.fleet.dry_run(&Subject::pool(&pool.meta.namespace, &pool.meta.name), now);
        let open = dry_run.snapshot.records.values().filter(|record| record.is_open());
        let records: Vec<_> = open.map(|record| record.meta.name.clone()).collect();
        previews.push(Preview::of(&dry_run, &records, &session.fleet.settings, now));
    }
    present(session, previews).await
}

/// The controller would fail their MachineRefreshes at once, so the user gets its message and none is created.
pub fn refuse_machines_without_a_pool(session: &mut Session, asks: &[Ask]) -> Result<()> {
    let previews = preview(session, asks.iter().filter(|ask| ask.machine.pool().is_none()));
    let refused = previews.iter().flat_map(|preview| &preview.machines).filter(|m| m.outlook == Outlook::Refused);
    let messages: Vec<&str> = refused.map(|machine| machine.message.as_str()).collect();
    ensure!(messages.is_empty(), "nothing was asked for. {}", messages.join("\n"));
    Ok(())
}

fn check_rights(session: &Session) -> Result<()> {
    if let Some(missing) = session.missing_rights() {
        ensure!(session.has_whole_pools(), "a dry run must see the whole pool, and {missing}.");
        print_notice("note", &format!("The dry run may be wrong: {missing}."));
    }
    Ok(())
}

fn preview<'a>(session: &mut Session, asks: impl Iterator<Item = &'a Ask>) -> Vec<Preview> {
    let now = session.now();
    let mut subjects: BTreeMap<Subject, Vec<String>> = BTreeMap::new();
    for ask @ Ask { machine, .. } in asks {
        ask.pretend(session, now);
        let scope = machine.pool().map_or(Scope::Machine(machine.name().into()), |pool| Scope::Pool(pool.into()));
        let (namespace, record) = ask.followed().key;
        subjects.entry(Subject { namespace, scope }).or_default().push(record);
    }
    let fleet = &mut session.fleet;
    if !subjects.is_empty() {
        fleet.prime(now);
    }
    subjects.iter().map(|(it, records)| Preview::of(&fleet.dry_run(it, now), records, &fleet.settings, now)).collect()
}

async fn present(session: &Session, mut previews: Vec<Preview>) -> Result<Exit> {
    stream::iter(&mut previews).for_each_concurrent(CONCURRENT_CHECKS, |it| workloads::check(session, it)).await;

    let screen = &session.screen;
    let machines = || previews.iter().flat_map(|preview| &preview.machines);
    if screen.is_machine_readable() {
        screen.emit(&previews, machines().map(|m| format!("machine.cluster.x-k8s.io/{}", m.machine)))?;
    } else {
        previews.iter().for_each(|preview| show(screen, preview));
    }
    screen.say("Dry run: nothing was changed.");
    let is_bad = machines().any(|machine| matches!(machine.outlook, Outlook::Blocked | Outlook::Refused));
    Ok(if is_bad { Exit::BadNews } else { Exit::Done })
}

fn show(screen: &Screen, preview: &Preview) {
    if let Some(pool) = &preview.pool {
        let title = format!("MachineDeployment {} of Cluster {}", pool.name, preview.cluster);
        screen.show(&format!("{}, {}", screen.paint(Tone::STRONG, &title), count(pool.replicas as usize, "Machine")));
        screen.field("Policy", Tone::PLAIN, [&pool.policy_in_words]);
        screen.field("Steps", Tone::PLAIN, pool.steps.iter().zip(1..).map(|(step, n)| format!("{n}. {step}")));
        let unchecked = preview.workloads_unchecked.iter().map(|why| format!("Not checked. {why}"));
        screen.field("Pods", Tone::WARNING, unchecked);
        screen.show("");
    }
    let queue_length = preview.pool.as_ref().map_or(0, |pool| pool.queue_length);
    preview.machines.iter().for_each(|machine| show_machine(screen, machine, queue_length));
}

fn show_machine(screen: &Screen, machine: &MachinePreview, length: usize) {
    let node = machine.node.as_ref().map_or(String::new(), |node| format!(" (Node {node})"));
    screen.show(&(screen.paint(Tone::STRONG, &format!("Machine {}", machine.machine)) + &harmless(&node)));
    let place = machine.place.map_or(String::new(), |place| format!("Number {place} of {length} in the pool's queue."));
    match machine.outlook {
        Outlook::Starts => screen.field("Starts", Tone::GOOD, ["At once."]),
        Outlook::Waits if machine.reason == "Queued" => screen.field("Waits", Tone::PLAIN, [place]),
        Outlook::Waits => screen.field("Waits", Tone::WARNING, [format!("{place} {}", machine.message).trim_start()]),
        Outlook::Blocked => screen.field("Blocked", Tone::BAD, ["Until its pods can leave."]),
        Outlook::UnderWay => screen.field("Started", Tone::BUSY, [&machine.message]),
        Outlook::Refused => screen.field("Refused", Tone::BAD, [&machine.message]),
    }
    screen.field("By", Tone::PLAIN, machine.strategy.map(|strategy| format!("The strategy {strategy}.")));
    screen.field("Room", Tone::WARNING, &machine.advice);
    let gates = machine.gates.iter().filter(|_| machine.outlook != Outlook::UnderWay);
    let objections: Vec<_> = gates.clone().flat_map(|it| it.objections.iter().map(|note| (it.gate, note))).collect();
    let passed = gates.filter(|it| it.objections.is_empty()).count();
    screen.field("Gates", Tone::WARNING, objections.iter().map(|(gate, note)| format!("{gate}: {}", note.message)));
    screen.field("Gates", Tone::GOOD, (objections.is_empty() && passed > 0).then(|| format!("All {passed} pass.")));

    let is_clear = machine.findings.as_ref().is_some_and(Vec::is_empty);
    screen.field("Pods", Tone::GOOD, is_clear.then_some("No budget, sole replica or volume is in the way."));
    let warnings = machine.findings.iter().flatten().filter(|note| objections.iter().all(|(_, shown)| shown != note));
    screen.field("Pods", Tone::WARNING, warnings.map(|note| &note.message));
    screen.show("");
}
