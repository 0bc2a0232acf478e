//! Deployments whose ready pods are all on the Node, or on Nodes that leave with it, so that the drain would be an outage.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{NodeToDrain, full_name};
use crate::api::condition::whole_seconds;
use crate::api::keys;
use crate::api::policy::SoleReplicas;
use crate::api::quantity::show_duration;
use crate::api::reason::{Note, Reason};
use crate::plan::input::after;
use crate::plan::write::WorkloadAction;
use crate::text::{digest, listed, quoted};
use crate::view::workload::{Deployment, Node, Pod, Service};

pub struct SoleReplica<'a> {
    deployment: &'a Arc<Deployment>,
    /// Its pods on the Node.
    pods: Vec<&'a Arc<Pod>>,
    /// How new pods are started first, or why they are not.
    method: Result<Method, String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Surge,
    Restart,
}

/// Those that the drain would take down now. One that has been moved is no longer among them.
pub fn all<'a>(old: &NodeToDrain<'a>) -> Vec<SoleReplica<'a>> {
    let mut by_deployment: BTreeMap<_, (_, Vec<_>)> = BTreeMap::new();
    for (deployment, pod) in old.evicted().filter_map(|pod| Some((old.view.deployment_of(pod)?, pod))) {
        by_deployment
            .entry((&deployment.meta.namespace, &deployment.meta.name))
            .or_insert((deployment, Vec::new()))
            .1
            .push(pod);
    }
    let exposed = by_deployment.into_values().filter(|(deployment, pods)| is_exposed(old, deployment, pods));
    exposed.map(|(deployment, pods)| SoleReplica { method: method(old, deployment, &pods), deployment, pods }).collect()
}

fn is_exposed(old: &NodeToDrain, deployment: &Deployment, here: &[&Arc<Pod>]) -> bool {
    let ready_here = here.iter().filter(|pod| pod.ready.is_true()).count();
    if ready_here == 0 || old.node.unreachable_since.is_some() {
        return false;
    }
    let is_surging = here.iter().any(|pod| pod.is_detached());
    // The Deployment's status lags, and counts pods that are about to go. So count the pods themselves.
    let is_available = |pod: &&Arc<Pod>| {
        pod.node != old.node.name()
            && !old.ctx.census.leaving.contains(&pod.node)
            && !pod.is_detached()
            && (deployment.min_ready.is_zero() || after(pod.ready.since, deployment.min_ready) <= old.ctx.now)
    };
    let needed = if is_surging { ready_here } else { 1 };
    ready_pods(old, deployment).filter(is_available).count() < needed.min(deployment.replicas)
}

/// On any Node.
fn ready_pods<'a>(old: &NodeToDrain<'a>, deployment: &Deployment) -> impl Iterator<Item = &'a Arc<Pod>> {
    let is_member = |pod: &Pod| old.view.deployment_of(pod).is_some_and(|owner| owner.meta == deployment.meta);
    old.view.pods.all().filter(move |pod| pod.serves() && is_member(pod))
}

fn method(old: &NodeToDrain, deployment: &Deployment, pods: &[&Arc<Pod>]) -> Result<Method, String> {
    let key = keys::SOLE_REPLICAS;
    let wanted = match deployment.sole_replicas.as_deref().map(str::to_lowercase).as_deref() {
        None => old.ctx.rules.sole_replicas,
        Some("auto") => SoleReplicas::Auto,
        Some("evict") => SoleReplicas::Evict,
        Some("surge") => SoleReplicas::Surge,
        Some("restart") => SoleReplicas::Restart,
        Some(other) => return Err(format!("Its {key} is {}: use Auto, Evict, Surge or Restart.", quoted(other))),
    };
    let no_copy = |why: &str| Err(format!("No second copy is started, because {why}."));
    if let Some(claim) = pods.iter().flat_map(|pod| old.view.claims_of(pod)).find(|claim| !claim.shared) {
        return no_copy(&format!("PersistentVolumeClaim {} takes one writer", claim.meta.name));
    }
    let selects_hash = |service: &Arc<Service>| {
        let has_hash = |pod: &&Arc<Pod>| pod.membership.as_ref().map(|it| &it.hash) == service.template_hash.as_ref();
        service.meta.namespace == deployment.meta.namespace && pods.iter().any(has_hash)
    };
    // In our own drain, a copy that is never Ready is harm, and no reason to evict the first.
    let has_no_timeout = wanted == SoleReplicas::Auto && old.drain().is_some() && old.ctx.drains(old.machine);
    let has_copy_here = pods.len() > deployment.replicas;
    match wanted {
        _ if deployment.recreates => no_copy("its strategy is Recreate"),
        _ if deployment.max_surge == 0 => no_copy("its maxSurge is 0"),
        SoleReplicas::Evict => Err(format!("To start new pods first, annotate it with {key}=Surge.")),
        _ if pods.iter().any(|pod| old.has_come_back(pod) || (has_copy_here && pod.placement.ignores_a_cordon())) => {
            no_copy("its pods tolerate the cordon, and the scheduler puts them on this Node again")
        }
        SoleReplicas::Auto if old.view.services.all().any(selects_hash) => {
            no_copy("a Service selects its pod-template-hash, and would lose the first")
        }
        SoleReplicas::Auto if pods.iter().any(|pod| pod.placement.follows_pods() || old.is_bound_here(pod)) => {
            no_copy("its affinity may keep it on this Node")
        }
        SoleReplicas::Restart if deployment.paused => no_copy("it is paused"),
        SoleReplicas::Restart if deployment.max_unavailable >= deployment.replicas => {
            no_copy("its maxUnavailable lets a restart stop it")
        }
        _ if is_out_of_time(old) && !has_no_timeout => {
            Err(format!("Its new pods were not ready within {}.", show_duration(old.ctx.rules.sole_replicas_timeout)))
        }
        SoleReplicas::Restart => Ok(Method::Restart),
        SoleReplicas::Auto | SoleReplicas::Surge => Ok(Method::Surge),
    }
}

