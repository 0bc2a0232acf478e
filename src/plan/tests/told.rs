//! What a record tells its reader: it is true, and its advice works when it is followed.

use serde_json::json;

use super::fixture::World;
use super::workload::fixture::{Cluster, RETIRES, STARTS, named};
use crate::api::condition;
use crate::api::keys::{self, capi};
use crate::api::quantity::show_duration;
use crate::api::reason::Reason;
use crate::api::refresh::{ADMITTED, MACHINE_DELETED, WORKLOADS_SAFE};
use crate::plan::Step;
use crate::view::Kind;
use crate::view::workload::{Volume, VolumeClaim};

/// As "status reason: message".
fn condition_of(world: &mut World, record: &str, kind: &str) -> String {
    world.settle(&world.pool.clone());
    let status = &world.fleet.store.records.get("ns", record).unwrap().status;
    let found = condition::find(&status.conditions, kind).unwrap();
    format!("{:?} {}: {}", found.status, found.reason, found.message)
}

#[test]
fn a_record_says_that_its_pool_was_paused_only_if_it_was() {
    let admitted = condition_of(&mut World::surging(2, false), "md-0", ADMITTED);
    assert!(admitted.contains("Paused MachineDeployment md"), "{admitted}");

    let mut handed_back = World::with_control_plane_of(3);
    handed_back.kill("cp-0");
    handed_back.fail_health_check("cp-0");
    handed_back.run();
    handed_back.drain("cp-0");
    for mut world in [World::surging_control_plane(), handed_back] {
        let admitted = condition_of(&mut world, "cp-0", ADMITTED);
        assert!(admitted.starts_with("True") && !admitted.contains("Paused"), "{admitted}");
    }
}

#[test]
fn a_pool_that_excludes_draining_is_not_called_safe() {
    for skips_checks in [false, true] {
        let mut cluster = Cluster::with_pool_of(2);
        let annotations = json!({capi::EXCLUDE_DRAINING: "true", keys::SKIP_CHECKS: skips_checks.to_string()});
        cluster.machine("md-0", json!({"metadata": {"annotations": annotations}}));
        cluster.surge(&["md-0"]);
        assert_eq!(cluster.outcome(), RETIRES);
        assert_eq!(cluster.findings(), ["NotDrained"]);
        let safety = cluster.safety();
        assert!(safety.starts_with("False NotDrained") && safety.contains(capi::EXCLUDE_DRAINING), "{safety}");
    }
}

/// `md-0` has `exclude-node-draining`, and is replaced and kept.
fn kept_without_a_drain() -> World {
    let mut world = World::with_pool_of(2);
    world.policy(json!({"strategy": "Detach"}));
    world.annotate(Kind::Machine, "md-0", capi::EXCLUDE_DRAINING, "true");
    world.flag("md-0");
    world.settle("md");
    world.edit_record("md-0", |record| record.spec.keep = Some(true));
    world.run();
    world.add_spare("new", true);
    world.run();
    world.set_condition("md-0", "Deleting", "True", "WaitingForPreTerminateHook");
    world.run();
    world
}

#[test]
fn a_kept_machine_that_was_not_drained_is_not_called_drained() {
    let mut world = kept_without_a_drain();
    assert_eq!(world.reason_of("md-0"), "Kept");
    let [deleted, safety] = [MACHINE_DELETED, WORKLOADS_SAFE].map(|kind| condition_of(&mut world, "md-0", kind));
    assert!(deleted.starts_with("True") && deleted.contains("is not drained"), "{deleted}");
    assert!(safety.starts_with("False NotDrained") && safety.contains("go on running"), "{safety}");
}

/// `md-0` is flagged, and a budget allows no eviction of its pod.
fn blocked_by_a_budget() -> Cluster {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.web(&["md-0", "md-1"], json!({}));
    cluster.budget("web", [2, 2, 2], json!({}));
    cluster.flag(&["md-0"]);
    cluster
}

#[test]
fn the_way_past_a_budget_is_a_drain_that_ends_and_never_one_that_hangs() {
    let mut cluster = blocked_by_a_budget();
    let message = cluster.status().message.unwrap();
    assert!(message.contains("nodeDrainTimeoutSeconds") && !message.contains(keys::SKIP_CHECKS), "{message}");
    cluster.machine("md-0", json!({"spec": {"deletion": {"nodeDrainTimeoutSeconds": 600}}}));
    assert_eq!(cluster.outcome(), STARTS);

    // This policy waits for the budget whatever the timeout.
    let mut cluster = blocked_by_a_budget();
    cluster.policy(json!({"blockedDrains": "Wait"}));
    let message = cluster.status().message.unwrap();
    assert!(message.contains("Loosen the budget") && !message.contains("nodeDrainTimeoutSeconds"), "{message}");
}

