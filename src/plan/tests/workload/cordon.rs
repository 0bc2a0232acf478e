//! `spec.cordon` and `spec.avoid`.

use serde_json::json;

use super::fixture::{Cluster, RETIRES};
use crate::api::keys;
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
