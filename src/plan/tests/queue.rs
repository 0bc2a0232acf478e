//! Policies, budgets and health checks.

use jiff::SignedDuration;
use serde_json::json;

use super::fixture::World;
use crate::api::keys::{self, capi};
use crate::plan::{Next, Report, Step, Subject, explain};
use crate::view::Kind;

fn claims(world: &mut World, pool: &str) -> bool {
    matches!(world.plan(pool).next, Next::Step(Step::Claim { .. }))
}

fn two_flagged_pools_and_a_budget_of_one() -> World {
    let mut world = World::with_fleet_budget(1);
    for pool in ["a", "b"] {
        world.add_pool(pool, vec![format!("{pool}-0")]);
        world.flag(&format!("{pool}-0"));
        world.settle(pool);
    }
    world
}

#[test]
fn a_refused_claim_frees_its_share() {
    let mut world = two_flagged_pools_and_a_budget_of_one();
    let Next::Step(claim) = world.plan("a").next else { panic!("it is not claimed") };
    assert!(!claims(&mut world, "b"));
    world.fleet.budgets.start_refused(&Subject::pool("ns", "a"), &claim);
    assert!(claims(&mut world, "b"));
}

#[test]
fn an_unanswered_claim_keeps_its_share_when_its_retry_is_refused() {
    let mut world = two_flagged_pools_and_a_budget_of_one();
    assert!(claims(&mut world, "a"));
    let Next::Step(claim) = world.plan("a").next else { panic!("it is not claimed") };
    world.fleet.budgets.start_refused(&Subject::pool("ns", "a"), &claim);
    assert!(!claims(&mut world, "b"));
}

#[test]
fn a_queued_record_is_not_rewritten_when_the_queue_moves() {
    let mut world = World::with_pool_of(100);
    world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "all");
    let before = world.settle("md");
    world.edit(Kind::Machine, &before.queue[0], json!({"metadata": {"deletionTimestamp": "now"}}));
    let after = world.settle("md").snapshot.records;
    assert_eq!(before.snapshot.records.iter().filter(|(name, record)| after[*name] != **record).count(), 1);
}

#[test]
fn a_pool_whose_names_do_not_fit_in_a_claim_says_so() {
    let mut world = World::with_fleet_budget(1);
    let name = |index| format!("{index:0>253}");
    world.add_pool("md", (0..820).map(name).collect());
    world.flag(&name(0));
    assert_eq!(world.reason_of(&name(0)), "PoolTooLarge");
    assert!(!claims(&mut world, "md"));
}

#[test]
fn the_highest_priority_governs_and_then_the_first_name() {
    let mut world = World::with_pool_of(1);
    world.flag("md-0");
    world.edit(Kind::Policy, "b", json!({"spec": {"paused": true}}));
    world.edit(Kind::Policy, "c", json!({"spec": {"budget": {"perPool": "0%"}}}));
    assert_eq!(world.reason_of("md-0"), "PolicyPaused");
    world.edit(Kind::Policy, "c", json!({"spec": {"priority": 1}}));
    assert_eq!(world.reason_of("md-0"), "PoolBudget");
}

#[test]
fn a_policy_whose_selector_cannot_be_read_stops_every_pool() {
    let mut world = World::with_pool_of(1);
    world.flag("md-0");
    let selector = json!({"matchExpressions": [{"key": "tier", "operator": "Equals", "values": ["gpu"]}]});
    world.edit(Kind::Policy, "typo", json!({"spec": {"machineDeploymentSelector": selector}}));
    assert_eq!(world.reason_of("md-0"), "PolicyInvalid");
}

