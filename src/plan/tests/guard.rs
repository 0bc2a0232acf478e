//! `guardDeletes`.

use kube::core::Status;
use serde_json::json;

use super::fixture::{Change, SECOND, World, conditions};
use crate::api::keys::{self, capi};
use crate::api::refresh::Trigger;
use crate::plan::{MachineMark, Next, Report, Subject};
use crate::view::Kind;

const PASSES: &str = "let the deletion of Machine md-0 pass the guard";

fn guard_marks(world: &mut World) -> Vec<bool> {
    let marks = world.plan("md").reports.into_iter().filter_map(|report| match report {
        Report::MarkMachine { mark: MachineMark::Guard(on), .. } => Some(on),
        _ => None,
    });
    marks.collect()
}

fn guard(mut world: World) -> World {
    world.policy(json!({"guardDeletes": true}));
    (0..3).for_each(|index| world.annotate(Kind::Machine, &format!("md-{index}"), keys::GUARD_HOOK, ""));
    world
}

fn delete(world: &mut World, machine: &str) {
    world.start_deleting(machine);
    world.set_condition(machine, "Deleting", "True", "WaitingForPreDrainHook");
}

fn is_held(world: &World, machine: &str) -> bool {
    world.marks_on(machine).iter().any(|mark| mark == keys::GUARD_HOOK)
}

#[test]
fn the_hook_follows_the_policy_and_stays_while_that_is_invalid() {
    let mut world = World::with_pool_of(3);
    assert!(guard_marks(&mut world).is_empty());
    world.policy(json!({"guardDeletes": true}));
    assert_eq!(guard_marks(&mut world), [true; 3]);

    let mut world = guard(world);
    world.policy(json!({"soleReplicasTimeout": "soon"}));
    assert!(guard_marks(&mut world).is_empty());
    world.fleet.settings.releasing = true;
    assert_eq!(guard_marks(&mut world), [false; 3]);
}

#[test]
fn a_persons_delete_is_drained_once_its_replacement_is_ready_and_gets_a_record() {
    let mut world = guard(World::with_pool_of(3));
    delete(&mut world, "md-0");
    assert_eq!(world.run(), ["guard the deletion of Machine md-0", "detach Machine md-0"]);
    world.add_spare("new", false);
    assert_eq!((world.run(), world.reason_of("md-0").as_str()), (vec![], "WaitingForReplacement"));
    world.set_ready("new", true);
    assert_eq!(world.run(), ["let the drain of Machine md-0 begin (replaced-by=new)"]);
    world.delete(Kind::Machine, "md-0");
    let status = world.settle("md").snapshot.records["md-0"].status.clone();
    assert_eq!(
        (status.trigger, status.message.unwrap().as_str()),
        (Some(Trigger::GuardedDelete), "Machine new has replaced md-0.")
    );
}

#[test]
fn what_cluster_api_deletes_passes_at_once() {
    let cases: [Change; 5] = [
        |world| drop(world.edit(Kind::MachineSet, "md", json!({"spec": {"replicas": 2}}))),
        |world| world.set_condition("md-0", capi::HEALTH_CHECK_SUCCEEDED, "False", ""),
        |world| world.set_condition("md-0", "NodeReady", "Unknown", "NodeReadyUnknown"),
        |world| drop(world.edit(Kind::Cluster, "prod", json!({"metadata": {"deletionTimestamp": world.now}}))),
        |world| world.fleet.settings.releasing = true,
    ];
    for (index, change) in cases.into_iter().enumerate() {
        let mut world = guard(World::with_pool_of(3));
        change(&mut world);
        delete(&mut world, "md-0");
        assert_eq!(world.run(), [PASSES], "case {index}");
    }
}

#[test]
fn a_scale_down_by_one_lets_only_one_delete_pass() {
    let mut world = guard(World::with_pool_of(3));
    world.edit(Kind::MachineSet, "md", json!({"spec": {"replicas": 2}}));
    delete(&mut world, "md-0");
    world.pass(SECOND);
    delete(&mut world, "md-1");
    world.run();
    assert_eq!([is_held(&world, "md-0"), is_held(&world, "md-1")], [false, true]);
}

#[test]
fn the_wait_ends_with_the_timeout_the_nodes_loss_or_a_scale_down() {
    let cases: [(Change, bool); 4] = [
        (|world| world.pass(SECOND * 1199), true),
        (|world| world.pass(SECOND * 1200), false),
        (|world| world.set_condition("md-0", "NodeReady", "False", "NodeNotReady"), false),
        (|world| drop(world.edit(Kind::MachineDeployment, "md", json!({"spec": {"replicas": 2}}))), false),
    ];
    for (index, (change, stays)) in cases.into_iter().enumerate() {
        let mut world = guard(World::with_pool_of(3));
        delete(&mut world, "md-0");
        world.run();
        change(&mut world);
        world.run();
        assert_eq!(is_held(&world, "md-0"), stays, "case {index}");
    }
}

#[test]
fn a_delete_beside_a_surge_waits_for_that_ones_spare() {
    let mut world = guard(World::surging(3, false));
    delete(&mut world, "md-1");
    world.run();
    assert!(world.fleet.store.deployments.get("ns", "md").unwrap().claim.is_none(), "the Surge gives way");
    assert!(is_held(&world, "md-1"));
    world.set_ready("spare", true);
    world.cancel("md-0");
    world.run();
    assert!(!is_held(&world, "md-1"));
}

