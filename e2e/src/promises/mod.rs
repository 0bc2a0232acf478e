//! The watcher that holds the controller to its promises, in every scenario.
//!
//! 1. A serving Machine is deleted only after its replacement is Available, or under `DeleteFirst` within the budget.
//!    A control-plane Machine is drained only after its replacement's Node is Ready.
//! 2. Only a flagged Machine or a spare is deleted, and there is at most one spare per flagged Machine. A control-plane
//!    Machine is never detached, and is deleted only by its control plane.
//! 3. The `spec` of a pool is never written, someone else's pause is never lifted, and only `Surge` pauses a pool.
//! 4. Every refresh ends or says what it waits for; then no mark is left and nothing is written. A Machine that stays
//!    has its old labels and owner.
//!
//! The fifth, that we are no worse than Cluster API alone, takes two runs to judge: see [`crate::incident`].
//!
//! It records every change in the namespace, and judges the record when the scenario ends. It
//! believes Cluster API's objects and the proxy's log, and nothing that the controller reports.

mod choices;
mod control_plane;
mod ending;
mod flags;
mod machines;
mod owner;
mod rollback;
mod tally;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use crate::api::{Api, Change, Object, kinds::*};
use crate::host::{Tasks, lock};
use crate::proxy::{Proxy, Request};
use crate::wait::until;
use crate::{Providers, keys};
pub use tally::Tally;

/// What the test itself causes. None excuses a deletion by the controller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Allow {
    /// Someone else deletes this Machine.
    DeletionOf(String),
    /// Cluster API deletes Machines of its choice in this pool: the test lifted our pause, say.
    DeletionsIn(String),
    /// Cluster API makes and deletes Machines in this pool, for a new template.
    Rollout(String),
    /// The scenario ends while a refresh is under way, with its marks in place.
    Unfinished,
    /// The controller's requests may be refused for lack of permission.
    Forbidden,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub promise: u8,
    pub what: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "promise {} is broken: {}", self.promise, self.what)
    }
}

/// A namespace, and the controller's way to it.
#[derive(Clone)]
pub(crate) struct Site {
    pub api: Api,
    pub proxy: Proxy,
}

impl Site {
    /// Whether a workload cluster is one Cluster's share of a server. An in-memory one is seen in all its namespaces.
    pub fn is_shared(&self) -> bool {
        !self.api.namespace().is_empty()
    }

    /// The objects of this kind that belong to a workload cluster.
    pub async fn list(&self, kind: Kind) -> Result<Vec<Object>> {
        if kind == NODE && self.is_shared() {
            return self.api.list_labelled(NODE, &format!("{}={}", keys::TENANT, self.api.namespace())).await;
        }
        self.api.list(kind).await
    }
}

#[derive(Default)]
pub struct Promises {
    watched: Vec<Kind>,
    changes: Arc<Mutex<Vec<Change>>>,
    allowed: Mutex<Vec<Allow>>,
    expected: Mutex<Vec<Violation>>,
    /// The last is where the Clusters are now.
    managements: Mutex<Vec<Site>>,
    workloads: Mutex<Vec<Site>>,
    recorders: Tasks,
}

impl Promises {
    pub(crate) fn new(providers: Providers) -> Self {
        let mut watched =
            vec![MACHINE, MACHINE_SET, MACHINE_DEPLOYMENT, CLUSTER, MACHINE_REFRESH, REMEDIATION, REFRESH_POLICY];
        watched.push(match providers {
            Providers::Simulated => MACHINE_POOL,
            Providers::Real => KUBEADM_CONTROL_PLANE,
        });
        Self { watched, ..Self::default() }
    }

    pub fn allow(&self, allowance: Allow) {
        lock(&self.allowed).push(allowance);
    }

    /// For a test of the watcher: these violations have been asserted, and do not fail the scenario.
    pub fn expect_broken(&self, violations: Vec<Violation>) {
        lock(&self.expected).extend(violations);
    }

    /// The violations so far, but for what is left at the end.
    pub async fn violations(&self) -> Result<Vec<Violation>> {
        self.catch_up().await?;
        let (history, allowed) = (self.history(), lock(&self.allowed).clone());
        let writes: Vec<Request> = self.managements().iter().flat_map(|site| site.proxy.writes()).collect();
        Ok([
            machines::judge(&history, &writes, &allowed),
            owner::judge(&history, &writes),
            rollback::judge(&history),
            control_plane::judge(&history, &writes),
        ]
        .concat())
    }

    pub(crate) async fn tally(&self, pool: &str, since: u64) -> Result<Tally> {
        self.catch_up().await?;
        Ok(Tally::of(&self.history(), pool, since))
    }

    /// Every change seen so far, oldest first.
    pub fn history(&self) -> Vec<Change> {
        let mut history = lock(&self.changes).clone();
        history.sort_by_key(|change| change.object.revision());
        history
    }

    pub(crate) async fn watch_management(&self, site: Site) -> Result<()> {
        for &kind in &self.watched {
            let mut watch = site.api.watch(kind).await?;
            let changes = self.changes.clone();
            self.recorders.spawn(async move {
                loop {
                    let change = watch.next().await;
                    lock(&changes).push(change);
                }
            });
        }
        lock(&self.managements).push(site);
        Ok(())
    }

    pub(crate) fn watch_workload(&self, site: Site) {
        lock(&self.workloads).push(site);
    }

    pub(crate) fn managements(&self) -> Vec<Site> {
        lock(&self.managements).clone()
    }

    pub(crate) fn workloads(&self) -> Vec<Site> {
        lock(&self.workloads).clone()
    }

    pub(crate) fn stop(&self) {
        self.recorders.stop();
    }

    fn allows(&self, allowance: &Allow) -> bool {
        lock(&self.allowed).contains(allowance)
    }

    /// Waits until the record holds everything that had happened when this was called.
    async fn catch_up(&self) -> Result<()> {
        for &kind in &self.watched {
            let before = self.latest(kind);
            let mut present = HashMap::new();
            for site in self.managements() {
                present.extend(site.api.list(kind).await?.iter().map(|one| (one.uid().to_owned(), one.revision())));
            }
            until(&format!("the watcher has seen every {}", kind.name), async || {
                let seen = self.latest(kind);
                Ok(present
                    .iter()
                    .all(|(uid, &revision)| seen.get(uid).is_some_and(|last| last.object.revision() >= revision))
                    && before.keys().all(|uid| present.contains_key(uid) || seen[uid].gone))
            })
            .await?;
        }
        Ok(())
    }

    fn latest(&self, kind: Kind) -> HashMap<String, Change> {
        let changes = lock(&self.changes);
        changes
            .iter()
            .filter(|change| change.kind == kind)
            .map(|change| (change.object.uid().to_owned(), change.clone()))
            .collect()
    }
}
