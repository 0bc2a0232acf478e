//! The live read: a pool as the API server has it now, whatever our cache says.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use futures::try_join;

use super::{Io, REPORTS_PER_PASS};
use crate::api::claim::Target;
use crate::api::pool::PoolKind;
use crate::api::reboot::Reboot;
use crate::api::refresh::Trigger;
use crate::error::Error;
use crate::fleet::CaughtUp;
use crate::plan::{Scope, Snapshot};
use crate::view::{InfrastructureMachine, Kind, Machine, MachineRefresh, Object, Reference, Remediator};

/// Of how many missing Machines one read asks what has become of them. A pass stores no more endings than this.
const MAX_MISSING: usize = REPORTS_PER_PASS;

type Infrastructure = BTreeMap<String, Result<InfrastructureMachine, String>>;

/// One request of a live read.
#[derive(Clone, Debug)]
pub enum Read {
    Get(Kind, String),
    /// By the label with the name of their MachineDeployment.
    SetsOf(String),
    /// By the [key](crate::api::pool) of their pool. It may bring others too.
    MachinesOf(String),
    /// All MachineRefreshes but those of MachineDeployments, of which there may be thousands.
    OtherRecords,
}

/// Replaces all that a step depends on. Policies, other pools and queued records stay as cached.
///
/// `is_watched` says whether we may read the pool's own kind. `caught_up` saves the list of its Machines.
pub async fn read(
    io: &impl Io,
    cached: &Snapshot,
    is_watched: bool,
    caught_up: Option<CaughtUp>,
) -> Result<Snapshot, Error> {
    let (as_of, machines) = caught_up.map(|it| (it.as_of, it.machines)).unzip();
    let mut live = Snapshot { live_read_began: Some(io.now()), ..cached.clone() };
    let get = |kind, name: &str| Read::Get(kind, name.to_owned());
    let cluster = cached.cluster_name().map(|name| get(Kind::Cluster, name));
    // The requests go side by side, since one that followed the list of Machines would make that old. Where the list
    // shows that we should have asked for more, the read confirms nothing, and the next one asks.
    let is_complete = match &cached.subject.scope {
        Scope::Pool(pool) => {
            (live.cluster, live.sets, live.machines, live.infrastructure) = Default::default();
            (live.machine_deployment, live.control_plane, live.machine_pool) = Default::default();
            let (kind, name) = PoolKind::of(pool);
            let sets = (kind == PoolKind::MachineDeployment).then(|| Read::SetsOf(pool.clone()));
            let list = machines.is_none().then(|| Read::MachinesOf(pool.clone()));
            let reads = [cluster, is_watched.then(|| get(kind.into(), name)), sets, list];
            let missing = BTreeSet::from_iter(missing_machines(cached, pool).into_iter().take(MAX_MISSING));
            let (orphans, found, infrastructure, ()) = try_join!(
                all(io, cached, missing.iter().map(|name| get(Kind::Machine, name))),
                all(io, cached, reads.into_iter().flatten()),
                read_infrastructure(io, cached),
                requests_in_flight(io, cached, &mut live),
            )?;
            found.chain(machines.into_iter().flatten()).for_each(|object| live.absorb(object));
            live.sets.retain(|_, set| set.pool == *pool);
            live.machines.retain(|_, machine| machine.pool() == Some(pool));
            live.unread_machines = &missing_machines(&live, pool) - &missing;
            let is_complete = (live.unread_machines.is_empty() || missing.len() == MAX_MISSING)
                && in_flight(&live).is_subset(&in_flight(cached))
                && in_attempts(&live).all(|(name, _)| infrastructure.contains_key(name));
            let is_orphan = |it: &Object| matches!(it, Object::Machine(it) if it.pool() != Some(pool));
            orphans.filter(is_orphan).for_each(|object| live.absorb(object));
            live.infrastructure = infrastructure;
            is_complete && !has_gained_its_claim(io, pool, &mut live).await?
        }
        Scope::Machine(name) => {
            (live.cluster, live.machines) = Default::default();
            let reads = cluster.into_iter().chain([get(Kind::Machine, name)]);
            let (found, ()) = try_join!(all(io, cached, reads), requests_in_flight(io, cached, &mut live))?;
            found.for_each(|object| live.absorb(object));
            live.cluster_name().is_none_or(|name| cached.cluster_name() == Some(name))
        }
        Scope::Policies => true,
    };
    let is_complete =
        is_complete && with_reboots(&live).all(|(machine, _)| live.remediators.contains_key(machine.name()));
    Ok(Snapshot { read_live_at: is_complete.then(|| as_of.unwrap_or(io.now())), ..live })
}

