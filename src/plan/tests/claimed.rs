//! Turns under a claim that the simulator takes about once in 100,000 schedules.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::fixture::{Change, SECOND, World, conditions};
use crate::api::claim::{Claim, Dropped};
use crate::api::keys::{self, capi};
use crate::api::reason::Reason;
use crate::plan::Step;
use crate::view::Kind;

fn marks(retirement: &str) -> Value {
    let annotations = json!({keys::RETIRING: retirement, capi::DELETE_MACHINE: keys::OURS});
    json!({"metadata": {"annotations": annotations, "finalizers": [keys::FINALIZER]}})
}

#[test]
fn of_two_spares_the_one_that_is_ready_stays_even_if_it_was_marked() {
    let mut world = World::surging(1, false);
    world.delete(Kind::Machine, "md-0");
    world.add_spare("quick", true);
    world.edit(Kind::Machine, "quick", marks("spare-for=md-0"));
    assert_eq!(world.next_step().unwrap(), "remove our marks from Machine quick");
}

#[test]
fn a_machine_that_a_brake_holds_does_not_keep_its_drain_skipped() {
    let mut world = World::surging(1, true);
    world.edit(Kind::Machine, "md-0", marks("replaced-by=spare"));
    let out_of_contact = conditions(&[("Paused", "False"), ("RemoteConnectionProbe", "False")]);
    world.edit(Kind::Cluster, "prod", json!({"status": out_of_contact}));
    assert_eq!(world.next_step(), None);
    world.annotate(Kind::Machine, "md-0", capi::EXCLUDE_DRAINING, keys::FENCE);
    assert_eq!(world.next_step().unwrap(), "remove our marks from Machine md-0");
}

#[test]
fn a_cancel_after_a_move_keeps_the_spare_of_a_machine_whose_set_is_lowered() {
    let mut world = World::with_pool_of(1);
    let claim = Claim { set: "new".into(), ..world.claim_for(&["md-0"]) };
    world.add_set("md", "new", 0);
    world.raise(&claim, 1);
    world.add_spare("spare", true);
    world.add_machine("md", "new", "spare");
    world.edit(Kind::Machine, "md-0", marks("replaced-by=spare"));
    world.annotate(Kind::Machine, "md-0", keys::REFRESH, "false");
    assert_eq!(world.next_step().unwrap(), "note the rollback in the claim on MachineDeployment md");

    world.edit(Kind::MachineSet, "md", json!({"spec": {"replicas": 0}}));
    assert_eq!(world.next_step(), None);
}

#[test]
fn a_spare_that_someone_has_paused_holds_up_the_rollback_for_30_s() {
    let mut world = World::surging(1, false);
    world.annotate(Kind::Machine, "spare", capi::PAUSED, "");
    world.cancel("md-0");
    assert_eq!(world.run().last().unwrap(), "delete Machine spare");
    let in_30_s = world.now + SignedDuration::from_secs(30);
    world.pass(SignedDuration::from_secs(29));
    assert_eq!((world.next_step(), world.plan("md").wake_at), (None, Some(in_30_s)));
    world.now = in_30_s;
    assert_eq!(world.run().last().unwrap(), "release MachineDeployment md");
}

#[test]
fn a_dead_machine_that_we_delete_beside_a_claim_is_kept_until_the_set_is_lowered() {
    let mut world = World::surging(2, false);
    let lost = json!({"type": "NodeReady", "status": "False", "reason": "NodeDeleted"});
    world.edit(Kind::Machine, "md-1", json!({"status": {"conditions": [lost]}}));
    world.flag("md-1");
    let mut steps = world.run();
    world.drain("md-1");
    steps.extend(world.run());
    let place = |step: &str| steps.iter().position(|it| it == step).unwrap_or_else(|| panic!("{step}: {steps:?}"));
    assert!(place("scale MachineSet md from 3 to 2") < place("remove our finalizer from Machine md-1"));
}

