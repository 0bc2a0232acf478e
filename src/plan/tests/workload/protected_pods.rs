//! Pods that ask not to be disrupted.

use serde_json::{Value, json};

use super::fixture::{Cluster, RETIRES, STARTS};
use crate::api::keys::{self, kubernetes};
use crate::plan::Report;

fn job(key: &str, value: &str, restart_policy: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}, "spec": {"restartPolicy": restart_policy}})
}

fn with_a_job() -> Cluster {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.pod("job", "md-0", job(keys::DO_NOT_DISRUPT, "true", "Never"));
    cluster
}

fn store_ledgers(cluster: &mut Cluster) {
    for report in cluster.plan().reports {
        if let Report::UpdateRecord { record, ledger, .. } = report {
            cluster.world.edit_record(&record.meta.name, |record| record.ledger = Some(ledger));
        }
    }
}

#[test]
fn three_annotations_protect_a_pod_and_the_autoscalers_only_one_that_ends() {
    let cases = [
        (keys::DO_NOT_DISRUPT, "", "Always", "ProtectedPod"),
        (keys::DO_NOT_DISRUPT, " False", "Never", STARTS),
        (kubernetes::KARPENTER_DO_NOT_DISRUPT, "True", "Always", "ProtectedPod"),
        (kubernetes::KARPENTER_DO_NOT_DISRUPT, "2h", "Always", "ProtectedPod"),
        (kubernetes::KARPENTER_DO_NOT_DISRUPT, "30m", "Always", STARTS),
        (kubernetes::SAFE_TO_EVICT, "false", "OnFailure", "ProtectedPod"),
        (kubernetes::SAFE_TO_EVICT, "false", "Always", STARTS),
        (kubernetes::SAFE_TO_EVICT, "true", "Never", STARTS),
    ];
    for (key, value, restart_policy, expected) in cases {
        let mut cluster = Cluster::with_pool_of(2);
        let mut pod = job(key, value, restart_policy);
        pod["status"]["startTime"] = json!(cluster.world.now);
        cluster.pod("job", "md-0", pod);
        cluster.pass(3600);
        cluster.flag(&["md-0"]);
        store_ledgers(&mut cluster);
        assert_eq!(cluster.outcome(), expected, "{key}={value:?}, {restart_policy}");
    }
}

#[test]
fn the_wait_counts_from_the_machines_turn_and_ends_with_the_pod_the_timeout_or_a_repair() {
    type Change = fn(&mut Cluster);
    let cases: [(Change, &str); 5] = [
        (|cluster| cluster.pass(24 * 3600 - 1), "ProtectedPod"),
        (|cluster| cluster.pass(24 * 3600), STARTS),
        (|cluster| cluster.pod("job", "md-0", json!({"status": {"phase": "Succeeded"}})), STARTS),
        (|cluster| cluster.world.set_condition("md-0", "NodeHealthy", "False", ""), STARTS),
        (|cluster| cluster.machine("md-0", json!({"metadata": {"annotations": {keys::SKIP_CHECKS: ""}}})), STARTS),
    ];
    for (index, (change, expected)) in cases.into_iter().enumerate() {
        let mut cluster = with_a_job();
        cluster.flag(&["md-0"]);
        cluster.pass(48 * 3600);
        store_ledgers(&mut cluster);
        change(&mut cluster);
        assert_eq!(cluster.outcome(), expected, "case {index}");
    }
}

#[test]
fn a_pod_that_lands_during_the_surge_holds_the_delete_but_not_the_spare_for_ever() {
    let mut cluster = with_a_job();
    cluster.surge(&["md-0"]);
    store_ledgers(&mut cluster);
    assert_eq!(cluster.outcome(), "ProtectedPod");
    cluster.pass(20 * 60);
    assert_eq!(cluster.outcome(), "ends: ProtectedPod");
}

#[test]
fn the_record_does_not_call_the_eviction_of_such_a_pod_safe() {
    let mut cluster = with_a_job();
    cluster.leave_drains_to_cluster_api();
    cluster.policy(json!({"protectedPodsTimeout": "0s"}));
    cluster.surge(&["md-0"]);
    store_ledgers(&mut cluster);
    assert_eq!(cluster.outcome(), RETIRES);
    assert!(cluster.safety().starts_with("False ProtectedPodEvicted: Pod shop/job"), "{}", cluster.safety());
}
