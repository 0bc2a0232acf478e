//! The workload cluster of a schedule: its objects, now and at each earlier instant.

mod controllers;
mod watcher;

use std::sync::Arc;

use serde_json::{Value, from_value, json};

pub use self::watcher::Watcher;
use super::{Millis, Table, Who, World, name_of, named};
use crate::api::keys::kubernetes::ZONE;
use crate::view::workload::{
    Attachment, Deployment, DisruptionBudget, Item, Node, Pod, StatefulSet, Taint, Volume, VolumeClaim,
};
use crate::view::{Machine, Meta};

const HOSTNAME: &str = "kubernetes.io/hostname";

#[derive(Clone, Default)]
pub struct WorkloadCluster {
    version: u64,
    pub nodes: Table<Node>,
    pub pods: Table<Pod>,
    pub applications: Table<Application>,
}

/// A Deployment, or a StatefulSet of one pod with a volume. Its pods have its name as their label `app`.
#[derive(Clone, Default)]
pub struct Application {
    pub replicas: usize,
    /// Of its disruption budget, if it has one.
    pub min_available: Option<usize>,
    /// Whether an operator owns the budget, and moves the pods when their Node is drained.
    pub has_operator: bool,
    pub volume: Option<Storage>,
    /// Whether its pods ask not to be disrupted.
    is_protected: bool,
    status: Status,
    /// The Deployment, budget, claim, volume and attachment, as the controller reads them.
    objects: Vec<Item>,
    restarted_at: Option<String>,
    attached_to: Option<String>,
}

/// What `objects` was made from: the count of healthy pods and of all, the restart and the attachment.
type Status = Option<([usize; 2], Option<String>, Option<String>)>;

#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    OnNode(String),
    InZone(String),
    Anywhere,
}

impl WorkloadCluster {
    pub fn pods_on<'a>(&'a self, node: &'a str) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.pods.values().filter(move |pod| pod.node == node)
    }

    pub fn pods_of<'a>(&'a self, application: &'a str) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.pods.values().filter(move |pod| pod.labels["app"] == application)
    }

    pub fn application_of(&self, pod: &Pod) -> Option<&Arc<Application>> {
        self.applications.get(&pod.labels["app"])
    }

    /// Whether the eviction API refuses the pod now, by the default `IfHealthyBudget`.
    pub fn refuses_eviction(&self, pod: &Pod) -> bool {
        let healthy = self.pods_of(&pod.labels["app"]).filter(|pod| is_healthy(pod)).count();
        let wanted = self.application_of(pod).and_then(|application| application.min_available);
        !pod.pending && wanted.is_some_and(|wanted| healthy < wanted + usize::from(is_healthy(pod)))
    }

    /// An operator opens its budget for a pod on a cordoned Node.
    fn lets_go(&self, pod: &Pod) -> bool {
        let is_cordoned = self.nodes.get(&pod.node).is_some_and(|node| node.unschedulable);
        !self.refuses_eviction(pod) || (is_cordoned && self.application_of(pod).is_some_and(|it| it.has_operator))
    }

    fn next_version(&mut self) -> u64 {
        self.version += 1;
        self.version
    }

    fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut Node)) {
        let version = self.next_version();
        let node = Arc::make_mut(self.nodes.get_mut(name).unwrap());
        node.meta.version = version;
        edit(node);
        if node.meta.deleting && node.finalizers.is_empty() {
            self.nodes.remove(name);
            self.pods.retain(|_, pod| pod.node != name);
        }
    }

    fn edit_pod(&mut self, name: &str, edit: impl FnOnce(&mut Pod)) {
        let version = self.next_version();
        let pod = Arc::make_mut(self.pods.get_mut(name).unwrap());
        pod.meta.version = version;
        edit(pod);
        if pod.forced_out {
            self.pods.remove(name);
        }
    }

    fn edit_application(&mut self, name: &str) -> &mut Application {
        self.next_version();
        Arc::make_mut(self.applications.get_mut(name).unwrap())
    }
}

pub fn is_healthy(pod: &Pod) -> bool {
    pod.is_active() && pod.ready.is_true()
}

impl Application {
    pub fn can_run_on(&self, node: &Node) -> bool {
        let is_in_reach = match &self.volume {
            Some(Storage::OnNode(name)) => node.name() == name,
            Some(Storage::InZone(zone)) => node.zone() == Some(zone),
            _ => true,
        };
        is_in_reach && node.takes_pods() && node.hard_taints().next().is_none()
    }

