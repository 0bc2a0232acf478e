//! Answers a refresh in a static pool as Cluster API would, but with no second's wait between answers.

use bed::prelude::*;

use super::Fleet;
use crate::mirror::{Mirror, Seen};

/// Before each answer, so that it finds the controller waiting.
const PAUSE: Duration = Duration::from_millis(50);

pub struct StandIn<'a> {
    fleet: &'a Fleet,
    pub api: Api,
    pub mirror: Mirror,
}

/// A change that the controller was waiting for.
pub struct Cue {
    pub sent: Instant,
    /// When the API server confirmed it.
    pub stored: Instant,
    /// The kind that the controller's next step writes.
    pub calls_for: Kind,
}

impl Cue {
    pub async fn give<T>(calls_for: Kind, change: impl Future<Output = Result<T>>) -> Result<Self> {
        tokio::time::sleep(PAUSE).await;
        let sent = Instant::now();
        change.await?;
        Ok(Self { sent, stored: Instant::now(), calls_for })
    }
}

impl<'a> StandIn<'a> {
    pub async fn of(fleet: &'a Fleet, cluster: &str) -> Result<Self> {
        let api = fleet.server.api.within(cluster);
        Ok(Self { fleet, mirror: Mirror::of(&api).await?, api })
    }

    /// Flags a Machine of the pool, and sees its refresh through.
    pub async fn refresh_one(&self, pool: &str) -> Result<Vec<Cue>> {
        let old = self.mirror.find(pool, "has a Machine", |seen| seen.machines.keys().next().cloned()).await?;
        let flagged = Cue::give(MACHINE_REFRESH, self.api.annotate(MACHINE, &old, keys::REFRESH, "benchmark")).await?;
        Ok([flagged].into_iter().chain(self.serve_refresh(pool).await?).collect())
    }

    /// Sees the pool's next refresh through, from the claim until its record says that it has succeeded.
    pub async fn serve_refresh(&self, pool: &str) -> Result<[Cue; 5]> {
        let Self { api, mirror, .. } = self;
        let claimed = |seen: &Seen| seen.deployment.clone().filter(|it| it.annotation(keys::CLAIM).is_some());
        let replicas = mirror.find(pool, "is claimed", claimed).await?.count("/spec/replicas");
        let set_at = async |count: usize| {
            let look = |seen: &Seen| seen.set.clone().filter(|set| set.count("/spec/replicas") == count);
            mirror.find(pool, &format!("is scaled to {count}"), look).await
        };
        let paused = Cue::give(MACHINE_SET, self.set_condition(MACHINE_DEPLOYMENT, pool, "Paused", "True")).await?;

        self.acknowledge(&set_at(replicas + 1).await?).await?;
        let spare = self.fleet.mould.machine(api.namespace(), pool)?;
        spare.create(api).await?;
        let serving = Cue::give(MACHINE, spare.fill_status(api)).await?;

        let deleted = |seen: &Seen| seen.machines.values().find(|machine| machine.is_deleting()).cloned();
        let old = mirror.find(pool, "has a deleted Machine", deleted).await?;
        let deleting = Cue::give(MACHINE_SET, self.set_condition(MACHINE, old.name(), "Deleting", "True")).await?;
        let lowered = Cue::give(MACHINE, self.acknowledge(&set_at(replicas).await?)).await?;

        mirror.until(pool, "is released", |seen| claimed(seen).is_none()).await?;
        self.set_condition(MACHINE_DEPLOYMENT, pool, "Paused", "False").await?;
        let finish = api.patch(MACHINE, old.name(), json!({"metadata": {"finalizers": null}}));
        let gone = Cue::give(MACHINE_REFRESH, finish).await?;
        mirror.until_gone(pool, old.name()).await?;
        api.wait(MACHINE_REFRESH, old.name(), "has succeeded", |record| record.phase() == "Succeeded").await?;
        Ok([paused, serving, deleting, lowered, gone])
    }

    async fn acknowledge(&self, set: &Object) -> Result<Object> {
        let status = json!({"observedGeneration": set["metadata"]["generation"]});
        self.api.patch_status(MACHINE_SET, set.name(), status).await
    }

    /// The list is written whole, so a conflict with the controller's own condition is tried again.
    async fn set_condition(&self, kind: Kind, name: &str, condition: &str, status: &str) -> Result<()> {
        until(&format!("{name} has {condition}={status}"), async || {
            let object = self.api.get(kind, name).await?;
            let mut conditions = object.items("/status/conditions").to_vec();
            conditions.iter_mut().filter(|it| it["type"] == condition).for_each(|it| it["status"] = json!(status));
            let version = &object["metadata"]["resourceVersion"];
            let patch = json!({"metadata": {"resourceVersion": version}, "status": {"conditions": conditions}});
            self.api.patch(kind, &format!("{name}/status"), patch).await.map(|_| true)
        })
        .await
    }
}
