//! A record's options: `cordon`, `avoid`, and when they end.

use serde_json::json;

use super::fixture::{Cluster, RETIRES};
use crate::api::MANAGER;
use crate::api::keys::{self, capi};
use crate::plan::tests::fixture::World;
use crate::view::Kind;

/// `md-0` waits, and its record asks for a cordon.
fn waiting() -> Cluster {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.policy(json!({"paused": true}));
    cluster.flag(&["md-0"]);
    cluster.world.edit_record("md-0", |record| record.spec.cordon = Some(true));
    cluster
}

#[test]
fn a_waiting_node_is_cordoned_once_and_then_not_watched_and_only_our_cordon_is_undone() {
    for is_ours in [true, false] {
        let mut cluster = waiting();
        assert_eq!(cluster.writes(), ["md-0 NodeMarked(true)"]);
        cluster.mark_node("md-0");
        assert_eq!(cluster.writes(), ["node-md-0 Cordon(true)"]);
        let annotations = json!({keys::CORDONED: is_ours.then_some("true")});
        cluster.node("md-0", json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": true}}));
        assert_eq!(cluster.writes(), ["md-0 NodeCordoned"]);
        cluster.world.annotate(Kind::Machine, "md-0", keys::NODE_MARKED, keys::NODE_IS_CORDONED);
        assert!(cluster.writes().is_empty() && cluster.plan().watch.is_none());

        cluster.world.cancel("md-0");
        assert_eq!(cluster.writes(), ["md-0 NodeMarked(true)"]);
        cluster.mark_node("md-0");
        assert_eq!(cluster.writes(), [if is_ours { "node-md-0 Cordon(false)" } else { "md-0 NodeMarked(false)" }]);
    }
}

#[test]
fn a_rollback_leaves_the_cordon_that_the_record_still_asks_for() {
    let mut cluster = waiting();
    cluster.mark_node("md-0");
    let annotations = json!({keys::CORDONED: "true", keys::MOVING: cluster.world.now});
    cluster.node("md-0", json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": true}}));
    assert_eq!(cluster.writes(), ["node-md-0 StopMoving { keeps_cordon: true }"]);
}

#[test]
fn a_spare_is_discarded_only_if_its_node_matches() {
    let cases = [
        (json!({"matchLabels": {"host": "a"}}), "ends: AvoidedNode"),
        (json!({"matchExpressions": [{"key": "host", "operator": "In", "values": ["a", "b"]}]}), "ends: AvoidedNode"),
        (json!({"matchLabels": {"host": "b"}}), RETIRES),
        (json!({}), RETIRES),
    ];
    for (avoid, expected) in cases {
        let mut cluster = Cluster::with_pool_of(2);
        cluster.surge(&["md-0"]);
        cluster.node("spare", json!({"metadata": {"labels": {"host": "a"}}}));
        cluster.world.edit_record("md-0", |record| record.spec.avoid = serde_json::from_value(avoid.clone()).unwrap());
        assert_eq!(cluster.outcome(), expected, "{avoid}");
    }
}

#[test]
fn a_cordon_that_a_person_set_after_lifting_ours_stays() {
    for (manager, expected) in [(MANAGER, "node-md-0 Cordon(false)"), ("kubectl", "node-md-0 ForgetCordon")] {
        let mut cluster = waiting();
        cluster.mark_node("md-0");
        let metadata = json!({
            "annotations": {keys::CORDONED: "true"},
            "managedFields": [
                {"manager": "kubelet", "fieldsV1": {"f:spec": {"f:providerID": {}}}},
                {"manager": manager, "fieldsV1": {"f:spec": {"f:unschedulable": {}}}},
            ],
        });
        cluster.node("md-0", json!({"metadata": metadata, "spec": {"unschedulable": true}}));
        cluster.world.cancel("md-0");
        assert_eq!(cluster.writes(), [expected]);
    }
}

#[test]
fn a_node_that_is_kept_without_a_drain_is_cordoned() {
    for (keep, expected) in [(true, &["node-md-0 Cordon(true)"][..]), (false, &[])] {
        let mut cluster = Cluster::with_pool_of(2);
        cluster.world.annotate(Kind::Machine, "md-0", capi::EXCLUDE_DRAINING, "true");
        cluster.surge(&["md-0"]);
        cluster.world.set_ready("spare", false);
        cluster.world.edit_record("md-0", |record| record.spec.keep = Some(keep));
        cluster.mark_node("md-0");
        cluster.world.mark_machines();
        assert_eq!(cluster.writes(), expected);
    }
}

#[test]
fn a_cancelled_campaigns_options_go_once_while_another_request_keeps_its_record_going() {
    for is_named in [false, true] {
        let mut world = World::with_pool_of(1);
        let spec =
            json!({"machineName": "md-0", "cordon": true, "keep": true, "avoid": {"matchLabels": {"host": "a"}}});
        world.edit(Kind::MachineRefresh, "c", json!({"metadata": {"labels": {keys::CAMPAIGN: "c"}}, "spec": spec}));
        world.settle("md");
        world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "all");
        world.edit_record("c", |record| (record.retry, record.by_name) = (is_named, is_named));
        world.settle("md");

        world.edit_record("c", |record| record.is_withdrawn = true);
        let record = world.settle("md").snapshot.records["c"].clone();
        assert!(record.is_open());
        assert_eq!(json!(record.spec), if is_named { spec } else { json!({"machineName": "md-0"}) });

        world.edit_record("c", |record| record.spec.keep = Some(true));
        assert!(world.settle("md").snapshot.records["c"].spec.keeps(), "a later option is its user's own");
    }
}

#[test]
fn a_machine_that_is_kept_without_a_drain_is_deleted_only_once_its_node_is_cordoned() {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.world.annotate(Kind::Machine, "md-0", capi::EXCLUDE_DRAINING, "true");
    cluster.surge(&["md-0"]);
    cluster.world.edit_record("md-0", |record| record.spec.keep = Some(true));
    assert_ne!(cluster.outcome(), RETIRES);
    cluster.node("md-0", json!({"spec": {"unschedulable": true}}));
    assert_eq!(cluster.outcome(), RETIRES);
}

#[test]
fn a_drain_is_taken_back_on_a_node_that_its_record_has_had_cordoned() {
    let mut cluster = Cluster::default();
    cluster.world = World::detached();
    cluster.world.edit_record("md-0", |record| record.spec.cordon = Some(true));
    cluster.world.add_spare("spare", true);
    ["md-0", "spare"].iter().for_each(|machine| cluster.node(machine, json!({})));
    cluster.web(&["md-0", "md-0"], json!({}));
    cluster.policy(json!({"soleReplicas": "Evict"}));
    cluster.pass(1);
    cluster.land_marks();
    cluster.world.annotate(Kind::Machine, "md-0", keys::NODE_MARKED, keys::NODE_IS_CORDONED);
    assert!(cluster.node_of("md-0")["metadata"]["annotations"][keys::MOVING].is_string());

    cluster.world.annotate(Kind::MachineDeployment, "md", capi::PAUSED, "");
    cluster.run();
    assert!(cluster.plan().watch.unwrap().focus.has_own("node-md-0"));
    assert!(cluster.writes().contains(&"node-md-0 StopMoving { keeps_cordon: true }".to_owned()));
}
