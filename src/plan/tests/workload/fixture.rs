//! A pool together with its workload cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::SignedDuration;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::keys;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::{MachineRefreshStatus, WORKLOADS_SAFE};
use crate::controller::{request, workload_request};
use crate::plan::tests::fixture::{LONG_AGO, World, conditions, merge};
use crate::plan::{
    Access, Next, Plan, Report, Snapshot, Step, Subject, WatchList, WorkloadAction, Written, decide_and_report, explain,
};
use crate::view::Kind;
use crate::view::workload::{Deployment, DisruptionBudget, Focus, Item, Node, Pod, Workload};

/// What [`Cluster::outcome`] says when the old Machine is deleted, and when the pool is claimed.
pub const RETIRES: &str = "retires";
pub const STARTS: &str = "starts";

#[derive(Default)]
pub struct Cluster {
    pub world: World,
    /// Whether the workload cluster cannot be read.
    pub is_lost: bool,
    objects: Workload,
    /// By name, as JSON, so that our patches can be applied.
    nodes: BTreeMap<String, Value>,
    version: u64,
    failed_writes: BTreeMap<Written, String>,
}

pub fn merged(mut object: Value, patch: Value) -> Value {
    merge(&mut object, patch);
    object
}

pub fn named(name: &str) -> Value {
    json!({"metadata": {"namespace": "shop", "name": name}})
}

pub fn owned_by(kind: &str, name: &str) -> Value {
    json!({"metadata": {"ownerReferences": [{"apiVersion": "", "kind": kind, "name": name, "uid": ""}]}})
}

pub fn ready(status: &str) -> Value {
    json!({"status": conditions(&[("Ready", status)])})
}

