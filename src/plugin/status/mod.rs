//! `status`: the fleet as a table, or a refresh as a timeline.

mod until_ended;
mod without_record;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::args::{Format, Selection, StatusOptions};
use super::names::Refreshes;
use super::screen::{Tone, node_suffix, print_notice, short_duration};
use super::session::{Key, Session};
use super::table::{self, Column};
use super::{Exit, kept, timeline};
use crate::api::reason::Reason;
use crate::api::refresh::Phase;
use crate::plan::Subject;
use crate::text::listed;
use crate::view::{Kind, MachineRefresh};

/// How many succeeded or cancelled refreshes a terminal shows without `--all`.
const LATEST_ENDED: usize = 10;
const MAX_WARNINGS: usize = 5;

/// Each waiting Machine's place in its pool's queue.
type Places = BTreeMap<Key, usize>;

pub async fn run(mut session: Session, options: &StatusOptions) -> Result<Exit> {
    let selection = Selection { names: options.names.clone(), selector: None };
    // Without the Machines, a failure or a repair that is stuck would pass for none.
    session
        .load(&[selection.required_kinds(), Vec::from_iter(options.stuck.then_some(Kind::Machine))].concat())
        .await?;
    let Refreshes { records: mut named, pools } = selection.refreshes(&session, "status").await?;
    let mut listed: Vec<Arc<MachineRefresh>> = match &options.selector {
        Some(selector) => match session.list(Kind::MachineRefresh, Some(selector)).await {
            Ok(records) => records,
            Err(error) => return Err(session.explain_failed_list(Kind::MachineRefresh, &error).await),
        },
        None if options.names.is_empty() => session.fleet.store.records.all().cloned().collect(),
        None => pools.iter().flat_map(|pool| session.records_in(*pool)).cloned().collect(),
    };

    let (mut exit, names_a_pool) = (Exit::Done, !pools.is_empty());
    let is_whole_scope = options.names.is_empty() && options.selector.is_none();
    if options.stuck {
        listed.append(&mut named);
        listed.retain(|record| session.is_stuck(record));
        let others = if is_whole_scope { without_record::stuck(&session).await? } else { Vec::new() };
        others.iter().for_each(|sentence| print_notice("warning", sentence));
        exit = if listed.is_empty() && others.is_empty() { Exit::Done } else { Exit::BadNews };
    }
    if options.waiting.wait {
        exit = until_ended::run(&session, options, &named, &listed, &pools).await?;
    } else if !session.screen.is_machine_readable() {
        let places = places(&mut session, listed.iter().chain(&named));
        named.iter().enumerate().for_each(|(index, record)| show_one(&session, record, &places, index));
        if named.is_empty() || names_a_pool {
            show_table(&session, &mut listed, &places, options);
        }
        if is_whole_scope && !options.stuck {
            kept::all(&session).for_each(|machine| print_notice("note", &kept::describe(&session, machine)));
        }
    }
    if session.screen.is_machine_readable() {
        // The cache has only some fields of each. One list gets the whole objects, however many they are.
        let wanted: BTreeSet<&str> = listed.iter().chain(&named).map(|record| &*record.meta.uid).collect();
        let mut objects: Vec<Value> =
            if wanted.is_empty() { Vec::new() } else { session.list(Kind::MachineRefresh, None).await? };
        objects.retain(|object| object["metadata"]["uid"].as_str().is_some_and(|uid| wanted.contains(uid)));
        session.screen.emit_objects(objects, selection.is_list() || names_a_pool || options.stuck)?;
    }
    Ok(exit)
}

fn places<'a>(session: &mut Session, records: impl Iterator<Item = &'a Arc<MachineRefresh>>) -> Places {
    let (now, mut places) = (session.now(), Places::new());
    let waiting: Vec<_> = records.filter(|record| record.phase() == Phase::Pending).collect();
    if let Some(missing) = session.missing_rights().filter(|_| !session.has_whole_pools() && !waiting.is_empty()) {
        print_notice("note", &format!("The order of the queue is not shown: {missing}."));
        return places;
    }
    let pools = waiting.iter().filter_map(|r| Some(Subject::pool(&r.meta.namespace, session.machine_of(r)?.pool()?)));
    for pool in pools.collect::<BTreeSet<_>>() {
        let queue = session.fleet.dry_run(&pool, now).queue;
        places.extend(queue.into_iter().map(|machine| (pool.namespace.clone(), machine)).zip(1..));
    }
    places
}