/// Marks that no claim explains may come from one that was made after the pool was read.
async fn has_gained_its_claim(io: &impl Io, pool: &str, live: &mut Snapshot) -> Result<bool, Error> {
    if !live.lacks_claim() {
        return Ok(false);
    }
    live.machine_deployment = None;
    let found = io.read(&live.subject.namespace, Read::Get(Kind::MachineDeployment, pool.to_owned())).await?;
    found.into_iter().for_each(|object| live.absorb(object));
    Ok(!live.lacks_claim())
}

/// The infrastructure machines that an attempt in a control plane writes to, by the name of their Machine.
fn in_attempts(snapshot: &Snapshot) -> impl Iterator<Item = (&str, &Reference)> {
    let machines = snapshot.machines.values().filter(|machine| machine.attempt.is_some() && !machine.is_deleting());
    machines.filter_map(|machine| Some((machine.name(), &machine.member.as_ref()?.infrastructure)))
}

/// A refusal is part of the result. An error that may pass fails the read.
fn answer<T>(reply: Result<T, Error>) -> Result<Result<T, String>, Error> {
    match reply {
        Err(error) if error.is_transient() => Err(error),
        reply => Ok(reply.map_err(|error| error.to_string())),
    }
}

fn with_reboots(snapshot: &Snapshot) -> impl Iterator<Item = (&Arc<Machine>, &Arc<Reboot>)> {
    snapshot.machines.values().filter_map(|it| Some((it, it.reboot.as_ref().filter(|reboot| !reboot.is_dismissed)?)))
}

/// A refusal must not keep us from lifting a hold.
async fn read_infrastructure(io: &impl Io, cached: &Snapshot) -> Result<Infrastructure, Error> {
    let mut all = Infrastructure::new();
    for (machine, reference) in in_attempts(cached) {
        let found = answer(io.read_infrastructure(&cached.subject.namespace, reference).await)?;
        all.insert(machine.to_owned(), found);
    }
    Ok(all)
}

/// Makes the requests side by side.
async fn all(
    io: &impl Io,
    cached: &Snapshot,
    reads: impl IntoIterator<Item = Read>,
) -> Result<impl Iterator<Item = Object>, Error> {
    let requests = Vec::from_iter(reads.into_iter().map(|read| io.read(&cached.subject.namespace, read)));
    Ok(try_join_all(requests).await?.into_iter().flatten())
}

/// The flagged Machines that are not in the pool's list. They may have been orphaned, rather than deleted.
fn missing_machines(snapshot: &Snapshot, pool: &str) -> BTreeSet<String> {
    if snapshot.machine_deployment.as_ref().is_some_and(|pool| pool.claim.is_some()) {
        return BTreeSet::new();
    }
    let was_deleted_by_us = |record: &MachineRefresh| record.ledger.as_ref().is_some_and(|ledger| ledger.has_deleted());
    let open = snapshot.records.values().filter(|record| record.is_open() && !was_deleted_by_us(record));
    let is_missing = |name: &&str| snapshot.machines.get(*name).is_none_or(|machine| machine.pool() != Some(pool));
    open.map(|record| record.machine()).filter(is_missing).map(str::to_owned).collect()
}

