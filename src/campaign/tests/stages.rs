//! The order of stages, soaks and approvals, and what is remembered of each target.

use serde_json::json;

use super::fixture::World;
use crate::api::campaign_reason::CampaignReason::*;
use crate::view::Kind;

#[test]
fn a_canary_soaks_and_each_repeat_of_a_manual_stage_needs_its_own_approval() {
    let stages = json!([{"count": 1, "soak": "1h"}, {"count": "25%", "approval": "Manual"}]);
    let mut world = World::new(6, json!({"stages": stages}));
    assert_eq!((world.progress(), world.open()), ("1O5P".into(), vec!["m0".into()]));
    world.pass(10);
    world.replace_all_open();
    assert_eq!(world.settle(), Soaking);
    // The soak, and 10 minutes for each of five Machines.
    assert_eq!(world.status().estimated_end_time, Some("2027-01-01T02:00:00Z".parse().unwrap()));
    assert_eq!(world.plan().wake_at, Some("2027-01-01T01:10:00Z".parse().unwrap()));
    world.pass(59);
    assert_eq!(world.settle(), Soaking);
    world.pass(1);

    for (stage, progress) in [(2, "1R2O3P"), (3, "3R2O1P"), (4, "5R1O")] {
        assert_eq!((world.settle(), world.status().unapproved_stage), (Approval, Some(stage)));
        world.set(json!({"approvedStage": 99}));
        assert_eq!((world.settle(), world.open()), (Approval, vec![]));
        world.set(json!({"approvedStage": stage}));
        assert_eq!(world.progress(), progress);
        world.replace_all_open();
    }
    assert_eq!((world.settle(), world.status().replaced), (Completed, Some(6)));
    assert!(world.status().succeeded().unwrap().is_true());
}

#[test]
fn a_canary_that_someone_else_removes_has_shown_nothing() {
    let mut world = World::new(4, json!({"stages": [{"count": 1}, {"count": "100%"}]}));
    world.delete(Kind::Machine, "m0");
    assert_eq!(world.progress(), "1G1O2P");
    world.delete(Kind::Machine, "m1");
    world.end("m1", "Succeeded", "DeletedByOthers");
    assert_eq!((world.progress(), world.status().stage), ("2G1O1P".into(), Some(1)));
}

#[test]
fn a_record_that_is_deleted_or_expires_does_not_come_back_and_its_outcome_stays() {
    let mut world = World::new(5, json!({"maxFailures": 1}));
    world.settle();
    world.replace("m0");
    world.fail("m1");
    world.end("m2", "Cancelled", "Cancelled");
    world.settle();
    for machine in ["m0", "m1", "m2", "m3"] {
        world.delete(Kind::MachineRefresh, &world.record_name(machine));
    }
    assert_eq!((world.progress(), world.created.len()), ("1R1F2S1O".into(), 5));
    world.replace("m4");
    assert_eq!(world.settle(), MachinesRemain);
    assert!(world.status().message.as_ref().unwrap().contains("ns/m1, ns/m2, ns/m3"));
}

#[test]
fn a_later_machine_of_a_targets_name_is_not_meant() {
    let mut world = World::new(2, json!({}));
    world.edit(Kind::Machine, "m0", json!({"metadata": {"uid": "another"}}));
    assert_eq!(world.progress(), "1G1O");
}

#[test]
fn someone_elses_refresh_is_followed_and_never_held() {
    for (is_replaced, progress) in [(true, "1G"), (false, "1O")] {
        let mut world = World::new(1, json!({}));
        world.edit(Kind::MachineRefresh, "theirs", json!({"spec": {"machineName": "m0"}}));
        assert_eq!(world.progress(), "1D");
        world.set(json!({"paused": true}));
        assert_eq!(world.plan().actions, []);
        world.set(json!({"paused": false}));
        world.delete(Kind::MachineRefresh, "theirs");
        if is_replaced {
            world.delete(Kind::Machine, "m0");
        }
        assert_eq!(world.progress(), progress);
    }
}

#[test]
fn to_lose_the_race_with_another_request_is_no_failure() {
    let mut world = World::new(1, json!({}));
    world.settle();
    world.edit(Kind::MachineRefresh, "theirs", json!({"spec": {"machineName": "m0"}}));
    world.end("m0", "Failed", "AlreadyRequested");
    assert_eq!((world.progress(), world.record("m0").retry), ("1D".into(), false));
    world.delete(Kind::MachineRefresh, "theirs");
    assert_eq!((world.progress(), world.record("m0").retry), ("1O".into(), true));
}

#[test]
fn a_lost_status_repeats_the_soak_and_neither_a_stage_nor_an_approval() {
    let stages = json!([{"count": 2, "soak": "1h", "approval": "Manual"}]);
    let mut world = World::new(4, json!({"stages": stages, "approvedStage": 1}));
    world.settle();
    world.delete(Kind::MachineRefresh, &world.record_name("m0"));
    world.replace("m1");
    world.campaign.status = Default::default();
    assert_eq!((world.settle(), world.progress()), (Soaking, "1S1R2P".into()));
    world.pass(60);
    assert_eq!((world.settle(), world.status().unapproved_stage), (Approval, Some(2)));
}

#[test]
fn damaged_progress_is_not_believed() {
    for text in ["", "2", "1R", "3P", "2X", "-2P", "99999999999999999999P", "2é"] {
        let mut world = World::new(2, json!({}));
        world.campaign.status.progress = Some(text.to_owned());
        assert_eq!(world.progress(), "2O", "{text:?}");
    }
}
