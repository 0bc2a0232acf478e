//! Which strategy is taken, and what only `Detach` or `DeleteFirst` does.

use jiff::SignedDuration;
use serde_json::json;

use super::fixture::{Change, World, conditions};
use crate::api::keys::{self, capi};
use crate::api::reason::Reason;
use crate::api::refresh::Phase;
use crate::api::strategy::StrategyChoice;
use crate::plan::{Report, Step, Subject, decide_and_report, explain};
use crate::view::Kind;

/// How many Events with this reason go with the next status of a record.
fn events(world: &mut World, reason: Reason) -> usize {
    let snapshot = world.fleet.snapshot(&Subject::pool("ns", "md"), world.now);
    let reports = decide_and_report(&snapshot, &world.fleet.settings, world.now).reports;
    let news = reports.into_iter().flat_map(|report| match report {
        Report::RecordStatus { news, .. } => news,
        _ => Vec::new(),
    });
    news.filter(|note| note.reason == reason).count()
}

#[test]
fn auto_surges_only_in_a_quiet_pool_with_no_autoscaler_and_a_budget_of_one() {
    let cases: [(&str, Change, &str); 9] = [
        ("quiet", |_| {}, "Surge"),
        ("autoscaled", World::autoscale, "Detach"),
        ("a budget of two", |it| it.policy(json!({"budget": {"perPool": 2}})), "Detach"),
        ("scaling", |it| it.scale(4), "Detach"),
        ("rolling out", World::roll_out, "Detach"),
        ("another drains", |it| it.drain("md-1"), "Detach"),
        (
            "the set that would make the spare is paused, and empty",
            |it| {
                it.add_set("md", "newer", 0);
                it.annotate(Kind::MachineSet, "newer", capi::REVISION, "2");
                it.annotate(Kind::MachineSet, "newer", capi::PAUSED, "");
            },
            "PoolPaused",
        ),
        ("the policy's choice", |it| it.policy(json!({"strategy": "DeleteFirst"})), "DeleteFirst"),
        (
            "Surge is asked for, and the pool scales",
            |it| {
                it.policy(json!({"strategy": "Surge"}));
                it.scale(4);
            },
            "PoolSettling",
        ),
    ];
    for (what, change, expected) in cases {
        let mut world = World::with_pool_of(3);
        change(&mut world);
        world.flag("md-0");
        assert_eq!(world.start_of("md-0"), expected, "{what}");
    }
}

#[test]
fn a_records_strategy_overrides_the_policys() {
    let mut world = World::with_pool_of(3);
    world.policy(json!({"strategy": "DeleteFirst"}));
    world.flag("md-0");
    world.settle("md");
    world.edit_record("md-0", |record| record.spec.strategy = Some(StrategyChoice::Detach));
    assert_eq!(world.start_of("md-0"), "Detach");
}

#[test]
fn where_the_autoscaler_would_remove_a_spare_after_15_minutes_we_give_up_after_12() {
    for (policy, minutes) in [(json!({}), 12), (json!({"provisionTimeout": "30m"}), 30)] {
        let mut world = World::with_pool_of(3);
        world.autoscale();
        world.policy(policy);
        world.flag("md-0");
        world.run();
        world.add_spare("spare", false);
        world.pass(SignedDuration::from_secs(minutes * 60 - 1));
        assert_eq!(world.run(), [""; 0]);
        world.pass(SignedDuration::from_secs(1));
        assert_eq!(world.run_for_deletes(), ["spare"]);
    }
}

#[test]
fn a_failed_attempt_gets_one_event_whether_or_not_a_status_was_written_during_its_rollback() {
    for (steps_with_no_status, phase) in [(1, Phase::RollingBack), (100, Phase::Retiring)] {
        let mut world = World::detached();
        world.add_spare("spare", false);
        let surging = world.settle("md").snapshot.records["md-0"].status.clone();
        let marked = json!({"metadata": {"annotations": {capi::DELETE_MACHINE: ""}}, "status": {"nodeRef": null}});
        world.edit(Kind::Machine, "spare", marked);
        world.scale(2);
        std::iter::from_fn(|| world.take_step()).take(steps_with_no_status).for_each(drop);
        world.settle("md");
        world.edit_record("md-0", |record| record.status = surging);

        assert_eq!(events(&mut world, Reason::SpareRemoved), 1, "{phase:?}");
        assert_eq!(world.settle("md").snapshot.records["md-0"].status.phase, Some(phase));
        world.edit_record("md-0", |record| record.status.message = None);
        assert_eq!(events(&mut world, Reason::SpareRemoved), 0, "{phase:?}");
    }
}

