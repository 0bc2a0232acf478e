//! Faults that come back: on one Node, or on each new Machine of a pool.

use serde_json::json;

use super::fixture::{Change, HOUR, MINUTE, World};
use crate::view::Kind;

fn fall_sick(world: &mut World, machine: &str) {
    world.fail_health_check(machine);
    world.edit(Kind::Remediation, machine, json!({"metadata": {"creationTimestamp": world.now}}));
    world.settle("md");
    world.pass(MINUTE / 10);
}

fn replace(world: &mut World, old: &str, new: &str) {
    assert!(world.run().contains(&format!("detach Machine {old}")), "{}", world.message_of(old));
    world.add_spare(new, true);
    assert_eq!(world.run_for_deletes(), [old]);
    world.delete(Kind::Machine, old);
    world.delete(Kind::Remediation, old);
    world.run();
    world.pass(MINUTE);
}

/// As many replacements as `attempts` have fallen sick young. The last is `new-2`.
fn slowed() -> World {
    let mut world = World::with_pool_of(5);
    world.policy(json!({"strategy": "Detach", "attempts": 2, "brakes": {"cooldown": "10m"}}));
    for (old, new) in [("md-0", "new-1"), ("new-1", "new-2")] {
        fall_sick(&mut world, old);
        replace(&mut world, old, new);
    }
    fall_sick(&mut world, "new-2");
    world
}

#[test]
fn repairs_slow_down_by_doubling_and_never_stop() {
    let mut world = slowed();
    for (round, minutes) in [(2, 10), (3, 20), (4, 40)] {
        let (old, new) = (format!("new-{round}"), format!("new-{}", round + 1));
        world.pass(MINUTE * (minutes - 1));
        assert_eq!(world.start_of(&old), "RepairsSlowed");
        assert_eq!(world.next_condition(Kind::MachineDeployment).unwrap().reason, "RepairsSlowed");
        world.pass(MINUTE);
        replace(&mut world, &old, &new);
        fall_sick(&mut world, &new);
    }
}

#[test]
fn a_new_template_or_a_request_by_name_ends_the_wait() {
    let new_template: Change = |world| {
        let template = json!({"spec": {"infrastructureRef": {"name": "mended"}}});
        world.edit(Kind::MachineDeployment, "md", json!({"spec": {"template": template}}));
    };
    for change in [new_template, |world| world.flag("new-2")] {
        let mut world = slowed();
        assert_eq!(world.start_of("new-2"), "RepairsSlowed");
        change(&mut world);
        assert_eq!(world.start_of("new-2"), "Detach");
    }
}

#[test]
fn a_new_machine_that_lasts_ends_the_slowdown() {
    for (age, expected) in [(HOUR / 2, "RepairsSlowed"), (HOUR, "Detach")] {
        let mut world = slowed();
        world.pass(MINUTE * 10);
        replace(&mut world, "new-2", "good");
        world.pass(age);
        fall_sick(&mut world, "md-1");
        assert_eq!(world.start_of("md-1"), expected);
    }
}

#[test]
fn replacements_that_an_old_set_makes_during_a_stalled_rollout_count_too() {
    for (is_made_since, counts) in [(true, true), (false, false)] {
        let mut world = World::with_pool_of(5);
        world.policy(json!({"strategy": "Detach", "attempts": 1}));
        fall_sick(&mut world, "md-0");
        replace(&mut world, "md-0", "new");
        world.roll_out();
        let rolled_out = if is_made_since { world.now - HOUR } else { world.now };
        world.edit(Kind::MachineSet, "newer", json!({"metadata": {"creationTimestamp": rolled_out}}));
        world.set_condition("new", "UpToDate", "False", "NotUpToDate");
        fall_sick(&mut world, "new");
        assert_eq!(world.start_of("new") == "RepairsSlowed", counts);
    }
}

#[test]
fn a_reboot_waits_too_since_its_remediator_may_have_the_machine_deleted() {
    let mut world = slowed();
    let template = json!({"apiVersion": "provider/v1", "kind": "HostRemediationTemplate", "name": "r"});
    world.edit(Kind::Remediation, "new-2", json!({"spec": {"tryFirst": {"templateRef": template}}}));
    assert_eq!((world.run(), world.reason_of("new-2")), (vec![], "RepairsSlowed".to_owned()));
    world.pass(MINUTE * 10);
    assert_eq!(world.run()[0], "begin a reboot of Machine new-2");
}

#[test]
fn replacements_count_also_if_each_gets_the_name_of_the_last() {
    let mut world = World::with_pool_of(5);
    world.policy(json!({"strategy": "DeleteFirst", "attempts": 2}));
    for round in 0..2 {
        fall_sick(&mut world, "md-0");
        assert_eq!(world.run_for_deletes(), ["md-0"]);
        world.delete(Kind::Machine, "md-0");
        world.delete(Kind::Remediation, "md-0");
        world.run();
        world.add_spare("md-0", true);
        world.edit(Kind::Machine, "md-0", json!({"metadata": {"uid": format!("later-{round}")}}));
        world.run();
        world.pass(MINUTE);
    }
    fall_sick(&mut world, "md-0");
    assert_eq!(world.start_of("md-0"), "RepairsSlowed");
}

#[test]
fn a_request_that_a_move_has_copied_is_no_relapse() {
    let mut world = World::with_pool_of(5);
    let since_now = |kind, status| json!({"type": kind, "status": status, "lastTransitionTime": world.now});
    let resumed = [since_now("Paused", "False"), since_now("RemoteConnectionProbe", "True")];
    world.edit(Kind::Cluster, "prod", json!({"status": {"conditions": resumed}}));
    fall_sick(&mut world, "md-0");
    assert_eq!(world.settle("md").snapshot.records["md-0"].ledger.as_ref().unwrap().bad_spells.len(), 0);
}
