//! What the report keeps of each target.

use serde_json::{Value, json};

use super::fixture::World;
use crate::api::campaign_reason::CampaignReason::*;
use crate::api::campaign_report::TARGETS_PER_PAGE;
use crate::view::Kind;

#[test]
fn it_has_each_replacement_with_its_times_warnings_and_approver_and_outlives_the_records() {
    let mut world = World::new(3, json!({"stages": [{"count": 1}, {"count": 1, "approval": "Manual"}]}));
    world.settle();
    let (record, start) = (world.record_name("m0"), world.now);
    let risk = json!({"type": "WorkloadsSafe", "status": "False", "reason": "BarePod", "message": "Pod p.", "lastTransitionTime": start});
    let status = json!({"startTime": start, "nodeName": "old", "conditions": [risk]});
    world.edit(Kind::MachineRefresh, &record, json!({"status": status}));
    world.pass(10);
    world.replace("m0");
    world.settle();
    world.set_ledger(&record, json!({"replacement": "a later lie"}));
    world.settle();
    world.delete(Kind::MachineRefresh, &record);

    // The second approval is typed by hand, and leaves the first one's name in the spec.
    for approval in
        [json!({"approvedStage": 2, "approvedBy": {"stage": 2, "user": "on-call"}}), json!({"approvedStage": 3})]
    {
        world.set(approval);
        world.settle();
        world.replace_all_open();
    }
    assert_eq!(world.settle(), Completed);
    let refresh = json!({
        "node": "old", "replacement": "new-m0", "replacementNode": "n", "reason": "Refreshed",
        "startTime": "2027-01-01T00:00:00Z", "endTime": "2027-01-01T00:10:00Z", "warnings": ["BarePod: Pod p."],
    });
    assert_eq!(world.report["0"], json!({"stage": {"number": 1}, "refresh": refresh}));
    assert_eq!(world.report["1"]["stage"], json!({"number": 2, "approvedBy": "on-call"}));
    assert_eq!(world.report["2"]["stage"], json!({"number": 3, "approvedBy": "unknown"}));
}

#[test]
fn a_retry_takes_the_place_of_its_failure_and_a_repair_is_named_too() {
    let mut world = World::new(2, json!({}));
    world.settle();
    world.fail("m0");
    world.settle();
    assert_eq!(world.report["0"]["refresh"]["warnings"], json!(["AttemptsExhausted: "]));
    world.replace("m0");

    let binding = json!({"cluster": "prod", "machineUid": "m1xxxxxx"});
    world.edit(Kind::MachineRefresh, "m1", json!({"spec": {"machineName": "m1"}}));
    let ending = json!({"outcome": "Succeeded", "reason": "Refreshed", "message": "", "at": world.now});
    world.set_ledger("m1", json!({"binding": binding, "replacement": "repaired", "ending": ending}));
    world.end("m1", "Failed", "AlreadyRequested");
    world.delete(Kind::Machine, "m1");
    assert_eq!(world.progress(), "1R1G");
    for (place, replacement) in [("0", "new-m0"), ("1", "repaired")] {
        let refresh = &world.report[place]["refresh"];
        assert!(refresh["replacement"] == replacement && refresh["warnings"] == json!([]), "{refresh}");
    }
}

#[test]
fn while_it_cannot_be_stored_no_stage_starts_and_only_a_cancel_ends_the_campaign() {
    for (machines, cancel, next) in [(2, false, Refreshing), (1, false, Completed), (2, true, Cancelled)] {
        let mut world = World::new(machines, json!({"stages": [{"count": 1}]}));
        world.settle();
        world.report_failure = Some("forbidden");
        world.replace("m0");
        assert_eq!((world.settle(), world.status().replaced, world.created.len()), (WriteFailed, Some(1), 1));
        if cancel {
            world.set(json!({"cancel": true}))
        } else {
            world.report_failure = None
        }
        assert_eq!(world.settle(), next);
        assert_eq!(world.report["0"]["refresh"]["replacement"] == "new-m0", !cancel);
    }
}

#[test]
fn no_tenant_can_make_a_page_too_large_for_etcd() {
    let approval = json!({"stage": 1, "user": "<".repeat(256)});
    let spec = json!({"stages": [{"count": "100%", "approval": "Manual"}], "approvedStage": 1, "approvedBy": approval});
    let (mut world, huge) = (World::new(TARGETS_PER_PAGE + 1, spec), "<".repeat(2000));
    world.settle();
    let risk = json!({"type": "WorkloadsSafe", "status": "False", "reason": huge, "message": huge, "lastTransitionTime": world.now});
    let ending = json!({"outcome": "Failed", "reason": "AttemptsExhausted", "message": huge, "at": world.now});
    world.edit(Kind::Machine, &huge, json!({"status": {"nodeRef": {"name": huge}}}));
    for record in world.open().iter().map(|machine| world.record_name(machine)).collect::<Vec<_>>() {
        world.edit(Kind::MachineRefresh, &record, json!({"status": {"nodeName": huge, "conditions": [risk]}}));
        world.set_ledger(&record, json!({"ending": ending, "replacement": huge, "outages": {&huge: {}}}));
    }
    assert_eq!(Vec::from_iter(world.plan().report.values().map(|page| page.targets.len())), [TARGETS_PER_PAGE, 1]);
    world.settle();
    let entry: &Value = &world.report["0"];
    assert_eq!(entry["refresh"]["warnings"].as_array().unwrap().len(), 3);
    // The API server writes each of these as six bytes.
    let bytes = entry.to_string().replace('<', r"\u003c").len() * TARGETS_PER_PAGE;
    assert!(bytes <= crate::api::campaign_targets::MAX_BYTES, "{bytes}");
}
