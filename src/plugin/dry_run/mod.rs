//! `--dry-run`: the request is made in the cache alone, and the controller's planner answers it.

mod preview;
mod settings;
mod steps;
mod workloads;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use futures::{StreamExt, stream};
use jiff::Timestamp;

pub use self::preview::Outlook;
use self::preview::{MachinePreview, Preview};
use super::machine_request::Ask;
use super::screen::{Screen, Tone, count, node_suffix, print_notice};
use super::session::{Session, failure};
use super::{Exit, pool_request};
use crate::api::pool::PoolKind;
use crate::api::reason::Note;
use crate::plan::{self, Subject};
use crate::text::harmless;
use crate::view::{
    ControlPlane, Kind, Machine, MachineDeployment, MachinePool, MachineRefresh, MachineSet, Object, Pool,
};

/// How many pools have their workloads checked at a time.
const CONCURRENT_CHECKS: usize = 8;

pub async fn of_machines(session: &mut Session, asks: &[Ask]) -> Result<Exit> {
    check_rights(session, asks.iter().filter_map(|ask| Some(PoolKind::of(ask.machine.pool()?).0)))?;
    let previews = preview_machines(session, asks);
    present(session, previews, false).await
}

pub async fn of_pools(session: &mut Session, pools: &[Pool<'_>], before: Timestamp) -> Result<Exit> {
    check_rights(session, pools.iter().map(|pool| pool.kind()))?;
    let previews = preview_pools(session, pools, before);
    present(session, previews, true).await
}

fn check_rights(session: &Session, pool_kinds: impl Iterator<Item = PoolKind>) -> Result<()> {
    let watched = pool_kinds.filter(|kind| !session.fleet.settings.unwatched.contains(kind));
    let needed = Vec::from_iter(watched.map(Kind::from));
    if let Some((kind, error)) = session.unlisted.iter().find(|(kind, _)| needed.contains(kind)) {
        bail!(failure(&format!("list {}, which the dry run must see", kind.plural()), error));
    }
    if let Some(missing) = session.missing_rights() {
        ensure!(session.has_whole_pools(), "a dry run must see the whole pool, and {missing}.");
        print_notice("note", &format!("The dry run may be wrong: {missing}."));
    }
    Ok(())
}

/// It is about the Machines that were made `before`.
pub fn preview_pools(session: &mut Session, pools: &[Pool], before: Timestamp) -> Vec<Preview> {
    let now = pool_request::cutoff(session);
    if !pools.is_empty() {
        session.fleet.prime(now);
    }
    // Only a refusal of this dry run ends at the cutoff, which is ahead of the clock.
    let is_shown = |record: &&Arc<MachineRefresh>| {
        let ending = record.ledger.as_ref().and_then(|ledger| ledger.ending.as_ref());
        record.is_open() || ending.is_some_and(|it| it.at == now && plan::is_about_the_owner(it.why.reason))
    };
    let mut previews = Vec::new();
    for &pool in pools {
        let subject = Subject::of(pool);
        if session.fleet.settings.unwatched.contains(&pool.kind()) {
            // The controller would never read the pool's annotation. What it says to each Machine is the reason.
            let machines =
                Vec::from_iter(session.fleet.store.machines.children(&subject.namespace, &pool.key()).cloned());
            machines
                .iter()
                .for_each(|it| session.put(Machine { request: Some(now.to_string()), ..Machine::clone(it) }));
        } else if !pool_request::is_under_way(session, pool) {
            session.put(with_request(pool, Some(before.to_string())));
        }
        let dry_run = session.fleet.dry_run(&subject, now);
        let shown = dry_run.snapshot.records.values().filter(is_shown);
        let records: Vec<_> = shown.map(|record| record.meta.name.clone()).collect();
        previews.push(Preview::of(&dry_run, &records, &session.fleet.settings, now));
    }
    previews
}

fn with_request(pool: Pool, request: Option<String>) -> Object {
    match pool {
        Pool::MachineDeployment(it) => MachineDeployment { request, ..MachineDeployment::clone(it) }.into(),
        Pool::MachineSet(it) => MachineSet { request, ..MachineSet::clone(it) }.into(),
        Pool::ControlPlane(it) => ControlPlane { request, ..ControlPlane::clone(it) }.into(),
        Pool::MachinePool(it) => MachinePool { request, ..MachinePool::clone(it) }.into(),
    }
}

pub fn preview_machines<'a>(session: &mut Session, asks: impl IntoIterator<Item = &'a Ask>) -> Vec<Preview> {
    let now = session.now();
    let mut subjects: BTreeMap<Subject, Vec<String>> = BTreeMap::new();
    for ask @ Ask { machine, .. } in asks {
        ask.pretend(session, now);
        let (_, record) = ask.followed().key;
        subjects.entry(Subject::of_machine(machine)).or_default().push(record);
    }
    let fleet = &mut session.fleet;
    if !subjects.is_empty() {
        fleet.prime(now);
    }
    subjects.iter().map(|(it, records)| Preview::of(&fleet.dry_run(it, now), records, &fleet.settings, now)).collect()
}