#[test]
fn a_machine_steps_aside_only_while_its_check_overlooks_another() {
    let mut world = World::with_pool_of(6);
    world.edit(Kind::Policy, "still", json!({"spec": {"paused": true}}));
    world.edit(Kind::Remediation, "md-0", json!({}));
    let hides = |world: &mut World, first_target: usize, healthy: usize, allowed: &str| {
        world.health_check(first_target..6, healthy, allowed);
        world.plan("md").reports.into_iter().find_map(|report| match report {
            Report::SkipRemediation { from, .. } => Some(from.is_some()),
            _ => None,
        })
    };
    assert_eq!(hides(&mut world, 0, 5, "True"), None);
    assert_eq!(hides(&mut world, 0, 4, "False"), None, "the user's threshold stands");
    assert_eq!(hides(&mut world, 0, 4, "True"), Some(true));

    world.annotate(Kind::Machine, "md-0", capi::SKIP_REMEDIATION, "refresh.cluster.x-k8s.io/check");
    assert_eq!(hides(&mut world, 1, 4, "True"), None);
    world.edit(Kind::Remediation, "md-1", json!({}));
    assert_eq!(hides(&mut world, 1, 4, "True"), Some(false));
}

#[test]
fn the_machine_that_runs_the_controller_goes_last_and_not_one_whose_node_only_has_the_same_name() {
    for (boot_id, queue) in [("0-a", ["md-1", "md-0"]), ("", ["md-1", "md-0"]), ("0-b", ["md-0", "md-1"])] {
        let mut world = World::with_pool_of(2);
        (world.fleet.settings.own_node, world.fleet.settings.own_boot_id) = (Some("node-md-0".into()), Some(0xa));
        world.edit(Kind::Machine, "md-0", json!({"status": {"nodeInfo": {"bootID": boot_id}}}));
        ["md-0", "md-1"].iter().for_each(|machine| world.flag(machine));
        assert_eq!(world.settle("md").queue, queue, "{boot_id}");
    }
}

#[test]
fn the_budgets_keep_nothing_of_a_pool_that_is_gone() {
    let mut world = World::with_pool_of(1);
    world.claim_for(&["md-0"]);
    assert_eq!(world.fleet.turns_remembered(), 2);
    world.delete(Kind::MachineDeployment, "md");
    world.plan("md");
    assert_eq!(world.fleet.turns_remembered(), 0);
}

#[test]
fn a_dry_run_has_the_answer_of_every_gate_that_binds_the_refresh() {
    let mut world = World::with_pool_of(2);
    let never = json!([{"schedule": "0 0 1 7 *", "duration": "1h"}]);
    world.edit(Kind::Policy, "closed", json!({"spec": {"paused": true, "windows": never}}));
    world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "all");
    world.flag("md-0");
    let snapshot = world.settle("md").snapshot;
    let objecting = explain(&snapshot, &world.fleet.settings, world.now, &["md-0", "md-1"]).into_iter().map(|it| {
        Vec::from_iter(it.gates.iter().filter(|answer| !answer.objections.is_empty()).map(|answer| answer.gate))
    });
    assert_eq!(Vec::from_iter(objecting), [vec!["policy"], vec!["policy", "window"]]);
}

#[test]
fn fifty_machines_that_reach_their_age_together_wait_for_the_window_and_go_oldest_first_within_the_budget() {
    let mut world = World::with_pool_of(50);
    let oldest_first = Vec::from_iter((0..50).rev().map(|index| format!("md-{index}")));
    for (name, second) in oldest_first.iter().zip(0..) {
        world.edit(
            Kind::Machine,
            name,
            json!({"metadata": {"creationTimestamp": format!("2026-01-01T00:00:{second:02}Z")}}),
        );
    }
    let windows = json!([{"schedule": "0 1 * * *", "duration": "1h"}]);
    world.policy(json!({"maxMachineAge": "1d", "budget": {"perPool": "20%", "perCluster": 12}, "windows": windows}));
    let closed = world.settle("md");
    assert!(closed.snapshot.records.values().all(|it| it.status.waiting_on.as_deref() == Some("OutsideWindow")));
    assert_eq!((&closed.queue, closed.step.is_none()), (&oldest_first, true));

    world.pass(SignedDuration::from_hours(1));
    let steps = world.run();
    let begun = steps.iter().filter_map(|step| step.strip_prefix("begin Detach on Machine "));
    assert_eq!(Vec::from_iter(begun), oldest_first[..10]);
}
