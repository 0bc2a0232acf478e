//! The schedules, and the tests that keep the simulator honest.

mod pass;
mod wrong_orders;

use std::ops::Range;
use std::thread;
use std::time::Instant;

use super::safeguard::SAFEGUARDS;
use super::{Reached, Safeguard, coverage, schedule};

/// How many run with the unit tests, and how many it takes to reach all that `coverage::gaps` asks for.
const SCHEDULES: u64 = 300;
const SCHEDULES_FOR_COVERAGE: u64 = 30_000;
const SEEDS_SHOWN: usize = 20;

fn number(variable: &str) -> Option<u64> {
    let text = std::env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number, not {text:?}")))
}

fn transcript(seed: u64) -> String {
    schedule::run(seed, None, true).transcript.unwrap().join("\n")
}

/// `hack/simulate` runs this test, and sets the variables.
#[test]
fn no_schedule_breaks_a_promise() {
    if let Some(seed) = number("SIM_REPLAY") {
        println!("{}", transcript(seed));
        return assert!(schedule::run(seed, None, false).judge.broken.is_none(), "seed {seed} breaks a promise");
    }
    let (first, count) = (number("SIM_FIRST").unwrap_or(0), number("SIM_COUNT").unwrap_or(SCHEDULES));
    let faults = Vec::from_iter(schedule::seeds_of_run(first, count).into_iter().filter_map(fault_in));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn fault_in(seeds: Range<u64>) -> Option<String> {
    let (first, count, kind) = (seeds.start, seeds.end - seeds.start, schedule::kind_of(seeds.start));
    let started = Instant::now();
    let (coverage, failures) = schedule::run_all(seeds);
    let failed = Vec::from_iter(failures.values().flat_map(|seeds| seeds.keys()));
    println!("{kind}: {count} schedules from seed {first} in {:.0?}: {} failed.", started.elapsed(), failed.len());
    for (reached, times) in &coverage {
        if let Reached::Excused(race) = reached {
            println!("Excused {times} times: {race:?}");
        }
    }

    if let Some(&seed) = failed.into_iter().min() {
        println!("\n{}\n", transcript(seed));
        for (rule, seeds) in &failures {
            println!("{} times, {rule}:", seeds.len());
            seeds.iter().take(SEEDS_SHOWN).for_each(|(seed, detail)| println!("  seed {seed}: {detail}"));
        }
        return Some(format!("Seed {seed} breaks a promise. To see it again: hack/simulate --replay {seed}"));
    }
    let (excesses, gaps) = (coverage::excesses(&coverage, count), coverage::gaps(kind, &coverage));
    if !excesses.is_empty() {
        return Some(format!("{kind}: these races are excused too often: {excesses:?}"));
    }
    (count >= SCHEDULES_FOR_COVERAGE && !gaps.is_empty()).then(|| format!("{kind}: the schedules never reach {gaps:?}"))
}

#[test]
fn a_seed_replays_exactly() {
    for seed in schedule::seeds_of_run(0, 20).into_iter().flatten() {
        assert_eq!(transcript(seed), transcript(seed));
    }
}

#[test]
fn each_safeguard_is_missed_when_it_is_taken_away() {
    let check = |&(safeguard, rule, first): &(Safeguard, &str, u64)| {
        let broken = |seed, without| schedule::run(seed, without, false).judge.broken;
        let needs_workloads = safeguard >= Safeguard::WorkloadLiveRead;
        let mut seeds =
            (first..first + 5 * SCHEDULES_FOR_COVERAGE).filter(|it| schedule::has_workloads(*it) == needs_workloads);
        let seed = seeds.find(|seed| broken(*seed, Some(safeguard)).is_some_and(|it| it.0 == rule));
        let seed = seed.unwrap_or_else(|| panic!("without {safeguard:?}, never: {rule}"));
        println!("Without {safeguard:?}, seed {seed}: {rule}");
        assert_eq!(broken(seed, None), None, "seed {seed} fails with {safeguard:?} too");
    };
    thread::scope(|scope| SAFEGUARDS.iter().for_each(|it| drop(scope.spawn(move || check(it)))));
}