    /// From JSON, so that the views draw their own conclusions from it.
    fn describe(&self, name: &str, version: u64, [healthy, expected]: [usize; 2]) -> Vec<Item> {
        let object = |namespace: &str, spec: Value, status: Value| {
            let mut metadata = json!({"namespace": namespace, "name": name, "resourceVersion": version.to_string()});
            if self.has_operator {
                metadata["ownerReferences"] = json!([{"kind": "Database", "name": name}]);
            }
            json!({"metadata": metadata, "spec": spec, "status": status})
        };
        let selector = json!({"matchLabels": {"app": name}});
        let mut items: Vec<Item> = Vec::new();
        if let Some(wanted) = self.min_available {
            let allowed = healthy.saturating_sub(wanted);
            let status = json!({"disruptionsAllowed": allowed, "currentHealthy": healthy, "desiredHealthy": wanted,
                "expectedPods": expected});
            items.push(
                from_value::<DisruptionBudget>(object("ns", json!({"selector": selector}), status)).unwrap().into(),
            );
        }
        let affinity = |key: &str, value: &str| {
            let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
            json!({"required": {"nodeSelectorTerms": [term]}})
        };
        let mut volume = match &self.volume {
            Some(Storage::OnNode(node)) => json!({"local": {}, "nodeAffinity": affinity(HOSTNAME, node)}),
            Some(Storage::InZone(zone)) => json!({"nodeAffinity": affinity(ZONE, zone)}),
            Some(Storage::Anywhere) => json!({}),
            None => {
                let spec = json!({"selector": selector, "replicas": self.replicas});
                let app = from_value(object("ns", spec, json!({}))).unwrap();
                items.push(Deployment { restarted_at: self.restarted_at.clone(), ..app }.into());
                return items;
            }
        };
        items.push(
            from_value::<StatefulSet>(object("ns", json!({"selector": selector, "replicas": 1}), json!({})))
                .unwrap()
                .into(),
        );
        volume["claimRef"] = json!({"namespace": "ns", "name": name});
        items.push(from_value::<Volume>(object("", volume, json!({"phase": "Bound"}))).unwrap().into());
        items.push(VolumeClaim { meta: named(name), volume: Some(name.to_owned()), shared: false }.into());
        items.extend(self.attached_to.clone().map(|node| Attachment { meta: cluster_wide(name), node }.into()));
        items
    }
}

fn cluster_wide(name: &str) -> Meta {
    Meta { name: name.to_owned(), ..Meta::default() }
}

impl World {
    /// A new Node has a taint until it has started up.
    pub fn register_node(&mut self, machine: &Machine, is_new: bool) {
        let name = machine.name();
        if self.has_workloads && !self.workloads.nodes.contains_key(name) {
            let labels = [(HOSTNAME, Some(name)), (ZONE, machine.zone.as_deref())];
            let taint = Taint { key: "startup".to_owned(), effect: "NoSchedule".to_owned(), ..Taint::default() };
            let created = if is_new { self.clock.whole_seconds() } else { machine.meta.created };
            let node = Node {
                meta: Meta { version: self.workloads.next_version(), created, ..cluster_wide(name) },
                labels: labels.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))).collect(),
                taints: Vec::from_iter(is_new.then_some(taint)),
                ..Node::default()
            };
            self.workloads.nodes.insert(name.to_owned(), node.into());
            self.report_node_health();
        }
    }

    /// Starts an application of a random kind on one of the pool's Nodes.
    pub fn deploy(&mut self, pool: &str) -> Option<()> {
        let nodes =
            self.workloads.nodes.values().filter(|node| node.name().starts_with(name_of(pool)) && node.takes_pods());
        let node = self.pick(&Vec::from_iter(nodes.cloned()))?;
        let zonal = node.zone().map_or(Storage::Anywhere, |zone| Storage::InZone(zone.to_owned()));
        let volume = self.pick(&[Storage::OnNode(node.name().to_owned()), zonal]).filter(|_| self.one_in(3));
        let replicas = if volume.is_none() && self.one_in(3) { 2 } else { 1 };
        let min_available = self.one_in(3).then(|| self.rng.usize(1..=replicas));
        let has_operator = min_available.is_some() && self.one_in(4);
        let name = format!("app{}", self.workloads.next_version());
        self.say(Who::User, || format!("{name}: {replicas} pods, {volume:?}, budget {min_available:?}"));
        let is_protected = self.one_in(6);
        let application =
            Application { replicas, min_available, has_operator, volume, is_protected, ..Application::default() };
        self.workloads.applications.insert(name.clone(), application.into());
        for index in 0..replicas {
            let pod = self.create_pod(&name);
            self.schedule_pod(&pod, (index == 0).then(|| node.name()));
            self.start_pod(&pod);
        }
        self.report_status();
        self.publish_workloads(Who::User);
        Some(())
    }

    pub fn remove_applications(&mut self) -> Option<()> {
        std::mem::take(&mut self.workloads.applications).pop_first()?;
        self.workloads.next_version();
        self.publish_workloads(Who::User);
        Some(())
    }

    /// If anything has changed: keeps a copy, and wakes all who watch.
    fn publish_workloads(&mut self, who: Who) {
        if self.workload_history.last().map_or(0, |(_, last)| last.version) == self.workloads.version {
            return;
        }
        let cluster = self.workloads.clone();
        self.say(who, || super::transcript::workloads(&cluster));
        self.workload_history.push((self.clock.now, cluster));
        self.after(self.faults.workload_lag, World::wake_watchers);
        self.wake_drains();
        self.wake_workload_controllers();
    }

    /// The workload cluster as it was at this time, and after each change since.
    pub fn workloads_since(&self, time: Millis) -> &[(Millis, WorkloadCluster)] {
        &self.workload_history[self.workload_history.partition_point(|(at, _)| *at <= time).saturating_sub(1)..]
    }
}
