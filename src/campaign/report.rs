//! What a decision adds to the campaign's report.
//!
//! A target's entry is written when its state changes, so a tenant that edits its MachineRefresh later causes no write
//! and changes no history. No decision reads the report.

use std::collections::BTreeMap;

use super::row::{Row, State, decode};
use crate::api::campaign::MAX_MACHINE_NAME_CHARS;
use crate::api::campaign_report::{
    CampaignReportSpec, Entry, MAX_WARNING_CHARS, StageStart, Summary, TARGETS_PER_PAGE,
};
use crate::api::condition::{self, whole_seconds};
use crate::api::reason::{Reason, Severity};
use crate::api::refresh::WORKLOADS_SAFE;
use crate::fleet::Store;
use crate::text::clipped;
use crate::view::{Campaign, MachineRefresh};

/// The entries to merge into each page, by its number.
pub type Pages = BTreeMap<usize, CampaignReportSpec>;

/// `started` is the stage that this decision starts. Its targets are those that are due.
pub fn news(campaign: &Campaign, rows: &[Row], started: Option<&StageStart>, store: &Store) -> Pages {
    let reported = campaign.status.reported.as_ref().and_then(|text| decode(text, rows.len())).unwrap_or_default();
    let mut pages = Pages::new();
    for (place, row) in rows.iter().enumerate() {
        let is_new_end = row.state.has_ended() && reported.get(place) != Some(&row.state);
        let entry = Entry {
            stage: started.filter(|_| row.state == State::Due).cloned(),
            refresh: is_new_end.then(|| summary(record_of(row, store)?, store)).flatten(),
        };
        if entry != Entry::default() {
            pages.entry(place / TARGETS_PER_PAGE).or_default().targets.insert(place, entry);
        }
    }
    pages
}

/// The campaign's own, unless another has replaced the target. A repair's or a person's has the Machine's name.
fn record_of<'a>(Row { target, own, .. }: &Row<'a>, store: &'a Store) -> Option<&'a MachineRefresh> {
    let has_replaced_it = |record: &&MachineRefresh| {
        let ledger = record.ledger.as_ref().filter(|ledger| ledger.has_deleted());
        ledger.and_then(|ledger| ledger.binding.as_ref()).is_some_and(|it| target.has_uid(&it.machine_uid))
    };
    let named = store.records.get(&target.namespace, &target.name).map(AsRef::as_ref);
    named.filter(has_replaced_it).or(own.map(AsRef::as_ref))
}

/// The ledger goes before the status, which may be a moment behind it.
fn summary(MachineRefresh { meta, status, ledger, .. }: &MachineRefresh, store: &Store) -> Option<Summary> {
    let ledger = ledger.as_ref()?;
    let ending = ledger.ending.as_ref();
    let fault = ending.map(|ending| &ending.why).filter(|why| why.reason.severity() == Severity::Warning);
    let risk = condition::find(&status.conditions, WORKLOADS_SAFE)
        .filter(|it| !it.is_true() && ledger.has_deleted() && it.reason != Reason::WorkloadDown.as_str());
    let warnings = [
        fault.or(ledger.last_failure.as_ref()).map(|note| format!("{}: {}", note.reason, note.message)),
        risk.map(|it| format!("{}: {}", it.reason, it.message)),
        ledger.outages_in_words().map(|words| format!("{}: {words}", Reason::WorkloadDown)),
    ];
    let name = |text: Option<&String>| text.map(|text| clipped(text, MAX_MACHINE_NAME_CHARS));
    let new_machine = ledger.replacement.as_ref().and_then(|name| store.machines.get(&meta.namespace, name));
    Some(Summary {
        node: name(status.node_name.as_ref()),
        replacement: name(ledger.replacement.as_ref()),
        replacement_node: name(new_machine.and_then(|machine| machine.node.as_ref())),
        reason: ending.map(|ending| ending.why.reason.to_string()),
        start_time: status.start_time,
        end_time: ending.map(|ending| whole_seconds(ending.at)),
        warnings: warnings.iter().flatten().map(|text| clipped(text, MAX_WARNING_CHARS)).collect(),
    })
}
