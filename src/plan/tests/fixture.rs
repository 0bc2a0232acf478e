//! A fleet of healthy pools, written as the API server would send it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::claim::{Claim, Target};
use crate::api::condition::Condition;
use crate::api::keys::{self, capi};
use crate::api::refresh::MachineRefreshStatus;
use crate::controller::request;
use crate::fleet::{Change, DryRun, Fleet};
use crate::plan::{Next, Plan, Report, Settings, Step, Subject};
use crate::runtime::api::Verb;
use crate::view::{InfrastructureMachine, Kind, MachineRefresh, Object};

pub const LONG_AGO: &str = "2026-01-01T00:00:00Z";

pub struct World {
    pub fleet: Fleet,
    pub now: Timestamp,
    /// The key of the pool that the helpers with no such argument are about.
    pub pool: String,
    /// The `cloned-from-name` of every infrastructure machine.
    pub cloned_from: Option<String>,
    objects: BTreeMap<(Kind, String), Value>,
    version: u64,
}

pub fn conditions(of: &[(&str, &str)]) -> Value {
    let condition =
        |(kind, status): &(&str, &str)| json!({"type": kind, "status": status, "lastTransitionTime": LONG_AGO});
    json!({"conditions": Vec::from_iter(of.iter().map(condition))})
}

impl Default for World {
    fn default() -> Self {
        Self::with_fleet_budget(20)
    }
}

impl World {
    /// A Cluster `prod` in contact, with no pools.
    pub fn with_fleet_budget(budget: usize) -> Self {
        let (fleet, now) = (Fleet::new(Settings::default(), budget), "2026-02-01T00:00:00Z".parse().unwrap());
        let mut world = Self {
            fleet,
            now,
            pool: "md".into(),
            cloned_from: Some("image".into()),
            objects: BTreeMap::new(),
            version: 0,
        };
        for &kind in Kind::ALL {
            world.fleet.store.apply(Change::ListEnded(kind));
        }
        let status = conditions(&[("Paused", "False"), ("RemoteConnectionProbe", "True")]);
        world.edit(Kind::Cluster, "prod", json!({"status": status}));
        world
    }

    /// A pool `md` whose Machines are `md-0`, `md-1` and so on, on `node-md-0` and so on.
    pub fn with_pool_of(replicas: usize) -> Self {
        let mut world = Self::default();
        world.add_pool("md", (0..replicas).map(|index| format!("md-{index}")).collect());
        world
    }

    pub fn add_pool(&mut self, pool: &str, machines: Vec<String>) {
        let spec = json!({"clusterName": "prod", "replicas": machines.len()});
        self.edit(Kind::MachineDeployment, pool, json!({"spec": spec, "status": conditions(&[("Paused", "False")])}));
        self.add_set(pool, pool, machines.len());
        machines.iter().for_each(|name| self.add_machine(pool, pool, name));
    }

    pub fn add_set(&mut self, pool: &str, name: &str, replicas: usize) {
        let metadata = owned_by(pool, "MachineDeployment", pool);
        let status = conditions(&[("Paused", "False")]);
        self.edit(
            Kind::MachineSet,
            name,
            json!({"metadata": metadata, "spec": {"replicas": replicas}, "status": status}),
        );
    }

    pub fn add_machine(&mut self, pool: &str, set: &str, name: &str) {
        let mut status = conditions(&[("NodeReady", "True"), ("Available", "True")]);
        status["nodeRef"] = json!({"name": format!("node-{name}")});
        let metadata = owned_by(pool, "MachineSet", set);
        let machine = json!({"metadata": metadata, "spec": {"clusterName": "prod"}, "status": status});
        self.edit(Kind::Machine, name, machine);
    }

    /// Creates the object, or merges into it. Returns whom that wakes.
    pub fn edit(&mut self, kind: Kind, name: &str, patch: Value) -> BTreeSet<Subject> {
        self.version += 1;
        let new = || json!({"metadata": {"namespace": "ns", "name": name, "uid": name, "creationTimestamp": LONG_AGO}});
        let object = self.objects.entry((kind, name.to_owned())).or_insert_with(new);
        merge(object, patch);
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        self.fleet.store.apply(Change::Watched(kind.parse(&object.to_string()).unwrap()))
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        let object = self.objects.remove(&(kind, name.to_owned())).unwrap();
        self.fleet.store.apply(Change::Deleted(kind.parse(&object.to_string()).unwrap()));
    }

