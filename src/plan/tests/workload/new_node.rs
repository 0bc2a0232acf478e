//! A new Node must be as good as the pool's others, and no better.

use serde_json::{Value, json};

use super::fixture::{Cases, Cluster, RETIRES, merged, named, owned_by, ready};
use crate::view::Kind;
use crate::view::workload::{DaemonSet, Node};

const WAITS: &str = "NewNodeNotReady";
const ALL: &[&str] = &["md-0", "md-1", "md-2", "spare"];

/// Each Node has a ready pod of the DaemonSet `agent`.
fn surged(replicas: usize) -> Cluster {
    let mut cluster = Cluster::with_pool_of(replicas);
    cluster.leave_drains_to_cluster_api();
    cluster.surge(&["md-0"]);
    cluster.put::<DaemonSet>(named("agent"), json!({}));
    agents(&mut cluster, ALL, ready("True"));
    cluster
}

fn agents(cluster: &mut Cluster, machines: &[&str], patch: Value) {
    for machine in machines {
        cluster.pod(&format!("agent-{machine}"), machine, merged(owned_by("DaemonSet", "agent"), patch.clone()));
    }
}

fn nodes(cluster: &mut Cluster, machines: &[&str], patch: Value) {
    machines.iter().for_each(|machine| cluster.node(machine, patch.clone()));
}

fn taint(key: &str) -> Value {
    json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}})
}

fn gone() -> Value {
    json!({"spec": {"nodeName": ""}})
}

#[test]
fn what_is_broken_on_all_nodes_is_not_the_spares_fault() {
    let cases = Cases(|| surged(3), Cluster::outcome);
    cases.check("nothing is broken", |_| {}, RETIRES);
    cases.check("a pod is unready on all", |c| agents(c, ALL, ready("False")), RETIRES);
    cases.check("a pod is unready on the spare", |c| agents(c, &["spare"], ready("False")), WAITS);
    cases.check("and on the old Node", |c| agents(c, &["md-0", "spare"], ready("False")), WAITS);
    cases.check("and on all but the old Node", |c| agents(c, &ALL[1..], ready("False")), WAITS);
    cases.check("a pod is missing on all", |c| agents(c, ALL, gone()), RETIRES);
    cases.check("a pod is missing on the spare and the old Node", |c| agents(c, &["md-0", "spare"], gone()), WAITS);
    cases.check("all have a start-up taint", |c| nodes(c, ALL, taint("cni/agent-not-ready")), RETIRES);
    cases.check("all but one have it", |c| nodes(c, &["md-0", "md-1", "spare"], taint("cni/agent-not-ready")), WAITS);
    cases.check("only the old Node has the spare's taint", |c| nodes(c, &["md-0", "spare"], taint("warming")), WAITS);
    cases.check("most Nodes have the pool's taint", |c| nodes(c, &["md-0", "md-1", "spare"], taint("team")), RETIRES);
}

fn offering(resource: &str, quantity: &str) -> Value {
    json!({"status": {"allocatable": {"cpu": "4", resource: quantity}}})
}

/// A pod on the old Node requests it, and all but the spare offer it.
fn needing(cluster: &mut Cluster, resource: &str) {
    let requests = json!({"memory": "1Gi", resource: "1"});
    cluster.pod("job", "md-0", json!({"spec": {"containers": [{"resources": {"requests": requests}}]}}));
    nodes(cluster, &ALL[..3], offering(resource, "1"));
}

#[test]
fn nothing_is_drained_until_the_spare_offers_what_the_old_nodes_pods_request() {
    let with_gpus = || {
        let mut cluster = surged(3);
        needing(&mut cluster, "nvidia.com/gpu");
        cluster
    };
    let cases = Cases(with_gpus, Cluster::outcome);
    cases.check("it offers none", |_| {}, WAITS);
    cases.check("it offers zero", |c| c.node("spare", offering("nvidia.com/gpu", "0")), WAITS);
    cases.check("it offers one", |c| c.node("spare", offering("nvidia.com/gpu", "1")), RETIRES);
    cases.check("huge pages", |c| needing(c, "hugepages-2Mi"), WAITS);
    cases.check("no pod requests it", |c| c.pod("job", "md-0", json!({})), RETIRES);
    cases.check("the old Node has lost it", |c| c.node("md-0", offering("nvidia.com/gpu", "0")), WAITS);
    cases.check("all Nodes have lost it", |c| nodes(c, ALL, offering("nvidia.com/gpu", "0")), RETIRES);
}

