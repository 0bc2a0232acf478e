//! `clusterctl move` wipes the status, so for a moment a Machine names no Node although it has one.

use serde_json::json;

use super::fixture::{Cluster, RETIRES};
use crate::api::keys;
use crate::plan::input::TO_FIND_NODE;
use crate::plan::tests::fixture::conditions;
use crate::view::Kind;

#[test]
fn no_machine_is_deleted_before_its_node_is_known_again() {
    let mut cluster = Cluster::with_pool_of(1);
    cluster.surge(&["md-0"]);
    cluster.world.edit(Kind::MachineDeployment, "md", json!({"metadata": {"uid": "moved"}}));
    cluster.machine("md-0", json!({"metadata": {"uid": "moved"}}));
    assert_eq!(cluster.outcome(), RETIRES);
    cluster.machine("md-0", json!({"status": {"nodeRef": {"name": null}}}));
    assert_eq!(cluster.outcome(), "PreparingDrain");
}

#[test]
fn a_machine_keeps_our_marks_until_its_node_is_known_again_and_found_clean() {
    for mark in [json!({"annotations": {keys::NODE_MARKED: "true"}}), json!({"finalizers": [keys::FENCE]})] {
        let mut cluster = Cluster::with_pool_of(1);
        cluster.machine("md-0", json!({"metadata": mark}));
        assert_eq!(cluster.writes().len(), 1);
        cluster.machine("md-0", json!({"status": {"nodeRef": {"name": null}}}));
        assert_eq!(cluster.writes(), [""; 0]);
    }
}

#[test]
fn nor_by_an_attempt_that_began_after_the_move() {
    let mut cluster = Cluster::with_pool_of(1);
    cluster.surge(&["md-0"]);
    let status = json!({"nodeRef": {"name": null}});
    cluster.machine("md-0", json!({"metadata": {"creationTimestamp": cluster.world.now}, "status": status}));
    cluster.world.resume();
    assert_eq!(cluster.outcome(), "PreparingDrain");
    cluster.pass(60);
    assert_eq!(cluster.outcome(), RETIRES, "it has none");
}

#[test]
fn nor_while_its_status_tells_of_a_ready_node_that_is_not_there() {
    let mut cluster = Cluster::with_pool_of(1);
    cluster.surge(&["md-0"]);
    cluster.machine("md-0", json!({"status": {"nodeRef": {"name": "unknown"}}}));
    cluster.land_marks();
    assert_eq!(cluster.outcome(), "PreparingDrain");
    cluster.world.set_condition("md-0", "NodeReady", "False", "NodeDeleted");
    assert_eq!(cluster.outcome(), RETIRES);
}

fn with_spare_that_names_no_node() -> Cluster {
    let mut cluster = Cluster::with_pool_of(1);
    let claim = cluster.world.claim_for(&["md-0"]);
    cluster.world.raise(&claim, 2);
    cluster.world.add_spare("spare", false);
    cluster.machine("spare", json!({"status": {"nodeRef": null}}));
    cluster
}

#[test]
fn nor_is_a_spare_whose_node_has_joined_while_we_were_down() {
    for has_node in [true, false] {
        let mut cluster = with_spare_that_names_no_node();
        cluster.machine("spare", json!({"metadata": {"creationTimestamp": cluster.world.now}}));
        cluster.world.edit(Kind::MachineDeployment, "md", json!({"metadata": {"uid": "moved"}}));
        cluster.world.resume();
        cluster.world.cancel("md-0");
        assert_eq!(cluster.run(), ["note the rollback in the claim on MachineDeployment md"]);
        if has_node {
            cluster.machine("spare", json!({"status": {"nodeRef": {"name": "node-spare"}}}));
            cluster.world.set_ready("spare", true);
            cluster.node("spare", json!({}));
            cluster.pod("job", "spare", json!({"metadata": {"annotations": {keys::DO_NOT_DISRUPT: "true"}}}));
            assert_eq!(cluster.run()[0], "detach Machine spare");
        } else {
            let given_up_at = cluster.world.now + TO_FIND_NODE;
            cluster.pass(10);
            assert_eq!(cluster.plan().wake_at, Some(given_up_at));
            cluster.pass(50);
            assert_eq!(cluster.run().last().unwrap(), "delete Machine spare");
        }
    }
}

#[test]
fn without_contact_a_spare_that_names_no_node_is_waited_for_only_after_a_move() {
    for was_moved in [false, true] {
        let mut cluster = with_spare_that_names_no_node();
        if was_moved {
            cluster.world.edit(Kind::MachineDeployment, "md", json!({"metadata": {"uid": "moved"}}));
        }
        let out_of_contact = conditions(&[("Paused", "False"), ("RemoteConnectionProbe", "False")]);
        cluster.world.edit(Kind::Cluster, "prod", json!({"status": out_of_contact}));
        cluster.world.cancel("md-0");
        let steps = cluster.run();
        if was_moved {
            assert_eq!(steps, ["note the rollback in the claim on MachineDeployment md"]);
            assert_eq!(cluster.outcome(), "ContactLost");
        } else {
            assert_eq!(steps.last().unwrap(), "delete Machine spare");
        }
    }
}
