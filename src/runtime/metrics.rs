//! Prometheus metrics. Every label comes from a closed list, so the number of series is bounded.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use axum::Router;
use axum::routing::get;
use http::header::CONTENT_TYPE;
use jiff::SignedDuration;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use strum::IntoEnumIterator;

use crate::api::reason::Reason;
use crate::api::refresh::{Phase, Trigger};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const RESULTS: [Phase; 3] = [Phase::Succeeded, Phase::Failed, Phase::Cancelled];
const IN_FLIGHT: [Phase; 3] = [Phase::Surging, Phase::Retiring, Phase::RollingBack];

type Labels<const N: usize> = [(&'static str, String); N];

/// A stretch of a refresh, between two of its conditions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stretch {
    Queue,
    Provision,
    Restore,
    Drain,
}

/// The state of the fleet at one scrape. A replica that stands by has the default.
#[derive(Debug, Default)]
pub struct Readings {
    pub is_leader: bool,
    pub queued: BTreeMap<Trigger, i64>,
    pub in_flight: BTreeMap<Phase, i64>,
    pub waiting_on: BTreeMap<String, i64>,
    pub pools_paused: i64,
    pub longest_pause: SignedDuration,
    pub longest_drain: SignedDuration,
    pub pools_held: i64,
    pub attempts_exhausted: i64,
}

pub struct Metrics {
    registry: Registry,
    refreshes: Family<Labels<2>, Counter>,
    step_duration: Family<Labels<1>, Histogram, fn() -> Histogram>,
    api_requests: Family<Labels<2>, Counter>,
    queue_depth: Family<Labels<1>, Gauge>,
    in_flight: Family<Labels<1>, Gauge>,
    blocked: Family<Labels<1>, Gauge>,
    pools_paused: Gauge,
    pool_paused_seconds: Gauge,
    drain_seconds: Gauge,
    pools_held: Gauge,
    attempts_exhausted: Gauge,
    leader: Gauge,
    pub panics: Counter,
}

fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("machine_refresh");
        let r = &mut registry;
        // From 1 second to 4.5 hours.
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(1.0, 2.0, 15));
        let step_duration = Family::new_with_constructor(histogram);
        r.register("step_duration_seconds", "How long each step of a refresh took", step_duration.clone());
        let metrics = Self {
            step_duration,
            refreshes: register(r, "refreshes", "Refreshes that have ended"),
            api_requests: register(r, "api_requests", "Requests to the management cluster's API server"),
            queue_depth: register(r, "queue_depth", "Refreshes that wait to start"),
            in_flight: register(r, "in_flight", "Refreshes under way"),
            blocked: register(r, "blocked", "Refreshes that have not ended, by what they wait on"),
            pools_paused: register(r, "pools_paused", "Pools that have our pause"),
            pool_paused_seconds: register(r, "pool_paused_seconds", "The age of our oldest pause"),
            drain_seconds: register(r, "drain_seconds", "How long the oldest Machine that we deleted has been leaving"),
            pools_held: register(r, "pools_held", "Pools that start nothing because their spares keep failing"),
            attempts_exhausted: register(r, "attempts_exhausted", "Machines that stay because every attempt failed"),
            leader: register(r, "leader", "Whether this replica is the one that acts"),
            panics: register(r, "panics", "Passes over a pool that have panicked, and were tried again"),
            registry,
        };
        // A series that first appears at 1 has no increase.
        for (trigger, result) in Trigger::iter().flat_map(|trigger| RESULTS.map(|result| (trigger, result))) {
            drop(metrics.refreshes.get_or_create(&refresh_labels(trigger, result)));
        }
        for stretch in [Stretch::Queue, Stretch::Provision, Stretch::Restore, Stretch::Drain] {
            drop(metrics.step_duration.get_or_create(&stretch_labels(stretch)));
        }
        metrics
    }

    pub fn refresh_ended(&self, trigger: Trigger, result: Phase) {
        self.refreshes.get_or_create(&refresh_labels(trigger, result)).inc();
    }

    pub fn stretch_ended(&self, stretch: Stretch, took: SignedDuration) {
        self.step_duration.get_or_create(&stretch_labels(stretch)).observe(took.as_secs_f64().max(0.0));
    }

    /// A request that was never answered has no code.
    pub fn request_ended(&self, verb: &str, code: Option<u16>) {
        let code = code.map_or("none".to_owned(), |code| code.to_string());
        self.api_requests.get_or_create(&[("verb", verb.to_owned()), ("code", code)]).inc();
    }

    pub fn encode(&self, readings: &Readings) -> String {
        let set = |family: &Family<Labels<1>, Gauge>, label, value: String, count: Option<&i64>| {
            family.get_or_create(&[(label, value)]).set(count.copied().unwrap_or_default());
        };
        for trigger in Trigger::iter() {
            set(&self.queue_depth, "trigger", trigger.to_string(), readings.queued.get(&trigger));
        }
        for phase in IN_FLIGHT {
            set(&self.in_flight, "phase", phase.to_string(), readings.in_flight.get(&phase));
        }
        for reason in Reason::ALL {
            set(&self.blocked, "reason", reason.to_string(), readings.waiting_on.get(reason.as_str()));
        }
        self.pools_paused.set(readings.pools_paused);
        self.pool_paused_seconds.set(readings.longest_pause.as_secs());
        self.drain_seconds.set(readings.longest_drain.as_secs());
        self.pools_held.set(readings.pools_held);
        self.attempts_exhausted.set(readings.attempts_exhausted);
        self.leader.set(readings.is_leader.into());

        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a String takes any write");
        text
    }
}

fn refresh_labels(trigger: Trigger, result: Phase) -> Labels<2> {
    [("trigger", trigger.to_string()), ("result", result.to_string())]
}

fn stretch_labels(stretch: Stretch) -> Labels<1> {
    [("step", format!("{stretch:?}"))]
}

pub fn routes(read: impl Fn() -> Readings + Clone + Send + Sync + 'static) -> Router {
    Router::new().route("/metrics", get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], METRICS.encode(&read()))))
}
