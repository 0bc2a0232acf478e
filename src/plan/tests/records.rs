//! From requests to records, and back to nothing.

use jiff::SignedDuration;
use serde_json::json;

use super::fixture::World;
use crate::api::keys::{self, capi};
use crate::plan::{Next, Report};
use crate::view::Kind;

#[test]
fn a_record_is_removed_seven_days_after_it_ends() {
    let mut world = World::with_pool_of(1);
    world.edit(Kind::MachineRefresh, "md-0", json!({"spec": {"machineName": "md-0", "cancel": true}}));
    assert_eq!(world.reason_of("md-0"), "Cancelled");

    let week = SignedDuration::from_hours(7 * 24);
    let plan = world.plan("md");
    assert!(plan.reports.is_empty());
    assert_eq!(plan.wake_at, Some(world.now + week));
    world.pass(week);
    assert!(matches!(world.plan("md").reports[..], [Report::DeleteRecord { .. }]));
}

#[test]
fn a_name_that_is_one_machines_and_anothers_node_matches_neither() {
    let mut world = World::with_pool_of(2);
    world.edit(Kind::Machine, "md-1", json!({"status": {"nodeRef": {"name": "md-0"}}}));
    world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "md-0");
    assert!(world.settle("md").queue.is_empty());
    assert_eq!(world.next_condition(Kind::MachineDeployment).unwrap().reason, "NameNotFound");

    world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "node/md-0");
    assert_eq!(world.settle("md").queue, ["md-1"]);
}

#[test]
fn adding_to_a_list_spares_the_replacement_that_took_a_listed_nodes_name() {
    let mut world = World::with_pool_of(2);
    world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "node-md-0");
    assert_eq!(world.settle("md").queue, ["md-0"]);

    world.delete(Kind::Machine, "md-0");
    world.add_pool("md", vec!["md-1".into(), "md-2".into()]);
    world.edit(Kind::Machine, "md-2", json!({"status": {"nodeRef": {"name": "node-md-0"}}}));
    world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "node-md-0,md-1");
    let dry_run = world.settle("md");
    assert_eq!(dry_run.queue, ["md-1"]);
    assert!(dry_run.snapshot.pool_refresh.unwrap().spec.unmatched.is_empty());
}

#[test]
fn a_machine_says_when_another_machines_record_has_its_name() {
    let mut world = World::with_pool_of(1);
    world.edit(Kind::MachineRefresh, "md-0", json!({"spec": {"machineName": "mistyped"}}));
    world.flag("md-0");
    assert_eq!(world.next_condition(Kind::Machine).unwrap().reason, "RecordNameTaken");

    let refreshing = json!({"type": keys::REFRESHING, "status": "False", "reason": "RecordNameTaken"});
    world.edit(Kind::Machine, "md-0", json!({"status": {"conditions": [refreshing]}}));
    world.delete(Kind::MachineRefresh, "md-0");
    assert_eq!(world.settle("md").queue, ["md-0"]);
}

#[test]
fn a_damaged_claim_is_reported_and_nothing_is_guessed() {
    let mut world = World::with_pool_of(2);
    world.flag("md-0");
    world.annotate(Kind::MachineDeployment, "md", capi::PAUSED, keys::CLAIM);
    world.annotate(Kind::MachineDeployment, "md", keys::CLAIM, r#"{"format": 1, "replicas": "#);
    assert_eq!(world.reason_of("md-0"), "ClaimUnreadable");
    assert!(matches!(world.plan("md").next, Next::Wait));
}

#[test]
fn an_ending_is_announced_after_the_last_mark_is_off_or_a_moment_later() {
    let mut world = World::with_pool_of(1);
    world.annotate(Kind::Machine, "md-0", keys::NODE_MARKED, "true");
    world.edit(Kind::MachineRefresh, "md-0", json!({"spec": {"machineName": "md-0", "cancel": true}}));
    assert_eq!(world.settle("md").snapshot.records["md-0"].status.phase, None);
    world.pass(SignedDuration::from_secs(3));
    assert_eq!(world.reason_of("md-0"), "Cancelled");
}

#[test]
fn a_wait_for_cluster_apis_answer_is_told_only_if_it_lasts() {
    let mut world = World::with_pool_of(2);
    let claim = world.claim_for(&["md-0"]);
    world.annotate(Kind::MachineDeployment, "md", capi::PAUSED, keys::CLAIM);
    world.annotate(Kind::MachineDeployment, "md", keys::CLAIM, claim.to_json());
    world.post();
    assert_eq!(world.reason_of("md-0"), "PausingPool");

    world.raise(&claim, 3);
    let lasts_at = world.now + SignedDuration::from_secs(3);
    assert_eq!((world.reason_of("md-0"), world.next_condition(Kind::Machine)), ("PausingPool".into(), None));
    assert_eq!(world.plan("md").wake_at, Some(lasts_at));
    world.now = lasts_at;
    assert_eq!(world.next_condition(Kind::Machine).unwrap().reason, "AddingMachine");
    assert_eq!(world.reason_of("md-0"), "AddingMachine");
}

#[test]
fn a_providers_changing_words_rewrite_the_record_and_not_the_machine() {
    let mut world = World::surging(2, false);
    world.post();
    let starting = json!({"type": "InfrastructureReady", "status": "False", "message": "the VM starts"});
    world.edit(Kind::Machine, "spare", json!({"status": {"nodeRef": null, "conditions": [starting]}}));
    assert!(world.message_of("md-0").contains("the VM starts"));
    assert_eq!(world.next_condition(Kind::Machine), None);
    assert!(world.posted_on("md-0").unwrap().message.starts_with("The new Machine spare"));
}

#[test]
fn a_request_on_the_pool_does_not_pass_to_a_later_machine_of_the_same_name() {
    for value in ["all", "md-0"] {
        let mut world = World::with_pool_of(1);
        world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, value);
        assert_eq!(world.settle("md").queue, ["md-0"]);
        world.edit(Kind::Machine, "md-0", json!({"metadata": {"uid": "later"}}));
        assert_eq!(world.reason_of("md-0"), "DeletedByOthers");

        for _ in 0..2 {
            world.fail_health_check("md-0");
            assert_eq!(world.settle("md").queue, ["md-0"]);
            world.set_ready("md-0", true);
            world.delete(Kind::Remediation, "md-0");
            assert_eq!(world.reason_of("md-0"), "Recovered", "{value}");
        }
        world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "true");
        assert_eq!(world.settle("md").queue, ["md-0"]);
    }
}
