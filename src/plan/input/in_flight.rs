//! The refreshes of a pool that count against the budgets: each from the start of its attempt until the Machine that it
//! deletes is gone, and its replacement is there. A reboot counts too.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::after;
use crate::api::claim::Target;
use crate::api::marks::Retirement;
use crate::view::{Machine, MachineRefresh, Pool};

/// A drain that lasts this long may be waiting for a repair, or for a scale-up. From then on it holds up neither.
pub const LONG_DRAIN: SignedDuration = SignedDuration::from_secs(30);

/// By the name of the flagged Machine: the time from which it stands still, and no repair waits for it.
pub fn in_flight<'a>(
    pool: Pool<'a>,
    machines: impl IntoIterator<Item = &'a Arc<Machine>>,
    records: impl IntoIterator<Item = &'a Arc<MachineRefresh>>,
) -> BTreeMap<&'a str, Timestamp> {
    let mut all = BTreeMap::new();
    let mut add = |machine: &'a str, waits_since: Option<Timestamp>| {
        let time = waits_since.map_or(Timestamp::MAX, |time| after(time, LONG_DRAIN));
        all.entry(machine).and_modify(|known: &mut Timestamp| *known = time.max(*known)).or_insert(time);
    };
    for Target { machine, clock, .. } in pool.readable_claim().iter().flat_map(|claim| &claim.targets) {
        add(machine, clock.stopped_at);
    }
    let mut handed_back = BTreeMap::new();
    for machine in machines {
        handed_back
            .extend(machine.deleting_since.filter(|_| machine.is_handed_back).map(|since| (machine.name(), since)));
        match (&machine.retirement, machine.attempt.as_deref()) {
            (Some(Retirement::SpareFor(flagged)), _) => {
                add(flagged, machine.deleting_since.or(machine.is_set_aside().then_some(machine.meta.created)))
            }
            (None, None) if machine.awaits_its_reboot() => add(machine.name(), machine.deleting_since),
            (None, None) => {}
            (_, Some(Err(_))) => add(machine.name(), Some(machine.meta.created)),
            (_, Some(Ok(attempt))) if !machine.is_deleting() => {
                // A rollback takes seconds, unless the Machine cannot go back.
                let target = &attempt.target;
                add(machine.name(), target.dropped.as_ref().map(|_| attempt.since).or(target.clock.stopped_at));
            }
            _ => add(machine.name(), machine.deleting_since),
        }
    }
    let awaits_replacement = |record: &&Arc<MachineRefresh>| {
        record.ledger.as_ref().is_some_and(|ledger| ledger.is_open() && ledger.vacancy.is_some())
    };
    for record in records.into_iter().filter(awaits_replacement) {
        // A Machine that its owner deletes for us has no mark, and its drain may hang like any other.
        let time = handed_back.get(record.machine()).map_or(Timestamp::MAX, |since| after(*since, LONG_DRAIN));
        all.entry(record.machine()).or_insert(time);
    }
    all
}