    /// For a record that the planner has made, which exists only as a view.
    pub fn edit_record(&mut self, name: &str, edit: impl FnOnce(&mut MachineRefresh)) {
        let mut record = MachineRefresh::clone(self.fleet.store.records.get("ns", name).unwrap());
        edit(&mut record);
        record.meta.version += 1;
        self.fleet.store.apply(Change::Watched(record.into()));
    }

    pub fn delete_record(&mut self, name: &str) {
        let record = self.fleet.store.records.get("ns", name).unwrap().clone();
        self.fleet.store.apply(Change::Deleted(Object::MachineRefresh(record)));
    }

    /// Writes our condition on the Machines of its pool, as the controller would.
    pub fn post(&mut self) {
        for report in self.plan(&self.pool.clone()).reports {
            if let Report::Dismiss { machine, requests } = report {
                self.annotate(Kind::Machine, machine.name(), keys::DISMISSED, requests);
            }
        }
        for report in self.plan(&self.pool.clone()).reports {
            let (name, ours) = match report {
                Report::SetCondition { kind: Kind::Machine, on, condition } => (on.name, Some(json!(condition))),
                Report::RemoveCondition { kind: Kind::Machine, on, .. } => (on.name, None),
                _ => continue,
            };
            let all = self.objects[&(Kind::Machine, name.clone())]["status"]["conditions"].as_array().unwrap();
            let theirs = all.iter().filter(|condition| condition["type"] != keys::REFRESHING).cloned();
            self.edit(Kind::Machine, &name, json!({"status": {"conditions": Vec::from_iter(theirs.chain(ours))}}));
        }
    }

    pub fn posted_on(&self, machine: &str) -> Option<&Condition> {
        Some(&self.fleet.store.machines.get("ns", machine)?.refreshing.as_ref()?.condition)
    }

    pub fn annotate(&mut self, kind: Kind, name: &str, key: &str, value: impl Serialize) {
        self.edit(kind, name, json!({"metadata": {"annotations": {key: value}}}));
    }

    pub fn flag(&mut self, machine: &str) {
        self.annotate(Kind::Machine, machine, keys::REFRESH, "");
    }

    pub fn pass(&mut self, time: SignedDuration) {
        self.now += time;
    }

    /// Stores the pool's PoolRefresh and records as the controller would, and takes no step.
    pub fn settle(&mut self, pool: &str) -> DryRun {
        let dry_run = self.fleet.dry_run(&Subject::pool("ns", pool), self.now);
        let records = dry_run.snapshot.records.values().cloned().map(Object::MachineRefresh);
        for object in records.chain(dry_run.snapshot.pool_refresh.clone().map(Object::PoolRefresh)) {
            self.fleet.store.apply(Change::Watched(object));
        }
        dry_run
    }

    /// One decision, as on a live read.
    pub fn plan(&mut self, pool: &str) -> Plan {
        let mut snapshot = self.fleet.snapshot(&Subject::pool("ns", pool), self.now);
        snapshot.read_live_at = Some(self.now);
        let infrastructure = InfrastructureMachine { cloned_from: self.cloned_from.clone(), ..Default::default() };
        snapshot.infrastructure = snapshot.machines.keys().map(|it| (it.clone(), Ok(infrastructure.clone()))).collect();
        self.fleet.plan(&mut snapshot, self.now)
    }

    /// Flags the Machines of `md`, and returns the claim that the planner would make.
    pub fn claim_for(&mut self, machines: &[&str]) -> Claim {
        machines.iter().for_each(|machine| self.flag(machine));
        self.settle("md");
        let Next::Step(Step::Claim { claim, .. }) = self.plan("md").next else { panic!("the pool is not claimed") };
        claim
    }

