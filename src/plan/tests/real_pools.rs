//! What real providers, other health checks and restores do to a pool.

use serde_json::{Value, json};

use super::fixture::{World, conditions};
use super::workload::fixture::Cluster;
use crate::api::keys::{self, capi};
use crate::plan::{Next, Step};
use crate::view::Kind;

#[test]
fn a_kubelet_that_reports_a_vendors_version_is_no_rollout() {
    for (why_not_up_to_date, outcome) in [("Updating", "PausingPool"), ("NotUpToDate", "RolloutInProgress")] {
        let mut world = World::with_pool_of(1);
        let up_to_date = json!({"type": "UpToDate", "status": "False", "reason": why_not_up_to_date});
        world.edit(
            Kind::Machine,
            "md-0",
            json!({"status": {"conditions": [up_to_date, {"type": "NodeReady", "status": "True"}]}}),
        );
        let status = conditions(&[("Paused", "False"), ("RollingOut", "True")]);
        world.edit(Kind::MachineDeployment, "md", json!({"status": status}));
        world.policy(json!({"strategy": "Surge"}));
        world.flag("md-0");
        assert_eq!(world.reason_of("md-0"), outcome);
    }
}

#[test]
fn only_the_health_check_that_asked_can_call_a_machine_recovered() {
    // Whether our check allows remediation, how many of two Machines it finds healthy, and whether its request counts.
    for (allowed, healthy, asks) in [("True", 1, true), ("True", 2, true), ("False", 1, true), ("False", 2, false)] {
        let mut world = World::with_pool_of(2);
        world.health_check(0..2, healthy, allowed);
        world.edit(Kind::Remediation, "md-0", json!({}));
        for machine in ["md-0", "md-1"] {
            let well = conditions(&[("NodeReady", "True"), ("HealthCheckSucceeded", "True")]);
            world.edit(Kind::Machine, machine, json!({"status": well}));
        }
        assert_eq!(!world.settle("md").queue.is_empty(), asks, "allowed: {allowed}, healthy: {healthy}");
    }
}

const MARKS: &str = "mark Machine md-0 for deletion (replaced-by=spare)";

#[test]
fn a_refresh_goes_on_when_a_restore_drops_the_owner_references() {
    let mut world = World::surging(1, true);
    world.edit(Kind::MachineSet, "md", json!({"metadata": {"ownerReferences": []}}));
    assert_eq!(world.next_step().unwrap(), MARKS);
    for machine in ["md-0", "spare"] {
        let labels = json!({"cluster.x-k8s.io/set-name": "md", "machine-template-hash": "x"});
        world.edit(Kind::Machine, machine, json!({"metadata": {"ownerReferences": [], "labels": labels}}));
        assert_eq!(world.next_step().unwrap(), MARKS);
    }
}

#[test]
fn a_restored_pool_stays_paused_until_its_raised_set_is_back_or_the_time_is_up() {
    let mut world = World::surging(1, true);
    world.delete(Kind::MachineSet, "md");
    world.edit(Kind::MachineDeployment, "md", json!({"metadata": {"uid": "restored", "creationTimestamp": world.now}}));
    assert_eq!(world.next_step(), None);
    world.pass(world.fleet.settings.provision_timeout);
    assert_eq!(world.next_step().unwrap(), "release MachineDeployment md");
}

#[test]
fn a_spare_in_the_wrong_zone_is_discarded_and_not_the_good_one_beside_it() {
    for (good, stray) in [("new-1", "new-2"), ("new-2", "new-1")] {
        let mut cluster = Cluster::with_pool_of(2);
        cluster.policy(json!({"strategy": "Surge", "budget": {"perPool": 2}}));
        let claim = cluster.world.claim_for(&["md-0", "md-1"]);
        cluster.world.raise(&claim, 4);
        cluster.policy(json!({"failureTolerance": "Zone"}));
        cluster.world.add_spare(good, false);
        cluster.world.add_spare(stray, true);
        for (machine, zone) in [("md-0", "a"), ("md-1", "b"), (good, "b"), (stray, "c")] {
            cluster.machine(machine, json!({"status": {"failureDomain": zone}}));
            cluster.node(machine, json!({}));
        }
        let Next::Step(Step::Amend { claim, .. }) = cluster.plan().next else { panic!() };
        assert_eq!(Vec::from_iter(claim.targets.iter().map(|target| target.dropped.is_some())), [true, false]);

        cluster.world.annotate(Kind::MachineDeployment, "md", keys::CLAIM, claim.to_json());
        assert_eq!(cluster.world.next_step().unwrap(), format!("mark Machine {stray} for deletion (spare-for=md-0)"));
    }
}

#[test]
fn a_machine_that_was_taken_out_of_its_set_by_hand_is_in_no_pool() {
    let mut world = World::with_pool_of(1);
    let labels: Value = json!({"cluster.x-k8s.io/set-name": "md", capi::DEPLOYMENT_NAME: "md"});
    world.edit(Kind::Machine, "md-0", json!({"metadata": {"ownerReferences": [], "labels": labels}}));
    assert_eq!(world.fleet.store.machines.get("ns", "md-0").unwrap().pool(), None);
}
