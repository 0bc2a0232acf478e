//! The objects that one decision is about.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::Census;
use crate::api::pool::PoolKind;
use crate::api::reason::{Note, Reason};
use crate::view::workload::Workload;
use crate::view::{
    Cluster, ControlPlane, ControlPlaneVersions, Governing, HealthCheck, InfrastructureMachine, Kind, Machine,
    MachineDeployment, MachinePool, MachineRefresh, MachineSet, Object, Policy, Pool, PoolRefresh, Remediation,
    Remediator,
};

/// What one decision is about. No two decisions about one subject run at once.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subject {
    pub namespace: String,
    pub scope: Scope,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    /// A pool, by its [key](crate::api::pool), with its sets, Machines and records.
    Pool(String),
    /// A Machine outside any pool, or the name of one in a record that no pool has taken up.
    Machine(String),
    /// The status of the namespace's policies. The empty namespace has the FleetRefreshPolicies.
    #[default]
    Policies,
}

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub subject: Subject,
    pub cluster: Option<Arc<Cluster>>,
    pub machine_deployment: Option<Arc<MachineDeployment>>,
    pub control_plane: Option<Arc<ControlPlane>>,
    pub machine_pool: Option<Arc<MachinePool>>,
    pub sets: BTreeMap<String, Arc<MachineSet>>,
    pub machines: BTreeMap<String, Arc<Machine>>,
    /// The flagged Machines that a live read did not find in the pool, and has not asked for by name.
    pub unread_machines: BTreeSet<String>,
    /// By the name of a control-plane Machine with an attempt: its infrastructure machine, or why the API server does not
    /// give us that. Only a live read has them.
    pub infrastructure: BTreeMap<String, Result<InfrastructureMachine, String>>,
    /// Of the Cluster's control plane, as last read.
    pub versions: Option<ControlPlaneVersions>,
    /// Of those that have ended, only the ones that can matter: see `fleet/records.rs`.
    pub records: BTreeMap<String, Arc<MachineRefresh>>,
    /// By Machine: records that were deleted a moment ago.
    pub deleted_records: BTreeMap<String, Arc<MachineRefresh>>,
    /// The Machines whose name a record about another Machine has taken.
    pub names_taken: BTreeSet<String>,
    pub pool_refresh: Option<Arc<PoolRefresh>>,
    pub policies: Vec<Arc<Policy>>,
    /// By Machine: the request of a health check that stands.
    pub remediations: BTreeMap<String, Arc<Remediation>>,
    /// By the name of a Machine with a reboot: what its remediator has, or why the API server does not give us that. Only
    /// a live read has them.
    pub remediators: BTreeMap<String, Result<Remediator, String>>,
    /// The Cluster's health checks that ask us. `None` if they have nothing to do with these Machines.
    pub health_checks: Vec<CheckLoad>,
    /// The Cluster's other pools. `None` while this one has no work.
    pub neighbours: Census,
    /// What the last plan asked to see of the workload cluster.
    pub workload: Access,
    /// The shared budgets' answer to the plan's demand.
    pub grant: Option<Grant>,
    /// When the pool was read from the API server itself. `None` for a snapshot of the cache.
    pub read_live_at: Option<Timestamp>,
    /// When that read began.
    pub live_read_began: Option<Timestamp>,
    /// The error with which the last step or live read failed.
    pub last_error: Option<String>,
    /// The reports that failed when they were last sent, each with its error.
    pub failed_writes: BTreeMap<Written, String>,
    /// The steps that the API server answered with an error when they were last sent.
    pub failed_steps: BTreeMap<StepId, FailedStep>,
}

/// The same for each try of a step, whatever version of the object that holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StepId {
    pub object: String,
    pub step: &'static str,
}

#[derive(Clone, Debug)]
pub struct FailedStep {
    /// What the step does, and the error.
    pub message: String,
    /// Whether the server has said no, and not failed itself.
    pub is_refusal: bool,
    pub first: Timestamp,
    pub last: Timestamp,
}

impl FailedStep {
    /// Whether it has failed for long enough that another try is unlikely to help.
    pub fn is_lasting(&self) -> bool {
        self.last.duration_since(self.first) >= SignedDuration::from_secs(if self.is_refusal { 5 } else { 60 })
    }
}

/// A MachineHealthCheck that asks us, and what we know of its targets.
#[derive(Clone, Debug)]
pub struct CheckLoad {
    pub check: Arc<HealthCheck>,
    /// How many of its targets are not healthy for a reason that we know: a request stands, or a spare boots.
    pub explained: usize,
    /// How many of its targets have `HealthCheckSucceeded`, which every check that watches them writes.
    pub passing: usize,
}

/// What can be seen of the workload cluster.
#[derive(Clone, Debug, Default)]
pub enum Access {
    /// `--workload-access=false`.
    #[default]
    Off,
    Lost(Note),
    /// Empty until a plan has asked for something.
    Open(Arc<Workload>),
}

/// How many of the Machines that it asked for a pool may start, and which budget holds back the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Grant {
    pub machines: usize,
    pub limit: Option<Reason>,
}

