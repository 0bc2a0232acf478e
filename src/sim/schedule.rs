//! One schedule from its seed to its verdict, and many at once.

use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use super::acts::Act;
use super::clock::{DAY, Millis};
use super::coverage::Coverage;
use super::judge::Broken;
use super::safeguard::Safeguard;
use super::world::{Simulation, World};

/// Longer than any timeout or cooldown, and shorter than a record is kept.
const AT_REST_AFTER: Millis = DAY;
const RECORDS_EXPIRE_WITHIN: Millis = 8 * DAY;

/// A schedule that broke a promise.
pub struct Failure {
    pub seed: u64,
    pub broken: Broken,
}

#[derive(Default)]
pub struct Findings {
    pub coverage: Coverage,
    /// In the order of their seeds.
    pub failures: Vec<Failure>,
}

fn has_workloads(seed: u64) -> bool {
    seed % 5 == 4
}

pub fn run(seed: u64, without: Option<Safeguard>, transcribe: bool) -> World {
    let mut simulation = Simulation::new(seed);
    simulation.world().without = without;
    simulation.world().has_workloads = has_workloads(seed);
    simulation.world().transcript = transcribe.then(Vec::new);
    if catch_unwind(AssertUnwindSafe(|| simulation.play())).is_err() {
        simulation.world().broke("it panics", format_args!("see the message above"));
    }
    std::mem::take(&mut simulation.world())
}

/// Runs the seeds on all cores. Without a safeguard, only until one breaks the rule that is given with it.
pub fn run_all(seeds: Range<u64>, mutation: Option<(Safeguard, &str)>) -> Findings {
    let (without, rule) = mutation.unzip();
    let is_of_use = |seed: &u64| without.is_none_or(|it| (it >= Safeguard::WorkloadLiveRead) == has_workloads(*seed));
    let (next, stop) = (AtomicU64::new(seeds.start), AtomicBool::new(false));
    let work = || {
        let mut findings = Findings::default();
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).filter(is_of_use) {
            if seed >= seeds.end || stop.load(Relaxed) {
                break;
            }
            let mut world = run(seed, without, false);
            findings.coverage.add(world.reached.drain(..));
            if let Some(broken) =
                world.judge.broken.into_iter().next().filter(|it| rule.is_none_or(|rule| it.rule == rule))
            {
                findings.failures.push(Failure { seed, broken });
                stop.store(rule.is_some(), Relaxed);
            }
        }
        findings
    };
    let mut all = Findings::default();
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        for worker in Vec::from_iter((0..cores).map(|_| scope.spawn(work))) {
            let findings = worker.join().unwrap();
            all.coverage.merge(findings.coverage);
            all.failures.extend(findings.failures);
        }
    });
    all.failures.sort_by_key(|failure| failure.seed);
    all
}

impl Simulation {
    fn play(&mut self) {
        self.world().populate();
        self.world().plan_faults();
        self.world().start_process();
        self.come_to_rest(AT_REST_AFTER);

        if self.is_sound() && self.world().put_everything_right() {
            self.come_to_rest(AT_REST_AFTER);
        }
        if self.is_sound() && self.world().one_in(16) {
            self.come_to_rest(RECORDS_EXPIRE_WITHIN);
        }
    }

    /// Once nothing is due, a fresh process must find nothing to write: if it does, a wake-up was missed.
    fn come_to_rest(&mut self, horizon: Millis) {
        self.settle(horizon);
        if !self.is_sound() {
            return;
        }
        self.world().restart_at_rest();
        self.settle(AT_REST_AFTER);
        self.world().judge_rest();
    }
}

impl World {
    fn restart_at_rest(&mut self) {
        self.say("judge", format_args!("all is at rest"));
        self.faults.planned.clear();
        self.judge.writes = 0;
        self.stop_process(self.leader().unwrap());
        self.start_process();
    }

    /// Returns whether anything was wrong.
    fn put_everything_right(&mut self) -> bool {
        let before = self.reached.len();
        for pool in Vec::from_iter(self.providers.keys().cloned()) {
            for act in [
                Act::ResumeCluster,
                Act::ResumePool,
                Act::ResumeMachines,
                Act::RegainContact,
                Act::RepairProvider,
                Act::Recover,
                Act::MendPolicy,
                Act::Undeploy,
            ] {
                self.act(act, &pool);
            }
        }
        self.reached.len() > before
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {}: {}: {}", self.seed, self.broken.rule, self.broken.detail)
    }
}