/// The attempts whose Machine is not being deleted.
fn targets(snapshot: &Snapshot) -> impl Iterator<Item = &Target> {
    let claim = snapshot.machine_deployment.as_ref().and_then(|pool| pool.readable_claim());
    let own = snapshot.machines.values().filter_map(|machine| Some(&machine.readable_attempt()?.target));
    let all = claim.into_iter().flat_map(|claim| &claim.targets).chain(own);
    all.filter(|target| snapshot.machines.get(&target.machine).is_none_or(|machine| !machine.is_deleting()))
}

/// The Machines that we ask another controller to remediate.
fn left_to_others(snapshot: &Snapshot) -> impl Iterator<Item = &Arc<Machine>> {
    snapshot.machines.values().filter(|it| (it.is_handed_back || it.reboot.is_some()) && !it.is_deleting())
}

/// The Machines whose requests [`requests_in_flight`] reads.
fn in_flight(snapshot: &Snapshot) -> BTreeSet<&str> {
    targets(snapshot)
        .map(|target| target.machine.as_str())
        .chain(left_to_others(snapshot).map(|it| it.name()))
        .collect()
}

/// Reads the MachineRefresh and the RefreshRemediation of each Machine that has an attempt or is left to others, and
/// is not being deleted, since a change to either can cancel the refresh. A reboot's remediator is read too.
async fn requests_in_flight(io: &impl Io, cached: &Snapshot, live: &mut Snapshot) -> Result<(), Error> {
    let remediator = async |(machine, reboot): (&Arc<Machine>, &Arc<Reboot>)| {
        // A provider that is down must not stop the pool, or its Machine would never be replaced.
        let found = answer(io.read_remediator(machine, reboot).await).unwrap_or(Ok(Remediator::Unknown));
        (machine.name().to_owned(), found)
    };
    live.remediators = join_all(Vec::from_iter(with_reboots(cached).map(remediator))).await.into_iter().collect();
    let machines = in_flight(cached);
    let known = cached.records.values().filter(|it| machines.contains(it.machine())).map(|it| &it.meta.name);
    let names = BTreeSet::from_iter(known.chain(targets(cached).map(|target| &target.record)));
    live.records.retain(|name, _| !names.contains(name));
    // A hand-back needs no record, so its request is read whatever a record says.
    let cached_requests = machines.iter().copied().filter(|name| cached.remediations.contains_key(*name));
    let mut asked_for =
        BTreeSet::from_iter(left_to_others(cached).map(|it| it.name()).chain(cached_requests).map(str::to_owned));
    // But it obeys one that is cancelled or keeps the VM, which the cache may not have yet.
    let is_handed_back = |name: &str| left_to_others(cached).any(|it| it.is_handed_back && it.name() == name);
    let unknown = machines.iter().any(|name| is_handed_back(name)).then_some(Read::OtherRecords);
    let reads = names.iter().map(|it| Read::Get(Kind::MachineRefresh, (*it).clone())).chain(unknown);
    for object in all(io, cached, reads).await? {
        let Object::MachineRefresh(record) = &object else { continue };
        let is_of_this_pool = record.pool().is_none_or(|pool| cached.subject.pool_key() == Some(pool));
        if names.contains(&record.meta.name) || (is_handed_back(record.machine()) && is_of_this_pool) {
            let asks = record.ledger.as_ref().is_some_and(|ledger| ledger.asks.contains_key(&Trigger::HealthCheck));
            asked_for.extend(asks.then(|| record.machine().to_owned()));
            live.absorb(object);
        }
    }
    live.remediations.retain(|name, _| !asked_for.contains(name));
    let requests = asked_for.into_iter().map(|name| Read::Get(Kind::Remediation, name));
    // A request that is being deleted is withdrawn, here as in a snapshot of the cache.
    let standing = all(io, cached, requests).await?.filter(|request| !request.meta().deleting);
    standing.for_each(|request| live.absorb(request));
    Ok(())
}
