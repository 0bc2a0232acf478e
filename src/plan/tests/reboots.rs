//! `tryFirst`: when a reboot is asked for, and what ends it.

use serde_json::{Value, json};

use super::fixture::{Change, MINUTE, World};
use crate::api::condition;
use crate::api::keys::{self, capi};
use crate::api::refresh::TRIED_FIRST;
use crate::plan::Next;
use crate::view::{Kind, Remediator};

const ASKS: &str = "create Reboot md-0";

fn ask(world: &mut World, machine: &str, patch: Value) {
    world.fail_health_check(machine);
    let template =
        json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1", "kind": "Metal3RemediationTemplate", "name": "r"});
    world.edit(Kind::Remediation, machine, json!({"spec": {"tryFirst": {"templateRef": template}}}));
    let metadata = json!({"creationTimestamp": world.now});
    world.edit(Kind::Remediation, machine, json!({"metadata": metadata, "spec": {"tryFirst": patch}}));
    world.settle(&world.pool.clone());
    world.pass(MINUTE / 10);
}

fn pool() -> World {
    let mut world = World::with_pool_of(5);
    world.policy(json!({"strategy": "Detach"}));
    world
}

fn rebooting() -> World {
    let mut world = pool();
    ask(&mut world, "md-0", json!({}));
    assert!(world.run().contains(&ASKS.to_owned()));
    world
}

fn recover(world: &mut World) {
    world.set_ready("md-0", true);
    world.delete(Kind::Remediation, "md-0");
    world.run();
    world.pass(MINUTE);
    world.run();
}

fn tried_first(world: &mut World) -> String {
    let dry_run = world.settle("md");
    condition::find(&dry_run.snapshot.records["md-0"].status.conditions, TRIED_FIRST).unwrap().reason.clone()
}

#[test]
fn a_reboot_that_cures_the_machine_leaves_nothing_behind() {
    let mut world = rebooting();
    recover(&mut world);
    assert_eq!([world.reason_of("md-0"), tried_first(&mut world)], ["Recovered"; 2]);
    world.mark_machines();
    assert_eq!(world.marks_on("md-0"), [""; 0]);
    assert!(matches!(world.remediator, Ok(Remediator::Idle(_))));
}

#[test]
fn a_machine_is_replaced_only_once_its_reboot_has_failed() {
    fn give_up(world: &mut World) {
        let Ok(Remediator::Asked(request)) = &mut world.remediator else { panic!("nobody was asked") };
        request.has_given_up = true;
    }
    let cases: [(&str, Change, &str); 7] = [
        (
            "its Node is unreachable",
            |w| w.set_condition("md-0", "NodeReady", "Unknown", "NodeReadyUnknown"),
            "Rebooting",
        ),
        ("its Node is deleted", |w| w.set_condition("md-0", "NodeReady", "False", "NodeDeleted"), "Rebooting"),
        ("the provider does not answer", |w| w.remediator = Ok(Remediator::Unknown), "Rebooting"),
        ("the time runs out", |w| w.pass(MINUTE * 2), "RebootFailed"),
        ("the remediator gives up", give_up, "RebootFailed"),
        (
            "it gets remediate-machine",
            |w| w.annotate(Kind::Machine, "md-0", capi::REMEDIATE_MACHINE, ""),
            "RebootFailed",
        ),
        ("it is asked for by name", |w| w.flag("md-0"), "Cancelled"),
    ];
    for (what, change, expected) in cases {
        let mut world = rebooting();
        change(&mut world);
        world.pass(MINUTE * 19);
        let is_replaced = world.run().iter().any(|step| step.starts_with("begin De"));
        assert_eq!((tried_first(&mut world).as_str(), is_replaced), (expected, expected != "Rebooting"), "{what}");
    }
}

#[test]
fn a_machine_that_the_remediator_has_deleted_keeps_its_pods_until_it_has_a_replacement() {
    let mut world = rebooting();
    world.start_deleting("md-0");
    world.run();
    world.pass(MINUTE);
    world.run();
    assert!(world.has("md-0", keys::GUARD_HOOK));
    world.add_spare("new", true);
    world.run();
    assert!(!world.has("md-0", keys::GUARD_HOOK));
}

#[test]
fn what_people_type_is_understood_and_a_template_that_cannot_be_used_is_passed_over() {
    let named = |field: &str, value: &str| json!({"templateRef": {field: value}});
    let cases = [
        (named("kind", " metal3remediationtemplate "), "Rebooting"),
        (json!({"timeout": "90 min"}), "Rebooting"),
        (named("kind", "Metal3MachineTemplate"), "TryFirstUnusable"),
        (named("apiVersion", "refresh.cluster.x-k8s.io/v1alpha1"), "TryFirstUnusable"),
        (json!({"timeout": "soon"}), "TryFirstUnusable"),
    ];
    for (patch, expected) in cases {
        let mut world = pool();
        ask(&mut world, "md-0", patch.clone());
        let is_replaced = world.run().contains(&"detach Machine md-0".to_owned());
        assert_eq!((tried_first(&mut world).as_str(), is_replaced), (expected, expected != "Rebooting"), "{patch}");
    }
}

