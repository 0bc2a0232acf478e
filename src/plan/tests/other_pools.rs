//! Stand-alone MachineSets and MachinePools.

use serde_json::{Value, json};

use super::fixture::{SECOND, World, conditions};
use crate::api::keys::{self, capi};
use crate::api::pool::PoolKind;
use crate::plan::Report;
use crate::view::Kind;

/// A pool `p` of this kind, whose Machines are `p-0` and `p-1`.
fn with_pool(kind: PoolKind, selector: &Value) -> World {
    let mut world = World::default();
    world.pool = kind.key("p");
    let spec = json!({"clusterName": "prod", "replicas": 2, "selector": {"matchLabels": selector}});
    world.edit(kind.into(), "p", json!({"spec": spec, "status": conditions(&[("Paused", "False")])}));
    ["p-0", "p-1"].into_iter().for_each(|name| add_machine(&mut world, kind, name, selector));
    world
}

fn add_machine(world: &mut World, kind: PoolKind, name: &str, selector: &Value) {
    let owner = json!({"apiVersion": "", "kind": kind.to_string(), "name": "p", "uid": "", "controller": true});
    let mut status = conditions(&[("NodeReady", "True"), ("Available", "True")]);
    status["nodeRef"] = json!({"name": format!("node-{name}")});
    let metadata = json!({"labels": selector, "ownerReferences": [owner]});
    world.edit(Kind::Machine, name, json!({"metadata": metadata, "spec": {"clusterName": "prod"}, "status": status}));
    world.edit(Kind::Machine, name, json!({"metadata": {"labels": {kind.label(): "p"}}}));
}

#[test]
fn a_machine_leaves_a_stand_alone_set_with_its_labels_whatever_the_selector_and_returns_on_a_cancel() {
    for selector in [json!({capi::SET_NAME: "p"}), json!({"app": "gpu"}), json!({capi::CLUSTER_NAME: "prod"})] {
        for is_restored in [false, true] {
            let mut world = with_pool(PoolKind::MachineSet, &selector);
            let labels = |world: &World| world.machine("p-0")["metadata"]["labels"].clone();
            let before = labels(&world);
            world.policy(json!({"strategy": "Surge"}));
            world.flag("p-0");
            assert_eq!(world.run(), ["begin Detach on Machine p-0", "detach Machine p-0"]);
            if is_restored {
                world.edit(Kind::Cluster, "prod", json!({"spec": {"paused": true}}));
                world.edit(Kind::Machine, "p-0", json!({"metadata": {"ownerReferences": []}}));
                assert_eq!(world.run(), ["detach Machine p-0"]);
                world.edit(Kind::Cluster, "prod", json!({"spec": {"paused": false}}));
            }
            assert_eq!((labels(&world), world.owners_of("p-0")), (before.clone(), vec!["controller Cluster".into()]));

            add_machine(&mut world, PoolKind::MachineSet, "spare", &selector);
            world.cancel("p-0");
            world.run();
            world.count_machines("p", 3);
            world.run();
            assert_eq!((labels(&world), world.marks_on("p-0")), (before, vec![]));
            assert_eq!(world.owners_of("p-0"), ["controller MachineSet"]);
        }
    }
}

#[test]
fn a_detached_machine_goes_when_its_stand_alone_set_was_deleted_without_it() {
    let mut world = with_pool(PoolKind::MachineSet, &json!({"app": "gpu"}));
    world.flag("p-0");
    world.run();
    world.delete(Kind::MachineSet, "p");
    assert_eq!(world.run(), ["delete Machine p-0"]);
}

#[test]
fn a_machine_of_a_stand_alone_set_goes_when_its_spare_is_ready() {
    let selector = json!({"app": "gpu"});
    let mut world = with_pool(PoolKind::MachineSet, &selector);
    world.flag("p-0");
    assert!(!world.run().iter().any(|step| step.starts_with("delete")));
    add_machine(&mut world, PoolKind::MachineSet, "spare", &selector);
    assert_eq!(world.run()[..2], ["mark Machine p-0 for deletion (replaced-by=spare)", "delete Machine p-0"]);
}

