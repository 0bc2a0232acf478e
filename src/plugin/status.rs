//! `status`: the fleet as a table, or a refresh as a timeline.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::args::{Format, StatusOptions, Which};
use super::screen::{Tone, brief, complain};
use super::session::Session;
use super::survey::{Survey, diagnose};
use super::table::{self, Column};
use super::wait::{self, Followed, Hope, Target};
use super::{Exit, names, standing, timeline};
use crate::api::refresh::Phase;
use crate::plan::Subject;
use crate::view::{Kind, MachineRefresh};

/// How many refreshes that need nothing more a terminal shows without `--all`.
const LATEST_ENDED: usize = 10;
const MAX_TROUBLES: usize = 5;

/// Each waiting Machine's place in its pool's queue, by namespace and name.
type Places = BTreeMap<(String, String), usize>;

pub async fn run(session: &Session, options: &StatusOptions) -> Result<Exit> {
    let needed = if names::has_pool(&options.names) {
        &[Kind::MachineRefresh, Kind::MachineDeployment][..]
    } else {
        &[Kind::MachineRefresh]
    };
    let mut survey = Survey::take(session, needed).await?;
    let which = Which::from(options.names.clone());
    let named = names::refreshes(session, &survey, "status", &which).await?;
    let mut listed: Vec<Arc<MachineRefresh>> = match &options.selector {
        Some(selector) => match session.list(Kind::MachineRefresh, Some(selector)).await {
            Ok(records) => records,
            Err(error) => return Err(diagnose(session, Kind::MachineRefresh, &error).await),
        },
        None if options.names.is_empty() => survey.store().records.all().cloned().collect(),
        None => named.pools.iter().flat_map(|pool| survey.records_in(pool)).cloned().collect(),
    };

    let mut exit = Exit::Done;
    if options.waiting.wait {
        let open = listed.iter().filter(|record| !standing::phase(record).has_ended());
        let mut targets: Vec<_> = open.chain(&named.records).map(|r| Target::Refresh(Followed::as_it_is(r))).collect();
        targets.extend(named.pools.iter().filter_map(|pool| {
            Some(Target::Pool { pool: pool.clone(), value: pool.request.clone()?, survey: &survey })
        }));
        exit = wait::follow(session, &options.waiting, targets, Hope::Replaced).await?;
    } else if !session.screen.is_for_a_program() {
        let places = places(session, &mut survey, listed.iter().chain(&named.records));
        named.records.iter().enumerate().for_each(|(index, record)| show_one(session, record, &places, index));
        if named.records.is_empty() || !named.pools.is_empty() {
            show_table(session, &mut listed, &places, options.all);
        }
    }
    if session.screen.is_for_a_program() {
        let is_list = names::is_list(&which) || !named.pools.is_empty();
        session.emit_objects(
            Kind::MachineRefresh,
            whole(session, listed.iter().chain(&named.records)).await?,
            is_list,
        )?;
    }
    Ok(exit)
}

/// The objects behind these views, from one list however many they are.
async fn whole(session: &Session, records: impl Iterator<Item = &Arc<MachineRefresh>>) -> Result<Vec<Value>> {
    let wanted: BTreeSet<&str> = records.map(|record| record.meta.uid.as_str()).collect();
    let mut objects: Vec<Value> = session.list(Kind::MachineRefresh, None).await?;
    objects.retain(|object| object["metadata"]["uid"].as_str().is_some_and(|uid| wanted.contains(uid)));
    Ok(objects)
}

fn places<'a>(
    session: &Session,
    survey: &mut Survey,
    records: impl Iterator<Item = &'a Arc<MachineRefresh>>,
) -> Places {
    let waiting = records.filter(|record| standing::phase(record) == Phase::Pending);
    let pool_of =
        |record: &MachineRefresh| Some(Subject::pool(&record.meta.namespace, survey.machine_of(record)?.pool()?));
    let waiting: Vec<Option<Subject>> = waiting.map(|record| pool_of(record)).collect();
    if let Some(gap) = survey.gap().filter(|_| !survey.can_rehearse() && !waiting.is_empty()) {
        complain("note", &format!("The order of the queue is not shown: {gap}."));
        return Places::new();
    }
    let mut places = Places::new();
    for pool in waiting.into_iter().flatten().collect::<BTreeSet<_>>() {
        let queue = survey.fleet.dry_run(&pool, session.now()).queue;
        places.extend(queue.into_iter().map(|machine| (pool.namespace.clone(), machine)).zip(1..));
    }
    places
}

fn place(places: &Places, record: &MachineRefresh) -> Option<usize> {
    let found = places.get(&(record.meta.namespace.clone(), record.machine().to_owned()));
    found.copied().filter(|_| standing::phase(record) == Phase::Pending)
}