#[test]
fn a_set_that_has_just_been_resumed_may_yet_make_its_spare_and_is_not_lowered_at_once() {
    let mut world = World::surging(1, false);
    world.delete(Kind::Machine, "spare");
    let resumed = json!({"type": "Paused", "status": "False", "lastTransitionTime": world.now});
    world.edit(Kind::MachineSet, "md", json!({"status": {"conditions": [resumed]}}));
    world.cancel("md-0");
    let lowers = |world: &mut World| world.run().contains(&"scale MachineSet md from 2 to 1".to_owned());
    assert!(!lowers(&mut world));
    world.pass(SignedDuration::from_secs(4));
    assert!(lowers(&mut world));
}

#[test]
fn the_failures_of_a_raise_do_not_count_against_the_lowering() {
    let world = World::with_pool_of(1);
    let set = world.fleet.store.sets.get("ns", "md").unwrap();
    let scale = |replicas, surge| Step::Scale { set: set.clone(), replicas, surge }.id();
    assert_ne!(scale(2, Some(world.now)), scale(0, None));
    assert_eq!(scale(2, Some(world.now)), scale(1, None), "what refuses a raise also refuses the write that voids it");
}

#[test]
fn an_empty_place_goes_to_the_spare_that_runs_even_if_that_was_rejected_or_fails_a_check() {
    let cases: [Change; 2] = [
        |world| {
            let mut claim = world.claim().clone();
            let why = Reason::WrongZone.note("It is in the west.");
            claim.targets[0].dropped = Some(Dropped { failed: true, why, spare: Some("runs".into()) });
            world.annotate(Kind::MachineDeployment, "md", keys::CLAIM, claim.to_json());
        },
        |world| {
            world.set_condition("runs", capi::HEALTH_CHECK_SUCCEEDED, "False", "UnhealthyNode");
            world.cancel("md-0");
        },
    ];
    for (index, change) in cases.into_iter().enumerate() {
        let mut world = World::surging(2, false);
        world.pass(SECOND);
        world.add_spare("runs", true);
        world.delete(Kind::Machine, "md-1");
        change(&mut world);
        assert_eq!(world.run_for_deletes(), ["spare"], "case {index}");
    }
}

#[test]
fn after_a_move_a_later_machine_with_the_flagged_ones_name_is_not_taken_for_it() {
    let mut world = World::surging(1, false);
    world.edit(Kind::MachineDeployment, "md", json!({"metadata": {"uid": "moved"}}));
    world.revive("md-0");
    world.run();
    world.delete(Kind::Machine, "md-0");
    world.set_ready("spare", true);
    world.pass(SECOND);
    world.add_spare("md-0", false);
    let steps = world.run();
    assert_eq!(steps[0], "mark Machine md-0 for deletion (spare-for=md-0)", "it is one too many, and no more");
}

#[test]
fn a_sick_machine_of_an_old_set_is_raised_for_at_once_only_if_no_sibling_is_sick_too() {
    for (sick, is_raised) in [(&["md-0"][..], true), (&["md-0", "md-1"], false)] {
        let mut world = World::with_pool_of(2);
        world.edit(Kind::MachineDeployment, "md", json!({"spec": {"rollout": {"strategy": {"type": "OnDelete"}}}}));
        world.roll_out();
        world.edit(Kind::MachineSet, "newer", json!({"spec": {"replicas": 0}}));
        world.policy(json!({"strategy": "Surge", "brakes": {"maxUnhealthy": 2}}));
        sick.iter().for_each(|it| world.set_condition(it, capi::HEALTH_CHECK_SUCCEEDED, "False", "UnhealthyNode"));
        world.flag("md-0");
        assert_eq!(world.run(), ["pause and claim MachineDeployment md"]);
        world.edit(Kind::MachineDeployment, "md", json!({"status": conditions(&[("Paused", "True")])}));
        assert_eq!(world.run() == ["scale MachineSet newer from 0 to 1"], is_raised, "{sick:?}");
    }
}