#[test]
fn a_machine_of_a_machine_pool_is_deleted_only_if_that_is_chosen_and_never_gets_the_delete_mark() {
    let mut world = with_pool(PoolKind::MachinePool, &json!({}));
    world.flag("p-0");
    assert_eq!((world.run(), world.reason_of("p-0").as_str()), (vec![], "MachinePoolMachine"));
    assert!(world.message_of("p-0").contains("--strategy DeleteFirst") && world.message_of("p-0").contains("capacity"));

    world.policy(json!({"strategy": "DeleteFirst"}));
    assert_eq!(world.run(), [""; 0], "a person's request that was refused needs a retry");
    world.edit_record("p-0", |record| record.retry = true);
    assert!(world.run().contains(&"delete Machine p-0".to_owned()));
    assert!(!world.marks_on("p-0").contains(&capi::DELETE_MACHINE.to_owned()));
}

#[test]
fn a_refused_repair_in_a_machine_pool_goes_ahead_once_the_node_has_been_lost_for_long() {
    for (status, why) in [("Unknown", "NodeReadyUnknown"), ("False", "NodeNotReady")] {
        let mut world = with_pool(PoolKind::MachinePool, &json!({}));
        world.fail_health_check("p-0");
        assert_eq!((world.run(), world.reason_of("p-0").as_str()), (vec![], "MachinePoolMachine"));
        world.set_condition("p-0", "NodeReady", status, why);
        world.run();
        world.pass(SECOND * 299);
        assert_eq!(world.start_of("p-0"), "NodeMayReturn", "{why}");
        world.pass(SECOND);
        assert_eq!(world.start_of("p-0"), "DeleteFirst", "{why}");
    }
}

#[test]
fn an_age_limit_asks_only_where_it_would_not_be_refused() {
    let cases = [
        (PoolKind::MachineSet, "Auto", 2),
        (PoolKind::MachinePool, "Auto", 0),
        (PoolKind::MachinePool, "DeleteFirst", 2),
    ];
    for (kind, strategy, records) in cases {
        let mut world = with_pool(kind, &json!({"app": "gpu"}));
        world.policy(json!({"maxMachineAge": "24h", "strategy": strategy}));
        assert_eq!(world.settle(&kind.key("p")).snapshot.records.len(), records, "{kind} {strategy}");
    }
}

#[test]
fn pools_of_every_kind_share_the_clusters_budget_even_if_they_have_one_name() {
    let mut world = with_pool(PoolKind::MachineSet, &json!({"app": "gpu"}));
    world.policy(json!({"budget": {"perCluster": 1}}));
    world.add_pool("md", vec!["md-0".into()]);
    world.edit(Kind::MachineDeployment, "p", json!({"spec": {"clusterName": "prod", "replicas": 0}}));
    world.annotate(Kind::MachineSet, "p", keys::REFRESH, "p-0");
    assert_eq!(world.run()[0], "begin Detach on Machine p-0");
    assert!(world.settle("p").snapshot.records.is_empty() && world.plan("p").reports.is_empty());

    world.flag("md-0");
    world.pool = "md".into();
    assert_eq!(world.start_of("md-0"), "ClusterBudget");
}

#[test]
fn a_refused_repair_neither_expires_nor_starts_over_until_it_can_be_made() {
    let mut world = with_pool(PoolKind::MachinePool, &json!({}));
    world.annotate(Kind::Machine, "p-0", capi::REMEDIATE_MACHINE, "");
    world.fail_health_check("p-0");
    assert_eq!(world.reason_of("p-0"), "MachinePoolMachine");
    world.post();
    world.pass(SECOND * 8 * 24 * 3600);
    let is_about_the_record = |it: &Report| it.written().kind == Kind::MachineRefresh;
    assert!(!world.plan("MachinePool/p").reports.iter().any(is_about_the_record));
    world.policy(json!({"strategy": "DeleteFirst"}));
    assert_eq!(world.start_of("p-0"), "DeleteFirst");
}

#[test]
fn a_deleted_machine_keeps_our_finalizer_until_its_stand_alone_set_has_seen_a_scale_down() {
    let mut world = with_pool(PoolKind::MachineSet, &json!({"app": "gpu"}));
    world.edit(Kind::Machine, "p-0", json!({"metadata": {"finalizers": [keys::FINALIZER]}}));
    world.drain("p-0");
    world.edit(Kind::MachineSet, "p", json!({"metadata": {"generation": 2}, "spec": {"replicas": 1}}));
    assert_eq!(world.take_step(), None);
    world.edit(Kind::MachineSet, "p", json!({"status": {"observedGeneration": 2}}));
    assert_eq!(world.run(), ["remove our finalizer from Machine p-0"]);
}