async fn present(session: &Session, mut previews: Vec<Preview>, with_settings: bool) -> Result<Exit> {
    stream::iter(&mut previews).for_each_concurrent(CONCURRENT_CHECKS, |it| workloads::check(session, it)).await;

    let screen = &session.screen;
    let unread = [Kind::Policy, Kind::FleetPolicy].into_iter().filter(|kind| !session.may_list(&[*kind]));
    for preview in &mut previews {
        preview.complete_commands(&screen.hints);
        preview.policies_unread = unread.clone().map(Kind::name).collect();
    }
    let machines = || previews.iter().flat_map(|preview| &preview.machines);
    if screen.is_machine_readable() {
        screen.emit(&previews, machines().map(|m| format!("machine.cluster.x-k8s.io/{}", m.machine)))?;
    } else {
        previews.iter().for_each(|preview| show(screen, preview, with_settings));
    }
    screen.say("Dry run: nothing was changed.");
    let is_bad = machines().any(|machine| matches!(machine.outlook, Outlook::Blocked | Outlook::Refused));
    Ok(if is_bad { Exit::BadNews } else { Exit::Done })
}

fn show(screen: &Screen, preview: &Preview, with_settings: bool) {
    if let Some(pool) = &preview.pool {
        let title = format!("{} {} of Cluster {}", pool.kind, pool.name, preview.cluster);
        screen.show(&format!("{}, {}", screen.paint(Tone::STRONG, &title), count(pool.replicas as usize, "Machine")));
        let unread = (preview.policies_unread.iter())
            .map(|kind| format!("You cannot list the kind {kind}. If one applies, the refresh may go otherwise."));
        screen.field("Policy", Tone::PLAIN, [pool.policy_in_words.clone()].into_iter().chain(unread));
        screen.field("Settings", Tone::PLAIN, pool.settings.iter().filter(|_| with_settings).map(ToString::to_string));
        screen.field("Steps", Tone::PLAIN, pool.steps.iter().zip(1..).map(|(step, n)| format!("{n}. {step}")));
        let unchecked = preview.workloads_unchecked.iter().map(|why| format!("Not checked. {why}"));
        screen.field("Pods", Tone::WARNING, unchecked);
        screen.show("");
    }
    let queue_length = preview.pool.as_ref().map_or(0, |pool| pool.queue_length);
    preview.machines.iter().for_each(|machine| show_machine(screen, machine, queue_length));
}

fn show_machine(screen: &Screen, machine: &MachinePreview, length: usize) {
    let node = node_suffix(machine.node.as_deref());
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
    let by_owner = machine.handed_back.then_some("Its owner's remediation, which deletes it before it makes another.");
    screen.field("By", Tone::WARNING, by_owner);
    screen.field("Options", Tone::PLAIN, &machine.options);
    screen.field("Room", Tone::WARNING, &machine.advice);
    let gates = machine.gates.iter().filter(|_| machine.outlook != Outlook::UnderWay);
    let objections: Vec<_> = gates.clone().flat_map(|it| it.objections.iter().map(|note| (it.gate, note))).collect();
    let passed = gates.filter(|it| it.objections.is_empty()).count();
    let explained =
        |(gate, note): &(&str, &Note)| match note.message == machine.message && machine.outlook == Outlook::Waits {
            true => format!("{gate}: as above."),
            false => format!("{gate}: {}", note.message),
        };
    screen.field("Checks", Tone::WARNING, objections.iter().map(explained));
    screen.field("Checks", Tone::GOOD, (objections.is_empty() && passed > 0).then(|| format!("All {passed} pass.")));

    let is_clear = machine.findings.as_ref().is_some_and(Vec::is_empty);
    screen.field(
        "Pods",
        Tone::GOOD,
        is_clear.then_some("No budget, sole replica or volume is in the way, and no pod is protected."),
    );
    let warnings = machine.findings.iter().flatten().filter(|note| objections.iter().all(|(_, shown)| shown != note));
    screen.field("Pods", Tone::WARNING, warnings.map(|note| &note.message));
    screen.show("");
}
