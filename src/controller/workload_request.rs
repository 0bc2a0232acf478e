//! Each [`WorkloadAction`], as the request that makes it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::request::with_fence;
use crate::api::condition::whole_seconds;
use crate::api::drain::NodeDrain;
use crate::api::keys::{self, capi, kubernetes};
use crate::plan::{NodeMark, WorkloadAction};
use crate::runtime::api::{Verb, Write};
use crate::view::Meta;
use crate::view::workload::{Lifecycle, Node, Pod, Taint};
use crate::workload::WorkloadWrite;

pub fn of_action(action: &WorkloadAction) -> WorkloadWrite {
    match action {
        WorkloadAction::Node(node, mark) => on_node(node, *mark),
        WorkloadAction::NoteDrain(node, drain) => note_drain(node, drain.as_ref()),
        WorkloadAction::Announce { node, wanted, at } => announce(node, wanted, *at),
        WorkloadAction::Evict { pod, budget_version } => evict(pod, *budget_version),
        WorkloadAction::SkipInDrain(pod, on) => {
            let (labels, annotations) =
                (json!({capi::DRAIN: on.then_some("skip")}), json!({keys::CAME_BACK: on.then_some("true")}));
            let verb = if *on { "have the drain skip" } else { "unmark" };
            Target::pod(pod).patch(verb, json!({"metadata": {"labels": labels, "annotations": annotations}}))
        }
        WorkloadAction::Detach(pod) => {
            let set = pod.membership.as_ref().map(|member| format!("{}-{}", member.deployment, member.hash));
            relabel(pod, "detach", None, set)
        }
        WorkloadAction::Reattach(pod) => {
            relabel(pod, "reattach", pod.membership.as_ref().map(|m| m.hash.as_str()), None)
        }
        WorkloadAction::DeleteDetached(pod) => Target::pod(pod).delete("delete the detached", json!({})),
        WorkloadAction::ForceDelete(pod) => Target::pod(pod).delete("force out", json!({"gracePeriodSeconds": 0})),
        WorkloadAction::Restart { deployment, at } => {
            let collection = format!("/apis/apps/v1/namespaces/{}/deployments", deployment.meta.namespace);
            let template = json!({"metadata": {"annotations": {kubernetes::RESTARTED_AT: at}}});
            Target { kind: "Deployment", collection, meta: &deployment.meta }
                .patch("restart", json!({"spec": {"template": template}}))
        }
        WorkloadAction::DeleteAttachment(attachment) => {
            let collection = "/apis/storage.k8s.io/v1/volumeattachments".to_owned();
            Target { kind: "VolumeAttachment", collection, meta: &attachment.meta }.delete("delete", json!({}))
        }
    }
}

fn on_node(node: &Node, mark: NodeMark) -> WorkloadWrite {
    let annotate = |annotations: Value| json!({"metadata": {"annotations": annotations}});
    let cordon = |annotations: Value, to: Value| json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": to}});
    let (verb, patch) = match mark {
        NodeMark::Shield(on) => {
            let value = on.then_some("true");
            let patch = annotate(json!({keys::SHIELDED: value, kubernetes::SCALE_DOWN_DISABLED: value}));
            (if on { "shield" } else { "stop shielding" }, patch)
        }
        NodeMark::StartMoving(now) if node.unschedulable => ("mark", annotate(json!({keys::MOVING: now}))),
        NodeMark::StartMoving(now) => {
            ("cordon", cordon(json!({keys::MOVING: now, keys::CORDONED: "true"}), true.into()))
        }
        NodeMark::StopMoving { keeps_cordon } if keeps_cordon || !node.cordoned => {
            ("unmark", annotate(json!({keys::MOVING: null})))
        }
        NodeMark::Cordon(true) => ("cordon", cordon(json!({keys::CORDONED: "true"}), true.into())),
        NodeMark::StopMoving { .. } | NodeMark::Cordon(false) => {
            ("uncordon", cordon(json!({keys::MOVING: null, keys::CORDONED: null}), Value::Null))
        }
        NodeMark::ForgetCordon => ("unmark", annotate(json!({keys::CORDONED: null}))),
        NodeMark::NextToGo(on) => {
            let ours =
                Taint { key: keys::NEXT_TO_GO.to_owned(), effect: "PreferNoSchedule".to_owned(), ..Taint::default() };
            let taints = node.taints.iter().filter(|taint| taint.key != ours.key).chain(on.then_some(&ours));
            (if on { "taint" } else { "remove our taint from" }, json!({"spec": {"taints": Vec::from_iter(taints)}}))
        }
        NodeMark::Fence(on) => {
            let patch = json!({"metadata": {"finalizers": with_fence(&node.finalizers, on)}});
            (if on { "add our finalizer to" } else { "remove our finalizer from" }, patch)
        }
        NodeMark::OutOfService(now) => {
            let taint = Taint {
                key: kubernetes::OUT_OF_SERVICE.to_owned(),
                value: "nodeshutdown".to_owned(),
                effect: "NoExecute".to_owned(),
                time_added: Some(whole_seconds(now)),
            };
            ("put out of service", json!({"spec": {"taints": Vec::from_iter(node.taints.iter().chain([&taint]))}}))
        }
    };
    Target::node(node).patch(verb, patch)
}

