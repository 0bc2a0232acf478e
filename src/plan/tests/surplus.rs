//! Which Machine Cluster API is pointed at while its set has one too many.

use serde_json::json;

use super::fixture::{Change, World, conditions};
use crate::api::keys::{self, capi};
use crate::plan::{Next, Subject};
use crate::view::Kind;

fn lift_pause(world: &mut World) {
    let lifted =
        json!({"metadata": {"annotations": {capi::PAUSED: null}}, "status": conditions(&[("Paused", "False")])});
    world.edit(Kind::MachineDeployment, "md", lifted);
}

#[test]
fn the_flagged_machine_is_first_to_go_from_before_the_raise_and_the_spare_from_when_it_is_seen() {
    let mut world = World::with_pool_of(3);
    world.flag("md-2");
    world.run();
    assert_eq!(world.first_to_go(), ["md-2"]);
    world.edit(Kind::MachineDeployment, "md", json!({"status": conditions(&[("Paused", "True")])}));
    assert_eq!(world.run(), ["scale MachineSet md from 3 to 4"]);
    world.add_spare("spare", false);
    world.run();
    assert_eq!(world.first_to_go(), ["spare"]);
    world.set_ready("spare", true);
    assert_eq!(world.run_for_deletes(), ["md-2"]);
    assert_eq!(world.first_to_go(), [""; 0]);
}

#[test]
fn after_a_lifted_pause_the_spare_stays_first_until_its_set_has_chosen() {
    let mut world = World::surging(3, false);
    lift_pause(&mut world);
    world.run();
    assert_eq!(world.first_to_go(), ["spare"]);
    world.edit(Kind::MachineSet, "md", json!({"spec": {"replicas": 3}}));
    world.cancel("md-0");
    assert!(world.run().contains(&"release MachineDeployment md".to_owned()));
    assert_eq!(world.first_to_go(), ["spare"]);
    world.scale(4);
    world.run();
    assert_eq!(world.first_to_go(), [""; 0]);
}

#[test]
fn after_a_lifted_pause_a_pool_that_fails_to_act_on_a_change_is_released_all_the_same() {
    let mut world = World::surging(3, false);
    lift_pause(&mut world);
    world.edit(Kind::MachineDeployment, "md", json!({"metadata": {"generation": 2}, "spec": {"replicas": 5}}));
    world.cancel("md-0");
    let release = "release MachineDeployment md".to_owned();
    assert!(!world.run().contains(&release));
    let mut failed = conditions(&[("Paused", "False"), ("ScalingUp", "True")]);
    failed["conditions"][1]["observedGeneration"] = json!(2);
    world.edit(Kind::MachineDeployment, "md", json!({"status": failed}));
    assert!(world.run().contains(&release));
}

#[test]
fn a_tool_that_strips_the_claim_before_the_spare_is_marked_costs_the_spare() {
    let mut world = World::surging(3, false);
    world.annotate(Kind::Machine, "md-0", capi::DELETE_MACHINE, "refresh.cluster.x-k8s.io/surplus");
    world.edit(Kind::Machine, "spare", json!({"status": {"nodeRef": null}}));
    world.annotate(Kind::MachineDeployment, "md", keys::CLAIM, None::<()>);
    lift_pause(&mut world);
    world.run();
    assert_eq!(world.first_to_go(), ["spare"]);
}

#[test]
fn the_spare_of_a_detached_machine_is_first_unless_that_could_tie_with_the_owners_choice() {
    let cases: [(&str, Change, &[&str]); 3] = [
        ("by default", |_| {}, &["spare"]),
        ("the owner has chosen", |it| it.annotate(Kind::Machine, "md-1", capi::DELETE_MACHINE, ""), &["md-1"]),
        ("the autoscaler may choose at any moment", World::autoscale, &[]),
    ];
    for (what, change, expected) in cases {
        let mut world = World::detached();
        world.add_spare("spare", false);
        world.run();
        change(&mut world);
        world.run();
        assert_eq!(world.first_to_go(), expected, "{what}");
    }
}

#[test]
fn no_surge_starts_where_a_lifted_pause_could_cost_another_machine() {
    let cases: [(&str, Change); 2] = [
        ("a sibling is marked", |it| it.annotate(Kind::Machine, "md-1", capi::DELETE_MACHINE, "")),
        ("an OnDelete pool has an older set", |it| {
            let spec = json!({"replicas": 4, "rollout": {"strategy": {"type": "OnDelete"}}});
            it.edit(Kind::MachineDeployment, "md", json!({"spec": spec}));
            it.annotate(Kind::MachineSet, "md", capi::REVISION, "2");
            it.add_set("md", "older", 1);
            it.add_machine("md", "older", "old");
        }),
    ];
    for (what, change) in cases {
        let mut world = World::with_pool_of(3);
        change(&mut world);
        world.flag("md-0");
        assert_eq!(world.start_of("md-0"), "Detach", "{what}");
    }
}

#[test]
fn a_spare_that_its_provider_marks_for_being_the_newest_takes_over() {
    for mut world in [World::surging(3, false), World::detached()] {
        world.add_spare("spare", true);
        world.annotate(Kind::Machine, "spare", capi::DELETE_MACHINE, "");
        assert_eq!(world.run_for_deletes(), ["md-0"]);
        assert_eq!(world.first_to_go(), ["spare"]);
    }
}

#[test]
fn a_machine_that_a_move_has_revived_is_the_only_one_marked() {
    let mut world = World::surging(2, true);
    assert_eq!(world.run_for_deletes(), ["md-0"]);
    world.revive("md-0");
    world.edit(Kind::MachineDeployment, "md", json!({"metadata": {"uid": "moved"}, "spec": {"replicas": 3}}));
    world.plan("md");
    assert_eq!(world.first_to_go(), ["md-0"]);
}

#[test]
fn the_mark_is_set_and_moved_from_the_cache_but_its_last_removal_needs_a_live_read() {
    let from_the_cache = |world: &mut World| {
        let mut snapshot = world.fleet.snapshot(&Subject::pool("ns", "md"), world.now);
        match world.fleet.plan(&mut snapshot, world.now).next {
            Next::Step(step) => world.take(&step),
            next => format!("{next:?}"),
        }
    };
    let mut world = World::surging(3, false);
    world.annotate(Kind::Machine, "md-0", capi::DELETE_MACHINE, format!("{}surplus", keys::OURS));
    assert_eq!(from_the_cache(&mut world), "let Machine spare be the first to go");
    assert_eq!(from_the_cache(&mut world), "let Machine md-0 no longer be the first to go");

    let mut world = World::with_pool_of(3);
    world.annotate(Kind::Machine, "md-0", capi::DELETE_MACHINE, format!("{}surplus", keys::OURS));
    assert_eq!(from_the_cache(&mut world), "ReadLive");
}

#[test]
fn no_machine_leaves_a_set_that_has_yet_to_delete_the_one_that_is_first_to_go() {
    let mut world = World::with_pool_of(3);
    world.policy(json!({"strategy": "Detach"}));
    world.flag("md-0");
    assert_eq!(world.take_step().unwrap(), "begin Detach on Machine md-0");
    world.add_spare("late", false);
    world.annotate(Kind::Machine, "late", capi::DELETE_MACHINE, format!("{}surplus", keys::OURS));
    assert_eq!((world.run(), world.first_to_go()), (vec![], vec!["late"]));
    world.delete(Kind::Machine, "late");
    assert_eq!(world.run(), ["detach Machine md-0"]);
}
