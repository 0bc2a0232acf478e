//! Fencing, which needs a provider that keeps its infrastructure machine until the host is off.

use serde_json::json;

use super::fixture::{Cases, Cluster, merged, ready};
use crate::api::keys::{self, capi};
use crate::plan::tests::fixture::{LONG_AGO, conditions};
use crate::plan::{Drain, Next, Step};

fn dead() -> Cluster {
    let mut cluster = Cluster::with_pool_of(10);
    cluster.surge(&["md-0"]);
    cluster.machine("md-0", json!({"status": conditions(&[("NodeReady", "Unknown")])}));
    cluster.node("md-0", ready("Unknown"));
    cluster.pod("db", "md-0", json!({}));
    cluster
}

/// A dot and the API group may follow the kind.
fn of_kind(cluster: &mut Cluster, kind: &str) {
    let (kind, group) = kind.split_once('.').unwrap_or((kind, capi::INFRASTRUCTURE));
    cluster.machine("md-0", json!({"spec": {"infrastructureRef": {"apiGroup": group, "kind": kind}}}));
}

fn opted_in(cluster: &mut Cluster) {
    of_kind(cluster, "KubevirtMachine");
    cluster.policy(json!({"deadNode": {"alsoFence": ["kubeVirtMachine"]}}));
}

fn add_finalizers(cluster: &mut Cluster) {
    cluster.machine("md-0", json!({"metadata": {"finalizers": [keys::FENCE, capi::MACHINE_FINALIZER]}}));
    let taints = json!([{"key": keys::kubernetes::OUT_OF_SERVICE}]);
    let fenced = json!({"metadata": {"finalizers": [keys::FENCE]}, "spec": {"taints": taints}});
    cluster.node("md-0", merged(ready("Unknown"), fenced));
}

fn delete(cluster: &mut Cluster, stage: &str) {
    let deleting = json!({"type": "Deleting", "status": "True", "reason": stage});
    cluster.machine("md-0", json!({"metadata": {"deletionTimestamp": LONG_AGO}, "status": {"conditions": [deleting]}}));
}

fn skips_drain(kind: &str, also_fence: &[&str]) -> bool {
    let mut cluster = dead();
    of_kind(&mut cluster, kind);
    cluster.policy(json!({"deadNode": {"alsoFence": also_fence}}));
    add_finalizers(&mut cluster);
    let Next::Step(Step::Mark { drain, .. }) = cluster.plan().next else { panic!("{kind}: {}", cluster.outcome()) };
    drain == Drain::Skipped
}

#[test]
fn only_a_kind_that_is_known_to_wait_for_its_host_is_fenced() {
    for kind in ["AWSMachine", "Metal3Machine", "VSphereMachine"] {
        assert!(skips_drain(kind, &[]), "{kind}");
    }
    for kind in ["HetznerBareMetalMachine", "HCloudMachine", "KubevirtMachine", "RemoteMachine", "UnheardOfMachine", ""]
    {
        assert!(!skips_drain(kind, &[]), "{kind}");
    }
}

#[test]
fn a_known_name_in_another_group_proves_nothing() {
    assert!(skips_drain("VSphereMachine.vmware.infrastructure.cluster.x-k8s.io", &[]));
    assert!(!skips_drain("AWSMachine.example.com", &[]));
    assert!(!skips_drain("AWSMachine.example.com", &["AWSMachine.infrastructure.cluster.x-k8s.io"]));
    assert!(skips_drain("AWSMachine.example.com", &["AWSMachine"]));
}

#[test]
fn a_policy_vouches_for_a_kind_by_any_name_that_kubectl_takes() {
    for name in [
        "KubevirtMachine",
        " kubeVirtMachine ",
        "kubevirtmachines",
        "kubevirtmachines.infrastructure.cluster.x-k8s.io",
        "KubevirtMachine.Infrastructure.Cluster.x-k8s.io",
    ] {
        assert!(skips_drain("KubevirtMachine", &["RemoteMachine", name]), "{name}");
    }
    for name in ["Kubevirt", "RemoteMachine", "KubevirtMachine.example.com", "*"] {
        assert!(!skips_drain("KubevirtMachine", &[name]), "{name}");
    }
}

