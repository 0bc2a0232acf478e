//! The controller's own cache, filled once from lists, so that its planner can be asked.

use std::sync::Arc;

use anyhow::Result;
use futures::future::join_all;

use super::session::{Session, failure};
use crate::fleet::{Change, DEFAULT_BUDGET, Fleet, Store};
use crate::plan::Settings;
use crate::runtime::api::Error;
use crate::text::listed;
use crate::view::{self, Kind, Machine, MachineDeployment, MachineRefresh, Object, View};

pub struct Survey {
    pub fleet: Fleet,
    /// The kinds that the user may not list. The store has none of them.
    unread: Vec<Kind>,
}

impl Survey {
    /// Lists every kind, and fails only for one that is `needed`.
    pub async fn take(session: &Session, needed: &[Kind]) -> Result<Self> {
        Self::of(session, Kind::ALL, needed).await
    }

    /// Lists only these kinds, all of which are needed. That is enough to find names.
    pub async fn glance(session: &Session, kinds: &[Kind]) -> Result<Self> {
        Self::of(session, kinds, kinds).await
    }

    async fn of(session: &Session, kinds: &[Kind], needed: &[Kind]) -> Result<Self> {
        // The controller's flags cannot be seen from here.
        let mut survey = Self { fleet: Fleet::new(Settings::default(), DEFAULT_BUDGET), unread: Vec::new() };
        let lists = join_all(kinds.iter().map(|kind| list(session, *kind))).await;
        for (&kind, list) in kinds.iter().zip(lists) {
            survey.fleet.store.apply(Change::ListBegan(kind));
            match list {
                Ok(objects) => objects.into_iter().for_each(|object| survey.put(object)),
                Err(error) if error.code() == Some(403) && !needed.contains(&kind) => survey.unread.push(kind),
                Err(error) => return Err(diagnose(session, kind, &error).await),
            }
            survey.fleet.store.apply(Change::ListEnded(kind));
        }
        Ok(survey)
    }

    pub fn store(&self) -> &Store {
        &self.fleet.store
    }

    /// Adds or replaces an object, here only.
    pub fn put(&mut self, object: impl Into<Object>) {
        self.fleet.store.apply(Change::Watched(object.into()));
    }

    pub fn has_read(&self, kind: Kind) -> bool {
        !self.unread.contains(&kind)
    }

    /// Whether the planner would see a pool as the controller does.
    pub fn can_rehearse(&self) -> bool {
        [Kind::Cluster, Kind::MachineDeployment, Kind::MachineSet, Kind::Machine]
            .iter()
            .all(|kind| self.has_read(*kind))
    }

    /// "you may not list machinesets, machines", if that is so.
    pub fn gap(&self) -> Option<String> {
        let kinds = listed(self.unread.iter().map(|kind| kind.plural()));
        (!kinds.is_empty()).then(|| format!("you may not list {kinds}"))
    }

    /// The record that speaks for a Machine: an open one, or else the one that is named after it.
    pub fn record_of(&self, namespace: &str, machine: &str) -> Option<&Arc<MachineRefresh>> {
        let records = &self.store().records;
        let named = records.get(namespace, machine).filter(|record| record.machine() == machine);
        let open = || records.in_namespace(namespace).find(|record| record.machine() == machine && record.is_open());
        named.filter(|record| record.is_open()).or_else(open).or(named)
    }

    pub fn records_in(&self, pool: &MachineDeployment) -> impl Iterator<Item = &Arc<MachineRefresh>> + use<'_> {
        self.store().records.children(&pool.meta.namespace, &pool.meta.name)
    }

    pub fn machine_of(&self, record: &MachineRefresh) -> Option<&Arc<Machine>> {
        self.store().machines.get(&record.meta.namespace, record.machine())
    }
}

async fn list(session: &Session, kind: Kind) -> Result<Vec<Object>, Error> {
    async fn views<V: View>(session: &Session) -> Result<Vec<Object>, Error> {
        Ok(session.list::<V>(V::KIND, None).await?.into_iter().map(Into::into).collect())
    }
    match kind {
        Kind::Cluster => views::<view::Cluster>(session).await,
        Kind::MachineDeployment => views::<MachineDeployment>(session).await,
        Kind::MachineSet => views::<view::MachineSet>(session).await,
        Kind::Machine => views::<Machine>(session).await,
        Kind::HealthCheck => views::<view::HealthCheck>(session).await,
        Kind::MachineRefresh => views::<MachineRefresh>(session).await,
        Kind::PoolRefresh => views::<view::PoolRefresh>(session).await,
        Kind::Policy => views::<view::Policy>(session).await,
        Kind::Remediation => views::<view::Remediation>(session).await,
    }
}

/// A list that is not found means that something is not installed.
pub async fn diagnose(session: &Session, kind: Kind, error: &Error) -> anyhow::Error {
    let preflight = session.preflight();
    if error.is_not_found()
        && let Err(cause) = async { preflight.cluster_api().await.and(preflight.crds().await) }.await
    {
        return cause;
    }
    failure(&format!("list {} in {}", kind.plural(), session.scope()), error)
}
