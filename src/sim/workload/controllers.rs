//! Kubernetes' own controllers, the kubelets, and what Cluster API does to a Node that it deletes.

use std::sync::Arc;

use super::is_healthy;
use crate::api::condition::Truth;
use crate::api::keys;
use crate::api::marks::SetBy;
use crate::sim::capi::set_condition;
use crate::sim::{Who, World, named};
use crate::text::digest;
use crate::view::workload::{Membership, Pod, Protection, Trouble};
use crate::view::{ConditionStatus, Machine, Meta};

impl World {
    pub fn wake_workload_controllers(&mut self) {
        if self.has_workloads && !std::mem::replace(&mut self.workloads_are_due, true) {
            let delay = self.reconcile_delay();
            self.after(delay, World::reconcile_workloads);
        }
    }

    /// Each controller runs before the one that gives it work, so that a pod takes one round for each stage.
    fn reconcile_workloads(&mut self) {
        self.workloads_are_due = false;
        self.report_status();
        for pod in Vec::from_iter(self.workloads.pods.values().cloned()) {
            self.reconcile_pod(&pod);
        }
        for name in Vec::from_iter(self.workloads.applications.keys().cloned()) {
            self.reconcile_replicas(&name);
            self.detach_volume(&name);
        }
        for node in Vec::from_iter(self.workloads.nodes.values().cloned()) {
            if node.taints.first().is_some_and(|taint| taint.key == "startup") && node.ready.is_true() {
                match self.one_in(4) {
                    true => self.workloads.edit_node(node.name(), |node| drop(node.taints.remove(0))),
                    false => self.wake_workload_controllers(),
                }
            }
        }
        self.publish_workloads(Who::Kube);
    }

    pub fn report_node_health(&mut self) {
        for node in Vec::from_iter(self.workloads.nodes.values().cloned()) {
            let (vm, ready) = (&self.vms[node.name()], self.node_ready(node.name()));
            if !vm.is_destroyed && (ready.status != node.ready.status || node.ready == ConditionStatus::default()) {
                let unreachable_since = (ready.status == Truth::Unknown).then_some(ready.since);
                self.workloads
                    .edit_node(node.name(), |it| (it.ready, it.unreachable_since) = (ready, unreachable_since));
            }
        }
        self.publish_workloads(Who::Kube);
    }

    pub(super) fn report_status(&mut self) {
        for (name, it) in self.workloads.applications.clone() {
            let count = |fits: fn(&Pod) -> bool| self.workloads.pods_of(&name).filter(|pod| fits(pod)).count();
            let counts = [count(is_healthy), count(|_| true)];
            let status = Some((counts, it.restarted_at.clone(), it.attached_to.clone()));
            if status != it.status {
                let objects = it.describe(&name, self.workloads.version + 1, counts);
                let application = self.workloads.edit_application(&name);
                (application.status, application.objects) = (status, objects);
            }
        }
    }

    fn reconcile_pod(&mut self, pod: &Pod) {
        let (name, node) = (&pod.meta.name, self.workloads.nodes.get(&pod.node));
        let (is_ready, is_reachable) =
            node.map_or((false, true), |node| (node.ready.is_true(), node.unreachable_since.is_none()));
        if pod.meta.deleting && is_reachable {
            self.workloads.edit_pod(name, |pod| pod.forced_out = true);
        } else if pod.is_active() && !pod.is_detached() && self.workloads.application_of(pod).is_none() {
            self.workloads.edit_pod(name, |pod| pod.meta.deleting = true);
        } else if node.is_none() {
            self.schedule_pod(name, None);
        } else if pod.ready.is_true() && !is_ready {
            let unready = self.condition(false);
            self.workloads.edit_pod(name, |pod| set_condition(&mut pod.ready, unready));
        } else if pod.pending && self.vms[&pod.node].runs_no_pods {
            if pod.trouble.is_none() {
                self.workloads.edit_pod(name, |pod| pod.trouble = Some(Trouble::Failing("No image.".to_owned())));
            }
        } else if !(pod.pending && self.faults.pods_hang) {
            self.start_pod(name);
        }
    }

    pub(super) fn schedule_pod(&mut self, name: &str, wanted: Option<&str>) {
        let application = self.workloads.application_of(&self.workloads.pods[name]);
        let nodes = self.workloads.nodes.values().filter(|node| application.is_some_and(|it| it.can_run_on(node)));
        let (avoided, others): (Vec<_>, Vec<_>) = nodes.partition(|node| node.is_next_to_go());
        let nodes =
            Vec::from_iter(if others.is_empty() { avoided } else { others }.iter().map(|it| it.name().to_owned()));
        if let Some(node) = wanted.map(str::to_owned).or_else(|| self.pick(&nodes)) {
            self.workloads.edit_pod(name, |pod| pod.node = node);
        }
    }

