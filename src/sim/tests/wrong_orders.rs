//! The obvious ways to replace one Machine of three. The model must make of each what the real
//! Cluster API does in `e2e/tests/scenarios/self_test/wrong_orders.rs`.

use crate::api::marks::SetBy;
use crate::sim::clock::DAY;
use crate::sim::objects::is_ready;
use crate::sim::world::{Simulation, Who::User, World};
use crate::view::MachineSet;

const POOL: &str = "a0";
const SET: &str = "a0-r2";

/// A pool with no controller of ours.
struct ManualPool {
    simulation: Simulation,
    /// By name. The last is flagged, since ties go to the first.
    originals: Vec<String>,
    least_ready: usize,
}

fn by_hand(test: impl Fn(&mut ManualPool)) {
    for seed in 0..50 {
        let simulation = Simulation::with_pool(seed, 3, false);
        let originals = simulation.world().api.machines.keys().cloned().collect();
        test(&mut ManualPool { simulation, originals, least_ready: 3 });
    }
}

impl ManualPool {
    /// Does something, and lets Cluster API finish with it.
    fn then<T>(&mut self, act: impl FnOnce(&mut World) -> T) {
        act(&mut self.simulation.world());
        loop {
            let ready = self.simulation.world().api.machines.values().filter(|machine| is_ready(machine)).count();
            self.least_ready = self.least_ready.min(ready);
            if !self.simulation.step(DAY) {
                break;
            }
        }
    }

    fn flagged(&self) -> String {
        self.originals[2].clone()
    }

    fn surge(&mut self) {
        self.then(|world| world.set_pause(POOL, SetBy::Others));
        self.then(|world| world.scale_set(User, SET, 4));
    }

    fn made(&self) -> usize {
        self.simulation.world().vms.len() - 3
    }

    fn deleted(&self) -> Vec<String> {
        let world = self.simulation.world();
        world.vms.keys().filter(|name| !world.api.machines.contains_key(*name)).cloned().collect()
    }
}

#[test]
fn the_right_order_makes_one_machine_and_deletes_the_flagged_one() {
    by_hand(|pool| {
        let old = pool.flagged();
        pool.surge();
        pool.then(|world| world.edit_machine(User, &old, |machine| machine.finalizers.push("hold".to_owned())));
        pool.then(|world| world.delete_machine(User, &old));
        pool.then(|world| world.scale_set(User, SET, 3));
        pool.then(|world| world.edit_machine(User, &old, |machine| machine.finalizers.clear()));
        pool.then(|world| world.set_pause(POOL, SetBy::Nobody));
        assert_eq!((pool.made(), pool.deleted(), pool.least_ready), (1, vec![old], 3));
    });
}

#[test]
fn deleting_the_machine_drops_the_ready_count() {
    by_hand(|pool| {
        let old = pool.flagged();
        pool.then(|world| world.delete_machine(User, &old));
        assert_eq!((pool.made(), pool.least_ready), (1, 2));
    });
}

#[test]
fn raising_the_deployment_before_pausing_it_makes_two_machines_and_deletes_two() {
    by_hand(|pool| {
        let old = pool.flagged();
        pool.then(|world| world.scale_pool(POOL, 4));
        pool.then(|world| world.set_pause(POOL, SetBy::Others));
        pool.then(|world| world.delete_machine(User, &old));
        pool.then(|world| world.scale_pool(POOL, 3));
        pool.then(|world| world.set_pause(POOL, SetBy::Nobody));
        assert_eq!((pool.made(), pool.deleted().len()), (2, 2));
    });
}

#[test]
fn raising_what_is_paused_makes_nothing() {
    by_hand(|pool| {
        pool.then(|world| world.set_pause(POOL, SetBy::Others));
        pool.then(|world| world.scale_pool(POOL, 4));
        pool.then(|world| world.edit(User, SET, |set: &mut MachineSet| set.paused = true));
        pool.then(|world| world.scale_set(User, SET, 4));
        assert_eq!(pool.made(), 0);
    });
}

#[test]
fn an_unpaused_deployment_reverts_its_raised_set() {
    by_hand(|pool| {
        pool.simulation.world().provider(POOL).bad_image = true;
        pool.then(|world| world.scale_set(User, SET, 4));
        assert_eq!(pool.simulation.world().api.sets[SET].replicas, 3);
        assert!(pool.simulation.world().api.machines.keys().eq(&pool.originals));
    });
}

/// To the pool, a topology is an owner that writes the count back.
#[test]
fn a_topology_that_reverts_its_raised_deployment_deletes_the_spare() {
    by_hand(|pool| {
        pool.simulation.world().provider(POOL).bad_image = true;
        pool.then(|world| world.scale_pool(POOL, 4));
        pool.then(|world| world.scale_pool(POOL, 3));
        assert_eq!(pool.made(), 1);
        assert!(pool.simulation.world().api.machines.keys().eq(&pool.originals));
    });
}

#[test]
fn lifting_the_pause_over_a_ready_spare_lets_cluster_api_choose() {
    by_hand(|pool| {
        pool.surge();
        let first = pool.simulation.world().api.machines.keys().next().unwrap().clone();
        pool.then(|world| world.set_pause(POOL, SetBy::Nobody));
        assert_ne!(first, pool.flagged());
        assert_eq!(pool.deleted(), [first]);
    });
}

#[test]
fn marking_and_lowering_deletes_a_marked_sibling() {
    by_hand(|pool| {
        let sibling = pool.originals[0].clone();
        pool.surge();
        for name in [sibling.clone(), pool.flagged()] {
            pool.then(|world| world.edit_machine(User, &name, |machine| machine.delete_mark = SetBy::Others));
        }
        pool.then(|world| world.scale_set(User, SET, 3));
        assert_eq!(pool.deleted(), [sibling]);
        assert!(
            pool.simulation.world().judge.broken.iter().any(|broken| broken.rule == "the wrong Machine is deleted")
        );
    });
}