fn deadline(old: &NodeToDrain) -> Option<Timestamp> {
    Some(old.deadline(old.node.moving_since?, old.ctx.rules.sole_replicas_timeout))
}

pub fn is_out_of_time(old: &NodeToDrain) -> bool {
    deadline(old).is_some_and(|time| time <= old.ctx.now)
}

/// The deadline, and when each pod has been ready for its Deployment's `minReadySeconds`.
pub fn alarms(old: &NodeToDrain) -> Vec<Timestamp> {
    let available = |pod: &Arc<Pod>| Some(after(pod.ready.since, old.view.deployment_of(pod)?.min_ready));
    old.view.pods.all().filter(|pod| pod.ready.is_true()).filter_map(available).chain(deadline(old)).collect()
}

impl SoleReplica<'_> {
    pub fn is_moved_first(&self) -> bool {
        self.method.is_ok()
    }

    pub fn name(&self) -> String {
        full_name(&self.deployment.meta)
    }

    /// Whether a new pod is started in this one's place before the drain.
    pub fn replaces(&self, pod: &Pod) -> bool {
        self.is_moved_first() && self.pods.iter().any(|own| own.meta == pod.meta)
    }

    fn other_departing_nodes<'a>(&self, old: &NodeToDrain<'a>) -> BTreeSet<&'a str> {
        let nodes = ready_pods(old, self.deployment).map(|pod| pod.node.as_str());
        nodes.filter(|node| *node != old.node.name() && old.ctx.census.leaving.contains(*node)).collect()
    }

    /// Two Nodes that each wrote their own restart time would restart the Deployment in turns, without end.
    fn is_first_to_move(&self, old: &NodeToDrain) -> bool {
        let turn = |node: &Node| Some((node.moving_since?, node.name().to_owned()));
        let others = self.other_departing_nodes(old).into_iter().filter_map(|name| turn(old.view.node(name)?));
        others.min().is_none_or(|earliest| turn(old.node) < Some(earliest))
    }

    pub fn forecast(&self, old: &NodeToDrain) -> Note {
        let (deployment, node) = (self.name(), old.node.name());
        let fact = match listed(self.other_departing_nodes(old)) {
            none if none.is_empty() => format!("All ready pods of Deployment {deployment} are on Node {node}"),
            others => {
                format!("All ready pods of Deployment {deployment} are on Nodes that leave together ({node}, {others})")
            }
        };
        match &self.method {
            Ok(Method::Surge) => Reason::MovingPods.note(format!("{fact}. New ones are started first, by Surge.")),
            Ok(Method::Restart) => Reason::MovingPods.note(format!("{fact}. New ones are started first, by Restart.")),
            Err(why) => Reason::SoleReplica.note(format!("{fact}, so the drain is an outage. {why}")),
        }
    }

    /// The writes that start its new pods, once the Node is cordoned.
    pub fn actions(&self, old: &NodeToDrain, requested: Timestamp) -> Vec<WorkloadAction> {
        match self.method {
            Ok(Method::Surge) => {
                // A pod that ignores the cordon comes back, and must not be detached again and again.
                let room =
                    self.deployment.replicas.saturating_sub(self.pods.iter().filter(|pod| pod.is_detached()).count());
                let attached = self.pods.iter().filter(|pod| !pod.is_detached() && pod.ready.is_true());
                attached.take(room).map(|pod| WorkloadAction::Detach(Arc::clone(pod))).collect()
            }
            Ok(Method::Restart) => {
                let at = restart_time(old, requested);
                let is_due = self.deployment.restarted_at.as_ref() != Some(&at) && self.is_first_to_move(old);
                Vec::from_iter(is_due.then(|| WorkloadAction::Restart { deployment: self.deployment.clone(), at }))
            }
            Err(_) => Vec::new(),
        }
    }
}

/// The same at every attempt of a refresh, so the Deployment restarts once and needs no mark of ours.
/// The fraction tells apart Machines that were asked for in the same second.
fn restart_time(old: &NodeToDrain, requested: Timestamp) -> String {
    let fraction = i64::from_str_radix(&digest(old.machine.name())[9..], 16).unwrap_or_default();
    let requested = whole_seconds(requested);
    requested.checked_add(SignedDuration::from_nanos(fraction)).unwrap_or(requested).to_string()
}
