//! A tenant can write anything into a MachineRefresh of its namespace. None of that moves a campaign on.

use serde_json::json;

use super::fixture::World;
use crate::api::campaign_reason::CampaignReason::*;
use crate::api::keys;
use crate::view::Kind;

fn forge(world: &mut World, namespace: &str, name: &str, machine: &str) {
    let annotations = json!({keys::CAMPAIGN_UID: world.campaign.meta.uid, keys::CAMPAIGN_STAGE: "2"});
    let metadata = json!({"namespace": namespace, "annotations": annotations});
    world.edit(Kind::MachineRefresh, name, json!({"metadata": metadata, "spec": {"machineName": machine}}));
}

#[test]
fn a_forged_record_skips_no_soak_and_no_approval() {
    let stages = json!([{"count": 1, "soak": "1h"}, {"count": 1, "approval": "Manual"}, {"count": "100%"}]);
    for (namespace, machine) in [("other", "any"), ("ns", "m1"), ("ns", "m3")] {
        for is_before_the_first_status in [false, true] {
            let mut world = World::new(4, json!({"stages": stages}));
            let name = world.record_name(machine);
            if is_before_the_first_status {
                forge(&mut world, namespace, &name, machine);
            }
            world.settle();
            assert_eq!(world.created, ["m0"], "{namespace}/{machine}");
            world.replace("m0");
            forge(&mut world, namespace, &name, machine);
            world.end(machine, "Succeeded", "Refreshed");
            assert_eq!(world.settle(), Soaking, "{namespace}/{machine}");
            world.pass(60);
            assert_eq!((world.settle(), world.status().stage, world.created.len()), (Approval, Some(1), 1));
        }
    }
}

#[test]
fn a_ledger_does_not_make_a_machine_that_is_still_there_count_as_replaced_or_gone() {
    for reason in ["Refreshed", "DeletedByOthers", "MachineNotFound"] {
        let mut world = World::new(2, json!({"stages": [{"count": 1}, {"count": 1, "approval": "Manual"}]}));
        world.settle();
        world.end("m0", "Succeeded", reason);
        assert_eq!((world.progress(), world.status().stage), ("1S1O".into(), Some(1)), "{reason}");
        world.replace("m1");
        assert_eq!(world.settle(), MachinesRemain, "{reason}");
    }
}

#[test]
fn a_second_record_does_not_hide_the_failure_of_the_campaigns_own() {
    let mut world = World::new(2, json!({"stages": [{"count": 1}]}));
    world.settle();
    world.fail("m0");
    forge(&mut world, "ns", "zz", "m0");
    let ending = json!({"outcome": "Cancelled", "reason": "Cancelled", "message": "", "at": world.now});
    world.set_ledger("zz", json!({"ending": ending}));
    assert_eq!(world.settle(), TooManyFailures);
}

#[test]
fn to_cancel_an_approved_canary_does_not_let_the_rest_go_without_one() {
    let stages = json!([{"count": 1, "approval": "Manual"}, {"count": "100%"}]);
    let mut world = World::new(3, json!({"stages": stages, "approvedStage": 1}));
    world.settle();
    world.end("m0", "Cancelled", "Cancelled");
    assert_eq!((world.settle(), world.status().unapproved_stage), (Approval, Some(2)));
    world.set(json!({"approvedStage": 2}));
    assert_eq!(world.progress(), "1S2O");
}
