//! What we have stored is input: anyone may have edited it since.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::Snapshot;
use crate::api::claim::{Claim, Target};
use crate::api::condition::whole_seconds;
use crate::policy::Rules;
use crate::view::{Machine, MachineDeployment, MachineRefresh};

/// How far the clock of whoever stored a time may be ahead of ours.
pub const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);

/// Why the pool's claim cannot be used: it does not parse, or the MachineSets and Machines contradict it.
pub fn claim_fault(snapshot: &Snapshot, pool: &MachineDeployment, unclaimed: &BTreeSet<&str>) -> Option<String> {
    let claim = match pool.claim.as_ref()? {
        Ok(claim) => claim,
        Err(why) => return Some(why.clone()),
    };
    // Until a set is raised, any difference just releases the pool.
    let raised = snapshot.sets.values().find(|set| set.surge.is_some_and(|time| time >= claim.since))?;
    if raised.meta.name != claim.set {
        return Some(format!("it does not name MachineSet {}, which we have raised", raised.meta.name));
    }
    // A move or a restore gives every Machine a new time and a new UID.
    let is_namesake = |it: &&Target| snapshot.machines.get(&it.machine).is_some_and(|now| now.meta.uid != it.uid);
    let new = unclaimed.iter().copied().chain(claim.targets.iter().filter(is_namesake).map(|it| it.machine.as_str()));
    let mut new = new.map(|name| &snapshot.machines[name]).filter(|_| claim.pool_uid == pool.meta.uid);
    let old = new.find(|machine| !machine.is_deleting() && is_older(snapshot, claim, machine))?;
    Some(format!("it takes Machine {} for a new one, which it is not", old.name()))
}

fn is_older(snapshot: &Snapshot, claim: &Claim, machine: &Machine) -> bool {
    // The claim's time is by our clock, which may be ahead. A record's is by the API server's, as the Machine's is.
    let is_older_than_records = || {
        claim
            .targets
            .iter()
            .any(|t| snapshot.records.get(&t.record).is_some_and(|r| machine.meta.created < r.meta.created))
    };
    let age = whole_seconds(claim.since).duration_since(machine.meta.created);
    age > MAX_CLOCK_SKEW || (age.is_positive() && is_older_than_records())
}

/// The rules that the pool's work in flight last had.
pub fn rules_in_flight(snapshot: &Snapshot) -> Option<Rules> {
    let mut in_flight = snapshot.records.values().filter(|record| is_in_flight(snapshot, record));
    in_flight.find_map(|record| Rules::from_settings(record.ledger.as_ref()?.settings.as_ref()?))
}

pub fn is_in_flight(snapshot: &Snapshot, record: &MachineRefresh) -> bool {
    let claim = snapshot.machine_deployment.as_ref().and_then(|pool| pool.readable_claim());
    claim.is_some_and(|claim| claim.target(record.machine()).is_some())
        || record.is_open()
            && snapshot.machines.get(record.machine()).is_some_and(|m| m.is_deleting() || m.attempt.is_some())
}
