//! What an unhealthy replacement holds up.

use serde_json::json;

use super::fixture::{HOUR, World};
use crate::view::Kind;

/// `md-0` of three has been replaced by `new`.
fn replaced() -> World {
    let mut world = World::detached();
    world.add_spare("new", true);
    assert_eq!(world.run_for_deletes(), ["md-0"]);
    world.delete(Kind::Machine, "md-0");
    assert_eq!(world.reason_of("md-0"), "Refreshed");
    world.pass(HOUR);
    world
}

#[test]
fn no_planned_refresh_starts_while_an_earlier_replacement_is_unhealthy_but_repairs_do() {
    for (sick, flagged, expected) in
        [("new", "md-1", "ReplacementUnhealthy"), ("new", "new", "Detach"), ("md-2", "md-1", "Detach")]
    {
        let mut world = replaced();
        world.set_ready(sick, false);
        world.flag(flagged);
        assert_eq!(world.start_of(flagged), expected, "{sick} is sick");
    }
}

#[test]
fn a_refresh_that_has_its_spare_deletes_nothing_until_that_replacement_is_well_again() {
    let mut world = replaced();
    world.flag("md-1");
    world.run();
    world.set_ready("new", false);
    world.add_spare("next", true);
    assert_eq!((world.run_for_deletes(), world.reason_of("md-1").as_str()), (vec![], "ReplacementUnhealthy"));
    world.set_ready("new", true);
    assert_eq!(world.run_for_deletes(), ["md-1"]);
}

#[test]
fn delete_first_looks_back_too() {
    let mut world = replaced();
    world.policy(json!({"strategy": "DeleteFirst", "budget": {"perPool": 2}}));
    world.set_ready("new", false);
    world.flag("md-1");
    assert_eq!(world.start_of("md-1"), "ReplacementUnhealthy");
}

#[test]
fn nothing_starts_beside_a_sick_machine_from_a_cache_that_may_lack_whom_it_has_replaced() {
    for has_a_namesake in [false, true] {
        let mut world = World::detached();
        world.flag("md-1");
        world.settle("md");
        world.add_spare("new", false);
        world.delete(Kind::Machine, "md-0");
        if has_a_namesake {
            world.add_spare("md-0", true);
            world.edit(Kind::Machine, "md-0", json!({"metadata": {"uid": "another"}}));
        }
        assert_eq!(world.next_step(), None, "{has_a_namesake}");
    }
}
