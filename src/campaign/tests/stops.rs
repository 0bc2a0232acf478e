//! Holds, cancels, and the MachineRefreshes of campaigns that are over.

use serde_json::json;

use super::fixture::World;
use crate::api::campaign_reason::CampaignReason::{self, *};
use crate::campaign::decide::{Action, MAX_OPEN, orphans};
use crate::campaign::hold::Answer;
use crate::view::{Campaign, ClosedGate, Kind};

#[test]
fn each_hold_closes_the_gate_of_open_refreshes_and_starts_no_stage() {
    type Switch = fn(&mut World, bool);
    let holds: [(CampaignReason, Switch); 5] = [
        (Paused, |world, on| world.set(json!({"paused": on}))),
        (TooManyFailures, |world, on| world.set(json!({"maxFailures": if on { 0 } else { 1 }}))),
        (SpecInvalid, |world, on| {
            world.set(json!({"stages": [{"count": 2, "soak": if on { "9999w" } else { "0s" }}]}))
        }),
        (GateClosed, |world, on| {
            world.campaign.gates = Vec::from_iter(on.then(|| ClosedGate { name: "ceph".into(), why: "busy".into() }));
        }),
        (QueryFiring, |world, on| world.answer = if on { Answer::Holds(QueryFiring.note("")) } else { Answer::Clear }),
    ];
    for (reason, switch) in holds {
        let mut world = World::new(3, json!({"stages": [{"count": 2}], "maxFailures": 1}));
        world.settle();
        world.fail("m0");
        for (on, waits_on, gates) in [(true, reason, 1), (false, Refreshing, 0), (true, reason, 1)] {
            switch(&mut world, on);
            assert_eq!((world.settle(), world.record("m1").gates.len()), (waits_on, gates), "{reason}");
        }
        world.replace("m1");
        assert_eq!((world.progress(), world.status().estimated_end_time), ("1F1R1P".into(), None), "{reason}");
        switch(&mut world, false);
        assert_eq!(world.progress(), "1F1R1O", "{reason}");
    }
}

#[test]
fn a_spec_that_cannot_be_read_holds_the_campaign() {
    let mut world = World::new(2, json!({"stages": [{"count": 1}]}));
    world.settle();
    world.replace("m0");
    let later = json!({"spec": {"targets": {"namespaces": ["ns"]}, "template": {"strategy": "InPlace"}}});
    world.campaign.spec = serde_json::from_value::<Campaign>(later).unwrap().spec;
    assert_eq!((world.settle(), world.progress()), (SpecInvalid, "1R1P".into()));
}

#[test]
fn a_retry_of_the_failed_refresh_lets_the_campaign_go_on() {
    let mut world = World::new(2, json!({"stages": [{"count": 1}]}));
    world.settle();
    world.fail("m0");
    assert_eq!(world.settle(), TooManyFailures);
    world.set_ledger(&world.record_name("m0"), json!({}));
    assert_eq!((world.settle(), world.progress()), (Refreshing, "1O1P".into()));
}

#[test]
fn until_the_queries_have_answered_nothing_starts_and_no_gate_opens() {
    let mut world = World::new(1, json!({}));
    world.answer = Answer::Unknown;
    assert_eq!(world.plan().status, Default::default());
    world.answer = Answer::Clear;
    world.settle();
    world.answer = Answer::Holds(QueryFailed.note(""));
    world.settle();
    world.answer = Answer::Unknown;
    assert_eq!((world.settle(), world.record("m0").gates.len()), (QueryFailed, 1));
}

#[test]
fn a_cancel_withdraws_and_waits_only_for_what_nobody_else_asks_for() {
    let mut world = World::new(3, json!({"stages": [{"count": 2}]}));
    world.settle();
    world.set_ledger(&world.record_name("m0"), json!({"asks": {"HealthCheck": ""}}));
    world.set(json!({"paused": true}));
    world.settle();
    world.set(json!({"cancel": true}));
    assert_eq!(world.settle(), Cancelling);
    for record in ["m0", "m1"].map(|machine| world.record(machine)) {
        assert!(record.is_withdrawn && record.gates.is_empty() && record.spec.cancel.is_none());
    }
    world.end("m1", "Cancelled", "Cancelled");
    assert_eq!((world.settle(), world.created.len()), (Cancelled, 2));
}

#[test]
fn a_new_campaign_of_the_same_name_does_not_inherit_the_requests_of_the_old() {
    let mut world = World::new(3, json!({}));
    world.settle();
    world.replace("m0");
    world.fail("m1");
    assert_eq!(orphans(&world.store, |uid| uid == "first"), []);

    (world.campaign.meta.uid, world.campaign.status) = ("second".into(), Default::default());
    assert_eq!(world.progress(), "1G1O1D");
    let actions = orphans(&world.store, |uid| uid == "second");
    let machine =
        |action: &Action| if let Action::Withdraw(it) = action { it.machine().to_owned() } else { String::new() };
    assert_eq!(Vec::from_iter(actions.iter().map(machine)), ["m1", "m2"]);
    actions.iter().for_each(|action| world.act(action));
    assert_eq!(orphans(&world.store, |uid| uid == "second"), []);
}

