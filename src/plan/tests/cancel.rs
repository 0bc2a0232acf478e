//! A cancel holds, whatever else happens to the requests for the Machine.

use jiff::SignedDuration;
use serde_json::json;

use super::fixture::{World, conditions};
use crate::api::keys;
use crate::api::refresh::Phase;
use crate::plan::{Next, Report};
use crate::text::digest;
use crate::view::Kind;

/// A pool of one, whose record the user deletes once `ask` has led to it.
fn dismissed(ask: impl FnOnce(&mut World)) -> World {
    let mut world = World::with_pool_of(1);
    world.edit(Kind::Policy, "all", json!({"spec": {"paused": true}}));
    ask(&mut world);
    assert_eq!(world.settle("md").queue, ["md-0"]);
    world.post();
    world.delete_record("md-0");
    stays_dismissed(&mut world);
    world
}

#[track_caller]
fn stays_dismissed(world: &mut World) {
    assert!(world.settle("md").snapshot.records.is_empty(), "the record is back");
    world.post();
    assert_eq!(world.posted_on("md-0").unwrap().reason, "Dismissed");
}

fn set_max_age(world: &mut World, age: &str) {
    world.edit(Kind::Policy, "all", json!({"spec": {"maxMachineAge": age}}));
}

#[test]
fn a_deleted_record_stays_away_through_a_pause_and_an_invalid_policy() {
    let mut world = dismissed(|world| set_max_age(world, "1d"));
    for paused in [true, false] {
        world.edit(Kind::Cluster, "prod", json!({"spec": {"paused": paused}}));
        stays_dismissed(&mut world);
    }
    for age in ["a day", "1d"] {
        set_max_age(&mut world, age);
        stays_dismissed(&mut world);
    }
}

#[test]
fn a_deleted_record_stays_away_when_one_of_two_requests_goes_and_returns_for_a_new_one() {
    let mut world = dismissed(|world| {
        set_max_age(world, "1d");
        world.flag("md-0");
    });
    world.annotate(Kind::Machine, "md-0", keys::REFRESH, "false");
    stays_dismissed(&mut world);
    world.flag("md-0");
    assert_eq!(world.settle("md").queue, ["md-0"]);
}

/// A message that may be stored on a Machine, with one digest of all its requests.
fn post_one_digest(world: &mut World, asks: &str) {
    let message = format!(
        "The MachineRefresh for request {:.6} is gone. To refresh after all: kubectl refresh machine md-0",
        digest(asks)
    );
    let refreshing = json!({"type": keys::REFRESHING, "status": "False", "reason": "Dismissed", "message": message});
    world.edit(Kind::Machine, "md-0", json!({"status": {"conditions": [refreshing]}}));
}

#[test]
fn a_dismissal_with_one_digest_for_all_requests_holds() {
    let mut world = dismissed(|world| {
        set_max_age(world, "1d");
        world.flag("md-0");
    });
    let asks = format!(r#"{{MachineAnnotation: "{}", MaxAge: "2026-01-01T00:00:00Z"}}"#, digest(""));
    post_one_digest(&mut world, &asks);
    stays_dismissed(&mut world);
}

#[test]
fn such_a_dismissal_holds_in_a_paused_cluster() {
    let mut world = dismissed(|world| {
        world.flag("md-0");
        world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "all");
    });
    post_one_digest(&mut world, &format!(r#"{{MachineAnnotation: "{}", WholePool: "{}"}}"#, digest(""), digest("all")));
    world.edit(Kind::Cluster, "prod", json!({"spec": {"paused": true}}));
    stays_dismissed(&mut world);
}

#[test]
fn no_vm_is_spent_on_a_pools_request_while_its_new_value_is_unread() {
    let mut world = World::with_pool_of(2);
    world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "md-0");
    assert!(world.settle("md").step.is_some());
    world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "md-1");
    let plan = world.plan("md");
    assert!(matches!((plan.next, plan.reports.first()), (Next::Wait, Some(Report::PutPoolRefresh { .. }))));
}

#[test]
fn deleting_a_record_does_not_hand_its_request_to_one_that_has_ended() {
    let mut world = World::with_pool_of(1);
    world.flag("md-0");
    world.settle("md");
    world.pass(SignedDuration::from_secs(1));
    let ticket = json!({"metadata": {"creationTimestamp": world.now}, "spec": {"machineName": "md-0"}});
    world.edit(Kind::MachineRefresh, "ticket", ticket);
    assert_eq!(world.reason_of("ticket"), "AlreadyRequested");
    world.delete_record("md-0");
    assert!(world.settle("md").queue.is_empty());
}

