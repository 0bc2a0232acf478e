//! The controller's own cache, filled once from lists, so that its planner can be asked.

use std::sync::Arc;

use anyhow::Result;
use futures::future::join_all;

use super::session::Session;
use crate::error::Error;
use crate::fleet::Change;
use crate::text::listed;
use crate::view::{self, Kind, Machine, MachineDeployment, MachineRefresh, Object, Pool, View};

/// A cluster may lack these, and a user who works on MachineDeployments needs no right to them.
const OPTIONAL: [Kind; 3] = [Kind::ControlPlane, Kind::MachinePool, Kind::FleetPolicy];

impl Session {
    /// Lists every kind that the user may list. It is an error if they may not list a `required` one.
    pub async fn load(&mut self, required: &[Kind]) -> Result<()> {
        self.load_only(Kind::ALL, required).await
    }

    pub async fn load_only(&mut self, kinds: &[Kind], required: &[Kind]) -> Result<()> {
        let lists = join_all(kinds.iter().map(|kind| list(self, *kind))).await;
        for (&kind, list) in kinds.iter().zip(lists) {
            self.fleet.store.apply(Change::ListBegan(kind));
            match list {
                Ok(objects) => objects.into_iter().for_each(|object| self.put(object)),
                Err(error) if error.is_not_found() && OPTIONAL.contains(&kind) => {}
                Err(error) if OPTIONAL.contains(&kind) && !required.contains(&kind) => {
                    self.unlisted.push((kind, error))
                }
                Err(error) if error.code() == Some(403) && !required.contains(&kind) => self.forbidden.push(kind),
                Err(error) => return Err(self.explain_failed_list(kind, &error).await),
            }
            self.fleet.store.apply(Change::ListEnded(kind));
        }
        Ok(())
    }

    /// Adds or replaces an object in memory. Nothing is written to the cluster.
    pub fn put(&mut self, object: impl Into<Object>) {
        self.fleet.store.apply(Change::Watched(object.into()));
    }

    pub fn may_list(&self, kinds: &[Kind]) -> bool {
        !kinds.iter().any(|kind| self.forbidden.contains(kind) || self.unlisted.iter().any(|(it, _)| it == kind))
    }

    /// Whether the planner would see a pool as the controller does.
    pub fn has_whole_pools(&self) -> bool {
        self.may_list(&[Kind::Cluster, Kind::MachineDeployment, Kind::MachineSet, Kind::Machine])
    }

    /// "you may not list machinesets, machines", if that is so.
    pub fn missing_rights(&self) -> Option<String> {
        let kinds = listed(self.forbidden.iter().map(|kind| kind.plural()));
        (!kinds.is_empty()).then(|| format!("you may not list {kinds}"))
    }

    /// A Machine's MachineRefresh: an open one, or else the one that is named after it.
    pub fn record_of(&self, namespace: &str, machine: &str) -> Option<&Arc<MachineRefresh>> {
        let records = &self.fleet.store.records;
        let named = records.get(namespace, machine).filter(|record| record.machine() == machine);
        let open = || records.in_namespace(namespace).find(|record| record.machine() == machine && record.is_open());
        named.filter(|record| record.is_open()).or_else(open).or(named)
    }

    pub fn records_in(&self, pool: Pool) -> impl Iterator<Item = &Arc<MachineRefresh>> + use<'_> {
        self.fleet.store.records.children(&pool.meta().namespace, &pool.key())
    }

    pub fn machine_of(&self, record: &MachineRefresh) -> Option<&Arc<Machine>> {
        self.fleet.store.machines.get(&record.meta.namespace, record.machine())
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
        Kind::MachinePool => views::<view::MachinePool>(session).await,
        Kind::ControlPlane => views::<view::ControlPlane>(session).await,
        Kind::Machine => {
            Ok(session.list(kind, None).await?.into_iter().map(|view::WithAddresses(it)| it.into()).collect())
        }
        Kind::HealthCheck => views::<view::HealthCheck>(session).await,
        Kind::MachineRefresh => views::<MachineRefresh>(session).await,
        Kind::PoolRefresh => views::<view::PoolRefresh>(session).await,
        Kind::Policy => views::<view::Policy>(session).await,
        Kind::Remediation => views::<view::Remediation>(session).await,
        Kind::FleetPolicy => {
            Ok(session.list_at::<view::FleetPolicy>(&kind.path(""), None).await?.into_iter().map(Into::into).collect())
        }
    }
}
