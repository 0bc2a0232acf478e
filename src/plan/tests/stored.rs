//! What we have stored is input: anyone may have edited it, or a later release written it.

use jiff::SignedDuration;
use serde_json::json;

use super::fixture::{World, conditions};
use super::workload::fixture::{Cluster, ready};
use crate::api::keys::{self, capi};
use crate::api::ledger::{Ending, Flaps, Outcome};
use crate::api::reason::Reason;
use crate::plan::{Next, Report, Step, Subject};
use crate::view::Kind;

#[test]
fn a_claim_that_does_not_fit_its_pool_is_reported_and_nothing_is_done() {
    for (field, value) in [
        ("/sets", json!({})),
        ("/sets", json!({"other": 3})),
        ("/sets/md", json!(2)),
        ("/set", json!("other")),
        ("/replicas", json!(2)),
        ("/existing", json!(["md-0", "md-1"])),
        ("/existing/2", json!("other")),
        ("/targets", json!([])),
        ("/targets/0/machine", json!("md-1")),
        ("/targets/0/uid", json!("other")),
        ("/timeout", json!("-PT1S")),
    ] {
        let mut world = World::surging(3, false);
        let mut claim = json!(world.claim());
        *claim.pointer_mut(field).unwrap() = value;
        world.annotate(Kind::MachineDeployment, "md", keys::CLAIM, claim.to_string());
        assert_eq!((world.next_step(), world.reason_of("md-0").as_str()), (None, "ClaimUnreadable"), "{claim}");
        world.annotate(Kind::Machine, "md-0", keys::RETIRING, "replaced-by=spare");
        assert_eq!((world.next_step(), world.reason_of("md-0").as_str()), (None, "ClaimUnreadable"), "{claim}");
    }
}

#[test]
fn a_claim_that_is_edited_to_agree_with_itself_takes_the_pool_no_lower_than_its_owner_wants() {
    let mut world = World::surging(3, false);
    let mut claim = json!(world.claim());
    (claim["replicas"], claim["sets"], claim["existing"]) = (json!(1), json!({"md": 1}), json!(["md-0"]));
    // As after a move, which leaves no UID or time to check.
    claim["poolUid"] = json!("other");
    world.annotate(Kind::MachineDeployment, "md", keys::CLAIM, claim.to_string());
    world.amend();
    assert_eq!(world.next_step().unwrap(), "mark Machine spare for deletion (spare-for=md-0)");
    world.delete(Kind::Machine, "spare");
    world.edit(Kind::MachineSet, "md", json!({"status": conditions(&[("ScalingUp", "True")])}));
    assert_eq!(world.next_step().unwrap(), "scale MachineSet md from 4 to 3");
}

#[test]
fn a_set_whose_surge_mark_is_removed_gets_it_back_and_is_not_released_raised() {
    let mut world = World::surging(3, false);
    world.edit(Kind::MachineSet, "md", json!({"metadata": {"annotations": {keys::SURGE: null}}}));
    assert!(matches!(world.plan("md").next, Next::Step(Step::Scale { replicas: 4, surge: Some(_), .. })));
}

#[test]
fn a_stored_time_in_the_far_future_holds_nothing_up() {
    let mut world = World::surging(3, false);
    let far = world.now + SignedDuration::from_hours(24 * 365);
    world.annotate(Kind::MachineSet, "md", keys::SURGE, far.to_string());
    assert_eq!(world.amend().dropped.map(|dropped| dropped.why.reason), Some(Reason::ProvisionTimeout));

    let mut world = World::with_pool_of(1);
    world.edit(Kind::Remediation, "md-0", json!({}));
    world.settle("md");
    world.edit_record("md-0", |record| {
        let ledger = record.ledger.as_mut().unwrap();
        (ledger.requested, ledger.flaps) = (far, Some(Flaps { count: 1, last: far }));
    });
    assert_eq!(world.reason_of("md-0"), "PausingPool");
}

