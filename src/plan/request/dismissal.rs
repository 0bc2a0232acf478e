//! Deleting a record cancels it, so a request that still stands must not bring it back.
//!
//! Our `dismissed` annotation on the Machine lists those requests, for as long as they stand.

use super::{PoolAnnotation, asks};
use crate::api::ledger::Asks;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Trigger;
use crate::plan::input::Context;
use crate::text::digest;
use crate::view::Machine;

/// The reasons that a Machine can have in our condition without ever having had a record.
const WITHOUT_RECORD: [Reason; 5] =
    [Reason::Dismissed, Reason::RecordNameTaken, Reason::RecordRefused, Reason::Scheduled, Reason::TimeUnclear];

/// The value that the annotation should have on a Machine with no record. `None` if one of `asks` is new.
pub fn of(ctx: &Context, pool_annotation: &PoolAnnotation, machine: &Machine, asks: &Asks) -> Option<String> {
    let refreshing = machine.refreshing.as_ref().map(|refreshing| &refreshing.condition);
    let had_record = ctx.target(machine.name()).is_some()
        || refreshing
            .is_some_and(|refreshing| !WITHOUT_RECORD.map(Reason::as_str).contains(&refreshing.reason.as_str()));
    // A record may be deleted before its Machine has our condition.
    let deleted = ctx.snapshot.deleted_records.get(machine.name()).and_then(|record| record.ledger.as_ref());
    if refreshing.is_none() && deleted.is_none() && machine.dismissed.is_none() && !had_record {
        return None;
    }

    let possible = asks::possible(ctx, pool_annotation, machine);
    // Format 1 has no annotation, but a digest of each request or of all together in the condition's message.
    let has_digest = |asks: &Asks| {
        refreshing
            .is_some_and(|refreshing| refreshing.message.contains(&format!(" {:.6}", digest(&format!("{asks:?}")))))
    };
    let is_dismissed = |trigger: Trigger, id: &String| {
        let entry = entry(trigger, id);
        had_record
            || machine.dismissed.iter().flat_map(|stored| stored.split(',')).any(|stored| stored == entry)
            || deleted.and_then(|ledger| ledger.asks.get(&trigger)).is_some_and(|id| self::entry(trigger, id) == entry)
            || has_digest(&Asks::from([(trigger, id.clone())]))
            || has_digest(&possible)
            || asks.contains_key(&trigger) && has_digest(asks)
    };
    let dismissed = possible.iter().filter(|(trigger, id)| is_dismissed(**trigger, id));
    let entries: Vec<String> = dismissed.map(|(trigger, id)| entry(*trigger, id)).collect();
    let covers_all = asks.iter().all(|(trigger, id)| entries.contains(&entry(*trigger, id)));
    (covers_all && !entries.is_empty()).then(|| entries.join(","))
}

/// The value for a Machine that has a record. That may be one which our cache has not yet seen deleted, so an entry goes
/// only with its request.
pub fn beside_a_record(ctx: &Context, pool_annotation: &PoolAnnotation, machine: &Machine) -> Option<String> {
    let stored = machine.dismissed.as_ref().filter(|_| !ctx.settings.releasing)?;
    let possible = asks::possible(ctx, pool_annotation, machine);
    let standing = stored.split(',').filter(|it| possible.iter().any(|(trigger, id)| entry(*trigger, id) == *it));
    Some(Vec::from_iter(standing).join(",")).filter(|entries| !entries.is_empty())
}

/// A new value on the Machine or for the whole pool is a new request. An edit to a list that has the Machine is not.
fn entry(trigger: Trigger, id: &str) -> String {
    match trigger {
        Trigger::MachineAnnotation | Trigger::WholePool => format!("{trigger}={id}"),
        _ => trigger.to_string(),
    }
}

pub fn note(machine: &Machine) -> Note {
    Reason::Dismissed.note(format!(
        "The MachineRefresh for this request is gone. To refresh after all: kubectl refresh machine {}",
        machine.name(),
    ))
}
