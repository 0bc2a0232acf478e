//! Prometheus metrics. Every label comes from a closed list, so the number of series is bounded.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use axum::Router;
use axum::routing::get;
use http::header::CONTENT_TYPE;
use jiff::SignedDuration;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use smart_default::SmartDefault;
use strum::{EnumIter, IntoEnumIterator};

use crate::api::campaign_reason::CampaignReason;
use crate::api::reason::Reason;
use crate::api::refresh::{Phase, Trigger};
use crate::api::strategy::Strategy;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const RESULTS: [Phase; 3] = [Phase::Succeeded, Phase::Failed, Phase::Cancelled];
const IN_FLIGHT: [Phase; 4] = [Phase::Surging, Phase::Draining, Phase::Retiring, Phase::RollingBack];
pub const CAMPAIGN_STATES: [&str; 6] = ["Pending", "Active", "Replaced", "Gone", "Failed", "Skipped"];

type Labels<const N: usize> = [(&'static str, String); N];

/// A part of a refresh, from one of its conditions to another.
#[derive(Clone, Copy, Debug, EnumIter)]
pub enum Step {
    Queue,
    Provision,
    Move,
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
    /// The sick Machines that wait for a person.
    pub repairs_stopped: BTreeMap<Reason, i64>,
    /// The Machines that a health check asks for, and whose refresh has ended or was deleted.
    pub repairs_abandoned: i64,
    pub detached: i64,
    pub kept: i64,
    pub pools_paused: i64,
    pub longest_pause: SignedDuration,
    pub longest_drain: SignedDuration,
    pub pools_held: i64,
    pub attempts_exhausted: i64,
    pub drains_taken_back: i64,
    pub campaigns: BTreeMap<CampaignReason, i64>,
    pub campaign_targets: BTreeMap<&'static str, i64>,
}

/// What is counted as it happens. The gauges are made from [`Readings`] at each scrape.
#[derive(SmartDefault)]
pub struct Metrics {
    refreshes: Family<Labels<2>, Counter>,
    attempts: Family<Labels<1>, Counter>,
    /// From 1 second to 4.5 hours.
    #[default(Family::new_with_constructor(|| Histogram::new(exponential_buckets(1.0, 2.0, 15))))]
    step_duration: Family<Labels<1>, Histogram, fn() -> Histogram>,
    api_requests: Family<Labels<2>, Counter>,
    pub panics: Counter,
}

impl Metrics {
    fn new() -> Self {
        let metrics = Self::default();
        // A series that first appears at 1 has no increase.
        for (trigger, result) in Trigger::iter().flat_map(|trigger| RESULTS.map(|result| (trigger, result))) {
            drop(metrics.refreshes.get_or_create(&refresh_labels(trigger, result)));
        }
        for step in Step::iter() {
            drop(metrics.step_duration.get_or_create(&step_labels(step)));
        }
        Strategy::iter().for_each(|strategy| metrics.attempts_began(strategy, 0));
        metrics
    }

    pub fn attempts_began(&self, strategy: Strategy, count: usize) {
        self.attempts.get_or_create(&[("strategy", strategy.to_string())]).inc_by(count as u64);
    }

    pub fn refresh_ended(&self, trigger: Trigger, result: Phase) {
        self.refreshes.get_or_create(&refresh_labels(trigger, result)).inc();
    }

    pub fn step_ended(&self, step: Step, took: SignedDuration) {
        self.step_duration.get_or_create(&step_labels(step)).observe(took.as_secs_f64().max(0.0));
    }

    /// A request that was never answered has no code.
    pub fn request_ended(&self, verb: &str, code: Option<u16>) {
        let code = code.map_or("none".to_owned(), |code| code.to_string());
        self.api_requests.get_or_create(&[("verb", verb.to_owned()), ("code", code)]).inc();
    }

    pub fn encode(&self, readings: &Readings) -> String {
        let mut all = Registry::with_prefix("machine_refresh");
        all.register("step_duration_seconds", "How long each step of a refresh took", self.step_duration.clone());
        all.register("refreshes", "Refreshes that have ended", self.refreshes.clone());
        all.register("attempts", "Attempts that have begun", self.attempts.clone());
        all.register("api_requests", "Requests to the management cluster's API server", self.api_requests.clone());

        let queued = gauges("trigger", Trigger::iter(), &readings.queued);
        let in_flight = gauges("phase", IN_FLIGHT, &readings.in_flight);
        let blocked = gauges("reason", Reason::ALL.iter().map(Reason::to_string), &readings.waiting_on);
        all.register("queue_depth", "Refreshes that wait to start", queued);
        all.register("in_flight", "Refreshes under way", in_flight);
        all.register("blocked", "Refreshes that have not ended, by what they wait on", blocked);
        let stops = Reason::ALL.iter().copied().filter(|reason| reason.waits_for_a_person());
        let stopped = gauges("reason", stops, &readings.repairs_stopped);
        all.register("repairs_stopped", "Sick Machines whose refresh waits for a person", stopped);
        let campaigns = gauges("reason", CampaignReason::iter().filter(|it| !it.is_ending()), &readings.campaigns);
        all.register("campaigns", "Campaigns that have not ended, by what they wait on", campaigns);
        let targets = gauges("state", CAMPAIGN_STATES, &readings.campaign_targets);
        all.register("campaign_targets", "The targets of campaigns that have not ended", targets);

        let mut gauge = |name, help, value: i64| all.register(name, help, ConstGauge::new(value));
        let (pause, drain) = (readings.longest_pause.as_secs(), readings.longest_drain.as_secs());
        gauge("machines_detached", "Machines that are out of their MachineSet, and not yet deleted", readings.detached);
        gauge("machines_kept", "Machines whose VM stays until it is discarded", readings.kept);
        gauge("repairs_abandoned", "Sick Machines that nobody will repair", readings.repairs_abandoned);
        gauge("pools_paused", "Pools that have our pause", readings.pools_paused);
        gauge("pool_paused_seconds", "The age of our oldest pause", pause);
        gauge("drain_seconds", "How long the oldest Machine that we deleted has been leaving", drain);
        gauge("pools_held", "Pools whose spares keep failing, or whose moved pods did not run", readings.pools_held);
        gauge("attempts_exhausted", "Machines that stay because every attempt failed", readings.attempts_exhausted);
        gauge(
            "drains_taken_back",
            "Machines that stay because their pods did not run elsewhere",
            readings.drains_taken_back,
        );
        gauge("leader", "Whether this replica is the one that acts", readings.is_leader.into());
        all.register("panics", "Passes over a pool that have panicked, and were tried again", self.panics.clone());

        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &all).expect("a String takes any write");
        text
    }
}

/// One series for each value of the label, also where the count is zero.
fn gauges<K: Ord + ToString>(
    label: &'static str,
    values: impl IntoIterator<Item = K>,
    counts: &BTreeMap<K, i64>,
) -> Family<Labels<1>, Gauge> {
    let family = Family::<_, Gauge>::default();
    for value in values {
        family.get_or_create(&[(label, value.to_string())]).set(counts.get(&value).copied().unwrap_or_default());
    }
    family
}

fn refresh_labels(trigger: Trigger, result: Phase) -> Labels<2> {
    [("trigger", trigger.to_string()), ("result", result.to_string())]
}

fn step_labels(step: Step) -> Labels<1> {
    [("step", format!("{step:?}"))]
}

pub fn routes(read: impl Fn() -> Readings + Clone + Send + Sync + 'static) -> Router {
    Router::new().route("/metrics", get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], METRICS.encode(&read()))))
}
