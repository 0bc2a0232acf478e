//! An attempt's clock runs only while we wait for the spare.

use serde_json::json;

use super::fixture::{MINUTE, World, conditions};
use crate::api::reason::Reason;
use crate::view::Kind;

/// Why the attempt is rolled back, and whether that uses it up.
fn dropped(world: &mut World) -> Option<(Reason, bool)> {
    world.amend().dropped.map(|dropped| (dropped.why.reason, dropped.failed))
}

#[test]
fn the_time_for_which_a_brake_holds_is_added_to_the_timeout() {
    let mut world = World::with_pool_of(3);
    world.edit(Kind::Policy, "age", json!({"spec": {"maxMachineAge": "1d"}}));
    let claim = world.claim_for(&[]);
    world.raise(&claim, 4);
    world.add_spare("spare", false);
    world.pass(15 * MINUTE);
    for (others_are_ready, lasts) in [(false, 60 * MINUTE), (true, 4 * MINUTE)] {
        ["md-1", "md-2"].iter().for_each(|machine| world.set_ready(machine, others_are_ready));
        assert_eq!(dropped(&mut world), None);
        world.pass(lasts);
        assert_eq!(dropped(&mut world), None);
    }
    world.pass(MINUTE);
    assert_eq!(dropped(&mut world), Some((Reason::ProvisionTimeout, true)));
}

#[test]
fn a_set_that_makes_no_spare_uses_an_attempt_and_does_not_keep_the_pool() {
    let mut world = World::with_pool_of(1);
    let claim = world.claim_for(&["md-0"]);
    world.raise(&claim, 2);
    world.edit(Kind::MachineSet, "md", json!({"status": conditions(&[("ScalingUp", "True")])}));
    assert_eq!(dropped(&mut world), None);
    world.pass(20 * MINUTE);
    assert_eq!(dropped(&mut world), Some((Reason::ProvisionTimeout, true)));
}

#[test]
fn an_attempt_that_never_gets_to_ask_for_its_spare_runs_out_too() {
    let mut world = World::with_pool_of(3);
    world.policy(json!({"strategy": "Detach"}));
    world.flag("md-0");
    assert_eq!(world.take_step().unwrap(), "begin Detach on Machine md-0");
    world.scale(2);
    world.edit(Kind::MachineSet, "md", json!({"spec": {"replicas": 3}}));
    assert_eq!(world.run(), [""; 0]);
    assert_eq!(world.plan("md").wake_at, Some(world.now + 20 * MINUTE));
    world.pass(20 * MINUTE);
    assert_eq!(world.take_step().unwrap(), "note the rollback in the attempt on Machine md-0");
    assert!(world.message_of("md-0").contains("The time of 20m ran out. Waits for Cluster API to scale MachineSet md"));
}