fn place(places: &Places, record: &MachineRefresh) -> Option<usize> {
    let found = places.get(&(record.meta.namespace.clone(), record.machine().to_owned()));
    found.copied().filter(|_| record.phase() == Phase::Pending)
}

fn show_one(session: &Session, record: &MachineRefresh, places: &Places, index: usize) {
    let (screen, status, phase) = (&session.screen, &record.status, record.phase());
    let title = screen.paint(Tone::STRONG, &format!("MachineRefresh {}", record.meta.name));
    let gap = if index == 0 { "" } else { "\n" };
    screen.show(&format!("{gap}{title}: {}", screen.paint(record.tone(), &phase.to_string())));

    let node = node_suffix(status.node_name.as_deref());
    screen.field("Machine", Tone::FAINT, [format!("{}{node}", record.machine())]);
    let pool = record.shown_pool().zip(status.cluster_name.as_ref());
    screen.field("Pool", Tone::FAINT, pool.map(|(pool, cluster)| format!("{pool} of Cluster {cluster}")));
    let asked = status.request_time.filter(|_| record.has_current_status()).unwrap_or(record.meta.created);
    let trigger = status.trigger.map_or(String::new(), |trigger| format!(" ({trigger})"));
    let ago = short_duration(session.now().duration_since(asked));
    screen.field("Asked", Tone::FAINT, [format!("{} UTC, {ago} ago{trigger}", asked.strftime("%F %T"))]);
    screen.field("By", Tone::FAINT, &record.spec.requested_by);
    screen.field("Reason", Tone::FAINT, &record.spec.reason);
    screen.field("Options", Tone::FAINT, record.options_in_words().into_iter().filter(|_| phase != Phase::Succeeded));
    let new_node = node_suffix(status.replacement_node_name.as_deref());
    screen.field("New", Tone::FAINT, status.replacement.as_ref().map(|new| format!("{new}{new_node}")));
    screen.field("VM", Tone::WARNING, fate_of_vm(session, record));
    screen.field("Queue", Tone::FAINT, place(places, record).map(|place| format!("Number {place} in its pool")));
    let failure = record.ledger.as_ref().and_then(|ledger| ledger.last_failure.as_ref());
    let failure = failure.map(|note| screen.hints.within(&note.message, Some(&record.meta.namespace)));
    screen.field("Earlier", Tone::WARNING, failure.filter(|_| phase != Phase::Failed));

    screen.show(&format!("\n{}", timeline::render(screen, record, session.now(), "▸")));
    if phase.has_ended() {
        screen.show(&timeline::ending(screen, record));
    }
}

/// The record's message is as old as its end, and does not follow a discard.
fn fate_of_vm(session: &Session, record: &MachineRefresh) -> Option<&'static str> {
    let is_kept = session.machine_of(record).is_some_and(|machine| machine.is_kept());
    let was_kept = record.reason() == Reason::Kept.as_str() && session.may_list(&[Kind::Machine]);
    was_kept.then_some(if is_kept { "Kept." } else { "Discarded since." })
}

