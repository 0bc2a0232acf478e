//! An object in one line of a transcript: its version, and whatever about it is not the usual.

use crate::api::condition::Truth;
use crate::api::marks::SetBy;
use crate::sim::objects::kind_of;
use crate::sim::workload::WorkloadCluster;
use crate::view::{Machine, MachineDeployment, MachineRefresh, Object, OurCondition};

/// Adds the text if the condition holds.
macro_rules! facts {
    ($($holds:expr => $text:literal $(, $value:expr)*;)*) => {
        [$($holds.then(|| format!($text $(, $value)*))),*].into_iter().flatten().collect::<Vec<String>>()
    };
}

pub fn summary(object: &Object) -> String {
    let facts = match object {
        Object::Cluster(it) => facts! {
            it.paused => "paused";
            it.seen_paused.is_true() => "Paused=True";
            !it.contact.is_true() => "no contact";
        },
        Object::MachineDeployment(it) => pool(it),
        Object::MachineSet(it) => facts! {
            true => "replicas={}", it.replicas;
            it.surge.is_some() => "surge";
            !it.acknowledged => "unacknowledged";
            it.scaling_up.is_true() => "ScalingUp";
        },
        Object::Machine(it) => machine(it),
        Object::HealthCheck(it) => {
            facts! { true => "{} healthy of {:?}", it.healthy, it.targets; it.halted => "halted"; }
        }
        Object::MachineRefresh(it) => record(it),
        Object::PoolRefresh(it) => facts! { true => "{:?} means {:?}", it.spec.value, it.spec.machines; },
        Object::Policy(it) => {
            facts! { true => "{:?}", it.rules.as_ref().map(|it| (it.paused, it.settings.to_string())); }
        }
        Object::Remediation(_) => Vec::new(),
    };
    let meta = object.meta();
    let deleting = if meta.deleting { " DELETING" } else { "" };
    format!("{} {} v{}{deleting}: {}", kind_of(object), meta.name, meta.version, facts.join(", "))
}

/// Each Node, with its pods.
pub fn workloads(cluster: &WorkloadCluster) -> String {
    let pods = |node| {
        cluster.pods_on(node).map(|it| {
            let facts = facts! { !it.ready.is_true() => "/unready"; it.is_detached() => "/detached"; it.meta.deleting => "/DELETING"; };
            format!("{}{}", it.meta.name, facts.concat())
        })
    };
    let nodes = cluster.nodes.iter().map(|(name, it)| {
        let facts = facts! {
            !it.ready.is_true() => "Ready={:?}", it.ready.status;
            !it.taints.is_empty() => "{}", it.taints[0].key;
            it.unschedulable => "cordoned";
            it.moving_since.is_some() => "moving";
            it.shielded => "shielded";
            it.is_fenced() => "fenced";
        };
        format!("{name}[{}]", Vec::from_iter(facts.into_iter().chain(pods(name))).join(" "))
    });
    format!("Nodes {}", Vec::from_iter(nodes.chain(pods(""))).join(" "))
}

fn pool(it: &MachineDeployment) -> Vec<String> {
    let mut facts = facts! {
        true => "replicas={} template={}", it.replicas, it.template;
        it.on_delete => "OnDelete";
        it.pause != SetBy::Nobody => "paused by {:?}", it.pause;
        it.seen_paused.is_true() => "Paused=True";
        it.request.is_some() => "asks for {}", it.request.as_deref().unwrap();
    };
    facts.extend(it.readable_claim().iter().flat_map(|claim| &claim.targets).map(|target| match &target.dropped {
        Some(dropped) => format!("claim drops {} ({})", target.machine, dropped.why.reason),
        None => format!("claim for {}", target.machine),
    }));
    facts.extend(refreshing(it.refreshing.as_deref()));
    facts
}

fn machine(it: &Machine) -> Vec<String> {
    let mut facts = facts! {
        true => "in {}", it.set().unwrap();
        it.zone.is_some() => "{}", it.zone.as_deref().unwrap();
        it.node.is_none() => "no Node";
        it.node.is_some() && !it.node_ready.is_true() => "Ready={:?}", it.node_ready.status;
        it.health_check == Truth::False => "fails its check";
        it.remediation_forced => "remediate-machine";
        it.skip_remediation.is_some() => "skip-remediation";
        it.request.is_some() => "annotated";
        it.paused => "paused";
        it.delete_mark != SetBy::Nobody => "delete-machine by {:?}", it.delete_mark;
        it.retirement.is_some() => "{}", it.retirement.as_ref().unwrap();
        it.has_our_finalizer() => "held";
        it.node_marked => "node-marked";
        it.is_fenced() => "fenced";
        it.skips_drain == SetBy::Us => "no drain";
        it.deletion_stage.is_some() => "{}", it.deletion_stage.as_ref().unwrap();
    };
    facts.extend(refreshing(it.refreshing.as_deref()));
    facts
}

fn record(it: &MachineRefresh) -> Vec<String> {
    let mut facts = facts! {
        it.machine() != it.meta.name => "for {}", it.machine();
        it.is_cancelled() => "cancel";
        it.retry => "retry";
        it.status.phase.is_some() => "{} {}", it.status.phase.unwrap(), it.status.waiting_on.as_deref().unwrap_or("");
    };
    facts.extend(it.ledger.iter().flat_map(|it| {
        facts! {
            true => "asks={:?}", it.asks.keys();
            it.failures > 0 => "failures={}", it.failures;
            it.replacement.is_some() => "replacement={}", it.replacement.as_deref().unwrap();
            !it.is_open() => "ended as {}", it.ending.as_ref().unwrap().why.reason;
        }
    }));
    facts
}

fn refreshing(refreshing: Option<&OurCondition>) -> Option<String> {
    refreshing.map(|refreshing| format!("[{}]", refreshing.condition.reason))
}
