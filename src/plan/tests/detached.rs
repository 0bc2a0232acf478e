//! What a Machine gets while it is out of its MachineSet, and how it returns.

use serde_json::{Value, json};

use super::fixture::{HOUR, SECOND, World, conditions};
use crate::api::keys::{self, capi};
use crate::plan::{Next, Report, Step, Subject};
use crate::view::Kind;

fn on_delete(world: &mut World) {
    world.edit(Kind::MachineDeployment, "md", json!({"spec": {"rollout": {"strategy": {"type": "OnDelete"}}}}));
}

#[test]
fn it_keeps_its_labels_and_spec_and_gets_a_controller_so_that_no_set_adopts_it() {
    let kept = |machine: &Value| (machine["metadata"]["labels"].clone(), machine["spec"].clone());
    let world = World::detached();
    assert_eq!(kept(world.machine("md-0")), kept(world.machine("md-1")));
    assert_eq!(world.owners_of("md-0"), ["controller MachineDeployment"]);
}

#[test]
fn it_stays_in_a_set_that_is_about_to_be_scaled_down() {
    let mut world = World::with_pool_of(3);
    world.policy(json!({"strategy": "Detach"}));
    world.edit(Kind::MachineDeployment, "md", json!({"spec": {"replicas": 2}}));
    world.flag("md-0");
    assert_eq!(world.run(), ["begin Detach on Machine md-0"]);
    world.scale(2);
    assert_eq!(world.run()[..1], ["detach Machine md-0"]);
}

#[test]
fn an_attempt_whose_record_is_deleted_before_anything_was_reported_stays_until_that_cancel_is_stored() {
    for strategy in ["Detach", "Surge"] {
        let mut world = World::with_pool_of(2);
        world.policy(json!({"strategy": strategy}));
        world.flag("md-0");
        world.take_step().unwrap();
        world.edit(Kind::MachineDeployment, "md", json!({"status": conditions(&[("Paused", "True")])}));
        world.delete_record("md-0");
        let steps = world.run();
        assert!(!steps.iter().any(|it| it.starts_with("release") || it.starts_with("remove the attempt")), "{steps:?}");
        world.post();
        assert!(!world.run().is_empty() && world.has("md-0", keys::DISMISSED));
    }
}

#[test]
fn its_spare_is_not_guarded_since_the_one_that_comes_next_must_be_its_spare_too() {
    let mut world = World::detached();
    world.policy(json!({"strategy": "Detach", "guardDeletes": true}));
    world.add_spare("spare", false);
    world.mark_machines();
    world.set_ready("spare", true);
    world.start_deleting("spare");
    assert_eq!(world.run(), ["let the deletion of Machine spare pass the guard"]);
}

#[test]
fn it_gets_the_deletion_timeouts_of_its_pool_also_while_it_drains() {
    let mut world = World::detached();
    world.add_spare("spare", true);
    assert_eq!(world.run_for_deletes(), ["md-0"]);
    for seconds in [json!(30), Value::Null] {
        let deletion = json!({"nodeDrainTimeoutSeconds": seconds});
        world.edit(Kind::MachineSet, "md", json!({"spec": {"template": {"spec": {"deletion": deletion}}}}));
        world.mark_machines();
        assert_eq!(world.machine("md-0")["spec"]["deletion"]["nodeDrainTimeoutSeconds"], seconds);
    }
}

#[test]
fn it_is_left_to_its_set_when_its_owner_marks_it_and_scales_down_whatever_a_gate_says() {
    let mut world = World::detached();
    world.annotate(Kind::MachineDeployment, "md", &format!("{}change-freeze", keys::GATE), "");
    world.add_spare("spare", true);
    world.run();
    world.annotate(Kind::Machine, "md-0", capi::DELETE_MACHINE, "");
    world.scale(2);
    assert_eq!(world.first_to_go(), ["md-0", "spare"]);
    world.drain("spare");
    assert!(world.run().contains(&"return Machine md-0 to MachineSet md".to_owned()));
    assert_eq!(world.first_to_go(), ["md-0"]);
}

#[test]
fn only_metal3_gets_a_set_as_plain_owner_and_only_with_the_delete() {
    for (kind, expected) in [("Metal3Machine", &["plain MachineSet"][..]), ("AWSMachine", &[])] {
        let mut world = World::detached();
        world.edit(Kind::Machine, "md-0", json!({"spec": {"infrastructureRef": {"kind": kind}}}));
        world.run();
        assert_eq!(world.owners_of("md-0").len(), 1);
        world.add_spare("spare", true);
        while world.next_step().unwrap() != "delete Machine md-0" {
            world.take_step();
        }
        assert_eq!(world.owners_of("md-0")[1..], *expected, "{kind}");

        // Cluster API cannot delete a Machine whose set is gone.
        world.run();
        world.delete(Kind::MachineSet, "md");
        world.run();
        assert_eq!(world.owners_of("md-0"), ["controller MachineDeployment"]);
    }
}