/// What a report writes to. An admission policy may refuse a write to an object, and allow one to its status.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Written {
    pub kind: Kind,
    pub name: String,
    pub is_status: bool,
}

impl Snapshot {
    /// `None` if it does not exist, or its kind is not watched.
    pub fn pool(&self) -> Option<Pool<'_>> {
        match self.subject.pool_kind()? {
            PoolKind::MachineDeployment => self.machine_deployment.as_ref().map(Pool::MachineDeployment),
            PoolKind::MachineSet => self.sets.get(self.subject.name()).map(Pool::MachineSet),
            PoolKind::KubeadmControlPlane => self.control_plane.as_ref().map(Pool::ControlPlane),
            PoolKind::MachinePool => self.machine_pool.as_ref().map(Pool::MachinePool),
        }
    }

    pub fn governing(&self) -> Governing<'_> {
        let governed = self.cluster.as_ref().zip(self.pool());
        governed.map(|(cluster, pool)| Governing::of(&self.policies, cluster, pool)).unwrap_or_default()
    }

    /// Takes in the reply to a write or a live read, so that the next decision follows from it.
    pub fn absorb(&mut self, object: Object) {
        let name = object.meta().name.clone();
        match object {
            Object::Cluster(cluster) => self.cluster = Some(cluster),
            Object::MachineDeployment(deployment) => self.machine_deployment = Some(deployment),
            Object::ControlPlane(control_plane) => self.control_plane = Some(control_plane),
            Object::MachinePool(pool) => self.machine_pool = Some(pool),
            Object::PoolRefresh(pool_refresh) => self.pool_refresh = Some(pool_refresh),
            Object::MachineSet(set) => drop(self.sets.insert(name, set)),
            Object::Machine(machine) => drop(self.machines.insert(name, machine)),
            Object::MachineRefresh(record) => drop(self.records.insert(name, record)),
            Object::Remediation(request) => drop(self.remediations.insert(name, request)),
            Object::HealthCheck(_) | Object::Policy(_) | Object::FleetPolicy(_) => {}
        }
    }

    /// The Machines that count against the budgets even without a claim.
    pub fn retiring(&self) -> impl Iterator<Item = Object> {
        self.machines
            .values()
            .filter(|m| m.retirement.is_some() || m.attempt.is_some() || m.awaits_its_reboot())
            .cloned()
            .map(Object::Machine)
    }

    /// Whether it has marks of a claim, and no claim. Either they are strays, or the pool was read before they were.
    pub fn lacks_claim(&self) -> bool {
        self.machine_deployment.as_ref().is_some_and(|pool| pool.claim.is_none())
            && (self.sets.values().any(|set| set.surge.is_some())
                || self.machines.values().any(|m| m.has_our_finalizer() && m.attempt.is_none()))
    }

    /// The Cluster that the subject belongs to, even when most of its objects are gone.
    pub fn cluster_name(&self) -> Option<&str> {
        let of_pool = self.pool().map(Pool::cluster).filter(|cluster| !cluster.is_empty());
        let of_machine = || self.machines.values().next().map(|machine| machine.cluster.as_str());
        of_pool.or_else(of_machine).or_else(|| self.records.values().find_map(|record| record.cluster()))
    }
}

impl Subject {
    pub fn pool(namespace: &str, key: &str) -> Self {
        Self { namespace: namespace.to_owned(), scope: Scope::Pool(key.to_owned()) }
    }

    pub fn of(pool: Pool) -> Self {
        Self { namespace: pool.meta().namespace.clone(), scope: Scope::Pool(pool.key()) }
    }

    pub fn of_machine(machine: &Machine) -> Self {
        Self::pool_or_machine(&machine.meta.namespace, machine.pool(), machine.name())
    }

    pub fn of_record(record: &MachineRefresh) -> Self {
        Self::pool_or_machine(&record.meta.namespace, record.pool(), record.machine())
    }

    fn pool_or_machine(namespace: &str, pool: Option<&str>, machine: &str) -> Self {
        let scope = pool.map_or_else(|| Scope::Machine(machine.to_owned()), |pool| Scope::Pool(pool.to_owned()));
        Self { namespace: namespace.to_owned(), scope }
    }

    pub fn pool_key(&self) -> Option<&str> {
        if let Scope::Pool(key) = &self.scope { Some(key) } else { None }
    }

    pub fn pool_kind(&self) -> Option<PoolKind> {
        Some(PoolKind::of(self.pool_key()?).0)
    }

    pub fn pool_refresh_name(&self) -> String {
        self.pool_kind().map(|kind| kind.pool_refresh_name(self.name())).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        match &self.scope {
            Scope::Pool(key) => PoolKind::of(key).1,
            Scope::Machine(name) => name,
            Scope::Policies => "",
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.scope {
            Scope::Pool(key) => write!(f, "{} {}/{}", PoolKind::of(key).0, self.namespace, self.name()),
            Scope::Machine(name) => write!(f, "Machine {}/{name}", self.namespace),
            Scope::Policies if self.namespace.is_empty() => write!(f, "the FleetRefreshPolicies"),
            Scope::Policies => write!(f, "the RefreshPolicies of {}", self.namespace),
        }
    }
}