    /// A pool of this size that is raised for `md-0`, and has made a Machine called `spare`.
    pub fn surging(replicas: u32, spare_is_ready: bool) -> Self {
        let mut world = Self::with_pool_of(replicas as usize);
        let claim = world.claim_for(&["md-0"]);
        world.raise(&claim, replicas + 1);
        world.add_spare("spare", spare_is_ready);
        world
    }

    pub fn claim(&self) -> &Claim {
        self.fleet.store.deployments.get("ns", "md").unwrap().readable_claim().unwrap()
    }

    /// The condition that the next plan sets on an object of this kind.
    pub fn next_condition(&mut self, on: Kind) -> Option<Condition> {
        self.plan("md").reports.into_iter().find_map(|report| match report {
            Report::SetCondition { kind, condition, .. } if kind == on => Some(condition),
            _ => None,
        })
    }

    /// A health check that asks us, and finds so many of these Machines of `md` healthy.
    pub fn health_check(&mut self, targets: Range<usize>, healthy: usize, allows_remediation: &str) {
        let mut status = conditions(&[("RemediationAllowed", allows_remediation)]);
        status["targets"] = targets.map(|index| format!("md-{index}")).collect();
        status["currentHealthy"] = healthy.into();
        let remediation = json!({"templateRef": {"kind": "RefreshRemediationTemplate"}});
        let spec = json!({"clusterName": "prod", "remediation": remediation});
        self.edit(Kind::HealthCheck, "check", json!({"spec": spec, "status": status}));
    }

    /// Stores the claim, with the pause acknowledged, and raises its set now.
    pub fn raise(&mut self, claim: &Claim, replicas: u32) {
        let annotations = json!({keys::CLAIM: claim.to_json(), capi::PAUSED: keys::OURS});
        let status = conditions(&[("Paused", "True")]);
        self.edit(Kind::MachineDeployment, "md", json!({"metadata": {"annotations": annotations}, "status": status}));
        let surge = json!({"annotations": {keys::SURGE: self.now}});
        self.edit(Kind::MachineSet, &claim.set, json!({"metadata": surge, "spec": {"replicas": replicas}}));
    }

    /// A Machine of `md` that is made now.
    pub fn add_spare(&mut self, name: &str, is_ready: bool) {
        self.add_machine("md", "md", name);
        self.edit(Kind::Machine, name, json!({"metadata": {"creationTimestamp": self.now}}));
        self.set_ready(name, is_ready);
    }

    pub fn set_ready(&mut self, machine: &str, is_ready: bool) {
        let status = if is_ready { "True" } else { "False" };
        let status = conditions(&[("NodeReady", status), ("Available", status)]);
        self.edit(Kind::Machine, machine, json!({"status": status}));
    }

    /// Stores what the planner wants changed in the claim, and returns its first target.
    pub fn amend(&mut self) -> Target {
        if let Next::Step(Step::Amend { claim, .. }) = self.plan("md").next {
            self.annotate(Kind::MachineDeployment, "md", keys::CLAIM, claim.to_json());
        }
        self.claim().targets[0].clone()
    }

    pub fn next_step(&mut self) -> Option<String> {
        match self.plan("md").next {
            Next::Step(step) => Some(step.describe()),
            _ => None,
        }
    }

    pub fn policy(&mut self, spec: Value) {
        self.edit(Kind::Policy, "policy", json!({"spec": spec}));
    }

    /// The strategy with which this Machine starts now, or else the reason for which it waits.
    pub fn start_of(&mut self, machine: &str) -> String {
        let dry_run = self.settle(&self.pool.clone());
        match dry_run.step {
            Some(Step::Claim { claim, .. }) if claim.target(machine).is_some() => "Surge".to_owned(),
            Some(Step::Begin { attempt, .. }) if attempt.target.machine == machine => attempt.strategy.to_string(),
            _ => dry_run.snapshot.records[machine].status.waiting_on.clone().unwrap(),
        }
    }

