//! The obvious ways to replace one Machine of three. The model must make of each what the real
//! Cluster API does in `e2e/tests/scenarios/self_test/wrong_orders.rs`.

use crate::api::marks::SetBy;
use crate::sim::capi::resize;
use crate::sim::{DAY, Simulation, Who::User, World, is_ready};
use crate::view::{Machine, MachineSet};

const POOL: &str = "a0";
const SET: &str = "a0-r2";

/// A pool with no controller of ours.
struct ManualPool {
    simulation: Simulation,
    /// By name.
    originals: Vec<String>,
    least_ready: usize,
}

/// The test gets the pool and its flagged Machine. That is the last by name, since ties go to the first.
fn by_hand(test: impl Fn(&mut ManualPool, &str)) {
    for seed in 0..50 {
        let simulation = Simulation::with_pool(seed, 3, false);
        let originals = Vec::from_iter(simulation.world().api.machines.keys().cloned());
        test(&mut ManualPool { simulation, originals: originals.clone(), least_ready: 3 }, &originals[2]);
    }
}

impl ManualPool {
    /// Does something, and lets Cluster API finish with it.
    fn then(&mut self, act: impl FnOnce(&mut World)) {
        act(&mut self.simulation.world());
        let ready = |world: &World| world.api.machines.values().filter(|machine| is_ready(machine)).count();
        self.least_ready = self.least_ready.min(ready(&self.simulation.world()));
        while self.simulation.step(DAY) {
            self.least_ready = self.least_ready.min(ready(&self.simulation.world()));
        }
    }

    fn scale_set(&mut self, replicas: u32) {
        self.then(|world| world.edit(User, SET, |set| resize(set, replicas)));
    }

    fn surge(&mut self) {
        self.then(|world| world.set_pause(POOL, SetBy::Others));
        self.scale_set(4);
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
    by_hand(|pool, old| {
        pool.surge();
        pool.then(|world| world.edit(User, old, |it: &mut Machine| it.finalizers.push("hold".to_owned())));
        pool.then(|world| world.delete::<Machine>(User, old));
        pool.scale_set(3);
        pool.then(|world| world.edit(User, old, |it: &mut Machine| it.finalizers.clear()));
        pool.then(|world| world.set_pause(POOL, SetBy::Nobody));
        assert_eq!((pool.made(), pool.deleted(), pool.least_ready), (1, vec![old.to_owned()], 3));
    });
}

#[test]
fn deleting_the_machine_drops_the_ready_count() {
    by_hand(|pool, old| {
        pool.then(|world| world.delete::<Machine>(User, old));
        assert_eq!((pool.made(), pool.least_ready), (1, 2));
    });
}

#[test]
fn raising_the_deployment_before_pausing_it_makes_two_machines_and_deletes_two() {
    by_hand(|pool, old| {
        pool.then(|world| world.scale_pool(POOL, 4));
        pool.then(|world| world.set_pause(POOL, SetBy::Others));
        pool.then(|world| world.delete::<Machine>(User, old));
        pool.then(|world| world.scale_pool(POOL, 3));
        pool.then(|world| world.set_pause(POOL, SetBy::Nobody));
        assert_eq!((pool.made(), pool.deleted().len()), (2, 2));
    });
}

#[test]
fn raising_what_is_paused_makes_nothing() {
    by_hand(|pool, _| {
        pool.then(|world| world.set_pause(POOL, SetBy::Others));
        pool.then(|world| world.scale_pool(POOL, 4));
        pool.then(|world| world.edit(User, SET, |set: &mut MachineSet| set.pause = SetBy::Others));
        pool.scale_set(4);
        assert_eq!(pool.made(), 0);
    });
}

#[test]
fn an_unpaused_deployment_reverts_its_raised_set() {
    by_hand(|pool, _| {
        pool.simulation.world().provider(POOL).bad_image = true;
        pool.scale_set(4);
        assert_eq!(pool.simulation.world().api.sets[SET].replicas, 3);
        assert!(pool.simulation.world().api.machines.keys().eq(&pool.originals));
    });
}

/// To the pool, a topology is an owner that writes the count back.
#[test]
fn a_topology_that_reverts_its_raised_deployment_deletes_the_spare() {
    by_hand(|pool, _| {
        pool.simulation.world().provider(POOL).bad_image = true;
        pool.then(|world| world.scale_pool(POOL, 4));
        pool.then(|world| world.scale_pool(POOL, 3));
        assert_eq!(pool.made(), 1);
        assert!(pool.simulation.world().api.machines.keys().eq(&pool.originals));
    });
}

#[test]
fn lifting_the_pause_over_a_ready_spare_lets_cluster_api_choose() {
    by_hand(|pool, old| {
        pool.surge();
        let first = pool.simulation.world().api.machines.keys().next().unwrap().clone();
        pool.then(|world| world.set_pause(POOL, SetBy::Nobody));
        assert_ne!(first, old);
        assert_eq!(pool.deleted(), [first]);
    });
}

#[test]
fn marking_and_lowering_deletes_a_marked_sibling() {
    by_hand(|pool, old| {
        let sibling = pool.originals[0].clone();
        pool.surge();
        for name in [&sibling, old] {
            pool.then(|world| world.edit(User, name, |it: &mut Machine| it.delete_mark = SetBy::Others));
        }
        // The judge has objected to the spare already, since no raise of ours explains it.
        pool.simulation.world().judge.broken = None;
        pool.scale_set(3);
        assert_eq!(pool.deleted(), [sibling]);
        assert_eq!(pool.simulation.world().judge.broken.take().unwrap().0, "the wrong Machine is deleted");
    });
}
