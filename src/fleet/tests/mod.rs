//! What one namespace can take of what all share, and what waits for objects that have not been read.

mod policies;

use serde_json::json;

use crate::api::keys;
use crate::api::reason::Reason;
use crate::plan::tests::fixture::{MINUTE, World};
use crate::plan::{Demand, Next, Subject};
use crate::view::Kind;

/// The namespace `ns` has more flagged pools than the fleet's budget. Also returns what a planned refresh and a repair
/// ask for.
fn greedy_namespace(budget: usize) -> (World, Demand, Demand) {
    let mut world = World::with_fleet_budget(budget);
    world.policy(json!({"budget": {"perCluster": 100}}));
    for pool in (0..=budget).map(|index| format!("p{index}")).chain(["sick".to_owned()]) {
        world.add_pool(&pool, vec![format!("{pool}-0")]);
        world.flag(&format!("{pool}-0"));
    }
    world.fail_health_check("sick-0");
    let [planned, repair] = ["p0", "sick"].map(|pool| {
        let snapshot = world.settle(pool).snapshot;
        crate::plan::decide(&snapshot, &world.fleet.settings, world.now).demand.unwrap()
    });
    (world, planned, repair)
}

/// Returns how many have started.
fn start_all(world: &mut World, budget: usize) -> usize {
    let starts = |pool: &String| {
        world.settle(pool);
        matches!(world.plan(pool).next, Next::Step(_))
    };
    (0..=budget).map(|index| format!("p{index}")).filter(starts).count()
}

fn add_tenant(world: &mut World, namespace: &str) {
    world.edit(Kind::Cluster, namespace, json!({"metadata": {"namespace": namespace}}));
}

fn ask(world: &mut World, namespace: &str, demand: &Demand) -> Result<usize, Reason> {
    let pool = Subject::pool(namespace, "md");
    world.fleet.budgets.set_demand(&pool, Some(demand.clone()));
    let grant = world.fleet.budgets.grant(&pool, &world.fleet.store, world.now);
    grant.limit.map_or(Ok(grant.machines), Err)
}

#[test]
fn no_namespace_uses_up_the_fleets_budget_while_another_has_a_cluster() {
    for (budget, tenants, taken) in [(20, 0, 20), (20, 1, 19), (20, 5, 18), (2, 1, 1)] {
        let (mut world, planned, _) = greedy_namespace(budget);
        (0..tenants).for_each(|index| add_tenant(&mut world, &format!("t{index}")));
        assert_eq!(start_all(&mut world, budget), taken, "{budget} for {tenants} more");
        let granted = (0..tenants).filter(|index| ask(&mut world, &format!("t{index}"), &planned) == Ok(1)).count();
        assert_eq!(taken + granted, budget, "{budget} for {tenants} more");
    }
}

#[test]
fn one_repair_passes_a_namespace_that_has_the_whole_budget() {
    for budget in [1, 20] {
        let (mut world, planned, repair) = greedy_namespace(budget);
        assert_eq!(start_all(&mut world, budget), budget);
        ["a", "b", "c"].iter().for_each(|namespace| add_tenant(&mut world, namespace));
        assert_eq!(ask(&mut world, "ns", &repair), Err(Reason::FleetBudget));
        assert_eq!(ask(&mut world, "a", &planned), Err(Reason::FleetBudget));
        assert_eq!(ask(&mut world, "b", &repair), Ok(1));
        assert_eq!(ask(&mut world, "c", &repair), Err(Reason::FleetBudget));
    }
}

fn starts(world: &mut World) -> bool {
    world.settle("md");
    matches!(world.plan("md").next, Next::Step(_))
}

#[test]
fn a_campaigns_refresh_moves_only_while_the_campaign_is_known_to_go_on_or_someone_else_asks() {
    let mut world = World::with_pool_of(1);
    let metadata = json!({"labels": {keys::CAMPAIGN: "c"}, "annotations": {keys::CAMPAIGN_UID: "uid"}});
    world.edit(Kind::MachineRefresh, "c-md-0", json!({"metadata": metadata, "spec": {"machineName": "md-0"}}));
    world.fleet.set_campaign_going("another", true);
    assert!(!starts(&mut world));
    assert_eq!(world.fleet.set_campaign_going("uid", true), [Subject::pool("ns", "md")].into());
    assert!(starts(&mut world));
    world.fleet.set_campaign_going("uid", false);
    assert!(!starts(&mut world));
    world.flag("md-0");
    assert!(starts(&mut world));
}

#[test]
fn only_repairs_start_in_a_namespace_of_which_the_cache_lacks_objects() {
    let mut world = World::with_pool_of(1);
    world.flag("md-0");
    world.fleet.overfull.insert("ns".to_owned());
    assert!(!starts(&mut world));
    world.fail_health_check("md-0");
    assert!(starts(&mut world));
}

#[test]
fn after_a_restart_a_refresh_that_its_node_blocks_takes_no_share_until_its_first_pass() {
    let mut world = World::with_fleet_budget(1);
    for pool in ["blocked", "other"] {
        world.add_pool(pool, vec![format!("{pool}-0")]);
        world.flag(&format!("{pool}-0"));
        world.settle(pool);
    }
    world.edit_record("blocked-0", |record| record.status.waiting_on = Some(Reason::LocalVolume.to_string()));
    world.fleet.prime(world.now);
    assert!(matches!(world.plan("other").next, Next::Step(_)));
}

#[test]
fn nothing_else_starts_in_a_pool_whose_claim_may_have_landed() {
    let mut world = World::with_pool_of(3);
    world.claim_for(&["md-0"]);
    assert_eq!(world.next_step().unwrap(), "pause and claim MachineDeployment md");
    world.policy(json!({"strategy": "Detach", "budget": {"perCluster": 5}}));
    assert!(!starts(&mut world));
    world.pass(MINUTE * 2);
    assert!(starts(&mut world));
}