#[test]
fn the_third_bad_spell_in_a_day_gets_no_reboot() {
    for (hours_apart, is_rebooted) in [(1, false), (13, true)] {
        let mut world = pool();
        let mut asked = Vec::new();
        for _ in 0..3 {
            ask(&mut world, "md-0", json!({}));
            asked.push(world.run().contains(&ASKS.to_owned()));
            recover(&mut world);
            world.pass(MINUTE * 60 * hours_apart);
        }
        assert_eq!(asked, [true, true, is_rebooted]);
    }
}

#[test]
fn budgets_and_brakes_hold_reboots_too() {
    for (sick, expected) in [(2, 1), (4, 0)] {
        let mut world = pool();
        world.policy(json!({"budget": {"perPool": 1}}));
        (0..sick).for_each(|index| ask(&mut world, &format!("md-{index}"), json!({})));
        let reboots = world.run().iter().filter(|step| step.starts_with("begin a reboot")).count();
        assert_eq!(reboots, expected, "{sick} are sick");
    }
}

#[test]
fn a_control_plane_gets_no_reboot_while_another_member_is_down_or_being_replaced() {
    let in_flight: Change = |world| {
        world.flag("cp-1");
        world.run();
    };
    let cases: [(Change, bool); 3] = [(|_| {}, true), (|world| world.kill("cp-1"), false), (in_flight, false)];
    for (change, expected) in cases {
        let mut world = World::with_control_plane_of(5);
        change(&mut world);
        ask(&mut world, "cp-0", json!({}));
        assert_eq!(world.run().contains(&"create Reboot cp-0".to_owned()), expected);
        assert!(!world.message_of("cp-0").contains("Waits for the last work"));
    }
}

#[test]
fn a_host_that_goes_down_just_after_it_seemed_cured_still_gets_its_time_to_boot() {
    let mut world = rebooting();
    world.set_ready("md-0", true);
    world.delete(Kind::Remediation, "md-0");
    let Next::Step(ending) = world.plan("md").next else { panic!("the reboot goes on") };
    world.take(&ending);
    ask(&mut world, "md-0", json!({}));
    world.set_condition("md-0", "NodeReady", "False", "NodeDeleted");
    world.pass(MINUTE * 10);
    assert_eq!(world.run_for_deletes(), [""; 0]);
    world.pass(MINUTE * 10);
    assert!(world.run().contains(&ASKS.to_owned()));
}

#[test]
fn a_machine_that_the_remediator_has_deleted_keeps_its_share_of_the_budgets() {
    let mut world = rebooting();
    world.policy(json!({"budget": {"perCluster": 1}}));
    world.add_pool("other", vec!["other-0".into()]);
    world.start_deleting("md-0");
    world.flag("other-0");
    world.settle("other");
    assert!(matches!(world.plan("other").next, Next::Wait));
}

#[test]
fn a_release_waits_for_a_request_that_may_yet_land() {
    let mut world = rebooting();
    world.fleet.settings.releasing = true;
    world.run();
    assert!(world.has("md-0", keys::REBOOT));
    world.pass(MINUTE);
    world.run();
    assert!(!world.has("md-0", keys::REBOOT));
}

#[test]
fn a_surge_that_began_from_a_stale_cache_gives_way_to_the_reboot() {
    let mut world = rebooting();
    let claim = World::with_pool_of(5).claim_for(&["md-0"]);
    world.raise(&claim, 6);
    world.add_spare("spare", true);
    assert_eq!(world.run_for_deletes(), ["spare"]);
    assert!(matches!(world.remediator, Ok(Remediator::Asked(_))));
}

#[test]
fn a_host_that_goes_down_for_its_reboot_after_it_seemed_cured_is_not_given_up() {
    let mut world = rebooting();
    world.delete(Kind::Remediation, "md-0");
    assert_eq!(world.run()[0], "end the reboot of Machine md-0 (Recovered)");
    ask(&mut world, "md-0", json!({}));
    world.flag("md-0");
    world.set_condition("md-0", "NodeReady", "Unknown", "NodeReadyUnknown");
    world.pass(MINUTE * 15);
    assert_eq!(world.run_for_deletes(), [""; 0]);
    world.pass(MINUTE * 5);
    assert_eq!(world.run_for_deletes(), ["md-0"]);
}

#[test]
fn a_host_that_seemed_cured_is_given_up_in_time_also_if_its_provider_does_not_answer() {
    let mut world = rebooting();
    world.delete(Kind::Remediation, "md-0");
    world.take_step();
    world.remediator = Ok(Remediator::Unknown);
    world.flag("md-0");
    world.set_condition("md-0", "NodeReady", "False", "NodeDeleted");
    world.pass(MINUTE * 20);
    assert_eq!(world.run_for_deletes(), ["md-0"]);
}
