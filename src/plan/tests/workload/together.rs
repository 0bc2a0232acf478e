//! A Deployment whose pods are on several Nodes that leave at the same time.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::fixture::{Cases, Cluster, RETIRES};
use crate::api::keys;
use crate::plan::tests::fixture::conditions;
use crate::view::Kind;

const MOVES: &str = "MovingPods";

/// `web` is on `md-0` and `md-1`, which both leave. Only the first has its spare.
fn in_one_pool(mode: &str) -> Cluster {
    let mut cluster = Cluster::with_pool_of(3);
    cluster.leave_drains_to_cluster_api();
    cluster.policy(json!({"strategy": "Surge", "soleReplicas": mode, "budget": {"perPool": 2, "perCluster": 2}}));
    cluster.web(&["md-0", "md-1"], json!({}));
    cluster.surge(&["md-0", "md-1"]);
    ["md-0", "md-1"].iter().for_each(|name| cluster.mark_node(name));
    cluster
}

/// `web` is on `md-0` and `other-0`.
fn in_two_pools(mode: &str) -> Cluster {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.leave_drains_to_cluster_api();
    cluster.policy(json!({"soleReplicas": mode}));
    cluster.surge(&["md-0"]);
    cluster.add_departing_neighbour();
    cluster.web(&["md-0", "other-0"], json!({}));
    cluster.mark_node("md-0");
    cluster
}

fn cordoned_to_move(since: Timestamp) -> Value {
    json!({"metadata": {"annotations": {keys::MOVING: since}}, "spec": {"unschedulable": true}})
}

fn start_moving(cluster: &mut Cluster, machine: &str, seconds_ago: i64) {
    cluster.node(machine, cordoned_to_move(cluster.world.now - SignedDuration::from_secs(seconds_ago)));
}

fn detach(cluster: &mut Cluster, pod: &str, machine: &str) {
    cluster.web_pod(pod, machine, json!({"metadata": {"annotations": {keys::DETACHED: "web-1"}}}));
}

#[test]
fn ready_pods_on_another_departing_node_do_not_count_as_being_elsewhere() {
    fn both_move(cluster: &mut Cluster) {
        for (pod, machine) in [("web-0", "md-0"), ("web-1", "other-0")] {
            start_moving(cluster, machine, 0);
            detach(cluster, pod, machine);
        }
    }
    fn new_pod_on(cluster: &mut Cluster, machine: &str) {
        both_move(cluster);
        cluster.web_pod("web-2", machine, json!({}));
    }
    fn on_a_discarded_spare(cluster: &mut Cluster) {
        let marked = json!({"deletionTimestamp": null, "annotations": {keys::RETIRING: "spare-for=other-1"}});
        cluster.machine("other-0", json!({"metadata": marked}));
    }
    fn beside_a_deleted_pod(cluster: &mut Cluster) {
        cluster.web_pod("web-1", "md-0", json!({"metadata": {"deletionTimestamp": cluster.world.now}}));
    }
    let cases = Cases(|| in_one_pool("Surge"), Cluster::outcome);
    cases.check("both leave", |_| {}, MOVES);
    cases.check("a third pod stays", |c| c.web(&["md-0", "md-1", "md-2"], json!({})), RETIRES);
    let cases = Cases(|| in_two_pools("Surge"), Cluster::outcome);
    cases.check("both leave", |_| {}, MOVES);
    cases.check("the other pod stays", |c| c.web(&["md-0", "md-1"], json!({})), RETIRES);
    cases.check("the other pod is on a spare that is about to be deleted", on_a_discarded_spare, MOVES);
    cases.check("the status still counts a pod that is being deleted here", beside_a_deleted_pod, MOVES);
    let on_a_node_that_has_gone = |c: &mut Cluster| c.web(&["md-0"], json!({"status": {"readyReplicas": 3}}));
    cases.check("the status still counts pods that have gone", on_a_node_that_has_gone, MOVES);
    cases.check("both move", both_move, MOVES);
    cases.check("a new pod is on the other departing Node", |c| new_pod_on(c, "other-0"), MOVES);
    cases.check("a new pod is on a Node that stays", |c| new_pod_on(c, "spare"), RETIRES);
    cases.check("the time is over", |c| start_moving(c, "md-0", 300), RETIRES);
    cases.check("the move began far in the future", |c| start_moving(c, "md-0", -1_000_000), RETIRES);
}

