//! The baseline: the controller's steps and nothing else.
//!
//! It waits on watches that are already open, for only those answers of Cluster API's that the order of steps needs.
//! It reads nothing, sends no precondition, keeps no record, reports nothing, and cannot recover.

use bed::prelude::*;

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

    /// Waits until a Machine of the pool is flagged, and replaces it.
    pub async fn refresh(&self, pool: &str) -> Result<()> {
        let mirror = &self.mirror;
        let flagged = |seen: &Seen| {
            let old = seen.machines.values().find(|machine| machine.annotation(keys::REFRESH).is_some())?;
            Some((old.clone(), seen.set.clone()?, seen.machines.clone()))
        };
        let (old, set, existing) = mirror.find(pool, "has a flagged Machine", flagged).await?;
        let (api, name) = (self.api.within(old.namespace()), old.name());
        let scale = async |count: usize| api.patch(MACHINE_SET, set.name(), json!({"spec": {"replicas": count}})).await;

        api.annotate(MACHINE_DEPLOYMENT, pool, keys::PAUSED, "script").await?;
        mirror.until(pool, "is paused", |seen| seen.deployment.as_ref().is_some_and(|it| it.is("Paused"))).await?;

        scale(existing.len() + 1).await?;
        let is_spare = |machine: &Object| machine.is_serving() && !existing.contains_key(machine.name());
        mirror.until(pool, "has a serving spare", |seen| seen.machines.values().any(is_spare)).await?;

        let finalizers = [old.finalizers(), vec![FINALIZER]].concat();
        let marks = json!({"annotations": {keys::DELETE_MACHINE: "script"}, "finalizers": finalizers});
        api.patch(MACHINE, name, json!({"metadata": marks})).await?;
        api.delete(MACHINE, name).await?;
        mirror.until(pool, "is deleting", |seen| seen.machines.get(name).is_some_and(|it| it.is("Deleting"))).await?;

        let generation = scale(existing.len()).await?.count("/metadata/generation");
        let has_seen_it = |set: &Object| set.count("/status/observedGeneration") >= generation;
        mirror.until(pool, "is lowered", |seen| seen.set.as_ref().is_some_and(has_seen_it)).await?;

        self.let_go(&api, pool, name).await?;
        api.unannotate(MACHINE_DEPLOYMENT, pool, keys::PAUSED).await.map(drop)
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
