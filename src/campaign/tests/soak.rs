//! A soak watches the replacements of its stage.

use serde_json::json;

use super::fixture::World;
use crate::api::campaign_reason::CampaignReason::*;
use crate::view::Kind;

/// `new-m0` has replaced the canary, and has soaked for half of its hour.
fn soaking() -> World {
    let mut world = World::new(3, json!({"stages": [{"count": 1, "soak": "1h"}, {"count": "100%"}]}));
    world.settle();
    world.replace("m0");
    assert_eq!(world.settle(), Soaking);
    world.pass(30);
    world
}

fn is_held(world: &mut World) -> bool {
    world.settle() == ReplacementUnhealthy && world.created == ["m0"]
}

#[test]
fn a_canary_that_falls_sick_holds_the_campaign_and_soaks_afresh_once_it_is_well() {
    let mut world = soaking();
    world.set_node_ready("new-m0", "Unknown");
    world.pass(60);
    assert!(is_held(&mut world) && world.status().message.as_ref().unwrap().contains("ns/new-m0"));
    world.set_node_ready("new-m0", "True");
    assert_eq!(world.settle(), Soaking);
    world.pass(59);
    assert_eq!(world.settle(), Soaking);
    world.pass(1);
    assert_eq!(world.progress(), "1R2O");

    // The next stage has begun, so it is no longer watched.
    world.set_node_ready("new-m0", "False");
    assert_eq!(world.settle(), Refreshing);
}

#[test]
fn a_canary_that_has_died_holds_the_campaign_after_its_repair_until_a_person_tolerates_that() {
    let mut world = soaking();
    world.set_node_ready("new-m0", "False");
    world.settle();
    world.delete(Kind::Machine, "new-m0");
    world.pass(60);
    assert!(is_held(&mut world));
    world.set(json!({"maxFailures": 1}));
    assert_eq!((world.settle(), world.open().len()), (Refreshing, 2));
}

#[test]
fn to_edit_or_delete_the_canarys_record_does_not_hide_its_replacement() {
    let changes: [fn(&mut World); 2] = [
        |world| world.delete(Kind::MachineRefresh, &world.record_name("m0")),
        |world| world.set_ledger(&world.record_name("m0"), json!({"replacement": "m1"})),
    ];
    for change in changes {
        let mut world = soaking();
        change(&mut world);
        world.set_node_ready("new-m0", "False");
        assert!(is_held(&mut world));
    }
}

#[test]
fn a_canary_that_goes_unseen_has_shown_nothing_and_another_takes_its_place() {
    let mut world = soaking();
    world.delete(Kind::Machine, "new-m0");
    world.pass(60);
    assert_eq!((world.progress(), world.status().stage), ("1R1O1P".into(), Some(1)));
}

#[test]
fn a_campaign_that_leaves_a_sick_replacement_is_no_success() {
    let mut world = World::new(2, json!({}));
    world.settle();
    world.replace_all_open();
    world.set_node_ready("new-m0", "False");
    assert_eq!(world.settle(), MachinesRemain);
}
