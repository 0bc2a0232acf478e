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
use super::ours::{self, Safeguard};
use super::world::World;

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

pub fn run(seed: u64, without: Option<Safeguard>, transcribe: bool) -> World {
    let mut world = World::new(seed);
    (world.without, world.transcript) = (without, transcribe.then(Vec::new));
    if catch_unwind(AssertUnwindSafe(|| world.play())).is_err() {
        world.broke("it panics", format_args!("see the message above"));
    }
    world
}

/// Runs the seeds on all cores. With `stop_early`, only until one fails.
pub fn run_all(seeds: Range<u64>, without: Option<Safeguard>, stop_early: bool) -> Findings {
    let (next, stop) = (AtomicU64::new(seeds.start), AtomicBool::new(false));
    let work = || {
        let mut findings = Findings::default();
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Relaxed)) {
            if seed >= seeds.end || stop.load(Relaxed) {
                break;
            }
            let mut world = run(seed, without, false);
            findings.coverage.add(world.reached.drain(..));
            if let Some(broken) = world.judge.broken.into_iter().next() {
                findings.failures.push(Failure { seed, broken });
                stop.store(stop_early, Relaxed);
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

impl World {
    fn play(&mut self) {
        self.populate();
        self.plan_trouble(self.sites.len() as u32);
        self.start_process();
        self.come_to_rest(AT_REST_AFTER);

        if self.judge.broken.is_empty() && self.put_everything_right() {
            self.come_to_rest(AT_REST_AFTER);
        }
        if self.judge.broken.is_empty() && self.one_in(16) {
            self.judge.records_may_expire = true;
            self.come_to_rest(RECORDS_EXPIRE_WITHIN);
        }
    }

    /// Once nothing is due, a fresh process must find nothing to write: if it does, a wake-up was missed.
    fn come_to_rest(&mut self, horizon: Millis) {
        self.settle(horizon);
        self.end_trouble();
        if !self.judge.broken.is_empty() {
            return;
        }
        self.say("judge", format_args!("all is at rest"));
        let writes = self.judge.writes;
        self.run_ours(self.leader().unwrap(), ours::Event::Die);
        self.start_process();
        self.settle(AT_REST_AFTER);
        if self.judge.writes > writes {
            self.broke(
                "work was left undone",
                format_args!("a fresh process made {} writes", self.judge.writes - writes),
            );
        }
        self.judge_rest();
    }

    /// Returns whether anything was wrong.
    fn put_everything_right(&mut self) -> bool {
        let before = self.reached.len();
        for pool in Vec::from_iter(self.sites.keys().cloned()) {
            for act in [
                Act::ResumeCluster,
                Act::ResumePool,
                Act::ResumeMachines,
                Act::RegainContact,
                Act::MendSite,
                Act::Recover,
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
