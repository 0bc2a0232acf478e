//! A campaign's report: a line for each target, from the campaign's status, its CampaignTargets and its CampaignReports.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::api::campaign_report::{self, CampaignReport, Entry, Summary};
use crate::api::campaign_targets::{self, CampaignTargets, Target};
use crate::api::keys;
use crate::campaign::names::unique_name;
use crate::campaign::progress::{State, decode};
use crate::error::Error;
use crate::plugin::args::Format;
use crate::plugin::screen::{Screen, Tone, short_duration};
use crate::plugin::session::Session;
use crate::plugin::table::{self, Column};
use crate::view::Campaign;

/// How many lines a terminal shows without `--all`.
const SHOWN: usize = 20;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    namespace: String,
    machine: String,
    state: State,
    stage: Option<u32>,
    approved_by: Option<String>,
    #[serde(flatten)]
    refresh: Summary,
}

pub async fn read(session: &Session, campaign: &Campaign) -> Result<Vec<Line>, Error> {
    if campaign.status.progress.is_none() {
        return Ok(Vec::new());
    }
    let (name, label) = (unique_name(campaign), format!("{}={}", keys::CAMPAIGN, campaign.meta.name));
    let path = format!("{}/{name}", campaign_targets::PATH);
    let (targets, pages) = tokio::try_join!(
        session.read::<CampaignTargets>(&path),
        session.list_at::<CampaignReport>(campaign_report::PATH, Some(&label))
    )?;
    // An earlier campaign of this name may have left its pages.
    let ours = pages.into_iter().filter(|page| page.metadata.name.as_ref().is_some_and(|it| it.starts_with(&name)));
    Ok(lines(campaign, targets.spec.machines, ours.flat_map(|page| page.spec.targets).collect()))
}

/// Only the status says how far a target has come. An entry can be ahead of it, or be that of an earlier try.
fn lines(Campaign { status, .. }: &Campaign, targets: Vec<Target>, mut entries: BTreeMap<usize, Entry>) -> Vec<Line> {
    let states = status.progress.as_ref().and_then(|text| decode(text, targets.len())).unwrap_or_default();
    let line = |(place, (target, state)): (usize, (Target, State))| {
        let Entry { stage, refresh } = entries.remove(&place).filter(|_| state != State::Pending).unwrap_or_default();
        Line {
            namespace: target.namespace,
            machine: target.name,
            state,
            stage: stage.as_ref().map(|stage| stage.number),
            approved_by: stage.and_then(|stage| stage.approved_by),
            refresh: refresh.filter(|_| state.has_ended()).unwrap_or_default(),
        }
    };
    let mut lines = Vec::from_iter(targets.into_iter().zip(states).enumerate().map(line));
    for sick in status.replacements.iter().filter(|it| it.unhealthy) {
        let warning = format!("ReplacementUnhealthy: Machine {} is unhealthy, or was when it went.", sick.name);
        lines.get_mut(sick.target as usize).into_iter().for_each(|line| line.refresh.warnings.push(warning.clone()));
    }
    lines
}

/// The targets that have ended. `None` if none has. A terminal gets the latest, and before those any that went wrong.
pub fn render(screen: &Screen, lines: &[Line], shows_all: bool) -> Option<String> {
    let mut lines = Vec::from_iter(lines.iter().filter(|line| line.state.has_ended()));
    let hidden = if shows_all || screen.width().is_none() { 0 } else { lines.len().saturating_sub(SHOWN) };
    if hidden > 0 {
        lines.sort_by_key(|line| (tone(line).is_some(), line.refresh.end_time));
        lines.drain(..hidden);
    }
    let is_wide = screen.format == Some(Format::Wide);
    let column = |title, is_optional: bool, cell: &dyn Fn(&Line) -> Option<String>| {
        let tone = |line| tone(line).filter(|_| matches!(title, "STATE" | "WARNINGS")).unwrap_or(Tone::PLAIN);
        let cells = lines.iter().map(|line| (tone(line), cell(line).unwrap_or_default())).collect();
        Column { title, cells, is_optional: is_optional && !is_wide }
    };
    let took = |it: &Summary| Some(short_duration(it.end_time?.duration_since(it.start_time?)));
    let warnings = |it: &Summary| match is_wide {
        true => it.warnings.join(" "),
        false => Vec::from_iter(it.warnings.iter().filter_map(|warning| warning.split(':').next())).join(","),
    };
    let mut columns = vec![
        column("STAGE", false, &|line| line.stage.map(|stage| stage.to_string())),
        column("NAMESPACE", true, &|line| Some(line.namespace.clone())),
        column("MACHINE", false, &|line| Some(line.machine.clone())),
        column("STATE", false, &|line| Some(line.state.to_string())),
        column("REPLACEMENT", true, &|line| line.refresh.replacement.clone()),
        column("APPROVED-BY", true, &|line| line.approved_by.clone()),
        column("TOOK", true, &|line| took(&line.refresh)),
        column("ENDED", true, &|line| line.refresh.end_time.map(|time| time.to_string())),
    ];
    if is_wide {
        columns.push(column("NODE", true, &|line| line.refresh.node.clone()));
        columns.push(column("NEW-NODE", true, &|line| line.refresh.replacement_node.clone()));
    }
    columns.push(column("WARNINGS", false, &|line| Some(warnings(&line.refresh))));
    let more = format!("{hidden} more have ended. To list them: campaign status --all");
    let more = if hidden > 0 { format!("\n{}", screen.paint(Tone::FAINT, &more)) } else { String::new() };
    (!lines.is_empty()).then(|| format!("\n{}{more}", table::render(screen, columns)))
}

/// `None` if all went well.
fn tone(line: &Line) -> Option<Tone> {
    match line.state {
        State::Failed => Some(Tone::BAD),
        _ => (line.state == State::Skipped || !line.refresh.warnings.is_empty()).then_some(Tone::WARNING),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_status_says_how_far_each_target_has_come_and_a_tenants_text_stays_text() {
        let status = json!({"progress": "1R1O1P", "replacements": [{"target": 0, "name": "new", "unhealthy": true}]});
        let campaign: Campaign = serde_json::from_value(json!({"status": status})).unwrap();
        let refresh = json!({
            "replacement": "new\u{1b}[2J", "startTime": "2027-01-01T00:00:00Z", "endTime": "2027-01-01T00:01:30Z",
            "warnings": ["SoleReplica: a, b"],
        });
        let entry = json!({"stage": {"number": 2, "approvedBy": "on-call"}, "refresh": refresh});
        let entries = serde_json::from_value(json!({"0": entry, "1": entry, "2": entry})).unwrap();
        let lines = lines(&campaign, ["a", "b", "c"].map(|name| Target::new("ns", name, "u")).into(), entries);

        let shown = |field: &str| Value::from_iter(lines.iter().map(|line| json!(line)[field].clone()));
        assert_eq!(shown("state"), json!(["Replaced", "Open", "Pending"]));
        assert_eq!(shown("approvedBy"), json!(["on-call", "on-call", null]));
        assert_eq!(shown("endTime"), json!(["2027-01-01T00:01:30Z", null, null]));
        let table = console::strip_ansi_codes(&render(&Screen::default(), &lines, true).unwrap()).into_owned();
        let row = Vec::from_iter(table.lines().last().unwrap().split_whitespace()).join(" ");
        assert!(row.starts_with("2 ") && row.ends_with(" SoleReplica,ReplacementUnhealthy"), "{table}");
        assert!(row.contains(r"a Replaced new\u{1b}[2J on-call 1m30s"), "{table}");
    }
}
