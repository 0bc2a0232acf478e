//! One schedule from its seed to its verdict, and many at once.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use super::coverage::Coverage;
use super::{Act, DAY, Millis, Safeguard, Simulation, World, stock};
use crate::api::ledger::{Ledger, Outcome};
use crate::api::pool::PoolKind;
use crate::api::refresh::Trigger;

/// Longer than any timeout or cooldown, and shorter than a record is kept.
const AT_REST_AFTER: Millis = DAY;
const RECORDS_EXPIRE_WITHIN: Millis = 8 * DAY;

/// What went wrong, by the rule that it breaks and by seed.
type Failures = BTreeMap<&'static str, BTreeMap<u64, String>>;

/// Each kind of pool has this many seeds, in the order of [`KINDS`].
const SEEDS_PER_KIND: u64 = 1_000_000_000;
/// Each with how many schedules of MachineDeployments a run has for one of this kind.
const KINDS: [(PoolKind, u64); 4] = [
    (PoolKind::MachineDeployment, 1),
    (PoolKind::KubeadmControlPlane, 2),
    (PoolKind::MachineSet, 10),
    (PoolKind::MachinePool, 10),
];

pub fn kind_of(seed: u64) -> PoolKind {
    KINDS[(seed / SEEDS_PER_KIND) as usize % KINDS.len()].0
}

/// A run that begins among the seeds of MachineDeployments has its share of every other kind too.
pub fn seeds_of_run(first: u64, count: u64) -> Vec<Range<u64>> {
    let of_kind = |(index, (_, share)): (u64, (_, u64))| {
        let first = first + index * SEEDS_PER_KIND;
        first..first + count / share
    };
    (0..).zip(KINDS).map(of_kind).take(if first < SEEDS_PER_KIND { KINDS.len() } else { 1 }).collect()
}

pub fn has_workloads(seed: u64) -> bool {
    seed % 5 == 4
}

pub fn run(seed: u64, without: Option<Safeguard>, transcribe: bool) -> World {
    let mut simulation = Simulation::new(seed);
    simulation.world().kind = kind_of(seed);
    simulation.world().without = without;
    simulation.world().has_workloads = has_workloads(seed);
    simulation.world().transcript = transcribe.then(Vec::new);
    if catch_unwind(AssertUnwindSafe(|| simulation.play(seed))).is_err() {
        simulation.world().broke("it panics", "see the message above".to_owned());
    }
    std::mem::take(&mut simulation.world())
}

/// Runs the seeds on all cores.
pub fn run_all(seeds: Range<u64>) -> (Coverage, Failures) {
    let (seeds, findings) = (Mutex::new(seeds), Mutex::new((Coverage::new(), Failures::new())));
    let work = || {
        for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()) {
            let World { reached, judge, .. } = run(seed, None, false);
            let (coverage, failures) = &mut *findings.lock().unwrap();
            reached.into_iter().for_each(|it| *coverage.entry(it).or_default() += 1);
            if let Some((rule, detail)) = judge.broken {
                failures.entry(rule).or_default().insert(seed, detail);
            }
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
    findings.into_inner().unwrap()
}

impl Simulation {
    fn play(&mut self, seed: u64) {
        self.world().populate();
        self.world().plan_faults();
        self.world().start_process();
        self.come_to_rest(AT_REST_AFTER, seed);
        if self.is_sound() && self.world().end_all_faults() {
            self.come_to_rest(AT_REST_AFTER, seed);
        }
        if self.is_sound() && self.world().one_in(16) && !self.world().asks_for_ever() {
            self.come_to_rest(RECORDS_EXPIRE_WITHIN, seed);
        }
    }

    /// Once nothing is due, a fresh process must find nothing to write: if it does, a wake-up was missed.
    fn come_to_rest(&mut self, horizon: Millis, seed: u64) {
        self.settle(horizon);
        if self.is_sound() {
            self.world().judge_progress(|ours| stock::replay(seed, ours));
        }
        if self.is_sound() {
            self.world().restart_at_rest();
            self.settle(AT_REST_AFTER);
            self.world().judge_rest();
        }
    }
}

impl World {
    /// Whether a Machine is too old, and its pool can never replace one. A record then starts over each time one expires.
    fn asks_for_ever(&self) -> bool {
        let ledgers = || self.api.records.values().filter_map(|record| record.ledger.as_ref());
        let has = |it: &Ledger, outcome| it.ending.as_ref().is_some_and(|ending| ending.outcome == outcome);
        let mut too_old = ledgers().filter(|it| it.asks.contains_key(&Trigger::MaxAge) && !has(it, Outcome::Succeeded));
        self.kind != PoolKind::MachineDeployment
            && too_old.any(|old| ledgers().any(|it| it.pool() == old.pool() && has(it, Outcome::Failed)))
    }

    fn restart_at_rest(&mut self) {
        self.say("judge", || "all is at rest".to_owned());
        self.faults.planned.clear();
        self.judge.writes = 0;
        self.stop_process(self.leader().unwrap());
        self.start_process();
    }

    /// Returns whether anything was wrong.
    fn end_all_faults(&mut self) -> bool {
        let before = self.reached.len();
        for pool in Vec::from_iter(self.providers.keys().cloned()) {
            Act::REPAIRS.iter().chain(Act::AFTER_RELEASE).for_each(|act| self.act(*act, &pool));
        }
        self.reached.len() > before
    }
}
