//! Single stories about the pass.

use std::sync::{Arc, Mutex};

use tracing::subscriber::NoSubscriber;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::metrics::METRICS;
use crate::sim::faults::{Fault, INJECTED_PANIC, Moment, RequestFault};
use crate::sim::{Act, DAY, Simulation, Who, World};
use crate::view::{Kind, Remediation};

/// A pool of one Machine at rest, then `act`. Returns the Machine's name.
fn begin(act: Act) -> (Simulation, String) {
    let mut simulation = Simulation::with_pool(0, 1, act == Act::FailNode);
    simulation.world().start_process();
    simulation.settle(DAY);
    simulation.world().act(act, "a0");
    let name = simulation.world().api.machines.keys().next().unwrap().clone();
    (simulation, name)
}

struct Log(Arc<Mutex<String>>);

impl<S: tracing::Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &tracing::Event, _: Context<S>) {
        self.0.lock().unwrap().push_str(&format!("{event:?}"));
    }
}

#[test]
fn a_pass_that_panics_is_logged_counted_and_tried_again() {
    let (log, panics) = (Arc::default(), METRICS.panics.get());
    // With one subscriber only, tracing lets the first thread that reaches a log line decide whether it is on.
    let _second = tracing::Dispatch::new(NoSubscriber::new());
    let _guard = tracing::subscriber::set_default(tracing_subscriber::registry().with(Log(Arc::clone(&log))));
    let (mut simulation, old) = begin(Act::AnnotateMachine);
    simulation.world().faults.planned.push((Moment::Request(0), Fault::Request(RequestFault::Panic)));
    simulation.settle(DAY);

    let is_logged = log.lock().unwrap().contains(INJECTED_PANIC);
    let is_replaced = !simulation.world().api.machines.contains_key(&old);
    assert_eq!((is_logged, METRICS.panics.get() > panics, is_replaced), (true, true, true));
}

#[test]
fn a_remediation_request_that_is_being_deleted_is_withdrawn_in_a_live_read_as_in_the_cache() {
    for cache_lag in [0, DAY] {
        let (mut simulation, sick) = begin(Act::FailNode);
        let is_raised = |world: &World| world.api.sets["a0-r2"].surge.is_some();
        while !is_raised(&simulation.world()) && simulation.step(DAY) {}
        simulation.world().stall(Who::Us(0), Kind::Remediation, cache_lag);
        simulation.world().edit(Who::Capi, &sick, |request: &mut Remediation| request.meta.deleting = true);
        assert!(is_raised(&simulation.world()));
        while is_raised(&simulation.world()) && simulation.step(DAY) {}
        assert!(!simulation.world().api.machines[&sick].is_deleting(), "with the cache {cache_lag} ms behind");
    }
}
