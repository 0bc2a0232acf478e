//! The obvious ways to replace one Machine of three. The model must make of each what the real
//! Cluster API does in `e2e/tests/scenarios/self_test/wrong_orders.rs`.

use crate::api::marks::SetBy;
use crate::sim::clock::DAY;
use crate::sim::objects::is_ready;
use crate::sim::world::{Who::User, World};
use crate::view::Set;

const POOL: &str = "a0";
const SET: &str = "a0-r2";

/// A pool with no controller of ours.
struct Hand {
    world: World,
    /// By name. The last is flagged, since ties go to the first.
    originals: Vec<String>,
    least_ready: usize,
}

fn by_hand(test: impl Fn(&mut Hand)) {
    for seed in 0..50 {
        let mut world = World::new(seed);
        world.add_cluster("a", false);
        world.add_pool(POOL, false, 3, 0);
        world.restart_capi();
        test(&mut Hand { originals: world.api.machines.keys().cloned().collect(), world, least_ready: 3 });
    }
}

impl Hand {
    /// Does something, and lets Cluster API finish with it.
    fn then<T>(&mut self, act: impl FnOnce(&mut World) -> T) {
        act(&mut self.world);
        loop {
            let ready = self.world.api.machines.values().filter(|machine| is_ready(machine)).count();
            self.least_ready = self.least_ready.min(ready);
            if !self.world.step(DAY) {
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
        self.world.vms.len() - 3
    }

    fn deleted(&self) -> Vec<String> {
        self.world.vms.keys().filter(|name| !self.world.api.machines.contains_key(*name)).cloned().collect()
    }
}

#[test]
fn the_right_order_makes_one_machine_and_deletes_the_flagged_one() {
    by_hand(|hand| {
        let old = hand.flagged();
        hand.surge();
        hand.then(|world| world.edit_machine(User, &old, |machine| machine.finalizers.push("hold".to_owned())));
        hand.then(|world| world.delete_machine(User, &old));
        hand.then(|world| world.scale_set(User, SET, 3));
        hand.then(|world| world.edit_machine(User, &old, |machine| machine.finalizers.clear()));
        hand.then(|world| world.set_pause(POOL, SetBy::Nobody));
        assert_eq!((hand.made(), hand.deleted(), hand.least_ready), (1, vec![old], 3));
    });
}

#[test]
fn deleting_the_machine_drops_the_ready_count() {
    by_hand(|hand| {
        let old = hand.flagged();
        hand.then(|world| world.delete_machine(User, &old));
        assert_eq!((hand.made(), hand.least_ready), (1, 2));
    });
}

#[test]
fn raising_the_deployment_before_pausing_it_makes_two_machines_and_deletes_two() {
    by_hand(|hand| {
        let old = hand.flagged();
        hand.then(|world| world.scale_pool(POOL, 4));
        hand.then(|world| world.set_pause(POOL, SetBy::Others));
        hand.then(|world| world.delete_machine(User, &old));
        hand.then(|world| world.scale_pool(POOL, 3));
        hand.then(|world| world.set_pause(POOL, SetBy::Nobody));
        assert_eq!((hand.made(), hand.deleted().len()), (2, 2));
    });
}

#[test]
fn raising_what_is_paused_makes_nothing() {
    by_hand(|hand| {
        hand.then(|world| world.set_pause(POOL, SetBy::Others));
        hand.then(|world| world.scale_pool(POOL, 4));
        hand.then(|world| world.edit(User, SET, |set: &mut Set| set.paused = true));
        hand.then(|world| world.scale_set(User, SET, 4));
        assert_eq!(hand.made(), 0);
    });
}

#[test]
fn an_unpaused_deployment_reverts_its_raised_set() {
    by_hand(|hand| {
        hand.world.site(POOL).bad_image = true;
        hand.then(|world| world.scale_set(User, SET, 4));
        assert_eq!(hand.world.api.sets[SET].replicas, 3);
        assert!(hand.world.api.machines.keys().eq(&hand.originals));
    });
}

/// To the pool, a topology is an owner that writes the count back.
#[test]
fn a_topology_that_reverts_its_raised_deployment_deletes_the_spare() {
    by_hand(|hand| {
        hand.world.site(POOL).bad_image = true;
        hand.then(|world| world.scale_pool(POOL, 4));
        hand.then(|world| world.scale_pool(POOL, 3));
        assert_eq!(hand.made(), 1);
        assert!(hand.world.api.machines.keys().eq(&hand.originals));
    });
}

#[test]
fn lifting_the_pause_over_a_ready_spare_lets_cluster_api_choose() {
    by_hand(|hand| {
        hand.surge();
        let first = hand.world.api.machines.keys().next().unwrap().clone();
        hand.then(|world| world.set_pause(POOL, SetBy::Nobody));
        assert_ne!(first, hand.flagged());
        assert_eq!(hand.deleted(), [first]);
    });
}

#[test]
fn marking_and_lowering_deletes_a_marked_sibling() {
    by_hand(|hand| {
        let sibling = hand.originals[0].clone();
        hand.surge();
        for name in [sibling.clone(), hand.flagged()] {
            hand.then(|world| world.edit_machine(User, &name, |machine| machine.delete_mark = SetBy::Others));
        }
        hand.then(|world| world.scale_set(User, SET, 3));
        assert_eq!(hand.deleted(), [sibling]);
        assert!(hand.world.judge.broken.iter().any(|broken| broken.rule == "the wrong Machine is deleted"));
    });
}
