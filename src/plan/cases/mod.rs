//! From requests to records: who wants which Machine refreshed, and what each record must remember.

mod asks;
mod dismissal;
mod ending;
mod life;
mod pool_request;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::SignedDuration;

pub use self::asks::not_due;
pub use self::ending::{holds_pool, template_refusal};
pub use self::pool_request::PoolRequest;
use super::scene::Scene;
use super::{Report, Scope};
use crate::api::keys;
use crate::api::ledger::{Asks, Ledger};
use crate::api::reason::{Note, Reason};
use crate::api::refresh::{MachineRefreshSpec, Trigger};
use crate::text::relayed;
use crate::view::{Kind, Machine, Record};

const KEEP_RECORDS_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A record, and what it should hold now.
pub struct Case<'a> {
    pub record: &'a Arc<Record>,
    /// Empty if the Machine is gone, even if another has taken its name.
    pub machine: Option<&'a Arc<Machine>>,
    pub ledger: Ledger,
    /// Set if the refresh starts over, with this spec.
    reopen: Option<MachineRefreshSpec>,
    /// The record that speaks for the Machine, if that is another one.
    superseded_by: Option<&'a str>,
}

/// All requests for the Machines of one subject.
pub struct Docket<'a> {
    pub cases: Vec<Case<'a>>,
    pub pool_request: PoolRequest<'a>,
    /// Machines whose request stands and gets no record, and why. With no note, their condition must stay as it is.
    pub unrecorded: BTreeMap<&'a str, Option<Note>>,
    /// The writes that bring records and the receipt up to date.
    pub writes: Vec<Report>,
}

impl<'a> Docket<'a> {
    pub fn draw_up(scene: &Scene<'a>) -> Self {
        let mut writes = Vec::new();
        let pool_request = PoolRequest::read(scene, &mut writes);
        let leads = leading_records(scene);

        let cases: Vec<Case> = (scene.seen.records.values().filter(|record| record.ledger_fault.is_none()))
            .map(|record| life::review(scene, &pool_request, record, leads[record.machine()]))
            .collect();
        writes.extend(cases.iter().filter_map(|case| case.upkeep(scene)));

        let mut unrecorded = BTreeMap::new();
        let mut fresh = Vec::new();
        for machine in scene.machines().filter(|machine| machine.is_alive()) {
            let name = machine.name();
            let mut dismissed = None;
            if let Some(lead) = leads.get(name) {
                unrecorded.extend(unreadable(&scene.seen.records[*lead]).map(|note| (name, Some(note))));
            } else if !scene.settings.releasing {
                let asks = asks::standing(scene, &pool_request, machine, &Asks::new());
                dismissed = dismissal::of(scene, &pool_request, machine, &asks);
                if dismissed.is_some() {
                    // Until the annotation is stored, the earlier condition is the proof that there was a record.
                    unrecorded.insert(name, (dismissed == machine.dismissed).then(|| dismissal::note(machine)));
                } else if !asks.is_empty() {
                    let name_taken = name_taken(scene, machine);
                    fresh.extend(name_taken.is_none().then(|| (machine, life::open(scene, machine, asks))));
                    let why = name_taken.or_else(|| scene.refusal(Kind::Record, name));
                    unrecorded.extend(why.map(|note| (name, Some(note))));
                }
            }
            if dismissed != machine.dismissed && !scene.is_frozen() {
                writes.push(Report::Dismiss { machine: machine.clone(), requests: dismissed });
            }
        }
        // In the order of the queue, which starts to move before a large pool has all its records.
        fresh.sort_by_key(|(machine, (_, ledger))| (ledger.trigger, machine.meta.created));
        writes.extend(fresh.into_iter().map(|(machine, (spec, ledger))| Report::CreateRecord {
            namespace: machine.meta.namespace.clone(),
            spec,
            ledger,
        }));
        Self { cases, pool_request, unrecorded, writes }
    }

    pub fn case(&self, record: &str) -> Option<&Case<'a>> {
        self.cases.iter().find(|case| case.record.meta.name == record)
    }
}