#[test]
fn a_new_machine_is_no_spare_while_another_place_is_empty() {
    let mut world = World::detached();
    world.delete(Kind::Machine, "md-1");
    world.add_spare("first", true);
    assert_eq!(world.run_for_deletes(), [""; 0]);
    world.add_spare("second", true);
    assert_eq!(world.run_for_deletes(), ["md-0"]);
}

#[test]
fn a_detached_machine_needs_no_spare_once_its_owner_wants_no_more_than_the_others() {
    for mark in [None, Some("a user's")] {
        let mut world = World::detached();
        world.annotate(Kind::Machine, "md-1", capi::DELETE_MACHINE, mark);
        world.scale(2);
        assert_eq!(world.run_for_deletes(), ["md-0"], "{mark:?}");
    }
}

#[test]
fn a_machine_whose_set_a_rollout_has_left_cannot_go_back_and_goes_once_the_pool_is_whole() {
    let mut world = World::detached();
    world.roll_out();
    world.cancel("md-0");
    assert_eq!(world.run(), ["note the rollback in the attempt on Machine md-0"]);
    assert_eq!(world.reason_of("md-0"), "CannotGoBack");
    world.add_machine("md", "newer", "new");
    assert_eq!(world.run_for_deletes(), ["md-0"]);
}

#[test]
fn a_machine_that_a_move_has_revived_is_deleted_again_even_if_it_is_cancelled() {
    let mut world = World::detached();
    world.add_spare("spare", true);
    assert_eq!(world.run_for_deletes(), ["md-0"]);
    world.edit(Kind::Machine, "md-0", json!({"metadata": {"uid": "moved", "deletionTimestamp": null}}));
    world.edit(Kind::Cluster, "prod", json!({"metadata": {"uid": "moved"}}));
    world.cancel("md-0");
    assert_eq!(world.run(), ["delete Machine md-0"]);
}

#[test]
fn an_attempt_that_cannot_be_read_is_left_alone_and_holds_up_no_repair() {
    let mut world = World::detached();
    world.add_spare("spare", true);
    world.annotate(Kind::Machine, "md-0", keys::ATTEMPT, "{");
    assert_eq!((world.run(), world.reason_of("md-0")), (vec![], "ClaimUnreadable".to_owned()));
    world.set_ready("md-1", false);
    world.flag("md-1");
    assert_eq!(world.start_of("md-1"), "Detach");
}

#[test]
fn delete_first_waits_until_the_last_replacement_is_usable() {
    let mut world = World::with_pool_of(3);
    world.policy(json!({"strategy": "DeleteFirst"}));
    ["md-0", "md-1"].iter().for_each(|machine| world.flag(machine));
    assert_eq!(world.run_for_deletes(), ["md-0"]);
    world.delete(Kind::Machine, "md-0");
    world.add_spare("new", false);
    assert_eq!(world.run(), [""; 0]);

    world.pass(world.fleet.settings.provision_timeout);
    assert_eq!(world.run(), [""; 0]);
    assert_eq!([world.reason_of("md-0"), world.reason_of("md-1")], ["ProvisionTimeout", "MachinesMissing"]);
    world.set_ready("new", true);
    assert_eq!(world.run_for_deletes(), ["md-1"]);
}

#[test]
fn a_replacement_with_the_name_of_the_deleted_machine_is_not_taken_for_it_after_a_move() {
    let mut world = World::with_pool_of(2);
    world.policy(json!({"strategy": "DeleteFirst"}));
    world.edit(Kind::MachineRefresh, "md-0", json!({"spec": {"machineName": "md-0"}}));
    assert_eq!(world.run_for_deletes(), ["md-0"]);
    world.delete(Kind::Machine, "md-0");
    world.add_spare("md-0", true);
    for (kind, name) in [(Kind::Cluster, "prod"), (Kind::Machine, "md-0")] {
        world.edit(kind, name, json!({"metadata": {"uid": "moved"}}));
    }
    assert_eq!(world.run_for_deletes(), [""; 0]);
}

#[test]
fn a_spare_with_the_name_of_an_earlier_replacement_goes_in_a_rollback() {
    let mut world = World::detached();
    world.add_spare("reused", true);
    assert_eq!(world.run_for_deletes(), ["md-0"]);
    world.delete(Kind::Machine, "md-0");
    assert_eq!(world.reason_of("md-0"), "Refreshed");
    world.delete(Kind::Machine, "reused");
    world.add_spare("md-3", true);

    world.pass(SignedDuration::from_secs(5));
    world.flag("md-1");
    world.run();
    world.add_spare("reused", false);
    world.cancel("md-1");
    assert_eq!(world.run_for_deletes(), ["reused"]);
}

