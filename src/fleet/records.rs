//! The MachineRefreshes of each subject.
//!
//! A pool may have thousands from the last week. Those that have ended and say so are *settled*, and a decision gets
//! only the few of them that can matter to it, so that its cost does not grow with the pool's history.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use crate::api::condition::whole_seconds;
use crate::api::ledger::Outcome;
use crate::api::pool::PoolKind;
use crate::api::refresh::{Phase, Trigger};
use crate::plan::{Scope, Snapshot, Subject, has_unread_names, oldest_baseline};
use crate::view::MachineRefresh;

/// How many expired records one decision gets. More than a pass deletes, so that one that cannot go holds up no other.
const EXPIRED_AT_A_TIME: usize = 64;
/// How many of the latest failed replacements a decision gets. More than the most `attempts` that a policy can set.
const SICK_YOUNG_AT_A_TIME: usize = 256;

#[derive(Default)]
pub struct RecordIndex {
    subjects: BTreeMap<Subject, Records>,
    /// The Machines that are named by an unsettled record which no pool has taken up.
    unassigned: BTreeSet<Subject>,
}

/// Each key ends with the record's name.
#[derive(Default)]
struct Records {
    unsettled: BTreeMap<String, Arc<MachineRefresh>>,
    by_expiry: BTreeMap<(Timestamp, String), Arc<MachineRefresh>>,
    by_machine: ByMachine,
    by_replacement: ByMachine,
    /// Those of replacements that fell sick young, by expiry.
    sick_young: BTreeMap<(Timestamp, String), Arc<MachineRefresh>>,
}

type ByMachine = BTreeMap<(String, String), Arc<MachineRefresh>>;

impl RecordIndex {
    pub fn insert(&mut self, record: &Arc<MachineRefresh>) {
        let (subject, name) = (Subject::of_record(record), || record.meta.name.clone());
        let records = self.subjects.entry(subject.clone()).or_default();
        if let Some(expiry) = expiry_if_settled(record) {
            records.by_expiry.insert((expiry, name()), record.clone());
            records.by_machine.insert((record.machine().to_owned(), name()), record.clone());
            records.by_replacement.extend(replacement(record).map(|new| ((new, name()), record.clone())));
            records.sick_young.extend(is_sick_young(record).then(|| ((expiry, name()), record.clone())));
        } else {
            records.unsettled.insert(name(), record.clone());
            self.unassigned.extend(record.pool().is_none().then_some(subject));
        }
    }

    pub fn remove(&mut self, record: &MachineRefresh) {
        let (subject, name) = (Subject::of_record(record), || record.meta.name.clone());
        let Some(records) = self.subjects.get_mut(&subject) else { return };
        if let Some(expiry) = expiry_if_settled(record) {
            records.by_expiry.remove(&(expiry, name()));
            records.sick_young.remove(&(expiry, name()));
            records.by_machine.remove(&(record.machine().to_owned(), name()));
            replacement(record).and_then(|new| records.by_replacement.remove(&(new, name())));
        } else {
            records.unsettled.remove(&record.meta.name);
        }
        if records.unsettled.is_empty() {
            self.unassigned.remove(&subject);
            if records.by_expiry.is_empty() {
                self.subjects.remove(&subject);
            }
        }
    }