    /// Takes the planner's next step, as an API server would. Cluster API only acknowledges pauses.
    pub fn take_step(&mut self) -> Option<String> {
        let pool = self.pool.clone();
        self.settle(&pool);
        let Next::Step(step) = self.plan(&pool).next else { return None };
        let ((kind, meta), write) = (step.object(), request::of_step(&step));
        let patch = match (&step, write.verb) {
            (Step::SetClonedFrom { name, .. }, _) => {
                self.cloned_from = Some(name.clone());
                return Some(step.describe());
            }
            (_, Verb::Delete) => json!({"metadata": {"deletionTimestamp": self.now}}),
            (_, Verb::JsonPatch) => self.patched_conditions(&meta.name, &write.body),
            _ => write.body,
        };
        self.edit(kind, &meta.name, patch);
        if let Step::PauseSet { .. } | Step::ResumeSet { .. } = step {
            let status = if matches!(step, Step::PauseSet { .. }) { "True" } else { "False" };
            self.edit(kind, &meta.name, json!({"status": conditions(&[("Paused", status)])}));
        }
        Some(step.describe())
    }

    pub fn machine(&self, name: &str) -> &Value {
        &self.objects[&(Kind::Machine, name.to_owned())]
    }

    /// Applies a JSON patch whose first operation is the precondition.
    fn patched_conditions(&self, machine: &str, operations: &Value) -> Value {
        let mut all = self.machine(machine)["status"]["conditions"].as_array().unwrap().clone();
        for operation in &operations.as_array().unwrap()[1..] {
            let place = operation["path"].as_str().unwrap().strip_prefix("/status/conditions/").unwrap();
            match (operation["op"].as_str().unwrap(), place.parse::<usize>()) {
                ("remove", Ok(index)) => drop(all.remove(index)),
                ("replace", Ok(index)) => all[index] = operation["value"].clone(),
                _ => all.push(operation["value"].clone()),
            }
        }
        json!({"status": {"conditions": all}})
    }

    /// Sets one of a Machine's conditions as of now, and leaves the others.
    pub fn set_condition(&mut self, machine: &str, kind: &str, status: &str, reason: &str) {
        let mut all = self.machine(machine)["status"]["conditions"].as_array().unwrap().clone();
        all.retain(|condition| condition["type"] != kind);
        all.push(json!({"type": kind, "status": status, "reason": reason, "lastTransitionTime": self.now}));
        self.edit(Kind::Machine, machine, json!({"status": {"conditions": all}}));
    }

    /// Takes steps until the planner waits.
    pub fn run(&mut self) -> Vec<String> {
        let taken = Vec::from_iter(std::iter::from_fn(|| self.take_step()).take(100));
        assert!(taken.len() < 100, "it goes round in circles: {taken:?}");
        taken
    }

    /// Cluster API has begun to drain it.
    pub fn drain(&mut self, machine: &str) {
        let deleting =
            json!({"type": "Deleting", "status": "True", "reason": "DrainingNode", "lastTransitionTime": self.now});
        let metadata = json!({"deletionTimestamp": self.now});
        self.edit(Kind::Machine, machine, json!({"metadata": metadata, "status": {"conditions": [deleting]}}));
    }

    /// The reason of the record's `Succeeded` condition, once it is settled.
    pub fn reason_of(&mut self, record: &str) -> String {
        self.status_of(record).conditions.last().unwrap().reason.clone()
    }

    pub fn message_of(&mut self, record: &str) -> String {
        self.status_of(record).message.clone().unwrap()
    }

    fn status_of(&mut self, record: &str) -> &MachineRefreshStatus {
        self.settle(&self.pool.clone());
        &self.fleet.store.records.get("ns", record).unwrap().status
    }
}

fn owned_by(pool: &str, kind: &str, name: &str) -> Value {
    let owner = json!({"apiVersion": "", "kind": kind, "name": name, "uid": ""});
    json!({"labels": {capi::DEPLOYMENT_NAME: pool}, "ownerReferences": [owner]})
}

pub fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(fields)) => fields.into_iter().for_each(|(key, value)| match value {
            Value::Null => drop(target.remove(&key)),
            value => merge(target.entry(key).or_insert_with(|| json!({})), value),
        }),
        (target, other) => *target = other,
    }
}