#[test]
fn it_returns_to_an_empty_place_only_if_its_set_cannot_fill_that_and_is_then_first_to_go() {
    let mut world = World::detached();
    world.cancel("md-0");
    assert_eq!(world.run(), ["note the rollback in the attempt on Machine md-0"]);
    world.edit(Kind::MachineSet, "md", json!({"status": conditions(&[("ScalingUp", "True")])}));
    assert_eq!(world.run(), ["return Machine md-0 to MachineSet md"]);
    assert_eq!(world.first_to_go(), ["md-0"]);

    world.pass(SECOND);
    world.add_spare("late", false);
    world.edit(Kind::Machine, "late", json!({"status": {"nodeRef": null}}));
    world.run();
    assert_eq!(world.first_to_go(), ["late"]);
}

#[test]
fn a_machine_of_an_old_on_delete_set_is_surged_even_if_its_pool_is_autoscaled() {
    let mut world = World::with_pool_of(2);
    on_delete(&mut world);
    world.autoscale();
    world.add_set("md", "newer", 0);
    world.annotate(Kind::MachineSet, "newer", capi::REVISION, "2");
    world.flag("md-0");
    assert_eq!(world.start_of("md-0"), "Surge");
}

#[test]
fn a_cancel_under_on_delete_deletes_no_flagged_machine() {
    for (spares_set, deletes_the_record) in [("md", false), ("newer", false), ("newer", true)] {
        let mut world = World::detached();
        on_delete(&mut world);
        world.roll_out();
        world.add_machine("md", spares_set, "spare");
        if deletes_the_record {
            world.delete_record("md-0")
        } else {
            world.cancel("md-0")
        }
        let (deleted, has_returned) = (world.run_for_deletes(), world.owners_of("md-0") == ["controller MachineSet"]);
        match spares_set {
            "md" => assert_eq!((deleted, has_returned), (vec!["spare".to_owned()], true)),
            _ => assert_eq!((deleted, has_returned), (vec![], false)),
        }
        if spares_set == "newer" && !deletes_the_record {
            assert_eq!(world.reason_of("md-0"), "CannotGoBack");
            world.edit_record("md-0", |record| record.retry = true);
            assert_eq!(world.run_for_deletes(), ["md-0"]);
        }
    }
}

#[test]
fn a_machine_that_was_detached_in_format_2_is_migrated_and_can_return() {
    for (stored, before) in [(json!(0), Value::Null), (json!(8), json!(7))] {
        let mut world = World::detached();
        let labels = json!({capi::TEMPLATE_HASH: "1"});
        let paused = json!({"annotations": {capi::PAUSED: keys::ATTEMPT}});
        world.edit(Kind::MachineSet, "md", json!({"metadata": paused, "spec": {"selector": {"matchLabels": labels}}}));
        let owner = json!({"apiVersion": "", "kind": "MachineDeployment", "name": "md", "uid": "md"});
        let metadata = json!({"ownerReferences": [owner], "annotations": {keys::DETACHED: null}});
        world.edit(Kind::Machine, "md-0", json!({"metadata": metadata, "spec": {"minReadySeconds": stored}}));

        assert_eq!(world.run(), ["detach Machine md-0", "resume MachineSet md"]);
        assert_eq!(world.owners_of("md-0"), ["controller MachineDeployment"]);
        world.add_spare("spare", false);
        world.cancel("md-0");
        assert_eq!(world.run_for_deletes(), ["spare"]);
        let machine = world.machine("md-0");
        assert_eq!(machine["metadata"]["labels"][capi::TEMPLATE_HASH], "1");
        assert_eq!(machine["spec"]["minReadySeconds"], before);
    }
}

#[test]
fn under_on_delete_it_does_not_return_to_an_empty_place_that_its_set_may_lose() {
    let mut world = World::detached();
    on_delete(&mut world);
    world.cancel("md-0");
    world.edit(Kind::MachineSet, "md", json!({"status": conditions(&[("ScalingUp", "True")])}));
    assert_eq!(world.run(), ["note the rollback in the attempt on Machine md-0"]);
    assert_eq!(world.reason_of("md-0"), "CannotGoBack");
}