#[test]
fn a_failure_holds_the_campaign_while_a_health_check_has_reopened_the_record_and_until_the_machine_is_replaced() {
    let mut world = World::new(2, json!({"stages": [{"count": 1}]}));
    world.settle();
    world.fail("m0");
    world.settle();
    let recovered = json!({"outcome": "Cancelled", "reason": "Recovered", "message": "", "at": world.now});
    for mut ledger in [json!({"asks": {"HealthCheck": ""}}), json!({"ending": recovered})] {
        ledger["trigger"] = json!("HealthCheck");
        world.set_ledger(&world.record_name("m0"), ledger);
        assert_eq!((world.settle(), world.progress()), (TooManyFailures, "1F1P".into()));
    }
    world.replace("m0");
    assert_eq!(world.progress(), "1R1O");
}

#[test]
fn a_failed_target_that_is_gone_still_holds_the_campaign_but_does_not_remain() {
    let mut world = World::new(2, json!({"stages": [{"count": 1}]}));
    world.settle();
    world.fail("m0");
    world.delete(Kind::Machine, "m0");
    assert_eq!(world.settle(), TooManyFailures);
    world.set(json!({"maxFailures": 1}));
    world.settle();
    world.replace("m1");
    assert_eq!(world.settle(), Completed);
}

#[test]
fn a_pool_that_stands_still_keeps_no_other_from_its_turn() {
    let mut world = World::new(MAX_OPEN + 1, json!({}));
    let last = format!("m{MAX_OPEN}");
    let owner = json!({"apiVersion": "", "kind": "MachineSet", "name": "other", "uid": "", "controller": true});
    world.edit(Kind::Machine, &last, json!({"metadata": {"ownerReferences": [owner]}}));
    world.settle();
    assert_eq!((world.created.len(), world.created.contains(&last)), (MAX_OPEN / 2 + 1, true));
}

#[test]
fn someone_elses_refresh_of_a_target_gets_the_options_that_it_lacks_but_not_the_strategy() {
    let template = json!({"keep": true, "cordon": true, "strategy": "DeleteFirst"});
    let mut world = World::new(1, json!({"template": template}));
    world.edit(Kind::MachineRefresh, "theirs", json!({"spec": {"machineName": "m0", "cordon": false}}));
    world.settle();
    let spec = &world.store.records.get("ns", "theirs").unwrap().spec;
    assert_eq!(json!(spec), json!({"machineName": "m0", "cordon": false, "keep": true}));
}

#[test]
fn a_target_that_someone_else_deletes_is_waited_for_and_is_no_success_while_its_vm_may_run() {
    for (goes, ending) in [(true, Completed), (false, MachinesRemain)] {
        let mut world = World::new(2, json!({}));
        world.edit(Kind::Machine, "m1", json!({"metadata": {"deletionTimestamp": world.now}}));
        world.settle();
        world.replace("m0");
        world.pass(29);
        assert_eq!((world.progress(), world.settle()), ("1R1G".into(), Refreshing));
        if goes {
            world.delete(Kind::Machine, "m1")
        } else {
            world.pass(1)
        }
        assert_eq!(world.settle(), ending);
        assert_eq!(world.status().message.as_ref().unwrap().contains("ns/m1"), !goes);
    }
}

#[test]
fn a_vm_that_is_kept_is_a_success_only_if_the_campaign_has_asked_for_that() {
    for (keep, ending) in [(true, Completed), (false, MachinesRemain)] {
        let mut world = World::new(1, json!({"template": {"keep": keep}}));
        world.settle();
        let drained = json!([{"type": "Deleting", "status": "True", "reason": "WaitingForPreTerminateHook"}]);
        let metadata = json!({"deletionTimestamp": world.now, "annotations": {crate::api::keys::KEEP_HOOK: ""}});
        world.edit(Kind::Machine, "m0", json!({"metadata": metadata, "status": {"conditions": drained}}));
        world.end("m0", "Succeeded", "Kept");
        assert_eq!(world.settle(), ending);
    }
}

#[test]
fn a_campaign_that_has_left_out_a_machine_is_no_success() {
    let mut world = World::new(1, json!({}));
    (world.targets.left_out, world.targets.left_out_message) = (1, "Left out: ns/cp-0.".to_owned());
    world.settle();
    world.replace("m0");
    assert_eq!(world.settle(), MachinesRemain);
    assert!(world.status().message.as_ref().unwrap().contains("ns/cp-0"));
}

#[test]
fn the_options_that_it_added_to_someone_elses_refresh_go_when_it_is_cancelled_or_deleted() {
    for is_deleted in [false, true] {
        let mut world = World::new(1, json!({"template": {"keep": true, "cordon": true}}));
        let theirs = json!({"machineName": "m0", "avoid": {"matchLabels": {"host": "a"}}});
        world.edit(Kind::MachineRefresh, "theirs", json!({"spec": theirs}));
        world.settle();
        let spec = |world: &World| json!(world.store.records.get("ns", "theirs").unwrap().spec);
        assert!(spec(&world)["keep"] == true && orphans(&world.store, |_| true).is_empty());
        if is_deleted {
            orphans(&world.store, |_| false).iter().for_each(|action| world.act(action));
        } else {
            world.set(json!({"cancel": true}));
            world.settle();
        }
        assert_eq!(spec(&world), theirs);
        assert!(orphans(&world.store, |_| false).is_empty());
    }
}