#[test]
fn in_a_pool_of_one_the_spare_has_a_short_time_to_do_better_than_the_old_node() {
    fn wedge_the_gpu(cluster: &mut Cluster) {
        needing(cluster, "nvidia.com/gpu");
        cluster.node("md-0", offering("nvidia.com/gpu", "0"));
    }
    let now_and_later = |cluster: &mut Cluster| {
        // The deadline is no reason to give up a spare that is taken in a moment anyway.
        cluster.pass(3600);
        let just_ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": cluster.world.now});
        cluster.node("spare", json!({"status": {"conditions": [just_ready]}}));
        let now = cluster.outcome();
        cluster.pass(30);
        format!("{now}, {}", cluster.outcome())
    };
    let cases = Cases(|| surged(1), now_and_later);
    cases.check("the old Node's GPU is wedged", wedge_the_gpu, "NewNodeNotReady, retires");
    cases.check("a pod is unready on both", |c| agents(c, ALL, ready("False")), "NewNodeNotReady, retires");
    let timed_out = "ends: ProvisionTimeout, ends: ProvisionTimeout";
    cases.check("the old Node's GPU works", |c| needing(c, "nvidia.com/gpu"), timed_out);
}

#[test]
fn a_large_pool_costs_no_more_reads_than_a_small_one() {
    let watched = |replicas| surged(replicas).plan().watch.unwrap().focus.peers.len();
    assert_eq!((watched(4), watched(50)), (3, 3));
}

#[test]
fn the_wait_for_our_own_mark_on_the_spare_outlasts_the_deadline_unless_the_write_is_refused() {
    let mut cluster = surged(1);
    let unshielded = json!({"metadata": {"name": "node-spare"}});
    cluster.put::<Node>(unshielded, ready("True"));
    cluster.pass(3600);
    assert_eq!(cluster.outcome(), "PreparingDrain");
    cluster.refuse_writes_to("spare");
    assert_eq!(cluster.outcome(), "ends: PreparingDrain");
}

#[test]
fn a_sick_machine_is_replaced_with_a_warning_by_a_node_that_is_ready_and_fails_our_checks() {
    for (is_sick, in_the_end) in [(true, RETIRES), (false, WAITS)] {
        let mut cluster = surged(3);
        agents(&mut cluster, &["spare"], gone());
        let just_ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": cluster.world.now});
        cluster.node("spare", json!({"status": {"conditions": [just_ready]}}));
        if is_sick {
            cluster.world.fail_health_check("md-0");
        }
        cluster.land_marks();
        cluster.pass(299);
        assert_eq!(cluster.outcome(), WAITS);
        cluster.pass(1);
        assert_eq!(cluster.safety().starts_with("False NewNodeUnproven"), is_sick, "{}", cluster.safety());
        cluster.pass(3);
        assert_eq!(cluster.outcome(), in_the_end);
    }
}

#[test]
fn a_pause_of_the_cluster_does_not_use_up_the_time_that_a_repairs_node_has() {
    let mut cluster = surged(3);
    agents(&mut cluster, &["spare"], gone());
    cluster.world.fail_health_check("md-0");
    cluster.pass(24 * 3600);
    let since_now = |kind, status| json!({"type": kind, "status": status, "lastTransitionTime": cluster.world.now});
    let (resumed, ready) =
        ([since_now("Paused", "False"), since_now("RemoteConnectionProbe", "True")], since_now("Ready", "True"));
    cluster.world.edit(Kind::Cluster, "prod", json!({"status": {"conditions": resumed}}));
    cluster.node("spare", json!({"status": {"conditions": [ready]}}));
    cluster.land_marks();
    cluster.pass(60);
    assert_eq!(cluster.outcome(), WAITS);
}
