//! What stock Cluster API makes of a schedule: the same fleet and the same acts at the same times, with a
//! MachineHealthCheck that names no template, and no process of ours.

use super::{Act, DAY, Millis, Simulation, World};

/// An act that has taken place.
#[derive(Clone)]
pub struct Deed {
    pub at: Millis,
    pub act: Act,
    pub pool: String,
    pub machine: Option<String>,
}

pub fn replay(seed: u64, ours: &World) -> World {
    let mut simulation = Simulation::new(seed);
    {
        let mut world = simulation.world();
        (world.is_stock, world.kind, world.has_workloads) = (true, ours.kind, ours.has_workloads);
        world.populate();
        for Deed { at, act, pool, machine } in ours.deeds.iter().cloned() {
            world.after(at, move |world| {
                world.chosen = machine;
                world.act(act, &pool);
            });
        }
    }
    simulation.settle(ours.clock.now + DAY);
    std::mem::take(&mut simulation.world())
}
