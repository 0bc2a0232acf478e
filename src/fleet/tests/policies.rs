//! How a pool's RefreshPolicy and its FleetRefreshPolicy combine.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::api::policy::SoleReplicas;
use crate::api::quantity::Share;
use crate::plan::tests::fixture::{HOUR, World};
use crate::plan::{Report, Scope, Subject};
use crate::policy::Rules;
use crate::view::Kind;

fn fleet_policy(world: &mut World, name: &str, spec: Value) -> BTreeSet<Subject> {
    world.edit(Kind::FleetPolicy, name, json!({"metadata": {"namespace": null}, "spec": spec}))
}

fn rules(world: &World) -> Rules {
    let store = &world.fleet.store;
    store.governing(store.pool("ns", "md").unwrap()).rules().unwrap().into_owned()
}

fn closed_window() -> Value {
    json!([{"schedule": "0 0 29 2 *", "duration": "1s"}])
}

fn fleet_status() -> Subject {
    Subject { namespace: String::new(), scope: Scope::Policies }
}

fn status_writes(world: &mut World) -> Vec<Report> {
    let mut snapshot = world.fleet.snapshot(&fleet_status(), world.now);
    world.fleet.plan(&mut snapshot, world.now).reports
}

#[test]
fn an_exception_that_sets_one_field_keeps_the_fleets_window_and_age() {
    let mut world = World::with_pool_of(1);
    fleet_policy(&mut world, "all", json!({"maxMachineAge": "1d", "windows": closed_window()}));
    world.policy(json!({"provisionTimeout": "1h"}));
    assert_eq!(rules(&world).provision_timeout, Some(HOUR));

    let record = world.settle("md").snapshot.records["md-0"].clone();
    assert!(
        world.message_of("md-0").starts_with("No maintenance window of FleetRefreshPolicy all is open."),
        "{record:?}"
    );
    assert_eq!(record.spec.requested_by.as_deref(), Some("FleetRefreshPolicy all"));
    assert_eq!(
        record.status.settings_from.as_deref(),
        Some("RefreshPolicy policy sets provisionTimeout. FleetRefreshPolicy all sets maxMachineAge, windows.")
    );

    world.policy(json!({"windows": []}));
    world.settle("md");
    assert_eq!(world.next_step().as_deref(), Some("pause and claim MachineDeployment md"));
}

#[test]
fn a_nested_field_overrides_alone_and_so_does_one_that_is_set_to_its_default() {
    let mut world = World::with_pool_of(1);
    let fleet = json!({"budget": {"perPool": 4, "perCluster": 9}, "guardDeletes": true, "attempts": 5});
    fleet_policy(&mut world, "all", fleet);
    // The API server stores a null in an optional field.
    let spec = json!({"budget": {"perPool": 1}, "guardDeletes": false, "attempts": null});
    let stored = json!({"metadata": {"namespace": "ns", "name": "own"}, "spec": spec});
    world.fleet.store.apply(crate::fleet::Change::Watched(Kind::Policy.parse(&stored.to_string()).unwrap()));
    let Rules { per_pool, per_cluster, guard_deletes, attempts, .. } = rules(&world);
    assert_eq!((per_pool, per_cluster, guard_deletes, attempts), (Share::Count(1), Share::Count(9), false, Some(5)));
}

#[test]
fn of_the_fleet_policies_that_select_a_pool_the_highest_wins_whole() {
    let mut world = World::with_pool_of(1);
    fleet_policy(&mut world, "b", json!({"attempts": 2, "maxMachineAge": "1d"}));
    fleet_policy(&mut world, "c", json!({"attempts": 3, "paused": true}));
    fleet_policy(&mut world, "far", json!({"attempts": 4, "priority": 9, "namespaces": ["other"]}));
    fleet_policy(&mut world, "gpu", json!({"priority": 9, "clusterSelector": {"matchLabels": {"gpu": "yes"}}}));
    assert_eq!((rules(&world).attempts, rules(&world).paused), (Some(2), false));
    fleet_policy(&mut world, "far", json!({"namespaces": ["other", " NS "]}));
    assert_eq!((rules(&world).attempts, rules(&world).max_machine_age), (Some(4), None));
    world.policy(json!({"priority": -5, "attempts": 6}));
    assert_eq!(rules(&world).attempts, Some(6));
}

