//! The live read: a pool as the API server has it now, whatever our cache says.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::{OptionFuture, try_join_all};
use futures::try_join;
use jiff::Timestamp;
use serde::Deserialize;

use crate::api::keys::capi;
use crate::api::refresh::Trigger;
use crate::plan::{Scope, Snapshot};
use crate::runtime::api::{Api, Error};
use crate::view::{Cluster, Deployment, Machine, Record, Remediation, Set, View};

/// Replaces all that a step depends on. Policies, other pools and queued records stay as cached.
pub async fn read(api: &Api, cached: &Snapshot) -> Result<Snapshot, Error> {
    let reader = Reader { api, namespace: &cached.subject.namespace };
    let mut live = Snapshot { live_read_began: Some(Timestamp::now()), ..cached.clone() };
    match &cached.subject.scope {
        Scope::Pool(pool) => {
            let cluster = OptionFuture::from(cached.cluster_name().map(|name| reader.get::<Cluster>(name)));
            let (cluster, deployment, sets, machines, ()) = try_join!(
                async { cluster.await.transpose() },
                reader.get::<Deployment>(pool),
                reader.of_pool::<Set>(pool),
                reader.of_pool::<Machine>(pool),
                reader.requests_in_claim(cached, &mut live),
            )?;
            live.cluster = cluster.flatten();
            live.deployment = deployment;
            live.sets = sets;
            live.sets.retain(|_, set| set.pool.is_some());
            live.machines = machines;
            live.machines.retain(|_, machine| machine.pool().is_some());
            reader.strays(cached, &mut live).await?;
            if live.lacks_claim() {
                live.deployment = reader.get(pool).await?;
                if !live.lacks_claim() {
                    // The pool has changed under the read, which so confirms nothing.
                    return Ok(Snapshot { read_live_at: None, ..live });
                }
            }
        }
        Scope::Machine(name) => {
            live.machines = reader.get::<Machine>(name).await?.into_iter().map(|m| (name.clone(), m)).collect();
            if let Some(cluster) = live.cluster_name() {
                live.cluster = reader.get(cluster).await?;
            }
        }
        Scope::Policies => {}
    }
    live.read_live_at = Some(Timestamp::now());
    Ok(live)
}

struct Reader<'a> {
    api: &'a Api,
    namespace: &'a str,
}

#[derive(Deserialize)]
struct List<V> {
    items: Vec<Arc<V>>,
}

impl Reader<'_> {
    async fn get<V: View>(&self, name: &str) -> Result<Option<Arc<V>>, Error> {
        match self.api.get(&format!("{}/{name}", V::KIND.path(self.namespace))).await {
            Err(error) if error.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    }

    async fn of_pool<V: View>(&self, pool: &str) -> Result<BTreeMap<String, Arc<V>>, Error> {
        let path = format!("{}?labelSelector={}%3D{pool}", V::KIND.path(self.namespace), capi::DEPLOYMENT_NAME);
        let list: List<V> = self.api.get(&path).await?;
        Ok(list.items.into_iter().map(|view| (view.meta().name.clone(), view)).collect())
    }

    /// A flagged Machine that is not in the pool's list may have been orphaned, rather than deleted.
    async fn strays(&self, cached: &Snapshot, live: &mut Snapshot) -> Result<(), Error> {
        if live.deployment.as_ref().is_some_and(|pool| pool.claim.is_some()) {
            return Ok(());
        }
        let is_expected = |record: &Record| record.ledger.as_ref().is_some_and(|ledger| ledger.replacement.is_some());
        for record in cached.records.values().filter(|record| record.is_open() && !is_expected(record)) {
            if !live.machines.contains_key(record.machine()) {
                let stray = self.get::<Machine>(record.machine()).await?;
                live.machines.extend(stray.map(|machine| (record.machine().to_owned(), machine)));
            }
        }
        Ok(())
    }

    /// The record of each claimed Machine that is still alive, and its health check's request: either may cancel.
    async fn requests_in_claim(&self, cached: &Snapshot, live: &mut Snapshot) -> Result<(), Error> {
        let claim = cached.deployment.as_ref().and_then(|pool| pool.readable_claim());
        let targets = claim.iter().flat_map(|claim| &claim.targets);
        let undecided = targets.filter(|t| cached.machines.get(&t.machine).is_none_or(|machine| machine.is_alive()));
        let found = try_join_all(undecided.map(|target| async move {
            let record = self.get::<Record>(&target.record).await?;
            let asked = record
                .as_ref()
                .and_then(|r| r.ledger.as_ref())
                .is_some_and(|l| l.asks.contains_key(&Trigger::HealthCheck));
            let request = if asked { Some(self.get::<Remediation>(&target.machine).await?) } else { None };
            Ok::<_, Error>((target, record, request))
        }));
        for (target, record, request) in found.await? {
            live.records.remove(&target.record);
            live.records.extend(record.map(|record| (target.record.clone(), record)));
            match request {
                Some(Some(_)) => drop(live.remediations.insert(target.machine.clone())),
                Some(None) => drop(live.remediations.remove(&target.machine)),
                None => {}
            }
        }
        Ok(())
    }
}