#[test]
fn a_ledger_that_cannot_be_read_is_reported_and_left_alone() {
    for ledger in [r#"{"format":2,"ending":{"outcome":"Cancelled"}}"#, "{"] {
        let mut world = World::with_pool_of(1);
        world.flag("md-0");
        let metadata = json!({"annotations": {keys::LEDGER: ledger}});
        for subject in
            world.edit(Kind::MachineRefresh, "md-0", json!({"metadata": metadata, "spec": {"machineName": "md-0"}}))
        {
            let mut snapshot = world.fleet.snapshot(&subject, world.now);
            let plan = world.fleet.plan(&mut snapshot, world.now);
            let only_tells =
                |report: &Report| matches!(report, Report::RecordStatus { .. } | Report::SetCondition { .. });
            assert!(matches!(plan.next, Next::Wait) && plan.reports.iter().all(only_tells), "{plan:?}");
        }
        let dry_run = world.settle("md");
        assert!(dry_run.queue.is_empty());
        assert_eq!(dry_run.snapshot.records["md-0"].status.waiting_on.as_deref(), Some("LedgerUnreadable"));
        world.post();
        assert_eq!(world.posted_on("md-0").unwrap().reason, "LedgerUnreadable");
    }
}

#[test]
fn work_in_flight_keeps_its_settings_when_the_policy_turns_invalid() {
    let selector = json!({"matchExpressions": [{"key": "tier", "operator": "Equals"}]});
    for (policy, typo) in
        [("fence", json!({"maxMachineAge": "a day"})), ("another", json!({"clusterSelector": selector}))]
    {
        let mut cluster = Cluster::with_pool_of(3);
        cluster.surge(&["md-0"]);
        cluster.node("md-0", ready("Unknown"));
        let world = &mut cluster.world;
        world.set_ready("spare", false);
        world.edit(Kind::Policy, "fence", json!({"spec": {"attempts": 7, "deadNode": {"after": "1m"}}}));
        world.settle("md");
        world.edit(Kind::Policy, policy, json!({"spec": typo}));
        let message = world.settle("md").snapshot.records["md-0"].status.message.clone().unwrap();
        assert!(message.contains("Attempt 1 of 7"), "{message}");

        // Also once the claim is gone, and the Node dies in its drain.
        [keys::CLAIM, capi::PAUSED].iter().for_each(|key| world.annotate(Kind::MachineDeployment, "md", key, ()));
        world.annotate(Kind::MachineSet, "md", keys::SURGE, ());
        world.add_set("md", "md", 3);
        world.start_deleting("md-0");
        world.settle("md");
        let found = cluster.notes();
        assert!(found.iter().any(|note| note.reason == Reason::Fenced && note.message.contains("for 1m")), "{found:?}");
    }
}

#[test]
fn a_failed_refresh_for_age_or_health_starts_again_when_its_record_expires() {
    let by_age = (Kind::Policy, "age", json!({"spec": {"maxMachineAge": "1d"}}));
    let by_hand = (Kind::Machine, "md-0", json!({"metadata": {"annotations": {keys::REFRESH: ""}}}));
    for ((kind, name, ask), starts) in
        [(by_age, true), ((Kind::Remediation, "md-0", json!({})), true), (by_hand, false)]
    {
        let mut world = World::with_pool_of(1);
        world.edit(kind, name, ask);
        world.settle("md");
        let why = Reason::AttemptsExhausted.note("");
        let ending = Ending { outcome: Outcome::Failed, at: world.now, why, holds_template: None };
        world.edit_record("md-0", |record| record.ledger.as_mut().unwrap().ending = Some(ending));
        assert!(world.settle("md").queue.is_empty());
        world.pass(SignedDuration::from_hours(7 * 24));
        assert_eq!(!world.settle("md").queue.is_empty(), starts, "{kind}");
    }
}

#[test]
fn a_record_or_pool_refresh_that_the_api_server_refuses_shows_on_what_was_annotated() {
    for kind in [Kind::Machine, Kind::MachineDeployment] {
        let mut world = World::with_pool_of(1);
        world.annotate(kind, if kind == Kind::Machine { "md-0" } else { "md" }, keys::REFRESH, "all");
        let refused = world.plan("md").reports.remove(0);
        world.fleet.note_write(&Subject::pool("ns", "md"), &refused, Some("exceeded quota.".into()));
        let refreshing = world.next_condition(kind).unwrap();
        assert!(refreshing.reason == "RecordRefused" && refreshing.message.contains("exceeded quota"), "{kind}");

        world.post();
        world.fleet.note_write(&Subject::pool("ns", "md"), &refused, None);
        assert_eq!(world.settle("md").queue, ["md-0"], "the request stands");
    }
}