#[test]
fn a_record_that_cannot_be_stored_keeps_its_deleted_machine_only_until_the_owner_waits() {
    let delete_pool: fn(&mut World) = |world| {
        world.edit(Kind::MachineDeployment, "md", json!({"metadata": {"deletionTimestamp": world.now}}));
    };
    for owner_acts in [World::roll_out, delete_pool] {
        let mut world = World::detached();
        world.add_spare("spare", true);
        while world.take_step().unwrap() != "delete Machine md-0" {}
        let write = world.plan("md").reports.into_iter().find(|it| matches!(it, Report::UpdateRecord { .. }));
        world.fleet.note_write(&Subject::pool("ns", "md"), &write.unwrap(), Some("denied.".into()));
        let lets_go = |world: &mut World| matches!(world.plan("md").next, Next::Step(Step::RemoveFinalizer { .. }));
        assert!(!lets_go(&mut world), "the marks are the only proof of how it went");
        owner_acts(&mut world);
        assert!(lets_go(&mut world));
    }
}

#[test]
fn a_machine_goes_without_a_spare_only_once_its_set_has_seen_the_scale_down() {
    let mut world = World::detached();
    world.scale(2);
    world.edit(Kind::MachineSet, "md", json!({"metadata": {"generation": 2}, "status": {"observedGeneration": 1}}));
    assert_eq!(world.run_for_deletes(), [""; 0]);
    world.edit(Kind::MachineSet, "md", json!({"status": {"observedGeneration": 2}}));
    assert_eq!(world.run_for_deletes(), ["md-0"]);
}

#[test]
fn a_rollback_leaves_a_ready_spare_that_fills_the_place_of_a_machine_that_has_gone() {
    let mut world = World::detached();
    world.add_spare("slow", false);
    world.pass(world.fleet.settings.provision_timeout);
    assert_eq!(world.take_step().unwrap(), "note the rollback in the attempt on Machine md-0");
    world.set_ready("slow", true);
    world.delete(Kind::Machine, "md-1");
    world.add_spare("booting", false);
    assert_eq!(world.run_for_deletes(), ["booting"]);
}

/// As when someone has deleted `md-0` in a rollback, which ends its attempt, and a move has revived it.
fn adrift() -> World {
    let mut world = World::detached();
    world.edit(Kind::Machine, "md-0", json!({"metadata": {"annotations": {keys::ATTEMPT: null}}}));
    world
}

#[test]
fn one_that_a_move_has_revived_outside_its_set_goes_once_the_pool_is_whole() {
    let mut world = adrift();
    assert_eq!(world.run_for_deletes(), [""; 0]);
    world.add_spare("spare", true);
    assert_eq!(world.run_for_deletes(), ["md-0"]);
}

#[test]
fn one_that_a_move_has_revived_outside_its_set_is_reported_if_nobody_asks_for_it() {
    let mut world = adrift();
    world.cancel("md-0");
    world.add_spare("spare", true);
    assert_eq!(world.run_for_deletes(), [""; 0]);
    let condition = world.next_condition(Kind::MachineDeployment).unwrap();
    assert!(condition.message.contains("kubectl refresh machine md-0"), "{}", condition.message);
}

#[test]
fn the_replacement_of_its_spare_is_its_spare() {
    let mut world = World::detached();
    world.add_spare("first", true);
    world.add_spare("second", true);
    world.annotate(Kind::Machine, "first", keys::RETIRING, "replaced-by=second");
    world.drain("first");
    world.cancel("md-0");
    assert_eq!(world.run_for_deletes(), ["second"], "with both back, the set would delete one of its choice");
}

#[test]
fn its_deleted_spare_is_let_go_if_it_keeps_the_pool_from_scaling_up() {
    let mut world = World::detached();
    on_delete(&mut world);
    world.add_spare("spare", false);
    world.cancel("md-0");
    while world.take_step().unwrap() != "delete Machine spare" {}
    world.edit(Kind::MachineSet, "md", json!({"spec": {"replicas": 2}}));
    assert_eq!(world.run(), ["remove our finalizer from Machine spare"]);
}

#[test]
fn one_that_its_owner_has_marked_does_not_return_as_its_set_may_make_another() {
    let mut world = World::detached();
    world.annotate(Kind::Machine, "md-0", capi::DELETE_MACHINE, "");
    world.add_spare("spare", true);
    world.drain("md-1");
    world.cancel("md-0");
    assert_eq!(world.run(), ["note the rollback in the attempt on Machine md-0"]);
    assert_eq!(world.plan("md").wake_at, Some(world.now + SECOND * 30));
    world.pass(SECOND * 30);
    assert_eq!(world.run()[0], "return Machine md-0 to MachineSet md", "that drain may never end");
}