#[test]
fn a_surge_gives_way_only_once_the_delete_is_guarded_or_that_keeps_failing() {
    let mut world = guard(World::surging(3, false));
    delete(&mut world, "md-0");
    world.settle("md");
    let Next::Step(step) = world.plan("md").next else { panic!("no step") };
    let mut fail_and_plan = || {
        let refused = crate::error::Error::Answered(Status::failure("no", "").with_code(403).boxed());
        world.fleet.note_step(&Subject::pool("ns", "md"), &step, Some(&refused), world.now);
        let next = world.next_step().unwrap();
        world.pass(SECOND * 30);
        next
    };
    assert_eq!(fail_and_plan(), "guard the deletion of Machine md-0");
    assert!((0..3).any(|_| fail_and_plan() != step.describe()));
}

#[test]
fn our_own_delete_needs_no_second_write() {
    let mut world = guard(World::surging(3, true));
    assert_eq!(world.take_step().unwrap(), "mark Machine md-0 for deletion (replaced-by=spare)");
    assert!(!is_held(&world, "md-0"));
}

#[test]
fn a_guarded_machine_that_is_still_in_its_set_counts_for_a_scale_down() {
    let mut world = guard(World::with_pool_of(3));
    delete(&mut world, "md-0");
    world.take_step();
    world.scale(2);
    world.pass(SECOND);
    delete(&mut world, "md-1");
    assert_eq!(world.take_step().unwrap(), "guard the deletion of Machine md-1");
}

#[test]
fn a_spare_that_is_replaced_in_turn_does_not_return_to_a_set_that_is_full() {
    let mut world = guard(World::with_pool_of(3));
    delete(&mut world, "md-0");
    world.run();
    world.add_spare("first", true);
    world.set_ready("first", false);
    world.fail_health_check("first");
    world.run();
    world.pass(SECOND * 31);
    world.policy(json!({"strategy": "Detach", "budget": {"perPool": 2}}));
    assert!(world.run().contains(&"detach Machine first".to_owned()));
    world.add_spare("second", true);
    assert_eq!(world.take_step().unwrap(), "let the drain of Machine md-0 begin (replaced-by=second)");
    world.drain("md-0");
    world.set_ready("first", true);
    world.delete(Kind::Remediation, "first");
    assert_eq!(world.run_for_deletes(), ["first"]);
}

#[test]
fn under_on_delete_a_lowered_set_lets_no_delete_pass_while_the_pool_waits_for_a_node() {
    let mut world = guard(World::with_pool_of(3));
    world.edit(Kind::MachineDeployment, "md", json!({"spec": {"rollout": {"strategy": {"type": "OnDelete"}}}}));
    world.add_set("md", "newer", 1);
    world.add_machine("md", "newer", "booting");
    world.edit(Kind::Machine, "booting", json!({"status": {"nodeRef": null, "conditions": []}}));
    world.edit(Kind::MachineSet, "md", json!({"spec": {"replicas": 2}}));
    delete(&mut world, "md-0");
    world.run();
    assert!(is_held(&world, "md-0"));
    world.add_machine("md", "newer", "booting");
    world.run();
    assert!(!is_held(&world, "md-0"));
}

#[test]
fn a_machine_that_was_to_go_first_for_lack_of_a_node_is_guarded_if_that_is_back() {
    let mut world = guard(World::with_pool_of(3));
    world.set_condition("md-0", "NodeReady", "False", "NodeDeleted");
    world.flag("md-0");
    assert_eq!(world.take_step().unwrap(), "begin DeleteFirst on Machine md-0");
    world.set_ready("md-0", true);
    delete(&mut world, "md-0");
    assert_eq!(world.run(), ["detach Machine md-0"]);
    world.add_spare("new", true);
    assert_eq!(world.run()[0], "let the drain of Machine md-0 begin (replaced-by=new)");
}

#[test]
fn a_machine_that_is_to_be_kept_is_guarded_also_after_a_failed_try() {
    let mut world = guard(World::with_pool_of(3));
    world.annotate(Kind::Machine, "md-0", keys::KEEP_HOOK, keys::KEPT);
    delete(&mut world, "md-0");
    let Next::Step(step) = world.plan("md").next else { panic!("no step") };
    let refused = crate::error::Error::Answered(Status::failure("no", "").with_code(403).boxed());
    world.fleet.note_step(&Subject::pool("ns", "md"), &step, Some(&refused), world.now);
    assert_eq!(world.next_step().unwrap(), "guard the deletion of Machine md-0");
}

#[test]
fn right_after_a_move_a_machine_is_guarded_until_cluster_api_has_had_time_to_find_its_node() {
    let mut world = guard(World::with_pool_of(3));
    let moved = json!({"metadata": {"creationTimestamp": world.now}, "status": {"nodeRef": null, "conditions": []}});
    world.edit(Kind::Machine, "md-0", moved);
    world.resume();
    delete(&mut world, "md-0");
    world.run();
    assert!(is_held(&world, "md-0"));
    world.pass(SECOND * 60);
    world.run();
    assert!(!is_held(&world, "md-0"));
}

#[test]
fn a_delete_that_waits_for_a_surge_says_so_if_that_is_out_of_contact() {
    let mut world = guard(World::surging(3, false));
    let out_of_contact = conditions(&[("Paused", "False"), ("RemoteConnectionProbe", "False")]);
    world.edit(Kind::Cluster, "prod", json!({"status": out_of_contact}));
    delete(&mut world, "md-1");
    assert_eq!(world.take_step().unwrap(), "guard the deletion of Machine md-1");
    assert_eq!(world.reason_of("md-1"), "ContactLost");
}