    /// A pod starts once its volume is attached to no other Node.
    pub(super) fn start_pod(&mut self, name: &str) {
        let (pod, ready) = (self.workloads.pods[name].clone(), self.condition(true));
        let Some(application) = self.workloads.application_of(&pod) else { return };
        let is_node_ready = self.workloads.nodes.get(&pod.node).is_some_and(|node| node.ready.is_true());
        if is_node_ready && !pod.ready.is_true() && application.attached_to.iter().all(|node| *node == pod.node) {
            if application.volume.is_some() {
                self.workloads.edit_application(&pod.labels["app"]).attached_to = Some(pod.node.clone());
            }
            self.workloads.edit_pod(name, |pod| (pod.pending, pod.ready, pod.trouble) = (false, ready, None));
        }
    }

    fn detach_volume(&mut self, name: &str) {
        let Some(holder) = self.workloads.applications[name].attached_to.clone() else { return };
        let is_used = self.workloads.pods_of(name).any(|pod| pod.node == holder);
        let node = self.workloads.nodes.get(&holder).filter(|node| node.unreachable_since.is_some()).cloned();
        // Not every driver can detach from a Node that is out of service.
        if !is_used && node.is_none_or(|node| node.out_of_service().is_some() && self.rng.bool()) {
            self.workloads.edit_application(name).attached_to = None;
        }
    }

    /// A restart keeps the old pods until all new ones are ready. A StatefulSet waits until its pod is gone.
    fn reconcile_replicas(&mut self, name: &str) {
        let application = self.workloads.applications[name].clone();
        let counts = |pod: &&Arc<Pod>| application.volume.is_some() || (pod.is_active() && !pod.is_detached());
        let (mut new, old): (Vec<_>, Vec<_>) = (self.workloads.pods_of(name).filter(counts).cloned())
            .partition(|pod| pod.membership.as_ref().is_none_or(|it| it.hash == self.template_hash(name)));
        (new.len()..application.replicas).for_each(|_| drop(self.create_pod(name)));
        new.sort_by_key(|pod| !pod.ready.is_true());
        let is_complete = new.get(application.replicas - 1).is_some_and(|pod| pod.ready.is_true());
        for pod in new.iter().skip(application.replicas).chain(old.iter().filter(|_| is_complete)) {
            self.workloads.edit_pod(&pod.meta.name, |pod| pod.meta.deleting = true);
        }
    }

    fn template_hash(&self, name: &str) -> String {
        self.workloads.applications[name].restarted_at.as_deref().map(digest).unwrap_or_default()
    }

    pub(super) fn create_pod(&mut self, app: &str) -> String {
        let (version, is_stateful) = (self.workloads.next_version(), self.workloads.applications[app].volume.is_some());
        let name = format!("{app}-{}", if is_stateful { 0 } else { version });
        let membership = Membership { deployment: app.to_owned(), hash: self.template_hash(app), detached: false };
        let is_protected = self.workloads.applications[app].is_protected;
        let pod = Pod {
            meta: Meta { version, uid: version.to_string(), created: self.clock.whole_seconds(), ..named(&name) },
            labels: [("app".to_owned(), app.to_owned())].into(),
            claims: Vec::from_iter(is_stateful.then(|| app.to_owned())),
            workload: Some(format!("{} ns/{app}", if is_stateful { "StatefulSet" } else { "Deployment" })),
            membership: (!is_stateful).then_some(membership),
            pending: true,
            protection: is_protected.then_some(Protection { key: keys::DO_NOT_DISRUPT, until: None }),
            ..Pod::default()
        };
        self.workloads.pods.insert(name.clone(), pod.into());
        name
    }

    /// Cordons and evicts. Returns whether the drain is over: it does not wait for the pods of an unreachable Node.
    pub fn drain_node(&mut self, machine: &Machine) -> bool {
        let name = machine.name();
        let Some(node) = self.workloads.nodes.get(name).cloned() else { return true };
        let is_in_contact = self.api.is_in_contact(&machine.cluster);
        if !is_in_contact || machine.skips_drain != SetBy::Nobody {
            return is_in_contact;
        }
        if !node.unschedulable {
            self.workloads.edit_node(name, |node| node.unschedulable = true);
        }
        for pod in Vec::from_iter(self.workloads.pods_on(name).filter(|pod| pod.is_active()).cloned()) {
            if self.workloads.lets_go(&pod) {
                self.workloads.edit_pod(&pod.meta.name, |pod| pod.meta.deleting = true);
            }
        }
        self.publish_workloads(Who::Capi);
        self.workloads.pods_on(name).all(|pod| pod.meta.deleting && node.unreachable_since.is_some())
    }

    pub fn delete_node(&mut self, name: &str) {
        if self.workloads.nodes.contains_key(name) {
            self.workloads.edit_node(name, |node| node.meta.deleting = true);
            self.publish_workloads(Who::Capi);
        }
    }
}
