//! What is looked at in a workload cluster, and what counts as proof there.

mod budgets;
mod dead_node;
mod fixture;
mod moved;
mod new_node;
mod together;
mod volumes;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::SignedDuration;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::fixture::{LONG_AGO, World};
use crate::api::keys::{self, capi};
use crate::api::reason::Reason;
use crate::plan::{Access, MachineMark, Plan, Report, Snapshot, Subject, WorkloadAction, explain};
use crate::view::Kind;
use crate::view::workload::{DisruptionBudget, Item, Node, Pod, Volume, VolumeClaim, Workload};

fn item<V: DeserializeOwned + Into<Item>>(object: Value) -> Item {
    serde_json::from_value::<V>(object).unwrap().into()
}

/// The Node of `md-0`, with a pod `db` whose claim is `data`.
fn first_node(node: Value, more: &[Item]) -> Workload {
    let mut view = Workload::default();
    view.focus.leaving.insert("node-md-0".into(), "md-0".into());
    let pod = json!({
        "metadata": {"namespace": "shop", "name": "db"},
        "spec": {"nodeName": "node-md-0", "volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]},
    });
    [item::<Node>(node), item::<Pod>(pod)].iter().chain(more).for_each(|item| view.put(item));
    view
}

fn snapshot(world: &World, view: Workload) -> Snapshot {
    let workload = Access::Open(Arc::new(Workload { read_live_at: Some(world.now), ..view }));
    Snapshot { workload, read_live_at: Some(world.now), ..world.fleet.store.snapshot(&Subject::pool("ns", "md")) }
}

fn plan(world: &mut World, view: Workload) -> Plan {
    let mut snapshot = snapshot(world, view);
    world.fleet.plan(&mut snapshot, world.now)
}

fn inspected(world: &mut World) -> Vec<String> {
    plan(world, Workload::default()).watch.unwrap().focus.leaving.into_values().collect()
}

#[test]
fn a_long_queue_is_inspected_at_its_head_and_its_blocked_machines_in_turns() {
    let mut world = World::with_pool_of(100);
    (0..100).for_each(|index| world.flag(&format!("md-{index}")));
    let dry_run = world.settle("md");
    assert_eq!(inspected(&mut world), dry_run.queue[..1]);

    for name in &dry_run.queue[..40] {
        world.edit_record(name, |record| record.status.waiting_on = Some(Reason::LocalVolume.to_string()));
    }
    let mut seen = BTreeSet::new();
    for _ in 0..5 {
        let now = inspected(&mut world);
        assert!(now.len() == 9 && now.contains(&dry_run.queue[40]), "{now:?}");
        seen.extend(now);
        world.pass(SignedDuration::from_secs(30));
    }
    assert_eq!(seen.len(), 41);
}

#[test]
fn only_a_deletion_that_is_past_the_infrastructure_forces_a_pod_out() {
    let forces_out = |stage: &str, finalizers: &[&str], ready: &str| {
        let mut world = World::with_pool_of(2);
        let deleting = json!({"type": "Deleting", "status": "True", "reason": stage});
        let metadata = json!({"deletionTimestamp": LONG_AGO, "finalizers": finalizers});
        world.edit(Kind::Machine, "md-0", json!({"metadata": metadata, "status": {"conditions": [deleting]}}));
        let node = json!({
            "metadata": {"name": "node-md-0"},
            "spec": {"taints": [{"key": keys::kubernetes::OUT_OF_SERVICE}]},
            "status": {"conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": LONG_AGO}]},
        });
        let actions = plan(&mut world, first_node(node, &[])).actions;
        actions.iter().any(|action| matches!(action, WorkloadAction::ForceDelete(_)))
    };
    let both = [keys::FENCE, capi::MACHINE_FINALIZER];
    assert!(forces_out("WaitingForBootstrapDeletion", &both, "Unknown"));
    assert!(forces_out("DeletionCompleted", &[keys::FENCE], "Unknown"));
    for stage in ["Deleting", "DrainingNode", "WaitingForInfrastructureDeletion", "InternalError"] {
        assert!(!forces_out(stage, &both, "Unknown"), "{stage}");
        assert!(!forces_out(stage, &[keys::FENCE], "Unknown"), "{stage}, with the finalizer taken off by hand");
    }
    assert!(!forces_out("DeletionCompleted", &[keys::FENCE], "True"), "another Node has taken the name");
}

#[test]
fn the_override_gives_up_a_fence_only_once_that_is_what_the_deletion_waits_for() {
    let gives_up = |stage: &str| {
        let mut world = World::with_pool_of(2);
        let deleting = json!({"type": "Deleting", "status": "True", "reason": stage});
        let metadata = json!({"deletionTimestamp": LONG_AGO, "finalizers": [keys::FENCE, capi::MACHINE_FINALIZER]});
        world.edit(Kind::Machine, "md-0", json!({"metadata": metadata, "status": {"conditions": [deleting]}}));
        world.annotate(Kind::Machine, "md-0", keys::SKIP_CHECKS, "true");
        let workload = Access::Lost(Reason::WorkloadUnreachable.note("One list has failed."));
        let mut snapshot = Snapshot { workload, ..snapshot(&world, Workload::default()) };
        let reports = world.fleet.plan(&mut snapshot, world.now).reports;
        reports.iter().any(|report| matches!(report, Report::MarkMachine { mark: MachineMark::Fence(false), .. }))
    };
    assert!(!gives_up("WaitingForInfrastructureDeletion"));
    assert!(gives_up("DeletionCompleted"));
}

#[test]
fn findings_name_a_csi_disk_inside_the_node_and_budgets_that_overlap() {
    let named = |name: &str| json!({"namespace": "shop", "name": name});
    let budget = |name| {
        let status = json!({"disruptionsAllowed": 1, "desiredHealthy": 1, "expectedPods": 2});
        item::<DisruptionBudget>(json!({"metadata": named(name), "spec": {"selector": {}}, "status": status}))
    };
    let term = json!({"matchExpressions": [{"key": "lvm/node", "operator": "In", "values": ["node-md-0"]}]});
    let affinity = json!({"required": {"nodeSelectorTerms": [term]}});
    let objects = [
        budget("one"),
        budget("two"),
        item::<VolumeClaim>(json!({"metadata": named("data"), "spec": {"volumeName": "disk"}})),
        item::<Volume>(json!({"metadata": {"name": "disk"}, "spec": {"nodeAffinity": affinity}})),
    ];
    let mut world = World::with_pool_of(2);
    world.flag("md-0");
    world.settle("md");
    let snapshot = snapshot(&world, first_node(json!({"metadata": {"name": "node-md-0"}}), &objects));

    let found = explain(&snapshot, &world.fleet.settings, world.now, &["md-0"]).remove(0).findings;
    assert_eq!(
        Vec::from_iter(found.iter().map(|note| note.reason)),
        [Reason::LocalVolume, Reason::BudgetMayBlockDrain]
    );
    assert!(found[0].message.contains("shop/data") && found[1].message.contains("shop/one, shop/two"), "{found:?}");
}