impl Cluster {
    /// A pool `md` of healthy Machines with empty Nodes, whose provider allows fencing.
    pub fn with_pool_of(replicas: usize) -> Self {
        let mut cluster = Self { world: World::with_pool_of(replicas), ..Self::default() };
        let infrastructure = json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "AWSMachine"});
        for name in (0..replicas).map(|index| format!("md-{index}")) {
            cluster.machine(&name, json!({"spec": {"infrastructureRef": infrastructure}}));
            cluster.node(&name, json!({}));
        }
        cluster
    }

    /// Creates or replaces an object of the workload cluster.
    pub fn put<V: DeserializeOwned + Into<Item>>(&mut self, object: Value, patch: Value) {
        self.version += 1;
        let object = merged(merged(object, patch), json!({"metadata": {"resourceVersion": self.version.to_string()}}));
        self.objects.put(&serde_json::from_value::<V>(object).unwrap().into());
    }

    /// The Node of a Machine. It has the autoscaler's mark already, so that no test waits for ours.
    pub fn node(&mut self, machine: &str, patch: Value) {
        let annotations = json!({keys::kubernetes::SCALE_DOWN_DISABLED: "true"});
        let node = json!({"metadata": {"name": format!("node-{machine}"), "annotations": annotations}});
        let node = merged(merged(node, ready("True")), patch);
        self.nodes.insert(format!("node-{machine}"), node.clone());
        self.put::<Node>(node, json!({}));
    }

    /// Lets our writes to Machines' marks, Nodes and ledgers land, until the planner asks for no more.
    pub fn land_marks(&mut self) {
        for _ in 0..20 {
            let (Plan { reports, actions, .. }, version) = (self.plan(), self.version);
            for report in reports {
                match &report {
                    Report::MarkMachine { machine, .. } => {
                        self.machine(machine.name(), request::of_report(&report, None).body)
                    }
                    Report::UpdateRecord { record, ledger, .. } => {
                        self.world.edit_record(&record.meta.name, |record| record.ledger = Some(ledger.clone()));
                    }
                    _ => continue,
                }
                self.version += 1;
            }
            for action in &actions {
                let mut patch = workload_request::of_action(action).write.body;
                let node = match action {
                    WorkloadAction::Node(node, _) | WorkloadAction::NoteDrain(node, _) => node,
                    WorkloadAction::Announce { node, .. } => {
                        let changes = patch["status"]["conditions"].as_array_mut().unwrap();
                        let present = self.nodes[node.name()]["status"]["conditions"].as_array().unwrap();
                        let is_kept = |it: &&Value| changes.iter().all(|change| change["type"] != it["type"]);
                        let kept = Vec::from_iter(present.iter().filter(is_kept).cloned());
                        changes.retain(|change| change["$patch"].is_null());
                        changes.extend(kept);
                        node
                    }
                    _ => continue,
                };
                merge(self.nodes.get_mut(node.name()).unwrap(), patch);
                self.put::<Node>(self.nodes[node.name()].clone(), json!({}));
            }
            if self.version == version {
                return;
            }
        }
        panic!("the marks never settle: {:?}", self.writes());
    }

    pub fn label_node(&mut self, machine: &str, key: &str, value: &str) {
        let node = self.node_of(machine).clone();
        self.node(machine, merged(node, json!({"metadata": {"labels": {key: value}}})));
    }

    pub fn node_of(&self, machine: &str) -> &Value {
        &self.nodes[&format!("node-{machine}")]
    }

    /// For a test of what comes before either drain.
    pub fn leave_drains_to_cluster_api(&mut self) {
        self.policy(json!({"drain": {"by": "ClusterAPI"}}));
    }

    /// A ready pod on the Node of a Machine.
    pub fn pod(&mut self, name: &str, machine: &str, patch: Value) {
        let pod =
            merged(named(name), json!({"metadata": {"uid": name}, "spec": {"nodeName": format!("node-{machine}")}}));
        self.put::<Pod>(merged(merged(pod, owned_by("ReplicaSet", name)), ready("True")), patch);
    }

    pub fn web_pod(&mut self, name: &str, machine: &str, patch: Value) {
        let labels = json!({"metadata": {"labels": {"app": "web", keys::kubernetes::TEMPLATE_HASH: "1"}}});
        self.pod(name, machine, merged(merged(labels, owned_by("ReplicaSet", "web-1")), patch));
    }

    /// The Deployment `web`, with a ready pod `web-0`, `web-1` and so on for each of these Machines.
    pub fn web(&mut self, machines: &[&str], patch: Value) {
        let spec = json!({"replicas": machines.len(), "selector": {"matchLabels": {"app": "web"}}});
        self.put::<Deployment>(
            merged(named("web"), json!({"spec": spec, "status": {"readyReplicas": machines.len()}})),
            patch,
        );
        for (index, machine) in machines.iter().enumerate() {
            self.web_pod(&format!("web-{index}"), machine, json!({}));
        }
    }

    /// A budget over the pods of `web`, of which so many are healthy, must be, and should exist.
    pub fn budget(&mut self, name: &str, [current, desired, expected]: [i32; 3], patch: Value) {
        let status = json!({
            "currentHealthy": current, "desiredHealthy": desired, "expectedPods": expected,
            "disruptionsAllowed": (current - desired).max(0),
        });
        let budget = json!({"spec": {"selector": {"matchLabels": {"app": "web"}}}, "status": status});
        self.put::<DisruptionBudget>(merged(named(name), budget), patch);
    }

    pub fn policy(&mut self, spec: Value) {
        self.world.edit(Kind::Policy, "policy", json!({"spec": spec}));
    }

    pub fn machine(&mut self, name: &str, patch: Value) {
        self.world.edit(Kind::Machine, name, patch);
    }

    /// Notes on the Machine that its Node may have marks of ours, which comes before any of them.
    pub fn mark_node(&mut self, machine: &str) {
        self.world.annotate(Kind::Machine, machine, keys::NODE_MARKED, "true");
    }

    pub fn refuse_writes_to(&mut self, machine: &str) {
        let written = Written { kind: Kind::Machine, name: machine.to_owned(), is_status: false };
        self.failed_writes.insert(written, "An admission policy denies it.".to_owned());
    }

    /// Another pool, with one Machine `other-0` that is being deleted.
    pub fn add_departing_neighbour(&mut self) {
        self.world.add_pool("other", vec!["other-0".into()]);
        self.machine("other-0", json!({"metadata": {"deletionTimestamp": LONG_AGO}}));
        self.node("other-0", json!({}));
    }

    pub fn flag(&mut self, machines: &[&str]) {
        machines.iter().for_each(|machine| self.world.flag(machine));
        self.world.settle("md");
    }

    /// Claims and raises the pool for these Machines. The first has its spare, which is called `spare`.
    pub fn surge(&mut self, machines: &[&str]) {
        let claim = self.world.claim_for(machines);
        assert_eq!(claim.targets.len(), machines.len());
        self.world.raise(&claim, claim.replicas + u32::try_from(machines.len()).unwrap());
        self.world.add_spare("spare", true);
        self.node("spare", json!({}));
    }

    pub fn pass(&mut self, seconds: i64) {
        self.world.pass(SignedDuration::from_secs(seconds));
    }

    fn read(&self, focus: Focus) -> Snapshot {
        let (read_live_at, failed_writes) = (Some(self.world.now), self.failed_writes.clone());
        let workload = match self.is_lost {
            true => Access::Lost(Reason::WorkloadUnreachable.note("One list has failed.")),
            false => Access::Open(Arc::new(Workload { focus, read_live_at, ..self.objects.clone() })),
        };
        Snapshot {
            workload,
            read_live_at,
            failed_writes,
            ..self.world.fleet.snapshot(&Subject::pool("ns", "md"), self.world.now)
        }
    }

    /// What the planner asks to see while it has seen nothing.
    pub fn first_watch_list(&mut self) -> WatchList {
        let mut snapshot = self.read(Focus::default());
        self.world.fleet.plan(&mut snapshot, self.world.now).watch.unwrap()
    }

    /// A live read of both clusters, once the planner has all that it asks to see.
    pub fn snapshot(&mut self) -> Snapshot {
        let mut focus = Focus::default();
        for _ in 0..5 {
            let mut snapshot = self.read(focus.clone());
            let wanted = self.world.fleet.plan(&mut snapshot, self.world.now).watch.unwrap_or_default().focus;
            if wanted == focus {
                return snapshot;
            }
            focus = wanted;
        }
        panic!("the planner keeps changing what it asks to see");
    }

    /// The plan that follows once the claim's clocks have been stopped or started.
    pub fn plan(&mut self) -> Plan {
        let plan = self.decide();
        match &plan.next {
            Next::Step(Step::Amend { claim, .. }) if claim.targets.iter().all(|target| target.dropped.is_none()) => {
                self.world.annotate(Kind::MachineDeployment, "md", keys::CLAIM, claim.to_json());
                self.decide()
            }
            _ => plan,
        }
    }

    fn decide(&mut self) -> Plan {
        let snapshot = self.snapshot();
        let plan = decide_and_report(&snapshot, &self.world.fleet.settings, self.world.now);
        if self.world.move_surplus_mark(&plan) { self.decide() } else { plan }
    }

    /// Takes steps, and stores ledgers, until the planner waits.
    pub fn run(&mut self) -> Vec<String> {
        let mut taken = Vec::new();
        for _ in 0..100 {
            let Plan { next, reports, .. } = self.decide();
            let mut is_done = true;
            for report in reports {
                if let Report::UpdateRecord { record, ledger, .. } = report {
                    self.world.edit_record(&record.meta.name, |record| record.ledger = Some(ledger));
                    is_done = false;
                }
            }
            match next {
                Next::Step(step) => taken.push(self.world.take(&step)),
                _ if is_done => return taken,
                _ => {}
            }
        }
        panic!("it goes round in circles: {taken:?}");
    }

    /// The status of the record of `md-0`.
    pub fn status(&mut self) -> MachineRefreshStatus {
        let written = self.plan().reports.into_iter().find_map(|report| match report {
            Report::RecordStatus { record, status, .. } if record.machine() == "md-0" => Some(status),
            _ => None,
        });
        written.unwrap_or_else(|| self.snapshot().records["md-0"].status.clone())
    }

    /// [`STARTS`], [`RETIRES`], or else the reason for which `md-0` waits or its attempt ends.
    pub fn outcome(&mut self) -> String {
        match self.plan().next {
            Next::Step(Step::Claim { .. }) => STARTS.into(),
            Next::Step(Step::Mark { machine, .. }) if machine.name() == "md-0" => RETIRES.into(),
            Next::Step(Step::Amend { claim, .. }) => {
                format!("ends: {}", claim.targets[0].dropped.as_ref().unwrap().why.reason)
            }
            _ => self.status().waiting_on.unwrap(),
        }
    }

    /// The record's `WorkloadsSafe`, as "status reason: message".
    pub fn safety(&mut self) -> String {
        let condition =
            self.status().conditions.into_iter().find(|condition| condition.kind == WORKLOADS_SAFE).unwrap();
        format!("{:?} {}: {}", condition.status, condition.reason, condition.message)
    }

    /// What a dry run says of the pods of `md-0`.
    pub fn notes(&mut self) -> Vec<Note> {
        explain(&self.snapshot(), &self.world.fleet.settings, self.world.now, &["md-0"]).remove(0).findings
    }

    pub fn findings(&mut self) -> Vec<&'static str> {
        self.notes().iter().map(|note| note.reason.as_str()).collect()
    }

    /// Each write for the sake of the workloads, as the name of the object and what is done to it. Nothing waits for a
    /// Node's conditions, so those are left out.
    pub fn writes(&mut self) -> Vec<String> {
        let Plan { reports, actions, .. } = self.plan();
        let marks = reports.into_iter().filter_map(|report| match report {
            Report::MarkMachine { machine, mark } => Some(format!("{} {mark:?}", machine.name())),
            _ => None,
        });
        let actions = actions.into_iter().filter(|action| !matches!(action, WorkloadAction::Announce { .. }));
        let actions = actions.map(|action| match action {
            WorkloadAction::Node(node, mark) => format!("{} {mark:?}", node.name()),
            WorkloadAction::Detach(pod) => format!("{} Detach", pod.meta.name),
            WorkloadAction::ForceDelete(pod) => format!("{} ForceDelete", pod.meta.name),
            WorkloadAction::Restart { deployment, .. } => format!("{} Restart", deployment.meta.name),
            WorkloadAction::Evict { pod, .. } => format!("{} Evict", pod.meta.name),
            WorkloadAction::SkipInDrain(pod, on) => format!("{} SkipInDrain({on})", pod.meta.name),
            WorkloadAction::NoteDrain(node, _) => format!("{} NoteDrain", node.name()),
            other => format!("{other:?}"),
        });
        marks.chain(actions).filter(|write| !write.starts_with("spare ")).collect()
    }
}

/// How the cases of a test make their cluster, and what they observe of it.
pub struct Cases(pub fn() -> Cluster, pub fn(&mut Cluster) -> String);

impl Cases {
    /// Makes the change to a cluster of its own.
    #[track_caller]
    pub fn check(&self, what: &str, change: impl FnOnce(&mut Cluster), expected: &str) {
        let mut cluster = self.0();
        change(&mut cluster);
        assert_eq!(self.1(&mut cluster), expected, "{what}");
    }
}