#[test]
fn an_attempt_that_began_beside_a_claim_ends_and_leaves_the_claims_marks() {
    let mut stale = World::with_pool_of(3);
    stale.policy(json!({"strategy": "Detach"}));
    stale.flag("md-0");
    let Some(Step::Begin { attempt, .. }) = stale.settle("md").step else { panic!("no attempt begins") };

    let mut world = World::surging(3, true);
    world.annotate(Kind::Machine, "md-0", keys::ATTEMPT, attempt.to_json());
    assert_eq!(world.run_for_deletes(), ["md-0"]);
}

#[test]
fn the_dry_run_names_delete_first_where_max_surge_is_zero() {
    for (max_surge, is_named) in [(json!(0), true), (json!("0%"), true), (json!(1), false)] {
        let mut world = World::with_pool_of(1);
        let rollout = json!({"strategy": {"rollingUpdate": {"maxSurge": max_surge}}});
        world.edit(Kind::MachineDeployment, "md", json!({"spec": {"rollout": rollout}}));
        world.flag("md-0");
        let advice =
            explain(&world.settle("md").snapshot, &world.fleet.settings, world.now, &["md-0"]).remove(0).advice;
        assert_eq!(advice.is_some_and(|advice| advice.contains("DeleteFirst")), is_named, "{max_surge}");
    }
}

#[test]
fn a_machine_that_cannot_go_back_goes_even_if_only_an_ended_record_is_left() {
    let mut world = World::detached();
    world.edit(Kind::MachineRefresh, "second", json!({"spec": {"machineName": "md-0"}}));
    let ledger = world.settle("md").snapshot.records["md-0"].ledger.clone();
    world.edit_record("second", |record| record.ledger = ledger);
    assert_eq!(world.reason_of("second"), "AlreadyRequested");

    world.roll_out();
    world.delete_record("md-0");
    world.add_machine("md", "newer", "new");
    assert_eq!(world.run_for_deletes(), ["md-0"]);
}

#[test]
fn a_begin_that_may_still_land_keeps_its_share_from_another_machine_of_the_pool() {
    let mut world = World::with_fleet_budget(1);
    world.add_pool("md", vec!["md-0".to_owned(), "md-1".to_owned()]);
    world.policy(json!({"strategy": "Detach"}));
    world.flag("md-1");
    world.settle("md");
    for _ in 0..2 {
        assert_eq!(world.next_step().unwrap(), "begin Detach on Machine md-1");
    }
    world.set_ready("md-0", false);
    world.flag("md-0");
    world.settle("md");
    assert_eq!(world.next_step(), None);
}

#[test]
fn a_spare_counts_only_once_its_set_has_chosen_what_to_delete() {
    let mut world = World::detached();
    ["first", "second"].iter().for_each(|spare| world.add_spare(spare, true));
    assert_eq!(world.run_for_deletes(), [""; 0]);
    world.drain("first");
    assert_eq!(world.run_for_deletes(), ["md-0"]);
}

#[test]
fn a_spare_that_is_flagged_waits_until_it_has_taken_over() {
    let mut world = World::detached();
    world.policy(json!({"budget": {"perPool": 2}}));
    world.add_spare("spare", false);
    world.edit(Kind::Machine, "spare", json!({"status": {"nodeRef": null}}));
    world.flag("spare");
    assert_eq!(world.start_of("spare"), "Queued");
}

#[test]
fn a_rollback_keeps_the_spare_while_a_pool_that_has_not_seen_its_pause_may_still_scale_up() {
    let mut world = World::detached();
    world.add_spare("spare", false);
    world.edit(Kind::MachineDeployment, "md", json!({"spec": {"replicas": 4}}));
    world.annotate(Kind::MachineDeployment, "md", capi::PAUSED, "");
    assert_eq!(world.run_for_deletes(), [""; 0]);
    world.edit(Kind::MachineDeployment, "md", json!({"status": conditions(&[("Paused", "True")])}));
    assert_eq!(world.run_for_deletes(), ["spare"]);
}

#[test]
fn the_drain_of_a_machine_that_someone_else_has_deleted_along_with_its_record_holds_up_no_other() {
    let mut world = World::detached();
    world.drain("md-0");
    world.delete_record("md-0");
    assert_eq!(world.run(), ["remove the attempt from Machine md-0"]);
}

#[test]
fn a_surge_that_has_given_way_does_not_hold_the_pool_again_while_a_repair_waits() {
    for (is_sick, expected) in [(false, "Surge"), (true, "Detach")] {
        let mut world = World::with_pool_of(3);
        world.policy(json!({"strategy": "Surge"}));
        world.flag("md-0");
        world.flag("md-1");
        world.annotate(Kind::Machine, "md-1", capi::PAUSED, "");
        world.set_ready("md-1", !is_sick);
        world.settle("md");
        world.edit_record("md-0", |record| record.ledger.as_mut().unwrap().gave_way = true);
        assert_eq!(world.start_of("md-0"), expected);
    }
}