impl Case<'_> {
    pub fn is_lead(&self) -> bool {
        self.superseded_by.is_none()
    }

    /// Whether the record holds what it should.
    pub fn is_written(&self) -> bool {
        self.record.ledger.as_ref() == Some(&self.ledger) && self.reopen.is_none()
    }

    /// Why the refresh is no longer wanted, if it is not.
    pub fn withdrawal(&self, scene: &Scene) -> Option<Note> {
        match &self.ledger.ending {
            Some(ending) => Some(ending.why.clone()),
            None => ending::withdrawal(scene, self),
        }
    }

    /// Whether only the pool's annotation asks, and that has a new value, which may not mean this Machine.
    pub fn is_in_doubt(&self, pool_request: &PoolRequest) -> bool {
        let is_the_pools = |trigger: &Trigger| matches!(trigger, Trigger::DeploymentAnnotation | Trigger::WholePool);
        matches!(pool_request, PoolRequest::Unread) && self.ledger.asks.keys().all(is_the_pools)
    }

    /// Whether an attempt has failed, and the record has yet to store that.
    pub fn has_unstored_failure(&self) -> bool {
        self.record.ledger.as_ref().is_some_and(|stored| stored.failures < self.ledger.failures)
    }

    fn upkeep(&self, scene: &Scene) -> Option<Report> {
        let record = self.record.clone();
        if !self.is_written() {
            return Some(Report::UpdateRecord { record, ledger: self.ledger.clone(), reopen: self.reopen.clone() });
        }
        let expired = scene.has_passed(KEEP_RECORDS_FOR, self.ledger.ending.as_ref()?.at);
        // The receipt has only names. Without the record, it would seem to mean the Machine that has this name now.
        let name = record.machine();
        let shields_namesake = self.machine.is_none()
            && scene.machine(name).is_some()
            && scene.seen.receipt.as_ref().is_some_and(|receipt| receipt.spec.machines.contains(name));
        (expired && !shields_namesake && !record.meta.deleting && !scene.is_frozen())
            .then_some(Report::DeleteRecord { record })
    }
}

/// A record that a user creates names only its Machine. This ties it to that Machine's pool, whose
/// decisions cover it from then on.
pub fn hand_over_to_pool(scene: &Scene) -> Option<Vec<Report>> {
    let Scope::Machine(name) = &scene.seen.subject.scope else { return None };
    let machine = scene.machine(name).filter(|machine| machine.pool().is_some())?;
    let hand_over = |record: &Arc<Record>| {
        let ledger = Ledger { binding: Some(life::binding(scene, machine)), ..life::ledger_of(record) };
        Report::UpdateRecord { record: record.clone(), ledger, reopen: None }
    };
    Some(scene.seen.records.values().filter(|record| record.ledger_fault.is_none()).map(hand_over).collect())
}

/// Such a record may say that its refresh is cancelled, so nothing is done for its Machine.
pub fn unreadable(record: &Record) -> Option<Note> {
    Some(Reason::LedgerUnreadable.note(format!(
        "The annotation {} on MachineRefresh {} cannot be read: {} Run the release that wrote it, \
         or delete the record and ask again.",
        keys::LEDGER,
        record.meta.name,
        relayed(record.ledger_fault.as_ref()?),
    )))
}

/// For each Machine, the record that speaks for it: the one in the claim, else the oldest open one,
/// else the last to end.
fn leading_records<'a>(scene: &Scene<'a>) -> BTreeMap<&'a str, &'a str> {
    let mut records: Vec<&Arc<Record>> = scene.seen.records.values().collect();
    records.sort_by_key(|record| {
        let target = scene.claim.and_then(|claim| claim.target(record.machine()));
        let ending = record.ledger.as_ref().and_then(|ledger| ledger.ending.as_ref());
        (
            target.is_some_and(|target| target.record == record.meta.name),
            ending.is_none(),
            ending.map(|ending| (ending.why.reason != Reason::AlreadyRequested, ending.at)),
            std::cmp::Reverse(record.meta.created),
        )
    });
    records.into_iter().map(|record| (record.machine(), record.meta.name.as_str())).collect()
}

fn name_taken(scene: &Scene, machine: &Machine) -> Option<Note> {
    let name = machine.name();
    scene.seen.names_taken.contains(name).then(|| {
        Reason::RecordNameTaken.note(format!("MachineRefresh {name} is about another Machine. Delete it to go on."))
    })
}