#[test]
fn the_advice_to_skip_the_checks_names_its_price_and_is_left_out_if_a_budget_is_in_the_way_too() {
    let mut cluster = blocked_by_a_budget();
    cluster.pod("db", "md-0", json!({"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}}));
    let term = json!({"matchExpressions": [{"key": "lvm/node", "operator": "In", "values": ["node-md-0"]}]});
    let affinity = json!({"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}});
    cluster.put::<VolumeClaim>(named("data"), json!({"spec": {"volumeName": "disk"}}));
    cluster.put::<Volume>(json!({"metadata": {"name": "disk"}}), json!({"spec": affinity}));
    let message = cluster.status().message.unwrap();
    assert!(message.contains("shop/data") && !message.contains(keys::SKIP_CHECKS), "{message}");

    cluster.budget("web", [2, 1, 2], json!({}));
    let message = cluster.status().message.unwrap();
    let command = format!("machines.cluster.x-k8s.io md-0 -n ns --overwrite {}=true", keys::SKIP_CHECKS);
    assert!(message.contains("lose data") && message.ends_with(&command), "{message}");
}

#[test]
fn a_second_copy_is_advised_only_where_one_would_be_started() {
    for (strategy, is_advised) in [("RollingUpdate", true), ("Recreate", false)] {
        let mut cluster = Cluster::with_pool_of(2);
        cluster.policy(json!({"soleReplicas": "Evict"}));
        cluster.web(&["md-0"], json!({"spec": {"strategy": {"type": strategy}}}));
        cluster.flag(&["md-0"]);
        let message = cluster.notes().remove(0).message;
        assert_eq!(message.contains(keys::SOLE_REPLICAS), is_advised, "{message}");
    }
}

#[test]
fn the_end_of_a_kept_machine_that_was_not_drained_says_so() {
    let message = kept_without_a_drain().message_of("md-0");
    assert!(message.contains("is not drained") && message.contains("discard md-0"), "{message}");
}

#[test]
fn spares_that_time_out_are_first_blamed_on_the_timeout() {
    let mut world = World::with_pool_of(2);
    world.flag("md-0");
    world.settle("md");
    world.edit_record("md-0", |record| {
        let ledger = record.ledger.as_mut().unwrap();
        (ledger.failures, ledger.last_failure) = (3, Some(Reason::ProvisionTimeout.note("The time ran out.")));
    });
    let message = world.message_of("md-0");
    let (first, _) = message.split_once("DeleteFirst").unwrap();
    assert!(first.contains("raise provisionTimeout") && first.contains("Only if"), "{message}");
}

#[test]
fn a_failed_record_whose_ledger_cannot_be_read_still_holds_its_pool() {
    for (phase, machine, is_held) in [("Failed", "md-0", true), ("Failed", "gone", true), ("Cancelled", "md-0", false)]
    {
        let mut world = World::with_pool_of(2);
        let record = json!({
            "metadata": {"annotations": {keys::LEDGER: r#"{"format":99}"#}},
            "spec": {"machineName": machine},
            "status": {"phase": phase, "machineDeployment": "md"},
        });
        world.edit(Kind::MachineRefresh, machine, record);
        world.flag("md-1");
        assert_eq!(world.start_of("md-1"), if is_held { "PoolHeld" } else { "Surge" }, "{phase} {machine}");
        assert_eq!(world.message_of("md-1").contains("delete the record"), is_held);
        world.delete(Kind::MachineRefresh, machine);
        assert_eq!(world.start_of("md-1"), "Surge");
    }
}

#[test]
fn an_attempt_ends_before_the_time_limit_that_the_pool_gives_the_autoscaler() {
    let cases = [
        ("30m", None, "24m"),
        ("10M", None, "8m"),
        ("10m", Some("9m"), "9m"),
        ("10m", Some("20m"), "8m"),
        // The autoscaler cannot read these, and keeps its own limit.
        ("1d", None, "12m"),
        ("30 min", None, "12m"),
        ("30", Some("20m"), "20m"),
    ];
    for (limit, in_policy, expected) in cases {
        let mut world = World::with_pool_of(2);
        world.policy(json!({"provisionTimeout": in_policy}));
        let key = "cluster.x-k8s.io/autoscaling-options-maxnodeprovisiontime";
        let annotations = json!({capi::AUTOSCALER_MIN: "1", capi::AUTOSCALER_MAX: "9", key: limit});
        world.edit(Kind::MachineDeployment, "md", json!({"metadata": {"annotations": annotations}}));
        world.flag("md-0");
        let Some(Step::Begin { attempt, .. }) = world.settle("md").step else { panic!("no attempt begins") };
        assert_eq!(show_duration(attempt.timeout), expected, "{limit}, {in_policy:?}");
    }
}