#[test]
fn one_that_its_owner_has_marked_does_not_return_to_a_set_that_may_recover_at_any_moment() {
    let mut world = World::detached();
    world.annotate(Kind::Machine, "md-0", capi::DELETE_MACHINE, "");
    world.cancel("md-0");
    world.edit(Kind::MachineSet, "md", json!({"status": conditions(&[("ScalingUp", "True")])}));
    assert_eq!(world.run(), ["note the rollback in the attempt on Machine md-0"]);
    assert_eq!(world.reason_of("md-0"), "CannotGoBack");
    world.annotate(Kind::Machine, "md-0", capi::DELETE_MACHINE, Value::Null);
    assert_eq!(world.run(), ["return Machine md-0 to MachineSet md"]);
}

#[test]
fn one_that_stays_outside_its_set_keeps_no_surge_waiting_for_a_quiet_pool() {
    let mut without_a_place = World::detached();
    on_delete(&mut without_a_place);
    without_a_place.roll_out();
    without_a_place.add_machine("md", "newer", "spare");
    for mut world in [without_a_place, adrift()] {
        world.cancel("md-0");
        assert_eq!(world.run_for_deletes(), [""; 0]);
        world.policy(json!({"strategy": "Surge", "budget": {"perPool": 2, "perCluster": 2}}));
        world.flag("md-1");
        assert_eq!(world.start_of("md-1"), "Detach");
    }
}

#[test]
fn a_machine_that_a_move_has_revived_is_drained_as_usual_again() {
    for mut world in [World::with_pool_of(3), adrift()] {
        world.annotate(Kind::Machine, "md-0", capi::EXCLUDE_DRAINING, keys::OURS);
        assert_eq!(world.take_step().unwrap(), "remove our marks from Machine md-0");
        assert!(!world.has("md-0", capi::EXCLUDE_DRAINING));
    }
}

#[test]
fn it_stays_first_to_go_for_a_while_after_it_returns_to_a_paused_set_whatever_that_last_said() {
    let mut world = World::detached();
    let scaled = json!({"type": "ScalingUp", "status": "False", "lastTransitionTime": world.now});
    let paused = json!({"type": "Paused", "status": "True", "lastTransitionTime": world.now});
    let status = json!({"replicas": 3, "conditions": [scaled, paused]});
    world.edit(Kind::MachineSet, "md", json!({"metadata": {"annotations": {capi::PAUSED: ""}}, "status": status}));
    assert!(world.run().contains(&"return Machine md-0 to MachineSet md".to_owned()));
    assert_eq!(world.first_to_go(), ["md-0"]);
    world.pass(SECOND * 30);
    world.run();
    assert_eq!(world.first_to_go(), [""; 0]);
}

#[test]
fn of_two_without_a_place_the_one_that_is_still_asked_for_gets_the_only_spare() {
    let mut world = World::detached();
    on_delete(&mut world);
    world.policy(json!({"strategy": "Detach", "budget": {"perPool": 2, "perCluster": 2}}));
    world.flag("md-1");
    world.run();
    world.roll_out();
    world.pass(world.fleet.settings.provision_timeout);
    world.run();
    world.post();
    world.delete_record("md-0");
    world.post();
    world.add_machine("md", "newer", "spare");
    assert_eq!(world.run_for_deletes(), ["md-1"]);
}

/// `md-0` and `md-1` have left their set, and `md-1` has been deleted for `first`.
fn one_of_two_replaced() -> World {
    let mut world = World::with_pool_of(3);
    world.policy(json!({"strategy": "Detach", "budget": {"perPool": 2, "perCluster": 2}}));
    for machine in ["md-1", "md-0"] {
        world.flag(machine);
        world.run();
        world.pass(SECOND);
    }
    world.add_spare("first", true);
    assert_eq!(world.run_for_deletes(), ["md-1"]);
    world.delete(Kind::Machine, "md-1");
    world
}

#[test]
fn the_replacement_of_another_is_not_its_spare_if_the_cache_has_yet_to_say_so() {
    let mut world = one_of_two_replaced();
    world.edit_record("md-1", |record| record.ledger.as_mut().unwrap().replacement = None);
    world.add_spare("second", true);
    assert_eq!(world.next_step(), None);
    assert_eq!(world.run_for_deletes(), ["md-0"]);
}