fn show_one(session: &Session, record: &MachineRefresh, places: &Places, index: usize) {
    let (screen, status, phase) = (&session.screen, &record.status, standing::phase(record));
    let title = screen.paint(Tone::Strong, &format!("MachineRefresh {}", record.meta.name));
    let gap = if index == 0 { "" } else { "\n" };
    screen.show(&format!("{gap}{title}: {}", screen.paint(standing::tone(record), &phase.to_string())));

    let node = status.node_name.as_ref().map_or(String::new(), |node| format!(" (Node {node})"));
    screen.field("Machine", Tone::Faint, [format!("{}{node}", record.machine())]);
    let pool = status.machine_deployment.as_ref().zip(status.cluster_name.as_ref());
    screen.field("Pool", Tone::Faint, pool.map(|(pool, cluster)| format!("{pool} of Cluster {cluster}")));
    let asked = status.request_time.filter(|_| standing::is_current(record)).unwrap_or(record.meta.created);
    let trigger = status.trigger.map_or(String::new(), |trigger| format!(" ({trigger})"));
    let ago = brief(session.now().duration_since(asked));
    screen.field("Asked", Tone::Faint, [format!("{} UTC, {ago} ago{trigger}", asked.strftime("%F %T"))]);
    screen.field("Reason", Tone::Faint, &record.spec.reason);
    screen.field("Queue", Tone::Faint, place(places, record).map(|place| format!("Number {place} in its pool")));
    let failure = record.ledger.as_ref().and_then(|ledger| ledger.last_failure.as_ref());
    screen.field("Earlier", Tone::Warning, failure.filter(|_| phase != Phase::Failed).map(|note| &note.message));

    screen.show(&format!("\n{}", timeline::render(screen, record, session.now(), "▸")));
    if phase.has_ended() {
        screen.show(&timeline::ending(screen, record));
    }
}

fn show_table(session: &Session, records: &mut Vec<Arc<MachineRefresh>>, places: &Places, shows_all: bool) {
    let screen = &session.screen;
    if records.is_empty() {
        return eprintln!("No refreshes found in {}.", session.scope());
    }
    // In flight, then each pool's queue, then the failures, then the latest endings.
    records.sort_by_cached_key(|record| {
        let phase = standing::phase(record);
        let pool = (!phase.has_ended()).then(|| (record.meta.namespace.clone(), record.pool().map(str::to_owned)));
        let rank = (phase.has_ended(), phase == Phase::Pending, phase != Phase::Failed);
        (rank, pool, place(places, record), Reverse(record.status.end_time))
    });
    let is_settled =
        |record: &Arc<MachineRefresh>| matches!(standing::phase(record), Phase::Succeeded | Phase::Cancelled);
    let settled = records.iter().filter(|record| is_settled(record)).count();
    let hidden = if shows_all || screen.width().is_none() { 0 } else { settled.saturating_sub(LATEST_ENDED) };
    records.truncate(records.len() - hidden);
    screen.show(&table::render(screen, columns(session, records, places)));
    if screen.width().is_none() {
        return;
    }

    if hidden > 0 {
        screen.show(&screen.paint(Tone::Faint, &format!("{hidden} more have ended. To list them, add --all.")));
    }
    // A brake gives a whole pool the same message.
    let mut told = BTreeSet::new();
    let troubled =
        records.iter().filter(|record| standing::is_troubled(record) && told.insert(standing::message(record)));
    for record in troubled.take(MAX_TROUBLES) {
        screen.show(&format!("\n{}", screen.paint(standing::tone(record), &record.meta.name)));
        screen.show(&screen.paragraph("  ", standing::message(record)));
    }
}

fn columns(session: &Session, records: &[Arc<MachineRefresh>], places: &Places) -> Vec<Column> {
    let is_wide = session.screen.format == Some(Format::Wide);
    let column = |title, is_optional: bool, cell: &dyn Fn(&MachineRefresh) -> Option<String>| {
        let tone = |record| if title == "PHASE" { standing::tone(record) } else { Tone::Plain };
        let cells = records.iter().map(|record| (tone(record), cell(record).unwrap_or_default())).collect();
        Column { title, cells, is_optional: is_optional && !is_wide }
    };
    let age = |record: &MachineRefresh| {
        session.now().duration_since(record.status.request_time.unwrap_or(record.meta.created))
    };
    let mut columns = Vec::new();
    if session.namespace.is_none() {
        columns.push(column("NAMESPACE", false, &|record| Some(record.meta.namespace.clone())));
    }
    columns.extend([
        column("NAME", false, &|record| Some(record.meta.name.clone())),
        column("PHASE", false, &|record| Some(standing::phase(record).to_string())),
        column("REASON", true, &|record| Some(standing::reason(record).to_owned())),
        column("QUEUE", true, &|record| place(places, record).map(|place| place.to_string())),
        column("AGE", true, &|record| Some(brief(age(record)))),
        column("NODE", true, &|record| record.status.node_name.clone()),
        column("CLUSTER", true, &|record| record.status.cluster_name.clone()),
    ]);
    if is_wide {
        columns.extend([
            column("POOL", true, &|record| record.status.machine_deployment.clone()),
            column("REPLACEMENT", true, &|record| record.status.replacement.clone()),
            column("TRIGGER", true, &|record| record.status.trigger.map(|trigger| trigger.to_string())),
            column("MESSAGE", true, &|record| Some(standing::message(record).to_owned())),
        ]);
    }
    columns
}