#[test]
fn a_node_that_is_not_fenced_gets_no_finalizer_and_its_record_says_how_to_change_that() {
    let mut cluster = dead();
    of_kind(&mut cluster, "HetznerBareMetalMachine");
    // For the Node's conditions.
    cluster.mark_node("md-0");
    assert_eq!((cluster.writes(), cluster.findings()), (Vec::new(), vec!["NotFenced"]));
    let warning = cluster.safety();
    assert!(warning.starts_with("False NotFenced") && warning.contains("deadNode.alsoFence"), "{warning}");
}

#[test]
fn a_fence_in_flight_forces_no_pod_out_on_a_kind_that_proves_nothing() {
    let once_gone = |cluster: &mut Cluster| {
        add_finalizers(cluster);
        delete(cluster, "DeletionCompleted");
        cluster.writes().join(", ")
    };
    let cases = Cases(dead, once_gone);
    cases.check("AWS", |c| of_kind(c, "AWSMachine"), "db ForceDelete");
    cases.check("unknown", |c| of_kind(c, "UnheardOfMachine"), "node-md-0 Fence(false)");
    cases.check("KubeVirt, listed", opted_in, "db ForceDelete");
}

#[test]
fn a_drain_in_flight_is_not_skipped_on_a_kind_that_proves_nothing() {
    fn skipped_already(cluster: &mut Cluster) {
        of_kind(cluster, "UnheardOfMachine");
        cluster.machine("md-0", json!({"metadata": {"annotations": {capi::EXCLUDE_DRAINING: keys::FENCE}}}));
    }
    let while_draining = |cluster: &mut Cluster| {
        delete(cluster, "DrainingNode");
        cluster.writes().join(", ")
    };
    let cases = Cases(dead, while_draining);
    cases.check("AWS", |c| of_kind(c, "AWSMachine"), "md-0 Drain(Skipped)");
    cases.check("unknown", |c| of_kind(c, "UnheardOfMachine"), "");
    cases.check("unknown, skipped already", skipped_already, "md-0 Drain(Usual)");
}

#[test]
fn the_wait_for_our_finalizer_outlasts_the_deadline_unless_the_write_is_refused() {
    let mut cluster = dead();
    cluster.pass(3600);
    assert_eq!(cluster.outcome(), "PreparingDrain");
    cluster.refuse_writes_to("md-0");
    assert_eq!(cluster.outcome(), "ends: PreparingDrain");
}

#[test]
fn only_a_deletion_that_is_past_the_infrastructure_forces_a_pod_out() {
    let forces_out = |stage: &str, finalizers: &[&str], node: &str| {
        let mut cluster = dead();
        delete(&mut cluster, stage);
        cluster.machine("md-0", json!({"metadata": {"finalizers": finalizers}}));
        let taints = json!([{"key": keys::kubernetes::OUT_OF_SERVICE}]);
        cluster.node("md-0", merged(ready(node), json!({"spec": {"taints": taints}})));
        cluster.writes().contains(&"db ForceDelete".to_owned())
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
    for (stage, gives_up) in [("WaitingForInfrastructureDeletion", false), ("DeletionCompleted", true)] {
        let mut cluster = dead();
        add_finalizers(&mut cluster);
        delete(&mut cluster, stage);
        cluster.machine("md-0", json!({"metadata": {"annotations": {keys::SKIP_CHECKS: "true"}}}));
        cluster.is_lost = true;
        assert_eq!(cluster.writes().contains(&"md-0 Fence(false)".to_owned()), gives_up, "{stage}");
    }
}

#[test]
fn a_machine_whose_drain_is_guarded_is_asked_for_no_finalizer_since_it_is_being_deleted() {
    let mut cluster = Cluster::with_pool_of(10);
    cluster.policy(json!({"guardDeletes": true}));
    cluster.machine("md-0", json!({"metadata": {"annotations": {keys::GUARD_HOOK: ""}}}));
    cluster.world.start_deleting("md-0");
    cluster.world.set_condition("md-0", "Deleting", "True", "WaitingForPreDrainHook");
    cluster.run();
    cluster.mark_node("md-0");
    cluster.node("md-0", ready("Unknown"));
    assert_eq!(cluster.writes().into_iter().find(|write| write.contains("Fence")), None);
}

#[test]
fn a_node_loses_our_finalizer_if_its_machine_is_being_deleted_without_one() {
    let mut cluster = dead();
    add_finalizers(&mut cluster);
    cluster.machine("md-0", json!({"metadata": {"finalizers": [capi::MACHINE_FINALIZER]}}));
    delete(&mut cluster, "DrainingNode");
    assert_eq!(cluster.writes(), ["node-md-0 Fence(false)"]);
}
