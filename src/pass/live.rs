//! The live read: a pool as the API server has it now, whatever our cache says.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::try_join_all;
use futures::try_join;

use super::Io;
use crate::api::claim::Target;
use crate::api::pool::PoolKind;
use crate::api::refresh::Trigger;
use crate::plan::{Scope, Snapshot};
use crate::runtime::api::Error;
use crate::view::{Kind, Machine, MachineRefresh, Object};

/// One request of a live read.
#[derive(Clone, Debug)]
pub enum Read {
    Get(Kind, String),
    /// By the label with the name of their MachineDeployment.
    SetsOf(String),
    /// By the [key](crate::api::pool) of their pool. It may bring others too.
    MachinesOf(String),
}

/// Replaces all that a step depends on. Policies, other pools and queued records stay as cached.
///
/// `is_watched` says whether we may read the pool's own kind.
pub async fn read(io: &impl Io, cached: &Snapshot, is_watched: bool) -> Result<Snapshot, Error> {
    let mut live = Snapshot { live_read_began: Some(io.now()), ..cached.clone() };
    let get = |kind, name: &str| Read::Get(kind, name.to_owned());
    match &cached.subject.scope {
        Scope::Pool(pool) => {
            (live.cluster, live.sets, live.machines, live.infrastructure) = Default::default();
            (live.machine_deployment, live.control_plane, live.machine_pool) = Default::default();
            let (kind, name) = PoolKind::of(pool);
            let cluster = cached.cluster_name().map(|name| get(Kind::Cluster, name));
            let sets = (kind == PoolKind::MachineDeployment).then(|| Read::SetsOf(pool.clone()));
            let reads =
                [cluster, is_watched.then(|| get(kind.into(), name)), sets, Some(Read::MachinesOf(pool.clone()))];
            let (found, ()) =
                try_join!(all(io, cached, reads.into_iter().flatten()), requests_in_flight(io, cached, &mut live))?;
            found.for_each(|object| live.absorb(object));
            live.sets.retain(|_, set| set.pool == *pool);
            live.machines.retain(|_, machine| machine.pool() == Some(pool));
            read_infrastructure(io, &mut live).await?;
            for name in missing_machines(cached, &live) {
                all(io, cached, [get(Kind::Machine, name)]).await?.for_each(|object| live.absorb(object));
            }
            if !in_flight(&live).is_subset(&in_flight(cached)) {
                // The cache lacked one of our writes, so that Machine's request was not read. The next read has it.
                return Ok(Snapshot { read_live_at: None, ..live });
            }
            if live.lacks_claim() {
                live.machine_deployment = None;
                all(io, cached, [get(Kind::MachineDeployment, pool)]).await?.for_each(|object| live.absorb(object));
                if !live.lacks_claim() {
                    // The pool has changed during the read, so the read confirms nothing.
                    return Ok(Snapshot { read_live_at: None, ..live });
                }
            }
        }
        Scope::Machine(name) => {
            requests_in_flight(io, cached, &mut live).await?;
            live.machines.clear();
            all(io, cached, [get(Kind::Machine, name)]).await?.for_each(|object| live.absorb(object));
            let cluster = live.cluster_name().map(|name| get(Kind::Cluster, name));
            live.cluster = None;
            all(io, cached, cluster).await?.for_each(|object| live.absorb(object));
        }
        Scope::Policies => {}
    }
    live.read_live_at = Some(io.now());
    Ok(live)
}

/// A refusal is part of the result: it must not keep us from lifting a hold.
async fn read_infrastructure(io: &impl Io, live: &mut Snapshot) -> Result<(), Error> {
    let in_attempt = live.machines.values().filter(|machine| machine.attempt.is_some() && !machine.is_deleting());
    for (machine, member) in in_attempt.filter_map(|machine| Some((machine, machine.member.as_ref()?))) {
        let found = match io.read_infrastructure(&live.subject.namespace, &member.infrastructure).await {
            Err(error) if error.is_transient() => return Err(error),
            found => found.map_err(|error| error.to_string()),
        };
        live.infrastructure.insert(machine.name().to_owned(), found);
    }
    Ok(())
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
fn missing_machines<'a>(cached: &'a Snapshot, live: &Snapshot) -> Vec<&'a str> {
    if live.machine_deployment.as_ref().is_some_and(|pool| pool.claim.is_some()) {
        return Vec::new();
    }
    let was_deleted_by_us = |record: &MachineRefresh| record.ledger.as_ref().is_some_and(|ledger| ledger.has_deleted());
    let open = cached.records.values().filter(|record| record.is_open() && !was_deleted_by_us(record));
    open.map(|record| record.machine()).filter(|name| !live.machines.contains_key(*name)).collect()
}

/// The attempts whose Machine is not being deleted.
fn targets(snapshot: &Snapshot) -> impl Iterator<Item = &Target> {
    let claim = snapshot.machine_deployment.as_ref().and_then(|pool| pool.readable_claim());
    let own = snapshot.machines.values().filter_map(|machine| Some(&machine.readable_attempt()?.target));
    let all = claim.into_iter().flat_map(|claim| &claim.targets).chain(own);
    all.filter(|target| snapshot.machines.get(&target.machine).is_none_or(|machine| !machine.is_deleting()))
}

fn handed_back(snapshot: &Snapshot) -> impl Iterator<Item = &Arc<Machine>> {
    snapshot.machines.values().filter(|machine| machine.is_handed_back && !machine.is_deleting())
}

/// The Machines whose requests [`requests_in_flight`] reads.
fn in_flight(snapshot: &Snapshot) -> BTreeSet<&str> {
    targets(snapshot).map(|target| target.machine.as_str()).chain(handed_back(snapshot).map(|it| it.name())).collect()
}

/// Reads the MachineRefresh and the RefreshRemediation of each Machine that has an attempt or is being handed back, and
/// is not being deleted, since a change to either can cancel the refresh.
async fn requests_in_flight(io: &impl Io, cached: &Snapshot, live: &mut Snapshot) -> Result<(), Error> {
    let (mut records, mut requests) = (Vec::new(), Vec::new());
    for target in targets(cached) {
        live.records.remove(&target.record);
        records.push(Read::Get(Kind::MachineRefresh, target.record.clone()));
    }
    // A hand-back needs no record, so its request is read whatever a record says.
    for machine in handed_back(cached) {
        for record in cached.records.values().filter(|record| record.machine() == machine.name()) {
            live.records.remove(&record.meta.name);
            records.push(Read::Get(Kind::MachineRefresh, record.meta.name.clone()));
        }
        live.remediations.remove(machine.name());
        requests.push(Read::Get(Kind::Remediation, machine.name().to_owned()));
    }
    for object in all(io, cached, records).await? {
        if let Object::MachineRefresh(record) = &object
            && record.ledger.as_ref().is_some_and(|ledger| ledger.asks.contains_key(&Trigger::HealthCheck))
        {
            live.remediations.remove(record.machine());
            requests.push(Read::Get(Kind::Remediation, record.machine().to_owned()));
        }
        live.absorb(object);
    }
    // A request that is being deleted is withdrawn, here as in a snapshot of the cache.
    let standing = all(io, cached, requests).await?.filter(|request| !request.meta().deleting);
    standing.for_each(|request| live.absorb(request));
    Ok(())
}
