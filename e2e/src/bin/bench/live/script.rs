//! The baseline: the controller's steps and nothing else.
//!
//! It waits on watches that are already open, for only those answers of Cluster API's that the order of steps needs.
//! It reads nothing, sends no precondition, keeps no record, reports nothing, and cannot recover.

use std::collections::BTreeMap;

use bed::api::Change;
use bed::prelude::*;
use futures::future::join_all;

use crate::mirror::{Mirror, Seen};

const FINALIZER: &str = "bed.test/script";

pub struct Script {
    api: Api,
    mirror: Mirror,
}

impl Script {
    /// `api` says which namespaces it watches.
    pub async fn start(api: Api) -> Result<Self> {
        Ok(Self { mirror: Mirror::of(&api).await?, api })
    }

    /// The flagged Machine, its set and the pool's Machines, once there is one.
    async fn flagged(&self, pool: &str) -> Result<(Object, Object, BTreeMap<String, Object>)> {
        let flagged = |seen: &Seen| {
            let old = seen.machines.values().find(|machine| machine.annotation(keys::REFRESH).is_some())?;
            Some((old.clone(), seen.set.clone()?, seen.machines.clone()))
        };
        self.mirror.find(pool, "has a flagged Machine", flagged).await
    }

    pub async fn until_done_with(&self, pool: &str, machine: &str) -> Result<()> {
        self.mirror.until_gone(pool, machine).await?;
        // Or the next surge would take this pause for its own.
        self.mirror.until(pool, "is unpaused", |seen| seen.deployment.as_ref().is_some_and(|it| !it.is("Paused"))).await
    }

    async fn until_spare_serves(&self, pool: &str, existing: &BTreeMap<String, Object>) -> Result<()> {
        let is_spare = |machine: &Object| machine.is_serving() && !existing.contains_key(machine.name());
        self.mirror.until(pool, "has a serving spare", |seen| seen.machines.values().any(is_spare)).await
    }

    /// Waits until a Machine of the pool is flagged, and replaces it as `Detach` does.
    pub async fn detach(&self, pool: &str) -> Result<()> {
        let (old, set, existing) = self.flagged(pool).await?;
        let (api, name) = (self.api.within(old.namespace()), old.name());
        api.patch(MACHINE, name, json!({"metadata": {"ownerReferences": set["metadata"]["ownerReferences"]}})).await?;
        self.until_spare_serves(pool, &existing).await?;
        api.delete(MACHINE, name).await
    }

    /// The same as `Surge` does.
    pub async fn surge(&self, pool: &str) -> Result<()> {
        self.surge_and(pool, async |_| Ok(())).await
    }

    /// The same, with a drain before the delete.
    pub async fn surge_and(&self, pool: &str, drain: impl AsyncFnOnce(&str) -> Result<()>) -> Result<()> {
        let (mirror, (old, set, existing)) = (&self.mirror, self.flagged(pool).await?);
        let (api, name) = (self.api.within(old.namespace()), old.name());
        let scale = async |count: usize| api.patch(MACHINE_SET, set.name(), json!({"spec": {"replicas": count}})).await;

        api.annotate(MACHINE_DEPLOYMENT, pool, keys::PAUSED, "script").await?;
        mirror.until(pool, "is paused", |seen| seen.deployment.as_ref().is_some_and(|it| it.is("Paused"))).await?;

        scale(existing.len() + 1).await?;
        self.until_spare_serves(pool, &existing).await?;

        drain(old.node()).await?;
        self.mark_and_delete(&api, &old).await?;
        mirror.until(pool, "is deleting", |seen| seen.machines.get(name).is_some_and(|it| it.is("Deleting"))).await?;

        let generation = scale(existing.len()).await?.count("/metadata/generation");
        let has_seen_it = |set: &Object| set.count("/status/observedGeneration") >= generation;
        mirror.until(pool, "is lowered", |seen| seen.set.as_ref().is_some_and(has_seen_it)).await?;

        self.let_go(&api, pool, name).await?;
        api.unannotate(MACHINE_DEPLOYMENT, pool, keys::PAUSED).await.map(drop)
    }

    /// The same as `DeleteFirst` does.
    pub async fn delete_first(&self, pool: &str) -> Result<()> {
        let (old, ..) = self.flagged(pool).await?;
        let api = self.api.within(old.namespace());
        self.mark_and_delete(&api, &old).await?;
        self.let_go(&api, pool, old.name()).await
    }

    async fn mark_and_delete(&self, api: &Api, old: &Object) -> Result<()> {
        let finalizers = [old.finalizers(), vec![FINALIZER]].concat();
        let marks = json!({"annotations": {keys::DELETE_MACHINE: "script"}, "finalizers": finalizers});
        api.patch(MACHINE, old.name(), json!({"metadata": marks})).await?;
        api.delete(MACHINE, old.name()).await
    }

    /// Cluster API may remove its own finalizer meanwhile, and the API server then refuses a list that has it.
    async fn let_go(&self, api: &Api, pool: &str, name: &str) -> Result<()> {
        until(&format!("Machine {name} is let go"), async || {
            let machine = self.mirror.find(pool, "has its Machine", |seen| seen.machines.get(name).cloned()).await?;
            let others: Vec<_> = machine.finalizers().into_iter().filter(|&one| one != FINALIZER).collect();
            api.patch(MACHINE, name, json!({"metadata": {"finalizers": others}})).await.map(|_| true)
        })
        .await
    }
}

/// Evicts each pod as soon as the budget with the name of its app has room. It waits for no successor.
pub async fn drain(workload: &Api, node: &str) -> Result<()> {
    workload.patch(NODE, node, json!({"spec": {"unschedulable": true}})).await?;
    let (mut pods, mut budgets) = tokio::try_join!(workload.watch(POD), workload.watch(DISRUPTION_BUDGET))?;
    let mut left = workload.list(POD).await?;
    left.retain(|pod| pod.node() == node && pod.owner(DAEMON_SET).is_none());
    let mut to_evict = left.clone();
    let evict = async |pod: &Object| {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name()}});
        let path = workload.path(POD, &format!("{}/eviction", pod.name()));
        workload.request(http::Method::POST, &path, &eviction).await.is_err().then(|| pod.clone())
    };
    while !left.is_empty() {
        tokio::select! {
            change = pods.next() => left.retain(|pod| !change.gone || pod.uid() != change.object.uid()),
            Change { object: budget, .. } = budgets.next() => {
                let its = to_evict.extract_if(.., |pod| pod.label("app") == Some(budget.name()));
                let due = Vec::from_iter(its.take(budget.count("/status/disruptionsAllowed")));
                to_evict.extend(join_all(due.iter().map(evict)).await.into_iter().flatten());
            }
        }
    }
    Ok(())
}