#[test]
fn either_policy_holds_the_pool_and_the_record_names_the_one_that_does() {
    let (paused, going, typo) = (json!({"paused": true}), json!({"paused": false}), json!({"maxMachineAge": "a day"}));
    let cases = [
        (&paused, &going, "FleetRefreshPolicy all is paused."),
        (&going, &paused, "RefreshPolicy policy is paused."),
        (&typo, &json!({"maxMachineAge": "900d"}), "FleetRefreshPolicy all is invalid, so nothing starts. Mend spec."),
        (&going, &typo, "RefreshPolicy policy is invalid"),
        (&json!({"strategy": "Newer"}), &going, "FleetRefreshPolicy all is invalid"),
        (&json!({"budget": {"perPool": 0}}), &going, "FleetRefreshPolicy all has a budget.perPool of zero."),
    ];
    for (fleet, own, start) in cases {
        let mut world = World::with_pool_of(1);
        fleet_policy(&mut world, "all", fleet.clone());
        world.policy(own.clone());
        world.flag("md-0");
        let message = world.message_of("md-0");
        assert!(message.starts_with(start), "{message}");
        assert_eq!(world.next_step(), None);
    }
}

#[test]
fn an_invalid_refresh_policy_is_no_way_past_the_fleets_pause_for_a_machine_that_serves_nothing() {
    let mut world = World::with_pool_of(2);
    fleet_policy(&mut world, "all", json!({"paused": true}));
    world.policy(json!({"maxMachineAge": "a day"}));
    world.edit(Kind::Machine, "md-0", json!({"status": {"nodeRef": null, "conditions": []}}));
    world.fail_health_check("md-0");
    assert_eq!(world.reason_of("md-0"), "PolicyPaused");
    fleet_policy(&mut world, "all", json!({"paused": false}));
    world.settle("md");
    assert!(world.next_step().is_some());
}

#[test]
fn a_fleet_policy_that_cannot_be_read_stops_nothing_outside_its_namespaces() {
    let mut world = World::with_pool_of(1);
    fleet_policy(&mut world, "far", json!({"namespaces": ["other"], "strategy": "Newer"}));
    assert_eq!(rules(&world), *Rules::standard());
}

#[test]
fn an_edit_that_changes_nothing_for_a_waiting_record_does_not_rewrite_it() {
    let mut world = World::with_pool_of(1);
    fleet_policy(&mut world, "all", json!({"maxMachineAge": "1d", "windows": closed_window()}));
    let before = world.settle("md").snapshot.records["md-0"].clone();
    fleet_policy(&mut world, "all", json!({"attempts": 9}));
    assert_eq!(world.settle("md").snapshot.records["md-0"], before);
}

#[test]
fn the_fleet_policys_status_counts_pools_and_neither_names_nor_wakes_them() {
    let mut world = World::with_pool_of(1);
    let woken = fleet_policy(&mut world, "all", json!({}));
    assert_eq!(woken, [fleet_status(), Subject::pool("ns", "md")].into());
    let [Report::PolicyStatus { status, .. }] = &status_writes(&mut world)[..] else { panic!("no status is due") };
    assert_eq!((status.pool_count, status.pools.len()), (Some(1), 0));
    assert_eq!(world.edit(Kind::FleetPolicy, "all", json!({"status": status})), [fleet_status()].into());
    assert!(status_writes(&mut world).is_empty());

    let woken = world.edit(Kind::MachineDeployment, "new", json!({"spec": {"clusterName": "prod"}}));
    assert!(woken.contains(&fleet_status()));
    assert_eq!(status_writes(&mut world).len(), 1);
    world.fleet.has_all_namespaces = false;
    assert!(status_writes(&mut world).is_empty());
}

#[test]
fn a_policy_that_an_earlier_release_has_stored_keeps_every_value_that_it_was_given() {
    let stored: Vec<Value> = serde_saphyr::from_str(include_str!("../../../e2e/upgrade/policies-0.2.0.yaml")).unwrap();
    let otherwise = json!({
        "blockedDrains": "Drain", "brakes": {"cooldown": "1s", "maxUnhealthy": 9}, "strategy": "DeleteFirst",
        "budget": {"perCluster": 9, "perPool": 9}, "deadNode": {"action": "Wait", "after": "1s"},
        "failureTolerance": "Zone", "guardDeletes": true, "localVolumes": "Discard", "protectedPodsTimeout": "1s",
        "soleReplicas": "Restart", "soleReplicasTimeout": "1s",
    });
    let mut seen = Vec::new();
    for policy in stored {
        let mut world = World::with_pool_of(1);
        world.edit(Kind::Cluster, "prod", json!({"metadata": {"labels": {"environment": "production"}}}));
        world.policy(policy["spec"].clone());
        // That release took a policy whole.
        let whole = Rules::of(&serde_json::from_value(policy["spec"].clone()).unwrap()).unwrap();
        assert_eq!(rules(&world), whole);
        fleet_policy(&mut world, "all", otherwise.clone());
        assert_eq!(rules(&world), whole);
        seen.push((whole.per_pool, whole.sole_replicas, whole.fence_after.is_some(), whole.max_machine_age));
    }
    let expected = [
        (Share::Count(1), SoleReplicas::Evict, true, None),
        (Share::Count(2), SoleReplicas::Evict, false, None),
        (Share::Percent(10), SoleReplicas::Surge, true, Some(HOUR * 24 * 30)),
    ];
    assert_eq!(seen, expected);
}