/// The cordon and the label for load balancers go with the note that says whose they are.
fn note_drain(node: &Node, drain: Option<&NodeDrain>) -> WorkloadWrite {
    let mut patch = json!({"metadata": {"annotations": {keys::DRAIN: drain.map(NodeDrain::to_json)}}});
    let is_excluded = drain.is_some_and(|it| it.excluded);
    let mut verb = if drain.is_some() { "note the drain on" } else { "remove the note of the drain from" };
    if is_excluded != node.drain.as_ref().is_some_and(|it| it.excluded) {
        patch["metadata"]["labels"] = json!({kubernetes::NO_LOAD_BALANCERS: is_excluded.then_some("true")});
        verb = if is_excluded { "have load balancers drop" } else { "let load balancers use" };
    }
    if let Some(drain) = drain.filter(|it| it.returned_at.is_none()) {
        patch["metadata"]["annotations"][keys::MOVING] = json!(drain.since);
        if !node.unschedulable {
            patch["metadata"]["annotations"][keys::CORDONED] = "true".into();
            (patch["spec"], verb) = (json!({"unschedulable": true}), "cordon");
        }
    }
    Target::node(node).patch(verb, patch)
}

fn announce(node: &Node, wanted: &BTreeSet<Lifecycle>, at: Timestamp) -> WorkloadWrite {
    let condition = |kind: &Lifecycle| {
        let (name, at): (&str, _) = ((*kind).into(), whole_seconds(at));
        match wanted.contains(kind) {
            true => json!({
                "type": name, "status": "True", "reason": Lifecycle::REASON, "lastTransitionTime": at,
                "lastHeartbeatTime": at, "message": "machine-refresh is replacing this Node's Machine.",
            }),
            false => json!({"type": name, "$patch": "delete"}),
        }
    };
    let conditions = Vec::from_iter(wanted.symmetric_difference(&node.lifecycle).map(condition));
    let patch = Target::node(node).patch("update the conditions of", json!({"status": {"conditions": conditions}}));
    let write = Write { verb: Verb::StrategicMergePatch, path: patch.write.path + "/status", body: patch.write.body };
    WorkloadWrite { write, is_optional: true, ..patch }
}

fn evict(pod: &Pod, budget_version: u64) -> WorkloadWrite {
    let Meta { namespace, name, uid, version, .. } = &pod.meta;
    // No successor is waited for if it is not Ready, so it must not have become Ready since we looked.
    let version = (!pod.ready.is_true()).then(|| version.to_string());
    let body = json!({
        "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"namespace": namespace, "name": name},
        "deleteOptions": {"preconditions": {"uid": uid, "resourceVersion": version}},
    });
    let mut eviction = Target::pod(pod).write("evict", Verb::Create, body);
    eviction.write.path += "/eviction";
    WorkloadWrite { eviction: Some(budget_version), ..eviction }
}

fn relabel(pod: &Pod, verb: &str, hash: Option<&str>, detached_from: Option<String>) -> WorkloadWrite {
    let metadata = json!({"labels": {kubernetes::TEMPLATE_HASH: hash}, "annotations": {keys::DETACHED: detached_from}});
    Target::pod(pod).patch(verb, json!({"metadata": metadata}))
}

struct Target<'a> {
    kind: &'static str,
    collection: String,
    meta: &'a Meta,
}

impl<'a> Target<'a> {
    fn node(node: &'a Node) -> Self {
        Self { kind: "Node", collection: "/api/v1/nodes".to_owned(), meta: &node.meta }
    }

    fn pod(pod: &'a Pod) -> Self {
        Self { kind: "pod", collection: format!("/api/v1/namespaces/{}/pods", pod.meta.namespace), meta: &pod.meta }
    }

    fn patch(self, verb: &str, mut patch: Value) -> WorkloadWrite {
        patch["metadata"]["resourceVersion"] = self.meta.version.to_string().into();
        self.write(verb, Verb::MergePatch, patch)
    }

    /// A StatefulSet gives the next pod the same name.
    fn delete(self, verb: &str, mut options: Value) -> WorkloadWrite {
        options["preconditions"] = json!({"uid": self.meta.uid});
        self.write(verb, Verb::Delete, options)
    }

    fn write(self, action: &str, verb: Verb, body: Value) -> WorkloadWrite {
        let Meta { namespace, name, .. } = self.meta;
        let full_name = format!("{namespace}/{name}");
        WorkloadWrite {
            what: format!("{action} {} {}", self.kind, full_name.trim_start_matches('/').escape_debug()),
            write: Write { verb, path: format!("{}/{name}", self.collection), body },
            eviction: None,
            is_optional: false,
        }
    }
}