#[test]
fn a_cancel_holds_against_a_request_that_came_while_the_last_spare_drained() {
    let mut world = World::with_pool_of(1);
    world.flag("md-0");
    world.settle("md");
    world.add_machine("md", "md", "spare");
    let leaving = json!({"annotations": {keys::RETIRING: "spare-for=md-0"}, "deletionTimestamp": world.now});
    world.edit(Kind::Machine, "spare", json!({"metadata": leaving, "status": conditions(&[("Deleting", "True")])}));
    for value in ["false", "again"] {
        world.annotate(Kind::Machine, "md-0", keys::REFRESH, value);
        assert_eq!(world.settle("md").snapshot.records["md-0"].status.phase, Some(Phase::RollingBack));
    }
    world.cancel("md-0");
    world.settle("md");
    world.delete(Kind::Machine, "spare");
    assert_eq!(world.reason_of("md-0"), "Cancelled");
}

#[test]
fn a_cancelled_record_that_loses_its_ledger_stays_cancelled_until_the_request_changes() {
    let mut world = World::with_pool_of(1);
    world.flag("md-0");
    world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "all");
    world.settle("md");
    world.cancel("md-0");
    assert_eq!(world.reason_of("md-0"), "Cancelled");

    world.edit_record("md-0", |record| record.ledger = None);
    assert_eq!(world.reason_of("md-0"), "Cancelled");
    world.annotate(Kind::Machine, "md-0", keys::REFRESH, "again");
    assert_eq!(world.settle("md").queue, ["md-0"]);
}

#[test]
fn a_record_that_is_deleted_before_its_machine_has_our_condition_stays_away() {
    let mut world = World::with_pool_of(1);
    world.edit(Kind::Policy, "all", json!({"spec": {"paused": true}}));
    world.flag("md-0");
    world.settle("md");
    world.delete_record("md-0");
    stays_dismissed(&mut world);
    world.annotate(Kind::Machine, "md-0", keys::REFRESH, "again");
    assert_eq!(world.settle("md").queue, ["md-0"]);
}

#[test]
fn a_deleted_record_stays_away_when_a_move_loses_the_machines_status() {
    let mut world = dismissed(|world| world.flag("md-0"));
    world.set_ready("md-0", true);
    stays_dismissed(&mut world);
}

#[test]
fn of_a_cancel_and_a_changed_request_the_later_one_holds() {
    let mut world = World::surging(1, false);
    world.annotate(Kind::Machine, "md-0", keys::REFRESH, "false");
    world.amend();
    world.settle("md");
    for value in ["again", "and again"] {
        world.annotate(Kind::Machine, "md-0", keys::REFRESH, value);
        assert_eq!(world.settle("md").snapshot.records["md-0"].spec.cancel, None);
        world.cancel("md-0");
        world.settle("md");
    }
    world.edit(Kind::MachineDeployment, "md", json!({"metadata": {"annotations": {keys::CLAIM: null}}}));
    assert_eq!(world.reason_of("md-0"), "Cancelled");
}

#[test]
fn a_cancel_that_is_seen_together_with_a_changed_request_holds() {
    let mut world = World::with_pool_of(1);
    world.flag("md-0");
    world.settle("md");
    world.annotate(Kind::Machine, "md-0", keys::REFRESH, "false");
    world.settle("md");
    world.annotate(Kind::Machine, "md-0", keys::REFRESH, "again");
    world.cancel("md-0");
    assert_eq!(world.reason_of("md-0"), "Cancelled");
}

#[test]
fn editing_a_pools_list_restarts_a_cancelled_machine_only_if_its_name_was_taken_out_and_put_back() {
    for deletes_the_record in [false, true] {
        let mut world = World::with_pool_of(2);
        world.edit(Kind::Policy, "all", json!({"spec": {"paused": true}}));
        let list = |world: &mut World, names: &str| {
            world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, names);
            world.post();
            let queue = world.settle("md").queue;
            world.post();
            queue
        };
        list(&mut world, "md-0");
        match deletes_the_record {
            true => world.delete_record("md-0"),
            false => world.cancel("md-0"),
        }
        assert!(list(&mut world, "md-0").is_empty());
        assert_eq!(list(&mut world, "md-0,md-1"), ["md-1"]);
        list(&mut world, "md-1");
        assert!(list(&mut world, "md-1,md-0").contains(&"md-0".to_owned()));
    }
}