    pub fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.subjects.keys()
    }

    pub fn has_any(&self, subject: &Subject) -> bool {
        self.subjects.contains_key(subject)
    }

    pub fn unsettled(&self, subject: &Subject) -> impl Iterator<Item = &Arc<MachineRefresh>> + use<'_> {
        self.subjects.get(subject).into_iter().flat_map(|records| records.unsettled.values())
    }

    /// The unsettled records of a namespace that no pool has taken up.
    pub fn unassigned<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Arc<MachineRefresh>> {
        let first = Subject { namespace: namespace.to_owned(), scope: Scope::Machine(String::new()) };
        let subjects = self.unassigned.range(first..).take_while(move |subject| subject.namespace == namespace);
        subjects.flat_map(|subject| self.unsettled(subject))
    }

    /// Adds the settled records that bear on what the snapshot has already.
    pub fn add_settled(&self, snapshot: &mut Snapshot) {
        let Some(records) = self.subjects.get(&snapshot.subject).filter(|it| !it.by_expiry.is_empty()) else { return };
        if needs_all(snapshot) {
            return add(snapshot, records.by_expiry.values());
        }
        let claim = snapshot.machine_deployment.as_ref().and_then(|pool| pool.readable_claim());
        let claimed = claim.iter().flat_map(|claim| &claim.targets).map(|target| &target.machine);
        let names = snapshot.machines.keys().chain(claimed);
        let mut wanted = Vec::from_iter(names.flat_map(|name| about(&records.by_machine, name)));
        // A replacement that is unhealthy holds the pool's planned refreshes.
        let unhealthy =
            snapshot.machines.values().filter(|it| it.is_sick() || snapshot.remediations.contains_key(it.name()));
        wanted.extend(unhealthy.flat_map(|machine| about(&records.by_replacement, machine.name())));

        // Replacements that fell sick young slow the pool's repairs down.
        let is_repair = |it: &Arc<MachineRefresh>| it.is_open() && it.status.trigger == Some(Trigger::HealthCheck);
        if !snapshot.remediations.is_empty() || snapshot.records.values().any(is_repair) {
            wanted.extend(records.sick_young.values().rev().take(SICK_YOUNG_AT_A_TIME));
        }
        // A new Machine that has replaced one is nobody else's: not a detached Machine's, nor a waiting record's.
        let ledgers = snapshot.records.values().filter_map(|record| record.ledger.as_ref());
        let vacant_since = ledgers.filter(|it| it.replacement.is_none()).filter_map(|it| Some(it.vacancy?.since));
        let detached_since = oldest_baseline(snapshot.machines.values()).map(|baseline| whole_seconds(baseline.at));
        wanted.extend(vacant_since.chain(detached_since).min().into_iter().flat_map(|time| records.ended_since(time)));
        add(snapshot, wanted);
    }

    /// Adds the settled records that are to be deleted now, and the next one, which says when to look again.
    pub fn add_expiring(&self, snapshot: &mut Snapshot, now: Timestamp) {
        let Some(records) = self.subjects.get(&snapshot.subject) else { return };
        let oldest = records.by_expiry.iter().filter(|((_, name), _)| !snapshot.records.contains_key(name));
        let expired = oldest.clone().take(EXPIRED_AT_A_TIME).take_while(|((expiry, _), _)| *expiry <= now).count();
        let wanted = Vec::from_iter(oldest.take(expired + 1).map(|(_, record)| record));
        add(snapshot, wanted);
    }
}

fn is_sick_young(record: &MachineRefresh) -> bool {
    record.ledger.as_ref().is_some_and(|ledger| ledger.sick_young.is_some())
}

fn replacement(record: &MachineRefresh) -> Option<String> {
    record.ledger.as_ref()?.replacement.clone()
}

fn about<'a>(index: &'a ByMachine, machine: &str) -> impl Iterator<Item = &'a Arc<MachineRefresh>> {
    let from = index.range((machine.to_owned(), String::new())..);
    from.take_while(move |((its, _), _)| its == machine).map(|(_, record)| record)
}

impl Records {
    fn ended_since(&self, time: Timestamp) -> impl Iterator<Item = &Arc<MachineRefresh>> {
        let has_ended_since = move |record: &&Arc<MachineRefresh>| {
            record.ledger.as_ref().and_then(|ledger| ledger.ending.as_ref()).is_some_and(|ending| ending.at >= time)
        };
        self.by_expiry.values().rev().take_while(has_ended_since)
    }
}

/// A new value of the pool's annotation may name Machines that are long replaced. A control plane has few records, and
/// they tell which remediations we have caused.
fn needs_all(snapshot: &Snapshot) -> bool {
    has_unread_names(snapshot) || snapshot.subject.pool_kind().is_none_or(|kind| kind == PoolKind::KubeadmControlPlane)
}

/// What the snapshot has may come from a live read, so it stays.
fn add<'a>(snapshot: &mut Snapshot, records: impl IntoIterator<Item = &'a Arc<MachineRefresh>>) {
    for record in records {
        snapshot.records.entry(record.meta.name.clone()).or_insert_with(|| record.clone());
    }
}

/// `None` unless it has ended, its status says so, and only its Machine could give cause to write it again.
fn expiry_if_settled(record @ MachineRefresh { meta, status, .. }: &MachineRefresh) -> Option<Timestamp> {
    let ledger = record.ledger.as_ref()?;
    let ending = ledger.ending.as_ref()?;
    let is_told = status.phase == Some(Phase::from(ending.outcome))
        && status.request_time == Some(whole_seconds(ledger.requested))
        && status.message.as_ref() == Some(&ending.why.message)
        && status.replacement == ledger.replacement
        && status.conditions.last().is_some_and(|it| it.observed_generation == Some(meta.generation));
    let may_name_replacement =
        ending.outcome == Outcome::Succeeded && ledger.vacancy.is_some() && ledger.replacement.is_none();
    let is_edited = record.retry || meta.deleting || record.is_cancelled() != ledger.cancel_seen;
    ledger.expiry().filter(|_| is_told && !may_name_replacement && !is_edited && ending.holds_template.is_none())
}