#[test]
fn under_evict_the_record_warns_of_the_outage() {
    for (mut cluster, other) in [(in_one_pool("Evict"), "node-md-1"), (in_two_pools("Evict"), "node-other-0")] {
        assert_eq!(cluster.outcome(), RETIRES);
        let warning = cluster.safety();
        assert!(warning.starts_with("False SoleReplica") && warning.contains(other), "{warning}");
    }
}

#[test]
fn a_new_pod_that_lands_on_the_other_departing_node_is_moved_again_from_there() {
    let mut cluster = in_two_pools("Surge");
    start_moving(&mut cluster, "other-0", 10);
    detach(&mut cluster, "web-1", "other-0");
    cluster.web_pod("web-2", "md-0", json!({}));
    start_moving(&mut cluster, "md-0", 0);
    assert_eq!(cluster.writes(), ["web-0 Detach", "web-2 Detach"]);
}

#[test]
fn of_two_nodes_with_its_pods_only_the_one_that_began_first_restarts_a_deployment() {
    let restarts = |ours, theirs, second_pod_on| {
        let mut cluster = in_two_pools("Restart");
        cluster.web(&["md-0", second_pod_on], json!({}));
        start_moving(&mut cluster, "md-0", ours);
        start_moving(&mut cluster, "other-0", theirs);
        cluster.writes() == ["web Restart"]
    };
    assert_eq!([restarts(2, 1, "other-0"), restarts(1, 2, "other-0"), restarts(1, 2, "md-0")], [true, false, true]);
}

#[test]
fn the_wait_for_our_cordon_outlasts_the_deadline_unless_the_write_is_refused() {
    let mut cluster = Cluster::with_pool_of(1);
    cluster.leave_drains_to_cluster_api();
    cluster.policy(json!({"soleReplicas": "Surge"}));
    cluster.web(&["md-0"], json!({}));
    cluster.surge(&["md-0"]);
    cluster.pass(3600);
    assert_eq!(cluster.outcome(), MOVES);
    cluster.refuse_writes_to("md-0");
    assert_eq!(cluster.outcome(), "ends: MovingPods");
}

#[test]
fn the_time_for_a_move_starts_afresh_once_we_can_work_again() {
    let cordoned_long_ago = || {
        let mut cluster = in_two_pools("Surge");
        start_moving(&mut cluster, "md-0", 3600);
        cluster
    };
    fn resume(cluster: &mut Cluster) {
        let mut status = conditions(&[("Paused", "False"), ("RemoteConnectionProbe", "True")]);
        status["conditions"][0]["lastTransitionTime"] = json!(cluster.world.now);
        cluster.world.edit(Kind::Cluster, "prod", json!({"status": status}));
    }
    let now_and_later = |cluster: &mut Cluster| {
        let now = cluster.outcome();
        cluster.pass(300);
        format!("{now}, {}", cluster.outcome())
    };
    let cases = Cases(cordoned_long_ago, now_and_later);
    cases.check("we were at work all the time", |_| {}, "retires, retires");
    cases.check("the controller has just started", |c| c.world.fleet.prime(c.world.now), "MovingPods, retires");
    cases.check("the Cluster was just resumed", resume, "MovingPods, retires");
    let has_passed_before = |cluster: &mut Cluster| {
        cluster.machine("md-0", json!({"metadata": {"annotations": {keys::RETIRING: "replaced-by=spare"}}}));
        cluster.world.fleet.prime(cluster.world.now);
    };
    cases.check("the wait had ended before the restart", has_passed_before, "retires, retires");
}
