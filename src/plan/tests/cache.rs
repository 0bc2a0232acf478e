//! What the cache holds, and whom it wakes, when events are lost or late.

use serde_json::json;

use super::fixture::World;
use crate::fleet::Change;
use crate::plan::{Scope, Subject};
use crate::view::{Kind, Object};

#[test]
fn a_list_that_shows_no_change_wakes_every_pool() {
    let store = &mut World::with_pool_of(1).fleet.store;
    let cluster = store.clusters.get("ns", "prod").unwrap().clone();
    store.apply(Change::ListBegan(Kind::Cluster));
    store.apply(Change::Watched(Object::Cluster(cluster)));
    assert!(store.apply(Change::ListEnded(Kind::Cluster)).contains(&Subject::pool("ns", "md")));
}

#[test]
fn a_reply_that_a_list_has_overtaken_brings_no_machine_back() {
    let store = &mut World::with_pool_of(1).fleet.store;
    let machine = store.machines.get("ns", "md-0").unwrap().clone();
    let reply = Change::Replied(Object::Machine(machine), store.lists_of(Kind::Machine));
    store.apply(Change::ListBegan(Kind::Machine));
    store.apply(Change::ListEnded(Kind::Machine));
    store.apply(reply);
    assert!(store.machines.get("ns", "md-0").is_none());
}

#[test]
fn a_health_checks_news_wakes_a_refused_machine_outside_the_pools() {
    let mut world = World::with_pool_of(1);
    world.edit(Kind::Machine, "lone", json!({"spec": {"clusterName": "prod"}}));
    world.edit(Kind::MachineRefresh, "lone", json!({"spec": {"machineName": "lone"}}));
    let lone = Subject { namespace: "ns".into(), scope: Scope::Machine("lone".into()) };
    assert!(world.edit(Kind::Remediation, "md-0", json!({})).contains(&lone));
}

#[test]
fn a_resumed_cluster_wakes_a_record_whose_pool_is_gone() {
    let mut world = World::with_pool_of(1);
    world.flag("md-0");
    world.settle("md");
    world.edit(Kind::Cluster, "prod", json!({"spec": {"paused": true}}));
    world.delete(Kind::MachineDeployment, "md");
    assert!(world.edit(Kind::Cluster, "prod", json!({"spec": {"paused": false}})).contains(&Subject::pool("ns", "md")));
    assert!(world.edit(Kind::Cluster, "another", json!({})).is_empty());
}