fn show_table(session: &Session, records: &mut Vec<Arc<MachineRefresh>>, places: &Places, options: &StatusOptions) {
    let screen = &session.screen;
    if records.is_empty() {
        return eprintln!("No {}refreshes found in {}.", if options.stuck { "stuck " } else { "" }, session.scope());
    }
    // In flight, then each pool's queue, then the failures, then the latest endings.
    records.sort_by_cached_key(|record| {
        let phase = record.phase();
        let pool = (!phase.has_ended()).then(|| (record.meta.namespace.clone(), record.pool().map(str::to_owned)));
        let rank = (phase.has_ended(), phase == Phase::Pending, phase != Phase::Failed);
        (rank, pool, place(places, record), Reverse(record.status.end_time))
    });
    let settled = records.iter().filter(|record| matches!(record.phase(), Phase::Succeeded | Phase::Cancelled)).count();
    let hidden = if options.all || screen.width().is_none() { 0 } else { settled.saturating_sub(LATEST_ENDED) };
    records.truncate(records.len() - hidden);
    screen.show(&table::render(screen, columns(session, records, places)));
    warn_about_pods(records);
    if screen.width().is_none() {
        return;
    }

    if hidden > 0 {
        screen.show(&screen.paint(Tone::FAINT, &format!("{hidden} more have ended. To list them, add --all.")));
    }
    // Each message is shown once: under a brake, every refresh of a pool has the same.
    let mut shown = BTreeSet::new();
    let warnings = records.iter().filter(|record| record.needs_attention() && shown.insert(record.message()));
    for record in warnings.take(MAX_WARNINGS) {
        screen.show(&format!("\n{}", screen.paint(record.tone(), &record.meta.name)));
        screen.show(&screen.paragraph("  ", &screen.hints.message_of(record)));
    }
}

/// On standard error, so that a pipe gets only rows.
fn warn_about_pods(records: &[Arc<MachineRefresh>]) {
    let mut shown = BTreeSet::new();
    let all = records.iter().filter_map(|record| Some((&record.meta.name, record.pod_warning()?)));
    let mut warnings = all.filter(|(_, it)| shown.insert(&it.message));
    for (name, it) in warnings.by_ref().take(MAX_WARNINGS) {
        print_notice("warning", &format!("{name}: {}: {}", it.reason, it.message));
    }
    let others = listed(warnings.map(|(name, _)| name));
    if !others.is_empty() {
        print_notice("warning", &format!("These warn about their pods too, as `status NAME` shows: {others}."));
    }
}

fn columns(session: &Session, records: &[Arc<MachineRefresh>], places: &Places) -> Vec<Column> {
    let is_wide = session.screen.format == Some(Format::Wide);
    let column = |title, is_optional: bool, cell: &dyn Fn(&MachineRefresh) -> Option<String>| {
        let tone = |record: &MachineRefresh| if title == "PHASE" { record.tone() } else { Tone::PLAIN };
        let cells = records.iter().map(|record| (tone(record), cell(record).unwrap_or_default())).collect();
        Column { title, cells, is_optional: is_optional && !is_wide }
    };
    let age = |r: &MachineRefresh| session.now().duration_since(r.status.request_time.unwrap_or(r.meta.created));
    let namespace = column("NAMESPACE", false, &|record| Some(record.meta.namespace.clone()));
    let usual = [
        column("NAME", false, &|record| Some(record.meta.name.clone())),
        column("PHASE", false, &|record| Some(record.phase().to_string())),
        column("REASON", true, &|record| Some(record.reason().to_owned())),
        column("QUEUE", true, &|record| place(places, record).map(|place| place.to_string())),
        column("AGE", true, &|record| Some(short_duration(age(record)))),
        column("NODE", true, &|record| record.status.node_name.clone()),
        column("CLUSTER", true, &|record| record.status.cluster_name.clone()),
    ];
    let wide = [
        column("POOL", true, &|record| record.shown_pool().map(str::to_owned)),
        column("REPLACEMENT", true, &|record| record.status.replacement.clone()),
        column("TRIGGER", true, &|record| record.status.trigger.map(|trigger| trigger.to_string())),
        column("NEW-NODE", true, &|record| record.status.replacement_node_name.clone()),
        column("REQUESTED-BY", true, &|record| record.spec.requested_by.clone()),
        column("MESSAGE", true, &|record| Some(session.screen.hints.message_of(record))),
    ];
    let wide = wide.into_iter().filter(|_| is_wide);
    session.namespace.is_none().then_some(namespace).into_iter().chain(usual).chain(wide).collect()
}
