//! The estimate knows maintenance windows. The clock starts at midnight before Friday, 1 January 2027.

use serde_json::{Value, json};

use super::fixture::World;
use crate::api::keys::capi;
use crate::view::Kind;

/// Puts these targets in a pool whose policy has one window.
fn give_window(world: &mut World, pool: &str, machines: &[&str], schedule: &str, duration: &str) {
    let (labels, spec) = (json!({capi::DEPLOYMENT_NAME: pool}), json!({"clusterName": pool}));
    world.edit(Kind::Cluster, pool, json!({"metadata": {"labels": {"name": pool}}}));
    world.edit(Kind::MachineDeployment, pool, json!({"spec": spec}));
    let owner = json!({"apiVersion": "", "kind": "MachineSet", "name": pool, "uid": "", "controller": true});
    let machine = json!({"metadata": {"labels": labels, "ownerReferences": [owner]}, "spec": spec});
    machines.iter().for_each(|name| world.edit(Kind::Machine, name, machine.clone()));
    let windows = json!([{"schedule": schedule, "duration": duration}]);
    let selector = json!({"matchLabels": {"name": pool}});
    world.edit(Kind::Policy, pool, json!({"spec": {"clusterSelector": selector, "windows": windows}}));
}

/// Its first target has taken ten minutes.
fn after_one(machines: usize, spec: Value) -> World {
    let mut world = World::new(machines, spec);
    world.settle();
    world.pass(10);
    world.replace("m0");
    world
}

fn estimate(world: &mut World) -> String {
    world.settle();
    world.status().estimated_end_time.map_or("none".to_owned(), |time| time.strftime("%d %H:%M").to_string())
}

#[test]
fn a_last_target_that_waits_for_next_weeks_window_ends_the_campaign_next_week() {
    let mut world = after_one(2, json!({}));
    assert_eq!(estimate(&mut world), "01 00:20");
    give_window(&mut world, "a", &["m1"], "0 2 * * Thu", "1h");
    assert_eq!(estimate(&mut world), "07 02:10");

    let writes = world.writes;
    world.pass(3 * 24 * 60);
    assert_eq!((estimate(&mut world), world.writes), ("07 02:10".into(), writes));
    world.delete(Kind::Policy, "a");
    assert_eq!(estimate(&mut world), "04 00:20");
}

#[test]
fn a_window_that_the_pool_inherits_from_the_fleet_counts_too() {
    let mut world = after_one(2, json!({}));
    give_window(&mut world, "a", &["m1"], "0 2 * * *", "1h");
    world.edit(Kind::Policy, "a", json!({"spec": {"windows": null, "attempts": 5}}));
    let spec = json!({"windows": [{"schedule": "0 4 * * Sun", "duration": "1h"}]});
    world.edit(Kind::FleetPolicy, "all", json!({"metadata": {"namespace": null}, "spec": spec}));
    assert_eq!(estimate(&mut world), "03 04:10");
}

#[test]
fn pools_share_a_window_and_what_does_not_fit_goes_in_the_next() {
    let mut world = after_one(5, json!({}));
    give_window(&mut world, "a", &["m1", "m2"], "0 2 * * *", "25m");
    give_window(&mut world, "b", &["m3", "m4"], "0 2 * * *", "25m");
    assert_eq!(estimate(&mut world), "02 02:10");
}

#[test]
fn a_soak_that_outlasts_the_window_costs_a_day_and_a_refresh_that_has_begun_needs_no_window() {
    let mut world = after_one(3, json!({"stages": [{"count": 1, "soak": "1h"}]}));
    give_window(&mut world, "a", &["m1", "m2"], "0 2 * * *", "1h");
    assert_eq!(estimate(&mut world), "02 02:10");

    let mut world = after_one(2, json!({}));
    give_window(&mut world, "a", &["m1"], "0 2 * * *", "1h");
    world.edit(Kind::MachineRefresh, &world.record_name("m1"), json!({"status": {"phase": "Surging"}}));
    assert_eq!(estimate(&mut world), "01 00:20");
}

#[test]
fn the_wait_for_a_window_and_a_pause_are_no_part_of_the_pace() {
    let mut world = World::new(2, json!({"stages": [{"count": 1}]}));
    give_window(&mut world, "a", &["m0"], "0 2 * * *", "8h");
    for (minutes, paused) in [(0, false), (120, false), (5, true), (60, false)] {
        world.pass(minutes);
        world.set(json!({"paused": paused}));
        world.settle();
    }
    world.pass(5);
    world.replace("m0");
    assert_eq!(estimate(&mut world), "01 03:20");
}

#[test]
fn an_end_that_is_decades_away_is_not_foretold() {
    let mut world = after_one(5, json!({}));
    give_window(&mut world, "a", &["m1", "m2", "m3", "m4"], "0 0 29 2 *", "1s");
    assert_eq!(estimate(&mut world), "none");
}