#[test]
fn the_record_of_another_does_not_expire_while_it_says_which_machine_is_no_spare() {
    let mut world = one_of_two_replaced();
    assert_eq!(world.reason_of("md-1"), "Refreshed");
    world.edit(Kind::Cluster, "prod", json!({"status": conditions(&[("RemoteConnectionProbe", "False")])}));
    world.pass(HOUR * 24 * 8);
    let expires = |world: &mut World| {
        let is_it = |it: &Report| matches!(it, Report::DeleteRecord { record } if record.machine() == "md-1");
        world.plan("md").reports.iter().any(is_it)
    };
    assert!(!expires(&mut world));
    world.delete(Kind::Machine, "md-0");
    assert!(expires(&mut world));
}

#[test]
fn one_that_was_deleted_before_a_move_is_deleted_again_if_another_record_has_taken_over_its_attempt() {
    let mut world = World::with_pool_of(3);
    world.policy(json!({"strategy": "DeleteFirst"}));
    world.flag("md-0");
    while world.take_step().unwrap() != "delete Machine md-0" {}
    world.settle("md");
    let mut attempt = world.fleet.store.machines.get("ns", "md-0").unwrap().readable_attempt().unwrap().clone();
    attempt.target.record = "deleted".into();
    world.annotate(Kind::Machine, "md-0", keys::ATTEMPT, attempt.to_json());
    world.revive("md-0");
    assert_eq!(world.take_step().unwrap(), "delete Machine md-0");
}

#[test]
fn a_spare_that_is_detached_in_turn_does_not_return_once_the_first_machine_has_taken_the_place() {
    for (were_moved, expected) in [(false, 1), (true, 2)] {
        let mut world = World::detached();
        world.policy(json!({"strategy": "Detach", "budget": {"perPool": 2, "perCluster": 2}}));
        world.pass(SECOND);
        world.add_spare("spare", false);
        // A move makes every Machine anew, so one that is younger than a request need be no spare.
        if were_moved {
            world.edit(Kind::Machine, "md-0", json!({"metadata": {"creationTimestamp": world.now}}));
        }
        world.flag("spare");
        assert!(world.run().contains(&"detach Machine spare".to_owned()));
        ["md-0", "spare"].iter().for_each(|it| world.cancel(it));
        let status = conditions(&[("Paused", "True")]);
        world.edit(Kind::MachineSet, "md", json!({"metadata": {"annotations": {capi::PAUSED: ""}}, "status": status}));
        let steps = world.run();
        let returned = Vec::from_iter(steps.iter().filter(|it| it.starts_with("return")));
        assert_eq!((returned[0].as_str(), returned.len()), ("return Machine md-0 to MachineSet md", expected));
    }
}

#[test]
fn a_rollback_waits_until_the_pool_has_acted_on_its_owners_last_change_or_has_failed_to() {
    let failed = json!({"conditions": [{"type": "ScalingUp", "status": "False", "observedGeneration": 2}]});
    for status in [json!({"observedGeneration": 2}), failed] {
        let mut world = World::detached();
        world.add_spare("spare", false);
        world.cancel("md-0");
        world.edit(Kind::MachineDeployment, "md", json!({"metadata": {"generation": 2}}));
        assert_eq!(world.run_for_deletes(), [""; 0], "a new template may be about to empty the set");
        world.edit(Kind::MachineDeployment, "md", json!({"status": status}));
        assert_eq!(world.run_for_deletes(), ["spare"]);
    }
}

#[test]
fn a_deleted_spare_keeps_its_place_in_an_on_delete_pool_that_has_an_old_set_too() {
    let mut world = World::with_pool_of(1);
    on_delete(&mut world);
    world.policy(json!({"strategy": "Detach"}));
    world.annotate(Kind::MachineSet, "md", capi::REVISION, "2");
    world.add_set("md", "old", 1);
    world.add_machine("md", "old", "old-0");
    world.edit(Kind::MachineDeployment, "md", json!({"spec": {"replicas": 2}}));
    world.flag("md-0");
    world.run();
    world.add_spare("spare", false);
    world.cancel("md-0");
    assert_eq!(world.run_for_deletes(), ["spare"]);
    assert!(world.marks_on("spare").iter().any(|mark| mark.contains(keys::FINALIZER)), "the set has not seen md-0");
}

#[test]
fn the_replacement_of_another_is_not_its_spare_if_a_new_machine_has_taken_that_ones_name() {
    let mut world = one_of_two_replaced();
    assert_eq!(world.reason_of("md-1"), "Refreshed");
    world.pass(SECOND);
    world.add_spare("md-1", false);
    assert_eq!(world.run_for_deletes(), [""; 0]);
    world.cancel("md-0");
    assert_eq!(world.run_for_deletes(), ["md-1"]);
}
