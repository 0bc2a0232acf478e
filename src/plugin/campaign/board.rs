//! A campaign at a glance: its counts, what it waits for, and the refreshes that are open or have failed.

use kube::api::ListParams;

use crate::api::campaign::RefreshCampaignStatus;
use crate::api::keys;
use crate::api::reason::Severity;
use crate::api::refresh::Phase;
use crate::plugin::screen::{Tone, short_duration};
use crate::plugin::session::{Session, collection, list_pages};
use crate::plugin::table::{self, Column};
use crate::view::{Campaign, Kind, MachineRefresh};

pub const NO_CONTROLLER: &str = "No controller has taken this up yet. One with --namespace or --watch-filter takes only \
                                 the campaigns of its own part, and each needs this release's RBAC, or says so in its log.";
const BAR_WIDTH: usize = 30;
/// The lines that the board needs beside its table.
const OTHER_LINES: usize = 18;

/// Where its MachineRefreshes are, and their label.
pub fn source(campaign: &Campaign) -> (String, String) {
    let namespace = if let [only] = &campaign.spec.targets.namespaces[..] { Some(only.as_str()) } else { None };
    let kind = Kind::MachineRefresh;
    (collection(&kind.api_version(), namespace, kind.plural()), format!("{}={}", keys::CAMPAIGN, campaign.meta.name))
}

pub fn is_shown(record: &MachineRefresh, campaign: &Campaign) -> bool {
    record.made_by.as_ref().is_some_and(|maker| maker.campaign_uid == campaign.meta.uid)
        && !matches!(record.phase(), Phase::Succeeded | Phase::Cancelled)
}

/// The counts are of use without them, so a user who may not list them gets none.
pub async fn records(session: &Session, campaign: &Campaign) -> Vec<MachineRefresh> {
    let (path, label) = source(campaign);
    // A large campaign has thousands that have succeeded.
    let params = ListParams::default().labels(&label).fields("status.phase!=Succeeded");
    let all: Vec<MachineRefresh> = list_pages(&session.api, &path, params).await.unwrap_or_default();
    all.into_iter().filter(|record| is_shown(record, campaign)).collect()
}

/// "3 replaced, 2 active, 2 pending, of 7". `None` until the targets are chosen.
pub fn counts(status: &RefreshCampaignStatus) -> Option<String> {
    let others = [
        ("gone", status.gone),
        ("failed", status.failed),
        ("skipped", status.skipped),
        ("active", status.active),
        ("pending", status.pending),
    ];
    let others =
        others.into_iter().filter_map(|(word, count)| Some(format!(", {} {word}", count.filter(|it| *it > 0)?)));
    Some(format!("{} of {} replaced{}", status.replaced?, status.targets?, String::from_iter(others)))
}

pub fn render<'a>(
    session: &Session,
    campaign: &Campaign,
    records: impl IntoIterator<Item = &'a MachineRefresh>,
) -> String {
    let (screen, Campaign { meta, spec, status, .. }) = (&session.screen, campaign);
    let mut lines = vec![screen.paint(Tone::STRONG, &format!("campaign/{}", meta.name))];
    let mut field = |label: &str, tone, text: Option<String>| {
        let lead = format!("  {} ", screen.paint(tone, &format!("{label:10}")));
        lines.extend(text.map(|text| screen.paragraph(&lead, &text)));
    };
    field("Reason", Tone::FAINT, spec.reason.clone());
    field("Asked by", Tone::FAINT, spec.template.as_ref().and_then(|template| template.requested_by.clone()));
    field("Progress", Tone::FAINT, screen.width().and(bar(status)));
    field("Machines", Tone::FAINT, counts(status));
    field("Warning", Tone::WARNING, status.left_out_message.clone());
    field("Stage", Tone::FAINT, status.stage.filter(|stage| *stage > 0).map(|stage| stage.to_string()));
    let estimate = status.estimated_end_time.map(|end| match end.duration_since(session.now()) {
        left if left.is_positive() => format!("in about {}, at {end}", short_duration(left)),
        _ => format!("later than the estimate, which was {end}"),
    });
    field("Ends", Tone::FAINT, estimate);
    let (label, tone) = match status.reason() {
        _ if status.succeeded().is_some_and(|it| it.is_true()) => ("Succeeded", Tone::GOOD),
        _ if status.has_ended() => ("Ended", Tone::BAD),
        Some(reason) if reason.severity() == Severity::Warning => ("Waits on", Tone::WARNING),
        _ => ("Waits on", Tone::BUSY),
    };
    let outcome =
        status.succeeded().map(|it| format!("{}: {}", it.reason, session.screen.hints.within(&it.message, None)));
    field(label, tone, Some(outcome.unwrap_or(NO_CONTROLLER.to_owned())));

    // The report has the rest. The watch of the MachineRefreshes may be behind that of the campaign.
    let mut records = Vec::from_iter(records.into_iter().filter(|_| !status.has_ended()));
    records.sort_by_key(|it| (it.phase() != Phase::Failed, it.phase() == Phase::Pending, it.reason() == "Queued"));
    let room =
        screen.width().map_or(usize::MAX, |_| usize::from(screen.term().size().0).saturating_sub(OTHER_LINES).max(3));
    let more = records.split_off(room.min(records.len())).len();
    let column = |title, cell: fn(&MachineRefresh) -> String| {
        let tone = |record: &MachineRefresh| if title == "PHASE" { record.tone() } else { Tone::PLAIN };
        let cells = records.iter().map(|record| (tone(record), cell(record))).collect();
        Column { title, cells, is_optional: matches!(title, "NAMESPACE" | "REPLACEMENT") }
    };
    if !records.is_empty() {
        let columns = vec![
            column("NAMESPACE", |it| it.meta.namespace.clone()),
            column("MACHINE", |it| it.machine().to_owned()),
            column("PHASE", |it| it.phase().to_string()),
            column("REASON", |it| it.reason().to_owned()),
            column("REPLACEMENT", |it| it.status.replacement.clone().unwrap_or_default()),
        ];
        lines.push(format!("\n{}", table::render(screen, columns)));
    }
    lines.extend((more > 0).then(|| screen.paint(Tone::FAINT, &format!("And {more} more."))));
    lines.join("\n")
}

fn bar(status: &RefreshCampaignStatus) -> Option<String> {
    let total = usize::try_from(status.targets?).ok().filter(|total| *total > 0)?;
    let width = |count: Option<i32>| usize::try_from(count.unwrap_or(0)).unwrap_or(0).min(total) * BAR_WIDTH / total;
    let (active, pending) = (width(status.active), width(status.pending));
    Some(["█".repeat(BAR_WIDTH.saturating_sub(active + pending)), "▒".repeat(active), "░".repeat(pending)].concat())
}
