//! Turns under a claim that the simulator takes about once in 100,000 schedules.

use serde_json::{Value, json};

use super::fixture::{LONG_AGO, World, conditions};
use crate::api::claim::Claim;
use crate::api::keys::{self, capi};
use crate::plan::{Next, Step};
use crate::view::Kind;

/// Flags `md-0`, and returns the claim that the planner would make.
fn claim_for_first(world: &mut World) -> Claim {
    world.flag("md-0");
    world.settle("md");
    let Next::Step(Step::Claim { claim, .. }) = world.plan("md").next else { panic!("the pool is not claimed") };
    claim
}

fn raise(world: &mut World, claim: &Claim, replicas: u32) {
    let annotations = json!({keys::CLAIM: claim.to_json(), capi::PAUSED: keys::OURS});
    let status = conditions(&[("Paused", "True")]);
    world.edit(Kind::Deployment, "md", json!({"metadata": {"annotations": annotations}, "status": status}));
    let surge = json!({"annotations": {keys::SURGE: LONG_AGO}});
    world.edit(Kind::Set, &claim.set, json!({"metadata": surge, "spec": {"replicas": replicas}}));
}

fn marks(retirement: &str) -> Value {
    let annotations = json!({keys::RETIRING: retirement, capi::DELETE_MACHINE: keys::OURS});
    json!({"metadata": {"annotations": annotations, "finalizers": [keys::FINALIZER]}})
}

fn next_step(world: &mut World) -> Option<String> {
    match world.plan("md").next {
        Next::Step(step) => Some(step.describe()),
        _ => None,
    }
}

#[test]
fn of_two_spares_the_one_that_is_ready_stays_even_if_it_was_marked() {
    let mut world = World::with_pool_of(1);
    let claim = claim_for_first(&mut world);
    raise(&mut world, &claim, 2);
    world.delete(Kind::Machine, "md-0");
    world.add_machine("md", "md", "slow");
    world.edit(Kind::Machine, "slow", json!({"status": conditions(&[("NodeReady", "False")])}));
    world.add_machine("md", "md", "quick");
    world.edit(Kind::Machine, "quick", marks("spare-for=md-0"));
    assert_eq!(next_step(&mut world).unwrap(), "remove our marks from Machine quick");
}

#[test]
fn a_machine_that_a_brake_holds_does_not_keep_its_drain_skipped() {
    let mut world = World::with_pool_of(1);
    let claim = claim_for_first(&mut world);
    raise(&mut world, &claim, 2);
    world.add_machine("md", "md", "spare");
    world.edit(Kind::Machine, "md-0", marks("replaced-by=spare"));
    let out_of_contact = conditions(&[("Paused", "False"), ("RemoteConnectionProbe", "False")]);
    world.edit(Kind::Cluster, "prod", json!({"status": out_of_contact}));
    assert_eq!(next_step(&mut world), None);
    world.annotate(Kind::Machine, "md-0", capi::EXCLUDE_DRAINING, keys::FENCE);
    assert_eq!(next_step(&mut world).unwrap(), "remove our marks from Machine md-0");
}

#[test]
fn a_cancel_after_a_move_keeps_the_spare_of_a_machine_whose_set_is_lowered() {
    let mut world = World::with_pool_of(1);
    let claim = Claim { set: "new".into(), ..claim_for_first(&mut world) };
    world.add_set("md", "new", 0);
    raise(&mut world, &claim, 1);
    world.add_machine("md", "new", "spare");
    world.edit(Kind::Machine, "md-0", marks("replaced-by=spare"));
    world.annotate(Kind::Machine, "md-0", keys::REFRESH, "false");
    assert_eq!(next_step(&mut world).unwrap(), "note the rollback in the claim on MachineDeployment md");

    world.edit(Kind::Set, "md", json!({"spec": {"replicas": 0}}));
    assert_eq!(next_step(&mut world), None);
}
